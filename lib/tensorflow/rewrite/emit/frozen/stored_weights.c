#include "lib/tensorflow/rewrite/emit/frozen/stored_weights.h"

#include "lib/tensorflow/rewrite/emit/quantizers.h"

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

static qp_tensor build(qp_builder *b, qp_quantizer *quantizer, qp_tensor input, void *state)
{
    (void)state;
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

void qp_emit_stored_weights(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    qp_emit_quantizers(ctx, graph, plan, build, NULL);
}
