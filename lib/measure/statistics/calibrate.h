/* The one pass of the float model over all samples. It gives each value's extremes, and its
 * channels' statistics. */
#ifndef QP_MEASURE_STATISTICS_CALIBRATE_H
#define QP_MEASURE_STATISTICS_CALIBRATE_H

#include "lib/execute/program.h"
#include "lib/quantize/recipe.h"

/* Of each channel of a value. `low` is NULL if the value was not looked at. */
typedef struct qp_channel_statistics {
    float *low, *high, *variance;
    float *nonzero; /* the fraction of its elements that are not zero */
} qp_channel_statistics;

typedef struct qp_calibration {
    qp_interval *ranges; /* by id: the extremes; unbounded if a value was NaN or infinite */
    /* By id, for each end: the share of the extreme that would be left, as a rule, without the run
     * that has it. */
    qp_interval *shares;
    qp_channel_statistics *channels; /* by id */
    size_t channel_runs;             /* the runs that `channels` is from */
    qp_fault first_non_finite;       /* where NaN or infinity first arose, if it did */
} qp_calibration;

/* With no recipe it measures ranges alone. With one, it leaves out masks, and
 * looks at the channels in `channel_runs` of the runs. */
qp_calibration qp_calibrate(const qp_program *program, const qp_recipe *recipe, size_t channel_runs,
                            double progress_share);

/* The copy has its own lists by id, and shares each value's lists by channel. */
qp_calibration *qp_calibration_copy(const qp_ir *ir, const qp_calibration *original);

/* Keeps the `count` largest numbers so far, the largest first. */
static inline void qp_keep_largest(double *largest, size_t count, double x)
{
    for (size_t i = 0; i < count; i++)
        if (x > largest[i]) {
            double displaced = largest[i];
            largest[i] = x;
            x = displaced;
        }
}

/* The scale of an exponential tail: how far the others of those numbers lie, on average, beyond the
 * last one. */
static inline double qp_tail_scale(const double *largest, size_t count)
{
    double excess = 0;
    for (size_t i = 0; i + 1 < count; i++)
        excess += (largest[i] - largest[count - 1]) / (double)(count - 1);
    return excess;
}

#endif
