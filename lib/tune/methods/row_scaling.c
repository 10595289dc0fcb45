#include "lib/tune/methods/row_scaling.h"

#include "lib/ir/compose/formulas.h"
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

/* Whether an op reshapes a variance, scales it, or keeps it from zero. */
static bool is_step(const qp_ir_op *op)
{
    bool takes_number = op->code == QP_IR_MUL || op->code == QP_IR_ADD || op->code == QP_IR_MAXIMUM;
    return op->code == QP_IR_RESHAPE || (takes_number && op->in[1]->data && !op->in[1]->shape.rank);
}

/* Its `square` is NULL if `root` ends no norm. */
static norm find_norm(const qp_ir_op *root)
{
    norm n = { 0 };
    if ((root->code != QP_IR_RSQRT && root->code != QP_IR_SQRT) || root->out->is_exact)
        return n;
    const qp_ir_op *op = root->in[0]->producer;
    for (; op && is_step(op) && n.step_count < MOST_STEPS; op = op->in[0]->producer)
        n.steps[n.step_count++] = op;
    if (!op || (op->code != QP_IR_MEAN && op->code != QP_IR_SUM))
        return n;
    const qp_ir_op *square = qp_ir_made_by(op->in[0], QP_IR_MUL);
    n.reduction = op;
    n.square = square && square->in[0] == square->in[1] ? square : NULL;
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

void qp_scale_uneven_rows(qp_ir *ir, const qp_samples *samples)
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
}
