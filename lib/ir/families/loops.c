#include "lib/ir/families/loops.h"

void qp_ir_loop_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    double steps = 0;
    qp_ir_require(ir, qp_ir_is_scalar(op->in[0], &steps) && steps >= 1, "its loop has no steps");
    *result = (qp_ir_type){ QP_INT32, QP_VECTOR_SHAPE(1), NULL };
}

void qp_ir_loop_run(qp_ir_call *call)
{
    *(int64_t *)call->out = call->step;
}

/* After the first step, REPEAT has set it. */
void qp_ir_carry_run(qp_ir_call *call)
{
    if (call->step == 0)
        memcpy(call->out, call->in[0], qp_ir_size(call->op->out));
}

void qp_ir_row_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    result->shape = op->in[0]->shape;
    qp_ir_require(ir,
                  result->shape.rank == 3 && result->shape.dims[1] == op->in[1]->producer->steps,
                  "its sequence does not have a row for each step");
    result->shape.dims[1] = 1;
}

void qp_ir_row_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    size_t size = qp_ir_channels(op->out) * qp_ir_element_size(op->out);
    for (size_t i = 0; i < (size_t)op->out->shape.dims[0]; i++)
        memcpy((char *)call->out + i * size,
               (const char *)call->in[0] + (i * op->steps + call->step) * size, size);
}

void qp_ir_collect_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    result->shape = QP_VECTOR_SHAPE(op->in[1]->producer->steps);
    qp_ir_append_axes(ir, &result->shape, &op->in[0]->shape, 0, op->in[0]->shape.rank);
}

void qp_ir_collect_run(qp_ir_call *call)
{
    size_t size = qp_ir_size(call->op->in[0]);
    memcpy((char *)call->out + call->step * size, call->in[0], size);
}

static bool have_one_type(const qp_ir_value *a, const qp_ir_value *b)
{
    return a->dtype == b->dtype && qp_shapes_equal(&a->shape, &b->shape) &&
           a->quantization.scale == b->quantization.scale &&
           a->quantization.zero_point == b->quantization.zero_point;
}

void qp_ir_repeat_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    bool fits = qp_ir_made_by(op->in[0], QP_IR_LOOP) && op->in_count % 2 == 1;
    for (size_t slot = 1; fits && slot < op->in_count; slot += 2)
        fits = qp_ir_made_by(op->in[slot], QP_IR_CARRY) &&
               have_one_type(op->in[slot], op->in[slot + 1]);
    qp_ir_require(ir, fits, "a state of its loop changes its type");
    result->shape = op->in[0]->shape;
}

void qp_ir_repeat_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    (void)ir;
    prepared->scratch_size = 0;
    for (size_t slot = 1; slot < op->in_count; slot += 2)
        prepared->scratch_size += qp_ir_size(op->in[slot]);
}

/* One state may be the next value of another, so all are read before any is written. */
void qp_ir_repeat_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    *(int64_t *)call->out = call->step;
    if (call->step + 1 == op->steps)
        return;
    char *copy = call->scratch;
    for (size_t slot = 1; slot < op->in_count; copy += qp_ir_size(op->in[slot]), slot += 2)
        memcpy(copy, call->in[slot + 1], qp_ir_size(op->in[slot]));
    copy = call->scratch;
    for (size_t slot = 1; slot < op->in_count; copy += qp_ir_size(op->in[slot]), slot += 2)
        memcpy((void *)call->in[slot], copy, qp_ir_size(op->in[slot]));
}

/* It has a result like each operand, as its body has. */
void qp_ir_while_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_ir *condition = op->params.subgraphs[0], *body = op->params.subgraphs[1];
    bool fits = condition->inputs.count == op->in_count && body->inputs.count == op->in_count &&
                body->outputs.count == op->in_count;
    for (size_t slot = 0; fits && slot < op->in_count; slot++) {
        const qp_ir_value *x = op->in[slot];
        fits = have_one_type(x, condition->inputs.items[slot].value) &&
               have_one_type(x, body->inputs.items[slot].value) &&
               have_one_type(x, body->outputs.items[slot].value);
        qp_ir_type *next = slot + 1 < op->in_count ? qp_new(ir->ctx, qp_ir_type) : NULL;
        *result = (qp_ir_type){ x->dtype, x->shape, next };
        result = next;
    }
    qp_ir_require(ir, fits, "its subgraphs do not fit its operands");
}

void qp_ir_lstm_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    qp_ir_require(ir, op->in_count == QP_LSTM_OPERANDS && op->in[QP_LSTM_DATA]->shape.rank == 3,
                  "its operands are not those of an LSTM");
    result->shape = op->in[QP_LSTM_DATA]->shape;
    result->shape.dims[2] = (int64_t)op->in[QP_LSTM_BIASES]->count;
}

void qp_ir_no_run(qp_ir_call *call)
{
    call->fault = "is an operator that only a file's runtime computes";
}
