/* Memory for the threads of one qp_for_each.
 *
 * Only the first thread's is needed. Further threads get theirs if the job can spare it at that
 * moment, and the caller allocates nothing else until it has released them. So a job that fits its
 * limit with one thread fits with any number. */
#ifndef QP_BASE_WORKSPACES_H
#define QP_BASE_WORKSPACES_H

#include "lib/base/context.h"

enum { QP_MOST_WORKSPACES = 64 };

typedef struct qp_workspaces {
    size_t count; /* of the threads that may run */
    char *of[QP_MOST_WORKSPACES];
} qp_workspaces;

/* For at least one thread and up to `most`. The first has `first`, which stays the caller's, and
 * the others have `size` bytes each. */
qp_workspaces qp_workspaces_take(qp_ctx *ctx, char *first, size_t size, size_t most);
void qp_workspaces_release(qp_ctx *ctx, const qp_workspaces *workspaces);

#endif
