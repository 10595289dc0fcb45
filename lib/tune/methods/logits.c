#include "lib/tune/methods/logits.h"

#include "lib/ir/families/reductions.h"

typedef struct search {
    qp_ctx *ctx;
    const float *logits;
    float *probabilities, *row;
    size_t rows, classes;
    double sensitivity; /* the squared norm of the softmax's Jacobian, over all rows */
} search;

static double error_of(const search *s, qp_interval range)
{
    const double clipping_weight = 4;
    double error = 0, step = (range.high - range.low) / 255;
    for (size_t first = 0; first < s->rows * s->classes; first += s->classes) {
        bool is_clipped = false;
        for (size_t c = 0; c < s->classes; c++) {
            s->row[c] = qp_clamp(s->logits[first + c], range);
            is_clipped |= s->row[c] != s->logits[first + c];
        }
        if (!is_clipped)
            continue;
        qp_softmax_row(qp_simd_choose(s->ctx), s->row, s->classes, s->row);
        for (size_t c = 0; c < s->classes; c++)
            error += (s->row[c] - s->probabilities[first + c]) *
                     (s->row[c] - s->probabilities[first + c]);
    }
    qp_spend(s->ctx, s->rows * s->classes);
    return clipping_weight * error + step * step / 12 * s->sensitivity;
}

/* The Jacobian is diag(p) - p p^T. */
static double sensitivity_of(const float *p, size_t classes)
{
    double squares = 0, cubes = 0;
    for (size_t c = 0; c < classes; c++) {
        squares += (double)p[c] * p[c];
        cubes += (double)p[c] * p[c] * p[c];
    }
    return fmax(squares - 2 * cubes + squares * squares, 0);
}

/* Moves `end`, which is one end of `range`, towards zero for as long as that helps. */
static void narrow_end(const search *s, qp_interval *range, float *end)
{
    enum { MOST_STEPS = 40 };
    double least = error_of(s, *range);
    float best = *end;
    for (int i = 0; i < MOST_STEPS; i++) {
        *end *= 0.88F;
        double error = error_of(s, *range);
        if (error > 1.5 * least)
            break;
        best = error < least ? *end : best;
        least = fmin(error, least);
    }
    *end = best;
}

/* A new row whose two largest logits both pass the upper end becomes a tie, with a squared error of
 * a half. The share of such rows is taken from a power law through the largest runners-up (Hill's
 * estimator). Returns the upper end, from the range's own up, with the least expected error. */
static float end_for_ties(const search *s, qp_interval range)
{
    enum { TAIL = 8, MOST_STEPS = 16 };
    double tail[TAIL + 1] = { 0 }, logarithms = 0, least = INFINITY;
    for (size_t first = 0; first < s->rows * s->classes; first += s->classes) {
        double top[2] = { 0 };
        for (size_t c = 0; c < s->classes; c++)
            qp_keep_largest(top, 2, s->logits[first + c]);
        qp_keep_largest(tail, TAIL + 1, top[1]);
    }
    if (s->rows < 4 * TAIL || tail[TAIL] == 0)
        return range.high;
    for (size_t i = 0; i < TAIL; i++)
        logarithms += log(tail[i] / tail[TAIL]);
    float best = range.high, end = range.high;
    for (int i = 0; i < MOST_STEPS && isfinite(end); i++) {
        double step = (end - range.low) / 255;
        double ties = TAIL * pow(tail[TAIL] / end, TAIL / logarithms);
        double error = ties / 2 + step * step / 12 * s->sensitivity;
        best = error < least ? end : best;
        least = fmin(error, least);
        end *= 1.1F;
    }
    return best;
}

qp_interval qp_narrow_logits(qp_ctx *ctx, const qp_ir_value *logits, const qp_distribution *d,
                             size_t runs, qp_interval range)
{
    search s = { ctx, d->rows, .rows = runs * d->rows_per_run, .classes = qp_ir_channels(logits) };
    size_t size = (s.rows + 1) * s.classes * sizeof(float);
    s.probabilities = qp_alloc_raw(ctx, size);
    s.row = s.probabilities + s.rows * s.classes;
    for (size_t first = 0; first < s.rows * s.classes; first += s.classes) {
        qp_softmax_row(qp_simd_choose(ctx), s.logits + first, s.classes, s.probabilities + first);
        s.sensitivity += sensitivity_of(s.probabilities + first, s.classes);
    }
    qp_interval narrow = range;
    for (int round = 0; round < 2; round++) {
        narrow_end(&s, &narrow, &narrow.low);
        narrow_end(&s, &narrow, &narrow.high);
    }
    qp_release(ctx, s.probabilities, size);
    /* Only the rows with a close call say where the ends belong, and few runs have few of those. */
    float room = 1 + 16 / (float)runs;
    narrow =
        (qp_interval){ fmaxf(narrow.low * room, range.low), fminf(narrow.high * room, range.high) };
    return (qp_interval){ narrow.low, end_for_ties(&s, narrow) };
}
