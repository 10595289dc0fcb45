#include "lib/tensorflow/rewrite/analyze/place/selection.h"

#include "lib/tensorflow/rewrite/analyze/converter/barriers.h"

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
