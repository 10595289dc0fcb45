/* Branches, loops and sequences. The shapes and the constants must decide each of them, so none
 * reaches the IR. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/onnx/translate.h"

static qp_view identity(qp_onnx_call *c)
{
    qp_push(c->ir->ctx, &c->results, qp_onnx_operand(c, 0));
    return QP_ONNX_GIVEN;
}

static bool holds(qp_onnx_call *c, qp_onnx_value condition)
{
    double truth = 0;
    qp_ir_require(c->ir, condition.tensor.value && qp_ir_is_scalar(condition.tensor.value, &truth),
                  "its condition depends on the values of the inputs");
    return truth != 0;
}

static qp_view branch(qp_onnx_call *c)
{
    c->results = qp_onnx_run_graph(
        c, holds(c, qp_onnx_operand(c, 0)) ? "then_branch" : "else_branch", (qp_onnx_values){ 0 });
    return QP_ONNX_GIVEN;
}

/* Joins tensors along one of their axes, or along a new one. */
static qp_view join(qp_ir *ir, qp_views tensors, int64_t axis, bool is_new)
{
    qp_views parts = { 0 };
    QP_EACH (x, tensors)
        qp_push(ir->ctx, &parts,
                is_new
                    ? qp_view_insert_axis(ir, *x, qp_ir_resolve_axis(ir, axis, x->shape.rank + 1))
                    : *x);
    qp_ir_require(ir, parts.count, "it has nothing to join");
    return qp_view_concat(ir, parts, qp_ir_resolve_axis(ir, axis, parts.items[0].shape.rank));
}

static qp_onnx_value scalar(qp_ir *ir, qp_dtype dtype, double number)
{
    return (qp_onnx_value){ .tensor = qp_view_of(qp_ir_scalar(ir, dtype, number)) };
}

/* The body takes the step, the condition and the carried values. It gives the condition, the
 * carried values, and then values that are stacked over the steps. As in ONNX Runtime, the body's
 * condition ends the loop even if the node has none. */
static qp_view loop(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    double steps = qp_onnx_has(c, 0) ? qp_onnx_number(c, 0) : INFINITY;
    qp_onnx_values state = { 0 };
    for (size_t slot = 0; slot < 2 || slot < c->operands.count; slot++)
        qp_push(ir->ctx, &state,
                slot == 1 && !qp_onnx_has(c, 1) ? scalar(ir, QP_BOOL, 1)
                                                : qp_onnx_operand(c, slot));
    size_t carried = state.count - 2, count = c->node->outputs.count;
    qp_views *stacks = qp_new_array(ir->ctx, qp_views, count);
    for (int64_t step = 0; (double)step < steps && holds(c, state.items[1]); step++) {
        state.items[0] = scalar(ir, QP_INT64, (double)step);
        qp_onnx_values outputs = qp_onnx_run_graph(c, "body", state);
        qp_ir_require(ir, outputs.count > carried && outputs.count > count,
                      "its body has too few outputs");
        memcpy(state.items + 1, outputs.items, (carried + 1) * sizeof *state.items);
        for (size_t i = carried; i < count; i++) {
            qp_ir_require(ir, outputs.items[i + 1].tensor.value,
                          "it stacks a value that is not a tensor");
            qp_push(ir->ctx, &stacks[i], outputs.items[i + 1].tensor);
        }
    }
    for (size_t i = 0; i < count; i++)
        qp_push(ir->ctx, &c->results,
                i < carried ? state.items[i + 2]
                            : (qp_onnx_value){ .tensor = join(ir, stacks[i], 0, true) });
    return QP_ONNX_GIVEN;
}

/* Sequences */

static qp_views sequence_at(qp_onnx_call *c, size_t slot)
{
    const qp_views *sequence = qp_onnx_operand(c, slot).sequence;
    qp_ir_require(c->ir, sequence, "its operand is not a sequence");
    return *sequence;
}

static qp_view give_sequence(qp_onnx_call *c, qp_views tensors)
{
    qp_views *sequence = qp_new(c->ir->ctx, qp_views);
    *sequence = tensors;
    qp_push(c->ir->ctx, &c->results, (qp_onnx_value){ .sequence = sequence });
    return QP_ONNX_GIVEN;
}

/* A position below `end` in a sequence of this length. Without the operand, it is the last. */
static size_t position_at(qp_onnx_call *c, int slot, size_t length, size_t end)
{
    int64_t position = *qp_onnx_counted(c, "position", slot, 1, (int64_t)end - 1);
    position += position < 0 ? (int64_t)length : 0;
    qp_ir_require(c->ir, position >= 0 && position < (int64_t)end,
                  "its position lies outside its sequence");
    return (size_t)position;
}

static qp_view construct(qp_onnx_call *c)
{
    return give_sequence(c, c->operands.count ? qp_onnx_all_in(c) : (qp_views){ 0 });
}

static qp_view insert(qp_onnx_call *c)
{
    qp_views old = sequence_at(c, 0), fresh = { 0 };
    size_t position = position_at(c, 2, old.count, old.count + 1);
    qp_reserve(c->ir->ctx, &fresh, old.count + 1);
    for (size_t i = 0; i <= old.count; i++)
        qp_push(c->ir->ctx, &fresh,
                i == position ? qp_onnx_in(c, 1) : old.items[i - (i > position)]);
    return give_sequence(c, fresh);
}

static qp_view element(qp_onnx_call *c)
{
    qp_views sequence = sequence_at(c, 0);
    return sequence.items[position_at(c, 1, sequence.count, sequence.count)];
}

static qp_view length(qp_onnx_call *c)
{
    return scalar(c->ir, QP_INT64, (double)sequence_at(c, 0).count).tensor;
}

static qp_view concat_sequence(qp_onnx_call *c)
{
    return join(c->ir, sequence_at(c, 0), qp_onnx_int(c, "axis", INT32_MAX),
                qp_onnx_int(c, "new_axis", 0));
}

/* A scalar is the size of every part but the last, and without one that size is 1. As in ONNX
 * Runtime, `keepdims` holds for a scalar 1 as it does for none. */
static qp_view split_to_sequence(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in(c, 0);
    int axis = qp_onnx_axis(c, 0, x.shape.rank);
    bool is_list = qp_onnx_has(c, 1) && qp_onnx_in(c, 1).shape.rank;
    qp_onnx_integers sizes = qp_onnx_ints(c, "split", 1);
    qp_views parts = { 0 };
    int64_t left = x.shape.dims[axis], even = sizes.count ? sizes.items[0] : 1;
    bool drops_axis = !qp_onnx_int(c, "keepdims", 1) && !is_list && even == 1;
    qp_ir_require(ir, is_list || even > 0, "its sizes do not fit its operand");
    while (is_list ? parts.count < sizes.count : left > 0) {
        int64_t size = is_list ? sizes.items[parts.count] : even < left ? even : left;
        qp_view part = qp_view_slice(ir, x, axis, x.shape.dims[axis] - left, size, 1);
        qp_push(ir->ctx, &parts, drops_axis ? qp_view_remove_axes(ir, part, 1U << axis) : part);
        left -= size;
    }
    qp_ir_require(ir, left == 0, "its sizes do not fit its operand");
    return give_sequence(c, parts);
}

const qp_onnx_row qp_onnx_control_rows[] = {
    { "Identity", identity, .traits = QP_ONNX_KEEPS_AXES },
    { "If", branch, .harmless = "then_branch else_branch" },
    { "Loop", loop, .harmless = "body" },
    { "SequenceEmpty", construct, .harmless = "dtype" },
    { "SequenceConstruct", construct, .traits = 0 },
    { "SequenceInsert", insert, .traits = 0 },
    { "SequenceAt", element, .traits = 0 },
    { "SequenceLength", length, .traits = 0 },
    { "ConcatFromSequence", concat_sequence, .traits = 0 },
    { "SplitToSequence", split_to_sequence, .traits = 0 },
    { 0 },
};
