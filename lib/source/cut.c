#include "lib/source/cut.h"

/* Where a node lies, as bits. A culprit counts as both after and before itself. FROM_CULPRIT marks
 * it, and what reads it by way of constants alone. */
enum { DEPENDS_ON_INPUT = 1, AFTER_CULPRIT = 2, BEFORE_CULPRIT = 4, FROM_CULPRIT = 8 };

static uint8_t *find_positions(qp_ctx *ctx, const qp_outline *outline)
{
    uint8_t *positions = qp_new_array(ctx, uint8_t, outline->nodes.count), *own = positions;
    QP_EACH (node, outline->nodes)
        *own++ = (node->is_culprit ? AFTER_CULPRIT | BEFORE_CULPRIT | FROM_CULPRIT : 0) |
                 (node->is_input ? DEPENDS_ON_INPUT : 0);
    QP_EACH (edge, outline->edges) {
        uint8_t from = positions[edge->from];
        positions[edge->to] |= from & (AFTER_CULPRIT | (edge->gives_values ? DEPENDS_ON_INPUT : 0));
        /* A constant is no place to start, so a culprit among the constants takes its readers. */
        if ((from & FROM_CULPRIT) && !(from & DEPENDS_ON_INPUT))
            positions[edge->to] |= BEFORE_CULPRIT | FROM_CULPRIT;
    }
    for (size_t i = outline->edges.count; i-- > 0;)
        positions[outline->edges.items[i].from] |=
            positions[outline->edges.items[i].to] & BEFORE_CULPRIT;
    return positions;
}

static void list_tensor(qp_ctx *ctx, qp_buffer *list, qp_map *listed, qp_str name)
{
    void **slot = qp_map_slot(ctx, listed, name);
    if (!*slot) {
        qp_buffer_add(ctx, list, list->count ? QP_STR(",") : QP_STR(""));
        qp_buffer_add(ctx, list, name);
    }
    *slot = list;
}

qp_remedy qp_cut_remedy(qp_ctx *ctx, const qp_outline *outline)
{
    const uint8_t *positions = find_positions(ctx, outline);
    size_t before = 0, after = 0;
    for (size_t i = 0; i < outline->nodes.count; i++) {
        before += outline->nodes.items[i].is_layer && !(positions[i] & AFTER_CULPRIT);
        after += outline->nodes.items[i].is_layer && !(positions[i] & BEFORE_CULPRIT);
    }
    bool keeps_start = before >= after;
    uint8_t dropped = keeps_start ? AFTER_CULPRIT : BEFORE_CULPRIT;
    qp_buffer list = { 0 };
    qp_map listed = { 0 };
    QP_EACH (output, outline->outputs)
        if (keeps_start && !(positions[output->from] & dropped))
            list_tensor(ctx, &list, &listed, output->tensor);
    QP_EACH (edge, outline->edges) {
        uint8_t from = positions[edge->from], to = positions[edge->to];
        bool is_input = outline->nodes.items[edge->from].is_input;
        bool crosses =
            keeps_start ? (to & dropped) && !(from & dropped) && !is_input && edge->can_be_output
                        : !(to & dropped) && ((from & dropped) || is_input) && edge->can_be_input;
        if (crosses && (from & DEPENDS_ON_INPUT))
            list_tensor(ctx, &list, &listed, edge->tensor);
    }
    if (!list.count || before + after == 0)
        return QP_ADVICE("Export the model without these nodes");
    return (qp_remedy){ keeps_start ? QP_STR("End the model before these nodes, and do their work "
                                             "in the application")
                                    : QP_STR("Start the model after these nodes, do their work in "
                                             "the application, and send samples of the new inputs"),
                        { { keeps_start ? "outputs" : "inputs", qp_buffer_str(&list) } } };
}

void qp_refuse_culprits(qp_ctx *ctx, qp_remedy remedy, qp_str reason)
{
    size_t others = ctx->culprits.count - 1;
    qp_str more =
        qp_format(ctx, "; %zu other node%s cannot run either", others, others == 1 ? "" : "s");
    qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_GRAPH, remedy, "%s%s", reason.data,
                        others ? more.data : "");
}
