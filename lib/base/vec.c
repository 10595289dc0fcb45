#include "lib/base/vec.h"

void *qp_vec_grow(qp_ctx *ctx, void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t least = item_size == 1 ? 32 : 4;
    size_t count = *capacity ? *capacity * 2 : least, size;
    if (count < wanted)
        count = wanted;
    if (__builtin_mul_overflow(count, item_size, &size))
        size = SIZE_MAX;
    void *grown = qp_alloc_raw(ctx, size);
    if (*capacity) {
        memcpy(grown, items, *capacity * item_size);
        qp_release(ctx, items, *capacity * item_size);
    }
    *capacity = count;
    return grown;
}
