#include "lib/simplify/activations.h"

#include "lib/ir/families/elementwise.h"
#include "lib/ir/region.h"
#include "lib/simplify/symbolic.h"

#include <float.h>

/* How far a constant may be from its true value. Graphs write those of the smooth functions with
 * five digits, such as 0.16667. */
#define ROUNDING (2 * FLT_EPSILON)
#define FIVE_DIGITS 3e-5

typedef struct activation {
    qp_ir_code code;
    qp_interval clamp;
    double tolerance;
} activation;

enum { IDENTITY = 0, LEAKY_RELU = 9 };

static const activation activations[] = {
    [IDENTITY] = { QP_IR_CLAMP, { -INFINITY, INFINITY }, ROUNDING },
    { QP_IR_CLAMP, { 0, INFINITY }, ROUNDING },
    { QP_IR_CLAMP, { 0, 6 }, ROUNDING },
    { QP_IR_CLAMP, { -1, 1 }, ROUNDING },
    { QP_IR_HARD_SWISH, { -INFINITY, INFINITY }, FIVE_DIGITS },
    { QP_IR_GELU, { -INFINITY, INFINITY }, FIVE_DIGITS },
    { QP_IR_GELU_BY_TANH, { -INFINITY, INFINITY }, FIVE_DIGITS },
    { QP_IR_LOGISTIC, { -INFINITY, INFINITY }, ROUNDING },
    { QP_IR_TANH, { -INFINITY, INFINITY }, ROUNDING },
    [LEAKY_RELU] = { QP_IR_LEAKY_RELU, { -INFINITY, INFINITY }, ROUNDING },
};

/* Whether a region is this activation, with element `index` of the constants that vary. `slope`
 * gets the one that it has if it is a leaky ReLU. */
static bool matches(const qp_ir *ir, const qp_region *region, size_t index, const activation *a,
                    float *slope)
{
    qp_ir_step steps[QP_IR_MOST_STEPS];
    size_t count = qp_region_steps(region, index, steps);
    qp_ir_apply_steps(ir->simd, steps, count, (float[]){ -1 }, 1, slope);
    *slope = -*slope;
    const qp_ir_step known[] = { { .constant = *slope },
                                 { a->code, QP_FLOAT32, { 0, 1 }, .clamp = a->clamp } };
    return count && qp_functions_equal(ir->simd, (qp_function){ steps, count },
                                       (qp_function){ known, QP_LENGTH(known) }, a->tolerance);
}

static qp_ir_value *recognize_prelu(qp_ir *ir, const qp_region *region)
{
    qp_ir_value *slopes = NULL;
    for (size_t i = 0; i < region->varying->count; i++) {
        float slope = 0;
        if (!matches(ir, region, i, &activations[LEAKY_RELU], &slope))
            return NULL;
        slopes = slopes ? slopes : qp_ir_new_constant(ir, QP_FLOAT32, &region->varying->shape);
        ((float *)slopes->data)[i] = slope;
        qp_spend(ir->ctx, 1000);
    }
    qp_region_take_provenance(ir, region);
    return qp_ir_binary(ir, QP_IR_PRELU, region->input, slopes);
}

static qp_ir_value *recognize(qp_ir *ir, const qp_region *region)
{
    float slope = 0;
    size_t i = 0;
    while (i < QP_LENGTH(activations) && !matches(ir, region, 0, &activations[i], &slope))
        i++;
    const activation *found = &activations[i];
    if (i == QP_LENGTH(activations) || (region->count == 1 && region->ops[0]->code == found->code))
        return NULL;
    if (i == IDENTITY)
        return region->input;
    qp_region_take_provenance(ir, region);
    if (i == LEAKY_RELU)
        return qp_ir_with_number(ir, QP_IR_LEAKY_RELU, region->input, slope);
    return qp_ir_add(
        ir, &(qp_ir_draft){ found->code, QP_IR_IN(region->input), .clamp = &found->clamp });
}

/* Maxima, minima, comparisons and choices round nothing. */
static bool only_copies(const qp_region *region)
{
    for (size_t i = 0; i < region->count; i++)
        if (!qp_ir_has(region->ops[i], QP_IR_COPIES) && qp_ir_is_real(region->ops[i]->out))
            return false;
    return true;
}

/* The largest region that ends in this op is tried first. */
qp_ir_value *qp_recognize_activation(qp_ir *ir, qp_ir_op *op)
{
    qp_region regions[QP_REGION_OPS + 1] = { 0 };
    size_t count = 0;
    for (; qp_region_grow(&regions[count], op); count++)
        regions[count + 1] = regions[count];
    while (count-- > 0) {
        const qp_region *region = &regions[count];
        if (op->out->is_exact && !only_copies(region))
            continue;
        qp_ir_value *found = (region->varying ? recognize_prelu : recognize)(ir, region);
        if (found)
            return qp_ir_reshape(ir, found, &op->out->shape);
    }
    return NULL;
}

qp_ir_value *qp_fuse_clamp(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_op *before = op->code == QP_IR_CLAMP ? op->in[0]->producer : NULL;
    if (!before || !qp_ir_has(before, QP_IR_TAKES_CLAMP) || before->out->readers > 1 ||
        !qp_ir_is_real(op->out) || before->clamp.low > op->clamp.low ||
        before->clamp.high < op->clamp.high)
        return NULL;
    before->clamp = op->clamp;
    before->out->given_range = QP_EMPTY_INTERVAL;
    qp_ir_merge_provenance(ir, before, op);
    return before->out;
}
