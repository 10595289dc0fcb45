#include "lib/tensorflow/graph/rewire.h"

/* A tensor as a key, with no padding. */
#define KEY_OF(tensor)                                                                             \
    ((qp_str){ (const char *)(uintptr_t[]){ (uintptr_t)(tensor).node, (uintptr_t)(tensor).port },  \
               2 * sizeof(uintptr_t) })

void qp_rewire_add(qp_ctx *ctx, qp_rewire *rewire, qp_tensor old, qp_tensor tensor)
{
    *qp_map_slot(ctx, &rewire->replacements, qp_concat(ctx, KEY_OF(old))) = qp_clone(ctx, tensor);
    qp_push(ctx, &rewire->sources, old.node);
}

qp_tensor qp_rewire_get(const qp_rewire *rewire, qp_tensor tensor)
{
    const qp_tensor *found = qp_map_get(&rewire->replacements, KEY_OF(tensor));
    return found ? *found : tensor;
}

void qp_rewire_apply(qp_ctx *ctx, const qp_rewire *rewire, qp_graph *graph, size_t count)
{
    if (rewire->sources.count == 0)
        return;
    /* Few nodes are replaced, and a flag is cheaper than a look-up. */
    bool *replaced = qp_new_array(ctx, bool, graph->nodes.count);
    QP_EACH (source, rewire->sources)
        replaced[(*source)->id] = true;
    for (size_t id = 0; id < count; id++) {
        qp_node *node = graph->nodes.items[id];
        for (uint32_t slot = 0; slot < qp_edge_count(node); slot++) {
            qp_tensor old = node->inputs[slot];
            qp_tensor tensor = replaced[old.node->id] ? qp_rewire_get(rewire, old) : old;
            if (!qp_tensor_equal(tensor, old))
                qp_node_set_input(node, slot, tensor);
        }
    }
    qp_release(ctx, replaced, graph->nodes.count);
}
