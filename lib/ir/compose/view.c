#include "lib/ir/compose/view.h"

#include "lib/ir/compose/products.h"

/* A view whose value has an axis for each part. The parts of the view's axis `a` are the value's
 * axes order[first[a]] up to order[first[a + 1]], which is left out. */
typedef struct layout {
    qp_view view;
    int first[QP_MAX_RANK + 1];
} layout;

typedef struct part {
    int64_t size, stride;
} part;

qp_view qp_view_of(qp_ir_value *value)
{
    return (qp_view){ value, { 0, 1, 2, 3, 4, 5, 6, 7 }, value->shape };
}

qp_view qp_view_of_image(qp_ir_value *value)
{
    qp_view x = qp_view_of(value);
    for (int axis = 1; axis < x.shape.rank; axis++)
        x.order[axis] = axis == 1 ? x.shape.rank - 1 : axis - 1;
    return qp_view_like(x, value);
}

qp_view qp_view_behind(qp_ir_value *value)
{
    const qp_ir_op *reshape = qp_ir_made_by(value, QP_IR_RESHAPE);
    const qp_ir_op *transpose = qp_ir_made_by(reshape ? reshape->in[0] : value, QP_IR_TRANSPOSE);
    qp_view x = qp_view_of(value);
    if (transpose) {
        x.value = transpose->in[0];
        memcpy(x.order, transpose->params.order, sizeof x.order);
    }
    return x;
}

qp_view qp_view_like(qp_view x, qp_ir_value *result)
{
    x.value = result;
    x.shape.rank = result->shape.rank;
    for (int axis = 0; axis < x.shape.rank; axis++)
        x.shape.dims[axis] = result->shape.dims[x.order[axis]];
    return x;
}

qp_ir_value *qp_view_value(qp_ir *ir, qp_view x)
{
    return qp_ir_reshape(ir, qp_ir_transpose(ir, x.value, x.order), &x.shape);
}

qp_ir_value *qp_view_image(qp_ir *ir, qp_view x)
{
    int32_t order[QP_MAX_RANK] = { 0 };
    for (int axis = 1; axis < x.shape.rank; axis++)
        order[axis] = axis + 1 < x.shape.rank ? axis + 1 : 1;
    return qp_view_value(ir, qp_view_transpose(ir, x, order));
}

/* Parts */

/* The value's axes in the view's order, with those merged that also follow each other in memory.
 * Returns their number. */
static int find_runs(const qp_view *x, part *runs)
{
    const qp_shape *own = &x->value->shape;
    int count = 0;
    for (int i = 0; i < own->rank; i++) {
        part next = { own->dims[x->order[i]],
                      (int64_t)qp_shape_product(own, x->order[i] + 1, own->rank) };
        if (next.size == 1)
            continue;
        if (count && runs[count - 1].stride == next.size * next.stride)
            next.size *= runs[--count].size;
        runs[count++] = next;
    }
    return count;
}

/* Cuts the runs where the view's axes end. False if an axis ends between two divisors of a run. */
static bool cut_runs(qp_ir *ir, layout *l)
{
    part runs[QP_MAX_RANK] = { 0 }, *run = runs, parts[QP_MAX_RANK];
    find_runs(&l->view, runs);
    int count = 0;
    for (int axis = 0; axis < l->view.shape.rank; l->first[++axis] = count) {
        int64_t left = l->view.shape.dims[axis];
        do {
            int64_t size = left == 1 || left < run->size ? left : run->size;
            if (count == QP_MAX_RANK || size < 1 || (size > 1 && (left % size || run->size % size)))
                return false;
            parts[count] = (part){ size, count ? parts[count - 1].stride : INT64_MAX };
            if (size > 1) {
                run->size /= size;
                parts[count].stride = run->stride * run->size;
                run += run->size == 1;
            }
            left /= size;
            count++;
        } while (left > 1);
    }
    qp_shape shape = { .rank = count };
    for (int i = 0; i < count; i++) {
        int32_t place = 0;
        for (int j = 0; j < count; j++)
            place +=
                parts[j].stride > parts[i].stride || (parts[j].stride == parts[i].stride && j < i);
        shape.dims[l->view.order[i] = place] = parts[i].size;
    }
    l->view.value = qp_ir_reshape(ir, l->view.value, &shape);
    return true;
}

static layout layout_of(qp_ir *ir, qp_view x)
{
    const layout whole_axes = { x, { 0, 1, 2, 3, 4, 5, 6, 7, 8 } };
    qp_view transposed = qp_view_like(x, x.value);
    layout l = whole_axes;
    if (qp_shapes_equal(&transposed.shape, &x.shape) || (x.value->count && cut_runs(ir, &l)))
        return l;
    l = whole_axes;
    l.view = qp_view_of(qp_view_value(ir, x));
    return l;
}

static int count_parts(const layout *l, int axis)
{
    return l->first[axis + 1] - l->first[axis];
}

/* The value's axis for the outermost part. */
static int32_t place_of(const layout *l, int axis)
{
    return l->view.order[l->first[axis]];
}

/* Each axis goes where its outermost part lies, and the axis `last` after all others. */
qp_view qp_view_with_last(qp_ir *ir, qp_view x, int last)
{
    layout l = layout_of(ir, x);
    int32_t inverse[QP_MAX_RANK] = { 0 };
    for (int axis = 0; axis < x.shape.rank; axis++) {
        x.order[axis] = 0;
        for (int other = 0; other < x.shape.rank; other++)
            x.order[axis] +=
                other != last && (axis == last || place_of(&l, other) < place_of(&l, axis));
        inverse[x.order[axis]] = axis;
    }
    return qp_view_like(x, qp_view_value(ir, qp_view_transpose(ir, l.view, inverse)));
}

qp_view qp_view_join_parts(qp_ir *ir, qp_view x)
{
    return qp_view_with_last(ir, x, -1);
}

/* Changes of the view alone */

qp_view qp_view_reshape(qp_ir *ir, qp_view x, const qp_shape *shape)
{
    qp_ir_table[QP_IR_RESHAPE].shape(ir, &(qp_ir_op){ .in = &x.value },
                                     &(qp_ir_type){ .shape = *shape });
    x.shape = *shape;
    return x.value->count ? x : qp_view_of(qp_view_value(ir, x));
}

qp_view qp_view_transpose(qp_ir *ir, qp_view x, const int32_t *order)
{
    layout l = layout_of(ir, x);
    qp_view y = l.view;
    uint32_t seen = 0;
    for (int axis = 0, count = 0; axis < x.shape.rank; axis++) {
        int32_t from = order[axis];
        qp_ir_require(ir, from >= 0 && from < x.shape.rank && !(seen >> from & 1),
                      "its permutation does not name each axis once");
        seen |= 1U << from;
        y.shape.dims[axis] = x.shape.dims[from];
        for (int i = l.first[from]; i < l.first[from + 1]; i++)
            y.order[count++] = l.view.order[i];
    }
    return y;
}

qp_view qp_view_swap_axes(qp_ir *ir, qp_view x, int a, int b)
{
    int32_t order[QP_MAX_RANK] = { 0 };
    for (int axis = 0; axis < x.shape.rank; axis++)
        order[axis] = axis == a ? b : axis == b ? a : axis;
    return qp_view_transpose(ir, x, order);
}

qp_view qp_view_insert_axis(qp_ir *ir, qp_view x, int axis)
{
    qp_shape shape = QP_SCALAR_SHAPE;
    qp_ir_append_axes(ir, &shape, &x.shape, 0, axis);
    qp_ir_append_axis(ir, &shape, 1);
    qp_ir_append_axes(ir, &shape, &x.shape, axis, x.shape.rank);
    return qp_view_reshape(ir, x, &shape);
}

qp_view qp_view_remove_axes(qp_ir *ir, qp_view x, uint32_t axes)
{
    qp_shape shape = QP_SCALAR_SHAPE;
    for (int axis = 0; axis < x.shape.rank; axis++)
        if (!(axes >> axis & 1))
            shape.dims[shape.rank++] = x.shape.dims[axis];
    return qp_view_reshape(ir, x, &shape);
}

/* Several operands */

static qp_view with_rank(qp_ir *ir, qp_view x, int rank)
{
    while (x.shape.rank < rank)
        x = qp_view_insert_axis(ir, x, 0);
    return x;
}

/* The operand whose order the others take: the largest that is no constant. Of two such, one that
 * lies transposed wins, since a layer has put it so and the next will want it so; and of two that
 * do, the one in fewer runs. */
static qp_view choose_leader(const qp_view *operands, size_t count)
{
    const qp_view *leader = operands;
    uint64_t best = 0;
    for (const qp_view *x = operands; x < operands + count; x++) {
        part runs[QP_MAX_RANK];
        int run_count = find_runs(x, runs);
        uint64_t score = (uint64_t)!x->value->data << 44 | (uint64_t)x->value->count << 4 |
                         (uint64_t)(run_count > 1 ? QP_MAX_RANK + 1 - run_count : 0);
        leader = score > best ? x : leader;
        best = score > best ? score : best;
    }
    return *leader;
}

/* Along an axis of several parts, `x` has the leader's size or 1. */
static qp_ir_value *follow(qp_ir *ir, const layout *leader, qp_view x)
{
    const qp_view *l = &leader->view;
    x = with_rank(ir, x, l->shape.rank);
    qp_shape parts = { .rank = l->value->shape.rank };
    int32_t inverse[QP_MAX_RANK] = { 0 };
    for (int axis = 0; axis < x.shape.rank; axis++)
        for (int i = leader->first[axis]; i < leader->first[axis + 1]; i++) {
            bool is_whole = x.shape.dims[axis] == 1 || count_parts(leader, axis) == 1;
            parts.dims[i] = is_whole ? x.shape.dims[axis] : l->value->shape.dims[l->order[i]];
            inverse[l->order[i]] = i;
        }
    return qp_view_value(ir, qp_view_transpose(ir, qp_view_reshape(ir, x, &parts), inverse));
}

static qp_ir_value *without_leading_ones(qp_ir *ir, qp_ir_value *x)
{
    int ones = 0;
    while (ones < x->shape.rank && x->shape.dims[ones] == 1)
        ones++;
    return qp_ir_remove_axes(ir, x, (1U << ones) - 1);
}

qp_view qp_view_lay_alike(qp_ir *ir, const qp_view *operands, size_t count, qp_ir_value **values)
{
    qp_shape shape = QP_SCALAR_SHAPE;
    qp_view y = choose_leader(operands, count);
    bool are_scalars = true;
    for (size_t i = 0, leaders = 0; i < count; i++) {
        qp_ir_require(ir, qp_broadcast_shapes(&shape, &operands[i].shape),
                      "the shapes of its operands do not broadcast");
        bool leads = operands[i].value == y.value && !leaders++;
        are_scalars &= leads || (operands[i].value->data && operands[i].value->count == 1);
    }
    layout l = { y, { 0 } };
    if (!are_scalars)
        l = layout_of(ir, with_rank(ir, y, shape.rank));
    for (size_t i = 0; i < count; i++) {
        values[i] = are_scalars ? operands[i].value : follow(ir, &l, operands[i]);
        if (values[i]->data && operands[i].value != y.value)
            values[i] = without_leading_ones(ir, values[i]);
    }
    l.view.shape = shape;
    return l.view;
}

qp_view qp_view_unary(qp_ir *ir, qp_ir_code code, qp_view x)
{
    x.value = qp_ir_unary(ir, code, x.value);
    return x;
}

qp_view qp_view_binary(qp_ir *ir, qp_ir_code code, qp_view a, qp_view b)
{
    qp_ir_value *in[2];
    qp_view y = qp_view_lay_alike(ir, (qp_view[]){ a, b }, 2, in);
    y.value = qp_ir_binary(ir, code, in[0], in[1]);
    return y;
}

qp_view qp_view_with_number(qp_ir *ir, qp_ir_code code, qp_view a, double b)
{
    a.value = qp_ir_with_number(ir, code, a.value, b);
    return a;
}

qp_view qp_view_select(qp_ir *ir, qp_view condition, qp_view a, qp_view b)
{
    qp_ir_value *in[3];
    qp_view y = qp_view_lay_alike(ir, (qp_view[]){ condition, a, b }, 3, in);
    y.value = qp_ir_select(ir, in[0], in[1], in[2]);
    return y;
}

qp_view qp_view_concat(qp_ir *ir, qp_views parts, int axis)
{
    qp_view y = choose_leader(parts.items, parts.count);
    qp_ir_require(ir, axis < y.shape.rank, "it names an axis that its operand lacks");
    layout l = layout_of(ir, y);
    if (count_parts(&l, axis) > 1)
        l = layout_of(ir, qp_view_join_parts(ir, y));
    qp_ir_values values = { 0 };
    QP_EACH (x, parts) {
        if (!x->value->count && y.value->count)
            continue;
        y.shape.dims[axis] = x->shape.dims[axis];
        qp_ir_require(ir, qp_shapes_equal(&x->shape, &y.shape),
                      "its operands differ in a size that is not joined");
        qp_push(ir->ctx, &values, follow(ir, &l, *x));
    }
    l.view.value = qp_ir_concat(ir, values, place_of(&l, axis));
    l.view.shape.dims[axis] = l.view.value->shape.dims[place_of(&l, axis)];
    return l.view;
}

/* Ops along axes */

qp_view qp_view_expand(qp_ir *ir, qp_view x, const qp_shape *shape)
{
    qp_shape wide = x.shape;
    qp_ir_require(ir, qp_shape_count(shape) >= 0 && qp_broadcast_shapes(&wide, shape),
                  "its operand does not broadcast to the shape that it is given");
    layout l = layout_of(ir, with_rank(ir, x, wide.rank));
    qp_shape own = l.view.value->shape;
    for (int axis = 0; axis < wide.rank; axis++)
        if (l.view.shape.dims[axis] == 1)
            own.dims[place_of(&l, axis)] = wide.dims[axis];
    l.view.value = qp_ir_broadcast(ir, l.view.value, &own);
    l.view.shape = wide;
    return l.view;
}

qp_view qp_view_reduce(qp_ir *ir, qp_ir_code code, qp_view x, uint32_t axes)
{
    layout l = layout_of(ir, x);
    uint32_t places = 0;
    for (int axis = 0; axis < x.shape.rank; axis++)
        for (int i = l.first[axis]; (axes >> axis & 1) && i < l.first[axis + 1]; i++) {
            places |= 1U << l.view.order[i];
            l.view.shape.dims[axis] = 1;
        }
    l.view.value = qp_ir_reduce(ir, code, l.view.value, places);
    return l.view;
}

/* An axis of several parts stays so if the slice cuts only the outermost. */
qp_view qp_view_slice(qp_ir *ir, qp_view x, int axis, int64_t start, int64_t size, int64_t stride)
{
    layout l = layout_of(ir, x);
    int64_t inner = 1;
    if (count_parts(&l, axis) > 1)
        inner = x.shape.dims[axis] / l.view.value->shape.dims[place_of(&l, axis)];
    if (inner > 1 && (stride != 1 || start % inner || size % inner || !size)) {
        l = layout_of(ir, qp_view_join_parts(ir, x));
        inner = 1;
    }
    l.view.value =
        qp_ir_slice_axis(ir, l.view.value, place_of(&l, axis), start / inner, size / inner, stride);
    l.view.shape.dims[axis] = size;
    return l.view;
}

/* Layers */

qp_view qp_view_fold_into_weights(qp_ir *ir, qp_view x, int axis, qp_ir_value **weights)
{
    layout l = layout_of(ir, x);
    qp_shape whole = (*weights)->shape;
    int count = count_parts(&l, axis), inputs = whole.rank - 2;
    if (count == 1 || count + 2 > QP_MAX_RANK || whole.dims[inputs] != x.shape.dims[axis])
        return x;
    qp_view y = l.view;
    const int32_t *places = l.view.order + l.first[axis];
    qp_shape parts = { count + 2, { (int64_t)qp_shape_product(&whole, 0, inputs) } };
    int32_t order[QP_MAX_RANK] = { 0 };
    for (int i = 0; i < count; i++) {
        int sorted = 0;
        for (int j = 0; j < count; j++)
            sorted += places[j] < places[i];
        y.order[l.first[axis] + sorted] = places[i];
        order[sorted + 1] = i + 1;
        parts.dims[i + 1] = y.value->shape.dims[places[i]];
    }
    order[count + 1] = count + 1;
    parts.dims[count + 1] = whole.dims[inputs + 1];
    *weights =
        qp_ir_reshape(ir, qp_ir_transpose(ir, qp_ir_reshape(ir, *weights, &parts), order), &whole);
    return y;
}

qp_view qp_view_dense(qp_ir *ir, qp_view x, int axis, qp_ir_value *weights)
{
    x = qp_view_with_last(ir, qp_view_fold_into_weights(ir, x, axis, &weights), axis);
    return qp_view_like(x, qp_ir_binary(ir, QP_IR_DENSE, x.value, weights));
}

qp_view qp_view_multiply(qp_ir *ir, qp_view a, qp_view b)
{
    qp_ir_require(ir, a.shape.rank >= 2 && b.shape.rank >= 2,
                  "one of its operands has fewer than two axes");
    if (b.value->data && b.shape.rank == 2)
        return qp_view_dense(ir, a, a.shape.rank - 1, qp_view_value(ir, b));
    if (a.value->data && a.shape.rank == 2)
        return qp_view_dense(ir, b, b.shape.rank - 2,
                             qp_view_value(ir, qp_view_swap_axes(ir, a, 0, 1)));
    qp_ir_value *left = qp_view_value(ir, a);
    return qp_view_of(qp_ir_multiply(ir, left, qp_view_value(ir, b)));
}
