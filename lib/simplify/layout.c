#include "lib/simplify/layout.h"

#include "lib/ir/compose/view.h"

qp_ir_value *qp_constant_by_channel(qp_ir *ir, qp_ir_value *constant, const qp_shape *shape,
                                    size_t channels)
{
    int first = 0;
    while (first < constant->shape.rank && constant->shape.dims[first] == 1)
        first++;
    qp_shape tail = { .rank = constant->shape.rank - first };
    memcpy(tail.dims, shape->dims + shape->rank - tail.rank, (size_t)tail.rank * sizeof *tail.dims);
    int64_t period = qp_shape_count(&tail);
    if (channels % (size_t)period)
        return NULL;
    qp_ir_value *x = qp_ir_broadcast(ir, qp_ir_remove_axes(ir, constant, (1U << first) - 1), &tail);
    x = qp_ir_broadcast(ir, qp_ir_reshape(ir, x, QP_SHAPE(period)),
                        QP_SHAPE((int64_t)channels / period, period));
    return qp_ir_reshape(ir, x, &QP_VECTOR_SHAPE(channels));
}

/* If all operands but the constants come from reshapes: one of those. Else NULL. */
static const qp_ir_op *common_reshape(const qp_ir_op *op)
{
    const qp_ir_op *common = NULL;
    for (size_t slot = 0; slot < op->in_count; slot++) {
        if (op->in[slot]->data)
            continue;
        common = qp_ir_made_by(op->in[slot], QP_IR_RESHAPE);
        if (!common || common->out->shape.rank != op->out->shape.rank)
            return NULL;
    }
    return common;
}

static qp_ir_value *add_moved_up(qp_ir *ir, const qp_ir_op *op, qp_ir_draft *draft,
                                 qp_ir_value **in)
{
    draft->in = in;
    qp_ir_value *moved = qp_ir_add(ir, draft);
    moved->given_range = op->out->given_range;
    moved->is_exact = op->out->is_exact;
    return moved;
}

static qp_ir_value *sink_reshape(qp_ir *ir, const qp_ir_op *op, const qp_ir_op *reshape)
{
    const qp_ir_value *unshaped = reshape->in[0];
    qp_ir_value *in[3];
    for (size_t slot = 0; slot < op->in_count; slot++) {
        qp_ir_value *x = op->in[slot];
        if (!x->data)
            in[slot] = x->readers == 1 && x->count == op->out->count &&
                               qp_shapes_equal(&x->producer->in[0]->shape, &unshaped->shape)
                           ? x->producer->in[0]
                           : NULL;
        else if (x->count == 1)
            in[slot] = qp_ir_reshape(ir, x, &QP_SCALAR_SHAPE);
        else if (x->count == unshaped->count)
            in[slot] = qp_ir_reshape(ir, x, &unshaped->shape);
        else
            in[slot] = qp_constant_by_channel(ir, x, &op->out->shape, qp_ir_channels(unshaped));
        if (!in[slot])
            return NULL;
    }
    qp_ir_draft draft = qp_ir_draft_of(op);
    return qp_ir_reshape(ir, add_moved_up(ir, op, &draft, in), &op->out->shape);
}

/* A reduction of leading axes goes before a reshape that only splits the later ones. */
static qp_ir_value *reduce_before_split(qp_ir *ir, const qp_ir_op *op)
{
    const qp_ir_op *split = qp_ir_made_by(op->in[0], QP_IR_RESHAPE);
    qp_ir_value *x = split ? split->in[0] : NULL;
    if (!x || split->out->readers > 1 || x->shape.rank >= op->out->shape.rank)
        return NULL;
    for (int axis = 0; op->params.axes >> axis; axis++)
        if (axis + 1 >= x->shape.rank || x->shape.dims[axis] != split->out->shape.dims[axis])
            return NULL;
    qp_ir_draft draft = qp_ir_draft_of(op);
    return qp_ir_reshape(ir, add_moved_up(ir, op, &draft, &x), &op->out->shape);
}

/* Each of these does an op on the views of its operands, or gives a view with no value. */
typedef qp_view view_rule(qp_ir *ir, qp_ir_op *op, qp_views in);

static qp_view map_views(qp_ir *ir, qp_ir_op *op, qp_views in)
{
    qp_ir_value *values[3];
    qp_view y = qp_view_lay_alike(ir, in.items, in.count, values);
    qp_ir_draft draft = qp_ir_draft_of(op);
    y.value = add_moved_up(ir, op, &draft, values);
    return y;
}

static qp_view concat_views(qp_ir *ir, qp_ir_op *op, qp_views in)
{
    QP_EACH (x, in)
        *x = qp_view_join_parts(ir, *x);
    return qp_view_concat(ir, in, op->params.axis);
}

static qp_view pad_view(qp_ir *ir, qp_ir_op *op, qp_views in)
{
    qp_view x = qp_view_join_parts(ir, in.items[0]);
    qp_ir_draft draft = qp_ir_draft_of(op);
    for (int axis = 0; axis < x.shape.rank; axis++) {
        draft.shape.dims[x.order[axis]] = op->out->shape.dims[axis];
        draft.params.pad.before[x.order[axis]] = op->params.pad.before[axis];
    }
    return qp_view_like(
        x, add_moved_up(ir, op, &draft, (qp_ir_value *[]){ x.value, op->in[op->in_count - 1] }));
}

/* Elsewhere, as in attention, each of several slices would get a transpose of its own. */
static bool has_channels_first(qp_view x)
{
    return x.shape.rank > 2 && x.order[1] > x.order[x.value->shape.rank - 1];
}

static qp_view slice_view(qp_ir *ir, qp_ir_op *op, qp_views in)
{
    qp_view x = in.items[0];
    if (!has_channels_first(x))
        return (qp_view){ 0 };
    for (int axis = 0; axis < x.shape.rank; axis++)
        x = qp_view_slice(ir, x, axis, op->params.slice.start[axis], op->out->shape.dims[axis],
                          op->params.slice.stride[axis]);
    return x;
}

static qp_view reduce_view(qp_ir *ir, qp_ir_op *op, qp_views in)
{
    return has_channels_first(in.items[0]) && !op->out->is_exact
               ? qp_view_reduce(ir, op->code, in.items[0], op->params.axes)
               : (qp_view){ 0 };
}

static qp_view transpose_view(qp_ir *ir, qp_ir_op *op, qp_views in)
{
    return qp_view_transpose(ir, in.items[0], op->params.order);
}

static size_t count_transposes_from(const qp_ir *ir, size_t first)
{
    size_t count = 0;
    for (size_t i = first; i < ir->ops.count; i++)
        count += ir->ops.items[i]->code == QP_IR_TRANSPOSE;
    return count;
}

/* Takes back the ops that a rule has added. */
static void drop_ops_from(qp_ir *ir, size_t first)
{
    while (ir->ops.count > first) {
        const qp_ir_op *op = qp_pop(ir->ops);
        for (size_t slot = 0; slot < op->in_count; slot++)
            op->in[slot]->readers--;
    }
}

static bool is_transposed(qp_ir_value *x)
{
    return qp_view_behind(x).value != x;
}

static qp_ir_value *sink_transposes(qp_ir *ir, qp_ir_op *op, view_rule *rule)
{
    enum { MOST_AXES = 5 }; /* that a runtime's kernels take */
    qp_ir_values operands = { op->in, op->in_count, op->in_count };
    if (!QP_ANY(x, operands, is_transposed(*x)))
        return NULL;
    qp_views in = { qp_new_array(ir->ctx, qp_view, op->in_count), op->in_count, op->in_count };
    size_t saved = 0; /* the transposes that nothing else reads */
    for (size_t slot = 0; slot < op->in_count; slot++) {
        in.items[slot] = qp_view_behind(op->in[slot]);
        saved += is_transposed(op->in[slot]) && op->in[slot]->readers == 1;
    }
    size_t first = ir->ops.count;
    qp_view y = rule(ir, op, in);
    size_t added = count_transposes_from(ir, first);
    if (y.value && (!added || added < saved) &&
        (y.value->shape.rank <= MOST_AXES || y.value->shape.rank <= op->out->shape.rank)) {
        if (y.value->producer && y.value->producer->id >= first && !y.value->readers) {
            y.value->given_range = op->out->given_range;
            y.value->is_exact = op->out->is_exact;
        }
        return qp_view_value(ir, y);
    }
    drop_ops_from(ir, first);
    return NULL;
}

static void fold_flatten(qp_ir *ir, qp_ir_op *dense)
{
    size_t first = ir->ops.count;
    qp_ir_value *weights = dense->in[1];
    qp_view x = qp_view_behind(dense->in[0]);
    qp_ir_value *rows =
        qp_view_value(ir, qp_view_fold_into_weights(ir, x, x.shape.rank - 1, &weights));
    if (is_transposed(rows) || count_transposes_from(ir, first)) {
        drop_ops_from(ir, first);
        return;
    }
    qp_ir_set_operand(ir, dense, 1, weights);
    qp_ir_set_operand(ir, dense, 0, rows);
}

qp_ir_value *qp_sink_layout(qp_ir *ir, qp_ir_op *op)
{
    static view_rule *const rules[QP_IR_COUNT] = {
        [QP_IR_TRANSPOSE] = transpose_view,
        [QP_IR_CONCAT] = concat_views,
        [QP_IR_SLICE] = slice_view,
    };
    if (op->code == QP_IR_RESHAPE)
        return qp_ir_join_reshapes(ir, op);
    if (op->code == QP_IR_DENSE && !op->out->is_exact && is_transposed(op->in[0]))
        fold_flatten(ir, op);
    view_rule *rule = qp_ir_has(op, QP_IR_IS_ELEMENTWISE) ? map_views
                      : qp_ir_has(op, QP_IR_PADS)         ? pad_view
                      : qp_ir_has(op, QP_IR_REDUCES)      ? reduce_view
                                                          : rules[op->code];
    qp_ir_value *moved = rule ? sink_transposes(ir, op, rule) : NULL;
    if (!moved && rule == reduce_view)
        return reduce_before_split(ir, op);
    const qp_ir_op *reshape = !moved && rule == map_views ? common_reshape(op) : NULL;
    return reshape ? sink_reshape(ir, op, reshape) : moved;
}
