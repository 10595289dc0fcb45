/* The inner loops over float32 weights. Every set of kernels gives the same bits.
 *
 * Values are bytes at any alignment. A per-channel operand comes with a stride: 1 if it has a
 * number for each value, 0 if its first number serves them all. */
#ifndef QP_TENSORFLOW_NUMBERS_KERNELS_H
#define QP_TENSORFLOW_NUMBERS_KERNELS_H

#include "lib/tensorflow/graph/value.h"

enum { QP_LANES = 8 };

/* Sums of squares. Value i adds to lane i % QP_LANES, which fixes the order of the additions. */
typedef struct qp_squares {
    float signal[QP_LANES], noise[QP_LANES];
} qp_squares;

/* A value's code is value / step, clamped and rounded to the nearest even whole number. */
typedef struct qp_rounding {
    const float *steps;
    size_t stride;
    float least, most; /* codes */
    float unit;        /* multiplies what is squared, so that no square overflows */
    qp_dtype dtype;    /* QP_INT8 or QP_INT16 write codes, QP_FLOAT32 code * step, others nothing */
} qp_rounding;

typedef struct qp_kernels {
    /* Raises each peak to the magnitude of its values. A NaN is above infinity, and so it stays. */
    void (*peak)(const char *values, size_t count, float *peaks, size_t stride);
    /* The values must be finite. Adds them and their errors to `squares`. */
    void (*round)(const char *values, size_t count, const qp_rounding *how, char *out,
                  qp_squares *squares);
} qp_kernels;

extern const qp_kernels qp_portable_kernels;

/* The fastest set that this processor runs. */
const qp_kernels *qp_best_kernels(void);

static inline float qp_load_float(const char *values, size_t index)
{
    float value;
    memcpy(&value, values + index * sizeof value, sizeof value);
    return value;
}

static inline void qp_store_float(char *values, size_t index, float value)
{
    memcpy(values + index * sizeof value, &value, sizeof value);
}

#endif
