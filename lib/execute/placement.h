/* Places blocks of memory, each of which is in use for a span of time, so that no two that are in
 * use at once overlap. The blocks are taken in some order, and each gets the lowest offset that is
 * free for its whole span. Only the order differs between the calls. Each returns the bytes that
 * the blocks take together; offsets are sums of sizes, and so are aligned as those are. */
#ifndef QP_EXECUTE_PLACEMENT_H
#define QP_EXECUTE_PLACEMENT_H

#include "lib/base/context.h"

typedef struct qp_block {
    size_t size;          /* 0 for one that needs no place */
    uint32_t first, last; /* it is in use at both */
    size_t offset;        /* the result */
} qp_block;

/* By the start of their spans. It is quick, and reuses the same few addresses. */
size_t qp_place_by_time(qp_ctx *ctx, qp_block *blocks, size_t count);

/* The largest first, and of equal ones the later in the array, as TensorFlow Lite Micro does. */
size_t qp_place_by_size(qp_ctx *ctx, qp_block *blocks, size_t count);

/* Searches, for a limited number of orders, for one that takes no more than is in use at once. */
size_t qp_place_tightly(qp_ctx *ctx, qp_block *blocks, size_t count);

#endif
