#include "lib/emit/spellings.h"

#include "lib/emit/builder.h"

/* The node keeps its name and its control edges. */
static void become(qp_builder *b, qp_node *node, qp_op op, qp_tensors inputs)
{
    for (uint32_t slot = node->input_count; slot < qp_edge_count(node); slot++)
        qp_push(b->ctx, &inputs, node->inputs[slot]);
    qp_node_set_inputs(b->ctx, node, inputs.items, inputs.count);
    qp_node_set_op(node, op);
    qp_attr_clear(node);
}

static void respell_arithmetic(qp_builder *b, const qp_spelling *spelling)
{
    const qp_tensor *operands = spelling->operands.items;
    size_t last = spelling->operands.count - 1;
    qp_tensor left = operands[0];
    for (size_t i = 1; i < last; i++)
        left = qp_build(b, "partial", spelling->op, left, operands[i]);

    qp_tensors inputs = { 0 };
    qp_push(b->ctx, &inputs, left);
    if (last > 0)
        qp_push(b->ctx, &inputs,
                operands[last].node ? operands[last]
                                    : qp_build_entered(b, qp_build_scalar(b, "y", spelling->constant)));
    become(b, spelling->node, spelling->op, inputs);
    qp_attr_set_type(b->ctx, spelling->node, "T", QP_FLOAT32);
}

/* x[:, :, begin:end], or x[..., begin:end, :] for an axis that is counted from the end. */
static qp_tensor build_slice(qp_builder *b, qp_tensor x, int axis, int64_t begin, int64_t end, bool is_last)
{
    int count = axis < 0 ? 1 - axis : axis + 1, at = axis < 0 ? 1 : axis;
    qp_shape begins = { .rank = count }, ends = begins, strides = { count, { 1, 1, 1, 1, 1, 1, 1, 1 } };
    begins.dims[at] = begin;
    ends.dims[at] = end;
    qp_tensor slice = qp_build(b, "slice", QP_OP_STRIDED_SLICE, x, qp_build_ints(b, "begin", &begins),
                               qp_build_ints(b, "end", &ends), qp_build_ints(b, "strides", &strides));
    unsigned whole = ((1U << count) - 1) & ~(1U << at);
    qp_attr_set_type(b->ctx, slice.node, "Index", QP_INT32);
    qp_attr_set_int(b->ctx, slice.node, "begin_mask", whole);
    qp_attr_set_int(b->ctx, slice.node, "end_mask", whole | (unsigned)is_last << at);
    if (axis < 0)
        qp_attr_set_int(b->ctx, slice.node, "ellipsis_mask", 1);
    return slice;
}

static void respell_split(qp_builder *b, const qp_spelling *spelling)
{
    qp_node *node = spelling->node;
    qp_shape sizes, axis;
    qp_constant_ints(b->ctx, node->inputs[1], &sizes);
    qp_constant_ints(b->ctx, node->inputs[2], &axis);
    int64_t rest = 0, begin = 0;
    for (int i = 0; i < sizes.rank; i++)
        rest += sizes.dims[i] < 0 ? 0 : (int32_t)sizes.dims[i];

    qp_tensors slices = { 0 };
    qp_buffer types = { 0 }, list = { 0 };
    for (int i = 0; i < sizes.rank; i++) {
        /* After a size of -1, positions count from the end. */
        int64_t size = (int32_t)sizes.dims[i], end = size < 0 ? -rest : begin + size;
        rest -= size < 0 ? 0 : size;
        qp_push(b->ctx, &slices,
                build_slice(b, node->inputs[0], (int)axis.dims[0], begin, end, i == sizes.rank - 1));
        qp_put_varint(b->ctx, &types, QP_ATTR_TYPE, QP_FLOAT32);
        begin = end;
    }
    become(b, node, QP_OP_IDENTITY_N, slices);
    qp_put_bytes(b->ctx, &list, QP_ATTR_LIST, qp_buffer_str(&types));
    qp_attr_set(b->ctx, node, "T", qp_buffer_str(&list));
}

void qp_emit_spellings(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    QP_EACH (spelling, plan->spellings) {
        qp_builder b = { ctx, graph, plan, spelling->node->name, spelling->node };
        (spelling->op == QP_OP_STRIDED_SLICE ? respell_split : respell_arithmetic)(&b, spelling);
    }
}
