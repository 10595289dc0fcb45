#include "lib/ir/compose/formulas.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"

qp_ir_value *qp_ir_with_number_first(qp_ir *ir, qp_ir_code code, double number, qp_ir_value *x)
{
    return qp_ir_binary(ir, code, qp_ir_scalar(ir, x->dtype, number), x);
}

qp_ir_value *qp_ir_convert_type(qp_ir *ir, qp_ir_value *x, qp_dtype dtype)
{
    /* Keras casts integer inputs to float, and layers that want indices cast them back. */
    const qp_ir_op *earlier = qp_ir_made_by(qp_ir_before_moves(ir, x), QP_IR_CAST);
    if (earlier && qp_ir_is_real(x) && (dtype == QP_INT32 || dtype == QP_INT64))
        x = qp_ir_move_alike(ir, earlier->in[0], x);
    return dtype == QP_BOOL && qp_ir_is_real(x) ? qp_ir_with_number(ir, QP_IR_NOT_EQUAL, x, 0)
                                                : qp_ir_cast(ir, x, dtype);
}

qp_ir_value *qp_ir_tan(qp_ir *ir, qp_ir_value *x)
{
    return qp_ir_binary(ir, QP_IR_DIV, qp_ir_unary(ir, QP_IR_SIN, x),
                        qp_ir_unary(ir, QP_IR_COS, x));
}

/* max(x, 0) + alpha * (exp(min(x, 0)) - 1) */
qp_ir_value *qp_ir_elu(qp_ir *ir, qp_ir_value *x, double alpha)
{
    qp_ir_value *tail = qp_ir_with_number(ir, QP_IR_MINIMUM, x, 0);
    tail = qp_ir_with_number(ir, QP_IR_ADD, qp_ir_unary(ir, QP_IR_EXP, tail), -1);
    tail = alpha == 1 ? tail : qp_ir_with_number(ir, QP_IR_MUL, tail, alpha);
    return qp_ir_binary(ir, QP_IR_ADD, qp_ir_with_number(ir, QP_IR_MAXIMUM, x, 0), tail);
}

/* max(x, 0) + log(1 + exp(-|x|)), which cannot overflow */
qp_ir_value *qp_ir_softplus(qp_ir *ir, qp_ir_value *x)
{
    qp_ir_value *below = qp_ir_with_number(ir, QP_IR_MUL, qp_ir_unary(ir, QP_IR_ABS, x), -1);
    qp_ir_value *tail = qp_ir_unary(ir, QP_IR_LOG1P, qp_ir_unary(ir, QP_IR_EXP, below));
    return qp_ir_binary(ir, QP_IR_ADD, qp_ir_with_number(ir, QP_IR_MAXIMUM, x, 0), tail);
}

qp_ir_value *qp_ir_softsign(qp_ir *ir, qp_ir_value *x)
{
    qp_ir_value *magnitude = qp_ir_unary(ir, QP_IR_ABS, x);
    return qp_ir_binary(ir, QP_IR_DIV, x, qp_ir_with_number(ir, QP_IR_ADD, magnitude, 1));
}

qp_ir_value *qp_ir_batch_norm(qp_ir *ir, qp_ir_value *x, qp_ir_value *mean, qp_ir_value *variance,
                              double epsilon, qp_ir_value *scale, qp_ir_value *offset)
{
    qp_ir_value *factor =
        qp_ir_unary(ir, QP_IR_RSQRT, qp_ir_with_number(ir, QP_IR_ADD, variance, epsilon));
    factor = scale ? qp_ir_binary(ir, QP_IR_MUL, factor, scale) : factor;
    offset = qp_ir_binary(ir, QP_IR_SUB, offset, qp_ir_binary(ir, QP_IR_MUL, mean, factor));
    return qp_ir_binary(ir, QP_IR_ADD, qp_ir_binary(ir, QP_IR_MUL, x, factor), offset);
}

qp_ir_value *qp_ir_local_response_norm(qp_ir *ir, qp_ir_value *x, int64_t below, int64_t above,
                                       double bias, double alpha, double beta)
{
    int64_t size = (int64_t)qp_ir_channels(x);
    qp_ir_value *band = qp_ir_cast(ir, qp_ir_band(ir, size, size, -above, below), QP_FLOAT32);
    qp_ir_value *sums = qp_ir_binary(ir, QP_IR_DENSE, qp_ir_binary(ir, QP_IR_MUL, x, x),
                                     qp_ir_with_number(ir, QP_IR_MUL, band, alpha));
    sums = qp_ir_with_number(ir, QP_IR_ADD, sums, bias);
    return qp_ir_binary(ir, QP_IR_MUL, x, qp_ir_with_number(ir, QP_IR_POW, sums, -beta));
}
