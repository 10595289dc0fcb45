#include "lib/simplify/arithmetic.h"

#include "lib/ir/window.h"

qp_ir_op *qp_made_with_constant(const qp_ir_value *x, qp_ir_code code)
{
    qp_ir_op *op = qp_ir_made_by(x, code);
    return op && x->readers == 1 && op->in[1]->data && qp_interval_equal(op->clamp, QP_UNBOUNDED)
               ? op
               : NULL;
}

static bool is_uniform(const qp_ir_value *x)
{
    const int64_t *integers = x->data;
    const float *reals = x->data;
    for (size_t i = 1; x->data && i < x->count; i++)
        if (qp_ir_is_integer(x) ? integers[i] != integers[0] : reals[i] != reals[0])
            return false;
    return x->data != NULL;
}

/* A constant with one value throughout becomes a scalar, unless it gives the result its shape. */
static void shrink_constants(qp_ir *ir, qp_ir_op *op)
{
    for (size_t slot = 0; slot < op->in_count; slot++) {
        qp_ir_value *x = op->in[slot];
        qp_shape others = QP_SCALAR_SHAPE;
        for (size_t i = 0; i < op->in_count; i++)
            if (i != slot)
                qp_broadcast_shapes(&others, &op->in[i]->shape);
        if (!x->shape.rank || !qp_shapes_equal(&others, &op->out->shape) || !is_uniform(x))
            continue;
        qp_ir_value *scalar = qp_ir_new_constant(ir, x->dtype, &QP_SCALAR_SHAPE);
        memcpy(scalar->data, x->data, qp_ir_size(scalar));
        qp_ir_set_operand(ir, op, slot, scalar);
    }
}

/* Writes `op` as x + c or x * c, and joins it with an op of the same kind before it. */
static qp_ir_value *with_constant(qp_ir *ir, qp_ir_op *op, qp_ir_code code, qp_ir_value *constant)
{
    qp_ir_value *x = op->in[0];
    double number = NAN;
    qp_ir_is_scalar(constant, &number);
    double neutral = qp_ir_table[code].start;
    if (number == neutral)
        return qp_ir_broadcast(ir, x, &op->out->shape);
    if (number == 0)
        return qp_ir_broadcast(ir, constant, &op->out->shape);
    const qp_ir_op *before = op->out->is_exact ? NULL : qp_made_with_constant(x, code);
    const qp_ir_value *other = before ? before->in[1] : NULL;
    if (!other || !(other->count == 1 || constant->count == 1 ||
                    qp_shapes_equal(&other->shape, &constant->shape)))
        return code == op->code ? NULL : qp_ir_binary(ir, code, x, constant);
    qp_ir_value *joined =
        qp_ir_binary(ir, code, before->in[0], qp_ir_binary(ir, code, before->in[1], constant));
    qp_ir_merge_provenance(ir, joined->producer, before);
    return joined;
}

static qp_ir_value *join_constants(qp_ir *ir, qp_ir_op *op)
{
    return op->in[1]->data ? with_constant(ir, op, op->code, op->in[1]) : NULL;
}

static qp_ir_value *subtract_by_adding(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *b = op->in[1];
    return b->data ? with_constant(ir, op, QP_IR_ADD, qp_ir_with_number(ir, QP_IR_MUL, b, -1))
                   : NULL;
}

/* A product has an integer kernel, and the inverse of a tensor is a table. */
static qp_ir_value *divide_by_multiplying(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *a = op->in[0], *b = op->in[1];
    double number;
    bool has_exact_inverse = qp_ir_is_scalar(b, &number) && fabs(frexp(number, &(int){ 0 })) == 0.5;
    if ((op->out->is_exact && !has_exact_inverse) || (!b->data && qp_ir_is_scalar(a, &number)))
        return NULL;
    qp_ir_value *inverse = op->code == QP_IR_DIV && b->readers == 1 && qp_ir_made_by(b, QP_IR_SQRT)
                               ? qp_ir_unary(ir, QP_IR_RSQRT, b->producer->in[0])
                               : qp_ir_binary(ir, op->code, qp_ir_scalar(ir, QP_FLOAT32, 1), b);
    return b->data ? with_constant(ir, op, QP_IR_MUL, inverse)
                   : qp_ir_binary(ir, QP_IR_MUL, a, inverse);
}

static qp_ir_value *square_by_multiplying(qp_ir *ir, qp_ir_op *op)
{
    double exponent;
    return qp_ir_is_scalar(op->in[1], &exponent) && exponent == 2 && op->in[1]->shape.rank == 0
               ? qp_ir_binary(ir, QP_IR_MUL, op->in[0], op->in[0])
               : NULL;
}

qp_ir_value *qp_pool_by_mean(qp_ir *ir, qp_ir_op *op)
{
    if (op->code != QP_IR_AVERAGE_POOL || !qp_ir_is_real(op->out))
        return NULL;
    const qp_ir_window *window = &op->params.window;
    const int64_t *sizes = op->in[0]->shape.dims;
    return !op->out->is_exact && qp_ir_is_unpadded(window) && window->size[0] == sizes[1] &&
                   window->size[1] == sizes[2]
               ? qp_ir_reduce(ir, QP_IR_MEAN, op->in[0], 1U << 1 | 1U << 2)
               : NULL;
}

/* select(c, 1, 0) > 0 is just c. Returns c if a comparison is of that kind, or else NULL. */
static qp_ir_value *condition_behind(const qp_ir_op *op)
{
    const qp_ir_op *choice = qp_ir_made_by(op->in[0], QP_IR_SELECT);
    double a, b, other;
    if (!choice || !qp_ir_is_scalar(choice->in[1], &a) || !qp_ir_is_scalar(choice->in[2], &b) ||
        !qp_ir_is_scalar(op->in[1], &other) ||
        !qp_shapes_equal(&choice->in[0]->shape, &op->out->shape))
        return NULL;
    qp_ir_formula *holds = qp_ir_info_of(op)->formula;
    return holds(a, other, 0) != 0 && holds(b, other, 0) == 0 ? choice->in[0] : NULL;
}

qp_ir_value *qp_simplify_arithmetic(qp_ir *ir, qp_ir_op *op)
{
    static qp_ir_rule *const rules_for_reals[QP_IR_COUNT] = {
        [QP_IR_ADD] = join_constants,
        [QP_IR_MUL] = join_constants,
        [QP_IR_SUB] = subtract_by_adding,
        [QP_IR_DIV] = divide_by_multiplying,
        [QP_IR_DIV_OR_ZERO] = divide_by_multiplying,
        [QP_IR_POW] = square_by_multiplying,
    };
    if (op->code == QP_IR_SELECT && is_uniform(op->in[0]))
        return qp_ir_broadcast(ir, op->in[*(const float *)op->in[0]->data != 0 ? 1 : 2],
                               &op->out->shape);
    if (qp_ir_has(op, QP_IR_IS_ELEMENTWISE)) {
        shrink_constants(ir, op);
        if (qp_ir_has(op, QP_IR_DECIDES))
            return condition_behind(op);
    }
    qp_ir_rule *rule = rules_for_reals[op->code];
    return rule && qp_ir_is_real(op->out) ? rule(ir, op) : NULL;
}
