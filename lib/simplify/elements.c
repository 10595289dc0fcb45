#include "lib/simplify/elements.h"

qp_element qp_step_back(qp_element element)
{
    const qp_ir_op *op = element.value->producer;
    if (op->code == QP_IR_RESHAPE)
        return (qp_element){ op->in[0], element.index };
    const qp_shape *out = &op->out->shape;
    int64_t at[QP_MAX_RANK] = { 0 };
    size_t slot = 0;
    for (int axis = 0; axis < out->rank; axis++) {
        int64_t index = element.index / qp_stride_of(out, axis) % out->dims[axis];
        if (op->code == QP_IR_SLICE)
            index = op->params.slice.start[axis] + index * op->params.slice.stride[axis];
        while (op->code == QP_IR_CONCAT && index >= op->in[slot]->shape.dims[axis] &&
               axis == op->params.axis)
            index -= op->in[slot++]->shape.dims[axis];
        at[op->code == QP_IR_TRANSPOSE ? op->params.order[axis] : axis] = index;
    }
    qp_element source = { op->in[slot], 0 };
    for (int axis = 0; axis < out->rank; axis++)
        source.index += at[axis] * qp_stride_of(&source.value->shape, axis);
    return source;
}
