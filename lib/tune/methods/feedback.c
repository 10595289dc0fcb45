#include "lib/tune/methods/feedback.h"

#include "lib/kernels/cholesky.h"
#include "lib/quantize/weights.h"

#include <stdlib.h>
#include <sys/param.h>

/* A group with few output channels tries several scales side by side, in up to so many columns. */
enum { TRIAL_COLUMNS = 32 };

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
    size_t first;           /* of its rows */
    size_t stride, outputs; /* the output channels of all groups, and of this one */

    ranked_row *rows;    /* by rising variance */
    qp_cholesky factor;  /* in that order */
    float *least_losses; /* by output channel */

    size_t columns;   /* the output channels, once for each trial */
    float *originals; /* the weights, in that order and in those columns */
    float *errors;    /* likewise: what a weight should become, and once it is rounded its error */
    float *trial_scales, *peak_scales, *losses, *row_codes; /* by column */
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
    const qp_cholesky *c = &b->factor;
    const float *covariance = qp_patch_covariance(p, p->inputs, group, b->first);
    size_t n = c->size;
    double mean = 0, scarcity = (double)n / (double)p->pixels;
    for (size_t i = 0; i < n; i++) {
        float variance = covariance[i * p->block_rows + i];
        b->rows[i] = (ranked_row){ isfinite(variance) ? variance : 0, (uint32_t)i };
        mean += variance / (double)n;
    }
    qsort(b->rows, n, sizeof *b->rows, compare_rows);
    for (size_t i = 0; i < n; i++) {
        const float *row = covariance + b->rows[i].row * p->block_rows;
        for (size_t j = i; j < n; j++)
            c->matrix[i * c->stride + j] = (float)(row[b->rows[j].row] * (1 / mean));
        c->matrix[i * c->stride + i] += (float)(0.01 + scarcity * scarcity / 2);
    }
    if (qp_cholesky_factor(c))
        return;
    for (size_t i = 0; i < n * c->stride; i++)
        c->matrix[i] = i % (c->stride + 1) == 0;
}

static void lay_out(block *b, size_t trials)
{
    b->columns = trials * b->outputs;
    size_t stride = qp_padded_stride(b->columns);
    for (size_t k = 0; k < b->factor.size; k++) {
        float *row = b->originals + k * stride;
        memcpy(row, b->weights + (b->first + b->rows[k].row) * b->stride, b->outputs * sizeof *row);
        for (size_t c = b->outputs; c < b->columns; c++)
            row[c] = row[c - b->outputs];
    }
}

static void round_row(void *user, size_t k, float *restrict target)
{
    const block *b = user;
    const float *weights = b->originals + k * qp_padded_stride(b->columns);
    const float *scales = b->trial_scales, *peaks = b->peak_scales;
    const float variance = b->factor.matrix[k * b->factor.stride + k];
    float *restrict losses = b->losses, *codes = b->row_codes;
    const size_t columns = b->columns, outputs = b->outputs;
    for (size_t c = 0; c < columns; c++)
        codes[c] = target[c] / scales[c];
    b->factor.simd->round(codes, columns, 1, (qp_interval){ -b->largest_code, b->largest_code }, 1,
                          codes);
    for (size_t c = 0; c < columns; c++)
        codes[c] = isnan(codes[c]) ? 0 : codes[c];
    for (size_t c = 0; c < columns; c++) {
        float left = (target[c] - codes[c] * scales[c]) / peaks[c];
        losses[c] += left * left * variance;
        target[c] = codes[c] * scales[c] - weights[c];
    }
    int8_t *restrict out = b->codes + (b->first + b->rows[k].row) * b->stride;
    for (size_t o = 0; o < outputs; o++)
        out[o] = (int8_t)codes[o];
}

/* Writes the block's codes, and in `losses` the squared error of each column's result. */
static void round_rows(block *b, bool feeds_back)
{
    size_t n = b->factor.size, stride = qp_padded_stride(b->columns);
    memset(b->losses, 0, b->columns * sizeof *b->losses);
    memcpy(b->errors, b->originals, n * stride * sizeof *b->errors);
    if (feeds_back)
        qp_substitute_backwards(&b->factor, b->errors, b->columns, round_row, b);
    for (size_t k = n; !feeds_back && k-- > 0;)
        round_row(b, k, b->errors + k * stride);
    qp_spend(b->patches->ir->ctx, n * (n / 64 + 1) * stride);
}

static void keep_better(const block *b, size_t first_column, bool per_channel, bool is_first)
{
    const float *losses = b->losses + first_column;
    float total = 0;
    for (size_t o = 0; !per_channel && o < b->outputs; o++)
        total += losses[o];
    for (size_t o = 0; o < b->outputs; o++) {
        float loss = per_channel ? losses[o] : total;
        if (is_first || loss < b->least_losses[o]) {
            b->least_losses[o] = loss;
            b->scales[o] = b->trial_scales[first_column + o];
        }
    }
}

/* Tries scales near those that put each channel's peak on the last code, and keeps the one with the
 * least loss in this block. With 4 bits, a smaller scale that clips is often better. With 8,
 * one of many near scales happens to fit a few weights closely. A large block is tried without
 * feedback, which is far less work. */
static void choose_scales(block *b, bool per_channel)
{
    const size_t most_multiply_adds = 40000000, n = b->factor.size;
    bool has_4_bits = b->largest_code < INT8_MAX;
    size_t trials = has_4_bits ? 24 : n > 64 ? 0 : n > 16 ? 8 : 32;
    for (size_t first = 0, count; first < trials; first += count) {
        count = MIN(trials - first, MAX(TRIAL_COLUMNS / b->outputs, 1));
        lay_out(b, count);
        for (size_t i = 0; i < count; i++) {
            float trial = (float)(first + i),
                  factor = has_4_bits ? 1 - trial / 40 : 1 + trial / 397;
            for (size_t c = i * b->outputs; c < (i + 1) * b->outputs; c++)
                b->trial_scales[c] = b->peak_scales[c] * factor;
        }
        round_rows(b, n * n * b->outputs <= most_multiply_adds);
        for (size_t i = 0; i < count; i++)
            keep_better(b, i * b->outputs, per_channel, first + i == 0);
    }
}

void qp_round_with_feedback(const qp_patches *p, const float *weights, qp_ir_weights *rounded)
{
    qp_ctx *ctx = p->ir->ctx;
    const qp_ir_layer *l = &p->layer;
    size_t most = p->block_rows, columns = MAX(l->outputs, TRIAL_COLUMNS),
           stride = qp_padded_stride(columns);
    size_t size = (most * qp_padded_stride(most) + (2 * most + 5) * stride) * sizeof(float) +
                  most * sizeof(ranked_row) + QP_CACHE_LINE;
    void *memory = qp_alloc(ctx, 1, size);
    block b = { p, .largest_code = qp_largest_code(rounded->bits), .stride = l->groups * l->outputs,
                .outputs = l->outputs,
                .factor = { p->ir->simd, ctx, qp_cache_aligned(memory), 0,
                            qp_padded_stride(most) } };
    b.originals = b.factor.matrix + most * b.factor.stride;
    b.errors = b.originals + most * stride;
    float **lists[] = { &b.row_codes, &b.trial_scales, &b.losses, &b.least_losses, &b.peak_scales };
    for (size_t i = 0; i < QP_LENGTH(lists); i++)
        *lists[i] = b.errors + (most + i) * stride;
    b.rows = (ranked_row *)(b.peak_scales + stride);

    for (size_t group = 0; group < l->groups; group++) {
        b.weights = weights + group * l->outputs;
        b.codes = rounded->codes + group * l->outputs;
        b.scales = rounded->scales + group * l->outputs;
        for (size_t c = 0; c < columns; c++)
            b.peak_scales[c] = c < l->outputs ? b.scales[c] : b.peak_scales[c - l->outputs];
        for (b.first = 0; b.first < l->depth; b.first += most) {
            b.factor.size = MIN(l->depth - b.first, most);
            factor_covariance(&b, group);
            if (b.first == 0 && (rounded->per_channel || l->groups == 1))
                choose_scales(&b, rounded->per_channel);
            lay_out(&b, 1);
            memcpy(b.trial_scales, b.scales, l->outputs * sizeof *b.scales);
            round_rows(&b, true);
        }
    }
    qp_release(ctx, memory, size);
    qp_poll(ctx);
}
