#include "lib/ir/families/movement.h"

#include "lib/kernels/walk.h"

/* A walk over `shape`, with the row-major strides of the result and of the operand. */
static qp_walk walk_both(const qp_ir_op *op, const qp_shape *shape)
{
    qp_walk w = { .shape = *shape };
    qp_broadcast_strides(&op->out->shape, shape->rank, w.strides[0]);
    qp_broadcast_strides(&op->in[0]->shape, shape->rank, w.strides[1]);
    return w;
}

static void copy_walk(qp_ir_call *call, qp_walk *w)
{
    qp_walk_copy(w, call->out, call->in[0], qp_ir_element_size(call->op->out));
}

void qp_ir_reshape_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    qp_ir_require(ir, qp_shape_count(&result->shape) == (int64_t)op->in[0]->count,
                  "its new shape does not hold as many elements as its operand");
}

void qp_ir_copy_run(qp_ir_call *call)
{
    memmove(call->out, call->in[0], qp_ir_size(call->op->out));
}

void qp_ir_transpose_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_shape *from = &op->in[0]->shape;
    unsigned seen = 0;
    result->shape.rank = from->rank;
    for (int axis = 0; axis < from->rank; axis++) {
        int32_t source = op->params.order[axis];
        qp_ir_require(ir, source >= 0 && source < from->rank && !(seen >> source & 1),
                      "its permutation does not name each axis once");
        seen |= 1U << source;
        result->shape.dims[axis] = from->dims[source];
    }
}

void qp_ir_transpose_run(qp_ir_call *call)
{
    qp_walk plain = walk_both(call->op, &call->op->out->shape), w = plain;
    for (int axis = 0; axis < w.shape.rank; axis++)
        w.strides[1][axis] = plain.strides[1][call->op->params.order[axis]];
    copy_walk(call, &w);
}

void qp_ir_slice_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_shape *from = &op->in[0]->shape;
    bool fits = result->shape.rank == from->rank;
    for (int axis = 0; fits && axis < from->rank; axis++) {
        int64_t first = op->params.slice.start[axis], size = result->shape.dims[axis];
        fits = size >= 0 && size <= from->dims[axis];
        int64_t last = fits ? first + (size - 1) * op->params.slice.stride[axis] : 0;
        fits &= size == 0 ||
                (first >= 0 && first < from->dims[axis] && last >= 0 && last < from->dims[axis]);
    }
    qp_ir_require(ir, fits, "its slice reaches outside its operand");
}

void qp_ir_slice_run(qp_ir_call *call)
{
    qp_walk w = walk_both(call->op, &call->op->out->shape);
    for (int axis = 0; axis < w.shape.rank; axis++) {
        w.offsets[1] += w.strides[1][axis] * call->op->params.slice.start[axis];
        w.strides[1][axis] *= w.shape.dims[axis] > 1 ? call->op->params.slice.stride[axis] : 0;
    }
    copy_walk(call, &w);
}

void qp_ir_update_slice_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_ir_value *whole = op->in[0], *update = op->in[1], *starts = op->in[2];
    bool fits = update->dtype == whole->dtype && update->shape.rank == whole->shape.rank;
    for (int axis = 0; fits && axis < whole->shape.rank; axis++)
        fits = update->shape.dims[axis] <= whole->shape.dims[axis];
    qp_ir_require(ir, fits, "its update does not fit into its operand");
    qp_ir_require(ir,
                  qp_ir_is_integer(starts) &&
                      qp_shapes_equal(&starts->shape, &QP_VECTOR_SHAPE(whole->shape.rank)),
                  "it does not have one start index for each axis");
    result->shape = whole->shape;
}

/* A start that is out of range is no fault: as in XLA, it is moved so that the update fits. */
void qp_ir_update_slice_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const int64_t *starts = call->in[2];
    qp_ir_copy_run(call);
    qp_walk w = { .shape = op->in[1]->shape };
    qp_broadcast_strides(&op->out->shape, w.shape.rank, w.strides[0]);
    qp_broadcast_strides(&w.shape, w.shape.rank, w.strides[1]);
    for (int axis = 0; axis < w.shape.rank; axis++) {
        int64_t start = starts[axis], last = op->out->shape.dims[axis] - w.shape.dims[axis];
        w.offsets[0] += w.strides[0][axis] * (start < 0 ? 0 : start < last ? start : last);
    }
    qp_walk_copy(&w, call->out, call->in[1], qp_ir_element_size(op->out));
}

void qp_ir_broadcast_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    qp_shape wide = result->shape;
    qp_ir_require(
        ir, qp_broadcast_shapes(&wide, &op->in[0]->shape) && qp_shapes_equal(&wide, &result->shape),
        "its operand does not broadcast to the shape that it is given");
}

void qp_ir_expand(const qp_ir_value *value, const void *array, const qp_shape *shape, void *out)
{
    qp_walk w = { .shape = *shape };
    qp_broadcast_strides(shape, shape->rank, w.strides[0]);
    qp_broadcast_strides(&value->shape, shape->rank, w.strides[1]);
    qp_walk_copy(&w, out, array, qp_ir_element_size(value));
}

void qp_ir_broadcast_run(qp_ir_call *call)
{
    qp_ir_expand(call->op->in[0], call->in[0], &call->op->out->shape, call->out);
}

void qp_ir_concat_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    int axis = op->params.axis;
    int64_t total = 0;
    result->shape = op->in[0]->shape;
    for (size_t i = 0; i < op->in_count; i++) {
        const qp_shape *part = &op->in[i]->shape;
        total += result->shape.dims[axis] = part->dims[axis];
        qp_ir_require(ir,
                      qp_shapes_equal(part, &result->shape) && op->in[i]->dtype == result->dtype,
                      "its operands differ in type, or in a size that is not joined");
    }
    result->shape.dims[axis] = total;
}

void qp_ir_concat_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    size_t rows = qp_shape_product(&op->out->shape, 0, op->params.axis);
    char *out = call->out;
    for (size_t i = 0; rows && i < op->in_count; i++) {
        size_t size = qp_ir_size(op->in[i]) / rows, stride = qp_ir_size(op->out) / rows;
        for (size_t row = 0; row < rows; row++)
            memcpy(out + row * stride, (const char *)call->in[i] + row * size, size);
        out += size;
    }
}

void qp_ir_pad_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_shape *from = &op->in[0]->shape;
    bool fits = result->shape.rank == from->rank;
    for (int axis = 0; fits && axis < from->rank; axis++) {
        int64_t before = op->params.pad.before[axis];
        int64_t after = result->shape.dims[axis] - from->dims[axis] - before;
        int64_t most =
            op->code == QP_IR_PAD ? INT32_MAX : from->dims[axis] - !op->params.pad.repeats_edge;
        fits = before >= 0 && after >= 0 && before <= most && after <= most;
    }
    qp_ir_require(ir, fits, "its padding is negative, or more than it can mirror");
    qp_ir_require(ir,
                  op->in_count == 1 || (op->in[1]->count == 1 && op->in[1]->dtype == result->dtype),
                  "it does not pad with one value of its operand's type");
}

void qp_ir_pad_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    if (op->in_count > 1)
        qp_ir_expand(op->in[1], call->in[1], &op->out->shape, call->out);
    else
        memset(call->out, 0, qp_ir_size(op->out));
    qp_walk w = walk_both(op, &op->in[0]->shape);
    for (int axis = 0; axis < w.shape.rank; axis++)
        w.offsets[0] += w.strides[0][axis] * op->params.pad.before[axis];
    copy_walk(call, &w);
}

/* Mirrors one axis after another within the result, so that the corners come out right too. */
void qp_ir_mirror_pad_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const qp_shape *shape = &op->out->shape;
    qp_ir_pad_run(call);
    for (int axis = 0; axis < shape->rank; axis++) {
        size_t size = qp_shape_product(shape, axis + 1, shape->rank) * qp_ir_element_size(op->out);
        int64_t first = op->params.pad.before[axis], last = first + op->in[0]->shape.dims[axis] - 1;
        int64_t length = shape->dims[axis], edge = op->params.pad.repeats_edge;
        char *row = call->out;
        for (size_t rows = qp_shape_product(shape, 0, axis); rows > 0; rows--, row += length * size)
            for (int64_t i = 0; i < length; i++)
                if (i < first || i > last)
                    memcpy(row + i * size,
                           row + (i < first ? 2 * first - i - edge : 2 * last - i + edge) * size,
                           size);
    }
}

void qp_ir_gather_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_shape *table = &op->in[0]->shape, *indices = &op->in[1]->shape;
    int axis = op->params.axis, batch_axes = op->params.batch_axes;
    bool fits = qp_ir_is_integer(op->in[1]) && batch_axes >= 0 && batch_axes <= axis &&
                batch_axes <= indices->rank;
    for (int i = 0; fits && i < batch_axes; i++)
        fits = table->dims[i] == indices->dims[i];
    qp_ir_require(ir, fits, "its indices do not fit its operand");
    result->shape = QP_SCALAR_SHAPE;
    qp_ir_append_axes(ir, &result->shape, table, 0, axis);
    qp_ir_append_axes(ir, &result->shape, indices, batch_axes, indices->rank);
    qp_ir_append_axes(ir, &result->shape, table, axis + 1, table->rank);
}

static void copy_entry(qp_ir_call *call, char *out, int64_t index, bool is_valid, size_t size)
{
    if (is_valid) {
        const char *entry = (const char *)call->in[0] + (size_t)index * size;
        /* With a fixed size, the entry of a table takes no call. */
        size == sizeof(float) ? memcpy(out, entry, sizeof(float)) : memcpy(out, entry, size);
        return;
    }
    memset(out, 0, size);
    call->fault = "looks up an index that is out of range, such as a token past the vocabulary";
}

void qp_ir_gather_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const qp_shape *table = &op->in[0]->shape, *indices = &op->in[1]->shape;
    int axis = op->params.axis, batch_axes = op->params.batch_axes;
    size_t size = qp_shape_product(table, axis + 1, table->rank) * qp_ir_element_size(op->out);
    size_t rows = qp_shape_product(table, 0, axis),
           per_batch = qp_shape_product(table, batch_axes, axis);
    size_t count = qp_shape_product(indices, batch_axes, indices->rank);
    int64_t length = table->dims[axis];
    char *out = call->out;
    for (size_t row = 0; row < rows; row++) {
        const int64_t *chosen = (const int64_t *)call->in[1] + row / per_batch * count;
        for (size_t i = 0; i < count; i++, out += size) {
            bool is_valid = chosen[i] >= 0 && chosen[i] < length;
            copy_entry(call, out, is_valid ? (int64_t)row * length + chosen[i] : 0, is_valid, size);
        }
    }
}

void qp_ir_gather_nd_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_shape *table = &op->in[0]->shape, *indices = &op->in[1]->shape;
    size_t depth = qp_ir_channels(op->in[1]);
    qp_ir_require(ir,
                  qp_ir_is_integer(op->in[1]) && indices->rank > 0 && depth > 0 &&
                      depth <= (size_t)table->rank,
                  "its indices do not fit its operand");
    result->shape = QP_SCALAR_SHAPE;
    qp_ir_append_axes(ir, &result->shape, indices, 0, indices->rank - 1);
    qp_ir_append_axes(ir, &result->shape, table, (int)depth, table->rank);
}

void qp_ir_gather_nd_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const qp_shape *table = &op->in[0]->shape;
    size_t depth = qp_ir_channels(op->in[1]);
    size_t size = qp_shape_product(table, (int)depth, table->rank) * qp_ir_element_size(op->out);
    const int64_t *chosen = call->in[1];
    for (size_t i = 0; i < op->in[1]->count / depth; i++, chosen += depth) {
        int64_t index = 0;
        bool is_valid = true;
        for (size_t axis = 0; is_valid && axis < depth; axis++) {
            is_valid = chosen[axis] >= 0 && chosen[axis] < table->dims[axis];
            index = is_valid ? index * table->dims[axis] + chosen[axis] : 0;
        }
        copy_entry(call, (char *)call->out + i * size, index, is_valid, size);
    }
}
