/* Ops that make shapes, indices and masks. */
#include "lib/import/ops/families.h"

#include "lib/ir/families/elementwise.h"

static qp_dtype index_type(const qp_translator *t)
{
    return qp_attr_type(t->node, "out_type", QP_INT32);
}

static qp_ir_value *shapes(qp_translator *t)
{
    for (size_t slot = 0; slot < t->operands.count; slot++) {
        const qp_shape *shape = &qp_in(t, slot)->shape;
        qp_give(t, qp_constant_list(t->ir, index_type(t), shape->dims, (size_t)shape->rank));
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
    return qp_constant_list(t->ir, qp_in(t, 0)->dtype, shape.dims, (size_t)shape.rank);
}

static qp_ir_value *sequence(qp_ir *ir, qp_dtype dtype, double start, double step, double count)
{
    qp_ir_require(ir, count >= 0 && count <= INT32_MAX, "its length is negative or too large");
    qp_ir_value *numbers = qp_ir_new_constant(ir, dtype, &QP_VECTOR_SHAPE(count));
    for (size_t i = 0; i < numbers->count; i++)
        qp_ir_set(numbers, numbers->data, i, start + step * (double)i);
    return numbers;
}

static double number_at(qp_translator *t, size_t slot)
{
    double number = 0;
    qp_ir_require(t->ir, qp_ir_is_scalar(qp_in_constant(t, slot), &number),
                  "one of its settings is not a single number");
    return number;
}

static qp_ir_value *range(qp_translator *t)
{
    double start = number_at(t, 0), step = number_at(t, 2);
    double count = (number_at(t, 1) - start) / step;
    return sequence(t->ir, qp_in(t, 0)->dtype, start, step,
                    ceil(qp_ir_is_real(qp_in(t, 0)) ? (float)count : count));
}

static qp_ir_value *linear_space(qp_translator *t)
{
    double start = number_at(t, 0), count = number_at(t, 2);
    return sequence(t->ir, QP_FLOAT32, start, (number_at(t, 1) - start) / fmax(count - 1, 1),
                    count);
}

static qp_ir_value *one_hot(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *indices = qp_in(t, 0);
    int axis = qp_axis_in(t, qp_attr_int(t->node, "axis", -1), indices->shape.rank + 1);
    qp_ir_value *classes = sequence(ir, indices->dtype, 0, 1, number_at(t, 1));
    while (classes->shape.rank <= indices->shape.rank - axis)
        classes = qp_ir_insert_axis(ir, classes, 1);
    qp_ir_value *is_hot =
        qp_ir_binary(ir, QP_IR_EQUAL, qp_ir_insert_axis(ir, indices, axis), classes);
    return qp_ir_select(ir, is_hot, qp_in(t, 2), qp_in(t, 3));
}

static qp_ir_value *band(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    int64_t below = qp_in_integer(t, 1), above = qp_in_integer(t, 2);
    int64_t rows = x->shape.dims[qp_axis_in(t, -2, x->shape.rank)];
    int64_t columns = (int64_t)qp_ir_channels(x);
    qp_ir_value *mask = qp_ir_new_constant(t->ir, QP_BOOL, QP_SHAPE(rows, columns));
    for (int64_t i = 0; i < rows * columns; i++) {
        int64_t offset = i % columns - i / columns;
        qp_ir_set(mask, mask->data, (size_t)i,
                  (below < 0 || -offset <= below) && (above < 0 || offset <= above));
    }
    return qp_ir_select(t->ir, mask, x, qp_ir_scalar(t->ir, x->dtype, 0));
}

static qp_ir_value *invert_permutation(qp_translator *t)
{
    qp_shape order = qp_in_list(t, 0), inverse = QP_SCALAR_SHAPE;
    for (int i = 0; i < order.rank; i++)
        inverse.dims[qp_axis_in(t, order.dims[i], order.rank)] = i;
    return qp_constant_list(t->ir, qp_in(t, 0)->dtype, inverse.dims, (size_t)order.rank);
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
    qp_give(t, qp_constant_list(t->ir, qp_in(t, 0)->dtype, all.dims, count));
    qp_give(
        t, qp_constant_list(t->ir, qp_attr_type(t->node, "out_idx", QP_INT32), places.dims, count));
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
    { "MatrixBandPart", band, 0, 0 },
    { "InvertPermutation", invert_permutation, 0, 0 },
    { "ListDiff", list_difference, 0, 0 },
    { 0 },
};
