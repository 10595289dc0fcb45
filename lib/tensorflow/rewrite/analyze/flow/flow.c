#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

#include "lib/tensorflow/recognize/noise.h"

enum { LONGEST_DETOUR = 64 };

qp_tensor qp_source_of(const qp_flow *flow, qp_tensor tensor)
{
    tensor = qp_unbundle(&flow->kinds, tensor);
    qp_tensor source = qp_facts_of(flow, tensor.node)->source;
    return source.node ? source : tensor;
}

bool qp_noise_before(const qp_flow *flow, qp_tensor tensor)
{
    for (int step = 0; step < LONGEST_DETOUR; step++) {
        const qp_node *node = qp_unbundle(&flow->kinds, tensor).node;
        const qp_facts *facts = qp_facts_of(flow, node);
        if (!facts->source.node || !qp_has_trait(node, QP_FORWARDS))
            return facts->is_dropout;
        tensor = node->inputs[0];
    }
    return true;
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
        facts->is_input = flow->kinds.of[node->id].is_input;
        if (facts->is_input)
            continue;
        bool forwards = qp_has_trait(node, QP_FORWARDS) && !qp_has_trait(node, QP_ROUTES);
        qp_tensor source = forwards ? node->inputs[0] : delayed_quantizer(node);
        if (!source.node && qp_kind_of_node(flow, node) == QP_DATA) {
            source = qp_noise_match(&flow->kinds, node).input;
            facts->is_dropout = source.node != NULL;
        }
        if (source.node)
            facts->source = qp_source_of(flow, source);
    }
}

qp_flow qp_flow_open(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_terminals inputs)
{
    qp_flow flow = { ctx,
                     graph,
                     index,
                     qp_kinds_find(ctx, graph, index, qp_terminal_tensors(ctx, inputs)),
                     qp_new_array(ctx, qp_facts, graph->nodes.count),
                     .inputs = inputs };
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
    facts->uses = qp_clone(flow->ctx, (qp_use){ edge, tensor.port, facts->uses });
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
            if (qp_input_bears(node, slot))
                add_use(flow, &pending, node->inputs[slot], (qp_edge){ node, slot });
    }
}

void qp_flow_close(qp_flow *flow)
{
    qp_release(flow->ctx, flow->facts, flow->index->order.count * sizeof *flow->facts);
    flow->facts = NULL;
    qp_kinds_release(&flow->kinds);
}

qp_edge qp_sole_use(const qp_flow *flow, const qp_node *node)
{
    const qp_use *use = qp_facts_of(flow, node)->uses;
    return use && !use->next ? use->edge : (qp_edge){ 0 };
}

bool qp_works_on_floats(const qp_node *node)
{
    qp_dtype dtype = qp_node_type(node);
    return dtype == QP_NO_TYPE || qp_dtype_is_float(dtype) ||
           (node->op == QP_OP_CAST && qp_dtype_is_float(qp_attr_type(node, "SrcT", QP_NO_TYPE)));
}
