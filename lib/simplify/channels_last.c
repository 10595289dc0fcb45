#include "lib/simplify/channels_last.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/view.h"
#include "lib/simplify/layout.h"

/* What a later op takes a value for. */
enum { IMAGE = 1, IMAGE_WITH_CHANNELS_FIRST = 2 };

/* Moving a single channel, or the channels of a single pixel, is a reshape. */
static bool reshapes_channels(const qp_shape *first, const qp_shape *last)
{
    int64_t channels = first->dims[1];
    return first->rank > 2 && last->rank >= first->rank && first->dims[0] == last->dims[0] &&
           last->dims[last->rank - 1] == channels && first->dims[first->rank - 1] != channels &&
           (channels == 1 || qp_shape_product(first, 2, first->rank) == 1);
}

/* What the op shows of an operand, given what is known of its result. */
static unsigned use_of(const qp_ir_op *op, const qp_shape *in, unsigned result)
{
    const qp_shape *out = &op->out->shape;
    if (qp_ir_has(op, QP_IR_HAS_WINDOW) || op->code == QP_IR_TRANSPOSED_CONV ||
        op->code == QP_IR_SPACE_TO_BATCH || op->code == QP_IR_RESIZE_NEAREST ||
        op->code == QP_IR_RESIZE_BILINEAR)
        return IMAGE;
    if (in->rank < 3 || out->rank < 3)
        return 0;
    if (op->code == QP_IR_TRANSPOSE)
        return (result & IMAGE) && op->params.order[out->rank - 1] == 1 ? IMAGE_WITH_CHANNELS_FIRST
                                                                        : 0;
    if (op->code == QP_IR_RESHAPE && (result & IMAGE) && reshapes_channels(in, out))
        return IMAGE_WITH_CHANNELS_FIRST;
    if (op->code == QP_IR_RESHAPE)
        return result & ((in->dims[1] == out->dims[1] ? IMAGE_WITH_CHANNELS_FIRST : 0) |
                         (in->dims[in->rank - 1] == out->dims[out->rank - 1] ? IMAGE : 0));
    bool keeps_axes = qp_ir_has(op, QP_IR_IS_ELEMENTWISE | QP_IR_PADS) ||
                      op->code == QP_IR_CONCAT || op->code == QP_IR_SLICE;
    return keeps_axes && in->rank == out->rank ? result : 0;
}

static bool has_channels_first(qp_ir *ir, qp_ir_value *output)
{
    const qp_ir_op *reshape = qp_ir_made_by(output, QP_IR_RESHAPE);
    int rank = output->shape.rank;
    if (reshape && reshape->in[0]->shape.rank == rank &&
        reshapes_channels(&output->shape, &reshape->in[0]->shape))
        return true;
    return rank > 2 && qp_view_join_parts(ir, qp_view_behind(output)).order[1] == rank - 1;
}

qp_moved_ends qp_find_channels_first(const qp_ir *ir)
{
    qp_ctx *ctx = ir->ctx;
    qp_moved_ends ends = { qp_new_array(ctx, bool, ir->inputs.count),
                           qp_new_array(ctx, bool, ir->outputs.count) };
    qp_ir *trial = qp_ir_copy(ir);
    qp_ir_rewrite(trial, qp_sink_layout);
    unsigned *uses = qp_new_array(ctx, unsigned, trial->values.count);
    for (size_t i = trial->ops.count; i-- > 0;) {
        const qp_ir_op *op = trial->ops.items[i];
        for (size_t slot = 0; slot < op->in_count; slot++)
            uses[op->in[slot]->id] |= use_of(op, &op->in[slot]->shape, uses[op->out->id]);
    }
    for (size_t i = 0; i < ir->inputs.count; i++)
        ends.inputs[i] = uses[trial->inputs.items[i].value->id] & IMAGE_WITH_CHANNELS_FIRST;
    for (size_t i = 0; i < ir->outputs.count; i++)
        ends.outputs[i] = has_channels_first(trial, trial->outputs.items[i].value);
    QP_EACH (state, ir->states)
        ends.inputs[state->input] = ends.outputs[state->output] = false;
    trial->outputs.count = 0;
    qp_ir_prune(trial);
    return ends;
}

static void move_input(qp_ir *ir, qp_ir_port *input)
{
    qp_ir_value *old = input->value;
    qp_shape shape = old->shape;
    for (int axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = old->shape.dims[axis + 1 < shape.rank ? axis + 1 : 1];
    ir->provenance =
        (qp_ir_provenance){ .nodes = { &old->name, 1, 1 }, .op_name = QP_STR("input") };
    input->value = qp_ir_new_value(ir, old->dtype, &shape);
    input->value->given_range = old->given_range;
    old->replacement = qp_ir_move_from_end(ir, input->value, 1);
    old->replacement->readers += old->readers;
    old->replacement->is_output = old->is_output;
    if (ir->first_norm.input == old)
        ir->first_norm.input = old->replacement;
}

static qp_ir_value *keep(qp_ir *ir, qp_ir_op *op)
{
    (void)ir;
    (void)op;
    return NULL;
}

void qp_move_channels_last(qp_ir *ir, qp_moved_ends ends)
{
    __typeof__(ir->ops) own = ir->ops;
    ir->ops = (__typeof__(ir->ops)){ 0 };
    for (size_t i = 0; i < ir->inputs.count; i++)
        if (ends.inputs[i])
            move_input(ir, &ir->inputs.items[i]);
    QP_EACH (op, own)
        qp_push(ir->ctx, &ir->ops, *op);
    qp_ir_rewrite(ir, keep); /* which gives each op the replacements of its operands */

    for (size_t i = 0; i < ir->outputs.count; i++) {
        qp_ir_value *old = ir->outputs.items[i].value;
        if (!ends.outputs[i])
            continue;
        ir->provenance = old->producer ? old->producer->provenance : ir->provenance;
        qp_ir_value *moved = ir->outputs.items[i].value = qp_ir_move_to_end(ir, old, 1);
        moved->given_range = qp_interval_union(moved->given_range, old->given_range);
        old->is_output = QP_ANY(output, ir->outputs, output->value == old);
        moved->is_output = true;
    }
    qp_ir_prune(ir);
}
