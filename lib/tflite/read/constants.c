#include "lib/tflite/read/constants.h"

#include "lib/base/wire.h"
#include "lib/ir/compose/constants.h"
#include "lib/kernels/elements.h"

static void require_of(const qp_lite_tensor *t, bool holds, const char *fault)
{
    if (!holds)
        qp_flat_require(
            t->table.file, t->table.position, false,
            qp_format(t->table.file->ctx, "the tensor \"%.*s\" %s", QP_SHOW(t->name), fault).data);
}

void qp_lite_require_type(qp_ir *ir, const qp_lite_tensor *t)
{
    if (!qp_dtype_size(t->dtype))
        qp_ir_refuse(ir, qp_format(ir->ctx, QP_LITE_UNKNOWN_TYPE, QP_SHOW(t->name),
                                   qp_tflite_type_name(ir->ctx, t->type).data)
                             .data);
}

/* Sparse tensors
 *
 * The stored values are the leaves of a tree, which has a level for each axis and for each side of
 * a block. A dense level has all its children, and a sparse one lists them. */

enum { MOST_LEVELS = 2 * QP_MAX_RANK };

typedef struct level {
    bool is_sparse;
    int64_t size, stride; /* in the dense tensor */
    qp_flat_vector segments, indices;
} level;

typedef struct expansion {
    const qp_lite_tensor *tensor;
    level levels[MOST_LEVELS];
    size_t level_count, element_size;
    char *dense;
} expansion;

static void require_layout(const expansion *e, bool holds)
{
    require_of(e->tensor, holds, "has a sparse layout that does not fit its shape or its data");
}

/* A union of vectors of int32, uint16 and uint8. Its type is in the slot before. */
static qp_flat_vector read_indices(const expansion *e, qp_flat_record table, int slot)
{
    uint64_t type = qp_flat_number(table, slot - 1, 1);
    require_layout(e, type >= 1 && type <= 3);
    return qp_flat_list(qp_flat_child(table, slot), 0, 8U >> type);
}

static void read_levels(expansion *e, qp_flat_record sparsity)
{
    const qp_shape *shape = &e->tensor->shape;
    qp_flat_vector order = qp_flat_list(sparsity, SPARSITY_ORDER, 4),
                   blocked = qp_flat_list(sparsity, SPARSITY_BLOCK_AXES, 4),
                   tables = qp_flat_list(sparsity, SPARSITY_LEVELS, 4);
    size_t rank = (size_t)shape->rank, count = e->level_count = rank + blocked.count;
    require_layout(e, count <= MOST_LEVELS && order.count == count && tables.count == count);
    level *by_axis[MOST_LEVELS] = { 0 };
    for (size_t i = 0; i < count; i++) {
        uint64_t axis = (uint64_t)qp_flat_integer_at(order, i);
        require_layout(e, axis < count && !by_axis[axis]);
        qp_flat_record table = qp_flat_table_at(tables, i);
        level *l = by_axis[axis] = &e->levels[i];
        l->is_sparse = qp_flat_number(table, LEVEL_IS_SPARSE, 1);
        l->size = axis < rank ? shape->dims[axis] : (int32_t)qp_flat_number(table, LEVEL_SIZE, 4);
        l->stride = axis < rank ? (int64_t)qp_shape_product(shape, (int)axis + 1, shape->rank) : 0;
        if (l->is_sparse) {
            l->segments = read_indices(e, table, LEVEL_SEGMENTS);
            l->indices = read_indices(e, table, LEVEL_INDICES);
        }
    }
    for (size_t i = 0; i < blocked.count; i++) {
        uint64_t axis = (uint64_t)qp_flat_integer_at(blocked, i);
        require_layout(e, axis < rank);
        level *outer = by_axis[axis], *inner = by_axis[rank + i];
        require_layout(e, inner->size > 0 && outer->size % inner->size == 0);
        inner->stride = outer->stride;
        outer->size /= inner->size;
        outer->stride *= inner->size;
    }
}

/* `place` counts the nodes of a level, and `offset` the elements of the dense tensor. */
/* NOLINTNEXTLINE(misc-no-recursion): MOST_LEVELS bounds it */
static void expand(const expansion *e, size_t depth, int64_t place, int64_t offset)
{
    qp_spend(e->tensor->table.file->ctx, 1);
    if (depth == e->level_count) {
        qp_str data = e->tensor->data;
        require_layout(e, (size_t)place < data.size / e->element_size);
        memcpy(e->dense + (size_t)offset * e->element_size,
               data.data + (size_t)place * e->element_size, e->element_size);
        return;
    }
    const level *l = &e->levels[depth];
    int64_t first =
        l->is_sparse ? qp_flat_integer_at(l->segments, (uint64_t)place) : place * l->size;
    int64_t end =
        l->is_sparse ? qp_flat_integer_at(l->segments, (uint64_t)place + 1) : first + l->size;
    require_layout(e, first <= end);
    for (int64_t i = first; i < end; i++) {
        int64_t index = l->is_sparse ? qp_flat_integer_at(l->indices, (uint64_t)i) : i - first;
        require_layout(e, index >= 0 && index < l->size);
        expand(e, depth + 1, i, offset + index * l->stride);
    }
}

static qp_str densify(qp_ctx *ctx, const qp_lite_tensor *t, size_t count)
{
    expansion e = { t, .element_size = qp_dtype_size(t->dtype) };
    read_levels(&e, qp_flat_child(t->table, TENSOR_SPARSITY));
    e.dense = qp_new_array(ctx, char, count *e.element_size);
    expand(&e, 0, 0, 0);
    return (qp_str){ e.dense, count * e.element_size };
}

/* Integers with scales */

static double code_at(const qp_lite_tensor *t, qp_str data, size_t index)
{
    size_t size = qp_dtype_size(t->dtype);
    if (t->type == INT4_TYPE)
        return ((((uint8_t)data.data[index / 2] >> index % 2 * 4) & 0xf) ^ 8) - 8;
    return qp_element_value(t->dtype, qp_little_endian(data.data + index * size, size));
}

static void dequantize(const qp_lite_tensor *t, qp_flat_record table, qp_str data, qp_ir_value *y)
{
    qp_flat_vector scales = qp_flat_list(table, QUANTIZATION_SCALES, 4),
                   zeros = qp_flat_list(table, QUANTIZATION_ZERO_POINTS, 8);
    /* Old files give a bias the axis of its layer's weights. */
    uint64_t axis =
        y->shape.rank > 1 && scales.count > 1 ? qp_flat_number(table, QUANTIZATION_AXIS, 4) : 0;
    require_of(t,
               scales.count == 1 ||
                   (axis < (uint64_t)y->shape.rank && y->shape.dims[axis] == (int64_t)scales.count),
               "does not have one scale, or one for each channel");
    require_of(t, zeros.count == scales.count || zeros.count == 1,
               "does not have a zero point for each scale");
    size_t run = qp_shape_product(&y->shape, (int)axis + 1, y->shape.rank);
    for (size_t i = 0; i < y->count;) {
        size_t channel = i / run % scales.count;
        double scale = qp_float_of_bits((uint32_t)qp_flat_integer_at(scales, channel));
        double zero = (double)qp_flat_integer_at(zeros, channel % zeros.count);
        for (size_t end = i + run; i < end; i++)
            ((float *)y->data)[i] = (float)(scale * (code_at(t, data, i) - zero));
    }
}

qp_ir_value *qp_lite_constant(qp_ir *ir, const qp_lite_tensor *t)
{
    qp_flat_record quantization = qp_flat_child(t->table, TENSOR_QUANTIZATION);
    qp_ir_require(ir, !qp_flat_number(quantization, QUANTIZATION_DETAILS_TYPE, 1),
                  "its weights have blockwise or custom quantization, which is not supported");
    bool is_sparse = qp_flat_has(t->table, TENSOR_SPARSITY),
         is_packed = t->type == INT4_TYPE && t->has_scales && !is_sparse;
    if (!is_packed)
        qp_lite_require_type(ir, t);
    qp_ir_value *y = qp_ir_new_value(ir, QP_FLOAT32, &t->shape);
    qp_str data = is_sparse && y->count ? densify(ir->ctx, t, y->count) : t->data;
    require_of(t,
               data.size == (is_packed ? (y->count + 1) / 2 : y->count * qp_dtype_size(t->dtype)),
               "has more or less data than its shape holds");
    if (t->has_scales) {
        qp_ir_allocate(ir, y);
        dequantize(t, quantization, data, y);
    } else {
        y = qp_ir_stored_constant(ir, t->dtype, &t->shape, data);
    }
    y->name = t->name;
    return y;
}
