#include "lib/tensorflow/rewrite/analyze/flow/shape_queries.h"

/* Parameters are a few ops away from their variables. */
enum { DEEPEST = 48 };

/* Each set of shapes gives other values to the inputs' open sizes. */
static const struct {
    int64_t batch, others;
} open_sizes[QP_SHAPE_SET_COUNT] = {
    [QP_PARAMETER_SHAPES] = { -1, -1 },
    [QP_SMALL_SHAPES] = { 1, 64 },
    [QP_LARGE_SHAPES] = { 2, 96 },
};

static qp_shapes *shapes_of(qp_flow *flow, qp_shape_set set)
{
    if (!flow->shapes[set]) {
        flow->shapes[set] =
            qp_shapes_open(flow->ctx, flow->graph, open_sizes[set].batch, open_sizes[set].others);
        QP_EACH (input, flow->inputs)
            qp_shapes_feed(flow->shapes[set], input->tensor, &input->shape);
    }
    return flow->shapes[set];
}

/* Whether a parameter is made of stored values by arithmetic, reshapes and concatenation alone.
 *
 * Any other counts as of unknown shape unless the graph records one. Checkpoints depend on that:
 * with a shape, a sliced bias would fuse, and its layer's range would come to mean another tensor.
 * NOLINTBEGIN(misc-no-recursion): no deeper than DEEPEST, and once for each node. */
static bool is_plain(qp_flow *flow, qp_tensor tensor, int depth)
{
    tensor = qp_source_of(flow, tensor);
    const qp_node *node = tensor.node;
    qp_facts *facts = qp_facts_of(flow, node);
    if (facts->is_plain_known)
        return facts->is_plain;
    qp_shape recorded = qp_declared_shape(tensor);
    bool plain = qp_role_of(node) == QP_ROLE_STORAGE || recorded.rank >= 0;
    if (!plain && qp_has_trait(node, QP_SHAPED_BY_INPUT)) {
        plain = qp_origin(node->inputs[qp_is_operand(node, 0)]).node->op == QP_OP_CONST;
    } else if (!plain && depth < DEEPEST && !qp_is_data(flow, tensor)) {
        plain = qp_role_of(node) == QP_ROLE_QUANTIZER ||
                qp_has_trait(node, QP_ELEMENTWISE | QP_FORWARDS | QP_RESHAPES | QP_PERMUTES |
                                       QP_CONCATENATES);
        for (uint32_t slot = 0; plain && slot < node->input_count; slot++)
            plain = !qp_is_operand(node, slot) || is_plain(flow, node->inputs[slot], depth + 1);
    }
    facts->is_plain_known = true;
    return facts->is_plain = plain;
}
/* NOLINTEND(misc-no-recursion) */

qp_shape qp_parameter_shape(qp_flow *flow, qp_tensor tensor)
{
    tensor = qp_source_of(flow, tensor);
    /* Most parameters are stored as they are used, and need no rule. */
    qp_tensor origin = qp_origin(tensor);
    if (qp_role_of(origin.node) == QP_ROLE_QUANTIZER)
        origin = qp_origin(origin.node->inputs[0]);
    qp_shape shape = origin.node->op == QP_OP_CONST ? qp_constant_describe(origin.node).shape
                     : qp_has_trait(origin.node, QP_VARIABLE) ? qp_declared_shape(origin)
                                                              : qp_recorded_shape(tensor);
    if (qp_shape_count(&shape) >= 0 || qp_is_data(flow, tensor) || !is_plain(flow, tensor, 0))
        return shape;
    qp_shape inferred = qp_shapes_get(shapes_of(flow, QP_PARAMETER_SHAPES), tensor);
    return inferred.rank >= 0 ? inferred : shape;
}

void qp_assume_shape(qp_flow *flow, qp_node *node, qp_shape shape)
{
    qp_facts *facts = qp_facts_of(flow, node);
    facts->is_plain_known = facts->is_plain = true;
    qp_shapes_feed(shapes_of(flow, QP_PARAMETER_SHAPES), qp_output(node), &shape);
}

qp_shape qp_data_shape(qp_flow *flow, qp_tensor tensor)
{
    qp_shape small = qp_shapes_get(shapes_of(flow, QP_SMALL_SHAPES), tensor);
    qp_shape large = qp_shapes_get(shapes_of(flow, QP_LARGE_SHAPES), tensor);
    qp_shape shape = large.rank >= 0 ? large : small;
    for (int axis = 0; axis < shape.rank; axis++)
        if (small.rank != large.rank || small.dims[axis] != large.dims[axis])
            shape.dims[axis] = -1;
    return shape.rank >= 0 ? shape : qp_declared_shape(tensor);
}

qp_channel_layout qp_channel_layout_of(qp_shape shape)
{
    qp_channel_layout layout = { .size = qp_shape_count(&shape) > 0 };
    for (int i = 0; i < shape.rank && layout.size; i++)
        if (shape.dims[i] != 1)
            layout =
                (qp_channel_layout){ layout.size == 1 ? shape.dims[i] : 0, shape.rank - 1 - i };
    return layout;
}
