#include "lib/analyze/dropout.h"

enum { MOST_STEPS = 6 };

/* The placeholder that a tensor is computed from with constants alone, as in 1 - keep. */
static qp_node *placeholder_behind(qp_tensor tensor)
{
    for (int step = 0; step < MOST_STEPS; step++) {
        qp_node *node = qp_skip_identities(tensor).node;
        if (qp_role_of(node) == QP_ROLE_INPUT)
            return node->op == QP_OP_PLACEHOLDER && qp_attr_shape(node, "shape").rank <= 0 ? node
                                                                                           : NULL;
        if (node->op != QP_OP_SUB && node->op != QP_OP_CAST)
            break;
        tensor = node->inputs[node->op == QP_OP_SUB];
    }
    return NULL;
}

/* The mask is uniform >= rate, or floor(keep + uniform). Scaling to [0, 1) may come first. */
qp_node *qp_dropout_rate(const qp_flow *flow, const qp_node *node)
{
    if (node->op != QP_OP_RANDOM_UNIFORM && node->op != QP_OP_STATELESS_UNIFORM)
        return NULL;
    for (int step = 0; step < MOST_STEPS; step++) {
        qp_edges readers = qp_readers(flow->index, node);
        if (readers.count != 1 || readers.items[0].reader->input_count > 2)
            break;
        const qp_node *reader = readers.items[0].reader;
        bool compares = qp_role_of(reader) == QP_ROLE_DECIDES;
        if (compares || reader->op == QP_OP_FLOOR) {
            const qp_node *mixer = compares ? reader : node;
            qp_node *rate = NULL;
            for (uint32_t slot = 0; slot < mixer->input_count && !rate; slot++)
                rate = placeholder_behind(mixer->inputs[slot]);
            return rate;
        }
        node = reader;
    }
    return NULL;
}

/* The node's one input that is data, if the strongest of the others is of a kind in this range. */
static qp_tensor data_beside(const qp_flow *flow, const qp_node *node, qp_kind least, qp_kind most)
{
    qp_tensor data = { 0 };
    qp_kind others = QP_PARAMETER;
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
        qp_kind kind = qp_kind_of(flow, node->inputs[slot]);
        if (kind == QP_DATA && !data.node && qp_is_operand(node, slot))
            data = node->inputs[slot];
        else if (kind > others)
            others = kind;
    }
    return others >= least && others <= most ? data : (qp_tensor){ 0 };
}

qp_tensor qp_dropout_input(const qp_flow *flow, const qp_node *node)
{
    bool masks = node->op == QP_OP_MUL || node->op == QP_OP_SELECT || node->op == QP_OP_SELECT_V2;
    if (!masks && !qp_has_trait(node, QP_ADDS))
        return (qp_tensor){ 0 };
    qp_tensor data = data_beside(flow, node, QP_NOISE, QP_NOISE);
    if (!data.node || !masks || (data.node->op != QP_OP_MUL && data.node->op != QP_OP_REAL_DIV))
        return data;
    qp_tensor unscaled = data_beside(flow, data.node, QP_PARAMETER, QP_SETTING);
    return unscaled.node && !qp_facts_of(flow, data.node)->is_input ? unscaled : data;
}

bool qp_scales_for_dropout(const qp_flow *flow, const qp_node *node)
{
    qp_edges readers = qp_readers(flow->index, node);
    return readers.count == 1 && qp_facts_of(flow, readers.items[0].reader)->is_dropout &&
           qp_is_data(flow, qp_edge_tensor(readers.items[0])) &&
           qp_dropout_input(flow, readers.items[0].reader).node != node;
}
