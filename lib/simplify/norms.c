#include "lib/simplify/norms.h"

#include "lib/ir/region.h"

static bool is_sum_of_squares(const qp_ir_value *sum, const qp_ir_value *x)
{
    const qp_ir_op *reduction = qp_ir_made_by(sum, QP_IR_SUM);
    const qp_ir_op *square = reduction ? qp_ir_made_by(reduction->in[0], QP_IR_MUL) : NULL;
    return square && square->in[0] == x && square->in[1] == x &&
           reduction->params.axes == 1U << (x->shape.rank - 1);
}

/* max(sum, least) ^ exponent */
typedef struct power {
    double least, exponent;
} power;

/* Takes an op into a power. False if the result is none. */
static bool extend_power(power *p, const qp_ir_op *op)
{
    static const double exponents[QP_IR_COUNT] = { [QP_IR_SQRT] = 0.5, [QP_IR_RSQRT] = -0.5 };
    double number = NAN;
    qp_ir_is_scalar(op->in[op->in[0]->data ? 0 : op->in_count - 1], &number);
    double exponent = op->code == QP_IR_DIV   ? (op->in[0]->data && number == 1 ? -1 : NAN)
                      : op->code == QP_IR_POW ? (op->in[0]->data ? NAN : number)
                                              : exponents[op->code];
    if (exponent != 0) {
        p->exponent *= exponent;
        return isfinite(exponent);
    }
    /* Else it must be a clip that bounds the sum from below only. */
    qp_ir_formula *clip = qp_ir_info_of(op)->formula;
    if (!qp_ir_has(op, QP_IR_COPIES) || op->in_count != 2 || !clip || isnan(number))
        return false;
    double low = clip(0, number, 0), high = clip(INFINITY, number, 0);
    p->least = fmax(p->least, pow(p->exponent > 0 ? low : high, 1 / p->exponent));
    return p->exponent > 0 ? high == INFINITY : low == 0;
}

/* If `factor` is 1 / max(|x|, epsilon): that epsilon, and the ops in `region`. Else NaN. */
static double find_epsilon(const qp_ir_value *factor, const qp_ir_value *x, qp_region *region)
{
    while (factor->producer && qp_region_grow(region, factor->producer)) {
        if (!is_sum_of_squares(region->input, x))
            continue;
        power p = { 0, 1 };
        for (size_t i = region->count; i-- > 0;)
            if (!extend_power(&p, region->ops[i]))
                return NAN;
        return p.exponent == -0.5 ? sqrt(p.least) : NAN;
    }
    return NAN;
}

qp_ir_value *qp_recognize_l2_norm(qp_ir *ir, qp_ir_op *op)
{
    const double kernels_epsilon = 1e-6, least_epsilon = 1e-12;
    for (size_t slot = 0; op->code == QP_IR_MUL && !op->out->is_exact && slot < 2; slot++) {
        qp_ir_value *x = op->in[slot];
        qp_region region = { 0 };
        double epsilon = find_epsilon(op->in[!slot], x, &region);
        if (!(epsilon < 1.000001 * kernels_epsilon) || !qp_shapes_equal(&x->shape, &op->out->shape))
            continue;
        qp_region_take_provenance(ir, &region);
        float gain = (float)(kernels_epsilon / fmax(epsilon, least_epsilon));
        if (gain > 1.000001F) {
            qp_interval range = x->given_range;
            x = qp_ir_with_number(ir, QP_IR_MUL, x, gain);
            x->given_range = (qp_interval){ range.low * gain, range.high * gain };
        }
        return qp_ir_unary(ir, QP_IR_L2_NORMALIZE, x);
    }
    return NULL;
}

typedef struct term {
    qp_ir_value *value;
    bool is_negative;
} term;

/* Splits a sum, nested up to `depth` deep, into its terms. False if there are more than three. */
static bool list_terms(const qp_ir_op *sum, bool is_negative, term *terms, size_t *count,
                       size_t depth)
{
    for (size_t slot = 0; slot < 2; slot++) {
        term t = { sum->in[slot], is_negative != (slot == 1 && !qp_ir_has(sum, QP_IR_COMMUTES)) };
        const qp_ir_op *inner = t.value->readers == 1 ? t.value->producer : NULL;
        if (inner && qp_ir_has(inner, QP_IR_ADDS)) {
            if (depth < 2 || !list_terms(inner, t.is_negative, terms, count, depth - 1))
                return false;
        } else if (*count < 3) {
            terms[(*count)++] = t;
        } else {
            return false;
        }
    }
    return true;
}

/* For a term y * factor or -y * factor: y, with the sign. Its value is NULL for any other term. */
static term cofactor(term t, const qp_ir_value *factor)
{
    const qp_ir_op *product = qp_ir_made_by(t.value, QP_IR_MUL);
    if (!product || (product->in[0] != factor && product->in[1] != factor))
        return (term){ 0 };
    t.value = product->in[product->in[0] == factor];
    const qp_ir_op *negation = qp_ir_made_by(t.value, QP_IR_MUL);
    double number;
    if (negation && qp_ir_is_scalar(negation->in[1], &number) && number == -1)
        return (term){ negation->in[0], !t.is_negative };
    return t;
}

/* x - mean. The variance was most likely computed from it a few ops ago, and that op is reused. */
static qp_ir_value *difference(qp_ir *ir, qp_ir_value *x, qp_ir_value *mean)
{
    enum { NEAR = 32 };
    for (size_t i = ir->ops.count; i-- > 0 && i + NEAR >= ir->ops.count;) {
        const qp_ir_op *op = ir->ops.items[i];
        if (op->code == QP_IR_SUB && op->in[0] == x && op->in[1] == mean)
            return op->out;
    }
    return qp_ir_binary(ir, QP_IR_SUB, x, mean);
}

qp_ir_value *qp_centre_before_scaling(qp_ir *ir, qp_ir_op *op)
{
    term terms[3], products[3];
    size_t count = 0, product_count = 0;
    if (!qp_ir_has(op, QP_IR_ADDS) || !qp_ir_is_real(op->out) || op->out->is_exact ||
        !list_terms(op, false, terms, &count, 2))
        return NULL;
    qp_ir_value *beta = NULL;
    for (size_t i = 0; i < count; i++)
        if (terms[i].value->data && !terms[i].is_negative)
            beta = terms[i].value;
        else
            products[product_count++] = terms[i];
    const qp_ir_op *first = product_count == 2 ? qp_ir_made_by(products[0].value, QP_IR_MUL) : NULL;
    for (size_t slot = 0; first && slot < 2; slot++) {
        qp_ir_value *factor = first->in[slot];
        term a = cofactor(products[0], factor), b = cofactor(products[1], factor);
        if (!b.value || a.is_negative == b.is_negative)
            continue;
        qp_ir_value *x = a.is_negative ? b.value : a.value,
                    *mean = a.is_negative ? a.value : b.value;
        if (!qp_ir_made_by(mean, QP_IR_MEAN))
            continue;
        const qp_ir_op *scaled = qp_ir_made_by(factor, QP_IR_MUL);
        bool has_gamma = scaled && scaled->in[1]->data;
        qp_ir_value *y = qp_ir_binary(ir, QP_IR_MUL, difference(ir, x, mean),
                                      has_gamma ? scaled->in[0] : factor);
        y = has_gamma ? qp_ir_binary(ir, QP_IR_MUL, y, scaled->in[1]) : y;
        return beta ? qp_ir_binary(ir, QP_IR_ADD, y, beta) : y;
    }
    return NULL;
}
