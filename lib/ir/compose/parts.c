#include "lib/ir/compose/parts.h"

#include "lib/ir/compose/indexing/offsets.h"
#include "lib/ir/compose/sizes.h"

qp_ir_value *qp_ir_slice_box(qp_ir *ir, qp_ir_value *x, qp_ir_value *starts, qp_shape size)
{
    qp_ir_require(ir, starts->count == (size_t)x->shape.rank && size.rank == x->shape.rank,
                  "its bounds have the wrong length");
    for (int axis = 0; axis < size.rank; axis++) {
        qp_ir_value *start = qp_ir_list_item(ir, starts, axis);
        int64_t count = size.dims[axis], whole = x->shape.dims[axis];
        if (count == -1) {
            qp_ir_require(ir, start->data, QP_SLICE_SIZE_VARIES);
            count = whole - qp_saturate(qp_ir_read_integer(ir, start));
        }
        if (start->data || count != whole)
            x = qp_ir_slice_from(ir, x, axis, start, count, 1);
    }
    return x;
}

/* Item i of an index expression, where that is a range. */
static qp_ir_value *slice_range(qp_ir *ir, qp_ir_value *x, int axis, const qp_ir_strides *s, int i)
{
    qp_ir_value *start = s->from_start >> i & 1 ? NULL : qp_ir_list_item(ir, s->begin, i);
    qp_ir_value *stop = s->to_end >> i & 1 ? NULL : qp_ir_list_item(ir, s->end, i);
    int64_t size = x->shape.dims[axis], stride = s->strides.dims[i];
    if ((start && !start->data) || (stop && !stop->data))
        return qp_ir_slice_between(ir, x, axis, start, stop, stride);
    int64_t far = stride < 0 ? -2 * size - 1 : size;
    int64_t first = start ? qp_saturate(qp_ir_read_integer(ir, start)) : -far;
    int64_t end = stop ? qp_saturate(qp_ir_read_integer(ir, stop)) : far;
    int64_t count = qp_ir_slice_length(ir, size, &first, end, stride);
    return qp_ir_slice_axis(ir, x, axis, first, count, stride);
}

qp_ir_value *qp_ir_strided_slice(qp_ir *ir, qp_ir_value *x, qp_ir_strides s)
{
    qp_ir_require(ir, s.end->count == s.begin->count && (size_t)s.strides.rank == s.begin->count,
                  "its bounds have the wrong length");
    s.new_axes &= ~s.ellipsis;
    int unnamed = x->shape.rank, axis = 0;
    for (int i = 0; i < s.strides.rank; i++)
        unnamed -= !((s.new_axes | s.ellipsis) >> i & 1);
    qp_ir_require(ir, unnamed >= 0, "it names more axes than its operand has");

    qp_shape shape = QP_SCALAR_SHAPE;
    for (int i = 0; i < s.strides.rank; i++) {
        if (s.ellipsis >> i & 1) {
            qp_ir_append_axes(ir, &shape, &x->shape, axis, axis + unnamed);
            axis += unnamed;
            unnamed = 0;
        } else if (s.new_axes >> i & 1) {
            qp_ir_append_axis(ir, &shape, 1);
        } else if (s.shrinks >> i & 1) {
            qp_ir_value *index = qp_ir_list_item(ir, s.begin, i);
            index = qp_ir_from_start(ir, index, &x->shape.dims[axis], 1);
            x = qp_ir_slice_from(ir, x, axis++, index, 1, 1);
        } else {
            x = slice_range(ir, x, axis, &s, i);
            qp_ir_append_axis(ir, &shape, x->shape.dims[axis++]);
        }
    }
    qp_ir_append_axes(ir, &shape, &x->shape, axis, x->shape.rank);
    return qp_ir_reshape(ir, x, &shape);
}

/* The first version of the runtime's operator takes only int32 indices. */
qp_ir_value *qp_ir_update_slice(qp_ir *ir, qp_ir_value *x, qp_ir_value *update, qp_ir_value *starts)
{
    if (!update->count)
        return x;
    if (qp_shapes_equal(&update->shape, &x->shape))
        return update;
    starts = qp_ir_cast(ir, starts, QP_INT32);
    return qp_ir_add(ir, &(qp_ir_draft){ QP_IR_UPDATE_SLICE, QP_IR_IN(x, update, starts) });
}

qp_ir_values qp_ir_split(qp_ir *ir, qp_ir_value *x, int64_t along, int64_t parts)
{
    qp_ir_values results = { 0 };
    int axis = qp_ir_resolve_axis(ir, along, x->shape.rank);
    int64_t length = x->shape.dims[axis];
    qp_ir_require(ir, parts > 0 && parts <= length && length % parts == 0,
                  "its parts do not divide its operand");
    for (int64_t size = length / parts, start = 0; start < length; start += size)
        qp_push(ir->ctx, &results, qp_ir_slice_axis(ir, x, axis, start, size, 1));
    return results;
}

qp_ir_values qp_ir_split_by_sizes(qp_ir *ir, qp_ir_value *x, int64_t along, qp_ir_value *sizes)
{
    qp_ir_values results = { 0 };
    qp_ir_require_constant(ir, sizes);
    int axis = qp_ir_resolve_axis(ir, along, x->shape.rank);
    double rest = (double)x->shape.dims[axis];
    for (size_t i = 0; i < sizes->count; i++)
        rest -= fmax(qp_ir_get(sizes, sizes->data, i), 0);
    qp_ir_require(ir, qp_ir_is_integer(sizes) && rest >= 0, "its sizes do not fit its operand");
    for (int64_t i = 0, start = 0; i < (int64_t)sizes->count; i++) {
        int64_t size = ((const int64_t *)sizes->data)[i];
        size = size < 0 ? (int64_t)rest : size;
        qp_push(ir->ctx, &results, qp_ir_slice_axis(ir, x, axis, start, size, 1));
        start += size;
    }
    return results;
}

qp_ir_values qp_ir_unstack(qp_ir *ir, qp_ir_value *x, int64_t along, int64_t count)
{
    qp_ir_values results = { 0 };
    int axis = qp_ir_resolve_axis(ir, along, x->shape.rank);
    qp_ir_require(ir, count == x->shape.dims[axis],
                  "its number of results does not fit its operand");
    for (int64_t i = 0; i < x->shape.dims[axis]; i++)
        qp_push(ir->ctx, &results,
                qp_ir_remove_axes(ir, qp_ir_slice_axis(ir, x, axis, i, 1, 1), 1U << axis));
    return results;
}

qp_ir_value *qp_ir_look_up(qp_ir *ir, qp_ir_value *table, qp_ir_value *indices, int axis,
                           int64_t batch_axes)
{
    if (indices->data && indices->shape.rank == 0)
        return qp_ir_remove_axes(
            ir, qp_ir_slice_axis(ir, table, axis, qp_ir_read_integer(ir, indices), 1, 1),
            1U << axis);
    return qp_ir_gather(ir, table, indices, axis,
                        batch_axes < 0 || batch_axes > axis ? -1 : (int)batch_axes);
}

qp_ir_value *qp_ir_stack(qp_ir *ir, qp_ir_values parts, int64_t along)
{
    qp_ir_require(ir, parts.count, "it has nothing to join");
    const qp_shape *shape = &parts.items[0]->shape;
    int axis = qp_ir_resolve_axis(ir, along, shape->rank + 1);
    qp_ir_values widened = { 0 };
    QP_EACH (part, parts) {
        qp_ir_require(ir, qp_shapes_equal(&(*part)->shape, shape), "its operands differ in shape");
        qp_push(ir->ctx, &widened, qp_ir_insert_axis(ir, *part, axis));
    }
    return qp_ir_concat(ir, widened, axis);
}

qp_ir_value *qp_ir_permute(qp_ir *ir, qp_ir_value *x, qp_shape list)
{
    int32_t order[QP_MAX_RANK] = { 0 };
    qp_ir_require(ir, list.rank == x->shape.rank, "its permutation has the wrong length");
    for (int i = 0; i < list.rank; i++)
        order[i] = qp_ir_resolve_axis(ir, list.dims[i], list.rank);
    return qp_ir_transpose(ir, x, order);
}

typedef struct blocks {
    qp_ir_code code;
    qp_shape sizes;
    int32_t before[QP_MAX_RANK], after[QP_MAX_RANK];
} blocks;

/* The blocks of one axis, or of two that follow each other. The axes before them count as batch. A
 * single axis is an image of one row, as in TensorFlow's own Conv1D. */
static qp_ir_value *blocks_of_axes(qp_ir *ir, const blocks *b, qp_ir_value *x, int first, int last)
{
    qp_shape shape = x->shape;
    int64_t others = (int64_t)qp_shape_product(&shape, 1, first);
    x = qp_ir_reshape(ir, x,
                      QP_SHAPE(shape.dims[0] * others, last > first ? shape.dims[first] : 1,
                               shape.dims[last],
                               (int64_t)qp_shape_product(&shape, last + 1, shape.rank)));
    qp_ir_draft draft = { b->code, QP_IR_IN(x) };
    qp_ir_window *w = &draft.params.window;
    w->size[0] = 1;
    for (int axis = last, side = 1; axis >= first; axis--, side--) {
        w->size[side] = (int32_t)b->sizes.dims[axis - 1];
        w->before[side] = b->before[axis - 1];
        w->after[side] = b->after[axis - 1];
    }
    qp_ir_value *y = qp_ir_add(ir, &draft);
    shape.dims[0] = y->shape.dims[0] / others;
    shape.dims[first] = y->shape.dims[1];
    shape.dims[last] = y->shape.dims[2];
    return qp_ir_reshape(ir, y, &shape);
}

/* The first axis' blocks are the outermost in the batch. */
qp_ir_value *qp_ir_move_blocks(qp_ir *ir, qp_ir_code code, qp_ir_value *x, qp_shape sizes,
                               qp_ir_value *margins)
{
    blocks b = { .code = code, .sizes = sizes };
    int count = sizes.rank;
    qp_ir_require(ir, count >= 1 && count <= 3 && count < x->shape.rank && x->count,
                  "its operand is empty, or its blocks do not span one to three of its axes");
    qp_ir_read_pairs(ir, margins, count, b.before, b.after);
    if (count < 3)
        return blocks_of_axes(ir, &b, x, 1, count);
    return code == QP_IR_SPACE_TO_BATCH
               ? blocks_of_axes(ir, &b, blocks_of_axes(ir, &b, x, 2, 3), 1, 1)
               : blocks_of_axes(ir, &b, blocks_of_axes(ir, &b, x, 1, 1), 2, 3);
}

/* Both directions swap the two middle axes of [rows, width or block, block or width, channels]. */
qp_ir_value *qp_ir_shuffle_pixels(qp_ir *ir, qp_ir_value *x, int64_t b, bool to_space)
{
    const int64_t *d = x->shape.dims;
    qp_ir_require(ir,
                  x->shape.rank == 4 && b > 0 && b <= INT16_MAX &&
                      (to_space ? d[3] % (b * b) : d[1] % b + d[2] % b) == 0,
                  "its blocks do not divide its operand");
    x = qp_ir_reshape(ir, x,
                      to_space ? QP_SHAPE(d[0] * d[1], d[2], b, d[3] / b)
                               : QP_SHAPE(d[0] * d[1] / b, b, d[2] / b, d[3] * b));
    x = qp_ir_transpose(ir, x, (int32_t[]){ 0, 2, 1, 3 });
    return qp_ir_reshape(ir, x,
                         to_space ? QP_SHAPE(d[0], d[1] * b, d[2] * b, d[3] / b / b)
                                  : QP_SHAPE(d[0], d[1] / b, d[2] / b, d[3] * b * b));
}

qp_ir_value *qp_ir_reverse_axes(qp_ir *ir, qp_ir_value *x, qp_ir_value *listed)
{
    uint32_t axes = qp_ir_read_axes(ir, listed, x->shape.rank);
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1)
            x = qp_ir_reverse(ir, x, axis);
    return x;
}
