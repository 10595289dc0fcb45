/* Makes qp_ir_table of the rows of op_table.h. It is the one file that knows all the families.
 *
 * The formulas of elementwise ops and reductions are here too. Their operands are a, b and c. */
#include "lib/ir/families/boxes.h"
#include "lib/ir/families/elementwise.h"
#include "lib/ir/families/images.h"
#include "lib/ir/families/layers.h"
#include "lib/ir/families/loops.h"
#include "lib/ir/families/movement.h"
#include "lib/ir/families/reductions.h"
#include "lib/ir/families/segments.h"
#include "lib/ir/families/variables.h"

#define FORMULA(name, expression)                                                                  \
    static double name(double a, double b, double c)                                               \
    {                                                                                              \
        (void)b, (void)c;                                                                          \
        return expression;                                                                         \
    }

FORMULA(same, a)
FORMULA(sum, a + b)
FORMULA(difference, a - b)
FORMULA(product, (a)*b)
FORMULA(quotient, a / b)
FORMULA(quotient_or_zero, b == 0 ? 0 : a / b)
FORMULA(floor_quotient, floorf((float)(a / b)))
FORMULA(floor_remainder, fmod(a, b) + (fmod(a, b) != 0 && (a < 0) != (b < 0) ? b : 0))
FORMULA(power, pow(a, b))
FORMULA(greater, a > b || isnan(a) ? a : b)
FORMULA(lesser, a < b || isnan(a) ? a : b)
FORMULA(choice, a != 0 ? b : c)
FORMULA(is_equal, a == b)
FORMULA(is_unequal, a != b)
FORMULA(is_less, a < b)
FORMULA(is_greater, a > b)
FORMULA(is_at_most, a <= b)
FORMULA(is_zero, a == 0)
FORMULA(both, a != 0 && b != 0)
FORMULA(either, a != 0 || b != 0)
FORMULA(leaky, a < 0 ? a * b : a)
FORMULA(logistic, 1 / (1 + exp(-a)))
FORMULA(hard_swish, fmin(fmax(a + 3, 0), 6) / 6 * a)
FORMULA(gelu, a / 2 * erfc(-a * M_SQRT1_2))
FORMULA(gelu_by_tanh, a / 2 * (1 + tanh(M_2_SQRTPI * M_SQRT1_2 * (a + 0.044715 * a * a * a))))
FORMULA(sign, (a > 0) - (a < 0))
FORMULA(inverse_root, 1 / sqrt(a))
FORMULA(of_tanh, tanh(a))
FORMULA(of_fabs, fabs(a))
FORMULA(of_sqrt, sqrt(a))
FORMULA(of_exp, exp(a))
FORMULA(of_expm1, expm1(a))
FORMULA(of_log1p, log1p(a))
FORMULA(of_log, log(a))
FORMULA(of_sin, sin(a))
FORMULA(of_cos, cos(a))
FORMULA(of_atan, atan(a))
FORMULA(of_erf, erf(a))
FORMULA(of_erfc, erfc(a))
FORMULA(of_floor, floor(a))
FORMULA(of_ceil, ceil(a))
FORMULA(of_rint, rint(a))

#define EXACT(name, expression)                                                                    \
    static int64_t name(int64_t a, int64_t b)                                                      \
    {                                                                                              \
        return (int64_t)(expression);                                                              \
    }

/* These wrap around, as TensorFlow's do, and none traps. */
EXACT(exact_sum, (uint64_t)a + b)
EXACT(exact_difference, (uint64_t)a - b)
EXACT(exact_product, (uint64_t)(a) * (b))
EXACT(exact_quotient, b == 0 || b == -1 ? exact_product(a, b) : a / b)
EXACT(exact_remainder, b == 0 || b == -1 ? 0 : a % b)
EXACT(rounds_up, exact_remainder(a, b) != 0 && (a < 0) != (b < 0))
EXACT(exact_floor_quotient, exact_quotient(a, b) - rounds_up(a, b))
EXACT(exact_floor_remainder, exact_remainder(a, b) + rounds_up(a, b) * b)

#define PRODUCTS(name, expression)                                                                 \
    static uint64_t name(const qp_ir_op *op)                                                       \
    {                                                                                              \
        return expression;                                                                         \
    }

PRODUCTS(layer_products, op->out->count / qp_ir_channels(op->out) * op->in[1]->count)
PRODUCTS(scattered_products, op->in[0]->count / qp_ir_channels(op->in[0]) * op->in[1]->count)
PRODUCTS(matrix_products, op->out->count *qp_ir_channels(op->in[0]))
PRODUCTS(lstm_products,
         QP_LSTM_GATES * op->out->count * (qp_ir_channels(op->in[0]) + qp_ir_channels(op->out)))

const qp_ir_info qp_ir_table[QP_IR_COUNT] = {
#define OP(id, text, rule, kernel, ...)                                                            \
    [QP_IR_##id] = { .name = (text),                                                               \
                     .shape = qp_ir_##rule##_shape,                                                \
                     .run = qp_ir_##kernel##_run,                                                  \
                     .traits = __VA_ARGS__ },
#include "lib/ir/op_table.h"
#undef OP
};

bool qp_ir_stops_after(const qp_ir_call *call, uint64_t steps, uint64_t *since_asked)
{
    enum { STEPS_PER_POLL = 1 << 20 };
    *since_asked += steps;
    if (*since_asked < STEPS_PER_POLL)
        return false;
    *since_asked = 0;
    return qp_must_stop(call->ctx);
}

uint64_t qp_ir_multiply_adds(const qp_ir_op *op)
{
    const qp_ir_info *info = qp_ir_info_of(op);
    return info->multiply_adds ? info->multiply_adds(op) * qp_ir_repeats(op->out) : 0;
}

uint64_t qp_ir_work(const qp_ir_op *op)
{
    /* In multiply-adds: what a call costs, and what an element or a weight costs to move. */
    enum { CALL = 2000, ELEMENT = 16, WEIGHT = 4 };
    if (qp_ir_has(op, QP_IR_ALIASES))
        return 0;
    uint64_t weights = qp_ir_has(op, QP_IR_IS_LAYER) ? op->in[1]->count : 0;
    uint64_t elements = (qp_ir_has(op, QP_IR_OUTLASTS_STEP) ? op->in[0] : op->out)->count;
    return qp_ir_multiply_adds(op) +
           qp_ir_repeats(op->out) * (CALL + ELEMENT * elements + WEIGHT * weights);
}
