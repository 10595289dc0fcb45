#include "lib/quantize/rounding.h"

#include <sys/param.h>

#include "lib/kernels/simd.h"

enum {
    MOST_PARTS = 16,
    LEAST_PART = 1 << 17, /* values; fewer are not worth a thread */
    LONGEST_SUM = 4096,   /* values whose squares are added in float32 */
};

/* A channel of zeroes needs a step too, and TensorFlow flushes subnormal ones. */
#define LEAST_STEP 0x1p-100f

typedef struct pass {
    const qp_grid *grid;
    const qp_simd *simd;
    const char *values;
    size_t count, parts;

    float *peaks; /* fitting: a row of channels for each part */
    qp_weight_span how;
    double signal[MOST_PARTS], noise[MOST_PARTS];
} pass;

/* Values that one call of a kernel takes. */
typedef struct span {
    size_t start, count, channel, end;
} span;

static pass start_pass(const qp_ctx *ctx, const qp_grid *grid, qp_str weights)
{
    size_t count = weights.size / sizeof(float);
    size_t parts = count / (LEAST_PART + 8 * grid->channels);
    return (pass){ .grid = grid,
                   .simd = qp_simd_choose(ctx),
                   .values = weights.data,
                   .count = count,
                   .parts = parts >= MOST_PARTS ? MOST_PARTS : parts + !parts,
                   .how = { .stride = grid->run == 1 } };
}

static span before_part(const pass *p, size_t part)
{
    return (span){ .start = p->count * part / p->parts, .end = p->count * (part + 1) / p->parts };
}

static bool next_span(const pass *p, span *s)
{
    const qp_grid *grid = p->grid;
    s->start += s->count;
    if (s->start == s->end)
        return false;
    s->channel = s->start / grid->run % grid->channels;
    s->count = p->how.stride ? grid->channels - s->channel : grid->run - s->start % grid->run;
    s->count = MIN(s->count, MIN(s->end - s->start, (size_t)LONGEST_SUM));
    return true;
}

qp_grid qp_grid_over(const qp_shape *shape, int first_axis, int axis_count, int bits)
{
    float most = qp_largest_code(bits);
    qp_grid grid = { .channels = 1, .run = 1, .codes = { -most, most } };
    for (int axis = first_axis; axis < shape->rank; axis++)
        *(axis < first_axis + axis_count ? &grid.channels : &grid.run) *= (size_t)shape->dims[axis];
    if (grid.channels <= 1 || grid.run == 0) {
        grid.channels = 1;
        grid.run = SIZE_MAX;
    }
    return grid;
}

static void find_peaks(void *argument, size_t part)
{
    const pass *p = argument;
    float *peaks = p->peaks + part * p->grid->channels;
    for (span s = before_part(p, part); next_span(p, &s);)
        p->simd->raise_peaks(p->values + s.start * sizeof(float), s.count, peaks + s.channel,
                             p->how.stride);
}

float *qp_grid_peaks(qp_ctx *ctx, const qp_grid *grid, qp_str weights)
{
    pass p = start_pass(ctx, grid, weights);
    size_t cells = p.parts * grid->channels;
    p.peaks = qp_new_array(ctx, float, cells);
    qp_for_each(ctx, find_peaks, &p, p.parts);
    float *peaks = qp_new_array(ctx, float, grid->channels);
    for (size_t i = 0; i < cells; i += grid->channels)
        p.simd->raise_peaks((const char *)(p.peaks + i), grid->channels, peaks, 1);
    qp_release(ctx, p.peaks, cells * sizeof(float));
    return peaks;
}

/* A step keeps 16 significant bits. Its multiples by an int8 are then exact, so a tensor that is
 * on its grid gets the same grid again. */
static float step_for(float peak, float most)
{
    int exponent;
    float fraction = frexpf(fmaxf(peak / most, LEAST_STEP), &exponent);
    float step = ldexpf(ceilf(fraction * 0x1p16f), exponent - 16);
    return isfinite(step * most) ? step : ldexpf(ceilf(fraction * 0x1p16f) - 2, exponent - 16);
}

bool qp_grid_fit(qp_ctx *ctx, qp_grid *grid, qp_str weights)
{
    bool finite = true;
    grid->steps = qp_grid_peaks(ctx, grid, weights);
    for (size_t i = 0; finite && i < grid->channels; i++) {
        finite = isfinite(grid->steps[i]);
        grid->steps[i] = finite ? step_for(grid->steps[i], grid->codes.high) : 1;
    }
    return finite;
}

float qp_grid_reach(const qp_grid *grid)
{
    return qp_simd_portable.extremes(grid->steps, grid->channels).high * grid->codes.high;
}

float qp_least_step_for_bias(double bias, double operand_step, int operand_bits)
{
    /* With int8, the products need most of the 32-bit accumulator. That of int16 is wider, but the
     * runtime takes a multiplier below 2^-32 for zero, which would drop the bias. */
    double most_steps = operand_bits == 16 ? 0x1p32 : 0x1p30;
    return (float)fmin(fabs(bias) / (operand_step * most_steps), 0x1p100);
}

static void round_part(void *argument, size_t part)
{
    pass *p = argument;
    qp_weight_span how = p->how;
    qp_squares squares = { 0 };
    size_t summed = 0;
    for (span s = before_part(p, part); next_span(p, &s);) {
        how.weights = p->values + s.start * sizeof(float);
        how.count = s.count;
        how.steps = p->grid->steps + s.channel;
        how.out = p->how.out + s.start * how.out_size;
        p->simd->round_weights(&how, &squares);
        summed += s.count;
        if (summed < LONGEST_SUM && s.start + s.count < s.end)
            continue;
        for (int lane = 0; lane < QP_PARTIAL_SUMS; lane++) {
            p->signal[part] += squares.signal[lane];
            p->noise[part] += squares.noise[lane];
        }
        squares = (qp_squares){ 0 };
        summed = 0;
    }
}

qp_rounded qp_grid_round(qp_ctx *ctx, const qp_grid *grid, qp_str weights, qp_dtype dtype)
{
    pass p = start_pass(ctx, grid, weights);
    p.how.codes = grid->codes;
    p.how.unit = 1 / fmaxf(qp_grid_reach(grid), LEAST_STEP);
    p.how.out_size = qp_dtype_size(dtype);
    p.how.out = qp_alloc_raw(ctx, p.count * p.how.out_size);
    qp_for_each(ctx, round_part, &p, p.parts);

    double signal = 0, noise = 0;
    for (size_t part = 0; part < p.parts; part++) {
        signal += p.signal[part];
        noise += p.noise[part];
    }
    double snr = noise > 0 ? fmax(10 * log10(signal / noise), 0) : QP_EXACT_SNR;
    return (qp_rounded){ p.how.out, fmin(snr, QP_EXACT_SNR) };
}
