#include "lib/report/tflite/entries.h"

#include "lib/execute/integer.h"
#include "lib/quantize/lstm.h"
#include "lib/quantize/precisions.h"
#include "lib/quantize/weights.h"
#include "lib/report/report.h"

/* A node that has an entry. */
typedef struct node {
    qp_entry entry;
    qp_map sources; /* the names in `after` */
    size_t rank;    /* in the order in which they are met */
    bool is_listed; /* as a match or a skip; else it is a join */
} node;

typedef struct lister {
    qp_ctx *ctx;
    qp_report *report;
    const qp_candidate *result;
    qp_map nodes, layers, quantizers; /* by name: a node, an op, and a position among the records */
    QP_VEC(node *) order;
    node **nearest; /* by value: the entry whose result it carries */
} lister;

static void add_quantizer(lister *l, qp_match_record *match, qp_quantizer_record record)
{
    size_t **slot = (size_t **)qp_map_slot(l->ctx, &l->quantizers, record.name);
    if (!*slot) {
        *slot = qp_clone(l->ctx, l->report->quantizers.count);
        record.tensor = record.name;
        record.has_range = true;
        qp_push(l->ctx, &l->report->quantizers, record);
        if (match)
            qp_push(l->ctx, &match->quantizers, record.name);
    }
    qp_quantizer_record *first = &l->report->quantizers.items[**slot];
    first->low = fminf(fminf(first->low, record.low), 0);
    first->high = fmaxf(fmaxf(first->high, record.high), 0);
}

static void list_activation(lister *l, qp_match_record *match, const qp_ir_value *value)
{
    const qp_ir_value *quantized = l->result->lowered.values[value->id];
    if (!qp_ir_is_real(value) || !qp_ir_is_quantized(quantized))
        return;
    qp_interval codes = qp_code_range(quantized->dtype, quantized->quantization);
    float scale = quantized->quantization.scale;
    add_quantizer(l, match,
                  (qp_quantizer_record){
                      value->name,
                      .rule = l->result->recipe.values[value->id].is_given ? "given" : "measured",
                      .role = value->producer ? QP_ON_ACTIVATION : QP_ON_INPUT,
                      .bits = 8 * (int)qp_dtype_size(quantized->dtype), .low = codes.low * scale,
                      .high = codes.high * scale });
}

/* On about 256 of the rows. */
static double weights_snr(const qp_ir_value *floats, const qp_ir_weights *w)
{
    enum { ROWS = 256 };
    size_t channels = qp_ir_channels(floats),
           step = (floats->count / channels / ROWS | 1) * channels;
    double signal = 0, noise = 0;
    for (size_t first = 0; first < floats->count; first += step)
        for (size_t c = 0; c < channels; c++) {
            double exact = ((const float *)floats->data)[first + c];
            double error = (double)w->codes[first + c] * w->scales[c] - exact;
            signal += exact * exact;
            noise += error * error;
        }
    return qp_snr_of(signal, noise);
}

static void record_weights(lister *l, qp_match_record *match, const qp_ir_value *floats,
                           const qp_ir_weights *w, float peak, double snr_db)
{
    match->weights_kind = "constant";
    match->weights_source = floats->name;
    match->weights_shape = &floats->shape;
    match->has_snr = true;
    match->snr_db = snr_db;
    add_quantizer(l, match,
                  (qp_quantizer_record){ qp_concat(l->ctx, match->entry.name, QP_STR("/weights")),
                                         .rule = "weights", .role = QP_ON_WEIGHTS, .bits = w->bits,
                                         .per_channel = w->per_channel, .low = -peak,
                                         .high = peak });
}

static void list_weights(lister *l, qp_match_record *match, const qp_ir_op *op)
{
    const qp_ir_value *floats = op->in[1];
    const qp_ir_weights *w = l->result->lowered.layers[op->id]->in[1]->weights;
    float peak =
        op->in[1]->count
            ? l->result->recipe.ir->simd->extremes(w->scales, qp_ir_channels(floats)).high *
                  qp_largest_code(w->bits)
            : 0;
    record_weights(l, match, floats, w, peak, weights_snr(floats, w));
}

/* Each gate has one scale for the weights of its data, and one for those of the hidden state. The
 * figures are for all of them, however the source divides them among its layers. */
static void list_lstm_weights(lister *l, qp_match_record *match, const qp_ir_op *op)
{
    const qp_fused_lstm *lstm = l->result->recipe.ops[op->id].lstm;
    const qp_ir_op *fused = l->result->lowered.values[lstm->cell.hidden->id]->producer;
    double signal = 0, noise = 0;
    float peak = 0;
    for (size_t i = 0; i < (size_t)2 * QP_LSTM_GATES; i++) {
        const qp_ir_value *codes = fused->in[QP_LSTM_WEIGHTS + i];
        const float *exact =
            (i < QP_LSTM_GATES ? lstm->cell.weights : lstm->cell.recurrent_weights) +
            i % QP_LSTM_GATES * codes->count;
        for (size_t k = 0; k < codes->count; k++) {
            double error = qp_ir_get(codes, codes->data, k) * codes->quantization.scale - exact[k];
            signal += (double)exact[k] * exact[k];
            noise += error * error;
        }
        peak = fmaxf(peak, codes->quantization.scale * qp_largest_code(8));
    }
    record_weights(l, match, op->in[1], &(qp_ir_weights){ .bits = 8 }, peak,
                   qp_snr_of(signal, noise));
}

static void add_match(lister *l, const qp_ir_op *op)
{
    const qp_ir_provenance *from = &op->provenance;
    const double *snr_db = l->result->layer_snr_db;
    qp_match_record match = { .entry.name = qp_ir_name(op), .nodes = from->nodes };
    if (from->is_layer)
        match.label = from->label ? from->label : qp_ir_info_of(op)->name;
    match.activation = op->clamp.low != 0 ? NULL : isfinite(op->clamp.high) ? "relu6" : "relu";
    match.has_bias = op->in_count > 2 && !from->has_batch_norm;
    match.is_folded = from->has_batch_norm;
    match.result_snr_db = snr_db ? snr_db[op->out->id] : NAN;
    match.has_result_snr = !isnan(match.result_snr_db);
    if (l->result->lowered.layers[op->id])
        list_weights(l, &match, op);
    else if (l->result->recipe.ops[op->id].lstm && qp_ir_has(op, QP_IR_IS_LAYER))
        list_lstm_weights(l, &match, op);
    list_activation(l, &match, op->out);
    l->report->summary.batch_norms_folded += match.is_folded;
    qp_push(l->ctx, &l->report->matches, match);
}

static void add_skip(lister *l, const qp_ir_op *op)
{
    static const struct {
        const char *reason, *detail, *remedy;
    } causes[] = {
        [QP_BY_DEFAULT] = { "float_input", "its operands are float", "" },
        [QP_BY_PRECISION] = { "excluded", "its precision is float",
                              "Take it out of the option precision, or ask for a lower min_r2 or "
                              "min_snr" },
        [QP_BY_EXCLUSION] = { "excluded", "the option scope or exclude leaves it out",
                              "Change those options so that they take it in" },
        [QP_BY_TRAINING] = { "no_range", "it was trained in float",
                             "Send samples, to have it quantized too" },
        [QP_BY_KERNELS] = { "no_int8_kernel", "TensorFlow Lite has no integer kernel for it", "" },
        [QP_BY_NO_RANGE] = { "no_range", "its result or an operand has no range",
                             "Send samples, which give every tensor a range" },
        [QP_BY_INDICES] = { "indices",
                            "it decides an index or a whole number, which rounding would change",
                            "Give the model an integer input, such as Input(dtype=\"int32\")" },
        [QP_BY_NEIGHBOURS] = { "float_input", "it lies between ops that stay in float", "" },
    };
    qp_precision_cause cause = l->result->recipe.ops[op->id].cause;
    qp_push(l->ctx, &l->report->skipped,
            (qp_skip_record){ { .name = qp_ir_name(op) },
                              causes[cause].reason,
                              qp_str_of(causes[cause].detail),
                              { .text = qp_str_of(causes[cause].remedy) },
                              op->provenance.is_layer,
                              .is_float = true });
}

/* Whether the op makes its node a match or a skip. */
static bool stands_for_node(const lister *l, const qp_ir_op *op)
{
    const qp_op_recipe *o = &l->result->recipe.ops[op->id];
    bool is_lookup = op->code == QP_IR_GATHER && op->in[0]->data && op->in[0]->shape.rank > 1;
    /* With io=float, a float reshape next to an input or an output is no fault to report. */
    bool is_end = o->cause == QP_BY_NEIGHBOURS && l->report->options->io == QP_IO_FLOAT;
    /* The reshapes around a layer have its name, and must not take its place. */
    return qp_works_on_reals(op) && (o->bits ? op->provenance.is_layer || is_lookup : !is_end) &&
           (op->provenance.is_layer || !qp_map_get(&l->layers, qp_ir_name(op)));
}

/* Notes which entry's result the op carries, and returns its own node if it has to have one. Links
 * come only from nodes that were met earlier, so that the turns of a loop make no cycle. */
static node *link_op(lister *l, const qp_ir_op *op, bool is_entry)
{
    node **nearest = &l->nearest[op->out->id];
    for (size_t i = 0; i < op->in_count; i++) {
        node *source = l->nearest[op->in[i]->id];
        is_entry |= source && *nearest && source != *nearest;
        *nearest = source ? source : *nearest;
    }
    if (!is_entry)
        return NULL;
    node **slot = (node **)qp_map_slot(l->ctx, &l->nodes, qp_ir_name(op));
    if (!*slot) {
        *slot = qp_clone(l->ctx, (node){ { qp_ir_name(op), .op_name = op->provenance.op_name },
                                         .rank = l->order.count });
        qp_push(l->ctx, &l->order, *slot);
    }
    node *own = *nearest = *slot;
    for (size_t i = 0; i < op->in_count; i++) {
        const node *source = l->nearest[op->in[i]->id];
        if (source && source->rank < own->rank)
            qp_add_once(l->ctx, &own->entry.after, &own->sources, source->entry.name);
    }
    return own;
}

static void list_op(lister *l, const qp_ir_op *op)
{
    bool stands = stands_for_node(l, op);
    node *own = link_op(l, op, stands);
    QP_EACH_RESULT (result, op)
        l->nearest[result->id] = l->nearest[op->out->id];
    if (stands && !own->is_listed) {
        own->is_listed = true;
        (l->result->recipe.ops[op->id].bits ? add_match : add_skip)(l, op);
    }
    if (!qp_takes_operands_bits(&l->result->recipe, op) || op->in_count > 1)
        list_activation(l, NULL, op->out);
}

void qp_record_tflite(const qp_candidate *result, qp_report *report)
{
    const qp_ir *ir = result->recipe.ir;
    lister l = { ir->ctx, report, result,
                 .nearest = qp_new_array(ir->ctx, node *, ir->values.count) };
    QP_EACH (op, ir->ops)
        if ((*op)->provenance.is_layer)
            *qp_map_slot(l.ctx, &l.layers, qp_ir_name(*op)) = *op;
    QP_EACH (input, ir->inputs)
        list_activation(&l, NULL, input->value);
    QP_EACH (op, ir->ops)
        list_op(&l, *op);
    QP_EACH (match, report->matches)
        match->entry = ((node *)qp_map_get(&l.nodes, match->entry.name))->entry;
    QP_EACH (skip, report->skipped)
        skip->entry = ((node *)qp_map_get(&l.nodes, skip->entry.name))->entry;
    QP_EACH (each, l.order)
        if (!(*each)->is_listed)
            qp_push(l.ctx, &report->joins, (*each)->entry);

    /* A constant does not count: the slope of a leaky ReLU is no tensor of the file. */
    bool is_integer = !QP_ANY(x, result->lowered.ir->values, !(*x)->data && qp_ir_is_real(*x));
    const qp_split *split = &result->reference->split;
    qp_summarize(report, report->matches.count, report->quantizers.count, is_integer);
    qp_ir_graphs graphs = qp_ir_all_graphs(result->lowered.file);
    report->summary.nodes_after = 0;
    QP_EACH (graph, graphs)
        report->summary.nodes_after += (*graph)->ops.count;
    report->summary.held_out = qp_samples_count(&split->measured, split->held_out);
    report->summary.snr_db = result->accuracy.reached.snr_db;
    report->file = result;
}
