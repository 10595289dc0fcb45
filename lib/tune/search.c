#include "lib/tune/search.h"

#include "lib/options/table.h"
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
    qp_goal goal;
    level levels[LEVELS];
    qp_strs float_ends; /* their keys */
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
    return qp_raise_ends(ctx, precision, s->float_ends);
}

static bool suffices(const search *s)
{
    qp_candidate trial = qp_make_candidate(s->model, precision_of(s), s->goal, 0.08);
    qp_candidate_release(&trial);
    return qp_reaches(&trial, s->goal);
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

static void list_real_ends(search *s, qp_ir_ports ports)
{
    QP_EACH (port, ports)
        if (qp_ir_is_real(port->value))
            qp_push(s->model->recipe->ir->ctx, &s->float_ends, port->key);
}

/* With every op in float, finds the ends that must be float too. Returns whether that suffices. */
static bool choose_float_ends(search *s)
{
    enum { MOST_TRIALS = 16 };
    s->float_ends.count = 0;
    if (suffices(s))
        return true;
    if (qp_option_was_given(s->model->recipe->options, "io"))
        return false;
    list_real_ends(s, s->model->recipe->ir->inputs);
    list_real_ends(s, s->model->recipe->ir->outputs);
    if (!suffices(s))
        return false;
    qp_str *keys = s->float_ends.items;
    for (size_t i = s->float_ends.count, trials = 0; i-- > 0 && trials < MOST_TRIALS; trials++) {
        qp_str tried = keys[i];
        keys[i] = keys[--s->float_ends.count];
        keys[s->float_ends.count] = tried;
        s->float_ends.count += !suffices(s);
    }
    return true;
}

static level raise_everything(const search *s, const qp_candidate *candidate)
{
    qp_harms ranking = qp_rank_tensors(candidate, (qp_ranking){ s->goal, 200000000000, 64, 0.1 });
    return (level){ ranking, ranking.count + 1 };
}

qp_str qp_search_precision(const qp_calibrated_model *model, const qp_candidate *start, qp_goal aim,
                           qp_goal least)
{
    const uint64_t trial_multiply_adds = 20000000000, most_trials = 24;
    search s = { model, start, .goal = aim };
    level *to_int16 = &s.levels[TO_INT16], *to_float = &s.levels[TO_FLOAT];
    *to_int16 = raise_everything(&s, start);

    qp_candidate all_int16 = qp_make_candidate(model, precision_of(&s), aim, 0.08);
    bool needs_float = !qp_reaches(&all_int16, aim);
    if (needs_float)
        *to_float = raise_everything(&s, &all_int16);
    qp_candidate_release(&all_int16);
    if (needs_float && !choose_float_ends(&s)) {
        s.goal = least;
        if (!(least.r2 < aim.r2) || !choose_float_ends(&s))
            return precision_of(&s);
    }

    uint64_t work = 1;
    QP_EACH (op, model->recipe->ir->ops)
        work += qp_ir_work(*op) * model->reference->split.measured.runs;
    size_t trials = (size_t)(trial_multiply_adds / work < most_trials ? trial_multiply_adds / work
                                                                      : most_trials);
    if (needs_float) {
        shorten(&s, to_float, s.goal.r2 < aim.r2 ? 0 : 1);
        drop_needless(&s, to_float, trials);
    }
    shorten(&s, to_int16, !needs_float);
    drop_needless(&s, to_int16, trials);
    return precision_of(&s);
}
