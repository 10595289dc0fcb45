#include "lib/tensorflow/rewrite/analyze/qdq_rules.h"

#include "lib/tensorflow/rewrite/analyze/flow/lineage.h"
#include "lib/tensorflow/rewrite/analyze/layers/weights.h"

#include <math.h>

/* What is known of a node's results. */
typedef struct source {
    bool is_unsigned;
    float low, high; /* their bounds, if high > low */
} source;

/* What TensorFlow's own rewriter knows. It gives any other op a signed, averaged range, even one
 * that could pass a range on, so its checkpoints have variables for those. */
static const struct {
    source own;
    bool passes_range_on;
} known_ops[QP_OP_COUNT] = {
    [QP_OP_RELU] = { .own = { .is_unsigned = true } },
    [QP_OP_RELU6] = { .own = { true, 0, 6 } },
    [QP_OP_SIGMOID] = { .own = { true, 0, 1 } },
    [QP_OP_TANH] = { .own = { false, -1, 1 } },
    [QP_OP_IDENTITY] = { .passes_range_on = true },
    [QP_OP_IDENTITY_N] = { .passes_range_on = true },
    [QP_OP_RESHAPE] = { .passes_range_on = true },
    [QP_OP_CONCAT_V2] = { .passes_range_on = true },
    [QP_OP_MAX_POOL] = { .passes_range_on = true },
    [QP_OP_AVG_POOL] = { .passes_range_on = true },
};

typedef struct planner {
    qp_ctx *ctx;
    qp_flow flow;
    qp_plan *plan;
    source *sources;   /* by id */
    qp_map quantizers; /* by the name of their tensor */
} planner;

static bool is_bounded(const source *s)
{
    return s->high > s->low;
}

static void widen(source *sum, const source *part)
{
    bool bounded = is_bounded(sum) && is_bounded(part);
    sum->is_unsigned &= part->is_unsigned;
    sum->low = bounded ? fminf(sum->low, part->low) : 0;
    sum->high = bounded ? fmaxf(sum->high, part->high) : 0;
}

static source describe(const planner *p, const qp_node *node)
{
    if (!known_ops[node->op].passes_range_on)
        return known_ops[node->op].own;
    source s = p->sources[node->inputs[0].node->id];
    for (uint32_t slot = 1; qp_is_operand(node, slot); slot++)
        widen(&s, &p->sources[node->inputs[slot].node->id]);
    return s;
}

/* tf.gradients may be given any scope, but names the gradient of a node "x" "SCOPE/x_grad/...". */
static bool is_gradient(const qp_graph *graph, const qp_node *node)
{
    const qp_str ending = QP_STR("_grad");
    qp_str rest = qp_name_scope(node->name);
    if (qp_name_is_gradient(node->name))
        return true;
    if (!qp_str_ends(rest, ending))
        return false;
    rest.size -= ending.size;
    for (qp_str part; qp_str_split(&rest, '/', &part);) {
        const qp_node *forward = qp_graph_find(graph, rest);
        if (forward && qp_role_of(forward) == QP_ROLE_LAYER)
            return true;
    }
    return false;
}

static qp_quantizer *add_quantizer(planner *p, qp_match *match, qp_tensor tensor)
{
    const source *s = &p->sources[tensor.node->id];
    qp_str scope = tensor.node->name;
    if (tensor.port)
        scope = qp_name_in(p->ctx, scope, qp_format(p->ctx, "output_%d", (int)tensor.port));
    bool is_input = qp_role_of(qp_origin(tensor).node) == QP_ROLE_INPUT;
    qp_quantizer quantizer = { .scope = scope,
                               .variables = scope,
                               .tensor = tensor,
                               .role = is_input                       ? QP_ON_INPUT
                                       : qp_is_data(&p->flow, tensor) ? QP_ON_ACTIVATION
                                                                      : QP_ON_WEIGHTS,
                               .rule = "layer_input",
                               .match = match,
                               .bits = (int)p->plan->options->bits,
                               .is_signed = !s->is_unsigned,
                               .range = is_bounded(s) ? QP_RANGE_FIXED : QP_RANGE_AVERAGE,
                               .low = s->low,
                               .high = s->high };
    return qp_plan_add_quantizer(p->ctx, p->plan, &quantizer);
}

static void quantize_operand(planner *p, qp_match *match, uint32_t slot)
{
    qp_tensor tensor = match->layer->inputs[slot], origin = qp_origin(tensor);
    if (qp_role_of(origin.node) == QP_ROLE_QUANTIZER) {
        void **found = qp_map_slot(p->ctx, &p->quantizers, origin.node->name);
        p->plan->existing_quantizers += !*found;
        *found = origin.node;
        return;
    }
    void **known = qp_map_slot(p->ctx, &p->quantizers, qp_tensor_name(p->ctx, tensor));
    qp_quantizer *quantizer = *known;
    if (!quantizer)
        *known = quantizer = add_quantizer(p, match, tensor);
    else if (quantizer->readers.items[quantizer->readers.count - 1].reader != match->layer)
        qp_push(p->ctx, &match->quantizers, quantizer);
    qp_push(p->ctx, &quantizer->readers, (qp_edge){ match->layer, slot });
}

static void quantize_layer(planner *p, qp_node *layer)
{
    qp_match *match = qp_plan_add_match(p->ctx, p->plan, layer);
    match->weights = qp_weights_describe(&p->flow, layer, qp_weights_slot(&p->flow, layer));
    for (uint32_t slot = 0; slot < layer->input_count; slot++)
        if (qp_is_operand(layer, slot))
            quantize_operand(p, match, slot);
}

static void plan_layer(planner *p, qp_node *layer, const bool *wanted)
{
    qp_ctx *ctx = p->ctx;
    qp_dtype dtype = qp_node_type(layer);
    if (wanted && !wanted[layer->id])
        qp_plan_skip(ctx, p->plan, layer, "off_path", QP_STR("it does not feed the outputs"));
    else if (!qp_options_select(p->ctx, p->plan->options, layer->name))
        qp_plan_skip_float(ctx, p->plan, layer, "excluded",
                           QP_STR("the options scope and exclude leave it out"));
    else if (dtype == QP_FLOAT32 || dtype == QP_NO_TYPE)
        quantize_layer(p, layer);
    else
        (qp_dtype_is_float(dtype) ? qp_plan_skip_float : qp_plan_skip)(
            ctx, p->plan, layer, "unsupported_type",
            qp_format(ctx, "it works on %s, and only float32 is quantized", qp_dtype_name(dtype)));
}

void qp_analyze_qdq(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan)
{
    planner p = { .ctx = ctx,
                  .flow = qp_flow_open(ctx, graph, index, plan->inputs),
                  .plan = plan,
                  .sources = qp_new_array(ctx, source, graph->nodes.count) };
    const bool *wanted = NULL;
    if (plan->options->outputs.size)
        wanted = qp_mark_ancestors(ctx, graph, qp_terminal_tensors(ctx, plan->outputs));
    QP_EACH (node, index->order) {
        p.sources[(*node)->id] = describe(&p, *node);
        if (qp_role_of(*node) == QP_ROLE_LAYER && !is_gradient(graph, *node))
            plan_layer(&p, *node, wanted);
    }
    qp_flow_close(&p.flow);
    qp_skip_layers_in_functions(ctx, graph, plan);
    qp_analyze_lineage(ctx, index, plan);
}
