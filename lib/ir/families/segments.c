#include "lib/ir/families/segments.h"

#include "lib/kernels/elements.h"

#include <float.h>

void qp_ir_segments_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_ir_value *x = op->in[0], *ids = op->in[1];
    double count = 0;
    qp_ir_require(ir,
                  x->dtype != QP_BOOL && x->shape.rank == 2 && ids->dtype == QP_INT32 &&
                      qp_shapes_equal(&ids->shape, &QP_VECTOR_SHAPE(x->shape.dims[0])) &&
                      qp_ir_is_scalar(op->in[2], &count),
                  "it does not have rows of numbers with a segment for each");
    result->shape = (qp_shape){ 2, { (int64_t)count, x->shape.dims[1] } };
}

double qp_ir_empty_segment(const qp_ir_op *op)
{
    bool is_real = qp_ir_is_real(op->out);
    double least = is_real ? -FLT_MAX : qp_dtype_least(op->out->dtype);
    double greatest = is_real ? FLT_MAX : qp_dtype_greatest(op->out->dtype);
    return fmin(fmax(qp_ir_info_of(op)->start, least), greatest);
}

void qp_ir_segments_run(qp_ir_call *call)
{
    const qp_ir_value *x = call->op->in[0], *y = call->op->out;
    qp_ir_formula *join = qp_ir_info_of(call->op)->formula;
    const int64_t *ids = call->in[1];
    size_t width = qp_ir_channels(x), size = qp_ir_element_size(y);
    qp_ir_set(y, call->out, 0, qp_ir_empty_segment(call->op));
    for (size_t filled = 1; filled < y->count; filled *= 2)
        memcpy((char *)call->out + filled * size, call->out,
               (filled < y->count - filled ? filled : y->count - filled) * size);
    for (size_t row = 0; row < call->op->in[1]->count; row++) {
        if (ids[row] >= y->shape.dims[0])
            call->fault = "writes to an index that is out of range";
        if (ids[row] < 0 || ids[row] >= y->shape.dims[0])
            continue;
        for (size_t i = 0, at = (size_t)ids[row] * width; i < width; i++, at++)
            qp_ir_set(
                y, call->out, at,
                join(qp_ir_get(y, call->out, at), qp_ir_get(x, call->in[0], row * width + i), 0));
    }
}
