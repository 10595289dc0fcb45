/* Compares a model's outputs with the expected ones, and estimates the error on new samples.
 *
 * Each error is the larger of that on the held-out runs and that on all runs. For the
 * signal-to-noise ratio, the latter also allows for chance, the more so the more the runs' errors
 * differ. */
#ifndef QP_MEASURE_COMPARISON_H
#define QP_MEASURE_COMPARISON_H

#include "lib/measure/reference.h"

/* In dB. Past this ratio, the float model's own rounding would decide. */
#define QP_BEST_SNR 120

/* In dB, and within QP_BEST_SNR of zero. */
double qp_snr_of(double signal, double noise);

typedef struct qp_output_accuracy {
    double snr_db; /* NaN for indices and truth values */
    /* Of the worst part; NaN if none varies. For indices and truth values, it is the agreement
     * beyond chance (Cohen's kappa), since a rare class counts for little in the plain one. */
    double r2;
    double agreement; /* how often the largest class is the expected one; NaN with no classes */
} qp_output_accuracy;

typedef struct qp_comparison {
    const qp_ir *ir;
    const qp_expected *expected;
    size_t runs, held_out; /* the first of the reference's */
    double **errors;       /* by output */
} qp_comparison;

/* For a model with the reference's outputs, in float or quantized. */
qp_comparison qp_comparison_new(const qp_ir *ir, const qp_reference *reference,
                                const qp_expected *expected, size_t runs);
void qp_comparison_release(const qp_comparison *comparison);

/* Takes in a value of one run, in place of what an earlier pass gave, if it is an output. Any
 * thread may call it. */
void qp_compare(const qp_comparison *comparison, size_t run, const qp_ir_value *value,
                const void *data);

qp_output_accuracy qp_comparison_result(const qp_comparison *comparison, size_t output);

#endif
