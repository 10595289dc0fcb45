#include "lib/tensorflow/rewrite/analyze/contrib/contrib_rules.h"

#include "lib/tensorflow/rewrite/analyze/layers/batch_norms.h"
#include "lib/tensorflow/rewrite/analyze/layers/weights.h"

/* Batch norms */

static qp_terminals all_ends(const qp_flow *flow)
{
    qp_terminals ends = { 0 };
    QP_EACH (node, flow->graph->nodes)
        if (qp_kind_of_node(flow, *node) == QP_DATA &&
            !QP_ANY(edge, qp_readers(flow->index, *node),
                    qp_kind_of_node(flow, edge->reader) == QP_DATA))
            qp_push(flow->ctx, &ends, (qp_terminal){ .tensor = qp_output(*node) });
    return ends;
}

static bool is_known_lead(const qp_node *layer, qp_steps lead)
{
    /* The layers that fold, and the one op that may come between each and its batch norm. */
    static const qp_op between[QP_OP_COUNT] = { [QP_OP_CONV2D] = QP_OP_BATCH_TO_SPACE,
                                                [QP_OP_DEPTHWISE] = QP_OP_BATCH_TO_SPACE,
                                                [QP_OP_MATMUL] = QP_OP_RESHAPE };
    qp_op allowed = between[layer->op];
    return allowed && (lead.count == 0 || (lead.count == 1 && lead.items[0].node->op == allowed));
}

void qp_analyze_contrib_folds(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                              qp_plan *plan)
{
    qp_flow flow = qp_flow_open(ctx, graph, index, plan->inputs);
    qp_flow_trace(&flow, all_ends(&flow));
    bool *is_folded = qp_new_array(ctx, bool, graph->nodes.count);
    QP_EACH (each, index->order) {
        qp_node *node = *each;
        bool is_known =
            qp_role_of(node) == QP_ROLE_BATCH_NORM ||
            (node->op == QP_OP_MUL && qp_str_contains(node->name, QP_STR("BatchNorm/batchnorm")));
        qp_fold *fold =
            is_known && qp_facts_of(&flow, node)->on_path ? qp_find_batch_norm(&flow, node) : NULL;
        qp_steps lead = { 0 };
        qp_node *layer = fold ? qp_find_layer_before(&flow, fold, false, &lead) : NULL;
        if (!layer || !is_known_lead(layer, lead) || is_folded[layer->id] ||
            qp_options_exclude(ctx, plan->options, layer->name))
            continue;
        is_folded[layer->id] = true;
        qp_match *match = qp_plan_add_match(ctx, plan, layer);
        match->weights = qp_weights_describe(&flow, layer, qp_weights_slot(&flow, layer));
        fold->scope = qp_name_scope(layer->name);
        qp_fold_into(&flow, fold, match, lead);
        qp_push(ctx, &plan->folds, fold);
    }
    qp_flow_close(&flow);
}

/* The forms that a layer may have */

enum { WEIGHTS = 1, LAYER, BIAS, BYPASS, ACTIVATION, LATE_BYPASS };

static bool is_fold_result(const qp_matcher *matcher, qp_tensor tensor)
{
    (void)matcher;
    return qp_name_counts_from(qp_name_leaf(tensor.node->name), QP_STR("add_fold"));
}

static bool is_no_fold_result(const qp_matcher *matcher, qp_tensor tensor)
{
    return !is_fold_result(matcher, tensor);
}

static bool has_two_parts(const qp_matcher *matcher, qp_tensor tensor)
{
    (void)matcher;
    return tensor.node->input_count == 3;
}

/* clang-format off */
static const qp_pattern variable   = { .ops = { QP_OP_VARIABLE, QP_OP_VARIABLE_V2 } };
static const qp_pattern snapshot   = { { QP_OP_IDENTITY }, .in = { &variable } };
static const qp_pattern parts      = { { QP_OP_CONCAT_V2 }, .in = { &snapshot }, .where = has_two_parts };
static const qp_pattern stored     = { .one_of = { &snapshot, &parts, &variable } };
static const qp_pattern read       = { { QP_OP_IDENTITY }, .in = { &stored } };
static const qp_pattern computed   = { .ops = { QP_OP_READ_VARIABLE, QP_OP_MUL } };
static const qp_pattern weights    = { .one_of = { &read, &computed }, .capture = WEIGHTS };

#define LAYER_OPS { QP_OP_CONV2D, QP_OP_DEPTHWISE, QP_OP_MATMUL }
static const qp_pattern layer      = { LAYER_OPS, .in = { NULL, &weights }, .unordered = true, .capture = LAYER };
static const qp_pattern dilated    = { { QP_OP_BATCH_TO_SPACE }, .in = { &layer } };
static const qp_pattern product    = { .one_of = { &dilated, &layer } };
static const qp_pattern separable  = { LAYER_OPS, .in = { &product }, .unordered = true };

static const qp_pattern biased     = { { QP_OP_ADD, QP_OP_BIAS_ADD }, .in = { &product }, .unordered = true, .capture = BIAS };
static const qp_pattern scaled     = { { QP_OP_MUL }, .in = { NULL, &product }, .unordered = true };
static const qp_pattern corrected  = { { QP_OP_ADD }, .in = { &scaled }, .unordered = true, .where = is_no_fold_result };
static const qp_pattern their_fold = { { QP_OP_ADD }, .in = { &corrected }, .unordered = true };
static const qp_pattern our_fold   = { { QP_OP_ADD }, .in = { &scaled }, .where = is_fold_result };
static const qp_pattern folded     = { .one_of = { &our_fold, &their_fold }, .capture = BIAS };
static const qp_pattern updated    = { { QP_OP_IDENTITY }, .in = { &folded } };
static const qp_pattern linear     = { .one_of = { &biased, &folded } };

static const qp_pattern branch     = { .one_of = { &biased, &folded, &updated } };
static const qp_pattern bypass     = { { QP_OP_ADD }, .in = { &branch }, .unordered = true, .capture = BYPASS };
static const qp_pattern argument   = { .one_of = { &biased, &folded, &updated, &bypass, &layer } };
static const qp_pattern activation = { { QP_OP_RELU, QP_OP_RELU6, QP_OP_IDENTITY }, .in = { &argument }, .capture = ACTIVATION };
static const qp_pattern residual   = { { QP_OP_ADD }, .in = { NULL, &activation }, .unordered = true, .capture = LATE_BYPASS };
/* clang-format on */

static const struct form {
    const qp_pattern *pattern;
    int result; /* the capture that gets act_quant */
} forms[] = {
    { &residual, ACTIVATION },
    { &activation, ACTIVATION },
    { &linear, BIAS },
    { &separable, LAYER },
};

/* How the rule for other arithmetic treats an op. */
static const struct {
    const char *quantizer; /* its name, if the op gets one when a quantizer feeds it */
    bool passes_on;        /* a quantizer before it counts as feeding its readers */
    bool passes_back;      /* a quantizer after it counts as its operand's */
    bool ends_quantizer;   /* it may be the last node of one */
} arithmetic_rules[QP_OP_COUNT] = {
    [QP_OP_ADD] = { .quantizer = "activation_Add_quant" },
    [QP_OP_MUL] = { .quantizer = "activation_Mul_quant" },
    [QP_OP_RESHAPE] = { .passes_on = true, .passes_back = true },
    [QP_OP_IDENTITY] = { .passes_on = true, .passes_back = true },
    [QP_OP_BATCH_TO_SPACE] = { .passes_on = true },
    [QP_OP_SPACE_TO_BATCH] = { .passes_on = true },
    [QP_OP_FAKE_QUANT] = { .ends_quantizer = true },
    [QP_OP_SELECT] = { .ends_quantizer = true },
    [QP_OP_MERGE] = { .ends_quantizer = true },
};

/* Quantizers */

typedef struct marks {
    qp_match *match;
    bool is_taken;       /* a layer that one of the forms has matched */
    bool is_settled;     /* a layer's form has decided whether it gets a quantizer */
    bool has_quantizer;  /* one reads it, perhaps through Reshape and Identity */
    bool is_quantized;   /* the plan adds one for it */
    bool is_eligible;    /* an Add or Mul that a quantizer feeds */
    bool is_transparent; /* an Add or Mul that reads it counts as fed by a quantizer */
    bool readers_are_known, has_excluded_reader;
} marks;

typedef struct search {
    qp_ctx *ctx;
    qp_flow flow;
    qp_plan *plan;
    marks *marks;
    qp_map scopes; /* by name: how many quantizers have asked for it */
} search;

static void mark_followed(search *s, const qp_node *node)
{
    while (!s->marks[node->id].has_quantizer) {
        s->marks[node->id].has_quantizer = true;
        if (arithmetic_rules[node->op].passes_back)
            node = node->inputs[0].node;
    }
}

static qp_str unique_scope(search *s, qp_str wanted)
{
    void **slot = qp_map_slot(s->ctx, &s->scopes, wanted);
    if (!*slot)
        *slot = qp_new(s->ctx, size_t);
    for (size_t *uses = *slot;;) {
        size_t counter = (*uses)++;
        qp_str scope =
            counter ? qp_concat(s->ctx, wanted, qp_format(s->ctx, "_%zu", counter)) : wanted;
        if (!qp_graph_find(s->flow.graph, qp_name_in(s->ctx, scope, QP_STR("min"))))
            return scope;
    }
}

static bool is_selected(const search *s, const qp_node *node)
{
    return qp_options_select(s->ctx, s->plan->options, node->name);
}

/* Many layers may share one node of weights, so its readers are searched only once. */
static bool readers_are_selected(const search *s, const qp_node *node)
{
    marks *own = &s->marks[node->id];
    if (!own->readers_are_known) {
        QP_EACH (edge, qp_readers(s->flow.index, node))
            own->has_excluded_reader |=
                edge->slot < edge->reader->input_count && !is_selected(s, edge->reader);
        own->readers_are_known = true;
    }
    return !own->has_excluded_reader;
}

/* Returns NULL if the node has a quantizer already. */
static qp_quantizer *quantize(search *s, qp_node *node, qp_str context, const char *name,
                              qp_match *match)
{
    if (s->marks[node->id].has_quantizer || qp_node_type(node) != QP_FLOAT32)
        return NULL;
    mark_followed(s, node);
    s->marks[node->id].is_quantized = true;
    qp_str scope = unique_scope(s, qp_name_in(s->ctx, context, qp_str_of(name)));
    qp_quantizer *quantizer = qp_plan_add_activation(s->ctx, s->plan, qp_output(node), match, name);
    quantizer->scope = quantizer->variables = scope;
    return quantizer;
}

/* Layers */

static bool is_normalized(const search *s, const qp_node *node)
{
    return QP_ANY(edge, qp_readers(s->flow.index, node),
                  edge->slot < edge->reader->input_count &&
                      (qp_role_of(edge->reader) == QP_ROLE_BATCH_NORM ||
                       s->flow.kinds.of[edge->reader->id].is_moment));
}

static qp_match *begin_match(search *s, const qp_matcher *m)
{
    qp_node *node = m->captured[LAYER].node, *result = m->captured[ACTIVATION].node;
    qp_match *match = s->marks[node->id].match;
    if (match) {
        qp_push(s->ctx, &s->plan->matches, match);
    } else {
        match = qp_plan_add_match(s->ctx, s->plan, node);
        int slot = qp_tensor_equal(node->inputs[1], m->captured[WEIGHTS]);
        match->weights = qp_weights_describe(&s->flow, node, slot);
        match->has_bias = m->captured[BIAS].node != NULL;
    }
    for (int capture = match->fold ? BYPASS : BIAS; capture <= LATE_BYPASS; capture++)
        if (m->captured[capture].node)
            qp_push(s->ctx, &match->nodes, m->captured[capture].node);
    if (result && qp_has_trait(result, QP_FUSES) && !m->captured[BYPASS].node)
        match->activation = result->op;
    return match;
}

static qp_match *place_weights(search *s, const struct form *form, const qp_matcher *m)
{
    qp_node *source = m->captured[WEIGHTS].node;
    if ((form->result == LAYER && source->op == QP_OP_MUL) || !readers_are_selected(s, source) ||
        qp_node_type(source) != QP_FLOAT32)
        return NULL;
    qp_match *match = begin_match(s, m);
    qp_quantizer *quantizer =
        quantize(s, source, qp_name_scope(m->captured[LAYER].node->name), "weights_quant", match);
    if (quantizer) {
        quantizer->role = QP_ON_WEIGHTS;
        quantizer->range = QP_RANGE_CURRENT;
        quantizer->bits = (int)s->plan->options->weight_bits;
        quantizer->narrow = true;
    }
    return match;
}

static void place_layer(search *s, const struct form *form, const qp_matcher *m)
{
    qp_match *match = place_weights(s, form, m);
    qp_str context = qp_name_scope(m->captured[LAYER].node->name);
    qp_node *result = m->captured[form->result].node, *bias = m->captured[BIAS].node;
    qp_node *late = m->captured[LATE_BYPASS].node;
    bool is_bypassed = m->captured[BYPASS].node != NULL;

    s->marks[result->id].is_settled = true;
    qp_quantizer *quantizer =
        is_selected(s, result) ? quantize(s, result, is_bypassed ? qp_name_scope(context) : context,
                                          "act_quant", match)
                               : NULL;
    if (quantizer)
        quantizer->low = 0;
    if (is_bypassed) {
        s->marks[bias->id].is_settled = true;
        if (is_selected(s, bias) && readers_are_selected(s, bias))
            quantize(s, bias, context, "conv_quant", match);
    }
    if (late &&
        !QP_ANY(edge, qp_readers(s->flow.index, late),
                edge->slot < edge->reader->input_count && qp_has_trait(edge->reader, QP_FUSES))) {
        s->marks[late->id].is_settled = true;
        if (is_selected(s, late))
            quantize(s, late, qp_name_scope(late->name), "post_activation_bypass_quant", match);
    }
}

/* An Identity before a batch norm is no activation. */
static bool is_misread(const search *s, const qp_matcher *m)
{
    const qp_node *result = m->captured[ACTIVATION].node, *node = m->captured[LAYER].node;
    return (result && result->op == QP_OP_IDENTITY && is_normalized(s, result) &&
            !m->captured[LATE_BYPASS].node) ||
           (!qp_is_data(&s->flow, node->inputs[1]) &&
            qp_quantizer_behind(&s->flow, node->inputs[1]));
}

static void place_layers(search *s, const struct form *form)
{
    qp_matcher m = { 0 };
    QP_EACH (node, s->flow.graph->nodes) {
        if (!qp_pattern_match(&m, form->pattern, qp_output(*node)))
            continue;
        marks *own = &s->marks[m.captured[LAYER].node->id];
        if (own->is_taken || is_misread(s, &m))
            continue;
        own->is_taken = true;
        place_layer(s, form, &m);
    }
}

/* Other arithmetic */

static void place_arithmetic(search *s, qp_node *node)
{
    marks *own = &s->marks[node->id];
    const char *name = arithmetic_rules[node->op].quantizer;
    if (name) {
        qp_edges readers = qp_readers(s->flow.index, node);
        const marks *x = &s->marks[node->inputs[0].node->id],
                    *y = &s->marks[node->inputs[1].node->id];
        own->is_eligible = (x->is_transparent || y->is_transparent) && !own->is_settled &&
                           !(readers.count == 1 && qp_has_trait(readers.items[0].reader, QP_FUSES));
        own->is_transparent =
            (x->is_eligible && !x->is_quantized) || (y->is_eligible && !y->is_quantized);
    } else if (arithmetic_rules[node->op].passes_on) {
        own->is_transparent = s->marks[node->inputs[0].node->id].is_transparent;
    } else if (arithmetic_rules[node->op].ends_quantizer) {
        own->is_transparent = qp_source_of(&s->flow, qp_output(node)).node->op == QP_OP_FAKE_QUANT;
    }
    qp_quantizer *quantizer = name && own->is_eligible && is_selected(s, node)
                                  ? quantize(s, node, node->name, name, NULL)
                                  : NULL;
    if (quantizer)
        quantizer->symmetric = false;
    own->is_transparent |= own->is_quantized;
}

void qp_analyze_contrib(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan)
{
    search s = { ctx, qp_flow_open(ctx, graph, index, plan->inputs), plan,
                 .marks = qp_new_array(ctx, marks, graph->nodes.count) };
    QP_EACH (match, plan->matches)
        s.marks[(*match)->layer->id].match = *match;
    plan->matches.count = 0;
    QP_EACH (node, graph->nodes)
        if (qp_role_of(*node) == QP_ROLE_QUANTIZER)
            mark_followed(&s, (*node)->inputs[0].node);

    for (size_t i = 0; i < QP_LENGTH(forms); i++)
        place_layers(&s, &forms[i]);
    QP_EACH (node, index->order)
        place_arithmetic(&s, *node);
    qp_flow_close(&s.flow);
}
