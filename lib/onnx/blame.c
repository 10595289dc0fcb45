#include "lib/onnx/blame.h"

#include "lib/source/cut.h"
#include "lib/source/unsupported.h"

static bool has_trait(const qp_onnx_translator *t, const qp_onnx_node *node, uint32_t trait)
{
    const qp_onnx_row *row = qp_map_get(&t->rows, node->op_name);
    return row && (row->traits & trait);
}

/* The outline's nodes are those of the graph, then one for all inputs, and one for all weights. */
static qp_outline_edge edge_of(const qp_onnx_graph *graph, const qp_map *fed, qp_str tensor)
{
    const qp_onnx_node *producer = qp_map_get(&graph->producers, tensor);
    uint32_t inputs = (uint32_t)graph->nodes.count;
    qp_dtype dtype = qp_onnx_type_in(graph, tensor).dtype;
    return (qp_outline_edge){ tensor,
                              qp_map_get(fed, tensor) ? inputs
                              : producer              ? producer->id
                                                      : inputs + 1,
                              .can_be_input = dtype != QP_NO_TYPE,
                              .can_be_output = qp_dtype_is_float(dtype) };
}

static qp_remedy cut_off(const qp_onnx_translator *t, const qp_onnx_part *part,
                         const bool *is_culprit)
{
    qp_ctx *ctx = t->ir->ctx;
    const qp_onnx_graph *graph = &part->model->graph;
    qp_outline outline = { 0 };
    qp_map fed = { 0 };
    outline.nodes.count = graph->nodes.count + 2;
    outline.nodes.items = qp_new_array(ctx, qp_outline_node, outline.nodes.count);
    outline.nodes.items[graph->nodes.count].is_input = true;
    QP_EACH (input, part->inputs)
        *qp_map_slot(ctx, &fed, input->tensor) = input;
    QP_EACH (each, part->nodes) {
        const qp_onnx_node *node = *each;
        outline.nodes.items[node->id] =
            (qp_outline_node){ false, has_trait(t, node, QP_ONNX_LAYER), is_culprit[node->id] };
        QP_EACH (name, node->reads) {
            qp_outline_edge edge = edge_of(graph, &fed, *name);
            edge.to = node->id;
            edge.gives_values = !has_trait(t, node, QP_ONNX_READS_SHAPE);
            qp_push(ctx, &outline.edges, edge);
        }
    }
    QP_EACH (output, part->outputs)
        qp_push(ctx, &outline.outputs, edge_of(graph, &fed, output->tensor));
    return qp_cut_remedy(ctx, &outline);
}

static bool works_on_codes(qp_str op_name)
{
    return qp_str_contains(op_name, QP_STR("QLinear")) ||
           qp_str_contains(op_name, QP_STR("Integer")) ||
           qp_str_contains(op_name, QP_STR("DynamicQuantize"));
}

void qp_onnx_refuse(const qp_onnx_translator *t, const qp_onnx_part *part, qp_onnx_nodes culprits,
                    qp_str reason)
{
    qp_ctx *ctx = t->ir->ctx;
    QP_EACH (node, part->nodes)
        if (!qp_onnx_can_translate(t, *node))
            qp_push(ctx, &culprits, *node);
    bool *is_culprit = qp_new_array(ctx, bool, part->model->graph.nodes.count),
         is_quantized = false;
    QP_EACH (node, culprits) {
        if (!is_culprit[(*node)->id])
            qp_push(ctx, &ctx->culprits, (qp_culprit){ (*node)->name, (*node)->op_name });
        is_culprit[(*node)->id] = true;
        is_quantized |= works_on_codes((*node)->op_name);
    }
    qp_refuse_culprits(
        ctx,
        is_quantized
            ? QP_ADVICE("Send the float model, or one that was quantized in the QDQ format")
            : cut_off(t, part, is_culprit),
        reason);
}

void qp_onnx_refuse_unknown_ops(const qp_onnx_translator *t, const qp_onnx_part *part)
{
    QP_EACH (node, part->nodes)
        if (!qp_onnx_can_translate(t, *node))
            qp_onnx_refuse(t, part, (qp_onnx_nodes){ 0 },
                           qp_format(t->ir->ctx, QP_CANNOT_RUN, QP_SHOW((*node)->op_name),
                                     QP_SHOW((*node)->name), qp_why_unsupported((*node)->op_name)));
}
