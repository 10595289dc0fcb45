#include "lib/tensorflow/import/cut_off.h"

#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/graph/random.h"

bool *qp_find_needed_nodes(qp_ctx *ctx, const qp_import_request *request)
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

/* Where a node lies, as bits. A culprit counts as both after and before itself. */
enum { DEPENDS_ON_INPUT = 1, AFTER_CULPRIT = 2, BEFORE_CULPRIT = 4 };

/* The Enter that stands for the outermost loop around a node, or else the node itself. */
static const qp_node *enclosing_loop(const qp_node *node)
{
    for (const qp_frame *frame = node->frame; frame; frame = frame->parent)
        node = frame->enter;
    return node;
}

/* A loop cannot be cut, so all of it is to blame for any of its nodes. */
static uint8_t *find_positions(qp_ctx *ctx, qp_nodes order, bool *is_culprit)
{
    uint8_t *positions = qp_new_array(ctx, uint8_t, order.count);
    QP_EACH (node, order)
        is_culprit[enclosing_loop(*node)->id] |= is_culprit[(*node)->id];
    QP_EACH (node, order) {
        uint8_t *own = &positions[(*node)->id];
        *own = (is_culprit[enclosing_loop(*node)->id] ? AFTER_CULPRIT | BEFORE_CULPRIT : 0) |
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

qp_remedy qp_cut_off(qp_ctx *ctx, const qp_import_request *request, bool *is_culprit)
{
    qp_nodes order = qp_index_build(ctx, request->graph)->order;
    const bool *needed = qp_find_needed_nodes(ctx, request);
    const uint8_t *positions = find_positions(ctx, order, is_culprit);
    size_t before = 0, after = 0;
    QP_EACH (node, order)
        if (needed[(*node)->id] && qp_role_of(*node) == QP_ROLE_LAYER) {
            before += !(positions[(*node)->id] & AFTER_CULPRIT);
            after += !(positions[(*node)->id] & BEFORE_CULPRIT);
        }
    bool keeps_start = before >= after;
    uint8_t dropped = keeps_start ? AFTER_CULPRIT : BEFORE_CULPRIT;
    qp_buffer list = { 0 };
    qp_map listed = { 0 };
    QP_EACH (output, request->outputs)
        if (keeps_start && !(positions[output->tensor.node->id] & dropped))
            list_tensor(ctx, &list, &listed, output->tensor);
    QP_EACH (node, order)
        for (uint32_t slot = 0; needed[(*node)->id] && slot < (*node)->input_count; slot++) {
            qp_tensor input = (*node)->inputs[slot];
            uint8_t from = positions[input.node->id], to = positions[(*node)->id];
            bool is_input = qp_role_of(input.node) == QP_ROLE_INPUT;
            bool crosses = keeps_start ? (to & dropped) && !(from & dropped) && !is_input &&
                                             qp_dtype_is_float(qp_tensor_type(input))
                                       : !(to & dropped) && ((from & dropped) || is_input);
            if (crosses && (from & DEPENDS_ON_INPUT) && !input.node->frame)
                list_tensor(ctx, &list, &listed, input);
        }
    /* Random numbers at the front are augmentation, which no application wants to do instead. */
    bool has_cut = list.count && before + after > 0;
    QP_EACH (node, order)
        if (is_culprit[(*node)->id] && qp_draws_random_numbers(*node) && !(has_cut && keeps_start))
            return QP_EXPORT_FOR_INFERENCE;
    if (!has_cut)
        return (qp_remedy){ .text = QP_STR("Export the model without these nodes") };
    return (qp_remedy){ keeps_start ? QP_STR("End the model before these nodes, and do their work "
                                             "in the application")
                                    : QP_STR("Start the model after these nodes, do their work in "
                                             "the application, and send samples of the new inputs"),
                        { { keeps_start ? "outputs" : "inputs", qp_buffer_str(&list) } } };
}
