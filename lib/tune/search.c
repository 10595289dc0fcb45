#include "lib/tune/search.h"

#include "lib/options/table.h"
#include "lib/tune/raise.h"

enum { TO_INT16, TO_FLOAT, FLOAT_ENDS, LEVELS };
static const char *const formats[FLOAT_ENDS] = { "w8a16", "float" };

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
    qp_candidate best;   /* the last that sufficed; it has no `reference` if none has */
    double last_noise;   /* of the last trial */
    size_t spare_trials; /* those that may still be spent on raising less than `best` does */
} search;

static qp_str precision_of(const search *s)
{
    qp_ctx *ctx = s->model->recipe->ir->ctx;
    qp_str precision = s->start->precision;
    for (int i = 0; i < LEVELS; i++) {
        const level *l = &s->levels[i];
        qp_harms head = { l->ranking.items, l->count, l->count };
        if (i == FLOAT_ENDS)
            precision = qp_raise_ends(ctx, precision, head);
        else if (l->count > l->ranking.count)
            precision = qp_raise_all(ctx, precision, formats[i]);
        else if (l->count)
            precision = qp_raise_precision(&s->start->recipe, precision, head, formats[i]);
    }
    return precision;
}

/* As a multiple of the noise that the goal allows. */
static double noise_of(double margin)
{
    return pow(10, -margin / 10);
}

/* Takes the candidate over, and returns whether it reaches the goal. */
static bool judge(search *s, const qp_candidate *trial)
{
    s->last_noise = noise_of(qp_goal_margin(s->goal, trial->accuracy.reached));
    bool is_enough = qp_reaches(trial, s->goal);
    if (!is_enough || s->best.reference)
        qp_candidate_release(is_enough ? &s->best : trial);
    if (is_enough)
        s->best = *trial;
    return is_enough;
}

static qp_candidate make_trial(const search *s, qp_str precision, qp_goal goal)
{
    return qp_make_candidate(s->model, precision, goal, 0.2);
}

/* A tensor's neighbours may have raised its ops already, and then there is nothing new to try. */
static bool suffices(search *s)
{
    qp_str precision = precision_of(s);
    if (s->best.reference && qp_str_equal(precision, s->best.precision)) {
        s->last_noise = noise_of(qp_goal_margin(s->goal, s->best.accuracy.reached));
        return true;
    }
    qp_candidate trial = make_trial(s, precision, s->goal);
    return judge(s, &trial);
}

static bool take_spare_trial(search *s)
{
    return s->spare_trials > 0 && s->spare_trials--;
}

/* The sum of the noises of the tensors that are not raised. */
static double noise_left(const level *l, size_t count)
{
    double sum = 0;
    for (size_t i = l->ranking.count; i-- > count;)
        sum += noise_of(l->ranking.items[i].margin);
    return sum;
}

/* The smallest count that leaves no more than `allowed`. */
static size_t foretell(const level *l, double allowed)
{
    size_t count = l->ranking.count;
    while (count > 0 && (allowed -= noise_of(l->ranking.items[count - 1].margin)) >= 0)
        count--;
    return count;
}

/* What is known of the smallest count that suffices. */
typedef struct bracket {
    size_t least, enough;
    size_t tried; /* the last count that was, if `noise` is not NaN */
    double noise;
    double rest; /* the noise that stays when every op is raised */
} bracket;

/* Each trial shows what the noises are worth in a whole candidate. Where they keep foretelling
 * wrongly, every other trial bisects. */
static void try_next(search *s, level *l, bracket *b, int trials)
{
    enum { TRUSTED_TRIALS = 3 };
    double worth = isnan(b->noise) ? 1 : (b->noise - b->rest) / noise_left(l, b->tried);
    double caution = b->enough > l->ranking.count ? pow(0.75, trials + 1) : 0.95;
    bool bisects = !(worth > 0 && isfinite(worth)) || (trials >= TRUSTED_TRIALS && trials % 2);
    size_t count =
        bisects ? (b->least + b->enough) / 2 : foretell(l, caution * (1 - b->rest) / worth);
    count = count < b->least ? b->least : count;
    l->count = b->tried = count < b->enough ? count : b->enough - 1;
    if (suffices(s))
        b->enough = l->count;
    else
        b->least = l->count + 1;
    b->noise = s->last_noise;
}

/* Tries to do without each of the first `count` raised tensors. */
static void drop_needless(search *s, level *l, size_t count, size_t most_trials)
{
    qp_harm *items = l->ranking.items;
    for (size_t i = count; i-- > 0 && most_trials > 0; most_trials--) {
        qp_harm tried = items[i];
        items[i] = items[--l->count];
        items[l->count] = tried;
        l->count += !suffices(s);
    }
}

/* The caller knows that `enough` suffices. Raising every op makes a slow file, so trials to avoid
 * that are always affordable. */
static void shorten(search *s, level *l, bracket b)
{
    enum { MOST_DROPPED = 24 };
    for (int trials = 0; b.least < b.enough && (b.enough > l->ranking.count || take_spare_trial(s));
         trials++)
        try_next(s, l, &b, trials);
    l->count = b.enough;
    /* The last one is known to be needed. */
    if (l->count && l->count <= l->ranking.count)
        drop_needless(s, l, l->count - 1,
                      s->spare_trials < MOST_DROPPED ? s->spare_trials : MOST_DROPPED);
}

static void list_real_ends(search *s, qp_ir_ports ports)
{
    QP_EACH (port, ports)
        if (qp_ir_is_real(port->value))
            qp_push(s->model->recipe->ir->ctx, &s->levels[FLOAT_ENDS].ranking,
                    (qp_harm){ .node = port->key });
}

/* With every op in float, finds the ends that must be float too. Returns whether that suffices. */
static bool choose_float_ends(search *s)
{
    enum { MOST_TRIALS = 16 };
    level *ends = &s->levels[FLOAT_ENDS];
    ends->count = 0;
    if (suffices(s))
        return true;
    ends->count = ends->ranking.count;
    if (!ends->count || !suffices(s))
        return false;
    drop_needless(s, ends, ends->count, MOST_TRIALS);
    return true;
}

/* Of the model on the samples that are measured. */
static uint64_t work_of_trial(const qp_calibrated_model *model)
{
    uint64_t work = 1;
    QP_EACH (op, model->recipe->ir->ops)
        work += qp_ir_work(*op);
    return work * model->reference->split.measured.runs;
}

/* The ranking may cost about as much as the rest of the job, and a few seconds in any case. */
static level raise_everything(const search *s, const qp_candidate *candidate)
{
    const uint64_t little_work = 4000000000, passes = 200;
    uint64_t work = work_of_trial(s->model) / s->model->reference->split.measured.runs * passes;
    qp_harms ranking = qp_rank_tensors(
        candidate, (qp_ranking){ s->goal, work > little_work ? work : little_work, 64, 0.2 });
    return (level){ ranking, ranking.count + 1 };
}

/* For a level at which every op is raised, as in the best candidate. */
static bracket bracket_from(const search *s, const level *l, size_t least)
{
    return (bracket){ least, l->ranking.count + 1, .noise = NAN,
                      .rest = noise_of(qp_goal_margin(s->goal, s->best.accuracy.reached)) };
}

/* `all_int16` has missed the aim. Returns whether a candidate reaches at least `least`. */
static bool raise_to_float(search *s, const qp_candidate *all_int16, qp_goal least)
{
    const double clear_db = 3; /* half the error that the floor allows */
    level *to_int16 = &s->levels[TO_INT16], *to_float = &s->levels[TO_FLOAT];
    *to_float = raise_everything(s, all_int16);
    qp_goal in_int16 = all_int16->accuracy.reached;
    qp_candidate_release(all_int16);
    if (!qp_option_was_given(s->model->recipe->options, "io")) {
        list_real_ends(s, s->model->recipe->ir->inputs);
        list_real_ends(s, s->model->recipe->ir->outputs);
    }
    bool reaches_aim = choose_float_ends(s), may_settle = least.r2 < s->goal.r2;
    s->goal = reaches_aim ? s->goal : least;
    if (!reaches_aim && (!may_settle || !choose_float_ends(s)))
        return false;
    shorten(s, to_float, bracket_from(s, to_float, reaches_aim));
    /* A file with no layer in integers is not worth the last step from the floor to the aim. */
    if (to_float->count > to_float->ranking.count && reaches_aim && may_settle &&
        qp_goal_margin(least, in_int16) >= clear_db) {
        to_float->count = s->levels[FLOAT_ENDS].count = 0;
        s->goal = least;
        suffices(s); /* if it does not, the float one stays the best */
        return true;
    }
    shorten(s, to_int16, bracket_from(s, to_int16, 0));
    return true;
}

qp_candidate qp_search_precision(const qp_calibrated_model *model, const qp_candidate *start,
                                 qp_goal aim, qp_goal least)
{
    const uint64_t spare_work = 12000000000, most_spare_trials = 64;
    uint64_t spare_trials = spare_work / work_of_trial(model);
    search s = { model, start, aim,
                 .spare_trials = (size_t)(spare_trials < most_spare_trials ? spare_trials
                                                                           : most_spare_trials) };
    level *to_int16 = &s.levels[TO_INT16];
    *to_int16 = raise_everything(&s, start);

    /* If the first guess suffices, the slow candidate with every op raised is never made. */
    bracket b = { 1, to_int16->count, .noise = NAN };
    if (b.least < b.enough)
        try_next(&s, to_int16, &b, 0);
    if (!s.best.reference) {
        to_int16->count = b.enough;
        qp_candidate all_int16 = make_trial(&s, precision_of(&s), aim);
        if (!qp_reaches(&all_int16, aim))
            return raise_to_float(&s, &all_int16, least)
                       ? s.best
                       : make_trial(&s, precision_of(&s), QP_NO_GOAL);
        judge(&s, &all_int16);
        b.rest = s.last_noise;
    }
    shorten(&s, to_int16, b);
    return s.best;
}
