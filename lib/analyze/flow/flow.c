#include "lib/analyze/flow/flow.h"

#include "lib/analyze/dropout.h"
#include "lib/analyze/moments.h"

enum { LONGEST_DETOUR = 64 };

/* An IdentityN is as many identities as it has inputs. */
static qp_tensor unbundle(const qp_flow *flow, qp_tensor tensor)
{
    for (int step = 0; step < LONGEST_DETOUR; step++) {
        const qp_node *node = tensor.node;
        if (node->op != QP_OP_IDENTITY_N || (uint32_t)tensor.port >= node->input_count ||
            qp_facts_of(flow, node)->is_input)
            break;
        tensor = node->inputs[tensor.port];
    }
    return tensor;
}

qp_kind qp_kind_of(const qp_flow *flow, qp_tensor tensor)
{
    tensor = unbundle(flow, tensor);
    qp_kind kind = qp_facts_of(flow, tensor.node)->kind;
    bool is_statistic = tensor.port > 0 && qp_role_of(tensor.node) == QP_ROLE_BATCH_NORM;
    return kind == QP_DATA && is_statistic ? QP_STATISTIC : kind;
}

qp_tensor qp_source_of(const qp_flow *flow, qp_tensor tensor)
{
    tensor = unbundle(flow, tensor);
    qp_tensor source = qp_facts_of(flow, tensor.node)->source;
    return source.node ? source : tensor;
}

bool qp_noise_before(const qp_flow *flow, qp_tensor tensor)
{
    for (int step = 0; step < LONGEST_DETOUR; step++) {
        const qp_node *node = unbundle(flow, tensor).node;
        const qp_facts *facts = qp_facts_of(flow, node);
        if (!facts->source.node || !qp_has_trait(node, QP_FORWARDS))
            return facts->is_dropout;
        tensor = node->inputs[0];
    }
    return true;
}

/* Whether the values of an input have a bearing on the values of the result. */
static bool bears(const qp_node *node, uint32_t slot)
{
    qp_role role = qp_role_of(node);
    if (role == QP_ROLE_QUANTIZER || (role != QP_ROLE_CALL && qp_has_trait(node, QP_ROUTES)))
        return qp_is_operand(node, slot);
    return slot < node->input_count && role != QP_ROLE_SHAPE;
}

/* Returns whether the reader's kind changed. */
static bool carry(qp_flow *flow, qp_edge edge)
{
    qp_facts *facts = qp_facts_of(flow, edge.reader);
    if (!bears(edge.reader, edge.slot))
        return false;
    qp_kind kind = qp_kind_of(flow, qp_edge_tensor(edge));
    if (kind == QP_DATA && (facts->is_moment || qp_role_of(edge.reader) == QP_ROLE_UPKEEP))
        kind = QP_STATISTIC;
    if (kind <= facts->kind)
        return false;
    facts->kind = kind;
    return true;
}

/* A default that is a whole tensor stands in for an input; a scalar is a setting's value. */
static bool brings_data(const qp_flow *flow, const qp_node *node)
{
    if (node->op != QP_OP_PLACEHOLDER_DEFAULT)
        return qp_role_of(node) == QP_ROLE_INPUT && qp_facts_of(flow, node)->kind != QP_SETTING;
    return qp_attr_shape(node, "shape").rank > 0 && qp_node_type(node) == QP_FLOAT32 &&
           !qp_is_data(flow, node->inputs[0]);
}

static void carry_round_loops(qp_flow *flow)
{
    qp_nodes pending = { 0 };
    QP_EACH (node, flow->index->order)
        if (qp_is_back_edge(qp_output(*node)))
            qp_push(flow->ctx, &pending, *node);
    while (pending.count) {
        qp_edges readers = qp_readers(flow->index, qp_pop(pending));
        QP_EACH (edge, readers)
            if (carry(flow, *edge) || edge->reader->op == QP_OP_IDENTITY_N)
                qp_push(flow->ctx, &pending, edge->reader);
        qp_poll(flow->ctx);
    }
}

static void find_kinds(qp_flow *flow)
{
    QP_EACH (each, flow->index->order) {
        qp_node *node = *each;
        qp_facts *facts = qp_facts_of(flow, node);
        facts->is_input = facts->is_input || brings_data(flow, node);
        if (facts->is_input || qp_has_trait(node, QP_RANDOM))
            facts->kind = facts->is_input ? QP_DATA : QP_NOISE;
        for (uint32_t slot = 0; slot < node->input_count && facts->kind != QP_DATA; slot++)
            carry(flow, (qp_edge){ node, slot });
    }
    if (flow->index->has_loops)
        carry_round_loops(flow);
}

/* A delayed quantizer picks Q(x) or x: with a Select, or in tf.contrib.quantize with a cond. */
static qp_tensor delayed_quantizer(const qp_node *node)
{
    uint32_t first = node->op == QP_OP_SELECT;
    if (!first && (node->op != QP_OP_MERGE || node->input_count != 2))
        return (qp_tensor){ 0 };
    for (uint32_t side = 0; side < 2; side++) {
        qp_tensor quantized = qp_origin(node->inputs[first + side]);
        if (qp_role_of(quantized.node) == QP_ROLE_QUANTIZER &&
            qp_tensor_equal(qp_origin(quantized.node->inputs[0]),
                            qp_origin(node->inputs[first + 1 - side])))
            return quantized;
    }
    return (qp_tensor){ 0 };
}

static void find_sources(qp_flow *flow)
{
    QP_EACH (each, flow->index->order) {
        const qp_node *node = *each;
        qp_facts *facts = qp_facts_of(flow, node);
        if (facts->is_input)
            continue;
        bool forwards = qp_has_trait(node, QP_FORWARDS) && !qp_has_trait(node, QP_ROUTES);
        qp_tensor source = forwards ? node->inputs[0] : delayed_quantizer(node);
        if (!source.node && facts->kind == QP_DATA) {
            source = qp_dropout_input(flow, node);
            facts->is_dropout = source.node != NULL;
        }
        if (source.node)
            facts->source = qp_source_of(flow, source);
    }
}

qp_flow qp_flow_open(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_terminals inputs)
{
    qp_flow flow = { ctx, graph, index, qp_new_array(ctx, qp_facts, graph->nodes.count) };
    QP_EACH (input, inputs)
        qp_facts_of(&flow, input->tensor.node)->is_input = true;
    QP_EACH (node, graph->nodes) {
        qp_node *mean = qp_mean_beside(&flow, *node);
        if (mean)
            qp_facts_of(&flow, *node)->is_moment = qp_facts_of(&flow, mean)->is_moment = true;
        qp_node *rate = qp_dropout_rate(&flow, *node);
        if (rate)
            qp_facts_of(&flow, rate)->kind = QP_SETTING;
    }
    find_kinds(&flow);
    find_sources(&flow);
    return flow;
}

static void add_use(qp_flow *flow, qp_nodes *pending, qp_tensor tensor, qp_edge edge)
{
    if (!qp_is_data(flow, tensor))
        return;
    tensor = qp_source_of(flow, tensor);
    qp_node *node = tensor.node;
    qp_facts *facts = qp_facts_of(flow, node);
    qp_use *use = qp_alloc_raw(flow->ctx, sizeof *use);
    *use = (qp_use){ edge, tensor.port, facts->uses };
    facts->uses = use;
    if (!facts->on_path && !facts->is_input)
        qp_push(flow->ctx, pending, node);
    facts->on_path = true;
}

void qp_flow_trace(qp_flow *flow, qp_terminals outputs)
{
    qp_nodes pending = { 0 };
    QP_EACH (output, outputs)
        add_use(flow, &pending, output->tensor, (qp_edge){ 0 });
    while (pending.count) {
        qp_node *node = qp_pop(pending);
        for (uint32_t slot = 0; slot < node->input_count; slot++)
            if (bears(node, slot))
                add_use(flow, &pending, node->inputs[slot], (qp_edge){ node, slot });
    }
}

void qp_flow_close(qp_flow *flow)
{
    qp_release(flow->ctx, flow->facts, flow->index->order.count * sizeof *flow->facts);
    flow->facts = NULL;
}

qp_edge qp_sole_use(const qp_flow *flow, const qp_node *node)
{
    const qp_use *use = qp_facts_of(flow, node)->uses;
    return use && !use->next ? use->edge : (qp_edge){ 0 };
}

static qp_tensor look_through(const qp_matcher *matcher, qp_tensor input)
{
    return qp_source_of(matcher->state, input);
}

qp_matcher qp_flow_matcher(qp_flow *flow)
{
    return (qp_matcher){ .state = flow, .look_through = look_through };
}

bool qp_is_parameter(const qp_matcher *matcher, qp_tensor tensor)
{
    return qp_kind_of(matcher->state, tensor) == QP_PARAMETER;
}

bool qp_works_on_floats(const qp_node *node)
{
    qp_dtype dtype = qp_node_type(node);
    return dtype == QP_NO_TYPE || qp_dtype_is_float(dtype) ||
           (node->op == QP_OP_CAST && qp_dtype_is_float(qp_attr_type(node, "SrcT", QP_NO_TYPE)));
}
