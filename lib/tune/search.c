#include "lib/tune/search.h"

#include "lib/tune/raise.h"

enum { TO_INT16, TO_FLOAT, LEVELS };
static const char *const formats[LEVELS] = { "w8a16", "float" };

/* The first `count` tensors of the ranking are raised to one format. A count past its end stands
 * for every op. */
typedef struct level {
    qp_harms ranking;
    size_t count;
} level;

typedef struct search {
    const qp_calibrated_model *model;
    const qp_candidate *start;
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
    qp_candidate trial = qp_make_candidate(s->model, precision_of(s), 0.08);
    qp_lowered_release(&trial.lowered);
    return trial.accuracy.snr_db >= s->least_snr;
}

/* Sets the smallest count from `least` that suffices, given that raising every op does. Few tensors
 * usually do, so the count doubles until it suffices, and only then is bisected. */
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

qp_str qp_search_precision(const qp_calibrated_model *model, qp_candidate *start, double least_snr)
{
    const uint64_t ranking_multiply_adds = 200000000000, trial_multiply_adds = 20000000000,
                   most_trials = 24;
    search s = { model, start, least_snr, { { { 0 }, 0 } } };
    level *to_int16 = &s.levels[TO_INT16], *to_float = &s.levels[TO_FLOAT];
    qp_rank_tensors(start, model->samples, ranking_multiply_adds, 0.1);
    *to_int16 = (level){ start->harms, start->harms.count + 1 };

    qp_candidate all_int16 = qp_make_candidate(model, precision_of(&s), 0.08);
    bool needs_float = !(all_int16.accuracy.snr_db >= least_snr);
    if (needs_float) {
        qp_rank_tensors(&all_int16, model->samples, ranking_multiply_adds, 0.1);
        *to_float = (level){ all_int16.harms, all_int16.harms.count + 1 };
    }
    qp_lowered_release(&all_int16.lowered);
    if (needs_float && !suffices(&s))
        return precision_of(&s);

    uint64_t work = 1;
    QP_EACH (op, model->recipe->ir->ops)
        work += qp_ir_work(*op) * start->calibration->reference.runs;
    size_t trials = (size_t)(trial_multiply_adds / work < most_trials ? trial_multiply_adds / work
                                                                      : most_trials);
    if (needs_float) {
        shorten(&s, to_float, 1);
        drop_needless(&s, to_float, trials);
    }
    shorten(&s, to_int16, !needs_float);
    drop_needless(&s, to_int16, trials);
    return precision_of(&s);
}
