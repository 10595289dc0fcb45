#include "lib/tensorflow/prepare/freeze/freeze.h"

#include "lib/tensorflow/graph/branches.h"
#include "lib/tensorflow/graph/graph.h"
#include "lib/tensorflow/graph/random.h"
#include "lib/tensorflow/prepare/freeze/assets.h"
#include "lib/tensorflow/prepare/freeze/freeze_variables.h"
#include "lib/tensorflow/prepare/freeze/lookup_tables.h"
#include "lib/tensorflow/prepare/freeze/moving_statistics.h"
#include "lib/tensorflow/prepare/freeze/remove_augmentation.h"
#include "lib/tensorflow/prepare/freeze/state_variables.h"
#include "lib/tensorflow/prepare/freeze/updates.h"
#include "lib/tensorflow/prepare/inline/flatten.h"
#include "lib/tensorflow/recognize/noise.h"
#include "lib/tensorflow/recognize/training_mode.h"

/* Control edges order effects, and a frozen graph has none. Only those stay that fill a table, or
 * that hold a node inside its branch or loop. */
static void drop_controls(qp_ctx *ctx, qp_graph *graph)
{
    qp_branches branches = qp_nesting_find(ctx, graph);
    QP_EACH (each, graph->nodes) {
        qp_node *node = *each;
        uint32_t depth = 0, kept = 0;
        for (uint32_t slot = 0; slot < node->input_count; slot++)
            if (qp_depth_of(&branches, node->inputs[slot]) > depth)
                depth = qp_depth_of(&branches, node->inputs[slot]);
        qp_tensor *controls = node->control_count ? node->inputs + node->input_count : NULL;
        for (uint32_t i = 0; i < node->control_count; i++)
            if (qp_depth_of(&branches, controls[i]) > depth ||
                qp_has_trait(controls[i].node, QP_FILLS_TABLE))
                controls[kept++] = controls[i];
        node->edited |= kept < node->control_count;
        node->control_count = kept;
    }
}

/* An Identity of a Switch marks where a branch starts, and TensorFlow's converters look for it. */
void qp_prepare_bypass_identities(qp_ctx *ctx, qp_graph *graph, qp_tensors fed)
{
    qp_index *index = qp_index_build(ctx, graph);
    bool *is_fed = qp_new_array(ctx, bool, graph->nodes.count);
    QP_EACH (tensor, fed)
        is_fed[tensor->node->id] = true;
    QP_EACH (each, index->order) {
        qp_node *node = *each;
        if (node->op == QP_OP_PLACEHOLDER_DEFAULT && !node->control_count)
            qp_node_make_identity(ctx, node, node->inputs[0], qp_node_type(node));
        for (uint32_t slot = 0; slot < node->input_count; slot++) {
            const qp_node *source = node->inputs[slot].node;
            uint32_t port = (uint32_t)node->inputs[slot].port;
            if (qp_is(source, QP_OP_IDENTITY) && !is_fed[source->id] &&
                port < source->input_count && !source->control_count &&
                !qp_is_switch(source->inputs[port].node))
                qp_node_set_input(node, slot, source->inputs[port]);
        }
    }
    qp_release(ctx, is_fed, graph->nodes.count * sizeof *is_fed);
    qp_index_release(ctx, index);
}

/* Takes dropout out of a graph that was exported in training mode. Whatever its rate, the last node
 * of each becomes an Identity of its input. */
static void remove_dropout(qp_ctx *ctx, qp_graph *graph)
{
    qp_index *index = qp_index_build(ctx, graph);
    qp_kinds kinds = qp_kinds_find(ctx, graph, index, (qp_tensors){ 0 });
    qp_strs removed = { 0 };
    QP_EACH (node, graph->nodes) {
        qp_noise noise = qp_noise_match(&kinds, *node);
        if (!noise.is_dropout)
            continue;
        qp_node_make_identity(ctx, *node, noise.input, qp_node_type(*node));
        qp_push(ctx, &removed, (*node)->name);
    }
    qp_kinds_release(&kinds);
    qp_index_release(ctx, index);
    qp_warn_of(ctx, "dropout_removed", "dropout is for training, and now keeps every value",
               removed, QP_EXPORT_FOR_INFERENCE);
}

static void prune(qp_ctx *ctx, qp_graph *graph, qp_tensors roots)
{
    QP_EACH (root, roots)
        if (root->node->removed)
            qp_fail_with_remedy(ctx, QP_ERR_UNKNOWN_TENSOR, QP_ADVICE("Name the cond's result"),
                                "\"%.*s\" is part of a cond that is constant at inference",
                                QP_SHOW(root->node->name));
    qp_prepare_bypass_identities(ctx, graph, (qp_tensors){ 0 });
    qp_keep_nodes(ctx, graph, qp_mark_ancestors(ctx, graph, roots));
}

/* A function cannot be edited, so one that takes a variable must be inlined before that freezes. */
static bool takes_resources(qp_bodies callees)
{
    return QP_ANY(argument, callees.items[0]->function->arguments, argument->dtype == QP_RESOURCE);
}

static void forget_training(qp_graph *graph)
{
    /* A session refuses a graph that names a device which it lacks, such as a parameter server. */
    QP_EACH (node, graph->nodes) {
        (*node)->edited |= (*node)->device.size > 0;
        (*node)->device.size = 0;
    }
    graph->saver = (qp_saver_def){ 0 };
    QP_EACH (collection, graph->collections)
        if ((*collection)->kind != QP_COLLECTION_OTHER)
            (*collection)->values.count = 0;
}

/* The same, but it also keeps those of the assignments that no cond has dropped. */
static void prune_with_updates(qp_ctx *ctx, qp_graph *graph, qp_tensors roots, qp_tensors updates)
{
    qp_tensors all = { 0 };
    QP_EACH (root, roots)
        qp_push(ctx, &all, *root);
    QP_EACH (update, updates)
        if (!update->node->removed)
            qp_push(ctx, &all, *update);
    prune(ctx, graph, all);
}

bool qp_prepare_freeze(qp_ctx *ctx, qp_graph *graph, qp_feeds *feeds, qp_tensors *outputs,
                       qp_import_variables *states)
{
    qp_library library = { .ctx = ctx, .graph = graph };
    qp_restores restores = qp_restores_find(ctx, graph);
    qp_tensors sources = qp_cut_at_feeds(ctx, graph, feeds, outputs), roots = { 0 };
    QP_EACH (output, *outputs)
        qp_push(ctx, &roots, *output);
    QP_EACH (feed, *feeds)
        qp_push(ctx, &roots, feed->tensor);

    const bool *needed = qp_mark_ancestors(ctx, graph, *outputs);
    bool trains = qp_graph_trains(ctx, graph, needed);
    bool keeps_batch_statistics = !qp_use_moving_statistics(ctx, graph, needed, trains);
    qp_asset_uses assets = qp_embed_assets(ctx, graph);
    qp_attach_tables(&restores, graph);
    qp_tensors updates = states ? qp_find_signature_updates(ctx, graph) : (qp_tensors){ 0 };
    prune_with_updates(ctx, graph, roots, updates);
    qp_flatten(&library, QP_PHASE_EVAL, takes_resources);
    remove_dropout(ctx, graph);
    bool had_augmentation = qp_remove_augmentation(ctx, graph);
    prune_with_updates(ctx, graph, roots, updates);
    qp_nodes variables = { 0 };
    qp_check_updates(ctx, graph, *outputs, trains, states ? &variables : NULL);
    if (states)
        *states = qp_extract_states(&restores, graph, variables);
    for (size_t i = 0; i < variables.count; i++) {
        qp_push(ctx, &roots, qp_output(states->items[i].old));
        qp_push(ctx, &roots, qp_output(states->items[i].next));
    }
    drop_controls(ctx, graph);
    prune(ctx, graph, roots);
    qp_check_assets(ctx, assets);
    qp_check_tables(ctx, graph);

    qp_freeze_variables(&restores, graph);
    /* A variable may have been the predicate of a cond. */
    qp_flatten(&library, QP_PHASE_EVAL, NULL);
    drop_controls(ctx, graph);
    prune(ctx, graph, roots);
    qp_prune_functions(ctx, graph);
    forget_training(graph);

    qp_check_feeds(ctx, graph, feeds, *outputs, sources, variables);
    qp_name_feeds(ctx, graph, feeds, outputs, sources);
    return had_augmentation || keeps_batch_statistics;
}
