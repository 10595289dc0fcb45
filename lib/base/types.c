#include "lib/base/types.h"

#include <inttypes.h>

typedef struct dtype_info {
    const char *name;
    uint8_t size;
    bool is_float;
} dtype_info;

static const dtype_info *info_of(qp_dtype dtype)
{
    static const dtype_info dtypes[] = {
        [QP_NO_TYPE] = { "unknown", 0, false },  [QP_FLOAT32] = { "float32", 4, true },
        [QP_FLOAT64] = { "float64", 8, true },   [QP_FLOAT16] = { "float16", 2, true },
        [QP_BFLOAT16] = { "bfloat16", 2, true }, [QP_INT8] = { "int8", 1, false },
        [QP_INT16] = { "int16", 2, false },      [QP_INT32] = { "int32", 4, false },
        [QP_INT64] = { "int64", 8, false },      [QP_UINT8] = { "uint8", 1, false },
        [QP_UINT16] = { "uint16", 2, false },    [QP_UINT32] = { "uint32", 4, false },
        [QP_UINT64] = { "uint64", 8, false },    [QP_BOOL] = { "bool", 1, false },
        [QP_STRING] = { "string", 0, false },    [QP_RESOURCE] = { "resource", 0, false },
        [QP_VARIANT] = { "variant", 0, false },
    };
    bool known = (size_t)dtype < QP_LENGTH(dtypes) && dtypes[dtype].name;
    return &dtypes[known ? dtype : QP_NO_TYPE];
}

size_t qp_dtype_size(qp_dtype dtype)
{
    return info_of(dtype)->size;
}

const char *qp_dtype_name(qp_dtype dtype)
{
    return info_of(dtype)->name;
}

bool qp_dtype_is_float(qp_dtype dtype)
{
    return info_of(dtype)->is_float;
}

bool qp_dtype_is_complex(qp_dtype dtype)
{
    return dtype == QP_COMPLEX64 || dtype == QP_COMPLEX128;
}

int64_t qp_shape_count(const qp_shape *shape)
{
    int64_t count = shape->rank < 0 ? -1 : 1;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0 || __builtin_mul_overflow(count, shape->dims[i], &count) ||
            count > INT64_C(1) << 48)
            return -1;
    return count;
}

size_t qp_shape_product(const qp_shape *shape, int first, int end)
{
    size_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= (size_t)shape->dims[axis];
    return product;
}

bool qp_shapes_equal(const qp_shape *a, const qp_shape *b)
{
    return a->rank == b->rank &&
           (a->rank < 0 || memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0);
}

bool qp_broadcast_shapes(qp_shape *shape, const qp_shape *other)
{
    qp_shape longer = shape->rank > other->rank ? *shape : *other;
    const qp_shape *shorter = shape->rank > other->rank ? other : shape;
    for (int axis = 0, added = longer.rank - shorter->rank; axis < shorter->rank; axis++) {
        int64_t *size = &longer.dims[added + axis];
        if (*size == 1)
            *size = shorter->dims[axis];
        else if (shorter->dims[axis] != 1 && shorter->dims[axis] != *size)
            return false;
    }
    *shape = longer;
    return true;
}

qp_str qp_shape_text(qp_ctx *ctx, const qp_shape *shape)
{
    qp_str text = shape->rank < 0 ? QP_STR("any shape") : QP_STR("a single number");
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis];
        qp_str part = size < 0 ? QP_STR("?") : qp_format(ctx, "%" PRId64, size);
        text = axis ? qp_concat(ctx, text, QP_STR("x"), part) : part;
    }
    return text;
}
