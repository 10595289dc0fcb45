/* Holds the result of a rewrite while a client reads it, which may take long.
 *
 * A rewrite's memory is freed only as a whole, and most of it is usually not the result. So the
 * result is copied out, and the rewrite freed. Pieces that lie in the upload stay where they are.
 */
#ifndef QD_ROUTES_HELD_RESULT_H
#define QD_ROUTES_HELD_RESULT_H

#include "daemon/jobs/rewrite.h"

/* All zeros is an empty one. */
typedef struct qd_held_result {
    const qp_bytes *model;
    size_t count; /* of the model's pieces */
    qp_bytes report;

    bool needs_upload; /* it was copied, but some pieces still point into the upload */
    uint64_t waste;    /* it was not copied, and the rewrite holds this much besides it */
    void *copy;
    qd_account account;
} qd_held_result;

/* Moves the result, which points into `rewrite` and `upload`, to memory of its own. Returns false,
 * and the result still needs the rewrite, if that would gain little or there is no room. */
bool qd_held_result_copy(qd_held_result *result, qd_rewrite *rewrite, qp_bytes upload);

void qd_held_result_release(qd_held_result *result);

#endif
