#include "lib/tensorflow/rewrite/analyze/flow/lineage.h"

typedef struct node_info {
    qp_strs *after; /* of the node's own entry */
    qp_str name;
    bool matters;              /* an entry or an output is computed from it */
    struct node_info *nearest; /* the entry whose result it carries */
    const qp_node *lister;     /* the last node that listed this entry as a source */
} node_info;

static void mark_what_matters(const qp_index *index, const qp_plan *plan, node_info *infos)
{
    QP_EACH (output, plan->outputs)
        infos[output->tensor.node->id].matters = true;
    for (size_t i = index->order.count; i-- > 0;) {
        const qp_node *node = index->order.items[i];
        if (!infos[node->id].matters && !infos[node->id].after)
            continue;
        for (uint32_t slot = 0; slot < node->input_count; slot++)
            if (qp_is_operand(node, slot))
                infos[node->inputs[slot].node->id].matters = true;
    }
}

/* Lists the entries that feed a node, each once, and returns one of them. */
static node_info *list_sources(qp_ctx *ctx, const qp_node *node, node_info *infos, qp_strs *names)
{
    node_info *last = NULL;
    names->count = 0;
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
        node_info *source = infos[node->inputs[slot].node->id].nearest;
        if (!source || source->lister == node || !qp_is_operand(node, slot))
            continue;
        source->lister = node;
        qp_push(ctx, names, source->name);
        last = source;
    }
    return last;
}

void qp_analyze_lineage(qp_ctx *ctx, const qp_index *index, qp_plan *plan)
{
    node_info *infos = qp_new_array(ctx, node_info, index->order.count);
    QP_EACH (skip, plan->skipped)
        if (skip->node)
            infos[skip->node->id] = (node_info){ .after = &skip->after, .name = skip->name };
    QP_EACH (match, plan->matches)
        infos[(*match)->layer->id] =
            (node_info){ .after = &(*match)->after, .name = (*match)->name };
    mark_what_matters(index, plan, infos);

    plan->joins.count = 0;
    qp_strs sources = { 0 };
    QP_EACH (each, index->order) {
        const qp_node *node = *each;
        node_info *here = &infos[node->id];
        if (!here->after && (!here->matters || qp_role_of(node) == QP_ROLE_LAYER))
            continue;
        here->nearest = list_sources(ctx, node, infos, &sources);
        if (!here->after && sources.count < 2)
            continue;
        if (here->after) {
            *here->after = sources;
        } else {
            here->name = node->name;
            qp_push(ctx, &plan->joins, (qp_entry){ node->name, node->op_name, sources });
        }
        here->nearest = here;
        sources = (qp_strs){ 0 };
    }
    qp_release(ctx, infos, index->order.count * sizeof *infos);
}
