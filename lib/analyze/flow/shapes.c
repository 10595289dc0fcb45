#include "lib/analyze/flow/shapes.h"

/* Parameters are a few ops away from their variables; past this, a shape is unknown. */
enum { DEEPEST = 48 };

static int axis_in(int64_t axis, int rank)
{
    return axis < -rank || axis >= rank ? -1 : (int)(axis < 0 ? axis + rank : axis);
}

static qp_shape broadcast(qp_shape a, qp_shape b)
{
    if (a.rank < 0 || b.rank < 0)
        return QP_UNKNOWN_SHAPE;
    qp_shape longer = a.rank > b.rank ? a : b, shorter = a.rank > b.rank ? b : a;
    for (int i = 0; i < shorter.rank; i++)
        if (shorter.dims[i] != 1)
            longer.dims[longer.rank - shorter.rank + i] = shorter.dims[i];
    return longer;
}

static qp_shape reshaped(qp_shape from, qp_shape to)
{
    for (int i = 0; i < to.rank; i++) {
        if (to.dims[i] >= 0)
            continue;
        to.dims[i] = 1;
        int64_t all = qp_shape_count(&from), rest = qp_shape_count(&to);
        to.dims[i] = all >= 0 && rest > 0 ? all / rest : -1;
    }
    return to;
}

static qp_shape expanded(qp_shape from, int64_t at)
{
    int axis = from.rank < 0 || from.rank == QP_MAX_RANK ? -1 : axis_in(at, from.rank + 1);
    if (axis < 0)
        return QP_UNKNOWN_SHAPE;
    for (int i = from.rank++; i > axis; i--)
        from.dims[i] = from.dims[i - 1];
    from.dims[axis] = 1;
    return from;
}

static qp_shape squeezed(qp_shape from, const qp_node *node)
{
    unsigned axes = 0;
    qp_repeated list = qp_attr_list(node, "squeeze_dims", QP_ATTR_INT);
    for (uint64_t listed; qp_repeated_next(&list, &listed);) {
        int axis = axis_in((int64_t)listed, from.rank);
        axes |= axis < 0 ? 0 : 1U << axis;
    }
    qp_shape to = { .rank = from.rank < 0 ? -1 : 0 };
    for (int i = 0; i < from.rank; i++)
        if (axes ? !(axes >> i & 1) : from.dims[i] != 1)
            to.dims[to.rank++] = from.dims[i];
    return to;
}

static qp_shape transposed(qp_shape from, qp_shape order)
{
    for (int i = 0; i < order.rank; i++) {
        int axis = axis_in(order.dims[i], from.rank);
        order.dims[i] = axis < 0 ? -1 : from.dims[axis];
    }
    return order;
}

static qp_shape listed(const qp_flow *flow, qp_tensor tensor)
{
    qp_shape list;
    return qp_constant_ints(flow->ctx, tensor, &list) ? list : QP_UNKNOWN_SHAPE;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than DEEPEST, and once for each node. */
static qp_shape shape_at(qp_flow *flow, qp_tensor tensor, int depth);

static qp_shape joined(qp_flow *flow, const qp_node *node, int depth)
{
    qp_shape at = listed(flow, node->inputs[node->input_count - 1]);
    qp_shape whole = shape_at(flow, node->inputs[0], depth);
    int axis = at.rank == 1 ? axis_in(at.dims[0], whole.rank) : -1;
    for (uint32_t slot = 1; axis >= 0 && slot + 1 < node->input_count; slot++) {
        qp_shape part = shape_at(flow, node->inputs[slot], depth);
        if (part.rank != whole.rank || qp_shape_count(&part) <= 0 || qp_shape_count(&whole) <= 0)
            return QP_UNKNOWN_SHAPE;
        whole.dims[axis] += part.dims[axis];
    }
    return axis < 0 ? QP_UNKNOWN_SHAPE : whole;
}

static qp_shape infer(qp_flow *flow, const qp_node *node, int depth)
{
    if (node->op == QP_OP_CONST)
        return qp_constant_describe(node).shape;
    if (qp_has_trait(node, QP_VARIABLE) || node->op == QP_OP_PLACEHOLDER)
        return qp_attr_shape(node, "shape");
    if (qp_has_trait(node, QP_RANDOM) || node->op == QP_OP_FILL)
        return listed(flow, node->inputs[0]);
    if (node->op == QP_OP_CONCAT_V2)
        return joined(flow, node, depth);
    if (qp_has_trait(node, QP_ELEMENTWISE | QP_FORWARDS) || qp_role_of(node) == QP_ROLE_QUANTIZER) {
        qp_shape shape = QP_SCALAR_SHAPE;
        for (uint32_t slot = 0; slot < node->input_count; slot++)
            if (qp_is_operand(node, slot))
                shape = broadcast(shape, shape_at(flow, node->inputs[slot], depth));
        return shape;
    }
    if (!qp_has_trait(node, QP_RESHAPES) && node->op != QP_OP_TRANSPOSE)
        return QP_UNKNOWN_SHAPE;
    qp_shape from = shape_at(flow, node->inputs[0], depth);
    if (node->op == QP_OP_SQUEEZE)
        return squeezed(from, node);
    qp_shape list = listed(flow, node->inputs[1]);
    if (node->op == QP_OP_EXPAND_DIMS)
        return list.rank == 1 ? expanded(from, list.dims[0]) : QP_UNKNOWN_SHAPE;
    return node->op == QP_OP_RESHAPE ? reshaped(from, list) : transposed(from, list);
}

static qp_shape shape_at(qp_flow *flow, qp_tensor tensor, int depth)
{
    tensor = qp_source_of(flow, tensor);
    const qp_node *node = tensor.node;
    if (tensor.port > 0 && !qp_has_trait(node, QP_FORWARDS))
        return qp_recorded_shape(tensor);
    if (qp_facts_of(flow, node)->shape)
        return *qp_facts_of(flow, node)->shape;
    bool infers = depth < DEEPEST && !qp_is_data(flow, tensor);
    qp_shape shape = infers ? infer(flow, node, depth + 1) : QP_UNKNOWN_SHAPE;
    if (qp_shape_count(&shape) < 0 && qp_recorded_shape(tensor).rank >= 0)
        shape = qp_recorded_shape(tensor);
    qp_shape_assume(flow, node, shape);
    return shape;
}
/* NOLINTEND(misc-no-recursion) */

qp_shape qp_shape_of(qp_flow *flow, qp_tensor tensor)
{
    return shape_at(flow, tensor, 0);
}

void qp_shape_assume(qp_flow *flow, const qp_node *node, qp_shape shape)
{
    qp_shape *kept = qp_alloc_raw(flow->ctx, sizeof *kept);
    *kept = shape;
    qp_facts_of(flow, node)->shape = kept;
}

qp_channel_layout qp_channel_layout_of(const qp_shape *shape)
{
    qp_channel_layout layout = { .size = qp_shape_count(shape) > 0 };
    for (int i = 0; i < shape->rank && layout.size; i++)
        if (shape->dims[i] != 1)
            layout =
                (qp_channel_layout){ layout.size == 1 ? shape->dims[i] : 0, shape->rank - 1 - i };
    return layout;
}
