/* A float model with what the samples showed of it. It is made once, plain or tuned, and then gives
 * candidates in any precision. The tuning methods that change the float model or choose its ranges
 * are called from here, and those that fit a quantized layer from fit_layers.c. */
#ifndef QP_TUNE_CALIBRATED_MODEL_H
#define QP_TUNE_CALIBRATED_MODEL_H

#include "lib/measure/reference.h"
#include "lib/measure/statistics/calibrate.h"

typedef struct qp_calibrated_model {
    const qp_recipe *recipe; /* has the float model; each candidate fills in a copy */
    const qp_reference *reference;
    const qp_calibration *calibration;       /* NULL if there are no samples */
    const qp_interval *tuned_ranges;         /* by id, for 8 bits; NULL if the model is not tuned */
    const struct qp_calibrated_model *plain; /* that it was tuned from; likewise */
    bool refits;                             /* its layers' weights; see methods/refit.h */
} qp_calibrated_model;

/* Runs the model on the samples that are not held out, if there are any. Fails if it computes NaN
 * or infinity. */
qp_calibrated_model qp_calibrate_model(const qp_ir *ir, const qp_device *device,
                                       const qp_reference *reference, const qp_options *options);

/* A copy with its channels equalised, and with the ranges of least error. `plain` has samples. */
qp_calibrated_model qp_tune_model(const qp_calibrated_model *plain);

#endif
