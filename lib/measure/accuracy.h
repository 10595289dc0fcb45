/* Runs a quantized model as each set of the runtime's kernels would, and measures how far the worst
 * of them is from the model as it was imported. */
#ifndef QP_MEASURE_ACCURACY_H
#define QP_MEASURE_ACCURACY_H

#include "lib/device/device.h"
#include "lib/measure/comparison.h"

/* The least figures of a model's outputs, as they are wanted or found. NaN stands for none. */
typedef struct qp_goal {
    double snr_db, r2;
} qp_goal;

#define QP_NO_GOAL ((qp_goal){ NAN, NAN })

/* By how many dB the error could grow before the goal is missed; infinite if nothing applies. */
double qp_goal_margin(qp_goal goal, qp_goal reached);

typedef struct qp_accuracy {
    qp_output_accuracy *outputs; /* NULL if nothing was measured */
    qp_output_accuracy
        *simulated;  /* against the model's own quantizers; `outputs` if it has none */
    qp_goal reached; /* the ratio is that of `outputs`, and r2 that of `simulated` */
} qp_accuracy;

/* It stops at the first set of kernels that misses `goal`, so the figures are final only if they
 * reach it. `bounds` are for the fitted runs, and may be NULL: see leave_one_out.h. */
qp_accuracy qp_measure_accuracy(const qp_ir *quantized, const qp_device *device,
                                const qp_reference *reference, const qp_interval *bounds,
                                qp_goal goal, double progress_share);

/* The output with the least r2. */
size_t qp_weakest_output(const qp_accuracy *accuracy);

/* What messages call an output's r2. */
static inline const char *qp_figure_name(const qp_ir_port *output)
{
    return qp_ir_is_real(output->value) ? "an R squared" : "an agreement beyond chance";
}

#endif
