#include "lib/execute/arrays.h"

#include "lib/kernels/elements.h"
#include "lib/kernels/walk.h"

#include <float.h>
#include <sys/param.h>

enum { BLOCK = 1024 };

static size_t place_of(const qp_array *array, size_t index)
{
    size_t place = array->is_column_major ? 0 : index;
    for (int axis = array->shape.rank - 1; array->is_column_major && axis >= 0; axis--) {
        size_t length = (size_t)array->shape.dims[axis];
        place = place * length + index % length;
        index /= length;
    }
    return place;
}

static void read_from(const qp_array *array, size_t place, size_t step, size_t count, double *out)
{
    qp_read_elements(array->dtype, array->is_big_endian,
                     array->data + place * qp_dtype_size(array->dtype), step, count, out);
}

double qp_array_element(const qp_array *array, size_t index)
{
    double element;
    read_from(array, place_of(array, index), 1, 1, &element);
    return element;
}

static bool holds_plain_floats(const qp_array *array)
{
    return array->dtype == QP_FLOAT32 && !array->is_big_endian;
}

/* Array 0 is the copy, and array 1 the sample. */
static qp_walk walk_sample(const qp_array *array, size_t index, const qp_shape *shape,
                           bool moves_channels)
{
    int rank = MAX(shape->rank - 1, 0);
    const int64_t *dims = shape->dims + 1;
    int64_t size = (int64_t)qp_shape_product(shape, 1, rank + 1);
    qp_walk w = { .shape.rank = rank,
                  .offsets[1] = (int64_t)place_of(array, index * (size_t)size) };
    int64_t after = 1, before = qp_shape_count(&array->shape);
    for (int axis = rank - 1; axis >= 0; after *= dims[axis--]) {
        int own = array->is_column_major ? rank - 1 - axis : axis;
        before /= dims[axis];
        w.shape.dims[own] = dims[axis];
        w.strides[0][own] = !moves_channels ? after : axis ? after * dims[0] : 1;
        w.strides[1][own] = array->is_column_major ? before : after;
    }
    return w;
}

static void store(const qp_ir_value *type, const double *block, size_t count, void *out,
                  size_t first, size_t step)
{
    if (qp_ir_is_real(type))
        for (size_t i = 0; i < count; i++)
            ((float *)out)[first + i * step] = (float)block[i];
    else
        for (size_t i = 0; i < count; i++) /* The values were checked, so none wraps around. */
            if (qp_ir_is_integer(type) && fabs(block[i]) < INT32_MAX)
                ((int64_t *)out)[first + i * step] = (int64_t)block[i];
            else
                qp_ir_set(type, out, first + i * step, block[i]);
}

void qp_array_copy_sample(const qp_array *array, size_t index, const qp_shape *shape,
                          bool moves_channels, const qp_ir_value *type, void *out)
{
    qp_walk w = walk_sample(array, index, shape, moves_channels);
    if (holds_plain_floats(array) && qp_ir_is_real(type) && !array->is_column_major) {
        qp_walk_copy(&w, out, array->data, sizeof(float));
        return;
    }
    for (bool more = qp_walk_start(&w); more; more = qp_walk_next(&w))
        for (size_t first = 0; first < w.length; first += BLOCK) {
            double block[BLOCK];
            size_t count = MIN(w.length - first, BLOCK), out_step = (size_t)w.steps[0],
                   step = (size_t)w.steps[1];
            read_from(array, (size_t)w.offsets[1] + first * step, step, count, block);
            store(type, block, count, out, (size_t)w.offsets[0] + first * out_step, out_step);
        }
}

typedef struct domain {
    double least, greatest;
    bool is_whole;
} domain;

static bool holds(const domain *d, double x)
{
    return x >= d->least && x <= d->greatest &&
           (!d->is_whole || fabs(x) >= 0x1p62 || x == (double)(int64_t)x);
}

static bool block_fits(qp_ctx *ctx, const qp_array *array, const domain *d, size_t first,
                       size_t count)
{
    if (holds_plain_floats(array) && !d->is_whole) {
        float peak = 0;
        qp_simd_choose(ctx)->raise_peaks(array->data + first * sizeof(float), count, &peak, 0);
        return isfinite(peak);
    }
    double block[BLOCK];
    read_from(array, first, 1, count, block);
    size_t i = 0;
    while (i < count && holds(d, block[i]))
        i++;
    return i == count;
}

size_t qp_array_find_misfit(qp_ctx *ctx, const qp_array *array, qp_dtype dtype)
{
    const domain d = qp_dtype_is_float(dtype)
                         ? (domain){ -FLT_MAX, FLT_MAX, false }
                         : (domain){ qp_dtype_least(dtype), qp_dtype_greatest(dtype), true };
    if (!qp_dtype_is_float(array->dtype) && holds(&d, qp_dtype_least(array->dtype)) &&
        holds(&d, qp_dtype_greatest(array->dtype)))
        return SIZE_MAX;
    size_t count = (size_t)qp_shape_count(&array->shape), first = 0;
    for (; first < count && block_fits(ctx, array, &d, first, MIN(count - first, BLOCK));
         first += BLOCK)
        qp_spend(ctx, BLOCK / 4);
    if (first >= count)
        return SIZE_MAX;
    for (first = array->is_column_major ? 0 : first; holds(&d, qp_array_element(array, first));
         first++)
        qp_spend(ctx, 4);
    return first;
}
