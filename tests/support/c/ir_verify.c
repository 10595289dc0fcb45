#include "tests/support/c/ir_verify.h"

typedef struct verifier {
    qp_ir *ir;
    bool *is_computed; /* by id */
    uint32_t *readers;
    const qp_ir_op *loop; /* that has started and not ended */
} verifier;

static void check_listed(const verifier *v, const qp_ir_value *x)
{
    qp_ir_require(v->ir, x->id < v->ir->values.count && v->ir->values.items[x->id] == x,
                  "a value is not listed under its id");
}

static void define(verifier *v, const qp_ir_value *x, const qp_ir_op *producer)
{
    check_listed(v, x);
    qp_ir_require(v->ir, x->producer == producer && !x->data && !v->is_computed[x->id],
                  "a value has two sources");
    v->is_computed[x->id] = true;
}

static void use(verifier *v, const qp_ir_value *x)
{
    check_listed(v, x);
    qp_ir_require(v->ir, v->is_computed[x->id] || x->data || x->weights,
                  "a value is read before it is computed");
    v->readers[x->id]++;
}

/* A loop's ops lie together, and only an AFTER_LOOP reads their results from outside. */
static void verify_loop(verifier *v, const qp_ir_op *op)
{
    if (op->code == QP_IR_LOOP) {
        qp_ir_require(v->ir, !v->loop, "it starts a loop inside another");
        v->loop = op;
    }
    qp_ir_require(v->ir, op->steps == (v->loop ? v->loop->steps : 0), "it is not in its loop");
    for (size_t slot = 0; op->code != QP_IR_AFTER_LOOP && slot < op->in_count; slot++) {
        const qp_ir_op *source = op->in[slot]->producer;
        qp_ir_require(v->ir, !source || !source->steps || (v->loop && source->id >= v->loop->id),
                      "it reads a value of a loop that has ended");
    }
    v->loop = op->code == QP_IR_REPEAT ? NULL : v->loop;
}

static void verify_op(verifier *v, const qp_ir_op *op)
{
    qp_ir *ir = v->ir;
    qp_ir_require(ir, qp_ir_info_of(op)->shape && op->in_count, "it is no op");
    for (size_t slot = 0; slot < op->in_count; slot++)
        use(v, op->in[slot]);
    qp_ir_type first = { op->out->dtype, op->out->shape, NULL };
    qp_ir_info_of(op)->shape(ir, op, &first);
    const qp_ir_type *type = &first;
    QP_EACH_RESULT (result, op) {
        define(v, result, op);
        qp_ir_require(ir,
                      type->dtype == result->dtype &&
                          qp_shapes_equal(&type->shape, &result->shape) &&
                          !type->next == !result->next_result,
                      "its results do not follow from its operands");
        type = type->next;
    }
    qp_ir_require(ir,
                  qp_ir_has(op, QP_IR_TAKES_CLAMP) || qp_interval_equal(op->clamp, QP_UNBOUNDED),
                  "it cannot have a fused activation");
}

void qp_ir_verify(qp_ir *ir)
{
    verifier v = { ir, qp_new_array(ir->ctx, bool, ir->values.count),
                   qp_new_array(ir->ctx, uint32_t, ir->values.count), NULL };
    /* In the body of a WHILE all ops have steps, and none is a LOOP. */
    bool has_loops = QP_ANY(op, ir->ops, (*op)->code == QP_IR_LOOP);
    QP_EACH (input, ir->inputs)
        define(&v, input->value, NULL);
    QP_EACH (op, ir->ops) {
        ir->provenance = (*op)->provenance;
        qp_ir_require(ir, (*op)->id == (size_t)(op - ir->ops.items), "its id is not its position");
        verify_op(&v, *op);
        if (has_loops)
            verify_loop(&v, *op);
    }
    qp_ir_require(ir, !v.loop, "a loop has no end");
    QP_EACH (output, ir->outputs) {
        use(&v, output->value);
        qp_ir_require(ir, output->value->is_output, "an output is not marked as one");
    }
    QP_EACH (each, ir->values) {
        const qp_ir_value *x = *each;
        ir->provenance = x->producer ? x->producer->provenance : (qp_ir_provenance){ 0 };
        qp_ir_require(ir, x->readers == v.readers[x->id], "a value's count of readers is wrong");
        qp_ir_require(ir, (int64_t)x->count == qp_shape_count(&x->shape),
                      "a value's count of elements is wrong");
        qp_ir_require(ir,
                      !qp_ir_is_quantized(x) || (isnormal(x->quantization.scale) &&
                                                 x->quantization.scale > 0 && !qp_ir_is_real(x)),
                      "a value's quantization is not valid");
    }
}
