/* Operators that compute with the elements of tensors. */
#include "lib/tflite/read/operators/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/formulas.h"
#include "lib/ir/compose/signals/angles.h"
#include "lib/ir/compose/sizes.h"

enum { SWAPPED = 1, CHOOSES_ROWS = 1 }; /* variants */

/* Elementwise operators */

static qp_ir_value *same(qp_lite_call *c)
{
    return qp_lite_in(c, 0);
}

static qp_ir_value *unary(qp_lite_call *c)
{
    return qp_ir_unary(c->ir, c->code, qp_lite_in(c, 0));
}

static qp_ir_value *binary(qp_lite_call *c)
{
    qp_ir_value *a = qp_lite_in(c, 0), *b = qp_lite_in(c, 1);
    return c->variant == SWAPPED ? qp_ir_binary(c->ir, c->code, b, a)
                                 : qp_ir_binary(c->ir, c->code, a, b);
}

static qp_ir_value *add_all(qp_lite_call *c)
{
    qp_ir_value *sum = qp_lite_in(c, 0);
    for (size_t slot = 1; slot < c->node->inputs.count; slot++)
        sum = qp_ir_binary(c->ir, QP_IR_ADD, sum, qp_lite_in(c, slot));
    return sum;
}

static qp_ir_value *negate(qp_lite_call *c)
{
    return qp_ir_with_number(c->ir, QP_IR_MUL, qp_lite_in(c, 0), -1);
}

/* Of its operand, or of the difference of the two. */
static qp_ir_value *square(qp_lite_call *c)
{
    qp_ir_value *x = c->code ? binary(c) : qp_lite_in(c, 0);
    return qp_ir_binary(c->ir, QP_IR_MUL, x, x);
}

/* The variant is the upper bound, if there is one. A negative one is the lower bound too. */
static qp_ir_value *relu(qp_lite_call *c)
{
    float bound = (float)c->variant;
    return qp_ir_clamp(c->ir, qp_lite_in(c, 0),
                       (qp_interval){ fminf(bound, 0), c->variant ? fabsf(bound) : INFINITY });
}

static qp_ir_value *leaky_relu(qp_lite_call *c)
{
    return qp_ir_with_number(c->ir, QP_IR_LEAKY_RELU, qp_lite_in(c, 0),
                             qp_lite_real_option(c, QP_FIELD_SLOPE));
}

/* Simplifying makes it one op again, where its slopes allow that. */
static qp_ir_value *prelu(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0), *below = qp_ir_with_number(c->ir, QP_IR_MINIMUM, x, 0);
    below = qp_ir_binary(c->ir, QP_IR_MUL, below, qp_lite_in(c, 1));
    return qp_ir_binary(c->ir, QP_IR_ADD, qp_ir_with_number(c->ir, QP_IR_MAXIMUM, x, 0), below);
}

static qp_ir_value *elu(qp_lite_call *c)
{
    return qp_ir_elu(c->ir, qp_lite_in(c, 0), 1);
}

static qp_ir_value *gelu(qp_lite_call *c)
{
    return qp_ir_unary(c->ir, qp_lite_flag(c, QP_FIELD_BY_TANH) ? QP_IR_GELU_BY_TANH : QP_IR_GELU,
                       qp_lite_in(c, 0));
}

static qp_ir_value *angle_of_point(qp_lite_call *c)
{
    return qp_ir_atan2(c->ir, qp_lite_in(c, 0), qp_lite_in(c, 1));
}

static qp_ir_value *cast(qp_lite_call *c)
{
    return qp_ir_convert_type(c->ir, qp_lite_in(c, 0), qp_lite_result_type(c, 0));
}

static qp_ir_value *select_values(qp_lite_call *c)
{
    qp_ir_value *condition = qp_lite_in(c, 0), *a = qp_lite_in(c, 1);
    bool chooses_rows = c->variant == CHOOSES_ROWS && condition->shape.rank == 1;
    while (chooses_rows && condition->shape.rank < a->shape.rank)
        condition = qp_ir_insert_axis(c->ir, condition, 1);
    return qp_ir_select(c->ir, condition, a, qp_lite_in(c, 2));
}

/* Reductions and normalizations */

static qp_ir_value *reduce(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    uint32_t axes = qp_ir_read_axes(c->ir, qp_lite_in(c, 1), x->shape.rank);
    qp_ir_value *y = qp_ir_reduce(c->ir, c->code, x, axes);
    return qp_lite_flag(c, QP_FIELD_KEEPS_REDUCED) ? y : qp_ir_remove_axes(c->ir, y, axes);
}

static qp_ir_value *arg(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    qp_dtype dtype = qp_tflite_dtype((uint64_t)qp_lite_option(c, QP_FIELD_RESULT_TYPE));
    qp_ir_require(c->ir, dtype == QP_INT32 || dtype == QP_INT64,
                  "its option output_type is neither int32 nor int64");
    qp_ir_draft draft = { c->code, QP_IR_IN(x), .dtype = dtype };
    draft.params.axis = qp_lite_axis_at(c, 1, x->shape.rank);
    return qp_ir_add(c->ir, &draft);
}

static qp_ir_value *top_k(qp_lite_call *c)
{
    qp_ir_value *values = qp_ir_top_k(c->ir, qp_lite_in(c, 0), qp_lite_integer_at(c, 1));
    qp_push(c->ir->ctx, &c->results, values);
    qp_push(c->ir->ctx, &c->results,
            qp_ir_cast(c->ir, values->next_result, qp_lite_result_type(c, 1)));
    return NULL;
}

static qp_ir_value *cumsum(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    return qp_ir_cumsum(c->ir, x, qp_lite_axis_at(c, 1, x->shape.rank),
                        qp_lite_flag(c, QP_FIELD_REVERSE), qp_lite_flag(c, QP_FIELD_EXCLUSIVE));
}

static qp_ir_value *softmax(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    float beta = qp_lite_real_option(c, QP_FIELD_BETA);
    return qp_ir_unary(c->ir, QP_IR_SOFTMAX,
                       beta == 1 ? x : qp_ir_with_number(c->ir, QP_IR_MUL, x, beta));
}

/* As its formula, since simplifying decides whether the file may have the operator. */
static qp_ir_value *l2_normalize(qp_lite_call *c)
{
    qp_ir *ir = c->ir;
    qp_ir_value *x = qp_lite_in(c, 0);
    qp_ir_value *sum = qp_ir_reduce(ir, QP_IR_SUM, qp_ir_binary(ir, QP_IR_MUL, x, x),
                                    1U << qp_ir_resolve_axis(ir, -1, x->shape.rank));
    return qp_ir_binary(
        ir, QP_IR_MUL, x,
        qp_ir_unary(ir, QP_IR_RSQRT, qp_ir_with_number(ir, QP_IR_MAXIMUM, sum, 1e-12)));
}

static qp_ir_value *local_response_norm(qp_lite_call *c)
{
    int64_t radius = qp_lite_option(c, QP_FIELD_RADIUS);
    return qp_ir_local_response_norm(
        c->ir, qp_lite_in(c, 0), radius, radius, qp_lite_real_option(c, QP_FIELD_BIAS),
        qp_lite_real_option(c, QP_FIELD_SLOPE), qp_lite_real_option(c, QP_FIELD_BETA));
}

const qp_lite_row qp_lite_arithmetic_rows[] = {
    ROW("DEQUANTIZE,DENSIFY", same),
    ROW("LOGISTIC,TANH,HARD_SWISH,ABS,SIGN,SQRT,RSQRT,EXP,LOG,SIN,COS,FLOOR", unary),
    ROW("LOGICAL_NOT,LOG_SOFTMAX", unary),
    ROW("CEIL", unary, QP_IR_CEIL),
    ROW("ROUND", unary, QP_IR_ROUND),
    ROW("ADD,SUB,MUL,DIV,FLOOR_DIV,FLOOR_MOD,POW,MAXIMUM,MINIMUM,GATHER_ND", binary),
    ROW("EQUAL,NOT_EQUAL,LESS,LESS_EQUAL,LOGICAL_AND,LOGICAL_OR", binary),
    ROW("GREATER", binary, QP_IR_LESS, SWAPPED),
    ROW("GREATER_EQUAL", binary, QP_IR_LESS_EQUAL, SWAPPED),
    ROW("ADD_N", add_all),
    ROW("NEG", negate),
    ROW("SQUARE", square),
    ROW("SQUARED_DIFFERENCE", square, QP_IR_SUB),
    ROW("RELU", relu),
    ROW("RELU6", relu, .variant = 6),
    ROW("RELU_0_TO_1", relu, .variant = 1),
    ROW("RELU_N1_TO_1", relu, .variant = -1),
    ROW("LEAKY_RELU", leaky_relu),
    ROW("PRELU", prelu),
    ROW("ELU", elu),
    ROW("GELU", gelu),
    ROW("ATAN2", angle_of_point),
    ROW("CAST", cast),
    ROW("SELECT", select_values, .variant = CHOOSES_ROWS),
    ROW("SELECT_V2", select_values),

    ROW("SUM,MEAN,REDUCE_PROD,REDUCE_MAX,REDUCE_MIN,REDUCE_ANY,REDUCE_ALL", reduce),
    ROW("ARG_MAX,ARG_MIN", arg),
    ROW("TOPK_V2", top_k),
    ROW("CUMSUM", cumsum),
    ROW("SOFTMAX", softmax),
    ROW("L2_NORMALIZATION", l2_normalize),
    ROW("LOCAL_RESPONSE_NORMALIZATION", local_response_norm),
    { 0 },
};
