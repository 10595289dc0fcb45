#include "lib/ir/compose/indexing/scatters.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/indexing/offsets.h"
#include "lib/ir/compose/products.h"
#include "lib/ir/families/segments.h"

static const struct reduction {
    qp_ir_code of_two, of_segments, of_axis;
} reductions[] = {
    { QP_IR_ADD, QP_IR_SEGMENT_SUM, QP_IR_SUM },
    { QP_IR_MUL, QP_IR_SEGMENT_PROD, QP_IR_REDUCE_PROD },
    { QP_IR_MAXIMUM, QP_IR_SEGMENT_MAX, QP_IR_REDUCE_MAX },
    { QP_IR_MINIMUM, QP_IR_SEGMENT_MIN, QP_IR_REDUCE_MIN },
};

static const struct reduction *reduction_of(qp_ir_code code)
{
    const struct reduction *r = reductions;
    while (r->of_two != code && r->of_segments != code)
        r++;
    return r;
}

static qp_ir_value *join(qp_ir *ir, qp_ir_value *a, qp_ir_value *b)
{
    return qp_ir_concat(ir, (qp_ir_values){ (qp_ir_value *[]){ a, b }, 2, 2 }, 0);
}

static qp_ir_value *flat(qp_ir *ir, qp_ir_value *x)
{
    return qp_ir_reshape(ir, x, &QP_VECTOR_SHAPE(x->count));
}

qp_ir_value *qp_ir_reduce_segments(qp_ir *ir, qp_ir_code code, qp_ir_value *x, qp_ir_value *ids,
                                   int64_t count)
{
    qp_shape leading = x->shape, shape = QP_VECTOR_SHAPE(count);
    leading.rank = ids->shape.rank;
    qp_ir_require(ir,
                  x->count && ids->count && qp_ir_is_integer(ids) &&
                      leading.rank <= x->shape.rank && qp_shapes_equal(&leading, &ids->shape) &&
                      count > 0 && count <= INT32_MAX,
                  "its operand or its result is empty, or its indices do not fit its operand");
    qp_ir_append_axes(ir, &shape, &x->shape, leading.rank, x->shape.rank);
    x = qp_ir_reshape(ir, x, QP_SHAPE((int64_t)ids->count, (int64_t)(x->count / ids->count)));
    qp_ir_draft draft = { reduction_of(code)->of_segments,
                          QP_IR_IN(x, qp_ir_cast(ir, flat(ir, ids), QP_INT32),
                                   qp_ir_scalar(ir, QP_INT32, (double)count)) };
    return qp_ir_reshape(ir, qp_ir_add(ir, &draft), &shape);
}

qp_ir_value *qp_ir_segments_by_masks(qp_ir *ir, qp_ir_op *op)
{
    const double largest_mask = 0x1p22;
    qp_ir_value *x = op->in[0];
    int64_t count = op->out->shape.dims[0];
    bool is_product = op->code == QP_IR_SEGMENT_SUM && qp_ir_is_real(x);
    if ((double)count * (double)(is_product ? op->in[1]->count : x->count) > largest_mask)
        return NULL;
    qp_ir_value *marks = qp_ir_mark_indices(ir, op->in[1], 0, (double)count);
    if (is_product)
        return qp_ir_multiply(ir, qp_ir_cast(ir, marks, QP_FLOAT32), x);
    qp_ir_value *terms = qp_ir_select(ir, qp_ir_insert_axis(ir, marks, 2), x,
                                      qp_ir_scalar(ir, x->dtype, qp_ir_empty_segment(op)));
    return qp_ir_reshape(ir, qp_ir_reduce(ir, reduction_of(op->code)->of_axis, terms, 1U << 1),
                         &op->out->shape);
}

/* Scatters of rows: x and the updates are matrices, and `rows` has an index for each update. */

static bool are_distinct(qp_ir *ir, const qp_ir_value *rows, size_t count)
{
    bool *is_taken = qp_new_array(ir->ctx, bool, count), holds = true;
    const int64_t *at = rows->data;
    for (size_t i = 0; holds && i < rows->count; i++) {
        holds = !is_taken[at[i]];
        is_taken[at[i]] = true;
    }
    qp_release(ir->ctx, is_taken, count);
    return holds;
}

/* Looks each row of the result up among those of x and the updates that follow them. */
static qp_ir_value *replace_rows(qp_ir *ir, qp_ir_value *x, qp_ir_value *rows, qp_ir_value *updates)
{
    int64_t count = x->shape.dims[0];
    qp_ir_value *places = qp_ir_sequence(ir, QP_INT32, (double)count, 1, (double)rows->count);
    qp_ir_value *last = qp_ir_reduce_segments(ir, QP_IR_MAXIMUM, places, rows, count);
    qp_ir_value *sources =
        qp_ir_binary(ir, QP_IR_MAXIMUM, last, qp_ir_sequence(ir, QP_INT32, 0, 1, (double)count));
    return qp_ir_gather(ir, join(ir, x, updates), sources, 0, 0);
}

static qp_ir_value *scatter_rows(qp_ir *ir, qp_ir_code code, qp_ir_value *x, qp_ir_value *rows,
                                 qp_ir_value *updates)
{
    int64_t count = x->shape.dims[0];
    for (size_t i = 0; rows->data && i < rows->count; i++)
        qp_ir_require(ir, (uint64_t)((const int64_t *)rows->data)[i] < (uint64_t)count,
                      "one of its indices is out of range");
    if (!code)
        return replace_rows(ir, x, rows, updates);
    if (rows->data && are_distinct(ir, rows, (size_t)count))
        return replace_rows(ir, x, rows,
                            qp_ir_binary(ir, code, qp_ir_gather(ir, x, rows, 0, 0), updates));
    if (code == QP_IR_ADD)
        return qp_ir_binary(ir, code, x, qp_ir_reduce_segments(ir, code, updates, rows, count));
    /* With the rows of x among the updates, no segment is empty. */
    rows = join(ir, qp_ir_sequence(ir, QP_INT32, 0, 1, (double)count), rows);
    return qp_ir_reduce_segments(ir, code, join(ir, x, updates), rows, count);
}

/* Tuples */

/* The number of axes that a tuple indexes. */
static int depth_of(qp_ir *ir, const qp_ir_value *tuples, const qp_shape *whole, size_t updates)
{
    size_t depth = qp_ir_channels(tuples);
    qp_ir_require(ir,
                  qp_ir_is_integer(tuples) && tuples->shape.rank && depth > 0 &&
                      depth <= (size_t)whole->rank && qp_shape_count(whole) > 0 &&
                      updates ==
                          tuples->count / depth * qp_shape_product(whole, (int)depth, whole->rank),
                  "its indices do not fit its operand or its updates");
    const int64_t *at = tuples->data;
    for (size_t i = 0; at && i < tuples->count; i++)
        qp_ir_require(ir, at[i] >= 0 && at[i] < whole->dims[i % depth],
                      "one of its indices is out of range");
    return (int)depth;
}

static qp_ir_value *rows_of(qp_ir *ir, qp_ir_value *tuples, const qp_shape *whole, int depth)
{
    tuples = qp_ir_reshape(ir, qp_ir_cast(ir, tuples, QP_INT32),
                           QP_SHAPE((int64_t)tuples->count / depth, depth));
    qp_ir_value *rows = qp_ir_slice_axis(ir, tuples, 1, 0, 1, 1);
    for (int axis = 1; axis < depth; axis++) {
        rows = qp_ir_with_number(ir, QP_IR_MUL, rows, (double)whole->dims[axis]);
        rows = qp_ir_binary(ir, QP_IR_ADD, rows, qp_ir_slice_axis(ir, tuples, 1, axis, 1, 1));
    }
    return flat(ir, rows);
}

/* A part of a tensor, such as an assignment to a slice writes. */
typedef struct box {
    int64_t start[QP_MAX_RANK];
    qp_shape shape;
} box;

/* Whether valid tuples list the places of a box, in order. */
static bool find_box(const qp_ir_value *tuples, const qp_shape *whole, box *b)
{
    size_t depth = qp_ir_channels(tuples), count = tuples->count / depth;
    const int64_t *at = tuples->data, *last = at + tuples->count - depth;
    *b = (box){ .shape = *whole };
    for (size_t axis = 0; axis < depth; axis++) {
        b->start[axis] = at[axis];
        b->shape.dims[axis] = last[axis] - at[axis] + 1;
        if (b->shape.dims[axis] < 1)
            return false;
    }
    if (qp_shape_product(&b->shape, 0, (int)depth) != count)
        return false;
    for (size_t i = 0; i < count; i++)
        for (size_t axis = depth, rest = i; axis-- > 0; rest /= (size_t)b->shape.dims[axis])
            if (at[i * depth + axis] != b->start[axis] + (int64_t)rest % b->shape.dims[axis])
                return false;
    return true;
}

/* Joins the update with what lies before and after it, along one axis after another. The update is
 * first combined with what it replaces, unless `code` is QP_IR_NONE. */
static qp_view write_box(qp_ir *ir, qp_view x, const box *b, qp_view update, qp_ir_code code)
{
    qp_view cut[QP_MAX_RANK + 1] = { x };
    int rank = x.shape.rank;
    for (int axis = 0; axis < rank; axis++)
        cut[axis + 1] = qp_view_slice(ir, cut[axis], axis, b->start[axis], b->shape.dims[axis], 1);
    qp_view y = qp_view_reshape(ir, update, &b->shape);
    y = code ? qp_view_binary(ir, code, cut[rank], y) : y;
    for (int axis = rank; axis-- > 0;) {
        int64_t end = b->start[axis] + b->shape.dims[axis];
        qp_view parts[] = { qp_view_slice(ir, cut[axis], axis, 0, b->start[axis], 1), y,
                            qp_view_slice(ir, cut[axis], axis, end, x.shape.dims[axis] - end, 1) };
        y = b->shape.dims[axis] < x.shape.dims[axis]
                ? qp_view_concat(ir, (qp_views){ parts, 3, 3 }, axis)
                : y;
    }
    return y;
}

static qp_ir_value *as_rows(qp_ir *ir, qp_ir_value *x, size_t width)
{
    return qp_ir_reshape(ir, x, QP_SHAPE((int64_t)(x->count / width), (int64_t)width));
}

qp_view qp_ir_scatter(qp_ir *ir, qp_ir_code code, qp_view x, qp_ir_value *tuples, qp_view updates)
{
    if (!tuples->count)
        return x;
    int depth = depth_of(ir, tuples, &x.shape, updates.value->count);
    box b;
    if (tuples->data && find_box(tuples, &x.shape, &b))
        return write_box(ir, x, &b, updates, code);
    size_t width = qp_shape_product(&x.shape, depth, x.shape.rank);
    qp_ir_value *whole = as_rows(ir, qp_view_value(ir, x), width);
    qp_ir_value *rows = rows_of(ir, tuples, &x.shape, depth);
    whole = scatter_rows(ir, code, whole, rows, as_rows(ir, qp_view_value(ir, updates), width));
    return qp_view_reshape(ir, qp_view_of(whole), &x.shape);
}

qp_ir_value *qp_ir_scatter_sums(qp_ir *ir, const qp_shape *shape, qp_ir_value *tuples,
                                qp_ir_value *updates)
{
    qp_ir_value *zero = qp_ir_scalar(ir, updates->dtype, 0);
    if (!tuples->count)
        return qp_ir_broadcast(ir, zero, shape);
    int depth = depth_of(ir, tuples, shape, updates->count);
    size_t count = qp_shape_product(shape, 0, depth);
    qp_ir_require(ir, count <= INT32_MAX, "a tensor has more than 2^31 elements");
    qp_ir_value *rows = rows_of(ir, tuples, shape, depth);
    updates = as_rows(ir, updates, updates->count / rows->count);
    if (!rows->data || !are_distinct(ir, rows, count))
        return qp_ir_reshape(
            ir, qp_ir_reduce_segments(ir, QP_IR_ADD, updates, rows, (int64_t)count), shape);
    /* One row of zeros serves all the places that nothing is written to. */
    qp_ir_value *places = qp_ir_sequence(ir, QP_INT32, 1, 1, (double)rows->count);
    qp_ir_value *sources = qp_ir_reduce_segments(ir, QP_IR_ADD, places, rows, (int64_t)count);
    updates = qp_ir_pad(ir, updates, (int32_t[]){ 1, 0 }, (int32_t[2]){ 0 }, NULL);
    return qp_ir_reshape(ir, qp_ir_gather(ir, updates, sources, 0, 0), shape);
}

/* The same slice of the rows' numbers tells which rows are written. */
qp_ir_value *qp_ir_assign_to_slice(qp_ir *ir, qp_ir_value *x, qp_ir_strides s, qp_ir_value *update)
{
    const qp_ir_value *old = qp_ir_strided_slice(ir, x, s);
    if (!old->count)
        return x;
    update = qp_ir_broadcast(ir, update, &old->shape);
    if (x->count == 1)
        return qp_ir_reshape(ir, update, &x->shape);
    qp_shape grid = x->shape;
    if (!s.ellipsis && s.strides.rank < grid.rank)
        grid.rank = s.strides.rank ? s.strides.rank : 1;
    int64_t count = qp_shape_count(&grid), strides[QP_MAX_RANK];
    qp_ir_value *rows = qp_ir_reshape(ir, qp_ir_sequence(ir, QP_INT32, 0, 1, (double)count), &grid);
    qp_ir_value *tuples = as_rows(ir, qp_ir_strided_slice(ir, rows, s), 1), *whole = x;
    if (tuples->data) {
        /* With an index for each axis, a box is seen to be one. */
        for (int axis = 0; axis < grid.rank; axis++)
            strides[axis] = (int64_t)qp_shape_product(&grid, axis + 1, grid.rank);
        tuples = qp_ir_binary(ir, QP_IR_FLOOR_DIV, tuples,
                              qp_ir_list(ir, QP_INT32, strides, (size_t)grid.rank));
        tuples = qp_ir_binary(ir, QP_IR_FLOOR_MOD, tuples,
                              qp_ir_list(ir, QP_INT32, grid.dims, (size_t)grid.rank));
    } else {
        whole = as_rows(ir, x, x->count / (size_t)count);
    }
    qp_view y = qp_ir_scatter(ir, QP_IR_NONE, qp_view_of(whole), tuples, qp_view_of(update));
    return qp_ir_reshape(ir, qp_view_value(ir, y), &x->shape);
}

/* The indices of one row, if they were repeated along all the axes after the first. Graph networks
 * from PyTorch scatter whole rows in that way. */
static qp_ir_value *repeated_rows(qp_ir_value *indices)
{
    const qp_ir_op *repeat = qp_ir_made_by(indices, QP_IR_BROADCAST);
    qp_ir_value *rows = repeat ? repeat->in[0] : NULL;
    return rows && rows->shape.rank == indices->shape.rank &&
                   (int64_t)rows->count == rows->shape.dims[0] &&
                   rows->shape.dims[0] == indices->shape.dims[0]
               ? rows
               : NULL;
}

qp_ir_value *qp_ir_scatter_elements(qp_ir *ir, qp_ir_code code, qp_ir_value *x,
                                    qp_ir_value *indices, qp_ir_value *updates, int axis)
{
    const qp_shape *whole = &x->shape, *part = &indices->shape;
    bool fits = part->rank == whole->rank && qp_shapes_equal(part, &updates->shape);
    for (int other = 0; fits && other < whole->rank; other++)
        fits = other == axis || part->dims[other] <= whole->dims[other];
    qp_ir_require(ir, fits && qp_ir_is_integer(indices) && x->count,
                  "its indices do not fit its operand or its updates");
    if (!indices->count)
        return x;
    size_t width = qp_shape_product(whole, 1, whole->rank);
    qp_ir_value *rows =
        axis == 0 && width == qp_shape_product(part, 1, part->rank) ? repeated_rows(indices) : NULL;
    width = rows ? width : 1;
    indices = qp_ir_cast(ir, rows ? rows : indices, QP_INT32);
    indices = qp_ir_from_start(ir, indices, &whole->dims[axis], 1);
    for (int each = 0; !rows && each < whole->rank; each++) {
        int other = (axis + each) % whole->rank;
        double stride = (double)qp_shape_product(whole, other + 1, whole->rank);
        qp_ir_value *offsets = qp_ir_sequence(ir, QP_INT32, 0, stride, (double)part->dims[other]);
        while (offsets->shape.rank < whole->rank - other)
            offsets = qp_ir_insert_axis(ir, offsets, 1);
        if (other == axis)
            indices = qp_ir_with_number(ir, QP_IR_MUL, indices, stride);
        else if (offsets->count > 1)
            indices = qp_ir_binary(ir, QP_IR_ADD, indices, offsets);
    }
    qp_ir_value *y = as_rows(ir, x, width);
    y = scatter_rows(ir, code, y, flat(ir, indices), as_rows(ir, updates, width));
    return qp_ir_reshape(ir, y, whole);
}
