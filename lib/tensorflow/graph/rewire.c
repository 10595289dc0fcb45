#include "lib/tensorflow/graph/rewire.h"

typedef struct replacement {
    uintptr_t key[2]; /* a tensor, with no padding */
    qp_tensor tensor;
} replacement;

static replacement describe(qp_tensor old)
{
    return (replacement){ .key = { (uintptr_t)old.node, (uintptr_t)old.port } };
}

static qp_str key_of(const replacement *entry)
{
    return (qp_str){ (const char *)entry->key, sizeof entry->key };
}

void qp_rewire_add(qp_ctx *ctx, qp_rewire *rewire, qp_tensor old, qp_tensor tensor)
{
    replacement *entry = qp_new(ctx, replacement);
    *entry = describe(old);
    entry->tensor = tensor;
    *qp_map_slot(ctx, &rewire->replacements, key_of(entry)) = entry;
    qp_push(ctx, &rewire->sources, old.node);
}

qp_tensor qp_rewire_get(const qp_rewire *rewire, qp_tensor tensor)
{
    replacement wanted = describe(tensor);
    const replacement *entry = qp_map_get(&rewire->replacements, key_of(&wanted));
    return entry ? entry->tensor : tensor;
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
