/* The fused recurrent cells of tf.contrib.rnn, written out step by step like any other loop. */
#include "lib/ir/compose/products.h"
#include "lib/tensorflow/import/ops/families.h"

/* BlockLSTMV2 has its forget gate second, and other defaults. */
enum { FIRST_VERSION, SECOND_VERSION };

/* The results of an LSTM's step, in the node's order. */
enum { INPUT_GATE, CELL, FORGET_GATE, OUTPUT_GATE, CANDIDATE, SQUASHED_CELL, HIDDEN, LSTM_RESULTS };

static qp_ir_value *layer(qp_ir *ir, qp_ir_value *x, qp_ir_value *h, qp_ir_value *weights,
                          qp_ir_value *bias)
{
    qp_ir_require(ir, x->shape.rank == 2 && h->shape.rank == 2 && weights->shape.rank == 2,
                  "its input, its state or its weights are not matrices");
    ir->provenance.is_layer = true;
    qp_ir_value *both = qp_ir_concat(ir, (qp_ir_values){ (qp_ir_value *[]){ x, h }, 2, 2 }, 1);
    return qp_ir_binary(ir, QP_IR_ADD, qp_ir_multiply(ir, both, weights), bias);
}

static qp_ir_value *gate(qp_translator *t, qp_ir_value *sum, qp_ir_value *cell, size_t peephole)
{
    qp_ir *ir = t->ir;
    if (qp_attr_bool(t->node, "use_peephole", false))
        sum =
            qp_ir_binary(ir, QP_IR_ADD, sum, qp_ir_binary(ir, QP_IR_MUL, cell, qp_in(t, peephole)));
    return qp_ir_unary(ir, QP_IR_LOGISTIC, sum);
}

/* Takes the states in `r` one step on. From slot `w` come the weights, three peepholes and the
 * bias. */
static void lstm_step(qp_translator *t, size_t w, qp_ir_value *x, qp_ir_value **r)
{
    qp_ir *ir = t->ir;
    bool is_first = t->row->variant == FIRST_VERSION;
    double forget_bias = qp_attr_float(t->node, "forget_bias", is_first ? 1 : 0);
    double clip = qp_attr_float(t->node, "cell_clip", is_first ? 3 : 0);
    qp_ir_value **sums =
        qp_ir_split(ir, layer(ir, x, r[HIDDEN], qp_in(t, w), qp_in(t, w + 4)), 1, 4).items;
    qp_ir_value *forget = sums[is_first ? 2 : 1];
    forget = forget_bias != 0 ? qp_ir_with_number(ir, QP_IR_ADD, forget, forget_bias) : forget;
    r[INPUT_GATE] = gate(t, sums[0], r[CELL], w + 1);
    r[FORGET_GATE] = gate(t, forget, r[CELL], w + 2);
    r[CANDIDATE] = qp_ir_unary(ir, QP_IR_TANH, sums[is_first ? 1 : 2]);
    qp_ir_value *kept = qp_ir_binary(ir, QP_IR_MUL, r[CELL], r[FORGET_GATE]);
    r[CELL] =
        qp_ir_binary(ir, QP_IR_ADD, kept, qp_ir_binary(ir, QP_IR_MUL, r[INPUT_GATE], r[CANDIDATE]));
    r[CELL] = clip > 0 ? qp_ir_clamp(ir, r[CELL], (qp_interval){ -clip, clip }) : r[CELL];
    r[OUTPUT_GATE] = gate(t, sums[3], r[CELL], w + 3);
    r[SQUASHED_CELL] = qp_ir_unary(ir, QP_IR_TANH, r[CELL]);
    r[HIDDEN] = qp_ir_binary(ir, QP_IR_MUL, r[SQUASHED_CELL], r[OUTPUT_GATE]);
}

static qp_ir_value *lstm_cell(qp_translator *t)
{
    qp_ir_value *r[LSTM_RESULTS] = { [CELL] = qp_in(t, 1), [HIDDEN] = qp_in(t, 2) };
    lstm_step(t, 3, qp_in(t, 0), r);
    for (size_t i = 0; i < LSTM_RESULTS; i++)
        qp_give(t, r[i]);
    return NULL;
}

static qp_ir_value *lstm_sequence(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in(t, 1);
    qp_ir_value *r[LSTM_RESULTS] = { [CELL] = qp_in(t, 2), [HIDDEN] = qp_in(t, 3) };
    qp_ir_require(ir, x->shape.rank == 3 && x->count && qp_in_integer(t, 0) == x->shape.dims[0],
                  "it does not run over the whole of a sequence");
    qp_ir_values series[LSTM_RESULTS] = { 0 };
    for (int64_t step = 0; step < x->shape.dims[0]; step++) {
        lstm_step(t, 4, qp_ir_remove_axes(ir, qp_ir_slice_axis(ir, x, 0, step, 1, 1), 1), r);
        for (size_t i = 0; i < LSTM_RESULTS; i++)
            qp_push(ir->ctx, &series[i], r[i]);
    }
    for (size_t i = 0; i < LSTM_RESULTS; i++)
        qp_give(t, qp_ir_stack(ir, series[i], 0));
    return NULL;
}

static qp_ir_value *gru_cell(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in(t, 0), *h = qp_in(t, 1);
    qp_ir_value *gates = qp_ir_unary(ir, QP_IR_LOGISTIC, layer(ir, x, h, qp_in(t, 2), qp_in(t, 4)));
    qp_ir_value **halves = qp_ir_split(ir, gates, 1, 2).items, *reset = halves[0],
                *update = halves[1];
    qp_ir_value *candidate =
        layer(ir, x, qp_ir_binary(ir, QP_IR_MUL, h, reset), qp_in(t, 3), qp_in(t, 5));
    candidate = qp_ir_unary(ir, QP_IR_TANH, candidate);
    qp_ir_value *kept =
        qp_ir_binary(ir, QP_IR_MUL, update, qp_ir_binary(ir, QP_IR_SUB, h, candidate));
    qp_give(t, reset);
    qp_give(t, update);
    qp_give(t, candidate);
    qp_give(t, qp_ir_binary(ir, QP_IR_ADD, kept, candidate));
    return NULL;
}

const qp_translation qp_cell_translations[] = {
    { "LSTMBlockCell", lstm_cell, 0, FIRST_VERSION },
    { "BlockLSTM", lstm_sequence, 0, FIRST_VERSION },
    { "BlockLSTMV2", lstm_sequence, 0, SECOND_VERSION },
    { "GRUBlockCell", gru_cell, 0, 0 },
    { 0 },
};
