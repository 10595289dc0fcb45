/* Ops that move elements without changing them. */
#ifndef QP_IR_FAMILIES_MOVEMENT_H
#define QP_IR_FAMILIES_MOVEMENT_H

#include "lib/ir/ir.h"

qp_ir_shape_rule qp_ir_reshape_shape, qp_ir_transpose_shape, qp_ir_slice_shape,
    qp_ir_update_slice_shape, qp_ir_broadcast_shape, qp_ir_concat_shape, qp_ir_pad_shape,
    qp_ir_gather_shape, qp_ir_gather_nd_shape;
qp_ir_kernel qp_ir_copy_run, qp_ir_transpose_run, qp_ir_slice_run, qp_ir_update_slice_run,
    qp_ir_broadcast_run, qp_ir_concat_run, qp_ir_pad_run, qp_ir_mirror_pad_run, qp_ir_gather_run,
    qp_ir_gather_nd_run;

/* Fills `out` with `value`, whose elements are in `array`, broadcast to a shape. */
void qp_ir_expand(const qp_ir_value *value, const void *array, const qp_shape *shape, void *out);

#endif
