#include "lib/tune/fit.h"

#include "lib/options/precision.h"
#include "lib/tune/search.h"

#include <stdlib.h>
#include <sys/param.h>

/* One array of weights, and the layers that read it, which must all have the same width. */
typedef struct saving {
    qp_strs nodes;
    uint32_t layer; /* the id of one of them */
    uint64_t bytes;
    double loss;
    bool is_taken;
} saving;

typedef QP_VEC(saving) savings;

typedef struct fitter {
    qp_ctx *ctx;
    const qp_calibrated_model *model;
    qp_footprint_of *footprint_of;
    qp_footprint most;
    qp_goal least;
} fitter;

/* A precision, and the savings that are open to it, the cheapest first. */
typedef struct ranking {
    qp_str start;
    savings savings;
} ranking;

static bool fits(const fitter *f, const qp_candidate *c)
{
    qp_footprint size = f->footprint_of(c);
    return size.flash <= f->most.flash && size.ram <= f->most.ram;
}

static bool serves(const fitter *f, const qp_candidate *c)
{
    return qp_reaches(c, f->least) && fits(f, c);
}

static qp_str precision_of(const fitter *f, const ranking *r)
{
    qp_buffer text = { 0 };
    qp_map listed = { 0 };
    qp_buffer_add(f->ctx, &text, r->start);
    QP_EACH (s, r->savings)
        QP_EACH (node, s->nodes)
            if (s->is_taken && !qp_map_get(&listed, *node)) {
                *qp_map_slot(f->ctx, &listed, *node) = node;
                qp_buffer_add(f->ctx, &text,
                              qp_concat(f->ctx, text.count ? QP_STR(",") : QP_STR(""),
                                        qp_glob_for_name(f->ctx, *node), QP_STR(":w4a8")));
            }
    return qp_buffer_str(&text);
}

static void take_range(const ranking *r, size_t first, size_t end)
{
    for (size_t i = 0; i < r->savings.count; i++)
        r->savings.items[i].is_taken = first <= i && i < end;
}

static qp_footprint foresee(const fitter *f, const ranking *r)
{
    qp_candidate sketch = qp_sketch_candidate(f->model, precision_of(f, r));
    qp_footprint size = f->footprint_of(&sketch);
    qp_candidate_release(&sketch);
    return size;
}

static qp_candidate make(const fitter *f, const ranking *r)
{
    return qp_make_best_candidate(f->model, precision_of(f, r));
}

/* Ranking */

/* Widths that the caller or training chose stay, and the format w4a8 is the only one with 4 bits.
 */
static savings list_savings(const qp_recipe *recipe)
{
    qp_ctx *ctx = recipe->ir->ctx;
    savings list = { 0 };
    size_t *places = qp_new_array(ctx, size_t, recipe->ir->values.count); /* plus 1 */
    QP_EACH (each, recipe->ir->ops) {
        const qp_ir_op *op = *each;
        const qp_op_recipe *o = &recipe->ops[op->id];
        if (!qp_ir_has(op, QP_IR_IS_LAYER) || !op->provenance.is_layer || o->bits != 8 ||
            o->weight_bits != 8 || o->cause == QP_BY_PRECISION || op->in[1]->trained_bits)
            continue;
        size_t *place = &places[op->in[1]->id];
        if (!*place) {
            qp_push(ctx, &list, (saving){ .layer = op->id, .bytes = op->in[1]->count / 2 });
            *place = list.count;
        }
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each place has its saving
        qp_push(ctx, &list.items[*place - 1].nodes, qp_ir_name(op));
    }
    return list;
}

/* The energy of the weights' rounding error, as a share of their own. */
static double rounding_loss(const qp_candidate *c, uint32_t layer)
{
    const qp_ir_value *floats = c->recipe.ir->ops.items[layer]->in[1];
    const qp_ir_weights *rounded = c->lowered.layers[layer]->in[1]->weights;
    size_t channels = qp_ir_channels(c->recipe.ir->ops.items[layer]->out);
    double error = 0, energy = 1e-30;
    for (size_t i = 0; i < floats->count; i++) {
        double weight = ((const float *)floats->data)[i],
               difference = weight - (double)rounded->codes[i] * rounded->scales[i % channels];
        error += difference * difference;
        energy += weight * weight;
    }
    return error / energy;
}

/* `narrow` has 4 bits wherever it can. The loss is the outputs' error when the layer alone is so
 * quantized. Where there are no samples, or too many layers to try, the weights' error stands in.
 */
static void measure_losses(const qp_candidate *narrow, savings list)
{
    qp_ctx *ctx = narrow->recipe.ir->ctx;
    qp_harms harms = { 0 };
    if (narrow->reference->split.measured.runs)
        harms = qp_rank_tensors(narrow, (qp_ranking){ { 0, 0 }, 200000000000, 32, 0.1 });
    qp_map by_node = { 0 };
    QP_EACH (harm, harms)
        *qp_map_slot(ctx, &by_node, harm->node) = harm;
    bool are_all_tried = !QP_ANY(s, list, QP_ANY(node, s->nodes, !qp_map_get(&by_node, *node)));
    QP_EACH (s, list) {
        s->loss = are_all_tried ? 0 : rounding_loss(narrow, s->layer);
        for (size_t i = 0; are_all_tried && i < s->nodes.count; i++) {
            const qp_harm *harm = qp_map_get(&by_node, s->nodes.items[i]);
            s->loss += pow(10, -harm->margin / 10);
        }
    }
}

static int compare_savings(const void *a, const void *b)
{
    const saving *x = a, *y = b;
    double first = x->loss / (double)x->bytes, second = y->loss / (double)y->bytes;
    return first < second ? -1 : first > second ? 1 : (x->layer > y->layer) - (x->layer < y->layer);
}

static bool has_4_bits(const qp_candidate *c, uint32_t layer)
{
    return c->lowered.layers[layer] && c->lowered.layers[layer]->in[1]->weights->bits == 4;
}

/* Micro's reference kernels unpack such weights in the arena. */
static void drop_those_that_cost_ram(const fitter *f, ranking *r, uint64_t most_ram)
{
    for (size_t i = 0; i < r->savings.count; i++) {
        take_range(r, i, i + 1);
        if (foresee(f, r).ram > most_ram)
            r->savings.items[i].bytes = 0;
    }
    QP_KEEP_IF(s, r->savings, s->bytes);
}

static ranking rank_savings(const fitter *f, qp_str start)
{
    qp_candidate wide = qp_sketch_candidate(f->model, start);
    ranking r = { start, list_savings(&wide.recipe) };
    uint64_t most_ram = f->footprint_of(&wide).ram;
    most_ram = MAX(most_ram, f->most.ram);
    qp_candidate_release(&wide);

    take_range(&r, 0, r.savings.count);
    qp_candidate narrow = qp_sketch_candidate(f->model, precision_of(f, &r));
    QP_KEEP_IF(s, r.savings, s->bytes && has_4_bits(&narrow, s->layer));
    if (f->footprint_of(&narrow).ram > most_ram)
        drop_those_that_cost_ram(f, &r, most_ram);
    if (r.savings.count) {
        measure_losses(&narrow, r.savings);
        qsort(r.savings.items, r.savings.count, sizeof *r.savings.items, compare_savings);
    }
    qp_candidate_release(&narrow);
    return r;
}

/* Choosing */

/* Takes savings in their order, but passes over each one that would be enough, since a smaller one
 * after it may be enough too and lose less. Of those ways to end, it keeps the one of least loss.
 * If there is none, it has taken them all. */
static void take_enough(const fitter *f, const ranking *r)
{
    take_range(r, 0, 0);
    uint64_t flash = foresee(f, r).flash;
    double loss = 0, least_loss = INFINITY;
    saving *last = NULL;
    for (size_t i = 0; flash > f->most.flash && i < r->savings.count && loss < least_loss; i++) {
        saving *s = &r->savings.items[i];
        s->is_taken = true;
        /* A layer can save some more than half its weights, where it loses its channels' scales. */
        bool may_be_enough = flash - f->most.flash <= 4 * s->bytes;
        uint64_t smaller = may_be_enough ? foresee(f, r).flash : flash - s->bytes;
        s->is_taken = smaller > f->most.flash;
        if (s->is_taken) {
            flash = smaller;
            loss += s->loss;
        } else if (loss + s->loss < least_loss) {
            least_loss = loss + s->loss;
            last = s;
        }
    }
    for (saving *s = last; last && s < r->savings.items + r->savings.count; s++)
        s->is_taken = s == last;
}

static void give_back_needless(const fitter *f, const ranking *r)
{
    uint64_t flash = foresee(f, r).flash;
    for (size_t i = r->savings.count; i-- > 0;) {
        saving *s = &r->savings.items[i];
        if (!s->is_taken || flash + s->bytes > f->most.flash)
            continue;
        s->is_taken = false;
        uint64_t larger = foresee(f, r).flash;
        s->is_taken = larger > f->most.flash;
        flash = s->is_taken ? flash : larger;
    }
}

/* Tuning can change the size by a few bytes, and then it takes one more saving. */
static qp_candidate narrow_to_fit(const fitter *f, const ranking *r)
{
    take_enough(f, r);
    give_back_needless(f, r);
    qp_candidate c = make(f, r);
    QP_EACH (s, r->savings)
        if (!s->is_taken) {
            if (f->footprint_of(&c).flash <= f->most.flash)
                break;
            qp_candidate_release(&c);
            s->is_taken = true;
            c = make(f, r);
        }
    return c;
}

/* Raises a candidate just to the goal, without the room that the floor prefers, and narrows the
 * other layers. It releases `c`. */
static qp_candidate raise_and_narrow(const fitter *f, qp_candidate c)
{
    qp_shortfall under_floor = qp_shortfall_of(&c);
    qp_candidate raised = qp_search_precision(f->model, &c, f->least, f->least);
    qp_candidate_release(&c);
    qp_candidate_release(&raised);
    ranking r = rank_savings(f, raised.precision);
    qp_candidate result = narrow_to_fit(f, &r);
    result.under_floor = under_floor;
    return result;
}

/* Bisects for the longest head of the ranking that is close enough to float. The limits play no
 * part, so a call whose limits allow the result finds it again. */
static qp_candidate narrow_to_goal(const fitter *f, const ranking *r, qp_candidate best)
{
    enum { MOST_TRIALS = 6 };
    size_t good = 0, bad = r->savings.count + 1;
    for (int trial = 0; trial < MOST_TRIALS && good + 1 < bad; trial++) {
        size_t count = trial ? (good + bad) / 2 : r->savings.count;
        take_range(r, 0, count);
        qp_candidate c = make(f, r);
        bool is_good = qp_reaches(&c, f->least);
        c.under_floor = best.under_floor;
        qp_candidate_release(is_good ? &best : &c);
        best = is_good ? c : best;
        *(is_good ? &good : &bad) = count;
    }
    return best;
}

static uint64_t limit_of(int64_t option)
{
    return option == QP_NEVER ? UINT64_MAX : (uint64_t)option;
}

qp_candidate qp_fit_limits(const qp_calibrated_model *model, qp_candidate best,
                           qp_footprint_of *footprint_of)
{
    const qp_options *options = model->recipe->options;
    const fitter f = { model->recipe->ir->ctx,
                       model,
                       footprint_of,
                       { limit_of(options->max_flash), limit_of(options->max_ram) },
                       { options->min_snr, options->min_r2 } };
    bool has_limits = options->max_flash != QP_NEVER || options->max_ram != QP_NEVER;
    if (!has_limits || !qp_reaches(&best, f.least) || fits(&f, &best))
        return best;

    bool needs_flash = footprint_of(&best).flash > f.most.flash;
    ranking r =
        needs_flash ? rank_savings(&f, best.precision) : (ranking){ .start = best.precision };
    qp_candidate c = narrow_to_fit(&f, &r);
    c.under_floor = best.under_floor;
    if (!serves(&f, &c) && best.under_floor.exists) {
        qp_candidate_release(&c);
        c = raise_and_narrow(&f, qp_make_best_candidate(model, options->precision));
    }
    if (!qp_reaches(&c, f.least) && fits(&f, &c))
        c = raise_and_narrow(&f, c);
    bool is_found = serves(&f, &c);
    qp_candidate_release(is_found ? &best : &c);
    return is_found ? c : narrow_to_goal(&f, &r, best);
}
