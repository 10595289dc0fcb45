/* Runs a quantized model as the runtime's reference kernels would, and measures how far it is from
 * the float model. It does so on the samples that calibration and tuning saw, so new samples tend
 * to come out somewhat worse. */
#ifndef QP_MEASURE_ACCURACY_H
#define QP_MEASURE_ACCURACY_H

#include "lib/lower/lower.h"
#include "lib/measure/reference.h"

typedef struct qp_output_accuracy {
    double snr_db;    /* NaN for indices and truth values */
    double agreement; /* how often the largest class is the float model's; NaN with no classes */
} qp_output_accuracy;

typedef struct qp_accuracy {
    size_t samples; /* 0 if nothing was measured */
    qp_output_accuracy *outputs;
    double snr_db;        /* of the worst output; NaN if all are indices */
    double agreement;     /* likewise */
    double *layer_snr_db; /* by the id of a float value: the ratio of a layer's result, or NaN */
} qp_accuracy;

qp_accuracy qp_measure_accuracy(const qp_ir *ir, const qp_lowered *lowered,
                                const qp_samples *samples, const qp_reference *reference,
                                double progress_share);

#endif
