/* The one pass of the float model over all samples. */
#ifndef QP_TUNE_MEASURE_CALIBRATE_H
#define QP_TUNE_MEASURE_CALIBRATE_H

#include "lib/tflite/quantize/recipe.h"
#include "lib/tune/measure/reference.h"

/* Of each channel of a value. `low` is NULL if the value was not looked at. */
typedef struct qp_channel_statistics {
    float *low, *high, *variance;
    float *nonzero; /* the share of its elements */
} qp_channel_statistics;

typedef struct qp_calibration {
    qp_interval *ranges;             /* by id; unbounded if a value was NaN or infinite */
    qp_channel_statistics *channels; /* by id */
    size_t channel_runs;
    qp_reference reference;
    const qp_ir_value *first_broken; /* the first value that was NaN or infinite, or NULL */
    size_t broken_run;
} qp_calibration;

/* With no recipe it measures ranges alone. With one, it leaves out masks, keeps a reference, and
 * looks at the channels in `channel_runs` of the runs. */
qp_calibration qp_calibrate(const qp_program *program, const qp_recipe *recipe, size_t channel_runs,
                            double share);

/* Fails, and names the first value that was NaN or infinite. */
_Noreturn void qp_refuse_broken_value(const qp_program *program, const qp_calibration *calibration);

/* Fails if a layer's weights or bias hold NaN or infinity. */
void qp_refuse_broken_weights(const qp_ir *ir);

#endif
