#include "lib/tensorflow/import/cut_off.h"

#include "lib/source/cut.h"
#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/graph/random.h"

bool *qp_find_needed_nodes(qp_ctx *ctx, const qp_import_request *request)
{
    bool *needed = qp_new_array(ctx, bool, request->graph->nodes.count);
    qp_nodes pending = { 0 };
    QP_EACH (output, request->outputs)
        qp_push(ctx, &pending, output->tensor.node);
    QP_EACH (variable, request->variables)
        qp_push(ctx, &pending, variable->next);
    while (pending.count) {
        const qp_node *node = qp_pop(pending);
        for (uint32_t slot = 0; !needed[node->id] && slot < node->input_count; slot++)
            qp_push(ctx, &pending, node->inputs[slot].node);
        needed[node->id] = true;
    }
    return needed;
}

/* The Enter that stands for the outermost loop around a node, or else the node itself. An Exit
 * belongs to its loop, and so does the IdentityN that keeps the name of a While. */
static const qp_node *enclosing_loop(const qp_node *node)
{
    if (node->op == QP_OP_IDENTITY_N && qp_is(node->inputs[0].node, QP_OP_EXIT))
        node = node->inputs[0].node;
    if (qp_is(node, QP_OP_EXIT))
        node = node->inputs[0].node;
    for (const qp_frame *frame = node->frame; frame; frame = frame->parent)
        node = frame->enter;
    return node;
}

static qp_outline_edge edge_of(qp_ctx *ctx, qp_tensor tensor, uint32_t reader)
{
    bool is_outside_loops = !tensor.node->frame;
    return (qp_outline_edge){ qp_tensor_name(ctx, tensor),
                              tensor.node->id,
                              reader,
                              true,
                              is_outside_loops,
                              is_outside_loops && qp_dtype_is_float(qp_tensor_type(tensor)) };
}

static bool is_complex(qp_tensor tensor)
{
    qp_str op_name = tensor.node->op_name;
    return qp_dtype_is_complex(qp_tensor_type(tensor)) ||
           (qp_str_contains(op_name, QP_STR("FFT")) && !qp_str_starts(op_name, QP_STR("IRFFT")));
}

/* A file has no complex inputs or outputs, so the blame spreads along complex tensors. */
static void blame_complex_neighbours(qp_ctx *ctx, qp_nodes order, bool *is_culprit)
{
    for (bool has_spread = true; has_spread;) {
        has_spread = false;
        qp_spend(ctx, 10 * order.count);
        QP_EACH (node, order)
            QP_EACH (input, qp_inputs(*node))
                if (is_culprit[(*node)->id] != is_culprit[input->node->id] && is_complex(*input))
                    has_spread = is_culprit[(*node)->id] = is_culprit[input->node->id] = true;
    }
}

/* A Where lists positions, which have no batch axis and so cannot come as samples. The nodes that
 * reshape and read them, as the rest of tf.boolean_mask does, go with it. */
static void blame_readers_of_positions(qp_ctx *ctx, const qp_graph *graph, qp_nodes order,
                                       bool *is_culprit)
{
    bool *lists_positions = qp_new_array(ctx, bool, graph->nodes.count);
    QP_EACH (each, order) {
        const qp_node *node = *each;
        bool reads = QP_ANY(input, qp_inputs(node), lists_positions[input->node->id]);
        is_culprit[node->id] |= reads;
        lists_positions[node->id] =
            reads ? qp_has_trait(node, QP_RESHAPES | QP_CASTS) : qp_str_is(node->op_name, "Where");
    }
}

qp_remedy qp_cut_off(qp_ctx *ctx, const qp_import_request *request, bool *is_culprit)
{
    qp_nodes order = qp_index_build(ctx, request->graph)->order;
    const bool *needed = qp_find_needed_nodes(ctx, request);
    QP_EACH (node, order)
        if (is_culprit[(*node)->id] && qp_str_is((*node)->op_name, "XlaCallModule"))
            return QP_ADVICE("Convert the model to a float .tflite with tf.lite.TFLiteConverter, "
                             "and send that file");
    blame_complex_neighbours(ctx, order, is_culprit);
    blame_readers_of_positions(ctx, request->graph, order, is_culprit);
    bool is_random = false;
    /* A loop cannot be cut, so all of it is to blame for any of its nodes. */
    QP_EACH (node, order) {
        is_culprit[enclosing_loop(*node)->id] |= is_culprit[(*node)->id];
        is_random |= is_culprit[(*node)->id] && qp_draws_random_numbers(*node);
    }
    qp_outline outline = { 0 };
    QP_EACH (node, request->graph->nodes)
        qp_push(ctx, &outline.nodes,
                (qp_outline_node){ qp_role_of(*node) == QP_ROLE_INPUT,
                                   needed[(*node)->id] && qp_role_of(*node) == QP_ROLE_LAYER,
                                   is_culprit[enclosing_loop(*node)->id] });
    QP_EACH (variable, request->variables)
        outline.nodes.items[variable->old->id].is_input = false;
    QP_EACH (node, order)
        for (uint32_t slot = 0; needed[(*node)->id] && slot < (*node)->input_count; slot++)
            qp_push(ctx, &outline.edges, edge_of(ctx, (*node)->inputs[slot], (*node)->id));
    QP_EACH (output, request->outputs)
        qp_push(ctx, &outline.outputs, edge_of(ctx, output->tensor, 0));
    qp_remedy remedy = qp_cut_remedy(ctx, &outline);
    /* Random numbers at the front are augmentation, which no application wants to do instead. */
    bool keeps_start = remedy.options[0].name && strcmp(remedy.options[0].name, "outputs") == 0;
    return is_random && !keeps_start ? QP_EXPORT_FOR_INFERENCE : remedy;
}
