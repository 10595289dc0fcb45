#include "lib/lower/lstm.h"

#include "lib/lower/convert.h"

static const int32_t swaps_first_axes[] = { 1, 0, 2 };

/* As [batch, step, feature]. */
static qp_ir_value *arrange_data(qp_ir *ir, const qp_lstm_cell *c, qp_ir_value *sequence)
{
    if (qp_ir_channels(sequence) == c->features)
        return sequence;
    qp_ir_value *x = qp_ir_transpose(ir, sequence, swaps_first_axes);
    x = qp_ir_reshape(ir, x, QP_SHAPE(x->shape.dims[0], (int64_t)c->batch, (int64_t)c->features));
    return qp_ir_transpose(ir, x, swaps_first_axes);
}

/* Most runtimes carry a state over into the next run, so each run first quantizes zeros into it. A
 * RESHAPE would not do: TensorFlow Lite takes it for an alias. */
static qp_ir_value *cleared_state(qp_ir *ir, const qp_lstm_cell *c, qp_dtype dtype,
                                  qp_quantization grid)
{
    qp_ir_value *zeros =
        qp_ir_new_constant(ir, dtype, QP_SHAPE((int64_t)c->batch, (int64_t)c->units));
    zeros->quantization = grid;
    memset(zeros->data, 0, qp_ir_size(zeros));
    qp_ir_value *state =
        qp_ir_add(ir, &(qp_ir_draft){ QP_IR_CONVERT, QP_IR_IN(zeros), .quantization = grid });
    state->is_variable = true;
    return state;
}

qp_ir_value *qp_add_lstm(qp_ir *ir, const qp_fused_lstm *lstm, qp_ir_value *sequence,
                         qp_quantization hidden)
{
    const qp_lstm_cell *c = &lstm->cell;
    const int64_t units = (int64_t)c->units;
    qp_ir_value *in[QP_LSTM_OPERANDS] = { arrange_data(ir, c, sequence) };
    for (size_t gate = 0; gate < QP_LSTM_GATES; gate++) {
        size_t first = gate * c->units;
        in[QP_LSTM_WEIGHTS + gate] = qp_quantize_constant(
            ir, QP_SHAPE(units, (int64_t)c->features), c->weights + first * c->features, QP_INT8,
            (qp_quantization){ lstm->scales[gate], 0 });
        in[QP_LSTM_RECURRENT_WEIGHTS + gate] = qp_quantize_constant(
            ir, QP_SHAPE(units, units), c->recurrent_weights + first * c->units, QP_INT8,
            (qp_quantization){ lstm->recurrent_scales[gate], 0 });
        qp_ir_value *bias = in[QP_LSTM_BIASES + gate] =
            qp_ir_new_value(ir, QP_INT32, QP_SHAPE(units));
        bias->quantization.scale = lstm->scales[gate] * sequence->quantization.scale;
        qp_ir_allocate(ir, bias);
        for (size_t unit = 0; unit < c->units; unit++)
            ((float *)bias->data)[unit] =
                roundf(c->biases[first + unit] / bias->quantization.scale);
    }
    in[QP_LSTM_HIDDEN] = cleared_state(ir, c, QP_INT8, hidden);
    in[QP_LSTM_CELL] = cleared_state(ir, c, QP_INT16, (qp_quantization){ lstm->cell_scale, 0 });
    return qp_ir_add(ir,
                     &(qp_ir_draft){ QP_IR_LSTM, in, QP_LSTM_OPERANDS, .quantization = hidden });
}

qp_ir_value *qp_add_lstm_result(qp_ir *ir, qp_ir_value *states, const qp_ir_op *after_loop)
{
    qp_ir_value *x = qp_ir_made_by(after_loop->in[0], QP_IR_COLLECT)
                         ? qp_ir_transpose(ir, states, swaps_first_axes)
                         : qp_ir_slice_axis(ir, states, 1, states->shape.dims[1] - 1, 1, 1);
    return qp_ir_reshape(ir, x, &after_loop->out->shape);
}
