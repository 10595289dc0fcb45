/* Rounds float32 weights to a grid: whole multiples of one step for each channel. It serves the
 * modes that return a graph as well as mode=tflite.
 *
 * Each call reads the weights once, as bytes at any alignment. Many weights are cut into parts for
 * the job's threads, by their number alone, so no result depends on the threads. */
#ifndef QP_QUANTIZE_ROUNDING_H
#define QP_QUANTIZE_ROUNDING_H

#include "lib/base/context.h"
#include "lib/base/interval.h"
#include "lib/base/types.h"

typedef struct qp_grid {
    size_t channels;
    size_t run;   /* values in a row that belong to one channel */
    float *steps; /* positive */
    qp_interval codes;
} qp_grid;

static inline float qp_largest_code(int bits)
{
    return (float)((1 << (bits - 1)) - 1);
}

/* A symmetric, narrow grid with no steps yet, whose channels run over `axis_count` axes of a
 * tensor. With no axes it has one channel. */
qp_grid qp_grid_over(const qp_shape *shape, int first_axis, int axis_count, int bits);

/* The largest magnitude in each channel, or NaN. */
float *qp_grid_peaks(qp_ctx *ctx, const qp_grid *grid, qp_str weights);

/* Gives each channel the least step that reaches all its values. False if one is not finite. */
bool qp_grid_fit(qp_ctx *ctx, qp_grid *grid, qp_str weights);

/* The greatest value on the grid. */
float qp_grid_reach(const qp_grid *grid);

/* The least step of a channel's weights at which its bias fits, for an operand of 8 or 16 bits. */
float qp_least_step_for_bias(double bias, double operand_step, int operand_bits);

typedef struct qp_rounded {
    char *data;
    double snr; /* signal to noise, in dB; at most QP_EXACT_SNR */
} qp_rounded;

enum { QP_EXACT_SNR = 150 }; /* about all that a float32 can hold */

/* The codes as QP_INT8 or QP_INT16, the rounded values as QP_FLOAT32, or with QP_NO_TYPE only the
 * ratio. The weights must be finite. */
qp_rounded qp_grid_round(qp_ctx *ctx, const qp_grid *grid, qp_str weights, qp_dtype dtype);

#endif
