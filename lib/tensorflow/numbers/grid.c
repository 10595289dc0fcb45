#include "lib/tensorflow/numbers/grid.h"

#include "lib/tensorflow/numbers/kernels.h"

#include <math.h>

enum {
    MOST_PARTS = 16,
    LEAST_PART = 1 << 17, /* values; fewer are not worth a thread */
    LONGEST_SUM = 4096,   /* values whose squares are added in float32 */
};

/* A channel of zeroes needs a step too, and TensorFlow flushes subnormal ones. */
#define LEAST_STEP 0x1p-100f

typedef struct pass {
    const qp_grid *grid;
    const qp_kernels *kernels;
    const char *values;
    size_t count, parts;

    float *peaks; /* fitting: a row of channels for each part */
    qp_rounding how;
    char *out;
    double signal[MOST_PARTS], noise[MOST_PARTS];
} pass;

/* Values that one call of a kernel takes. */
typedef struct span {
    size_t start, count, channel, end;
} span;

static pass start_pass(const qp_grid *grid, const qp_value *tensor)
{
    size_t count = tensor->data.size / sizeof(float);
    size_t parts = count / (LEAST_PART + 8 * grid->channels);
    return (pass){ .grid = grid,
                   .kernels = qp_best_kernels(),
                   .values = tensor->data.data,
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
    if (s->count > s->end - s->start)
        s->count = s->end - s->start;
    if (s->count > LONGEST_SUM)
        s->count = LONGEST_SUM;
    return true;
}

qp_grid qp_grid_over(const qp_shape *shape, int first_axis, int axis_count, int bits)
{
    float most = (float)((1 << (bits - 1)) - 1);
    qp_grid grid = { .channels = 1, .run = 1, .least = -most, .most = most };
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
        p->kernels->peak(p->values + s.start * sizeof(float), s.count, peaks + s.channel,
                         p->how.stride);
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

bool qp_grid_fit(qp_ctx *ctx, qp_grid *grid, const qp_value *tensor)
{
    pass p = start_pass(grid, tensor);
    size_t cells = p.parts * grid->channels;
    p.peaks = qp_new_array(ctx, float, cells);
    qp_for_each(ctx, find_peaks, &p, p.parts);

    bool finite = true;
    grid->steps = qp_new_array(ctx, float, grid->channels);
    for (size_t i = 0; i < cells; i += grid->channels)
        p.kernels->peak((const char *)(p.peaks + i), grid->channels, grid->steps, 1);
    for (size_t i = 0; finite && i < grid->channels; i++) {
        finite = isfinite(grid->steps[i]);
        grid->steps[i] = finite ? step_for(grid->steps[i], grid->most) : 1;
    }
    qp_release(ctx, p.peaks, cells * sizeof(float));
    return finite;
}

float qp_grid_reach(const qp_grid *grid)
{
    float step = 0;
    qp_best_kernels()->peak((const char *)grid->steps, grid->channels, &step, 0);
    return step * grid->most;
}

static void round_part(void *argument, size_t part)
{
    pass *p = argument;
    qp_rounding how = p->how;
    qp_squares squares = { 0 };
    size_t size = qp_dtype_size(how.dtype), summed = 0;
    for (span s = before_part(p, part); next_span(p, &s);) {
        how.steps = p->grid->steps + s.channel;
        p->kernels->round(p->values + s.start * sizeof(float), s.count, &how,
                          p->out + s.start * size, &squares);
        summed += s.count;
        if (summed < LONGEST_SUM && s.start + s.count < s.end)
            continue;
        for (int lane = 0; lane < QP_LANES; lane++) {
            p->signal[part] += squares.signal[lane];
            p->noise[part] += squares.noise[lane];
        }
        squares = (qp_squares){ 0 };
        summed = 0;
    }
}

qp_rounded qp_grid_round(qp_ctx *ctx, const qp_grid *grid, const qp_value *tensor, qp_dtype dtype)
{
    pass p = start_pass(grid, tensor);
    size_t size = p.count * qp_dtype_size(dtype);
    p.out = qp_alloc_raw(ctx, size);
    p.how.least = grid->least;
    p.how.most = grid->most;
    p.how.unit = 1 / fmaxf(qp_grid_reach(grid), LEAST_STEP);
    p.how.dtype = dtype;
    qp_for_each(ctx, round_part, &p, p.parts);

    double signal = 0, noise = 0;
    for (size_t part = 0; part < p.parts; part++) {
        signal += p.signal[part];
        noise += p.noise[part];
    }
    double snr = noise > 0 ? fmax(10 * log10(signal / noise), 0) : QP_EXACT_SNR;
    return (qp_rounded){ { dtype, tensor->shape, { p.out, size } }, fmin(snr, QP_EXACT_SNR) };
}
