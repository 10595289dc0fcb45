#include "lib/tune/methods/feedback.h"

#include "lib/kernels/cholesky.h"
#include "lib/quantize/weights.h"

#include <stdlib.h>

typedef struct ranked_row {
    float variance;
    uint32_t row;
} ranked_row;

/* Rows of one group's weights whose covariance is taken together. */
typedef struct block {
    const qp_patches *patches;
    const float *weights; /* of the group */
    float *scales;
    int8_t *codes;
    float largest_code;
    size_t first, size;     /* of its rows */
    size_t stride, outputs; /* the output channels of all groups, and of this one */

    ranked_row *rows; /* by rising variance */
    double *factor;   /* L, in that order */
    float *covariance;
    float *errors; /* of the weights that are rounded so far */
    float *target, *trial_scales, *losses, *least_losses, *peak_scales; /* by output channel */
} block;

static int compare_rows(const void *a, const void *b)
{
    const ranked_row *x = a, *y = b;
    return x->variance != y->variance ? (x->variance > y->variance) - (x->variance < y->variance)
                                      : (x->row > y->row) - (x->row < y->row);
}

/* With few pixels the correlations are mostly chance, and the damping leaves plain rounding. */
static void factor_covariance(block *b, size_t group)
{
    const qp_patches *p = b->patches;
    size_t n = b->size;
    qp_patch_covariance(p, p->inputs, group * p->layer.depth + b->first, n, b->covariance);
    double mean = 0, scarcity = (double)n / (double)p->pixels;
    for (size_t i = 0; i < n; i++) {
        float variance = b->covariance[i * n + i];
        b->rows[i] = (ranked_row){ isfinite(variance) ? variance : 0, (uint32_t)i };
        mean += variance / (double)n;
    }
    qsort(b->rows, n, sizeof *b->rows, compare_rows);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++)
            b->factor[i * n + j] = b->covariance[b->rows[i].row * n + b->rows[j].row] / mean +
                                   (i == j ? 0.01 + scarcity * scarcity / 2 : 0);
    if (qp_cholesky_factor(p->ir->ctx, b->factor, n))
        return;
    for (size_t i = 0; i < n * n; i++)
        b->factor[i] = i % (n + 1) == 0;
}

/* Writes the block's codes, and in `losses` the squared error of each channel's result. */
static void round_rows(const block *b, const float *scales, bool feeds_back)
{
    const qp_simd *simd = b->patches->ir->simd;
    size_t n = b->size, outputs = b->outputs;
    memset(b->losses, 0, outputs * sizeof *b->losses);
    for (size_t k = n; k-- > 0;) {
        size_t start = (b->first + b->rows[k].row) * b->stride;
        float *restrict target = b->target, *restrict errors = b->errors + k * outputs;
        const float *restrict weights = b->weights + start;
        double diagonal = b->factor[k * n + k];
        memcpy(target, weights, outputs * sizeof *target);
        for (size_t j = k + 1; feeds_back && j < n; j++)
            qp_add_multiple(target, (float)(b->factor[j * n + k] / diagonal),
                            b->errors + j * outputs, outputs);
        for (size_t o = 0; o < outputs; o++)
            errors[o] = target[o] / scales[o];
        simd->round(errors, outputs, 1, (qp_interval){ -b->largest_code, b->largest_code }, 1,
                    errors);
        for (size_t o = 0; o < outputs; o++) {
            float code = isnan(errors[o]) ? 0 : errors[o],
                  left = (target[o] - code * scales[o]) / b->peak_scales[o];
            b->codes[start + o] = (int8_t)code;
            b->losses[o] += left * left * (float)(diagonal * diagonal);
            errors[o] = weights[o] - code * scales[o];
        }
        qp_spend(b->patches->ir->ctx, (feeds_back ? n - k : 4) * outputs / 4);
    }
}

/* Tries scales near those that put each channel's peak on the last code, and keeps the one with the
 * least loss in this block. With 4 bits, a smaller scale that clips is often better. With 8,
 * one of many near scales happens to fit a few weights closely. A large block is tried without
 * feedback, which is far less work. */
static void choose_scales(const block *b, bool per_channel)
{
    const size_t most_multiply_adds = 40000000;
    bool has_4_bits = b->largest_code < INT8_MAX;
    int trials = has_4_bits ? 24 : b->size > 64 ? 0 : b->size > 16 ? 8 : 32;
    for (int trial = 0; trial < trials; trial++) {
        float factor = has_4_bits ? 1 - (float)trial / 40 : 1 + (float)trial / 397;
        for (size_t o = 0; o < b->outputs; o++)
            b->trial_scales[o] = b->peak_scales[o] * factor;
        round_rows(b, b->trial_scales, b->size * b->size * b->outputs <= most_multiply_adds);
        float total = 0;
        for (size_t o = 0; o < b->outputs; o++)
            total += b->losses[o];
        for (size_t o = 0; o < b->outputs; o++) {
            float loss = per_channel ? b->losses[o] : total;
            if (trial == 0 || loss < b->least_losses[o]) {
                b->least_losses[o] = loss;
                b->scales[o] = b->trial_scales[o];
            }
        }
    }
}

void qp_round_with_feedback(const qp_patches *p, const float *weights, qp_ir_weights *rounded)
{
    const qp_ir_layer *l = &p->layer;
    size_t blocks = (l->depth + QP_MOST_COVARIANCE_ROWS - 1) / QP_MOST_COVARIANCE_ROWS,
           most = (l->depth + blocks - 1) / blocks;
    size_t size = most * (most * (sizeof(double) + sizeof(float)) + sizeof(ranked_row)) +
                  (most + 5) * l->outputs * sizeof(float);
    block b = { p, .largest_code = qp_largest_code(rounded->bits), .stride = l->groups * l->outputs,
                .outputs = l->outputs, .factor = qp_alloc_raw(p->ir->ctx, size) };
    b.rows = (ranked_row *)(b.factor + most * most);
    b.covariance = (float *)(b.rows + most);
    b.errors = b.covariance + most * most;
    float **lists[] = { &b.target, &b.trial_scales, &b.losses, &b.least_losses, &b.peak_scales };
    for (size_t i = 0; i < QP_LENGTH(lists); i++)
        *lists[i] = b.errors + (most + i) * l->outputs;

    for (size_t group = 0; group < l->groups; group++) {
        b.weights = weights + group * l->outputs;
        b.codes = rounded->codes + group * l->outputs;
        b.scales = rounded->scales + group * l->outputs;
        memcpy(b.peak_scales, b.scales, l->outputs * sizeof *b.scales);
        for (b.first = 0; b.first < l->depth; b.first += b.size) {
            b.size = l->depth - b.first < most ? l->depth - b.first : most;
            factor_covariance(&b, group);
            if (b.first == 0 && (rounded->per_channel || l->groups == 1))
                choose_scales(&b, rounded->per_channel);
            round_rows(&b, b.scales, true);
        }
    }
    qp_release(p->ir->ctx, b.factor, size);
}
