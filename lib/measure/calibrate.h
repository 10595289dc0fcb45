/* The one pass of the float model over all samples. It gives each value's extremes, and its
 * channels' statistics. */
#ifndef QP_MEASURE_CALIBRATE_H
#define QP_MEASURE_CALIBRATE_H

#include "lib/execute/program.h"
#include "lib/quantize/recipe.h"

/* Of each channel of a value. `low` is NULL if the value was not looked at. */
typedef struct qp_channel_statistics {
    float *low, *high, *variance;
    float *nonzero; /* the fraction of its elements that are not zero */
} qp_channel_statistics;

typedef struct qp_calibration {
    qp_interval *ranges; /* by id: the extremes; unbounded if a value was NaN or infinite */
    /* By id, for each end: the second most extreme run's extreme, as a share of the first's. */
    qp_interval *runners_up;
    qp_channel_statistics *channels; /* by id */
    size_t channel_runs;             /* the runs that `channels` is from */
    qp_fault first_non_finite;       /* where NaN or infinity first arose, if it did */
} qp_calibration;

/* With no recipe it measures ranges alone. With one, it leaves out masks, and
 * looks at the channels in `channel_runs` of the runs. */
qp_calibration qp_calibrate(const qp_program *program, const qp_recipe *recipe, size_t channel_runs,
                            double progress_share);

#endif
