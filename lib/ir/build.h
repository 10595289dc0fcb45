/* Adds ops to an IR. Each call returns the first result, or refuses operands that do not fit.
 *
 * An op on constants alone is computed at once, and one that changes nothing is not added. So shape
 * arithmetic never reaches the IR. */
#ifndef QP_IR_BUILD_H
#define QP_IR_BUILD_H

#include "lib/ir/ir.h"

/* An op that is yet to be added. */
typedef struct qp_ir_draft {
    qp_ir_code code;
    qp_ir_value *const *in;
    size_t in_count;
    qp_ir_params params;
    qp_dtype dtype; /* of the result; by default, that of the first operand */
    qp_shape shape; /* of the result, where that is a parameter */
    qp_quantization quantization;
    const qp_interval *clamp; /* may be NULL */
} qp_ir_draft;

/* The operands of a draft. */
#define QP_IR_IN(...)                                                                              \
    .in = (qp_ir_value *[]){ __VA_ARGS__ },                                                        \
    .in_count = QP_LENGTH(((qp_ir_value *[]){ __VA_ARGS__ }))

qp_ir_value *qp_ir_add(qp_ir *ir, const qp_ir_draft *draft);

/* The draft of an op that exists, to be added again with changes. */
qp_ir_draft qp_ir_draft_of(const qp_ir_op *op);

qp_ir_value *qp_ir_unary(qp_ir *ir, qp_ir_code code, qp_ir_value *x);
qp_ir_value *qp_ir_binary(qp_ir *ir, qp_ir_code code, qp_ir_value *a, qp_ir_value *b);

/* A binary op whose second operand is a number, in the type of the first. */
qp_ir_value *qp_ir_with_number(qp_ir *ir, qp_ir_code code, qp_ir_value *a, double b);

qp_ir_value *qp_ir_select(qp_ir *ir, qp_ir_value *condition, qp_ir_value *a, qp_ir_value *b);
qp_ir_value *qp_ir_clamp(qp_ir *ir, qp_ir_value *x, qp_interval bounds);
qp_ir_value *qp_ir_cast(qp_ir *ir, qp_ir_value *x, qp_dtype dtype);
qp_ir_value *qp_ir_reduce(qp_ir *ir, qp_ir_code code, qp_ir_value *x, uint32_t axes);

/* These keep their operand's quantization. */
qp_ir_value *qp_ir_reshape(qp_ir *ir, qp_ir_value *x, const qp_shape *shape);
qp_ir_value *qp_ir_transpose(qp_ir *ir, qp_ir_value *x, const int32_t *order);
qp_ir_value *qp_ir_broadcast(qp_ir *ir, qp_ir_value *x, const qp_shape *shape);
qp_ir_value *qp_ir_slice_axis(qp_ir *ir, qp_ir_value *x, int axis, int64_t start, int64_t size,
                              int64_t stride);
qp_ir_value *qp_ir_concat(qp_ir *ir, qp_ir_values parts, int axis);

/* Pads with the scalar `fill`, or with zeros if that is NULL. */
qp_ir_value *qp_ir_pad(qp_ir *ir, qp_ir_value *x, const int32_t *before, const int32_t *after,
                       qp_ir_value *fill);

/* Reshapes that add an axis of size 1, and that drop such axes, given as bits. */
qp_ir_value *qp_ir_insert_axis(qp_ir *ir, qp_ir_value *x, int axis);
qp_ir_value *qp_ir_remove_axes(qp_ir *ir, qp_ir_value *x, uint32_t axes);

/* A pointer to a shape with these sizes. */
#define QP_SHAPE(...) (&(qp_shape){ (int)QP_LENGTH(((int64_t[]){ __VA_ARGS__ })), { __VA_ARGS__ } })

#endif
