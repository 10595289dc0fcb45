#include "lib/tensorflow/prepare/metagraph/partitions.h"

#include "lib/tensorflow/graph/variables.h"

/* Field numbers of SaveSliceInfoDef. */
enum { FULL_NAME = 1, FULL_SHAPE, PART_OFFSET, PART_SHAPE };

static qp_nodes list_parts(qp_ctx *ctx, const qp_graph *graph, qp_str whole, qp_str slot)
{
    qp_nodes parts = { 0 };
    for (;;) {
        qp_str name = qp_name_in(ctx, whole, qp_format(ctx, "part_%zu", parts.count));
        qp_node *part = qp_graph_find(graph, qp_concat(ctx, name, slot));
        if (!part || !qp_has_trait(part, QP_VARIABLE))
            return parts;
        qp_push(ctx, &parts, part);
    }
}

static void put_dims(qp_ctx *ctx, qp_buffer *out, uint32_t number, const qp_shape *shape)
{
    for (int i = 0; i < shape->rank; i++)
        qp_put_varint(ctx, out, number, (uint64_t)shape->dims[i]);
}

/* Of unknown rank if the parts do not fit together. */
static qp_shape whole_shape(qp_nodes parts, int axis)
{
    qp_shape whole = qp_attr_shape(parts.items[0], "shape");
    if (axis >= whole.rank)
        return QP_UNKNOWN_SHAPE;
    whole.dims[axis] = 0;
    QP_EACH (part, parts) {
        qp_shape shape = qp_attr_shape(*part, "shape");
        if (shape.rank != whole.rank || qp_shape_count(&shape) <= 0 ||
            __builtin_add_overflow(whole.dims[axis], shape.dims[axis], &whole.dims[axis]))
            return QP_UNKNOWN_SHAPE;
        for (int i = 0; i < whole.rank; i++)
            if (i != axis && shape.dims[i] != whole.dims[i])
                return QP_UNKNOWN_SHAPE;
    }
    return whole;
}

/* An optimizer's slots, "w/part_0/Adam" and so on, are the partitions of "w/Adam". */
static void describe(qp_ctx *ctx, const qp_graph *graph, qp_str name, qp_str slot, int axis,
                     qp_str *slices)
{
    qp_nodes parts = list_parts(ctx, graph, name, slot);
    qp_shape whole = parts.count ? whole_shape(parts, axis) : QP_UNKNOWN_SHAPE;
    qp_shape offset = { .rank = whole.rank };
    if (whole.rank < 0)
        return;
    QP_EACH (part, parts) {
        qp_shape shape = qp_attr_shape(*part, "shape");
        qp_buffer out = { 0 };
        qp_put_bytes(ctx, &out, FULL_NAME, qp_concat(ctx, name, slot));
        put_dims(ctx, &out, FULL_SHAPE, &whole);
        put_dims(ctx, &out, PART_OFFSET, &offset);
        put_dims(ctx, &out, PART_SHAPE, &shape);
        slices[(*part)->id] = qp_buffer_str(&out);
        offset.dims[axis] += shape.dims[axis];
    }
}

const qp_str *qp_partitions_describe(qp_ctx *ctx, const qp_graph *graph, const qp_index *index)
{
    uint8_t *axes = qp_new_array(ctx, uint8_t, graph->nodes.count);
    QP_EACH (each, index->order) {
        const qp_node *node = *each;
        const qp_node *first = node->op == QP_OP_CONCAT_V2 ? qp_variable_of(node->inputs[0]) : NULL;
        double axis;
        if (first && qp_constant_scalar(ctx, node->inputs[node->input_count - 1], &axis) &&
            axis > 0 && axis < QP_MAX_RANK)
            axes[first->id] = (uint8_t)axis;
    }
    qp_str *slices = qp_new_array(ctx, qp_str, graph->nodes.count);
    QP_EACH (node, index->order) {
        qp_str name = (*node)->name, ending = QP_STR("/part_0");
        qp_str part = qp_str_ends(name, ending) ? name : qp_name_scope(name);
        if (!qp_has_trait(*node, QP_VARIABLE) || !qp_str_ends(part, ending))
            continue;
        const qp_node *first = qp_graph_find(graph, part);
        if (first)
            describe(ctx, graph, qp_name_scope(part), qp_str_from(name, part.size), axes[first->id],
                     slices);
    }
    return slices;
}
