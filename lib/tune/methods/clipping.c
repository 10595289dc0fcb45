#include "lib/tune/methods/clipping.h"

enum { STEPS = 128, OUTER_STEPS = 128, CHOICES = STEPS + OUTER_STEPS + 1, TAIL_RUNS = 8 };

/* A clipped value errs the same way each time, and large values tend to be those that matter. */
static const double CLIPPING_WEIGHT = 8;
/* A range may pass the extremes by MOST_ROOM / (runs + 1) of them: 82% for 16 runs, 11% for 128. */
static const double MOST_ROOM = 14;

/* One end of a range, as magnitudes. Choice i puts it at i / STEPS of the extreme. */
typedef struct end {
    double extreme;
    double errors[CHOICES]; /* the squared error of clipping there, in one run */
} end;

static double bound_at(const end *e, int choice)
{
    return e->extreme * choice / STEPS;
}

/* Of the runs' extremes. `sign` is 1 for the upper end and -1 for the lower. */
static double tail_scale(const qp_distribution *d, size_t runs, int sign, double *largest)
{
    double top[TAIL_RUNS] = { 0 };
    for (size_t run = 0; run < runs; run++)
        qp_keep_largest(top, TAIL_RUNS, sign > 0 ? d->extremes[run].high : -d->extremes[run].low);
    *largest = top[0];
    double excess = qp_tail_scale(top, runs < TAIL_RUNS ? runs : TAIL_RUNS);
    return runs > 2 ? excess : fmax(excess, top[0] / 8);
}

static void add_clipping(end *e, const qp_distribution *d, size_t runs, int sign)
{
    double width = ((double)d->span.high - d->span.low) / (double)d->bins, count = 0, sum = 0,
           squares = 0;
    size_t taken = 0;
    for (int choice = STEPS - 1; choice >= 0; choice--) {
        double bound = bound_at(e, choice);
        for (; taken < d->bins; taken++) {
            size_t bin = sign > 0 ? d->bins - 1 - taken : taken;
            double x = sign * (d->span.low + ((double)bin + 0.5) * width);
            if (x <= bound)
                break;
            count += d->counts[bin];
            sum += d->counts[bin] * x;
            squares += d->counts[bin] * x * x;
        }
        e->errors[choice] =
            CLIPPING_WEIGHT * (squares - 2 * bound * sum + bound * bound * count) / (double)runs;
    }
}

static end measure_end(const qp_ir_value *value, const qp_distribution *d, size_t runs, int sign)
{
    end e = { fmax(sign > 0 ? d->span.high : -d->span.low, 0), { 0 } };
    qp_interval clamp = value->producer ? value->producer->clamp : QP_UNBOUNDED;
    double widest = e.extreme * (1 + MOST_ROOM / (double)(runs + 1));
    double largest, tail = tail_scale(d, runs, sign, &largest);
    double most = sign > 0 ? clamp.high : -clamp.low;
    add_clipping(&e, d, runs, sign);
    for (int choice = 0; choice < CHOICES; choice++) {
        double bound = bound_at(&e, choice), short_by = largest - bound;
        /* One new run in `runs` + 1 passes the largest, by an exponential amount. */
        double excess = short_by >= 0 ? short_by * short_by + 2 * short_by * tail + 2 * tail * tail
                        : tail > 0    ? 2 * tail * tail * exp(short_by / tail)
                                      : 0;
        e.errors[choice] += bound < most ? excess / (double)(runs + 1) : 0;
        /* An input may lie on its grid exactly, as pixels do, and is never narrowed. */
        if (bound > fmax(fmin(most, widest), e.extreme) || (!value->producer && choice < STEPS))
            e.errors[choice] = INFINITY;
    }
    return e;
}

/* `rounded` counts the elements of one run that are not zero, each of which errs by step^2 / 12. */
static int best_choice(const end *e, double other_bound, double rounded)
{
    int best = STEPS;
    double least = INFINITY;
    for (int choice = 1; choice < CHOICES && e->extreme > 0; choice++) {
        double step = (bound_at(e, choice) + other_bound) / 255;
        double error = e->errors[choice] + rounded * step * step / 12;
        if (error < least) {
            least = error;
            best = choice;
        }
    }
    return best;
}

qp_interval qp_range_of_least_error(qp_ctx *ctx, const qp_ir_value *value, const qp_distribution *d,
                                    size_t runs)
{
    double rounded = 0;
    for (size_t bin = 0; bin < d->bins; bin++)
        rounded += d->counts[bin] / (double)runs;
    end below = measure_end(value, d, runs, -1), above = measure_end(value, d, runs, 1);
    double low = below.extreme, high = above.extreme;
    for (int round = 0; round < 3; round++) {
        high = bound_at(&above, best_choice(&above, low, rounded));
        low = bound_at(&below, best_choice(&below, high, rounded));
    }
    qp_spend(ctx, 4 * d->bins + runs);
    return isfinite((float)(high + low)) ? (qp_interval){ (float)-low, (float)high } : d->span;
}
