/* Adds the fused LSTM, and the ops around it. */
#ifndef QP_LOWER_LSTM_H
#define QP_LOWER_LSTM_H

#include "lib/quantize/lstm.h"

/* `sequence` is what the loop's ROW reads, quantized. Returns the hidden states of all steps. */
qp_ir_value *qp_add_lstm(qp_ir *ir, const qp_fused_lstm *lstm, qp_ir_value *sequence,
                         qp_quantization hidden);

/* Takes from those states what an AFTER_LOOP of the float model gives: all steps, or the last. */
qp_ir_value *qp_add_lstm_result(qp_ir *ir, qp_ir_value *states, const qp_ir_op *after_loop);

#endif
