/* Measures how far each layer's result in a quantized model is from the float model's. */
#ifndef QP_MEASURE_LAYER_ERRORS_H
#define QP_MEASURE_LAYER_ERRORS_H

#include "lib/execute/program.h"
#include "lib/lower/lower.h"

/* `floats` runs the model that was lowered. Returns the signal-to-noise ratio of each of its values
 * by id, on the first few runs; NaN for all but the results of layers. */
const double *qp_measure_layers(const qp_program *floats, const qp_lowered *lowered);

#endif
