#include "lib/report/tflite/entries.h"

#include "lib/execute/integer.h"
#include "lib/quantize/precisions.h"
#include "lib/quantize/weights.h"

typedef struct lister {
    qp_ctx *ctx;
    qp_plan *plan;
    const qp_graph *graph;
    const qp_candidate *result;
    qp_map entries, quantizers;
} lister;

static qp_quantizer *add_quantizer(lister *l, qp_match *match, qp_str name, qp_quantizer_role role,
                                   int bits, qp_interval range, const char *rule)
{
    qp_quantizer **slot = (qp_quantizer **)qp_map_slot(l->ctx, &l->quantizers, name);
    if (!*slot)
        *slot = qp_plan_add_quantizer(l->ctx, l->plan,
                                      &(qp_quantizer){ .name = name,
                                                       .tensor_name = name,
                                                       .role = role,
                                                       .rule = rule,
                                                       .match = match,
                                                       .bits = bits,
                                                       .range = QP_RANGE_FIXED });
    (*slot)->low = fminf((*slot)->low, range.low);
    (*slot)->high = fmaxf((*slot)->high, range.high);
    return *slot;
}

static void list_activation(lister *l, qp_match *match, const qp_ir_value *value)
{
    const qp_ir_value *quantized = l->result->lowered.values[value->id];
    if (!qp_ir_is_real(value) || !qp_ir_is_quantized(quantized))
        return;
    qp_interval codes = qp_code_range(quantized->dtype, quantized->quantization);
    float scale = quantized->quantization.scale;
    add_quantizer(l, match, value->name, value->producer ? QP_ON_ACTIVATION : QP_ON_INPUT,
                  8 * (int)qp_dtype_size(quantized->dtype),
                  (qp_interval){ codes.low * scale, codes.high * scale },
                  l->result->recipe.values[value->id].is_given ? "given" : "measured");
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

static void list_weights(lister *l, qp_match *match, const qp_ir_op *op)
{
    const qp_ir_value *floats = op->in[1];
    const qp_ir_weights *w = l->result->lowered.layers[op->id]->in[1]->weights;
    match->weights = (qp_weights){ 1, floats->shape, .source = floats->name, .kind = "constant" };
    match->scheme = qp_new(l->ctx, qp_scheme);
    match->scheme->snr = weights_snr(floats, w);
    float peak =
        op->in[1]->count
            ? l->result->recipe.ir->simd->extremes(w->scales, qp_ir_channels(floats)).high *
                  qp_largest_code(w->bits)
            : 0;
    add_quantizer(l, match, qp_name_in(l->ctx, match->name, QP_STR("weights")), QP_ON_WEIGHTS,
                  w->bits, (qp_interval){ -peak, peak }, "weights")
        ->per_channel = w->per_channel;
}

static qp_match *add_match(lister *l, const qp_ir_op *op, qp_node *node)
{
    qp_match *match = qp_plan_add_match(l->ctx, l->plan, node);
    for (size_t i = 1; i < op->provenance.nodes.count; i++)
        qp_push(l->ctx, &match->nodes, qp_graph_find(l->graph, op->provenance.nodes.items[i]));
    match->has_bias = op->in_count > 2 && !op->provenance.has_batch_norm;
    match->activation = op->clamp.low != 0         ? QP_OP_UNKNOWN
                        : isfinite(op->clamp.high) ? QP_OP_RELU6
                                                   : QP_OP_RELU;
    if (op->provenance.has_batch_norm) {
        qp_fold *fold = qp_new(l->ctx, qp_fold);
        qp_push(l->ctx, &l->plan->folds, fold);
        match->fold = fold;
    }
    if (l->result->lowered.layers[op->id])
        list_weights(l, match, op);
    match->has_result_snr = l->result->layer_snr_db && !isnan(l->result->layer_snr_db[op->out->id]);
    match->result_snr = match->has_result_snr ? l->result->layer_snr_db[op->out->id] : 0;
    return match;
}

static void add_skip(lister *l, const qp_ir_op *op, const qp_node *node)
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
    qp_plan_skip_float(l->ctx, l->plan, node, causes[cause].reason,
                       qp_str_of(causes[cause].detail));
    qp_skip *skip = &l->plan->skipped.items[l->plan->skipped.count - 1];
    skip->is_layer = op->provenance.is_layer;
    skip->remedy.text = qp_str_of(causes[cause].remedy);
}

static void list_op(lister *l, const qp_ir_op *op)
{
    const qp_op_recipe *o = &l->result->recipe.ops[op->id];
    bool is_lookup = op->code == QP_IR_GATHER && op->in[0]->data && op->in[0]->shape.rank > 1;
    /* With io=float, a float reshape next to an input or an output is no fault to report. */
    bool is_end = o->cause == QP_BY_NEIGHBOURS && l->plan->options->io == QP_IO_FLOAT;
    qp_match *match = NULL;
    if (qp_works_on_reals(op) && (o->bits ? op->provenance.is_layer || is_lookup : !is_end)) {
        /* The reshapes around a layer have its name, and must not take its place. */
        qp_str name = qp_ir_name(op);
        qp_node *node = qp_graph_find(l->graph, name);
        void **slot = qp_map_slot(l->ctx, &l->entries, name);
        if (!*slot && (op->provenance.is_layer || qp_role_of(node) != QP_ROLE_LAYER)) {
            *slot = node;
            if (o->bits)
                match = add_match(l, op, node);
            else
                add_skip(l, op, node);
        }
    }
    if (match || !qp_takes_operands_bits(op) || op->in_count > 1)
        list_activation(l, match, op->out);
}

void qp_list_tflite_entries(qp_plan *plan, const qp_graph *graph, const qp_candidate *result)
{
    const qp_ir *ir = result->recipe.ir;
    lister l = { .ctx = ir->ctx, .plan = plan, .graph = graph, .result = result };
    QP_EACH (input, ir->inputs)
        list_activation(&l, NULL, input->value);
    QP_EACH (op, ir->ops)
        list_op(&l, *op);
    plan->converts = true;
    QP_EACH (value, result->lowered.ir->values) {
        /* The slope of a leaky ReLU is no tensor of the file. */
        bool is_tensor = !(*value)->data;
        plan->converts &= !is_tensor || !qp_ir_is_real(*value);
    }
}
