#include "lib/execute/lstm.h"

#include "lib/execute/codes.h"
#include "lib/ir/families/loops.h"
#include "lib/kernels/fixed_activations.h"
#include "lib/kernels/matrix.h"

enum { FROM_DATA, FROM_HIDDEN, SOURCES, FRACTION_BITS = 15, GATE_INTEGER_BITS = 3 };

/* The packed weights follow it. */
typedef struct prepared_lstm {
    int16_t logistic[QP_INT16_CODES], tanh[QP_INT16_CODES], tanh_of_cell[QP_INT16_CODES];
    const float *weights[SOURCES][QP_LSTM_GATES];
    qp_multiplier to_gate[SOURCES][QP_LSTM_GATES], to_hidden;
    int cell_exponent;
} prepared_lstm;

static const qp_ir_value *weights_of(const qp_ir_op *op, int source, int gate)
{
    return op->in[(source == FROM_DATA ? QP_LSTM_WEIGHTS : QP_LSTM_RECURRENT_WEIGHTS) + gate];
}

/* The operator has a row for each unit, and the product wants a column. */
static void pack_weights(const qp_ir *ir, const qp_ir_value *weights, float *packed)
{
    size_t depth = qp_ir_channels(weights), units = weights->count / depth;
    float *columns = qp_alloc_raw(ir->ctx, qp_ir_size(weights));
    for (size_t i = 0; i < weights->count; i++)
        columns[i % depth * units + i / depth] = ((const float *)weights->data)[i];
    qp_pack_matrix(ir->simd, &(qp_matrix){ columns, NULL, depth, units, units }, packed);
    qp_release(ir->ctx, columns, qp_ir_size(weights));
}

void qp_lstm_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    const qp_ir_value *sources[SOURCES] = { op->in[QP_LSTM_DATA], op->out };
    size_t units = qp_ir_channels(op->out), sizes[SOURCES];
    prepared->packed_size = sizeof(prepared_lstm);
    for (int source = 0; source < SOURCES; source++) {
        sizes[source] = qp_packed_size(ir->simd, qp_ir_channels(sources[source]), units);
        prepared->packed_size += QP_LSTM_GATES * sizes[source] * sizeof(float);
    }
    prepared_lstm *p = prepared->packed = qp_alloc_raw(ir->ctx, prepared->packed_size);
    float *packed = (float *)(p + 1);
    for (int source = 0; source < SOURCES; source++)
        for (int gate = 0; gate < QP_LSTM_GATES; gate++, packed += sizes[source]) {
            const qp_ir_value *w = weights_of(op, source, gate);
            pack_weights(ir, w, packed);
            p->weights[source][gate] = packed;
            p->to_gate[source][gate] = qp_multiplier_of(
                w->quantization.scale * sources[source]->quantization.scale / QP_LSTM_GATE_SCALE);
        }
    p->to_hidden = qp_multiplier_of(0x1p-30F / op->out->quantization.scale);
    p->cell_exponent = ilogbf(op->in[QP_LSTM_CELL]->quantization.scale);
    qp_tabulate_logistic(GATE_INTEGER_BITS, p->logistic);
    qp_tabulate_tanh(GATE_INTEGER_BITS, p->tanh);
    qp_tabulate_tanh(FRACTION_BITS + p->cell_exponent, p->tanh_of_cell);
    prepared->scratch_size = (2 + QP_LSTM_GATES) * units * sizeof(int32_t);
}

/* Adds what the data or the hidden state gives to the sums of all gates. Each addition saturates.
 */
static void add_to_gates(const qp_ir_call *call, int source, const float *x, float *products,
                         int32_t *sums)
{
    const prepared_lstm *p = call->prepared->packed;
    size_t units = qp_ir_channels(call->op->out);
    for (int gate = 0; gate < QP_LSTM_GATES; gate++, sums += units) {
        size_t depth = qp_ir_channels(weights_of(call->op, source, gate));
        const float *bias = call->in[QP_LSTM_BIASES + gate];
        qp_multiply(call->simd, call->ctx,
                    &(qp_product){ x, p->weights[source][gate], NULL, products, 1, depth, units,
                                   depth, units, .clamp = QP_UNBOUNDED });
        for (size_t unit = 0; unit < units; unit++) {
            int64_t sum = (int64_t)products[unit] + (source == FROM_DATA ? (int64_t)bias[unit] : 0);
            sums[unit] = qp_saturate_int16(
                (int64_t)sums[unit] +
                qp_rescale((int32_t)sum, p->to_gate[source][gate], call->rounding));
        }
    }
}

static void update_states(const qp_ir_call *call, const int32_t *sums, int32_t *cell, float *hidden)
{
    const prepared_lstm *p = call->prepared->packed;
    const qp_ir_value *out = call->op->out;
    const int16_t *logistic = p->logistic - INT16_MIN, *squash = p->tanh - INT16_MIN;
    size_t units = qp_ir_channels(out);
    qp_interval codes = qp_code_range(out->dtype, out->quantization);
    for (size_t unit = 0; unit < units; unit++, sums++) {
        int32_t kept = logistic[sums[QP_LSTM_FORGET_GATE * units]] * cell[unit];
        int32_t added =
            logistic[sums[QP_LSTM_INPUT_GATE * units]] * squash[sums[QP_LSTM_CANDIDATE * units]];
        cell[unit] = qp_saturate_int16(qp_shift_down(kept, FRACTION_BITS) +
                                       qp_shift_down(added, 2 * FRACTION_BITS + p->cell_exponent));
        int32_t shown =
            logistic[sums[QP_LSTM_OUTPUT_GATE * units]] * p->tanh_of_cell[cell[unit] - INT16_MIN];
        hidden[unit] = qp_clamp((float)qp_rescale(shown, p->to_hidden, call->rounding), codes);
    }
}

void qp_lstm_run(qp_ir_call *call)
{
    const qp_ir_value *out = call->op->out;
    size_t units = qp_ir_channels(out), features = qp_ir_channels(call->op->in[QP_LSTM_DATA]);
    size_t steps = (size_t)out->shape.dims[1];
    int32_t *cell = call->scratch, *sums = cell + units;
    float *products = (float *)(sums + QP_LSTM_GATES * units), *hidden = call->out;
    uint64_t since_asked = 0;
    for (size_t row = 0; row < out->count / units; row++, hidden += units) {
        memset(sums, 0, QP_LSTM_GATES * units * sizeof *sums);
        add_to_gates(call, FROM_DATA, (const float *)call->in[QP_LSTM_DATA] + row * features,
                     products, sums);
        if (row % steps)
            add_to_gates(call, FROM_HIDDEN, hidden - units, products, sums);
        else
            memset(cell, 0, units * sizeof *cell);
        update_states(call, sums, cell, hidden);
        if (qp_ir_stops_after(call, units * (features + units), &since_asked))
            return;
    }
}
