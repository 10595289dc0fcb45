#include "lib/measure/harm.h"

#include "lib/execute/integer.h"
#include "lib/ir/families/layers.h"

#include <stdlib.h>
#include <sys/param.h>

enum { LEAST_SUSPECTS = 4, LEAST_RUNS = 2 };

/* Suspects */

/* A guess at a tensor's harm that needs no run: each channel's rounding noise over its variance,
 * averaged over the channels, as a signal-to-noise ratio in dB. */
static double channel_snr(const qp_channel_statistics *s, const qp_ir_value *quantized)
{
    double noise = (double)quantized->quantization.scale * quantized->quantization.scale / 12,
           total = 1e-12;
    size_t channels = qp_ir_channels(quantized);
    for (size_t c = 0; s->low && c < channels; c++)
        total += s->nonzero[c] * noise / (s->variance[c] + noise);
    return -10 * log10(total / (double)channels);
}

static bool adds_rounding_error(const qp_lowered *lowered, const qp_ir_value *value)
{
    const qp_ir_op *op = value->producer;
    if (!qp_is_activation(value) || !qp_ir_is_quantized(lowered->values[value->id]))
        return false;
    if (!op || op->in[0]->data || (!qp_ir_has(op, QP_IR_COPIES) && !qp_is_quantizer(op)))
        return true;
    /* An op that only copies codes adds no error, unless it puts them on a coarser grid. */
    bool is_coarser = false;
    for (size_t slot = 0; op->in_count > 1 && slot < op->in_count; slot++)
        is_coarser |= qp_is_activation(op->in[slot]) &&
                      lowered->values[op->in[slot]->id]->quantization.scale <
                          lowered->values[value->id]->quantization.scale;
    return is_coarser;
}

static int compare_harms(const void *a, const void *b)
{
    const qp_harm *first = a, *second = b;
    if (first->margin != second->margin)
        return first->margin < second->margin ? -1 : 1;
    return first->guess < second->guess ? -1 : first->guess > second->guess;
}

static void sort_harms(qp_harms harms, int (*compare)(const void *, const void *))
{
    if (harms.count)
        qsort(harms.items, harms.count, sizeof *harms.items, compare);
}

static qp_harms list_suspects(const qp_ir *ir, const qp_lowered *lowered,
                              const qp_calibration *calibration)
{
    qp_harms suspects = { 0 };
    qp_map places = { 0 };
    QP_EACH (each, ir->values) {
        qp_ir_value *value = *each;
        if (!adds_rounding_error(lowered, value))
            continue;
        qp_str name = value->producer ? qp_ir_name(value->producer) : value->name;
        size_t **place = (size_t **)qp_map_slot(ir->ctx, &places, name);
        if (!*place) {
            *place = qp_new(ir->ctx, size_t);
            **place = suspects.count;
            qp_push(ir->ctx, &suspects, (qp_harm){ name, .margin = INFINITY, .guess = **place });
        }
        qp_harm *suspect = &suspects.items[**place];
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each place has its suspect
        qp_push(ir->ctx, &suspect->values, value);
        if (calibration)
            suspect->margin = fmin(suspect->margin, channel_snr(&calibration->channels[value->id],
                                                                lowered->values[value->id]));
    }
    sort_harms(suspects, compare_harms);
    return suspects;
}

/* Trials */

typedef struct trial {
    const qp_ir *ir;
    const qp_lowered *lowered;
    qp_comparison comparison;
    bool *is_suspect; /* by id */
    qp_snapshot snapshot;
} trial;

static void observe(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    const trial *t = user;
    const qp_ir_value *quantized = t->lowered->values[value->id];
    if (t->is_suspect[value->id]) {
        qp_coarsen_softmax(t->ir->simd, quantized, data);
        t->ir->simd->round(data, value->count, quantized->quantization.scale,
                           qp_code_range(quantized->dtype, quantized->quantization),
                           quantized->quantization.scale, data);
    }
    qp_compare(&t->comparison, visit->position, value, data);
}

static qp_goal run_trial(const qp_program *program, trial *t, double progress_share)
{
    qp_program_run(program,
                   &(qp_pass){ t->comparison.runs, observe, t, "explaining", progress_share,
                               .takes_first = true, .snapshot = &t->snapshot });
    qp_goal worst = QP_NO_GOAL;
    for (size_t i = 0; i < t->ir->outputs.count; i++) {
        qp_output_accuracy found = qp_comparison_result(&t->comparison, i);
        worst = (qp_goal){ fmin(worst.snr_db, found.snr_db), fmin(worst.r2, found.r2) };
    }
    return worst;
}

/* A float layer as it was, while it computes with the numbers of its quantized form. */
typedef struct swap {
    qp_ir_op *op;
    qp_ir_op original;
    qp_ir_prepared prepared;
    qp_ir_value weights, bias, *in[3];
} swap;

/* `last` is the swap before it, whose weights it may share. */
static void swap_in(qp_program *program, swap *s, const swap *last, const qp_lowered *lowered)
{
    qp_ctx *ctx = program->ir->ctx;
    const qp_ir_op *layer = lowered->layers[s->op->id];
    const qp_ir_weights *w = layer->in[1]->weights;
    size_t channels = qp_ir_channels(layer->out);
    qp_ir_prepared *prepared = &program->prepared[s->op->id];
    *s = (swap){ s->op,
                 *s->op,
                 *prepared,
                 *s->op->in[1],
                 { QP_FLOAT32, .data = qp_new_array(ctx, float, channels) },
                 { s->op->in[0], &s->weights, &s->bias } };
    for (size_t c = 0; c < channels; c++)
        ((float *)s->bias.data)[c] = (float)(qp_ir_get(layer->in[2], layer->in[2]->data, c) *
                                             w->scales[c] * layer->in[0]->quantization.scale);
    s->op->in = s->in;
    s->op->in_count = 3;
    if (last && lowered->layers[last->op->id]->in[1] == layer->in[1] &&
        qp_ir_packs_alike(last->op, s->op)) {
        *prepared = (qp_ir_prepared){ .packed = program->prepared[last->op->id].packed };
        return;
    }
    float *reals = s->weights.data = qp_alloc_raw(ctx, qp_ir_size(&s->weights));
    for (size_t first = 0; first < s->weights.count; first += channels)
        for (size_t c = 0; c < channels; c++)
            reals[first + c] = (float)w->codes[first + c] * w->scales[c];
    *prepared = (qp_ir_prepared){ 0 };
    qp_kernel_prepare(program->ir, s->op, prepared);
    qp_release(ctx, reals, qp_ir_size(&s->weights));
}

static void swap_out(qp_program *program, const swap *s)
{
    qp_ir_prepared *prepared = &program->prepared[s->op->id];
    qp_release(program->ir->ctx, prepared->packed, prepared->packed_size);
    *prepared = s->prepared;
    *s->op = s->original;
}

static qp_goal try_alone(qp_program *program, trial *t, qp_ir_values values, double progress_share)
{
    swap *swaps = qp_new_array(t->ir->ctx, swap, values.count);
    size_t count = 0;
    QP_EACH (value, values) {
        t->is_suspect[(*value)->id] = true;
        swaps[count].op = (*value)->producer;
        if (swaps[count].op && t->lowered->layers[swaps[count].op->id]) {
            swap_in(program, &swaps[count], count ? &swaps[count - 1] : NULL, t->lowered);
            count++;
        }
    }
    qp_goal reached = run_trial(program, t, progress_share);
    while (count-- > 0)
        swap_out(program, &swaps[count]);
    QP_EACH (value, values)
        t->is_suspect[(*value)->id] = false;
    qp_release(t->ir->ctx, swaps, values.count * sizeof *swaps);
    return reached;
}

/* The id of the first op that a trial of the tensor changes. */
static size_t first_op_of(const qp_harm *harm)
{
    size_t first = SIZE_MAX;
    QP_EACH (value, harm->values)
        first = MIN(first, (*value)->producer ? (*value)->producer->id : 0);
    return first;
}

static int compare_places(const void *a, const void *b)
{
    size_t first = first_op_of(a), second = first_op_of(b);
    return first != second ? (first > second) - (first < second) : compare_harms(a, b);
}

/* The trials go in the order of the ops, so each costs half a pass on average. */
qp_harms qp_measure_harm(qp_program *program, const qp_lowered *lowered,
                         const qp_calibration *calibration, const qp_reference *reference,
                         qp_ranking how)
{
    const qp_ir *ir = program->ir;
    qp_harms harms = list_suspects(ir, lowered, calibration);
    uint64_t work = program->work / 2 + 1;
    size_t runs =
        qp_runs_within(program->samples, work * harms.count, how.most_multiply_adds, LEAST_RUNS);
    runs = MIN(runs, how.most_runs);
    harms.count = MIN(harms.count, MAX(how.most_multiply_adds / (work * runs), LEAST_SUSPECTS));
    QP_EACH (harm, harms)
        harm->guess = (size_t)(harm - harms.items);
    sort_harms(harms, compare_places);

    trial t = { ir, lowered, qp_comparison_new(ir, reference, reference->simulated, runs),
                qp_new_array(ir->ctx, bool, ir->values.count), qp_snapshot_new(program, runs) };
    QP_EACH (harm, harms) {
        t.snapshot.next = first_op_of(harm);
        /* Each trial moves the progress as far as the last. */
        double trials_left =
            (double)harms.count / how.progress_share - (double)(harm - harms.items);
        qp_goal reached = try_alone(program, &t, harm->values, 1 / trials_left);
        harm->snr_db = reached.snr_db;
        harm->margin = qp_goal_margin(how.goal, reached);
    }
    qp_release(ir->ctx, t.snapshot.memory, t.snapshot.size);
    qp_comparison_release(&t.comparison);
    sort_harms(harms, compare_harms);
    return harms;
}
