#include "lib/tune/search.h"

#include "lib/tune/raise.h"

enum { WIDE, FLOAT, LEVELS };
static const char *const formats[LEVELS] = { "w8a16", "float" };

/* The tensors that are raised to one format: the first `count`, or every op if that is past the
 * last.
 */
typedef struct level {
    qp_harms ranking;
    size_t count;
} level;

typedef struct search {
    const qp_source_model *model;
    const qp_quantized *start;
    double least_snr;
    level levels[LEVELS];
} search;

static qp_str precision_of(const search *s)
{
    qp_ctx *ctx = s->model->recipe->ir->ctx;
    qp_str precision = s->start->precision;
    for (int i = 0; i < LEVELS; i++) {
        const level *l = &s->levels[i];
        if (l->count > l->ranking.count)
            precision = qp_raise_all(ctx, precision, formats[i]);
        else if (l->count)
            precision =
                qp_raise_precision(&s->start->recipe, precision,
                                   (qp_harms){ l->ranking.items, l->count, l->count }, formats[i]);
    }
    return precision;
}

static bool suffices(const search *s)
{
    qp_quantized trial = qp_make_file(s->model, precision_of(s), 0.08);
    qp_lowered_release(&trial.lowered);
    return trial.accuracy.snr_db >= s->least_snr;
}

/* Raising all is known to suffice. Few usually do, so the count doubles before it is halved. */
static void shorten(search *s, level *l, size_t least)
{
    size_t enough = l->ranking.count + 1;
    for (bool has_bound = false; least < enough;) {
        l->count = has_bound ? (least + enough) / 2 : least > 1 ? 2 * least - 2 : least;
        l->count = l->count < enough ? l->count : enough - 1;
        if (suffices(s)) {
            enough = l->count;
            has_bound = true;
        } else {
            least = l->count + 1;
        }
    }
    l->count = enough;
}

/* Tries to do without each raised tensor. The last one is known to be needed, or shorten would have
 * left it out. */
static void drop_needless(search *s, level *l, size_t most_trials)
{
    qp_harm *items = l->ranking.items;
    for (size_t i = l->count; l->count <= l->ranking.count && i > 1 && most_trials > 0;
         i--, most_trials--) {
        qp_harm tried = items[i - 2];
        items[i - 2] = items[--l->count];
        items[l->count] = tried;
        l->count += !suffices(s);
    }
}

qp_str qp_search_precision(const qp_source_model *model, qp_quantized *start, double least_snr)
{
    /* Budgets are in multiply-adds. */
    const uint64_t ranking_budget = 200000000000, trial_budget = 20000000000, most_trials = 24;
    search s = { model, start, least_snr, { { { 0 }, 0 } } };
    level *wide = &s.levels[WIDE], *real = &s.levels[FLOAT];
    qp_explain_file(start, model->samples, ranking_budget, 0.1);
    *wide = (level){ start->harms, start->harms.count + 1 };

    qp_quantized widest = qp_make_file(model, precision_of(&s), 0.08);
    bool needs_float = !(widest.accuracy.snr_db >= least_snr);
    if (needs_float) {
        qp_explain_file(&widest, model->samples, ranking_budget, 0.1);
        *real = (level){ widest.harms, widest.harms.count + 1 };
    }
    qp_lowered_release(&widest.lowered);
    if (needs_float && !suffices(&s))
        return precision_of(&s);

    uint64_t work = 1;
    QP_EACH (op, model->recipe->ir->ops)
        work += qp_ir_work(*op) * start->calibration->reference.runs;
    size_t trials = (size_t)(trial_budget / work < most_trials ? trial_budget / work : most_trials);
    if (needs_float) {
        shorten(&s, real, 1);
        drop_needless(&s, real, trials);
    }
    shorten(&s, wide, !needs_float);
    drop_needless(&s, wide, trials);
    return precision_of(&s);
}
