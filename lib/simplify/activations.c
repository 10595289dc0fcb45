#include "lib/simplify/activations.h"

#include "lib/ir/families/elementwise.h"
#include "lib/ir/region.h"

enum { FIXED_POINTS = 88, MOST_POINTS = FIXED_POINTS + 1 + 6 * QP_IR_MOST_STEPS };

/* Test points, and what a region gives for them. */
typedef struct trial {
    float x[MOST_POINTS], y[MOST_POINTS];
    size_t count;
} trial;

static void add_pair(trial *t, float magnitude)
{
    t->x[t->count++] = -magnitude;
    t->x[t->count++] = magnitude;
}

/* The first point is -1, where a leaky ReLU gives its slope. */
static void choose_points(trial *t)
{
    static const float ends[] = { 1, 1e-6F, 1e4F, 1e6F };
    float magnitude = 0.002F;
    t->count = 0;
    for (size_t i = 0; i < FIXED_POINTS / 2; i++)
        add_pair(t, i < QP_LENGTH(ends) ? ends[i] : (magnitude *= 1.33F));
    t->x[t->count++] = 0;
}

/* A function may single out one value or a short stretch, as where(x == 255, 0, x) does. So it is
 * also tried at its own constants, and on both sides of them. */
static bool run_trial(const qp_ir *ir, const qp_region *region, size_t index, trial *t)
{
    qp_ir_step steps[QP_IR_MOST_STEPS];
    size_t count = qp_region_steps(region, index, steps);
    t->count = FIXED_POINTS + 1;
    for (size_t i = 0; i < count; i++)
        for (int side = -1; !steps[i].code && fabsf(steps[i].constant) < 1e12F && side < 2; side++)
            add_pair(t, steps[i].constant * (1 + 1e-3F * (float)side));
    qp_ir_apply_steps(ir->simd, steps, count, t->x, t->count, t->y);
    return count > 0;
}

typedef struct candidate {
    qp_ir_code code;
    qp_interval clamp;
    bool is_smooth; /* so it gets more slack: graphs write its constants with few digits */
} candidate;

enum { IDENTITY = 0, LEAKY_RELU = 9 };

static const candidate candidates[] = {
    [IDENTITY] = { QP_IR_CLAMP, { -INFINITY, INFINITY }, false },
    { QP_IR_CLAMP, { 0, INFINITY }, false },
    { QP_IR_CLAMP, { 0, 6 }, false },
    { QP_IR_CLAMP, { -1, 1 }, false },
    { QP_IR_HARD_SWISH, { -INFINITY, INFINITY }, true },
    { QP_IR_GELU, { -INFINITY, INFINITY }, true },
    { QP_IR_GELU_BY_TANH, { -INFINITY, INFINITY }, true },
    { QP_IR_LOGISTIC, { -INFINITY, INFINITY }, true },
    { QP_IR_TANH, { -INFINITY, INFINITY }, true },
    [LEAKY_RELU] = { QP_IR_LEAKY_RELU, { -INFINITY, INFINITY }, false },
};

static bool matches(const trial *t, const candidate *c)
{
    for (size_t i = 0; i < t->count; i++) {
        double x = t->x[i];
        double wanted = qp_clamp((float)qp_ir_table[c->code].formula(x, -t->y[0], 0), c->clamp);
        double slack = c->is_smooth ? 5e-5 * fabs(wanted) + 1e-6 * fmin(fabs(x) + 1, 10)
                                    : 1e-5 * fabs(wanted) + 1e-30;
        if (!(fabs(t->y[i] - wanted) <= slack))
            return false;
    }
    return true;
}

/* If the region is a PReLU: its slopes. Else NULL. */
static qp_ir_value *find_slopes(qp_ir *ir, const qp_region *region, trial *t)
{
    qp_ir_value *slopes = NULL;
    for (size_t i = 0; i < region->varying->count; i++) {
        if (!run_trial(ir, region, i, t) || !matches(t, &candidates[LEAKY_RELU]))
            return NULL;
        slopes = slopes ? slopes : qp_ir_new_constant(ir, QP_FLOAT32, &region->varying->shape);
        ((float *)slopes->data)[i] = -t->y[0];
        qp_spend(ir->ctx, 1000);
    }
    return slopes;
}

static qp_ir_value *recognize(qp_ir *ir, const qp_region *region)
{
    trial t;
    choose_points(&t);
    qp_ir_value *x = region->input;
    qp_ir_value *slopes = region->varying ? find_slopes(ir, region, &t) : NULL;
    const candidate *found = NULL;
    bool has_run = !region->varying && run_trial(ir, region, 0, &t);
    for (size_t i = 0; has_run && !found && i < QP_LENGTH(candidates); i++)
        found = matches(&t, &candidates[i]) ? &candidates[i] : NULL;
    if (!slopes && (!found || (region->count == 1 && region->ops[0]->code == found->code)))
        return NULL;
    if (found == &candidates[IDENTITY])
        return x;
    qp_region_take_provenance(ir, region);
    if (slopes)
        return qp_ir_binary(ir, QP_IR_PRELU, x, slopes);
    if (found->code == QP_IR_LEAKY_RELU)
        return qp_ir_with_number(ir, QP_IR_LEAKY_RELU, x, -t.y[0]);
    return qp_ir_add(ir, &(qp_ir_draft){ found->code, QP_IR_IN(x), .clamp = &found->clamp });
}

/* The largest region that ends in this op is tried first. */
qp_ir_value *qp_recognize_activation(qp_ir *ir, qp_ir_op *op)
{
    qp_region regions[QP_REGION_OPS + 1] = { 0 };
    size_t count = 0;
    for (; qp_region_grow(&regions[count], op); count++)
        regions[count + 1] = regions[count];
    while (count-- > 0) {
        qp_ir_value *found = recognize(ir, &regions[count]);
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
