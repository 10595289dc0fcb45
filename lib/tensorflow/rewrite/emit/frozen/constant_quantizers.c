#include "lib/tensorflow/rewrite/emit/frozen/constant_quantizers.h"

/* Weights that are on their grid already stay as they are, so a second rewrite changes nothing. */
static qp_tensor build_rounded(qp_builder *b, qp_quantizer *quantizer, qp_tensor input)
{
    qp_scheme *scheme = quantizer->scheme;
    if (!scheme->rounded) {
        qp_value value = qp_scheme_round(b->ctx, scheme, QP_FLOAT32);
        scheme->rounded = qp_str_equal(value.data, scheme->value.data)
                              ? scheme->constant
                              : qp_build_constant(b, "rounded", &value).node;
    }
    quantizer->name = scheme->rounded->name;

    if (scheme->rounded == scheme->constant)
        return input;
    return qp_build_entered(b, qp_output(scheme->rounded));
}

static qp_tensor build_bound(qp_builder *b, const char *name, const qp_grid *grid, float multiple)
{
    float *bounds = qp_new_array(b->ctx, float, grid->channels);
    for (size_t i = 0; i < grid->channels; i++)
        bounds[i] = grid->steps[i] * multiple;
    qp_str data = { (const char *)bounds, grid->channels * sizeof *bounds };
    return qp_build_constant(b, name,
                             &(qp_value){ QP_FLOAT32, QP_VECTOR_SHAPE(grid->channels), data });
}

/* For weights that only TensorFlow can compute. The converter folds this when it folds them. */
static qp_tensor build_measuring(qp_builder *b, qp_quantizer *quantizer, qp_tensor input)
{
    qp_tensor flat = qp_build_reshape(b, "flat", input, &QP_VECTOR_SHAPE(-1));
    qp_tensor sizes = qp_build(b, "Abs", QP_OP_ABS, flat);
    qp_tensor axis = qp_build_ints(b, "axis", &QP_VECTOR_SHAPE(0));
    qp_tensor high = qp_build(b, "max", QP_OP_MAX, sizes, axis);
    qp_tensor low = qp_build(b, "min", QP_OP_NEG, high);

    return qp_build_fake_quant(b, quantizer, input, low, high, (qp_tensor){ 0 });
}

qp_tensor qp_build_constant_quantizer(qp_builder *b, qp_quantizer *quantizer, qp_tensor input)
{
    const qp_scheme *scheme = quantizer->scheme;
    if (quantizer->is_existing)
        return input;
    if (quantizer->range != QP_RANGE_FIXED)
        return build_measuring(b, quantizer, input);
    if (scheme && scheme->is_prerounded)
        return build_rounded(b, quantizer, input);
    if (!scheme || !quantizer->per_channel)
        return qp_build_fixed_quant(b, quantizer, input, (qp_tensor){ 0 });
    qp_tensor low = build_bound(b, "min", &scheme->grid, scheme->grid.codes.low);
    qp_tensor high = build_bound(b, "max", &scheme->grid, scheme->grid.codes.high);
    return qp_build_fake_quant(b, quantizer, input, low, high, (qp_tensor){ 0 });
}

/* The shape in which the steps broadcast over the weights. */
static qp_shape shape_of_steps(const qp_scheme *scheme)
{
    const qp_shape *weights = &scheme->value.shape;
    qp_shape shape = QP_SCALAR_SHAPE;
    for (int axis = scheme->first_axis; scheme->grid.channels > 1 && axis < weights->rank; axis++)
        shape.dims[shape.rank++] =
            axis < scheme->first_axis + scheme->axis_count ? weights->dims[axis] : 1;
    return shape;
}

/* A constant in a loop or branch is kept there by its control edges. */
static void place_beside(qp_ctx *ctx, qp_tensor added, const qp_node *constant)
{
    qp_node_add_inputs(ctx, added.node, constant->inputs, qp_edge_count(constant));
    added.node->neighbor = constant;
}

qp_tensor qp_build_stored_weights(qp_builder *b, qp_quantizer *quantizer, qp_tensor input)
{
    const qp_scheme *scheme = quantizer->scheme;
    qp_value codes = scheme->integers;
    qp_str data = { (const char *)scheme->grid.steps, scheme->grid.channels * sizeof(float) };

    qp_tensor stored = qp_build_constant(b, qp_dtype_name(codes.dtype), &codes);
    qp_tensor cast = qp_build_cast(b, "Cast", stored, codes.dtype, QP_FLOAT32);
    qp_tensor steps =
        qp_build_constant(b, "scale", &(qp_value){ QP_FLOAT32, shape_of_steps(scheme), data });
    place_beside(b->ctx, stored, input.node);
    place_beside(b->ctx, steps, input.node);
    cast.node->neighbor = input.node;
    qp_node_make_identity(b->ctx, input.node, cast, QP_FLOAT32);
    qp_node_set_op(input.node, QP_OP_MUL);
    qp_node_add_inputs(b->ctx, input.node, &steps, 1);

    quantizer->name = stored.node->name;
    return input;
}
