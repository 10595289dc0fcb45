#include "lib/tensorflow/import/import.h"

#include "lib/source/cut.h"
#include "lib/source/variables.h"
#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/import/cut_off.h"

void qp_import_refuse(qp_ctx *ctx, const qp_import_request *request, qp_nodes culprits,
                      qp_str reason)
{
    bool *is_culprit = qp_new_array(ctx, bool, request->graph->nodes.count);
    QP_EACH (node, culprits) {
        if (!is_culprit[(*node)->id])
            qp_blame(ctx, *node);
        is_culprit[(*node)->id] = true;
    }
    qp_remedy remedy =
        request->remedy.text.size ? request->remedy : qp_cut_off(ctx, request, is_culprit);
    qp_refuse_culprits(ctx, remedy, reason);
}

/* Blames the node of the error, if there is one, and all others whose op is unknown, so that one
 * remedy serves. Returns if there are none. */
static void refuse_nodes(qp_ctx *ctx, const qp_import_request *request, qp_translator *t,
                         const qp_import_error *error)
{
    const bool *needed = qp_find_needed_nodes(ctx, request);
    qp_nodes culprits = { 0 };
    if (error)
        qp_push(ctx, &culprits, (qp_node *)error->node);
    QP_EACH (node, request->graph->nodes)
        if (needed[(*node)->id] && !qp_can_translate(t, *node) && !qp_dataflow_routes(*node) &&
            qp_role_of(*node) != QP_ROLE_INPUT)
            qp_push(ctx, &culprits, *node);
    if (culprits.count)
        qp_import_refuse(ctx, request, culprits,
                         (error ? error : qp_translate(t, culprits.items[0]))->message);
}

void qp_import_check_ops(qp_ctx *ctx, const qp_import_request *request)
{
    refuse_nodes(ctx, request, qp_translator_for_import(qp_ir_new(ctx)), NULL);
}

static qp_ir_value *output_value(const qp_import_request *request, qp_translator *t,
                                 qp_dataflow *flow, qp_tensor tensor)
{
    qp_operand result = qp_dataflow_get(flow, tensor);
    if (result.error)
        refuse_nodes(t->ir->ctx, request, t, result.error);
    qp_translator_enter(t, tensor.node);
    qp_ir_require(t->ir, result.value,
                  "it is an output, but it gives complex numbers, a list or a Bitcast, or lies in "
                  "a branch that is not taken");
    return result.value;
}

qp_ir *qp_import(qp_ctx *ctx, const qp_import_request *request)
{
    qp_ir *ir = qp_ir_new(ctx);
    ir->earlier_results = qp_new(ctx, qp_map);
    ir->merges_ops = true;
    qp_translator *t = qp_translator_for_import(ir);
    t->omits_quantizers = request->omits_quantizers;
    qp_index_release(ctx, qp_index_build(ctx, request->graph));
    qp_dataflow *flow = qp_dataflow_open(t, request->graph, request->hooks);
    QP_EACH (input, request->inputs) {
        qp_translator_enter(t, input->tensor.node);
        qp_ir_value *value = qp_ir_new_value(ir, input->dtype, &input->shape);
        qp_push(ctx, &ir->inputs, (qp_ir_port){ input->key, value });
        qp_dataflow_feed(flow, input->tensor, value);
    }
    QP_EACH (variable, request->variables) {
        qp_translator_enter(t, variable->old);
        qp_dataflow_feed(
            flow, qp_output(variable->old),
            qp_open_variable(ir, variable->old->name, qp_import_constant(ir, &variable->first)));
    }
    QP_EACH (output, request->outputs)
        qp_ir_add_output(ir, output->key, output_value(request, t, flow, output->tensor));
    for (size_t i = 0; i < request->variables.count; i++)
        qp_close_variable(
            ir, i, output_value(request, t, flow, qp_output(request->variables.items[i].next)));
    ir->first_norm = request->first_norm;
    qp_tensor normalized = qp_graph_find_tensor(request->graph, ir->first_norm.input_name);
    if (ir->first_norm.channels && normalized.node)
        ir->first_norm.input = qp_dataflow_peek(flow, normalized).value;
    ir->earlier_results = NULL;
    ir->merges_ops = false;
    return ir;
}
