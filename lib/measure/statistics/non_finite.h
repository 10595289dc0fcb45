/* Refuses a model that holds or computes NaN or infinity, which no range can cover. */
#ifndef QP_MEASURE_STATISTICS_NON_FINITE_H
#define QP_MEASURE_STATISTICS_NON_FINITE_H

#include "lib/measure/statistics/calibrate.h"

/* Fails, and names the op and the sample at which the calibration first met one. */
_Noreturn void qp_refuse_non_finite_value(const qp_program *program,
                                          const qp_calibration *calibration);

/* Fails if a constant holds NaN, or a layer's holds infinity. Any other infinity may be a mask. */
void qp_refuse_non_finite_weights(const qp_ir *ir);

#endif
