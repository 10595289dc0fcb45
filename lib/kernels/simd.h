/* The inner loops of the executor, compiled once for each width of vector.
 *
 * Every set gives the same bits: sums run in one fixed order within a lane, and a product is fused
 * with an addition on every processor or on none. */
#ifndef QP_KERNELS_SIMD_H
#define QP_KERNELS_SIMD_H

#include "lib/base/context.h"
#include "lib/base/interval.h"
#include "lib/kernels/fixed_point.h"

enum { QP_CACHE_LINE = 64, QP_SPARE_BINS = 16, QP_PARTIAL_SUMS = 32 };

/* The first aligned address in a block, which must be QP_CACHE_LINE larger than its content. */
static inline void *qp_cache_aligned(void *block)
{
    return (char *)block + (QP_CACHE_LINE - (uintptr_t)block % QP_CACHE_LINE) % QP_CACHE_LINE;
}

/* Some words of a row, by their distance in bytes from its start. It is not empty. */
typedef struct qp_stretch {
    size_t start, end;
} qp_stretch;

/* out = clamp(start + left x right), for a few vectors' worth of columns. A word of 32 bits holds a
 * float, or several codes. matrix.h makes whole products of these. */
typedef struct qp_panel {
    const char *const *rows; /* of the left operand, each of which is the same stretches */
    const qp_stretch *stretches;
    size_t row_count, stretch_count, columns;
    size_t step;        /* in bytes, from one word of a stretch to the next */
    const float *right; /* it has whole vectors in each row */
    const float *start;
    float *out;
    size_t right_stride, start_stride, out_stride;
    uintptr_t next; /* the address of the next panel, which is fetched meanwhile */
    size_t next_stride;
    qp_interval clamp; /* of floats only */
} qp_panel;

/* A way to multiply floats, or codes. Sums of codes are int32_t, and wrap around. */
typedef struct qp_tiles {
    size_t lanes, panel_width;
    size_t element_size;
    int32_t least_code; /* the left operand has 256 codes from this one */
    void (*multiply_panel)(const qp_panel *panel);
} qp_tiles;

/* Consecutive output pixels of a depthwise convolution that have the same taps inside the image. */
typedef struct qp_taps {
    const float **inputs, **weights; /* for each tap, of the first pixel */
    size_t count, pixels, channels;
    size_t input_step; /* from one pixel to the next */
    const float *bias; /* may be NULL */
    float *out;
    qp_interval clamp;
} qp_taps;

/* Consecutive elements of an elementwise op. A step is 1, or 0 for an operand that repeats. */
typedef struct qp_span {
    const float *in[3];
    size_t steps[3];
    float *out;
    size_t count;
    qp_interval clamp;
} qp_span;

typedef enum qp_span_kernel {
    QP_SPAN_NONE,
    QP_SPAN_COPY,
    QP_SPAN_ADD,
    QP_SPAN_SUBTRACT,
    QP_SPAN_MULTIPLY,
    QP_SPAN_DIVIDE,
    QP_SPAN_MAXIMUM,
    QP_SPAN_MINIMUM,
    QP_SPAN_LEAKY,
    QP_SPAN_LOGISTIC,
    QP_SPAN_HARD_SWISH,
    QP_SPAN_TANH,
    QP_SPAN_ERF,
    QP_SPAN_GELU,
    QP_SPAN_GELU_BY_TANH,
    QP_SPAN_ABS,
    QP_SPAN_SQRT,
    QP_SPAN_SELECT,
    QP_SPAN_EQUAL,
    QP_SPAN_NOT_EQUAL,
    QP_SPAN_LESS,
    QP_SPAN_LESS_EQUAL,
    QP_SPAN_COUNT
} qp_span_kernel;

/* Running statistics, with one number in each array for each channel. */
typedef struct qp_channel_sums {
    float *low, *high, *sum, *squares, *nonzero;
} qp_channel_sums;

/* One byte of each code, as the left operand of a product of codes holds it. */
typedef struct qp_digit {
    int32_t offset; /* makes the codes count from 0 */
    int32_t shift, least_code;
    size_t size; /* of an element: 1 or 2 */
} qp_digit;

static inline int32_t qp_digit_of(const qp_digit *digit, int32_t code)
{
    return ((code + digit->offset) >> digit->shift & 0xff) + digit->least_code;
}

/* Turns the sums of an integer layer into its result: clamp(rescale(sums + carry + bias)). */
typedef struct qp_rescaling {
    float *sums;       /* overwritten by the result */
    bool are_integers; /* the sums are int32_t, and not floats that are whole numbers */
    int64_t *carry;    /* may be NULL */
    size_t rows, columns;
    const int32_t *bias, *mantissas, *exponents; /* for each column */
    const float *factors;                        /* the same multipliers, for QP_ROUNDS_ONCE */
    const int64_t
        *wide_bias; /* if set, it replaces `bias`, and the rounding is qp_rescale_wide's */
    qp_interval clamp;
    qp_rounding rounding;
} qp_rescaling;

/* out = clamp(rescale(a * b)), where these are whole numbers. */
typedef struct qp_scaled_product {
    const float *a, *b; /* `b` may be NULL for 1 */
    float *out;
    size_t count;
    qp_multiplier multiplier;
    qp_interval clamp;
    qp_rounding rounding;
} qp_scaled_product;

/* The integer sum of two tensors with different scales. */
typedef struct qp_scaled_sum {
    const float *a, *b;
    float *out;
    size_t count;
    int32_t a_factor, b_factor; /* a power of two, which is negative to subtract */
    qp_multiplier a_multiplier, b_multiplier, out_multiplier;
    qp_interval clamp;
} qp_scaled_sum;

/* Consecutive weights, which are finite floats at any alignment. Each becomes the code
 * clamp(round(weight / step)), with ties to even. */
typedef struct qp_weight_span {
    const char *weights;
    size_t count;
    const float *steps;
    size_t stride; /* 1 if each weight has a step, and 0 if the first serves them all */
    qp_interval codes;
    char *out;
    size_t out_size; /* 1 or 2 for the codes, 4 for code * step as a float, and 0 for nothing */
    float unit;      /* multiplies what is squared, so that no square overflows */
} qp_weight_span;

/* Sums of the squares of weights and of their errors. Weight i adds to sum i % QP_PARTIAL_SUMS. */
typedef struct qp_squares {
    float signal[QP_PARTIAL_SUMS], noise[QP_PARTIAL_SUMS];
} qp_squares;

typedef struct qp_simd {
    size_t lanes;
    qp_tiles floats;
    /* Copies rows, and pads each with zeros to whole vectors. */
    void (*copy_panel)(const float *from, size_t stride, size_t rows, size_t columns, float *to);
    void (*depthwise)(const qp_taps *taps);
    /* A tile's 16 pixels become 16 rows that lie `step` apart, and 16 such rows of products its 4
     * pixels of the result: see winograd.h. */
    void (*winograd_input)(const float *const *pixels, size_t channels, float *out, size_t step);
    void (*winograd_output)(const float *products, size_t step, size_t channels, const float *bias,
                            qp_interval clamp, float *const *pixels);
    void (*span[QP_SPAN_COUNT])(const qp_span *span);
    /* out = e^(in - the largest of them). Returns that largest one. */
    float (*exponentials)(const float *in, size_t count, float *out);
    double (*sum)(const float *values, size_t count);
    /* Both ends are NaN if a value is. */
    qp_interval (*extremes)(const float *values, size_t count);
    /* It returns the extremes too, unless an infinity makes them NaN. */
    qp_interval (*add_channel_sums)(const float *values, size_t rows, size_t channels,
                                    const qp_channel_sums *sums);
    /* Adds to a histogram of equal bins. Zeros go to the QP_SPARE_BINS counts after those. */
    void (*count_values)(const float *values, size_t count, qp_interval range, size_t bins,
                         uint32_t *counts);
    /* out = clamp(round(value / step)) * unit, with ties to even */
    void (*round)(const float *values, size_t count, float step, qp_interval clamp, float unit,
                  float *out);
    /* Raises peaks[i * stride] to the magnitude of weight i. A NaN counts as above infinity. */
    void (*raise_peaks)(const char *weights, size_t count, float *peaks, size_t stride);
    void (*round_weights)(const qp_weight_span *span, qp_squares *squares);
    /* out = clamp(round(value / step)), with ties away from zero, and 0 for NaN */
    void (*quantize)(const float *values, size_t count, float step, qp_interval clamp, float *out);
    void (*narrow)(const qp_digit *digit, const float *codes, size_t count, void *out);
    /* carry = (carry + sums) * 2^bits, where a first digit finds no carry yet */
    void (*carry_digit)(const qp_rescaling *rescaling, int bits, bool is_first);
    void (*rescale)(const qp_rescaling *rescaling);
    void (*multiply_scaled)(const qp_scaled_product *product);
    void (*add_scaled)(const qp_scaled_sum *sum);
} qp_simd;

extern const qp_simd qp_simd_portable, qp_simd_avx2, qp_simd_avx512;

/* The fastest set that this processor runs, and that the context allows. */
const qp_simd *qp_simd_choose(const qp_ctx *ctx);

/* Has this thread treat denormal numbers as zero, as TensorFlow does: they are a hundred times
 * slower. Returns the state for qp_restore_denormals. */
uint64_t qp_flush_denormals(void);
void qp_restore_denormals(uint64_t state);

#endif
