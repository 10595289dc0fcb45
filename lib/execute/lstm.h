/* Runs the fused LSTM with the integers of TensorFlow Lite's kernel: 8 bits for the data, the
 * weights and the hidden state, and 16 for the gates and the cell.
 *
 * It gives that kernel's bytes. TensorFlow Lite Micro and the NPUs interpolate the activations in
 * tables instead, so now and then their results differ by a step. */
#ifndef QP_EXECUTE_LSTM_H
#define QP_EXECUTE_LSTM_H

#include "lib/ir/ir.h"

qp_ir_preparer qp_lstm_prepare;
qp_ir_kernel qp_lstm_run;

#endif
