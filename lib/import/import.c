#include "lib/import/import.h"

#include "lib/graph/index.h"

typedef struct refusal {
    qp_ctx *ctx;
    const qp_import_request *request;
    const qp_index *index;
    bool *is_culprit; /* by id */
} refusal;

/* By id: what the outputs are computed from. Control edges do not count. */
static bool *mark_needed(qp_ctx *ctx, const qp_import_request *request)
{
    bool *needed = qp_new_array(ctx, bool, request->graph->nodes.count);
    qp_nodes pending = { 0 };
    QP_EACH (output, request->outputs)
        qp_push(ctx, &pending, output->tensor.node);
    while (pending.count) {
        const qp_node *node = qp_pop(pending);
        for (uint32_t slot = 0; !needed[node->id] && slot < node->input_count; slot++)
            qp_push(ctx, &pending, node->inputs[slot].node);
        needed[node->id] = true;
    }
    return needed;
}

enum { DEPENDS_ON_INPUT = 1, AFTER_CULPRIT = 2, BEFORE_CULPRIT = 4 };

/* The Enter that stands for the outermost loop around a node, or else the node itself. */
static const qp_node *enclosing_loop(const qp_node *node)
{
    for (const qp_frame *frame = node->frame; frame; frame = frame->parent)
        node = frame->enter;
    return node;
}

/* A loop cannot be cut, so all of it is to blame for any of its nodes. */
static uint8_t *find_positions(const refusal *r)
{
    qp_nodes order = r->index->order;
    uint8_t *positions = qp_new_array(r->ctx, uint8_t, order.count);
    QP_EACH (node, order)
        r->is_culprit[enclosing_loop(*node)->id] |= r->is_culprit[(*node)->id];
    QP_EACH (node, order) {
        uint8_t *own = &positions[(*node)->id];
        *own = (r->is_culprit[enclosing_loop(*node)->id] ? AFTER_CULPRIT | BEFORE_CULPRIT : 0) |
               (qp_role_of(*node) == QP_ROLE_INPUT ? DEPENDS_ON_INPUT : 0);
        for (uint32_t slot = 0; slot < (*node)->input_count; slot++)
            *own |= positions[(*node)->inputs[slot].node->id] & ~BEFORE_CULPRIT;
    }
    for (size_t i = order.count; i-- > 0;)
        for (uint32_t slot = 0; slot < order.items[i]->input_count; slot++)
            positions[order.items[i]->inputs[slot].node->id] |=
                positions[order.items[i]->id] & BEFORE_CULPRIT;
    return positions;
}

static void list_tensor(qp_ctx *ctx, qp_buffer *list, qp_map *listed, qp_tensor tensor)
{
    qp_str name = qp_tensor_name(ctx, tensor);
    void **slot = qp_map_slot(ctx, listed, name);
    if (!*slot) {
        qp_buffer_add(ctx, list, list->count ? QP_STR(",") : QP_STR(""));
        qp_buffer_add(ctx, list, name);
    }
    *slot = list;
}

/* Keeps the side of the culprits that has more layers. */
static qp_remedy cut_off_culprits(const refusal *r)
{
    const bool *needed = mark_needed(r->ctx, r->request);
    const uint8_t *positions = find_positions(r);
    size_t before = 0, after = 0;
    QP_EACH (node, r->index->order)
        if (needed[(*node)->id] && qp_role_of(*node) == QP_ROLE_LAYER) {
            before += !(positions[(*node)->id] & AFTER_CULPRIT);
            after += !(positions[(*node)->id] & BEFORE_CULPRIT);
        }
    bool keeps_start = before >= after;
    uint8_t dropped = keeps_start ? AFTER_CULPRIT : BEFORE_CULPRIT;
    qp_buffer list = { 0 };
    qp_map listed = { 0 };
    QP_EACH (output, r->request->outputs)
        if (keeps_start && !(positions[output->tensor.node->id] & dropped))
            list_tensor(r->ctx, &list, &listed, output->tensor);
    QP_EACH (node, r->index->order)
        for (uint32_t slot = 0; needed[(*node)->id] && slot < (*node)->input_count; slot++) {
            qp_tensor input = (*node)->inputs[slot];
            uint8_t from = positions[input.node->id], to = positions[(*node)->id];
            bool is_input = qp_role_of(input.node) == QP_ROLE_INPUT;
            bool crosses = keeps_start ? (to & dropped) && !(from & dropped) && !is_input &&
                                             qp_dtype_is_float(qp_tensor_type(input))
                                       : !(to & dropped) && ((from & dropped) || is_input);
            if (crosses && (from & DEPENDS_ON_INPUT) && !input.node->frame)
                list_tensor(r->ctx, &list, &listed, input);
        }
    if (!list.count || before + after == 0)
        return (qp_remedy){ .text = QP_STR("Export the model without these nodes") };
    return (qp_remedy){ keeps_start ? QP_STR("End the model before these nodes, and do their work "
                                             "in the application")
                                    : QP_STR("Start the model after these nodes, do their work in "
                                             "the application, and send samples of the new inputs"),
                        { { keeps_start ? "outputs" : "inputs", qp_buffer_str(&list) } } };
}

void qp_import_refuse(qp_ctx *ctx, const qp_import_request *request, qp_nodes culprits,
                      qp_str reason)
{
    refusal r = { ctx, request, qp_index_build(ctx, request->graph),
                  qp_new_array(ctx, bool, request->graph->nodes.count) };
    QP_EACH (node, culprits) {
        if (!r.is_culprit[(*node)->id])
            qp_blame(ctx, *node);
        r.is_culprit[(*node)->id] = true;
    }
    size_t others = ctx->culprits.count - 1;
    qp_fail_with_remedy(
        ctx, QP_ERR_UNSUPPORTED_GRAPH,
        request->remedy.text.size ? request->remedy : cut_off_culprits(&r), "%s%s", reason.data,
        others ? qp_format(ctx, "; the same goes for %zu more of its nodes", others).data : "");
}

/* Blames the obstacle's node, and all others whose op is unknown, so that one remedy serves. */
static void refuse(qp_ctx *ctx, const qp_import_request *request, qp_translator *t,
                   const qp_obstacle *obstacle)
{
    const bool *needed = mark_needed(ctx, request);
    qp_nodes culprits = { 0 };
    if (obstacle)
        qp_push(ctx, &culprits, (qp_node *)obstacle->node);
    QP_EACH (node, request->graph->nodes)
        if (needed[(*node)->id] && !qp_can_translate(t, *node) && !qp_dataflow_routes(*node) &&
            qp_role_of(*node) != QP_ROLE_INPUT)
            qp_push(ctx, &culprits, *node);
    if (culprits.count)
        qp_import_refuse(ctx, request, culprits,
                         (obstacle ? obstacle : qp_translate(t, culprits.items[0]))->message);
}

void qp_import_check_ops(qp_ctx *ctx, const qp_import_request *request)
{
    refuse(ctx, request, qp_translator_new(qp_ir_new(ctx)), NULL);
}

qp_ir *qp_import(qp_ctx *ctx, const qp_import_request *request)
{
    qp_ir *ir = qp_ir_new(ctx);
    ir->known = qp_new(ctx, qp_map);
    ir->merges_ops = true;
    qp_translator *t = qp_translator_new(ir);
    qp_index_release(ctx, qp_index_build(ctx, request->graph));
    qp_dataflow *flow = qp_dataflow_open(t, request->graph, request->hooks);
    QP_EACH (input, request->inputs) {
        qp_translator_enter(t, input->tensor.node);
        qp_ir_value *value = qp_ir_new_value(ir, input->dtype, &input->shape);
        qp_push(ctx, &ir->inputs, (qp_ir_port){ input->key, value });
        qp_dataflow_feed(flow, input->tensor, value);
    }
    QP_EACH (output, request->outputs) {
        qp_operand result = qp_dataflow_get(flow, output->tensor);
        if (result.obstacle)
            refuse(ctx, request, t, result.obstacle);
        qp_translator_enter(t, output->tensor.node);
        qp_ir_require(ir, result.value, "it is an output, and is a list or in a branch not taken");
        qp_ir_add_output(ir, output->key, result.value);
    }
    ir->known = NULL;
    ir->merges_ops = false;
    return ir;
}
