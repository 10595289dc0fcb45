/* Visits several arrays of one shape together, each through strides of its own. A transpose, a
 * slice, a broadcast and a reduction are all such walks. */
#ifndef QP_KERNELS_WALK_H
#define QP_KERNELS_WALK_H

#include "lib/base/types.h"

enum { QP_WALK_ARRAYS = 4 };

typedef struct qp_walk {
    qp_shape shape;
    int64_t strides[QP_WALK_ARRAYS][QP_MAX_RANK]; /* in elements */
    int64_t offsets[QP_WALK_ARRAYS];              /* of the current row */

    /* Set by qp_walk_start. */
    size_t length; /* of a row */
    int64_t steps[QP_WALK_ARRAYS];
    int64_t position[QP_MAX_RANK];
} qp_walk;

/* The strides of a row-major array of shape `own` that is broadcast to a shape of `rank` axes. */
void qp_broadcast_strides(const qp_shape *own, int rank, int64_t *strides);

/* Merges the axes that all arrays run through evenly, so that rows are long. False if the shape is
 * empty. Use it as: for (bool more = qp_walk_start(&w); more; more = qp_walk_next(&w)). */
bool qp_walk_start(qp_walk *walk);
bool qp_walk_next(qp_walk *walk);

/* Copies elements of 4 or 8 bytes from array 1 of the walk to array 0. */
void qp_walk_copy(qp_walk *walk, void *to, const void *from, size_t element_size);

#endif
