/* Rounds a float32 tensor to a grid: whole multiples of one step for each channel.
 *
 * Each call reads the tensor once. A large one is cut into parts for the job's threads, by its size
 * alone, so no result depends on them. */
#ifndef QP_TENSORFLOW_NUMBERS_GRID_H
#define QP_TENSORFLOW_NUMBERS_GRID_H

#include "lib/base/context.h"
#include "lib/tensorflow/graph/value.h"

typedef struct qp_grid {
    size_t channels;
    size_t run;        /* values in a row that belong to one channel */
    float *steps;      /* positive */
    float least, most; /* multiples of a step */
} qp_grid;

/* A symmetric, narrow grid with no steps yet, whose channels run over `axis_count` axes of a
 * tensor. With no axes it has one channel. */
qp_grid qp_grid_over(const qp_shape *shape, int first_axis, int axis_count, int bits);

/* Gives each channel the least step that reaches all its values. False if one is not finite. */
bool qp_grid_fit(qp_ctx *ctx, qp_grid *grid, const qp_value *tensor);

/* The greatest value on the grid. */
float qp_grid_reach(const qp_grid *grid);

typedef struct qp_rounded {
    qp_value value;
    double snr; /* signal to noise, in dB; at most QP_EXACT_SNR */
} qp_rounded;

enum { QP_EXACT_SNR = 150 }; /* about all that a float32 can hold */

/* The multiples as QP_INT8 or QP_INT16, the rounded values as QP_FLOAT32, or with QP_NO_TYPE only
 * the ratio. The values must be finite. */
qp_rounded qp_grid_round(qp_ctx *ctx, const qp_grid *grid, const qp_value *tensor, qp_dtype dtype);

#endif
