/* Loops, and the operators that stand for them in a file.
 *
 * A loop's body lies among the IR's other ops, from a LOOP to its REPEAT, so that the passes treat
 * its ops like any others. It consists of the ops that depend on the LOOP; their `steps` say so.
 * Loops do not nest.
 *
 *     step   = LOOP(count)                    0, 1, 2... as an int32 vector of one element
 *     state  = CARRY(first, step)             `first`, and later what `next` was a step before
 *     x      = ROW(sequence, step)            of three axes; the second one counts the steps
 *     next   = ...
 *     all    = COLLECT(next, step)            its values of all steps, along a new first axis
 *     done   = REPEAT(step, state, next, ...) one pair of operands for each CARRY
 *     result = AFTER_LOOP(next or all, done)  as the last step left it
 *
 * Nothing else after a loop reads a value of its body. */
#ifndef QP_IR_FAMILIES_LOOPS_H
#define QP_IR_FAMILIES_LOOPS_H

#include "lib/ir/ir.h"

qp_ir_shape_rule qp_ir_loop_shape, qp_ir_row_shape, qp_ir_collect_shape, qp_ir_repeat_shape,
    qp_ir_while_shape, qp_ir_lstm_shape;
qp_ir_preparer qp_ir_repeat_prepare;
qp_ir_kernel qp_ir_loop_run, qp_ir_carry_run, qp_ir_row_run, qp_ir_collect_run, qp_ir_repeat_run;

/* For the operators that have no float kernel, since only a file holds them. */
qp_ir_kernel qp_ir_no_run;

enum {
    QP_LSTM_INPUT_GATE,
    QP_LSTM_FORGET_GATE,
    QP_LSTM_CANDIDATE,
    QP_LSTM_OUTPUT_GATE,
    QP_LSTM_GATES
};

/* The operands of an LSTM, which are all quantized. The data is [batch, step, feature]. Each gate
 * has weights of [unit, feature] and of [unit, unit], and a bias. Both states start as zeros. */
enum {
    QP_LSTM_DATA,
    QP_LSTM_WEIGHTS,
    QP_LSTM_RECURRENT_WEIGHTS = QP_LSTM_WEIGHTS + QP_LSTM_GATES,
    QP_LSTM_BIASES = QP_LSTM_RECURRENT_WEIGHTS + QP_LSTM_GATES,
    QP_LSTM_HIDDEN = QP_LSTM_BIASES + QP_LSTM_GATES,
    QP_LSTM_CELL,
    QP_LSTM_OPERANDS
};

/* The scale of what an LSTM's gates take, in 16 bits. */
#define QP_LSTM_GATE_SCALE 0x1p-12F

#endif
