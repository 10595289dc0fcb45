/* Divides the samples into those that a quantized model is fitted to and those that judge it. */
#ifndef QP_MEASURE_SPLIT_H
#define QP_MEASURE_SPLIT_H

#include "lib/execute/samples.h"

typedef struct qp_split {
    qp_samples fitted; /* for calibration and tuning */
    /* The held-out runs, and then as many fitted ones as the time allows. Those cannot show that a
     * model is good, but they show rare errors that a few held-out runs miss. */
    qp_samples measured;
    size_t held_out;   /* in runs */
    size_t count;      /* of all the samples that were sent */
    bool is_validated; /* there are enough validation samples to judge by those alone */
} qp_split;

/* Holds out the validation samples if there are any, and else up to a quarter of the samples, which
 * are the same ones each time. The size of `ir` limits the runs that are measured. */
qp_split qp_split_samples(const qp_ir *ir, const qp_samples *samples, const qp_samples *validation);

#endif
