/* Decides which loops become the fused LSTM, and with which scales. */
#ifndef QP_QUANTIZE_LSTM_H
#define QP_QUANTIZE_LSTM_H

#include "lib/ir/lstm_cell.h"
#include "lib/quantize/recipe.h"

/* The data and the hidden state keep the grids that the recipe has for them. */
typedef struct qp_fused_lstm {
    qp_lstm_cell cell;
    const qp_ir_op *repeat;
    float scales[QP_LSTM_GATES], recurrent_scales[QP_LSTM_GATES]; /* of the weights */
    float cell_scale;
} qp_fused_lstm;

/* Sets `lstm` for all ops of a loop that has its scales, if it is an LSTM whose ops all have 8 bits
 * and of which only the hidden state is read. */
void qp_recipe_fuse_lstm(qp_recipe *recipe, const qp_ir_op *repeat);

#endif
