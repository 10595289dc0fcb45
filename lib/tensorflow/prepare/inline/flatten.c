/* Flattens a graph, then clears away what that left unread: anything unread passes for an output,
 * and a second reader keeps a batch norm from folding. */
#include "lib/tensorflow/prepare/inline/flatten.h"

#include "lib/tensorflow/graph/rewire.h"
#include "lib/tensorflow/prepare/inline/phases.h"
#include "lib/tensorflow/prepare/inline/switches.h"
#include "lib/tensorflow/prepare/metagraph/build_contexts.h"
#include "lib/tensorflow/recognize/training_mode.h"

bool qp_flatten(qp_library *library, qp_phase phase, qp_lowers *lowers)
{
    /* A round may uncover the predicate of a cond. Real graphs take two or three. */
    enum { MOST_ROUNDS = 16 };
    int round = 0;
    for (bool changed = true; changed && round < MOST_ROUNDS; round += changed) {
        changed = qp_inline_calls(library, NULL);
        if (phase != QP_PHASE_OPEN) {
            changed |= qp_fix_phases(library, phase == QP_PHASE_TRAINING);
            changed |= qp_resolve_switches(library->ctx, library->graph);
        }
        changed = changed || qp_inline_calls(library, lowers);
    }
    return round > 0;
}

/* Readers of an inlined IdentityN come to depend on the one result that they read. */
static void split_tuple(qp_ctx *ctx, qp_graph *graph, qp_node *tuple, qp_rewire *rewire)
{
    qp_repeated types = qp_attr_list(tuple, "T", QP_ATTR_TYPE);
    qp_tensors controls = { 0 };
    qp_node *effects = NULL;
    if (tuple->control_count) {
        effects =
            qp_graph_add(ctx, graph, qp_name_in(ctx, tuple->name, QP_STR("end")), QP_OP_NO_OP);
        qp_node_set_inputs(ctx, effects, tuple->inputs + tuple->input_count, tuple->control_count);
        effects->neighbor = tuple->neighbor;
        qp_push(ctx, &controls, qp_control(effects));
        qp_rewire_add(ctx, rewire, qp_control(tuple), qp_control(effects));
    }
    uint64_t dtype;
    for (uint32_t port = 0; port < tuple->input_count && qp_repeated_next(&types, &dtype); port++) {
        qp_str name = qp_name_in(ctx, tuple->name, qp_format(ctx, "output_%u", port));
        qp_node *result = qp_graph_add(ctx, graph, name, QP_OP_IDENTITY);
        qp_node_make_identity(ctx, result, tuple->inputs[port], (qp_dtype)(dtype & 0xffff));
        qp_node_add_inputs(ctx, result, controls.items, controls.count);
        result->neighbor = tuple->neighbor;
        qp_rewire_add(ctx, rewire, (qp_tensor){ tuple, (int32_t)port }, qp_output(result));
    }
}

/* A loop hands back the variables that it took, and tf.gradients fails on an IdentityN of those.
 * Their readers get them directly, and their ports repeat another, so that none is renumbered. */
static void take_out_resources(qp_ctx *ctx, qp_node *tuple, qp_rewire *rewire)
{
    qp_repeated types = qp_attr_list(tuple, "T", QP_ATTR_TYPE);
    qp_buffer kept = { 0 };
    uint64_t first = QP_RESOURCE, dtype;
    bool changed = false;
    for (uint32_t port = 0; port < tuple->input_count && qp_repeated_next(&types, &dtype); port++) {
        first = port ? first : dtype;
        if (dtype == QP_RESOURCE && first != QP_RESOURCE) {
            qp_rewire_add(ctx, rewire, (qp_tensor){ tuple, (int32_t)port }, tuple->inputs[port]);
            qp_node_set_input(tuple, port, tuple->inputs[0]);
            dtype = first;
            changed = true;
        }
        qp_put_varint(ctx, &kept, QP_ATTR_TYPE, dtype);
    }
    if (!changed)
        return;
    qp_node_become(tuple, QP_OP_IDENTITY_N);
    qp_attr_set_list(ctx, tuple, "T", qp_buffer_str(&kept));
}

static void split_tuples(qp_ctx *ctx, qp_graph *graph)
{
    qp_rewire rewire = { 0 };
    qp_index *index = qp_index_build(ctx, graph);
    QP_EACH (each, index->order) {
        qp_node *node = *each;
        if (node->op != QP_OP_IDENTITY_N || !(node->added || node->edited))
            continue;
        for (uint32_t slot = 0; slot < node->input_count; slot++)
            qp_node_set_input(node, slot, qp_rewire_get(&rewire, node->inputs[slot]));
        if (node->added)
            split_tuple(ctx, graph, node, &rewire);
        else
            take_out_resources(ctx, node, &rewire);
    }
    qp_index_release(ctx, index);
    qp_rewire_apply(ctx, &rewire, graph, graph->nodes.count);
}

static qp_tensors named_nodes(qp_ctx *ctx, const qp_graph *graph)
{
    qp_strs names = { 0 };
    QP_EACH (collection, graph->collections)
        if ((*collection)->kind == QP_COLLECTION_NODES)
            QP_EACH (name, (*collection)->values)
                qp_push(ctx, &names, *name);
    QP_EACH (binding, graph->signature.inputs)
        qp_push(ctx, &names, binding->tensor);
    QP_EACH (binding, graph->signature.outputs)
        qp_push(ctx, &names, binding->tensor);
    qp_tensors nodes = { 0 };
    QP_EACH (name, names)
        if (qp_graph_find_tensor(graph, *name).node)
            qp_push(ctx, &nodes, qp_graph_find_tensor(graph, *name));
    return nodes;
}

/* By id: the statistics of a batch, and the steps to them. */
static bool *mark_training_values(qp_ctx *ctx, const qp_graph *graph)
{
    bool *marked = qp_new_array(ctx, bool, graph->nodes.count);
    qp_index *index = qp_index_build(ctx, graph);
    QP_EACH (each, index->order) {
        const qp_node *node = *each;
        bool follows = QP_ANY(input, qp_inputs(node), marked[input->node->id]);
        bool moves = qp_has_trait(node, QP_FORWARDS | QP_RESHAPES | QP_CASTS);
        marked[node->id] = qp_is_training_op(node) || node->op == QP_OP_MEAN ||
                           (follows && (moves || node->op == QP_OP_SQUARED_DIFFERENCE));
    }
    qp_index_release(ctx, index);
    return marked;
}

/* Removes the unread nodes that inlining added. Of the graph's own, it removes only the pivots of
 * resolved conds, and the training statistics that fed a dropped branch. */
static void drop_leftovers(qp_ctx *ctx, qp_graph *graph, qp_nodes once_read)
{
    const bool *trains = mark_training_values(ctx, graph);
    bool *expendable = qp_new_array(ctx, bool, graph->nodes.count);
    QP_EACH (node, once_read)
        if (!(*node)->removed && trains[(*node)->id] && !(*node)->edited)
            expendable[(*node)->id] = true;
    qp_tensors roots = named_nodes(ctx, graph);
    QP_EACH (each, graph->nodes) {
        qp_node *node = *each;
        bool is_pivot = node->op == QP_OP_IDENTITY && qp_node_type(node) == QP_BOOL &&
                        qp_predicate_value(ctx, node->inputs[0]) >= 0;
        if (!node->added && !is_pivot && !expendable[node->id])
            qp_push(ctx, &roots, qp_output(node));
    }
    qp_keep_nodes(ctx, graph, qp_mark_ancestors(ctx, graph, roots));
}

static qp_nodes read_nodes(qp_ctx *ctx, const qp_graph *graph)
{
    qp_nodes nodes = { 0 };
    qp_index *index = qp_index_build(ctx, graph);
    QP_EACH (node, graph->nodes)
        if (qp_readers(index, *node).count)
            qp_push(ctx, &nodes, *node);
    qp_index_release(ctx, index);
    return nodes;
}

static bool is_argument(const qp_node *custom, const qp_node *node)
{
    for (uint32_t slot = 1; slot < custom->input_count; slot++)
        if (qp_skip_identities(custom->inputs[slot]).node == node)
            return true;
    return false;
}

/* Whether the forward ops of a custom gradient have no slope, as in rounding, or do nothing, as in
 * a reversal of the gradient. Its IdentityN takes their result, and then their arguments. */
static bool needs_custom_gradient(qp_ctx *ctx, const qp_node *custom)
{
    static const char *const steps[] = { "Ceil", "Floor", "Rint", "Round", "Sign" };
    enum { MOST_NODES = 64 };
    const qp_node *found[MOST_NODES] = { qp_skip_identities(custom->inputs[0]).node };
    for (size_t i = 0, count = 1; i < count; i++) {
        qp_spend(ctx, custom->input_count);
        if (is_argument(custom, found[i]) && i > 0)
            continue;
        bool needs = is_argument(custom, found[i]) || qp_role_of(found[i]) == QP_ROLE_DECIDES;
        for (size_t k = 0; k < QP_LENGTH(steps); k++)
            needs |= qp_str_is(found[i]->op_name, steps[k]);
        if (needs)
            return true;
        for (uint32_t slot = 0; slot < found[i]->input_count && count < MOST_NODES; slot++)
            found[count++] = qp_skip_identities(found[i]->inputs[slot]).node;
    }
    return false;
}

/* A custom gradient is Python code, which a model does not carry: tf.gradients would fail on it. */
static void drop_custom_gradients(qp_library *library, bool training)
{
    qp_ctx *ctx = library->ctx;
    qp_remedy remedy = QP_ADVICE("Write the custom gradient with tf.stop_gradient, as in x + "
                                 "tf.stop_gradient(tf.round(x) - x)");
    qp_str first = { 0 };
    QP_EACH (each, library->graph->nodes) {
        qp_node *node = *each;
        if (!node->added || !qp_attr_find(node, "_gradient_op_type").data)
            continue;
        qp_attr_delete(ctx, node, "_gradient_op_type");
        if (node->op != QP_OP_IDENTITY_N || !training)
            continue;
        first = first.size ? first : node->name;
        if (!needs_custom_gradient(ctx, node))
            continue;
        qp_blame(ctx, node);
        qp_fail_with_remedy(
            ctx, QP_ERR_UNSUPPORTED_GRAPH, remedy,
            "training needs the custom gradient of \"%.*s\", which is lost when its "
            "function is inlined",
            QP_SHOW(node->name));
    }
    QP_EACH (function, library->graph->functions)
        if ((*function)->gradient.size && qp_map_get(&library->bodies, (*function)->name))
            first = (*function)->name;
    if (training && first.size)
        qp_warn_with_remedy(ctx, "custom_gradient",
                            qp_format(ctx,
                                      "inlining drops custom gradients, such as that of \"%.*s\": "
                                      "training differentiates the forward ops instead",
                                      QP_SHOW(first)),
                            remedy);
}

static void warn_of_calls(qp_library *library)
{
    qp_ctx *ctx = library->ctx;
    QP_EACH (node, library->graph->nodes) {
        if (!qp_is_call(library->graph, *node))
            continue;
        qp_str obstacle = qp_inline_obstacle(library, *node);
        if (!obstacle.size)
            obstacle = QP_STR("it lies too deep inside conds");
        qp_warn_with_remedy(
            ctx, "call_not_inlined",
            qp_format(ctx, "the call \"%.*s\" stays as it is, and its layers in float: %.*s",
                      QP_SHOW((*node)->name), (int)obstacle.size, obstacle.data),
            QP_ADVICE("Send the SavedModel or the MetaGraphDef as TensorFlow wrote it: a bare "
                      "GraphDef does not describe the results of custom ops"));
    }
}

static bool holds_layers(qp_bodies callees)
{
    return QP_ANY(callee, callees, (*callee)->contents & QP_HOLDS_LAYER);
}

bool qp_prepare_flatten(qp_ctx *ctx, qp_graph *graph, qp_phase phase)
{
    if (!QP_ANY(node, graph->nodes,
                qp_role_of(*node) == QP_ROLE_CALL || qp_is_switch(*node) ||
                    qp_is_call(graph, *node)))
        return false;
    qp_library library = { .ctx = ctx, .graph = graph };
    qp_nodes once_read = read_nodes(ctx, graph);
    bool changed = qp_flatten(&library, phase, holds_layers);
    if (changed) {
        drop_custom_gradients(&library, phase == QP_PHASE_TRAINING);
        split_tuples(ctx, graph);
        drop_leftovers(ctx, graph, once_read);
        qp_prune_functions(ctx, graph);
        if (graph->has_collections)
            qp_prepare_contexts(ctx, graph);
    }
    warn_of_calls(&library);
    return changed;
}
