#include "lib/tensorflow/recognize/kinds.h"

#include "lib/tensorflow/recognize/averages.h"
#include "lib/tensorflow/recognize/noise.h"

enum { LONGEST_DETOUR = 64 };

qp_tensor qp_unbundle(const qp_kinds *kinds, qp_tensor tensor)
{
    for (int step = 0; step < LONGEST_DETOUR; step++) {
        const qp_node *node = tensor.node;
        if (node->op != QP_OP_IDENTITY_N || (uint32_t)tensor.port >= node->input_count ||
            kinds->of[node->id].is_input)
            break;
        tensor = node->inputs[tensor.port];
    }
    return tensor;
}

bool qp_input_bears(const qp_node *node, uint32_t slot)
{
    qp_role role = qp_role_of(node);
    if (role == QP_ROLE_QUANTIZER || (role != QP_ROLE_CALL && qp_has_trait(node, QP_ROUTES)))
        return qp_is_operand(node, slot);
    return slot < node->input_count && role != QP_ROLE_SHAPE;
}

/* Returns whether the reader's kind changed. */
static bool carry(qp_kinds *kinds, qp_edge edge)
{
    qp_node_kind *own = &kinds->of[edge.reader->id];
    if (!qp_input_bears(edge.reader, edge.slot))
        return false;
    qp_kind kind = qp_tensor_kind(kinds, qp_edge_tensor(edge));
    if (kind == QP_DATA && (own->is_moment || qp_role_of(edge.reader) == QP_ROLE_UPKEEP))
        kind = QP_STATISTIC;
    if (kind <= own->kind)
        return false;
    own->kind = kind;
    return true;
}

/* A default that is a whole tensor stands in for an input; a scalar is a setting's value. */
static bool brings_data(const qp_kinds *kinds, const qp_node *node)
{
    if (node->op != QP_OP_PLACEHOLDER_DEFAULT)
        return qp_role_of(node) == QP_ROLE_INPUT && kinds->of[node->id].kind != QP_SETTING;
    return qp_attr_shape(node, "shape").rank > 0 && qp_node_type(node) == QP_FLOAT32 &&
           qp_tensor_kind(kinds, node->inputs[0]) != QP_DATA;
}

static void carry_round_loops(qp_kinds *kinds)
{
    qp_nodes pending = { 0 };
    QP_EACH (node, kinds->index->order)
        if (qp_is_back_edge(qp_output(*node)))
            qp_push(kinds->ctx, &pending, *node);
    while (pending.count) {
        qp_edges readers = qp_readers(kinds->index, qp_pop(pending));
        QP_EACH (edge, readers)
            if (carry(kinds, *edge) || edge->reader->op == QP_OP_IDENTITY_N)
                qp_push(kinds->ctx, &pending, edge->reader);
        qp_spend(kinds->ctx, readers.count);
    }
}

static void carry_forward(qp_kinds *kinds)
{
    QP_EACH (each, kinds->index->order) {
        qp_node *node = *each;
        qp_node_kind *own = &kinds->of[node->id];
        own->is_input = own->is_input || brings_data(kinds, node);
        if (own->is_input || qp_has_trait(node, QP_RANDOM))
            own->kind = own->is_input ? QP_DATA : QP_NOISE;
        for (uint32_t slot = 0; slot < node->input_count && own->kind != QP_DATA; slot++)
            carry(kinds, (qp_edge){ node, slot });
    }
    if (kinds->index->has_loops)
        carry_round_loops(kinds);
}

qp_kinds qp_kinds_find(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_tensors inputs)
{
    qp_kinds kinds = { ctx, index, qp_new_array(ctx, qp_node_kind, graph->nodes.count) };
    QP_EACH (input, inputs)
        kinds.of[input->node->id].is_input = true;
    QP_EACH (node, graph->nodes) {
        const qp_node *mean = qp_mean_beside(ctx, index, *node),
                      *rate = qp_dropout_rate(ctx, *node);
        if (mean)
            kinds.of[(*node)->id].is_moment = kinds.of[mean->id].is_moment = true;
        kinds.of[(*node)->id].is_moment |= qp_corrects_variance(ctx, *node);
        if (rate)
            kinds.of[rate->id].kind = QP_SETTING;
    }
    carry_forward(&kinds);
    return kinds;
}

void qp_kinds_release(qp_kinds *kinds)
{
    qp_release(kinds->ctx, kinds->of, kinds->index->order.count * sizeof *kinds->of);
    kinds->of = NULL;
}
