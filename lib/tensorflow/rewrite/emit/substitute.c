#include "lib/tensorflow/rewrite/emit/substitute.h"

#include "lib/tensorflow/rewrite/emit/builder.h"

/* The node keeps its name and its control edges. */
static void become(qp_builder *b, qp_node *node, qp_op op, const qp_tensor *operands, size_t count)
{
    node->inputs += node->input_count;
    node->input_count = 0;
    qp_node_add_inputs(b->ctx, node, operands, count);
    qp_node_become(node, op);
    qp_attr_set_type(b->ctx, node, "T", QP_FLOAT32);
}

static void substitute_arithmetic(qp_builder *b, const qp_substitution *substitution)
{
    const qp_tensor *operands = substitution->operands.items;
    size_t last = substitution->operands.count - 1;
    qp_tensor left = operands[0];
    for (int i = 0; i < substitution->added_axes; i++)
        left = qp_build(b, "expanded", QP_OP_EXPAND_DIMS, left,
                        qp_build_ints(b, "axis", &QP_VECTOR_SHAPE(0)));
    for (size_t i = 1; i < last; i++)
        left = qp_build(b, "partial", substitution->op, left, operands[i]);

    qp_tensor right =
        operands[last].node ? operands[last] : qp_build_entered(b, qp_build_scalar(b, "y", -1));
    become(b, substitution->node, substitution->op, (qp_tensor[]){ left, right }, last ? 2 : 1);
}

/* A list as StridedSlice counts: x[:, :, own], or x[..., own, :] for an axis that is counted from
 * the end. */
static qp_tensor build_list(qp_builder *b, const char *name, int axis, int64_t own, int64_t others)
{
    qp_shape list = { .rank = axis < 0 ? 1 - axis : axis + 1 };
    for (int i = 0; i < list.rank; i++)
        list.dims[i] = i == (axis < 0 ? 1 : axis) ? own : others;
    return qp_build_ints(b, name, &list);
}

static void add_to_mask(qp_ctx *ctx, qp_node *slice, const char *mask, int axis)
{
    qp_attr_set_int(ctx, slice, mask, qp_attr_int(slice, mask, 0) | 1 << (axis < 0 ? 1 : axis));
}

/* Has a StridedSlice take the whole of every other axis. */
static void set_masks(qp_ctx *ctx, qp_node *slice, int axis)
{
    unsigned own = 1U << (axis < 0 ? 1 : axis);
    unsigned others = ((1U << (axis < 0 ? 1 - axis : axis + 1)) - 1) & ~own;
    qp_attr_set_type(ctx, slice, "Index", QP_INT32);
    qp_attr_set_int(ctx, slice, "begin_mask", others);
    qp_attr_set_int(ctx, slice, "end_mask", others);
    if (axis < 0)
        qp_attr_set_int(ctx, slice, "ellipsis_mask", 1);
}

static qp_tensor build_slice(qp_builder *b, qp_tensor x, qp_dtype dtype, int axis, qp_tensor begin,
                             qp_tensor end, const char *own_mask)
{
    qp_tensor slice =
        qp_build_typed(b, "slice", QP_OP_STRIDED_SLICE, dtype,
                       QP_INPUTS(x, begin, end, build_list(b, "strides", axis, 1, 1)));
    set_masks(b->ctx, slice.node, axis);
    if (own_mask)
        add_to_mask(b->ctx, slice.node, own_mask, axis);
    return slice;
}

static qp_tensor build_pick(qp_builder *b, qp_tensor x, qp_dtype dtype, int axis, int64_t index)
{
    return build_slice(b, x, dtype, axis, build_list(b, "begin", axis, index, 0),
                       build_list(b, "end", axis, index + 1, 0), "shrink_axis_mask");
}

static void slice_unpack(qp_builder *b, const qp_substitution *substitution, int axis,
                         qp_tensors *slices)
{
    for (int64_t i = 0; i < substitution->parts; i++)
        qp_push(b->ctx, slices,
                build_pick(b, substitution->operands.items[0], QP_FLOAT32, axis, i));
}

static void slice_evenly(qp_builder *b, const qp_substitution *substitution, int axis,
                         qp_tensors *slices)
{
    qp_tensor x = substitution->operands.items[0];
    qp_tensor length = build_pick(b, qp_build(b, "shape", QP_OP_SHAPE, x), QP_INT32, 0, axis);
    qp_tensor size = qp_build_typed(
        b, "size", QP_OP_FLOOR_DIV, QP_INT32,
        QP_INPUTS(length, qp_build_ints(b, "parts", &QP_VECTOR_SHAPE(substitution->parts))));
    qp_tensor begin = build_list(b, "begin", axis, 0, 0);
    for (int64_t i = 1; i <= substitution->parts; i++) {
        qp_tensor end = qp_build_typed(b, "end", QP_OP_MUL, QP_INT32,
                                       QP_INPUTS(size, build_list(b, "count", axis, i, 0)));
        qp_push(b->ctx, slices, build_slice(b, x, QP_FLOAT32, axis, begin, end, NULL));
        begin = end;
    }
}

static void slice_by_sizes(qp_builder *b, const qp_substitution *substitution, int axis,
                           qp_tensors *slices)
{
    qp_shape sizes = qp_constant_ints(b->ctx, substitution->node->inputs[1]);
    int64_t rest = 0, begin = 0;
    for (int i = 0; i < sizes.rank; i++)
        rest += sizes.dims[i] < 0 ? 0 : (int32_t)sizes.dims[i];
    for (int i = 0; i < sizes.rank; i++) {
        /* After a size of -1, positions count from the end. */
        int64_t size = (int32_t)sizes.dims[i], end = size < 0 ? -rest : begin + size;
        rest -= size < 0 ? 0 : size;
        qp_push(b->ctx, slices,
                build_slice(b, substitution->operands.items[0], QP_FLOAT32, axis,
                            build_list(b, "begin", axis, begin, 0),
                            build_list(b, "end", axis, end, 0),
                            i == sizes.rank - 1 ? "end_mask" : NULL));
        begin = end;
    }
}

static void substitute_split(qp_builder *b, const qp_substitution *substitution)
{
    static void (*const slicers[])(qp_builder *, const qp_substitution *, int,
                                   qp_tensors *) = { [QP_OP_UNPACK] = slice_unpack,
                                                     [QP_OP_SPLIT] = slice_evenly,
                                                     [QP_OP_SPLIT_V] = slice_by_sizes };
    qp_node *node = substitution->node;
    qp_tensors slices = { 0 };
    slicers[node->op](b, substitution, (int)substitution->axes.dims[0], &slices);
    qp_buffer types = { 0 };
    for (size_t i = 0; i < slices.count; i++)
        qp_put_varint(b->ctx, &types, QP_ATTR_TYPE, QP_FLOAT32);
    become(b, node, QP_OP_IDENTITY_N, slices.items, slices.count);
    qp_attr_set_list(b->ctx, node, "T", qp_buffer_str(&types));
}

static void substitute_reversal(qp_builder *b, const qp_substitution *substitution)
{
    qp_tensor x = substitution->operands.items[0];
    for (int i = 0; i < substitution->axes.rank; i++) {
        int axis = (int)substitution->axes.dims[i];
        qp_tensor unused = qp_build_entered(b, build_list(b, "bounds", axis, 0, 0));
        qp_tensor inputs[] = { x, unused, unused,
                               qp_build_entered(b, build_list(b, "strides", axis, -1, 1)) };
        if (i + 1 < substitution->axes.rank) {
            x = qp_build_typed(b, "slice", QP_OP_STRIDED_SLICE, QP_FLOAT32, inputs,
                               QP_LENGTH(inputs));
        } else {
            become(b, substitution->node, QP_OP_STRIDED_SLICE, inputs, QP_LENGTH(inputs));
            x = qp_output(substitution->node);
        }
        set_masks(b->ctx, x.node, axis);
        add_to_mask(b->ctx, x.node, "begin_mask", axis);
        add_to_mask(b->ctx, x.node, "end_mask", axis);
    }
}

static void substitute_zeros(qp_builder *b, const qp_substitution *substitution)
{
    qp_tensor shape = qp_build(b, "shape", QP_OP_SHAPE, substitution->operands.items[0]);
    qp_tensor zero = qp_build_entered(b, qp_build_scalar(b, "zero", 0));
    become(b, substitution->node, QP_OP_FILL, QP_INPUTS(shape, zero));
}

static void substitute_quantizer(qp_builder *b, const qp_substitution *substitution)
{
    qp_tensor weights = substitution->operands.items[0];
    if (substitution->rounded.data.size)
        weights = qp_build_entered(b, qp_build_constant(b, "rounded", &substitution->rounded));
    become(b, substitution->node, QP_OP_IDENTITY, &weights, 1);
}

void qp_emit_substitutions(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    static void (*const emitters[])(qp_builder *, const qp_substitution *) = {
        [QP_AS_ARITHMETIC] = substitute_arithmetic,   [QP_AS_SLICES] = substitute_split,
        [QP_AS_BACKWARD_SLICE] = substitute_reversal, [QP_AS_FILL] = substitute_zeros,
        [QP_AS_ROUNDED] = substitute_quantizer,
    };
    QP_EACH (substitution, plan->substitutions) {
        qp_builder b = { ctx, graph, plan, substitution->node->name,
                         .neighbor = substitution->node };
        emitters[substitution->kind](&b, substitution);
    }
}
