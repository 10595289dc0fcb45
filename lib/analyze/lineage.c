/* Each node gets the names of the nearest entries of the report above it. Most share their
 * input's list, and a list has a greatest length, so this is linear. */
#include "lib/analyze/analyze.h"

enum { LONGEST_LIST = 32 };

static bool has_name(const qp_strs *list, qp_str name)
{
    QP_EACH (each, *list)
        if (each->data == name.data)
            return true;
    return false;
}

static const qp_strs *unite(qp_ctx *ctx, const qp_strs *a, const qp_strs *b)
{
    if (!a || !b || a == b || a->count == LONGEST_LIST)
        return a ? a : b;
    qp_strs *both = NULL;
    QP_EACH (name, *b) {
        if (has_name(a, *name) || (both && both->count == LONGEST_LIST))
            continue;
        if (!both) {
            both = qp_new(ctx, qp_strs);
            QP_EACH (old, *a)
                qp_push(ctx, both, *old);
        }
        qp_push(ctx, both, *name);
    }
    return both ? both : a;
}

void qp_analyze_lineage(qp_ctx *ctx, const qp_index *index, qp_plan *plan)
{
    typedef struct place {
        qp_strs *entry; /* the `after` of the node's own entry */
        qp_str name;
        const qp_strs *nearest;
    } place;
    place *places = qp_new_array(ctx, place, index->order.count);
    QP_EACH (skip, plan->skipped)
        if (skip->node)
            places[skip->node->id] = (place){ .entry = &skip->after, .name = skip->name };
    QP_EACH (match, plan->matches)
        places[(*match)->layer->id] = (place){ .entry = &(*match)->after, .name = (*match)->name };

    QP_EACH (each, index->order) {
        qp_node *node = *each;
        place *here = &places[node->id];
        for (uint32_t slot = 0; slot < node->input_count; slot++)
            if (qp_is_operand(node, slot))
                here->nearest =
                    unite(ctx, here->nearest, places[node->inputs[slot].node->id].nearest);
        if (!here->entry && qp_role_of(node) == QP_ROLE_LAYER)
            here->nearest = NULL;
        if (!here->entry)
            continue;
        if (here->nearest)
            *here->entry = *here->nearest;
        qp_strs *own = qp_new(ctx, qp_strs);
        qp_push(ctx, own, here->name);
        here->nearest = own;
    }
    qp_release(ctx, places, index->order.count * sizeof *places);
}
