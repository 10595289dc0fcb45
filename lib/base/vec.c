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

qp_str qp_str_list(qp_ctx *ctx, qp_strs names)
{
    enum { LONG_ENOUGH = 500 };
    qp_str list = QP_STR("");
    size_t shown = 0;
    for (; shown < names.count && list.size < LONG_ENOUGH; shown++)
        list = qp_format(ctx, "%s%s\"%.*s\"", list.data, shown ? ", " : "",
                         QP_SHOW(names.items[shown]));
    if (shown < names.count)
        return qp_format(ctx, "%s and %zu more", list.data, names.count - shown);
    return shown ? list : QP_STR("none");
}
