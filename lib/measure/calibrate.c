#include "lib/measure/calibrate.h"

#include "lib/quantize/masks.h"

enum { SUMS_PER_CHANNEL = 5, MOST_CHANNELS = 1 << 17, TAIL_RUNS = 5 };
static const size_t NO_CHANNELS = SIZE_MAX;

/* The sizes of the most extreme runs' extremes. */
typedef struct tails {
    double low[TAIL_RUNS], high[TAIL_RUNS];
} tails;

typedef struct calibrator {
    const qp_program *program;
    const qp_recipe *recipe;
    qp_calibration result;
    qp_interval *ranges; /* by thread and id */
    tails *tails;        /* likewise */
    qp_interval *in_run; /* likewise: over the steps of a loop so far */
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

static void add_extremes(const calibrator *c, size_t index, qp_interval found)
{
    c->ranges[index] = qp_interval_union(c->ranges[index], found);
    qp_keep_largest(c->tails[index].low, TAIL_RUNS, -found.low);
    qp_keep_largest(c->tails[index].high, TAIL_RUNS, found.high);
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
    const qp_ir *ir = c->program->ir;
    if (!qp_ir_is_real(value))
        return;
    qp_interval found = measure(c, visit, value, data);
    if (!isfinite(found.low) || !isfinite(found.high)) {
        found = QP_UNBOUNDED;
        if (!c->faults[visit->part].op)
            c->faults[visit->part] = (qp_fault){ value->producer, .run = visit->position };
    }
    size_t index = visit->thread * ir->values.count + value->id;
    c->in_run[index] = visit->step ? qp_interval_union(c->in_run[index], found) : found;
    if (visit->step + 1 == qp_ir_repeats(value))
        add_extremes(c, index, c->in_run[index]);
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
    calibrator c = { program,
                     recipe,
                     .ranges = qp_new_array(ir->ctx, qp_interval, program->thread_count * count),
                     .tails = qp_new_array(ir->ctx, tails, program->thread_count * count),
                     .in_run = qp_new_array(ir->ctx, qp_interval, program->thread_count * count),
                     .channel_runs = recipe ? channel_runs : 0 };
    for (size_t i = 0; i < program->thread_count * count; i++)
        c.ranges[i] = QP_EMPTY_INTERVAL;
    make_room_for_channels(&c);
    qp_program_run(program, &(qp_pass){ program->samples->runs, observe, &c, "calibrating",
                                        .share = progress_share });

    c.result.ranges = c.ranges;
    c.result.channel_runs = c.channel_runs;
    c.result.channels = qp_new_array(ir->ctx, qp_channel_statistics, count);
    for (size_t i = count; i < program->thread_count * count; i++) {
        c.ranges[i % count] = qp_interval_union(c.ranges[i % count], c.ranges[i]);
        for (size_t place = 0; place < TAIL_RUNS; place++) {
            qp_keep_largest(c.tails[i % count].low, TAIL_RUNS, c.tails[i].low[place]);
            qp_keep_largest(c.tails[i % count].high, TAIL_RUNS, c.tails[i].high[place]);
        }
    }
    c.result.shares = qp_new_array(ir->ctx, qp_interval, count);
    for (size_t i = 0; i < count; i++)
        c.result.shares[i] = (qp_interval){ share_of(c.tails[i].low, program->samples->runs),
                                            share_of(c.tails[i].high, program->samples->runs) };
    qp_release(ir->ctx, c.tails, program->thread_count * count * sizeof *c.tails);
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
