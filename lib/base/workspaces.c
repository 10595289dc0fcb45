#include "lib/base/workspaces.h"

qp_workspaces qp_workspaces_take(qp_ctx *ctx, char *first, size_t size, size_t most)
{
    qp_workspaces w = { .count = 1 };
    w.of[0] = first;
    while (ctx->parallel && w.count < most && w.count < ctx->threads &&
           w.count < QP_MOST_WORKSPACES &&
           (w.of[w.count] = qp_alloc_spare(ctx, size + ctx->malloc_per_thread)))
        w.count++;
    return w;
}

void qp_workspaces_release(qp_ctx *ctx, const qp_workspaces *workspaces)
{
    for (size_t thread = 1; thread < workspaces->count; thread++)
        qp_release_spare(ctx, workspaces->of[thread]);
}
