/* Fits each layer of a file to the operand that it really gets. The float model and the file run
 * side by side on some samples, a layer at a time, so each layer sees the tuned ones before it. */
#ifndef QP_TUNE_FIT_LAYERS_H
#define QP_TUNE_FIT_LAYERS_H

#include "lib/execute/program.h"
#include "lib/tflite/quantize/lower.h"

/* `floats` runs the model that was lowered. Weights that were trained with quantizers stay as they
 * are. */
void qp_fit_layers(qp_program *floats, const qp_lowered *lowered, double share);

#endif
