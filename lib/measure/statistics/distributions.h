/* A second pass of the float model, over some of the samples: how each value is spread within the
 * extremes that the first pass found. */
#ifndef QP_MEASURE_STATISTICS_DISTRIBUTIONS_H
#define QP_MEASURE_STATISTICS_DISTRIBUTIONS_H

#include "lib/measure/statistics/calibrate.h"

typedef struct qp_distribution {
    size_t bins;           /* 0 if the value was not looked at */
    qp_interval span;      /* what the bins divide evenly: the extremes of all samples */
    uint32_t *counts;      /* without the exact zeros, which every grid holds */
    qp_interval *extremes; /* of each run */
    float *rows;           /* of a softmax's operand: some of its rows, from each run */
    size_t rows_per_run;
} qp_distribution;

typedef struct qp_distributions {
    size_t runs;
    qp_distribution *of; /* by id */
} qp_distributions;

/* It leaves out the values whose ranges are given, masked, or those of their readers. */
qp_distributions qp_measure_distributions(const qp_program *program, const qp_recipe *recipe,
                                          const qp_interval *extremes, double progress_share);

#endif
