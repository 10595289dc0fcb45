#include "lib/measure/statistics/calibrate.h"

#include "lib/quantize/masks.h"

enum { SUMS_PER_CHANNEL = 5, MOST_CHANNELS = 1 << 17, TAIL_RUNS = 5 };
static const size_t NO_CHANNELS = SIZE_MAX;

/* What one thread has seen of a value. */
typedef struct extremes {
    qp_interval range;
    qp_interval in_run;                     /* over the steps of a loop so far */
    double low[TAIL_RUNS], high[TAIL_RUNS]; /* the sizes of the most extreme runs' extremes */
} extremes;

typedef struct calibrator {
    const qp_program *program;
    const qp_recipe *recipe;
    qp_calibration result;
    extremes *seen; /* by id: the pass's tally */
    size_t channel_runs, channel_count;
    size_t *first_channels; /* by id, or NO_CHANNELS */
    float *sums;            /* by part */
    qp_fault faults[QP_MOST_PARTS];
} calibrator;

/* The position of a run among `count` at even distances; `count` if it is none of them. */
static size_t position_among(const qp_samples *samples, size_t run, size_t count)
{
    size_t position = (run * count + samples->runs - 1) / samples->runs;
    return position < count && qp_run_at(samples, position, count) == run ? position : count;
}

static qp_channel_sums sums_of(const calibrator *c, size_t part, size_t first_channel)
{
    size_t n = c->channel_count;
    float *low = c->sums + part * SUMS_PER_CHANNEL * n + first_channel;
    return (qp_channel_sums){ low, low + n, low + 2 * n, low + 3 * n, low + 4 * n };
}

static void add_run(extremes *seen)
{
    seen->range = qp_interval_union(seen->range, seen->in_run);
    qp_keep_largest(seen->low, TAIL_RUNS, -seen->in_run.low);
    qp_keep_largest(seen->high, TAIL_RUNS, seen->in_run.high);
}

static void merge(void *user, const void *copy)
{
    const calibrator *c = user;
    const extremes *other = copy;
    for (size_t id = 0; id < c->program->ir->values.count; id++) {
        c->seen[id].range = qp_interval_union(c->seen[id].range, other[id].range);
        for (size_t place = 0; place < TAIL_RUNS; place++) {
            qp_keep_largest(c->seen[id].low, TAIL_RUNS, other[id].low[place]);
            qp_keep_largest(c->seen[id].high, TAIL_RUNS, other[id].high[place]);
        }
    }
}

static float share_of(const double *tail, size_t runs)
{
    double scale = qp_tail_scale(tail, runs < TAIL_RUNS ? runs : TAIL_RUNS);
    return tail[0] > 0 && isfinite(tail[0]) ? (float)(fmax(tail[0] - scale, tail[1]) / tail[0]) : 1;
}

/* Returns a value's extremes in one run, and adds to its channels' sums where those are wanted. */
static qp_interval measure(const calibrator *c, const qp_visit *visit, const qp_ir_value *value,
                           const float *data)
{
    const qp_simd *simd = c->program->ir->simd;
    if (c->recipe && c->recipe->values[value->id].is_masked)
        return qp_unmasked_extremes(data, value->count);
    if (c->first_channels[value->id] == NO_CHANNELS ||
        position_among(c->program->samples, visit->position, c->channel_runs) == c->channel_runs)
        return simd->extremes(data, value->count);
    qp_channel_sums sums = sums_of(c, visit->part, c->first_channels[value->id]);
    return simd->add_channel_sums(data, value->count / qp_ir_channels(value), qp_ir_channels(value),
                                  &sums);
}

static void observe(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    calibrator *c = user;
    if (!qp_ir_is_real(value))
        return;
    qp_interval found = measure(c, visit, value, data);
    if (!isfinite(found.low) || !isfinite(found.high)) {
        found = QP_UNBOUNDED;
        if (!c->faults[visit->part].op)
            c->faults[visit->part] = (qp_fault){ value->producer, .run = visit->position };
    }
    extremes *seen = (extremes *)visit->tally + value->id;
    seen->in_run = visit->step ? qp_interval_union(seen->in_run, found) : found;
    if (visit->step + 1 == qp_ir_repeats(value))
        add_run(seen);
}

/* A reshaped value has the statistics of its operand. */
static void make_room_for_channels(calibrator *c)
{
    const qp_ir *ir = c->program->ir;
    c->first_channels = qp_new_array(ir->ctx, size_t, ir->values.count);
    QP_EACH (each, ir->values) {
        const qp_ir_value *value = *each;
        bool is_wanted = c->channel_runs && qp_is_activation(value) &&
                         !c->recipe->values[value->id].is_masked &&
                         !qp_ir_made_by(value, QP_IR_RESHAPE) &&
                         c->channel_count + qp_ir_channels(value) <= MOST_CHANNELS;
        c->first_channels[value->id] = is_wanted ? c->channel_count : NO_CHANNELS;
        c->channel_count += is_wanted ? qp_ir_channels(value) : 0;
    }
    size_t parts = qp_part_count(c->program->samples->runs);
    c->sums = qp_new_array(ir->ctx, float, (parts * SUMS_PER_CHANNEL * c->channel_count));
}

/* The extremes include zero, as every range does. */
static qp_channel_statistics total_channels(const calibrator *c, const qp_ir_value *value)
{
    size_t n = qp_ir_channels(value);
    float *numbers = qp_new_array(c->program->ir->ctx, float, 4 * n);
    qp_channel_statistics s = { numbers, numbers + n, numbers + 2 * n, numbers + 3 * n };
    double count =
        (double)c->channel_runs * (double)value->count * qp_ir_repeats(value) / (double)n;
    for (size_t i = 0; i < n; i++) {
        double sum = 0, squares = 0, nonzero = 0;
        for (size_t part = 0; part < qp_part_count(c->program->samples->runs); part++) {
            qp_channel_sums own = sums_of(c, part, c->first_channels[value->id] + i);
            s.low[i] = *own.low < s.low[i] ? *own.low : s.low[i];
            s.high[i] = *own.high > s.high[i] ? *own.high : s.high[i];
            sum += *own.sum;
            squares += *own.squares;
            nonzero += *own.nonzero;
        }
        s.variance[i] = (float)fmax(squares / count - sum / count * (sum / count), 0);
        s.nonzero[i] = (float)(nonzero / count);
    }
    return s;
}

qp_calibration qp_calibrate(const qp_program *program, const qp_recipe *recipe, size_t channel_runs,
                            double progress_share)
{
    const qp_ir *ir = program->ir;
    size_t count = ir->values.count;
    calibrator c = { program, recipe, .seen = qp_new_array(ir->ctx, extremes, count),
                     .channel_runs = recipe ? channel_runs : 0 };
    for (size_t i = 0; i < count; i++)
        c.seen[i].range = QP_EMPTY_INTERVAL;
    make_room_for_channels(&c);
    qp_program_run(program, &(qp_pass){ program->samples->runs, observe, &c, "calibrating",
                                        .share = progress_share,
                                        .tally = { c.seen, count * sizeof *c.seen, merge } });

    c.result.ranges = qp_new_array(ir->ctx, qp_interval, count);
    c.result.channel_runs = c.channel_runs;
    c.result.channels = qp_new_array(ir->ctx, qp_channel_statistics, count);
    c.result.shares = qp_new_array(ir->ctx, qp_interval, count);
    for (size_t i = 0; i < count; i++) {
        c.result.ranges[i] = c.seen[i].range;
        c.result.shares[i] = (qp_interval){ share_of(c.seen[i].low, program->samples->runs),
                                            share_of(c.seen[i].high, program->samples->runs) };
    }
    qp_release(ir->ctx, c.seen, count * sizeof *c.seen);
    QP_EACH (value, ir->values)
        if (c.first_channels[(*value)->id] != NO_CHANNELS)
            c.result.channels[(*value)->id] = total_channels(&c, *value);
    qp_release(ir->ctx, c.sums,
               qp_part_count(program->samples->runs) * SUMS_PER_CHANNEL * c.channel_count *
                   sizeof(float));
    const qp_fault *first = qp_first_fault(program->samples, c.faults);
    c.result.first_non_finite = first ? *first : (qp_fault){ 0 };
    return c.result;
}

qp_calibration *qp_calibration_copy(const qp_ir *ir, const qp_calibration *original)
{
    qp_calibration *c = qp_clone(ir->ctx, *original);
    size_t count = ir->values.count;
    c->ranges = qp_duplicate(ir->ctx, c->ranges, count * sizeof *c->ranges);
    c->shares = qp_duplicate(ir->ctx, c->shares, count * sizeof *c->shares);
    c->channels = qp_duplicate(ir->ctx, c->channels, count * sizeof *c->channels);
    return c;
}
