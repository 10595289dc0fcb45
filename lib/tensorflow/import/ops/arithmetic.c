/* Elementwise ops. Those that the IR lacks are written as their formulas. */
#include "lib/tensorflow/import/ops/families.h"

#include "lib/ir/compose/formulas.h"

/* Variants. */
enum { SWAPPED = 1, MAY_CHOOSE_ROWS = 1 };

static qp_ir_value *unary(qp_translator *t)
{
    return qp_ir_unary(t->ir, t->row->code, qp_in(t, 0));
}

static qp_ir_value *binary(qp_translator *t)
{
    bool swaps = t->row->variant == SWAPPED;
    return qp_ir_binary(t->ir, t->row->code, qp_in(t, swaps), qp_in(t, !swaps));
}

/* min(max(n, c), c) is the constant c. tf.math.bincount computes its result's size in that way. */
static qp_ir_value *minimum(qp_translator *t)
{
    qp_ir_value *y = binary(t);
    const qp_ir_op *lowered = qp_ir_made_by(y, QP_IR_MINIMUM);
    const qp_ir_op *raised = lowered ? qp_ir_made_by(lowered->in[0], QP_IR_MAXIMUM) : NULL;
    double least, most;
    bool is_settled = raised && qp_ir_is_integer(y) && qp_ir_is_scalar(raised->in[1], &least) &&
                      qp_ir_is_scalar(lowered->in[1], &most) && least >= most;
    return is_settled ? qp_ir_broadcast(t->ir, lowered->in[1], &y->shape) : y;
}

static qp_ir_value *add_all(qp_translator *t)
{
    qp_ir_value *sum = qp_in(t, 0);
    for (size_t slot = 1; slot < t->operands.count; slot++)
        sum = qp_ir_binary(t->ir, QP_IR_ADD, sum, qp_in(t, slot));
    return sum;
}

static qp_ir_value *bias_add(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0), *bias = qp_in(t, 1);
    while (qp_is_channels_first(t) && bias->shape.rank < x->shape.rank - 1)
        bias = qp_ir_insert_axis(t->ir, bias, bias->shape.rank);
    return qp_ir_binary(t->ir, QP_IR_ADD, x, bias);
}

static qp_ir_value *negate(qp_translator *t)
{
    return qp_ir_with_number(t->ir, QP_IR_MUL, qp_in(t, 0), -1);
}

static qp_ir_value *with_itself(qp_translator *t)
{
    return qp_ir_binary(t->ir, t->row->code, qp_in(t, 0), qp_in(t, 0));
}

static qp_ir_value *reciprocal(qp_translator *t)
{
    return qp_ir_with_number_first(t->ir, QP_IR_DIV, 1, qp_in(t, 0));
}

static qp_ir_value *squared_difference(qp_translator *t)
{
    qp_ir_value *difference = qp_ir_binary(t->ir, QP_IR_SUB, qp_in(t, 0), qp_in(t, 1));
    return qp_ir_binary(t->ir, QP_IR_MUL, difference, difference);
}

/* The variant is the upper bound, if there is one. */
static qp_ir_value *relu(qp_translator *t)
{
    float high = t->row->variant ? (float)t->row->variant : INFINITY;
    return qp_ir_clamp(t->ir, qp_in(t, 0), (qp_interval){ 0, high });
}

static qp_ir_value *leaky_relu(qp_translator *t)
{
    return qp_ir_with_number(t->ir, QP_IR_LEAKY_RELU, qp_in(t, 0),
                             qp_attr_float(t->node, "alpha", 0.2F));
}

static qp_ir_value *clip(qp_translator *t)
{
    qp_ir_value *capped = qp_ir_binary(t->ir, QP_IR_MINIMUM, qp_in(t, 0), qp_in(t, 2));
    return qp_ir_binary(t->ir, QP_IR_MAXIMUM, capped, qp_in(t, 1));
}

static qp_ir_value *tangent(qp_translator *t)
{
    return qp_ir_tan(t->ir, qp_in(t, 0));
}

static qp_ir_value *elu(qp_translator *t)
{
    return qp_ir_elu(t->ir, qp_in(t, 0), 1);
}

static qp_ir_value *selu(qp_translator *t)
{
    return qp_ir_with_number(t->ir, QP_IR_MUL, qp_ir_elu(t->ir, qp_in(t, 0), 1.6732632423543772),
                             1.0507009873554805);
}

static qp_ir_value *softplus(qp_translator *t)
{
    return qp_ir_softplus(t->ir, qp_in(t, 0));
}

static qp_ir_value *softsign(qp_translator *t)
{
    return qp_ir_softsign(t->ir, qp_in(t, 0));
}

static qp_ir_value *against_infinity(qp_translator *t)
{
    return qp_ir_with_number(t->ir, t->row->code, qp_ir_unary(t->ir, QP_IR_ABS, qp_in(t, 0)),
                             INFINITY);
}

static qp_ir_value *cast(qp_translator *t)
{
    return qp_ir_convert_type(t->ir, qp_in(t, 0), qp_attr_type(t->node, "DstT", QP_NO_TYPE));
}

/* Only sign_bit can read the result. */
static qp_ir_value *bitcast(qp_translator *t)
{
    qp_ir_require(t->ir,
                  qp_attr_type(t->node, "T", QP_NO_TYPE) == QP_FLOAT32 &&
                      qp_attr_type(t->node, "type", QP_NO_TYPE) == QP_INT32,
                  "only a Bitcast from float32 to int32 is supported");
    qp_push(t->ir->ctx, &t->results, (qp_operand){ .bitcast_from = qp_in(t, 0) });
    return NULL;
}

/* Keras' argmax reads sign bits, to rank -0 below 0. A quantized model has only one zero. */
static qp_ir_value *sign_bit(qp_translator *t)
{
    qp_ir_value *x = t->operands.count ? t->operands.items[0].bitcast_from : NULL;
    qp_ir_require(t->ir, x && qp_in_integer(t, 1) == INT32_MIN,
                  "it is supported only for taking the sign bit of a float");
    return qp_ir_select(t->ir, qp_ir_with_number(t->ir, QP_IR_LESS, x, 0), qp_in(t, 1),
                        qp_ir_scalar(t->ir, QP_INT32, 0));
}

/* The condition of Select, unlike that of SelectV2, may be a vector, which chooses rows. */
static qp_ir_value *select_values(qp_translator *t)
{
    qp_ir_value *condition = qp_in(t, 0), *a = qp_in(t, 1);
    bool chooses_rows = t->row->variant == MAY_CHOOSE_ROWS && condition->shape.rank == 1;
    while (chooses_rows && condition->shape.rank < a->shape.rank)
        condition = qp_ir_insert_axis(t->ir, condition, 1);
    return qp_ir_select(t->ir, condition, a, qp_in(t, 2));
}

const qp_translation qp_arithmetic_translations[] = {
    { "Add", binary, QP_IR_ADD, 0 },
    { "AddV2", binary, QP_IR_ADD, 0 },
    { "AddN", add_all, 0, 0 },
    { "BiasAdd", bias_add, 0, 0 },
    { "BiasAddV1", bias_add, 0, 0 },
    { "Sub", binary, QP_IR_SUB, 0 },
    { "Mul", binary, QP_IR_MUL, 0 },
    { "Neg", negate, 0, 0 },
    { "Square", with_itself, QP_IR_MUL, 0 },
    { "SquaredDifference", squared_difference, 0, 0 },
    { "RealDiv", binary, QP_IR_DIV, 0 },
    { "Div", binary, QP_IR_DIV, 0 },
    { "DivNoNan", binary, QP_IR_DIV_OR_ZERO, 0 },
    { "Reciprocal", reciprocal, 0, 0 },
    { "Inv", reciprocal, 0, 0 },
    { "FloorDiv", binary, QP_IR_FLOOR_DIV, 0 },
    { "FloorMod", binary, QP_IR_FLOOR_MOD, 0 },
    { "Pow", binary, QP_IR_POW, 0 },
    { "Maximum", binary, QP_IR_MAXIMUM, 0 },
    { "Minimum", minimum, QP_IR_MINIMUM, 0 },
    { "ClipByValue", clip, 0, 0 },
    { "Equal", binary, QP_IR_EQUAL, 0 },
    { "NotEqual", binary, QP_IR_NOT_EQUAL, 0 },
    { "Less", binary, QP_IR_LESS, 0 },
    { "LessEqual", binary, QP_IR_LESS_EQUAL, 0 },
    { "Greater", binary, QP_IR_LESS, SWAPPED },
    { "GreaterEqual", binary, QP_IR_LESS_EQUAL, SWAPPED },
    { "IsNan", with_itself, QP_IR_NOT_EQUAL, 0 },
    { "IsInf", against_infinity, QP_IR_EQUAL, 0 },
    { "IsFinite", against_infinity, QP_IR_LESS, 0 },
    { "LogicalAnd", binary, QP_IR_AND, 0 },
    { "LogicalOr", binary, QP_IR_OR, 0 },
    { "LogicalNot", unary, QP_IR_NOT, 0 },
    { "Select", select_values, 0, MAY_CHOOSE_ROWS },
    { "SelectV2", select_values, 0, 0 },
    { "Cast", cast, 0, 0 },
    { "Bitcast", bitcast, 0, 0 },
    { "BitwiseAnd", sign_bit, 0, 0 },
    { "Relu", relu, 0, 0 },
    { "Relu6", relu, 0, 6 },
    { "LeakyRelu", leaky_relu, 0, 0 },
    { "Elu", elu, 0, 0 },
    { "Selu", selu, 0, 0 },
    { "Softplus", softplus, 0, 0 },
    { "Softsign", softsign, 0, 0 },
    { "Sigmoid", unary, QP_IR_LOGISTIC, 0 },
    { "Tanh", unary, QP_IR_TANH, 0 },
    { "Abs", unary, QP_IR_ABS, 0 },
    { "Sign", unary, QP_IR_SIGN, 0 },
    { "Sqrt", unary, QP_IR_SQRT, 0 },
    { "Rsqrt", unary, QP_IR_RSQRT, 0 },
    { "Exp", unary, QP_IR_EXP, 0 },
    { "Expm1", unary, QP_IR_EXPM1, 0 },
    { "Log", unary, QP_IR_LOG, 0 },
    { "Log1p", unary, QP_IR_LOG1P, 0 },
    { "Sin", unary, QP_IR_SIN, 0 },
    { "Cos", unary, QP_IR_COS, 0 },
    { "Tan", tangent, 0, 0 },
    { "Atan", unary, QP_IR_ATAN, 0 },
    { "Erf", unary, QP_IR_ERF, 0 },
    { "Erfc", unary, QP_IR_ERFC, 0 },
    { "Floor", unary, QP_IR_FLOOR, 0 },
    { "Ceil", unary, QP_IR_CEIL, 0 },
    { "Round", unary, QP_IR_ROUND, 0 },
    { "Rint", unary, QP_IR_ROUND, 0 },
    { 0 },
};
