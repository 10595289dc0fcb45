#include "lib/simplify/bytes.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/rewrite.h"

static const qp_interval levels = { 0, UINT8_MAX };

static qp_ir_value *clip(qp_ir *ir, qp_ir_value *x)
{
    x = qp_ir_with_number(ir, QP_IR_MAXIMUM, x, levels.low);
    return qp_ir_with_number(ir, QP_IR_MINIMUM, x, levels.high);
}

/* An op that rounds, and that only clips follow, stands in for the floor. */
static qp_ir_value *whole_levels(qp_ir *ir, qp_ir_value *x)
{
    const qp_ir_op *op = x->producer;
    for (double bound; op && op->in_count == 2 && qp_ir_has(op, QP_IR_IS_ELEMENTWISE) &&
                       qp_ir_has(op, QP_IR_COPIES) && qp_ir_is_scalar(op->in[1], &bound) &&
                       bound == floor(bound);)
        op = op->in[0]->producer;
    bool is_whole = op && qp_ir_has(op, QP_IR_ROUNDS) && op->in_count == 1;
    return is_whole ? clip(ir, x) : qp_ir_unary(ir, QP_IR_FLOOR, clip(ir, x));
}

/* NULL if the output is not such a cast. */
static qp_ir_value *as_reals(qp_ir *ir, qp_ir_value *output, const bool *follows_layer)
{
    const qp_ir_op *cast = qp_ir_made_by(qp_ir_before_moves(ir, output), QP_IR_CAST);
    if (!cast || !qp_ir_is_real(cast->in[0]) || !follows_layer[cast->out->id])
        return NULL;
    ir->provenance = cast->provenance;
    qp_ir_value *moved = qp_ir_move_alike(ir, whole_levels(ir, cast->in[0]), output);
    moved->is_bytes = true;
    moved->given_range = levels;
    return moved;
}

/* By the id of a value: whether a layer's real numbers lead to it, with no index in between. */
static const bool *find_results_of_layers(const qp_ir *ir)
{
    bool *follows = qp_new_array(ir->ctx, bool, ir->values.count);
    QP_EACH (op, ir->ops)
        for (size_t slot = 0; slot < (*op)->in_count; slot++)
            follows[(*op)->out->id] |=
                (*op)->provenance.is_layer ||
                (qp_ir_is_real((*op)->in[slot]) && follows[(*op)->in[slot]->id]);
    return follows;
}

void qp_keep_bytes_real(qp_ir *ir)
{
    if (!QP_ANY(output, ir->outputs, output->value->dtype == QP_UINT8))
        return;
    const bool *follows_layer = find_results_of_layers(ir);
    QP_EACH (output, ir->outputs) {
        qp_ir_value *reals =
            output->value->dtype == QP_UINT8 ? as_reals(ir, output->value, follows_layer) : NULL;
        if (!reals)
            continue;
        output->value->is_output = false;
        output->value = reals;
        reals->is_output = true;
    }
    qp_ir_prune(ir);
}

void qp_mark_sources_of_bytes(qp_ir *ir)
{
    QP_EACH (output, ir->outputs) {
        if (!output->value->is_bytes)
            continue;
        qp_ir_value *source = qp_ir_before_moves(ir, output->value);
        source->is_bytes = true;
        source->given_range = levels;
    }
}
