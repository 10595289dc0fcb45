/* Fits each quantized layer to the operand that it really gets. The float model and the quantized
 * one run side by side on some samples, a layer at a time, so each layer sees the fitted ones
 * before it. The tuning methods that change a layer's weights or bias are called from here. */
#ifndef QP_TUNE_FIT_LAYERS_H
#define QP_TUNE_FIT_LAYERS_H

#include "lib/execute/samples.h"
#include "lib/quantize/recipe.h"

/* Changes the weights and biases of a recipe that has its scales. Weights that were trained with
 * quantizers stay as they are. */
void qp_fit_layers(qp_recipe *recipe, const qp_samples *samples, bool refits,
                   double progress_share);

#endif
