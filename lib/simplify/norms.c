#include "lib/simplify/norms.h"

#include "lib/ir/families/elementwise.h"
#include "lib/ir/region.h"

static bool is_sum_of_squares(const qp_ir_value *sum, const qp_ir_value *x)
{
    const qp_ir_op *reduction = qp_ir_made_by(sum, QP_IR_SUM);
    const qp_ir_op *square = reduction ? qp_ir_made_by(reduction->in[0], QP_IR_MUL) : NULL;
    return square && square->in[0] == x && square->in[1] == x &&
           reduction->params.axes == 1U << (x->shape.rank - 1);
}

/* Whether the region computes 1 / sqrt(x). Tiny sums are not tried, since an epsilon changes those.
 */
static bool is_inverse_root(const qp_ir *ir, const qp_region *region)
{
    static const float sums[] = { 1e-3F, 0.1F, 1, 30, 1e3F, 1e6F, 1e12F };
    float results[QP_LENGTH(sums)];
    qp_ir_step steps[QP_IR_MOST_STEPS];
    size_t count = region->varying ? 0 : qp_region_steps(region, 0, steps);
    qp_ir_apply_steps(ir->simd, steps, count, sums, QP_LENGTH(sums), results);
    for (size_t i = 0; count && i < QP_LENGTH(sums); i++)
        if (!(fabsf(results[i] * sqrtf(sums[i]) - 1) < 1e-4F))
            return false;
    return count > 0;
}

qp_ir_value *qp_recognize_l2_norm(qp_ir *ir, qp_ir_op *op)
{
    for (size_t slot = 0; op->code == QP_IR_MUL && slot < 2; slot++) {
        qp_ir_value *x = op->in[slot], *factor = op->in[!slot];
        qp_region region = { 0 };
        while (factor->producer && qp_region_grow(&region, factor->producer))
            if (is_sum_of_squares(region.input, x) && is_inverse_root(ir, &region) &&
                qp_shapes_equal(&x->shape, &op->out->shape)) {
                qp_region_take_provenance(ir, &region);
                return qp_ir_unary(ir, QP_IR_L2_NORMALIZE, x);
            }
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
        term t = { sum->in[slot], is_negative != (slot == 1 && sum->code == QP_IR_SUB) };
        const qp_ir_op *inner = t.value->readers == 1 ? t.value->producer : NULL;
        if (inner && (inner->code == QP_IR_ADD || inner->code == QP_IR_SUB)) {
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
    if ((op->code != QP_IR_ADD && op->code != QP_IR_SUB) || !qp_ir_is_real(op->out) ||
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
