#include "lib/tensorflow/rewrite/analyze/place/activations.h"

#include "lib/tensorflow/rewrite/analyze/converter/barriers.h"
#include "lib/tensorflow/rewrite/analyze/place/naming.h"

enum { INT16_BITS = 16 };

static const qp_precision_rule *rule_for(const qp_placement *p, const qp_node *node)
{
    qp_str name = node->name;
    return qp_precision_find(p->ctx, p->precisions, (qp_strs){ &name, 1, 0 });
}

static bool leaves_in_float(const qp_precision_rule *rule)
{
    return rule && rule->precision.activation_bits == 0;
}

bool qp_is_selected(const qp_placement *p, const qp_node *node)
{
    return qp_options_select(p->ctx, p->plan->options, node->name) &&
           !leaves_in_float(rule_for(p, node)) && !qp_is_kept_in_float(node);
}

qp_precision qp_precision_of(const qp_placement *p, const qp_match *match, const qp_node *node)
{
    const qp_precision_rule *last = match ? NULL : rule_for(p, node);
    for (size_t i = 0; match && i < match->nodes.count; i++) {
        const qp_precision_rule *rule = rule_for(p, match->nodes.items[i]);
        if (rule && (!last || rule > last))
            last = rule;
    }
    /* A float node still has a quantizer where a layer reads its result. */
    if (last && !leaves_in_float(last))
        return last->precision;
    const qp_options *options = p->plan->options;
    return (qp_precision){ (int)options->weight_bits, (int)options->activation_bits };
}

qp_quantizer *qp_add_activation(qp_placement *p, qp_tensor tensor, qp_match *match,
                                const char *rule)
{
    qp_quantizer *quantizer = qp_plan_add_activation(p->ctx, p->plan, tensor, match, rule);
    int bits = qp_precision_of(p, match, tensor.node).activation_bits;
    /* A layer that is raised to 16 bits runs in int16 kernels, which have no zero point. */
    quantizer->symmetric |= bits > quantizer->bits && bits == INT16_BITS;
    quantizer->bits = bits;
    quantizer->holds_peak = tensor.node->frame && qp_trains_for_tflite(p->plan->options);
    if (qp_has_trait(tensor.node, QP_FUSES) && !quantizer->symmetric)
        quantizer->low = 0;
    return quantizer;
}

/* The edges that read a tensor without going through the quantizer that the graph has for it. */
static qp_edges unserved_readers(const qp_placement *p, qp_tensor tensor)
{
    qp_edges edges = { 0 };
    for (const qp_use *use = qp_facts_of(&p->flow, tensor.node)->uses; use; use = use->next) {
        const qp_node *reader = use->edge.reader;
        const qp_node_state *state = reader ? qp_state_of(p, reader) : NULL;
        if (reader && qp_tensor_equal(qp_edge_tensor(use->edge), tensor) &&
            qp_role_of(reader) != QP_ROLE_QUANTIZER && !(state->group && state->group->fold) &&
            !(state->has_quantizer && qp_has_trait(reader, QP_RESHAPES)))
            qp_push(p->ctx, &edges, use->edge);
    }
    return edges;
}

bool qp_is_read_by(const qp_placement *p, const qp_node *node, uint64_t traits)
{
    for (const qp_use *use = qp_facts_of(&p->flow, node)->uses; use; use = use->next)
        if (use->edge.reader && qp_has_trait(use->edge.reader, traits))
            return true;
    return false;
}

/* Whether a value goes into a root or a logarithm, directly or as a variance does: through a sum
 * and an epsilon. Rounded to zero, it would make that op's range as large as 1 / sqrt(epsilon). */
static bool must_stay_positive(const qp_placement *p, const qp_node *node)
{
    enum { MOST_STEPS = 4 };
    for (int step = 0; step < MOST_STEPS; step++) {
        if (qp_is_read_by(p, node, QP_SHUNS_ZERO))
            return true;
        qp_edge use = qp_sole_use(&p->flow, node);
        node = use.reader;
        bool pads = node && (qp_has_trait(node, QP_ADDS) || qp_info(node)->bounds > 0) &&
                    !qp_is_data(&p->flow, node->inputs[!use.slot]);
        if (!pads && !(node && qp_has_trait(node, QP_REDUCES | QP_RESHAPES)))
            break;
    }
    return false;
}

qp_quantizer *qp_quantize_result(qp_placement *p, const qp_group *group)
{
    qp_node_state *state = qp_state_of(p, group->result);
    qp_tensor result = qp_output(group->result);
    state->kind = QP_IS_QUANTIZED;
    qp_edges readers = state->has_quantizer ? unserved_readers(p, result) : (qp_edges){ 0 };
    if (state->has_quantizer && readers.count == 0)
        return NULL;
    state->range = qp_add_activation(p, result, group->match, group->rule);
    state->range->readers = readers;
    state->range->avoids_zero =
        p->plan->options->mode == QP_MODE_TRAINING && must_stay_positive(p, group->result);
    qp_name_result(p, state->range, group);
    return state->range;
}
