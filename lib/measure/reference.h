/* What the float model gave on some of the samples, kept to compare quantized models with. */
#ifndef QP_MEASURE_REFERENCE_H
#define QP_MEASURE_REFERENCE_H

#include "lib/execute/program.h"

/* The elements at even distances of one value, for each of the first runs. */
typedef struct qp_excerpt {
    void *data; /* NULL if the value is not kept */
    size_t runs, count, stride;
} qp_excerpt;

typedef struct qp_reference {
    size_t runs;          /* taken at even distances from all */
    qp_excerpt *excerpts; /* by id: the outputs whole, and a part of each layer's result */
} qp_reference;

/* With room for as many runs as a fixed amount of work allows, and at least 16. */
qp_reference qp_reference_new(const qp_program *program);

/* Stores a value's excerpt. `position` counts among the reference's runs; a later one is ignored.
 */
void qp_reference_record(const qp_reference *reference, size_t position, const qp_ir_value *value,
                         const void *data);

/* Sums of squares, and how often the largest class was the same. */
typedef struct qp_difference {
    double signal, noise;
    double rows, agreeing_rows;
} qp_difference;

/* Compares the excerpt of the float `value` with `data`, which holds its `counterpart` in another
 * model, and adds the result to `difference`. */
void qp_reference_compare(const qp_reference *reference, size_t position, const qp_ir_value *value,
                          const qp_ir_value *counterpart, const void *data,
                          qp_difference *difference);

/* Adds up the differences of a pass's parts, each `stride` after the last. */
qp_difference qp_difference_total(const qp_difference *parts, size_t stride);

/* In dB. Past this ratio, the float model's own rounding would decide. */
#define QP_BEST_SNR 120

/* In dB, and within QP_BEST_SNR of zero. */
double qp_difference_snr(qp_difference difference);

#endif
