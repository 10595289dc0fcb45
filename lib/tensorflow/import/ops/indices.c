/* Ops that make shapes, indices and masks. */
#include "lib/tensorflow/import/ops/families.h"

#include "lib/kernels/elements.h"

static qp_dtype index_type(const qp_translator *t)
{
    return qp_attr_type(t->node, "out_type", QP_INT32);
}

static qp_ir_value *shapes(qp_translator *t)
{
    for (size_t slot = 0; slot < t->operands.count; slot++) {
        const qp_shape *shape = &qp_in(t, slot)->shape;
        qp_give(t, qp_ir_list(t->ir, index_type(t), shape->dims, (size_t)shape->rank));
    }
    return NULL;
}

static qp_ir_value *size(qp_translator *t)
{
    return qp_ir_scalar(t->ir, index_type(t), (double)qp_in(t, 0)->count);
}

static qp_ir_value *rank(qp_translator *t)
{
    return qp_ir_scalar(t->ir, QP_INT32, qp_in(t, 0)->shape.rank);
}

static qp_ir_value *broadcast_shapes(qp_translator *t)
{
    qp_shape shape = qp_in_list(t, 0), other = qp_in_list(t, 1);
    qp_ir_require(t->ir, qp_broadcast_shapes(&shape, &other), "its shapes do not broadcast");
    return qp_ir_list(t->ir, qp_in(t, 0)->dtype, shape.dims, (size_t)shape.rank);
}

static double number_at(qp_translator *t, size_t slot)
{
    return qp_ir_read_number(t->ir, qp_in(t, slot));
}

static qp_ir_value *range(qp_translator *t)
{
    double start = number_at(t, 0), limit = number_at(t, 1);
    return qp_ir_range(t->ir, qp_in(t, 0)->dtype, start, limit, number_at(t, 2));
}

static qp_ir_value *linear_space(qp_translator *t)
{
    double start = number_at(t, 0), count = number_at(t, 2);
    return qp_ir_sequence(t->ir, QP_FLOAT32, start, (number_at(t, 1) - start) / fmax(count - 1, 1),
                          count);
}

/* Operand 0 as one-hot truth values along a new axis, whose size is operand 1. */
static qp_ir_value *mark_indices(qp_translator *t, int axis)
{
    return qp_ir_mark_indices(t->ir, qp_in(t, 0), axis, number_at(t, 1));
}

static qp_ir_value *one_hot(qp_translator *t)
{
    int axis =
        qp_ir_resolve_axis(t->ir, qp_attr_int(t->node, "axis", -1), qp_in(t, 0)->shape.rank + 1);
    return qp_ir_select(t->ir, mark_indices(t, axis), qp_in(t, 2), qp_in(t, 3));
}

static qp_ir_value *bincount(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *weights = qp_in(t, 2);
    int last = qp_ir_resolve_axis(t->ir, -1, qp_in(t, 0)->shape.rank);
    bool is_binary = qp_attr_bool(t->node, "binary_output", false);
    weights = weights->count && !is_binary ? qp_ir_insert_axis(ir, weights, weights->shape.rank)
                                           : qp_ir_scalar(ir, weights->dtype, 1);
    qp_ir_value *terms =
        qp_ir_select(ir, mark_indices(t, last + 1), weights, qp_ir_scalar(ir, weights->dtype, 0));
    return qp_ir_remove_axes(
        ir, qp_ir_reduce(ir, is_binary ? QP_IR_REDUCE_MAX : QP_IR_SUM, terms, 1U << last),
        1U << last);
}

/* The number of boundaries that a value has reached. */
static qp_ir_value *bucketize(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_ir_cast(ir, qp_in(t, 0), QP_FLOAT32);
    qp_repeated listed = qp_attr_list(t->node, "boundaries", QP_ATTR_FLOAT);
    listed.type = QP_WIRE_FIXED32;
    qp_repeated counted = listed;
    uint64_t bits;
    int64_t count = 0;
    while (qp_repeated_next(&counted, &bits))
        count++;
    qp_ir_value *boundaries = qp_ir_new_constant(ir, QP_FLOAT32, QP_SHAPE(count));
    for (size_t i = 0; qp_repeated_next(&listed, &bits); i++)
        qp_ir_set(boundaries, boundaries->data, i, qp_element_value(QP_FLOAT32, bits));
    qp_ir_value *is_reached =
        qp_ir_binary(ir, QP_IR_LESS_EQUAL, boundaries, qp_ir_insert_axis(ir, x, x->shape.rank));
    uint32_t last = 1U << x->shape.rank;
    return qp_ir_remove_axes(
        ir, qp_ir_reduce(ir, QP_IR_SUM, qp_ir_cast(ir, is_reached, QP_INT32), last), last);
}

/* True on the main diagonal, and on so many below and above it; a negative number means all. */
static qp_ir_value *band_mask(qp_translator *t, const qp_shape *matrices, int64_t below,
                              int64_t above)
{
    int64_t rows = matrices->dims[qp_ir_resolve_axis(t->ir, -2, matrices->rank)];
    int64_t columns = matrices->dims[matrices->rank - 1];
    return qp_ir_band(t->ir, rows, columns, below < 0 ? INT64_MIN : -below,
                      above < 0 ? INT64_MAX : above);
}

static qp_ir_value *band(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    return qp_ir_select(t->ir, band_mask(t, &x->shape, qp_in_integer(t, 1), qp_in_integer(t, 2)), x,
                        qp_ir_scalar(t->ir, x->dtype, 0));
}

static qp_ir_value *diagonal_matrix(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    int64_t size = x->shape.dims[qp_ir_resolve_axis(t->ir, -1, x->shape.rank)];
    qp_ir_require(t->ir,
                  qp_in_integer(t, 1) == 0 && qp_in_integer(t, 2) <= size &&
                      qp_in_integer(t, 3) <= size,
                  "it does not fill the main diagonal of a square");
    return qp_ir_select(t->ir, band_mask(t, QP_SHAPE(size, size), 0, 0),
                        qp_ir_insert_axis(t->ir, x, x->shape.rank), qp_in(t, 4));
}

static qp_ir_value *set_diagonal(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0), *values = qp_in(t, 1);
    int axis = qp_ir_resolve_axis(t->ir, -2, x->shape.rank);
    qp_ir_require(t->ir, qp_in_integer(t, 2) == 0 && values->shape.rank == axis + 1,
                  "it does not set the main diagonal");
    bool is_wide = x->shape.dims[axis] <= x->shape.dims[axis + 1];
    return qp_ir_select(t->ir, band_mask(t, &x->shape, 0, 0),
                        qp_ir_insert_axis(t->ir, values, axis + is_wide), x);
}

/* In the flattened matrix, a diagonal's elements lie one more than a row apart. */
static qp_ir_value *diagonal(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    qp_shape flat = x->shape;
    int axis = qp_ir_resolve_axis(t->ir, -2, flat.rank--);
    int64_t rows = flat.dims[axis], columns = flat.dims[axis + 1], offset = qp_in_integer(t, 1);
    qp_ir_require(t->ir, offset > -rows && offset < columns, "its operand has no such diagonal");
    int64_t row = offset < 0 ? -offset : 0, column = offset + row;
    flat.dims[axis] *= columns;
    return qp_ir_slice_axis(t->ir, qp_ir_reshape(t->ir, x, &flat), axis, row * columns + column,
                            rows - row < columns - column ? rows - row : columns - column,
                            columns + 1);
}

static qp_ir_value *invert_permutation(qp_translator *t)
{
    qp_shape order = qp_in_list(t, 0), inverse = QP_SCALAR_SHAPE;
    for (int i = 0; i < order.rank; i++)
        inverse.dims[qp_ir_resolve_axis(t->ir, order.dims[i], order.rank)] = i;
    return qp_ir_list(t->ir, qp_in(t, 0)->dtype, inverse.dims, (size_t)order.rank);
}

/* Tensordot finds its free axes with this. */
static qp_ir_value *list_difference(qp_translator *t)
{
    qp_shape all = qp_in_list(t, 0), removed = qp_in_list(t, 1), places = QP_SCALAR_SHAPE;
    size_t count = 0;
    for (int i = 0; i < all.rank; i++) {
        bool stays = true;
        for (int j = 0; j < removed.rank; j++)
            stays &= all.dims[i] != removed.dims[j];
        all.dims[count] = all.dims[i];
        places.dims[count] = i;
        count += stays;
    }
    qp_give(t, qp_ir_list(t->ir, qp_in(t, 0)->dtype, all.dims, count));
    qp_give(t, qp_ir_list(t->ir, qp_attr_type(t->node, "out_idx", QP_INT32), places.dims, count));
    return NULL;
}

const qp_translation qp_index_translations[] = {
    { "Shape", shapes, 0, 0 },
    { "ShapeN", shapes, 0, 0 },
    { "VariableShape", shapes, 0, 0 },
    { "Size", size, 0, 0 },
    { "Rank", rank, 0, 0 },
    { "BroadcastArgs", broadcast_shapes, 0, 0 },
    { "Range", range, 0, 0 },
    { "LinSpace", linear_space, 0, 0 },
    { "OneHot", one_hot, 0, 0 },
    { "DenseBincount", bincount, 0, 0 },
    { "Bucketize", bucketize, 0, 0 },
    { "MatrixBandPart", band, 0, 0 },
    { "MatrixDiagV3", diagonal_matrix, 0, 0 },
    { "MatrixSetDiagV3", set_diagonal, 0, 0 },
    { "MatrixDiagPartV3", diagonal, 0, 0 },
    { "InvertPermutation", invert_permutation, 0, 0 },
    { "ListDiff", list_difference, 0, 0 },
    { 0 },
};
