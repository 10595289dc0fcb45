#include "lib/measure/statistics/distributions.h"

#include "lib/quantize/ranges.h"

enum {
    LEAST_BINS = 64,
    MOST_BINS = 2048,
    BINS_OF_ALL_VALUES = 1 << 20,
    MOST_LOGITS = 1 << 17,
    LEAST_RUNS = 16
};

typedef struct survey {
    const qp_ir *ir;
    qp_distributions result;
    uint32_t *counts; /* of all values: the pass's tally */
    size_t count_total;
} survey;

static void observe(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    const survey *s = user;
    const qp_distribution *d = &s->result.of[value->id];
    if (!d->bins)
        return;
    qp_interval found = s->ir->simd->extremes(data, value->count),
                *in_run = &d->extremes[visit->position];
    *in_run = visit->step ? qp_interval_union(*in_run, found) : found;
    s->ir->simd->count_values(data, value->count, d->span, d->bins,
                              (uint32_t *)visit->tally + (d->counts - s->counts));
    size_t length = qp_ir_channels(value), rows = value->count / length;
    for (size_t i = 0; i < d->rows_per_run; i++)
        memcpy(d->rows + (visit->position * d->rows_per_run + i) * length,
               (const float *)data + (i * rows / d->rows_per_run + visit->position) % rows * length,
               length * sizeof(float));
}

static void merge(void *user, const void *copy)
{
    const survey *s = user;
    for (size_t i = 0; i < s->count_total; i++)
        s->counts[i] += ((const uint32_t *)copy)[i];
}

static bool has_own_range(const qp_recipe *recipe, const qp_ir_value *value, qp_interval extremes)
{
    return qp_has_measured_range(recipe, value) && !qp_range_inherited_from(recipe, value) &&
           (double)extremes.high - extremes.low > 1e-30 && isfinite(extremes.high - extremes.low);
}

static size_t rows_to_keep(const qp_recipe *recipe, const qp_ir_value *value, size_t runs)
{
    if (value->readers != 1 || value->is_output ||
        recipe->readers[value->id].items[0]->code != QP_IR_SOFTMAX)
        return 0;
    size_t length = qp_ir_channels(value), rows = MOST_LOGITS / length / runs;
    return rows == 0 ? 1 : rows < value->count / length ? rows : value->count / length;
}

qp_distributions qp_measure_distributions(const qp_program *program, const qp_recipe *recipe,
                                          const qp_interval *extremes, double progress_share)
{
    const uint64_t most_multiply_adds = 4000000000;
    const qp_ir *ir = program->ir;
    /* Each value has a histogram and each run's extremes, so many values mean fewer of both. */
    size_t most = BINS_OF_ALL_VALUES / ir->values.count,
           most_runs = most > LEAST_RUNS ? most : LEAST_RUNS;
    size_t runs = qp_runs_within(program->samples, program->work, most_multiply_adds, LEAST_RUNS);
    runs = runs < most_runs ? runs : most_runs;
    size_t bins = most > MOST_BINS ? MOST_BINS : most < LEAST_BINS ? LEAST_BINS : most;
    survey s = { ir, .result = { runs, qp_new_array(ir->ctx, qp_distribution, ir->values.count) } };
    QP_EACH (value, ir->values)
        if (has_own_range(recipe, *value, extremes[(*value)->id]))
            s.count_total += bins + QP_SPARE_BINS;
    uint32_t *counts = s.counts = qp_new_array(ir->ctx, uint32_t, s.count_total);
    QP_EACH (each, ir->values) {
        const qp_ir_value *value = *each;
        if (!has_own_range(recipe, value, extremes[value->id]))
            continue;
        size_t rows = rows_to_keep(recipe, value, runs);
        s.result.of[value->id] =
            (qp_distribution){ bins,
                               extremes[value->id],
                               counts,
                               qp_new_array(ir->ctx, qp_interval, runs),
                               qp_new_array(ir->ctx, float, (runs * rows * qp_ir_channels(value))),
                               rows };
        counts += bins + QP_SPARE_BINS;
    }
    qp_program_run(program,
                   &(qp_pass){ runs, observe, &s, "tuning", .share = progress_share,
                               .tally = { s.counts, s.count_total * sizeof *s.counts, merge } });
    return s.result;
}
