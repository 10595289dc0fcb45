#include "lib/tune/methods/norms.h"

#include "lib/ir/compose/formulas.h"
#include "lib/ir/compose/products.h"
#include "lib/measure/statistics/calibrate.h"

enum { MOST_STEPS = 4 };

/* The largest variance over the smallest, from which on the rows are scaled. */
static const float WIDE_SPREAD = 64;

/* A root of a sum or a mean of squares. */
typedef struct norm {
    const qp_ir_op *reduction, *square;
    const qp_ir_op *steps[MOST_STEPS]; /* between the reduction and the root; the last first */
    size_t step_count;
} norm;

/* A fused clamp would cut a scaled variance elsewhere, unless it only keeps it from going negative.
 */
static bool may_cut(const qp_ir_op *op)
{
    return op->clamp.low > 0 || isfinite(op->clamp.high);
}

/* Whether an op reshapes a variance, scales it, or keeps it from zero. */
static bool is_step(const qp_ir_op *op)
{
    bool takes_number = op->code == QP_IR_MUL || op->code == QP_IR_ADD || op->code == QP_IR_MAXIMUM;
    return op->code == QP_IR_RESHAPE ||
           (takes_number && !may_cut(op) && op->in[1]->data && !op->in[1]->shape.rank);
}

/* Its `square` is NULL if `root` ends no norm. */
static norm find_norm(const qp_ir_op *root)
{
    norm n = { 0 };
    if ((root->code != QP_IR_RSQRT && root->code != QP_IR_SQRT) || root->out->is_exact ||
        may_cut(root))
        return n;
    const qp_ir_op *op = root->in[0]->producer;
    for (; op && is_step(op) && n.step_count < MOST_STEPS; op = op->in[0]->producer)
        n.steps[n.step_count++] = op;
    if (!op || (op->code != QP_IR_MEAN && op->code != QP_IR_SUM))
        return n;
    const qp_ir_op *square = qp_ir_made_by(op->in[0], QP_IR_MUL);
    n.reduction = op;
    n.square = square && square->in[0] == square->in[1] && !may_cut(square) ? square : NULL;
    return n;
}

static qp_ir_value *add_like(qp_ir *ir, const qp_ir_op *op, qp_ir_value *a, qp_ir_value *b)
{
    qp_ir_draft draft = qp_ir_draft_of(op);
    draft.in = (qp_ir_value *[]){ a, b };
    ir->provenance = op->provenance;
    return qp_ir_add(ir, &draft);
}

static qp_ir_value *scale_rows(qp_ir *ir, qp_ir_op *root)
{
    const qp_interval *ranges = ir->rule_data;
    norm n = find_norm(root);
    if (!n.square)
        return NULL;
    qp_interval variances = ranges[root->in[0]->id];
    if (!isfinite(variances.high) || !(variances.high > WIDE_SPREAD * variances.low))
        return NULL;

    /* With this c, a row of zeros does not take all the range of f. */
    qp_ir_value *x = n.square->in[0];
    double c = sqrtf(ranges[n.square->out->id].high) / 1024;
    ir->provenance = n.square->provenance;
    qp_ir_value *size =
        qp_ir_reduce(ir, QP_IR_REDUCE_MAX, qp_ir_unary(ir, QP_IR_ABS, x), n.reduction->params.axes);
    qp_ir_value *f =
        qp_ir_with_number_first(ir, QP_IR_DIV, 1, qp_ir_with_number(ir, QP_IR_ADD, size, c));
    x = qp_ir_binary(ir, QP_IR_MUL, x, f);

    qp_ir_value *v = add_like(ir, n.reduction, add_like(ir, n.square, x, x), NULL);
    while (n.step_count-- > 0) {
        const qp_ir_op *step = n.steps[n.step_count];
        qp_ir_value *number = step->in_count > 1 ? step->in[1] : NULL;
        f = qp_ir_reshape(ir, f, &step->out->shape);
        if (number && step->code != QP_IR_MUL)
            number = qp_ir_binary(ir, QP_IR_MUL, qp_ir_binary(ir, QP_IR_MUL, f, f), number);
        v = add_like(ir, step, v, number);
    }
    v = add_like(ir, root, v, NULL);
    if (root->code == QP_IR_SQRT)
        f = qp_ir_with_number_first(ir, QP_IR_DIV, 1, f);
    return qp_ir_binary(ir, QP_IR_MUL, v, f);
}

/* For the reduction of a norm over the last axes. */
static qp_ir_value *sum_by_product(qp_ir *ir, qp_ir_op *op)
{
    const bool *is_of_norm = ir->rule_data;
    if (!is_of_norm[op->out->id])
        return NULL;
    qp_ir_value *x = op->in[0]->producer->in[0];
    int64_t rows = (int64_t)op->out->count, length = (int64_t)x->count / rows;
    qp_ir_merge_provenance(ir, op, op->in[0]->producer);
    ir->provenance = op->provenance;
    qp_ir_value *left = qp_ir_reshape(ir, x, QP_SHAPE(rows, 1, length));
    qp_ir_value *sum = qp_ir_multiply(ir, left, qp_ir_reshape(ir, x, QP_SHAPE(rows, length, 1)));
    sum = qp_ir_reshape(ir, sum, &op->out->shape);
    return op->code == QP_IR_MEAN ? qp_ir_with_number(ir, QP_IR_MUL, sum, 1 / (double)length) : sum;
}

/* A product of int8 codes is summed in 32 bits. */
static bool reduces_short_rows(const qp_ir_op *op)
{
    const size_t longest = INT32_MAX / (UINT8_MAX * UINT8_MAX);
    const qp_shape *shape = &op->in[0]->shape;
    int first = __builtin_ctz(op->params.axes | 1U << shape->rank);
    size_t length = qp_shape_product(shape, first, shape->rank);
    return op->in[0]->count && length <= longest && length * op->out->count == op->in[0]->count;
}

static void square_by_products(qp_ir *ir)
{
    bool *is_of_norm = qp_new_array(ir->ctx, bool, ir->values.count);
    QP_EACH (op, ir->ops) {
        norm n = find_norm(*op);
        if (n.square && n.square->out->readers == 1 && reduces_short_rows(n.reduction) &&
            !qp_is_known(n.square->out->given_range))
            is_of_norm[n.reduction->out->id] = true;
    }
    ir->rule_data = is_of_norm;
    qp_ir_rewrite(ir, sum_by_product);
}

void qp_tune_norms(qp_ir *ir, const qp_device *device, const qp_samples *samples)
{
    const uint64_t most_multiply_adds = 4000000000;
    if (!QP_ANY(op, ir->ops, find_norm(*op).square))
        return;
    qp_samples few = *samples;
    qp_program *program = qp_program_new(ir, &few);
    few.runs = qp_runs_within(samples, program->work, most_multiply_adds, 2);
    ir->rule_data = qp_calibrate(program, NULL, 0, 0.02).ranges;
    qp_program_release(program);
    qp_ir_rewrite(ir, scale_rows);
    /* An NPU would leave such a product to the processor, or take a pass for each row. */
    if (!device->npu)
        square_by_products(ir);
}
