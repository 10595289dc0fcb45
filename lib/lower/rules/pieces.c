#include "lib/lower/rules/pieces.h"

#include <sys/param.h>

qp_ir_value *qp_join(qp_ir *ir, const qp_device *device, qp_ir_values parts, int axis)
{
    while (parts.count > device->most_joined) {
        qp_ir_values fewer = { 0 };
        /* It joins no more than it must, since each joined element is copied once more. */
        for (size_t first = 0, count; first < parts.count; first += count) {
            size_t left = parts.count - first, total = fewer.count + left;
            count = total > device->most_joined ? total - device->most_joined + 1 : 1;
            count = MIN(count, MIN(left, device->most_joined));
            qp_ir_values batch = { parts.items + first, count, count };
            qp_push(ir->ctx, &fewer, qp_ir_concat(ir, batch, axis));
        }
        parts = fewer;
    }
    return qp_ir_concat(ir, parts, axis);
}

qp_ir_value *qp_join_in_batches(qp_ir *ir, qp_ir_op *op)
{
    const qp_device *device = ir->rule_data;
    if (op->code != QP_IR_CONCAT || op->in_count <= device->most_joined)
        return NULL;
    return qp_join(ir, device, (qp_ir_values){ op->in, op->in_count, op->in_count },
                   op->params.axis);
}

static qp_ir_value *as_run(qp_ir *ir, qp_ir_value *x, const qp_shape *shape, int first, int end)
{
    return qp_ir_reshape(ir, x,
                         QP_SHAPE(1, (int64_t)qp_shape_product(shape, 0, first),
                                  (int64_t)qp_shape_product(shape, first, end),
                                  (int64_t)qp_shape_product(shape, end, shape->rank)));
}

/* Finds the next run of reduced axes from `*first` on. Returns its end, or 0 if there is none. */
static int next_run(const qp_ir_op *op, int *first)
{
    int rank = op->out->shape.rank;
    while (*first < rank && !(op->params.axes >> *first & 1))
        ++*first;
    int end = *first;
    while (end < rank && op->out->shape.dims[end] == 1)
        end++;
    return *first < rank ? end : 0;
}

qp_ir_value *qp_reduce_by_runs(qp_ir *ir, const qp_ir_op *reduction,
                               qp_ir_value *(*reduce)(qp_ir *ir, const qp_ir_op *reduction,
                                                      qp_ir_value *x))
{
    qp_ir_value *x = reduction->in[0];
    qp_shape shape = x->shape;
    for (int first = 0, end; (end = next_run(reduction, &first)) != 0;) {
        x = reduce(ir, reduction, as_run(ir, x, &shape, first, end));
        for (; first < end; first++)
            shape.dims[first] = 1;
    }
    return qp_ir_reshape(ir, x, &shape);
}

static qp_ir_value *combine(qp_ir *ir, const qp_ir_op *reduction, qp_ir_value *a, qp_ir_value *b)
{
    static const qp_ir_code codes[QP_IR_COUNT] = {
        [QP_IR_SUM] = QP_IR_ADD,
        [QP_IR_MEAN] = QP_IR_ADD,
        [QP_IR_REDUCE_PROD] = QP_IR_MUL,
        [QP_IR_REDUCE_MAX] = QP_IR_MAXIMUM,
        [QP_IR_REDUCE_MIN] = QP_IR_MINIMUM,
        [QP_IR_REDUCE_ANY] = QP_IR_OR,
        [QP_IR_REDUCE_ALL] = QP_IR_AND,
    };
    return qp_ir_add(ir, &(qp_ir_draft){ codes[reduction->code], QP_IR_IN(a, b),
                                         .quantization = a->quantization });
}

static qp_ir_value *halve_run(qp_ir *ir, const qp_ir_op *reduction, qp_ir_value *x)
{
    qp_ir_value *odd = NULL; /* the elements that had no partner */
    for (int64_t size = x->shape.dims[2]; size > 1; size /= 2) {
        if (size % 2) {
            qp_ir_value *last = qp_ir_slice_axis(ir, x, 2, size - 1, 1, 1);
            odd = odd ? combine(ir, reduction, odd, last) : last;
        }
        qp_ir_value *first_half = qp_ir_slice_axis(ir, x, 2, 0, size / 2, 1);
        x = combine(ir, reduction, first_half, qp_ir_slice_axis(ir, x, 2, size / 2, size / 2, 1));
    }
    return odd ? combine(ir, reduction, x, odd) : x;
}

qp_ir_value *qp_reduce_by_halves(qp_ir *ir, const qp_ir_op *reduction)
{
    return qp_reduce_by_runs(ir, reduction, halve_run);
}

qp_ir_value *qp_pool_across(qp_ir *ir, qp_ir_code code, qp_ir_value *x, bool is_whole)
{
    qp_ir_draft pool = { code, QP_IR_IN(x), .quantization = x->quantization };
    pool.params.window = (qp_ir_window){
        .size = { is_whole ? (int32_t)x->shape.dims[1] : 1, (int32_t)x->shape.dims[2] },
        .stride = { 1, 1 },
        .dilation = { 1, 1 },
    };
    return qp_ir_add(ir, &pool);
}

bool qp_reduces_pixels(const qp_ir_op *reduction)
{
    enum { TALLEST_POOL = 256 }; /* that an NPU takes */
    const qp_shape *shape = &reduction->in[0]->shape;
    return shape->rank == 4 && reduction->params.axes == (1 << 1 | 1 << 2) &&
           shape->dims[1] <= TALLEST_POOL && shape->dims[2] <= TALLEST_POOL;
}
