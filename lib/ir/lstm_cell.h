/* Recognizes a loop that is a plain LSTM, however its products are split up or joined:
 *
 *     gate   = x * W + hidden * U + b, for each of the four gates
 *     cell   = logistic(forget gate) * cell + logistic(input gate) * tanh(candidate)
 *     hidden = logistic(output gate) * tanh(cell)
 *
 * Both states start as zeros, and x is a row of a sequence. */
#ifndef QP_IR_LSTM_CELL_H
#define QP_IR_LSTM_CELL_H

#include "lib/ir/families/loops.h"

typedef struct qp_lstm_cell {
    const qp_ir_op *row;              /* that gives x */
    const qp_ir_value *hidden, *cell; /* as a step computes them */
    size_t batch, features, units;
    /* Each is as the operator wants it, one gate after another: see families/loops.h. */
    float *weights, *recurrent_weights, *biases;
} qp_lstm_cell;

/* It does not ask which of the loop's values are read after it. */
bool qp_find_lstm_cell(const qp_ir *ir, const qp_ir_op *repeat, qp_lstm_cell *cell);

/* Frees the weights of one that was found. */
void qp_lstm_cell_release(const qp_ir *ir, const qp_lstm_cell *cell);

#endif
