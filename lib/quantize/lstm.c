#include "lib/quantize/lstm.h"

#include "lib/quantize/precisions.h"
#include "lib/quantize/rounding.h"

static bool has_eight_bits(const qp_recipe *r, const qp_ir_op *op)
{
    const qp_op_recipe *o = &r->ops[op->id];
    return !qp_works_on_reals(op) ||
           (o->bits == 8 && (!qp_ir_has(op, QP_IR_IS_LAYER) || o->weight_bits == 8));
}

static bool is_read_after_loop(const qp_recipe *r, const qp_ir_value *x)
{
    return QP_ANY(op, r->readers[x->id],
                  (*op)->code == QP_IR_AFTER_LOOP || (*op)->code == QP_IR_COLLECT);
}

static float peak_of(const qp_ir *ir, const float *numbers, size_t count)
{
    qp_interval extremes = ir->simd->extremes(numbers, count);
    return fmaxf(-extremes.low, extremes.high);
}

static void choose_scales(const qp_recipe *r, qp_fused_lstm *lstm)
{
    /* The runtimes take cells up to 64. A finer scale than the gates' would gain nothing. */
    enum { COARSEST_CELL_EXPONENT = -9 };
    const float least = 0x1p-30F, codes = qp_largest_code(8);
    const qp_lstm_cell *c = &lstm->cell;
    size_t size = c->units * c->features, recurrent_size = c->units * c->units;
    double data_scale = r->values[c->row->out->id].coding.grid.scale;
    for (size_t gate = 0; gate < QP_LSTM_GATES; gate++) {
        float bias = peak_of(r->ir, c->biases + gate * c->units, c->units);
        lstm->scales[gate] = fmaxf(peak_of(r->ir, c->weights + gate * size, size) / codes,
                                   fmaxf(qp_least_step_for_bias(bias, data_scale, 8), least));
        lstm->recurrent_scales[gate] = fmaxf(
            peak_of(r->ir, c->recurrent_weights + gate * recurrent_size, recurrent_size) / codes,
            least);
    }
    /* As for any value of 16 bits, there is room for twice its range. */
    qp_interval range = r->values[c->cell->id].range;
    lstm->cell_scale = QP_LSTM_GATE_SCALE;
    while (lstm->cell_scale * INT16_MAX < 2 * fmaxf(-range.low, range.high) &&
           ilogbf(lstm->cell_scale) < COARSEST_CELL_EXPONENT)
        lstm->cell_scale *= 2;
}

void qp_recipe_fuse_lstm(qp_recipe *r, const qp_ir_op *repeat)
{
    qp_ir_readers body = qp_ir_body_of(r->ir, repeat);
    qp_fused_lstm lstm = { .repeat = repeat };
    if (!r->device->kernels[QP_IR_LSTM].types || QP_ANY(op, body, !has_eight_bits(r, *op)) ||
        !qp_find_lstm_cell(r->ir, repeat, &lstm.cell))
        return;
    if (QP_ANY(op, body,
               (*op)->code != QP_IR_COLLECT && qp_ir_is_real((*op)->out) &&
                   qp_ir_before_reshapes((*op)->out) != lstm.cell.hidden &&
                   is_read_after_loop(r, (*op)->out))) {
        qp_lstm_cell_release(r->ir, &lstm.cell);
        return;
    }
    choose_scales(r, &lstm);
    const qp_fused_lstm *kept = qp_clone(r->ir->ctx, lstm);
    QP_EACH (op, body)
        r->ops[(*op)->id].lstm = kept;
}
