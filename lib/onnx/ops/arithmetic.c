/* Elementwise ops of several operands, which broadcast. */
#include "lib/onnx/ops/families.h"

/* Variants. */
enum { SWAPPED = 1, AVERAGED = 1 };

static qp_view binary(qp_onnx_call *c)
{
    bool swaps = c->row->variant == SWAPPED;
    return qp_view_binary(c->ir, c->row->code, qp_onnx_in(c, swaps), qp_onnx_in(c, !swaps));
}

static qp_view of_all(qp_onnx_call *c)
{
    qp_view y = qp_onnx_in(c, 0);
    for (size_t slot = 1; slot < c->operands.count; slot++)
        y = qp_view_binary(c->ir, c->row->code, y, qp_onnx_in(c, slot));
    return c->row->variant == AVERAGED
               ? qp_view_with_number(c->ir, QP_IR_DIV, y, (double)c->operands.count)
               : y;
}

/* The exponent may have any type, and the result has that of the base. */
static qp_view power(qp_onnx_call *c)
{
    qp_view base = qp_onnx_in(c, 0), exponent = qp_onnx_in(c, 1);
    qp_dtype own = base.value->dtype, common = qp_ir_is_real(exponent.value) ? QP_FLOAT32 : own;
    base.value = qp_ir_cast(c->ir, base.value, common);
    exponent.value = qp_ir_cast(c->ir, exponent.value, common);
    qp_view y = qp_view_binary(c->ir, QP_IR_POW, base, exponent);
    y.value = qp_ir_cast(c->ir, y.value, own);
    return y;
}

/* With `fmod`, the result has the sign of the dividend. */
static qp_view modulo(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view a = qp_onnx_in(c, 0), b = qp_onnx_in(c, 1);
    if (!qp_onnx_int(c, "fmod", 0))
        return qp_view_binary(ir, QP_IR_FLOOR_MOD, a, b);
    qp_view dividend = qp_view_unary(ir, QP_IR_ABS, a);
    qp_view magnitude =
        qp_view_binary(ir, QP_IR_FLOOR_MOD, dividend, qp_view_unary(ir, QP_IR_ABS, b));
    return qp_view_binary(ir, QP_IR_MUL, magnitude, qp_view_unary(ir, QP_IR_SIGN, a));
}

/* As max(x, 0) + slope * min(x, 0). The simplifier makes a PReLU of it where the slopes allow. */
static qp_view prelu(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in(c, 0);
    qp_view tail = qp_view_binary(ir, QP_IR_MUL, qp_view_with_number(ir, QP_IR_MINIMUM, x, 0),
                                  qp_onnx_in(c, 1));
    return qp_view_binary(ir, QP_IR_ADD, qp_view_with_number(ir, QP_IR_MAXIMUM, x, 0), tail);
}

static qp_view where(qp_onnx_call *c)
{
    return qp_view_select(c->ir, qp_onnx_in(c, 0), qp_onnx_in(c, 1), qp_onnx_in(c, 2));
}

#define ROW(name, function, op, kind)                                                              \
    {                                                                                              \
        name, function, QP_ONNX_KEEPS_AXES, op, kind, NULL                                         \
    }

const qp_onnx_row qp_onnx_arithmetic_rows[] = {
    ROW("Add", binary, QP_IR_ADD, 0),
    ROW("Sub", binary, QP_IR_SUB, 0),
    ROW("Mul", binary, QP_IR_MUL, 0),
    ROW("Div", binary, QP_IR_DIV, 0),
    ROW("Equal", binary, QP_IR_EQUAL, 0),
    ROW("Less", binary, QP_IR_LESS, 0),
    ROW("LessOrEqual", binary, QP_IR_LESS_EQUAL, 0),
    ROW("Greater", binary, QP_IR_LESS, SWAPPED),
    ROW("GreaterOrEqual", binary, QP_IR_LESS_EQUAL, SWAPPED),
    ROW("And", binary, QP_IR_AND, 0),
    ROW("Or", binary, QP_IR_OR, 0),
    ROW("Xor", binary, QP_IR_NOT_EQUAL, 0),
    ROW("Sum", of_all, QP_IR_ADD, 0),
    ROW("Mean", of_all, QP_IR_ADD, AVERAGED),
    ROW("Max", of_all, QP_IR_MAXIMUM, 0),
    ROW("Min", of_all, QP_IR_MINIMUM, 0),
    ROW("Pow", power, 0, 0),
    ROW("Mod", modulo, 0, 0),
    ROW("PRelu", prelu, 0, 0),
    ROW("Where", where, 0, 0),
    { 0 },
};
