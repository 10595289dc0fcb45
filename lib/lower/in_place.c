#include "lib/lower/in_place.h"

#include "lib/ir/rewrite.h"

/* Whether the planner may put the op's result in the memory of this operand. */
static bool may_take_memory(const qp_device *device, const qp_ir_op *op, const qp_ir_value *x)
{
    if (!x->producer || op->out->is_output)
        return false;
    return qp_ir_has(op, QP_IR_ALIASES) || (qp_has_rule(device, op, QP_WORKS_IN_PLACE) &&
                                            x->readers == 1 && x->count == op->out->count);
}

static bool may_reuse_memory(const qp_device *device, const qp_ir_value *value)
{
    const qp_ir_op *op = value->producer;
    for (size_t slot = 0; op && slot < op->in_count; slot++)
        if (may_take_memory(device, op, op->in[slot]))
            return true;
    return false;
}

/* Whether a value shares its memory with one whose other readers the planner would overlook. A
 * delegate may take any op, and then its result is the first in its memory. So no tensor further
 * back can be relied on to stop the planner. */
static bool shares_unseen(const qp_device *device, const qp_ir_value *x)
{
    while (x->readers == 1 && x->producer && qp_ir_has(x->producer, QP_IR_ALIASES))
        x = x->producer->in[0];
    return x->readers > 1 && may_reuse_memory(device, x);
}

/* A slice of all of it, which no runtime takes for an alias. */
static qp_ir_value *copy_of(qp_ir *ir, qp_ir_value *x)
{
    qp_ir_draft slice = { QP_IR_SLICE, QP_IR_IN(x), .shape = x->shape,
                          .quantization = x->quantization };
    for (int axis = 0; axis < x->shape.rank; axis++)
        slice.params.slice.stride[axis] = 1;
    qp_ir_value *copy = qp_ir_add(ir, &slice);
    copy->name = x->name;
    return copy;
}

void qp_protect_shared_memory(qp_ir *file, const qp_device *device)
{
    enum { MOST_SLICED_AXES = 4 }; /* in TensorFlow Lite Micro */
    __typeof__(file->ops) ops = file->ops;
    file->ops = (__typeof__(file->ops)){ 0 };
    QP_EACH (each, ops) {
        qp_ir_op *op = *each;
        file->provenance = op->provenance;
        for (size_t slot = 0; qp_has_rule(device, op, QP_WORKS_IN_PLACE) && slot < op->in_count;
             slot++) {
            qp_ir_value *x = op->in[slot];
            /* The planner leaves scalars alone. */
            if (x->count == 1 || !may_take_memory(device, op, x) || !shares_unseen(device, x))
                continue;
            qp_ir_value *flat = x->shape.rank <= MOST_SLICED_AXES
                                    ? x
                                    : qp_ir_reshape(file, x, &QP_VECTOR_SHAPE(x->count));
            qp_ir_set_operand(file, op, slot, qp_ir_reshape(file, copy_of(file, flat), &x->shape));
        }
        qp_push(file->ctx, &file->ops, op);
    }
    qp_ir_prune(file);
}
