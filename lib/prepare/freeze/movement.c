#include "lib/prepare/freeze/movement.h"

#include <math.h>

static bool read_list(const qp_value *value, qp_shape *list)
{
    int64_t count = qp_shape_count(&value->shape);
    if (count > QP_MAX_RANK || (value->dtype != QP_INT32 && value->dtype != QP_INT64))
        return false;
    *list = (qp_shape){ .rank = (int)count };
    for (int i = 0; i < list->rank; i++)
        list->dims[i] = (int64_t)fmax(fmin(qp_value_at(value, (size_t)i), 0x1p53), -0x1p53);
    return true;
}

int qp_axis_of(double number, int rank)
{
    return number >= -rank && number < rank ? ((int)number + rank) % rank : -1;
}

bool qp_read_axes(const qp_value *list, int rank, unsigned *axes)
{
    *axes = 0;
    for (int64_t i = 0; i < qp_shape_count(&list->shape); i++) {
        int axis = qp_axis_of(qp_value_at(list, (size_t)i), rank);
        if (axis < 0)
            return false;
        *axes |= 1u << axis;
    }
    return true;
}

bool qp_shape_insert(qp_shape *shape, int axis)
{
    if (shape->rank == QP_MAX_RANK)
        return false;
    for (int i = shape->rank++; i > axis; i--)
        shape->dims[i] = shape->dims[i - 1];
    shape->dims[axis] = 1;
    return true;
}

static void drop_axes(qp_view *view, unsigned axes)
{
    int kept = 0;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        view->strides[kept] = view->strides[axis];
        view->shape.dims[kept] = view->shape.dims[axis];
        kept += !(axes >> axis & 1);
    }
    view->shape.rank = kept;
}

static bool take(qp_view *view, int axis, int64_t start, int64_t count)
{
    if (start < 0 || count <= 0 || start + count > view->shape.dims[axis])
        return false;
    qp_view_slice(view, axis, start, count, 1);
    return true;
}

bool qp_move_reshape(const qp_evaluation *e, qp_view *view)
{
    int64_t count = qp_shape_count(&view->shape);
    if (!read_list(&e->inputs[1], &view->shape))
        return false;
    for (int64_t *size = view->shape.dims; size < view->shape.dims + view->shape.rank; size++) {
        if (*size != -1)
            continue;
        *size = 1;
        int64_t others = qp_shape_count(&view->shape);
        *size = others > 0 ? count / others : 0;
    }
    return true;
}

bool qp_move_expand(const qp_evaluation *e, qp_view *view)
{
    int axis = qp_axis_of(qp_value_at(&e->inputs[1], 0), view->shape.rank + 1);
    return axis >= 0 && qp_shape_insert(&view->shape, axis);
}

bool qp_move_squeeze(const qp_evaluation *e, qp_view *view)
{
    qp_repeated listed = qp_attr_list(e->node, "squeeze_dims", QP_ATTR_INT);
    unsigned axes = 0, ones = 0;
    for (uint64_t number; qp_repeated_next(&listed, &number);) {
        int axis = qp_axis_of((double)(int64_t)number, view->shape.rank);
        if (axis < 0)
            return false;
        axes |= 1u << axis;
    }
    for (int axis = 0; axis < view->shape.rank; axis++)
        ones |= (unsigned)(view->shape.dims[axis] == 1) << axis;
    drop_axes(view, axes ? axes : ones);
    return true;
}

bool qp_move_transpose(const qp_evaluation *e, qp_view *view)
{
    const qp_view old = *view;
    unsigned axes;
    if (qp_shape_count(&e->inputs[1].shape) != old.shape.rank ||
        !qp_read_axes(&e->inputs[1], old.shape.rank, &axes) || axes + 1 != 1u << old.shape.rank)
        return false;
    for (int axis = 0; axis < old.shape.rank; axis++) {
        int from = qp_axis_of(qp_value_at(&e->inputs[1], (size_t)axis), old.shape.rank);
        view->shape.dims[axis] = old.shape.dims[from];
        view->strides[axis] = old.strides[from];
    }
    return true;
}

bool qp_move_reverse(const qp_evaluation *e, qp_view *view)
{
    unsigned axes;
    if (!qp_read_axes(&e->inputs[1], view->shape.rank, &axes))
        return false;
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (axes >> axis & 1)
            qp_view_slice(view, axis, view->shape.dims[axis] - 1, view->shape.dims[axis], -1);
    return true;
}

bool qp_move_broadcast(const qp_evaluation *e, qp_view *view)
{
    qp_shape shape;
    return read_list(&e->inputs[e->node->op == QP_OP_FILL ? 0 : 1], &shape) &&
           qp_view_broadcast(view, &shape);
}

bool qp_move_slice(const qp_evaluation *e, qp_view *view)
{
    qp_shape begin, size;
    bool fits = read_list(&e->inputs[1], &begin) && read_list(&e->inputs[2], &size) &&
                begin.rank == view->shape.rank && size.rank == begin.rank;
    for (int axis = 0; fits && axis < begin.rank; axis++) {
        int64_t rest = view->shape.dims[axis] - begin.dims[axis];
        fits = take(view, axis, begin.dims[axis], size.dims[axis] == -1 ? rest : size.dims[axis]);
    }
    return fits;
}

/* A bound of a slice, as Python reads it. */
static int64_t clamp_bound(int64_t bound, int64_t size, int64_t stride)
{
    int64_t back = stride < 0, place = bound < 0 ? bound + size : bound;
    return place < -back ? -back : place > size - back ? size - back : place;
}

/* Slices with an ellipsis or new axes are left to TensorFlow. */
bool qp_move_strided_slice(const qp_evaluation *e, qp_view *view)
{
    qp_shape begin, end, strides;
    uint64_t open_begin = (uint64_t)qp_attr_int(e->node, "begin_mask", 0);
    uint64_t open_end = (uint64_t)qp_attr_int(e->node, "end_mask", 0);
    unsigned shrunk = (unsigned)qp_attr_int(e->node, "shrink_axis_mask", 0);
    if (!read_list(&e->inputs[1], &begin) || !read_list(&e->inputs[2], &end) ||
        !read_list(&e->inputs[3], &strides) || begin.rank > view->shape.rank ||
        shrunk >> begin.rank || qp_attr_int(e->node, "ellipsis_mask", 0) ||
        qp_attr_int(e->node, "new_axis_mask", 0))
        return false;
    for (int axis = 0; axis < begin.rank; axis++) {
        int64_t size = view->shape.dims[axis], stride = strides.dims[axis];
        int64_t start = begin.dims[axis], sign = stride < 0 ? -1 : 1, far = sign * (size + 1);
        if (shrunk >> axis & 1) {
            if (!take(view, axis, start < 0 ? start + size : start, 1))
                return false;
            continue;
        }
        start = clamp_bound(open_begin >> axis & 1 ? -far : start, size, stride);
        int64_t stop = clamp_bound(open_end >> axis & 1 ? far : end.dims[axis], size, stride);
        if (stride == 0 || (stop - start) * sign <= 0)
            return false;
        qp_view_slice(view, axis, start, (stop - start - sign) / stride + 1, stride);
    }
    drop_axes(view, shrunk);
    return true;
}

bool qp_move_split(const qp_evaluation *e, qp_view *view)
{
    int axis = qp_axis_of(qp_value_at(&e->inputs[0], 0), view->shape.rank);
    int64_t parts = qp_attr_int(e->node, "num_split", 0);
    if (axis < 0 || e->port >= parts || view->shape.dims[axis] % parts)
        return false;
    int64_t size = view->shape.dims[axis] / parts;
    return take(view, axis, e->port * size, size);
}

bool qp_move_unpack(const qp_evaluation *e, qp_view *view)
{
    int axis = qp_axis_of((double)qp_attr_int(e->node, "axis", 0), view->shape.rank);
    if (axis < 0 || !take(view, axis, e->port, 1))
        return false;
    drop_axes(view, 1u << axis);
    return true;
}
