/* Functions of one value. They work on a tensor as it lies. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/formulas.h"
#include "lib/ir/compose/signals/angles.h"

#include <float.h>

typedef qp_ir_value *formula(qp_onnx_call *c, qp_ir *ir, qp_ir_value *x);

static qp_view apply(qp_onnx_call *c, formula *f)
{
    qp_view x = qp_onnx_in(c, 0);
    x.value = f(c, c->ir, x.value);
    return x;
}

/* Defines a translation by its formula, in which `ir` is the IR and `x` the operand. */
#define FUNCTION(name)                                                                             \
    static formula name##_of;                                                                      \
    static qp_view name(qp_onnx_call *c)                                                           \
    {                                                                                              \
        return apply(c, name##_of);                                                                \
    }                                                                                              \
    static qp_ir_value *name##_of(__attribute__((unused)) qp_onnx_call *c, qp_ir *ir,              \
                                  qp_ir_value *x)

static qp_ir_value *times(qp_ir *ir, qp_ir_value *x, double factor)
{
    return factor == 1 ? x : qp_ir_with_number(ir, QP_IR_MUL, x, factor);
}

FUNCTION(unary)
{
    return qp_ir_unary(ir, c->row->code, x);
}

FUNCTION(negate)
{
    return times(ir, x, -1);
}

FUNCTION(reciprocal)
{
    return qp_ir_with_number_first(ir, QP_IR_DIV, 1, x);
}

FUNCTION(tangent)
{
    return qp_ir_tan(ir, x);
}

FUNCTION(of_angles)
{
    return qp_ir_angle_function(ir, (qp_angle_function)c->row->variant, x);
}

FUNCTION(is_nan)
{
    return qp_ir_binary(ir, QP_IR_NOT_EQUAL, x, x);
}

FUNCTION(is_infinite)
{
    bool above = qp_onnx_int(c, "detect_positive", 1), below = qp_onnx_int(c, "detect_negative", 1);
    qp_onnx_require_of(c, "detect_positive", above || below);
    return qp_ir_with_number(ir, QP_IR_EQUAL, above && below ? qp_ir_unary(ir, QP_IR_ABS, x) : x,
                             above ? INFINITY : -INFINITY);
}

FUNCTION(relu)
{
    return qp_ir_clamp(ir, x, (qp_interval){ 0, INFINITY });
}

FUNCTION(leaky_relu)
{
    return qp_ir_with_number(ir, QP_IR_LEAKY_RELU, x, qp_onnx_float(c, "alpha", 0.01F));
}

FUNCTION(thresholded_relu)
{
    qp_ir_value *passes = qp_ir_with_number_first(ir, QP_IR_LESS, qp_onnx_float(c, "alpha", 1), x);
    return qp_ir_select(ir, passes, x, qp_ir_scalar(ir, x->dtype, 0));
}

FUNCTION(shrink)
{
    float bias = qp_onnx_float(c, "bias", 0), threshold = qp_onnx_float(c, "lambd", 0.5F);
    qp_onnx_require_of(c, "lambd", threshold >= 0);
    qp_ir_value *passes =
        qp_ir_with_number_first(ir, QP_IR_LESS, threshold, qp_ir_unary(ir, QP_IR_ABS, x));
    qp_ir_value *shrunk =
        qp_ir_binary(ir, QP_IR_SUB, x, times(ir, qp_ir_unary(ir, QP_IR_SIGN, x), bias));
    return qp_ir_select(ir, passes, shrunk, qp_ir_scalar(ir, x->dtype, 0));
}

FUNCTION(elu)
{
    return qp_ir_elu(ir, x, qp_onnx_float(c, "alpha", 1));
}

FUNCTION(selu)
{
    qp_ir_value *y = qp_ir_elu(ir, x, qp_onnx_float(c, "alpha", 1.67326319F));
    return times(ir, y, qp_onnx_float(c, "gamma", 1.05070102F));
}

FUNCTION(celu)
{
    double alpha = qp_onnx_float(c, "alpha", 1);
    qp_onnx_require_of(c, "alpha", alpha > 0);
    return times(ir, qp_ir_elu(ir, times(ir, x, 1 / alpha), 1), alpha);
}

FUNCTION(softplus)
{
    return qp_ir_softplus(ir, x);
}

FUNCTION(softsign)
{
    return qp_ir_softsign(ir, x);
}

FUNCTION(mish)
{
    return qp_ir_binary(ir, QP_IR_MUL, x, qp_ir_unary(ir, QP_IR_TANH, qp_ir_softplus(ir, x)));
}

FUNCTION(swish)
{
    qp_ir_value *gate = qp_ir_unary(ir, QP_IR_LOGISTIC, times(ir, x, qp_onnx_float(c, "alpha", 1)));
    return qp_ir_binary(ir, QP_IR_MUL, x, gate);
}

FUNCTION(gelu)
{
    return qp_ir_unary(
        ir, qp_onnx_choice(c, "approximate", "none tanh") ? QP_IR_GELU_BY_TANH : QP_IR_GELU, x);
}

/* As relu6(6 * alpha * x + 6 * beta) / 6, of which a layer before it takes in all but the division.
 */
FUNCTION(hard_sigmoid)
{
    x = times(ir, x, 6 * qp_onnx_float(c, "alpha", 0.2F));
    x = qp_ir_with_number(ir, QP_IR_ADD, x, 6 * qp_onnx_float(c, "beta", 0.5F));
    return times(ir, qp_ir_clamp(ir, x, (qp_interval){ 0, 6 }), 1.0 / 6);
}

/* Exporters write the largest float for a side that has no bound. */
static qp_ir_value *bounded(qp_onnx_call *c, qp_ir_code code, qp_ir_value *x, const char *name,
                            size_t slot)
{
    double none = code == QP_IR_MAXIMUM ? -FLT_MAX : FLT_MAX, number = 0;
    qp_ir_value *bound = qp_onnx_has(c, slot)
                             ? qp_ir_reshape(c->ir, qp_onnx_in(c, slot).value, &QP_SCALAR_SHAPE)
                             : qp_ir_scalar(c->ir, QP_FLOAT32, qp_onnx_float(c, name, (float)none));
    return qp_ir_is_scalar(bound, &number) && number / none >= 1
               ? x
               : qp_ir_binary(c->ir, code, x, bound);
}

FUNCTION(clip)
{
    (void)ir;
    return bounded(c, QP_IR_MINIMUM, bounded(c, QP_IR_MAXIMUM, x, "min", 1), "max", 2);
}

FUNCTION(cast)
{
    qp_onnx_type type = qp_onnx_type_of(qp_onnx_int(c, "to", 0));
    return qp_ir_convert_type(ir, x, type.bits ? QP_NO_TYPE : type.dtype);
}

FUNCTION(cast_like)
{
    const qp_ir_value *like = qp_onnx_in(c, 1).value;
    return qp_ir_convert_type(
        ir, x, qp_ir_is_integer(like) && like->trained_bits ? QP_NO_TYPE : like->dtype);
}

/* Outside training it passes everything, and its mask is all true. */
static qp_view dropout(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    qp_onnx_operand(c, 1);
    bool trains = qp_onnx_has(c, 2) && qp_onnx_number(c, 2) != 0;
    qp_ir_require(c->ir, !trains || (qp_onnx_has(c, 1) && qp_onnx_number(c, 1) == 0),
                  "it draws random numbers, as dropout does in training. Call model.eval() before "
                  "the export");
    qp_onnx_give(c, x);
    if (c->node->outputs.count > 1)
        qp_onnx_give(c,
                     qp_view_expand(c->ir, qp_view_of(qp_ir_scalar(c->ir, QP_BOOL, 1)), &x.shape));
    return QP_ONNX_GIVEN;
}

#define ROW(name, function, ...)                                                                   \
    {                                                                                              \
        name, function, .traits = QP_ONNX_KEEPS_AXES, __VA_ARGS__                                  \
    }

const qp_onnx_row qp_onnx_activation_rows[] = {
    ROW("Abs", unary, .code = QP_IR_ABS),
    ROW("Atan", unary, .code = QP_IR_ATAN),
    ROW("Ceil", unary, .code = QP_IR_CEIL),
    ROW("Cos", unary, .code = QP_IR_COS),
    ROW("Erf", unary, .code = QP_IR_ERF),
    ROW("Exp", unary, .code = QP_IR_EXP),
    ROW("Floor", unary, .code = QP_IR_FLOOR),
    ROW("HardSwish", unary, .code = QP_IR_HARD_SWISH),
    ROW("Log", unary, .code = QP_IR_LOG),
    ROW("Not", unary, .code = QP_IR_NOT),
    ROW("Round", unary, .code = QP_IR_ROUND),
    ROW("Sigmoid", unary, .code = QP_IR_LOGISTIC),
    ROW("Sign", unary, .code = QP_IR_SIGN),
    ROW("Sin", unary, .code = QP_IR_SIN),
    ROW("Sqrt", unary, .code = QP_IR_SQRT),
    ROW("Tanh", unary, .code = QP_IR_TANH),
    ROW("Neg", negate, ),
    ROW("Reciprocal", reciprocal, ),
    ROW("Tan", tangent, ),
    ROW("Expm1", unary, .code = QP_IR_EXPM1),
    ROW("Log1p", unary, .code = QP_IR_LOG1P),
    ROW("Asin", of_angles, .variant = QP_ASIN),
    ROW("Acos", of_angles, .variant = QP_ACOS),
    ROW("Sinh", of_angles, .variant = QP_SINH),
    ROW("Cosh", of_angles, .variant = QP_COSH),
    ROW("Asinh", of_angles, .variant = QP_ASINH),
    ROW("Acosh", of_angles, .variant = QP_ACOSH),
    ROW("Atanh", of_angles, .variant = QP_ATANH),
    ROW("IsNaN", is_nan, ),
    ROW("IsInf", is_infinite, ),
    ROW("Relu", relu, ),
    ROW("LeakyRelu", leaky_relu, ),
    ROW("ThresholdedRelu", thresholded_relu, ),
    ROW("Shrink", shrink, ),
    ROW("Elu", elu, ),
    ROW("Selu", selu, ),
    ROW("Celu", celu, ),
    ROW("Softplus", softplus, ),
    ROW("Softsign", softsign, ),
    ROW("Mish", mish, ),
    ROW("Swish", swish, ),
    ROW("Gelu", gelu, ),
    ROW("HardSigmoid", hard_sigmoid, ),
    ROW("Clip", clip, ),
    /* These two attributes are for 8-bit floats, which are refused. */
    ROW("Cast", cast, .harmless = "saturate round_mode"),
    ROW("CastLike", cast_like, .harmless = "saturate round_mode"),
    ROW("Dropout", dropout, .harmless = "ratio seed"),
    { 0 },
};
