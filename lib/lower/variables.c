#include "lib/lower/variables.h"

#include "lib/ir/rewrite.h"
#include "lib/lower/convert.h"
#include "lib/lower/in_place.h"

typedef struct variable {
    qp_ir_value *old, *next;
    qp_ir_value *handle, *read;     /* once it has been read; `read` stands for `old` */
    struct variable *also_assigned; /* another one that gets the same `next` */
} variable;

typedef struct placer {
    qp_ir *ir;
    variable *all;
    /* By the id of a value: the variable that it is read from, and one that it is assigned to. */
    variable **sources, **targets;
} placer;

static qp_ir_value *add_handle(qp_ir *ir, size_t number)
{
    return qp_ir_unary(ir, QP_IR_VAR_HANDLE, qp_ir_scalar(ir, QP_INT32, (double)number));
}

/* The runtime takes a scalar for a tensor of unknown size, and delegates then refuse the file. */
static qp_shape stored_shape(const qp_ir_value *value)
{
    return value->shape.rank ? value->shape : QP_VECTOR_SHAPE(1);
}

static const qp_ir *make_initializer(const qp_ir *file)
{
    qp_ir *ir = qp_ir_new(file->ctx);
    for (size_t i = 0; i < file->variable_count; i++) {
        const qp_ir_state *state = &file->states.items[i];
        const qp_ir_value *x = file->inputs.items[state->input].value;
        qp_ir_value *first =
            qp_ir_new_value(ir, qp_ir_is_quantized(x) ? QP_FLOAT32 : x->dtype, &x->shape);
        first->shape = stored_shape(x);
        first->data = (void *)state->first;
        qp_ir_binary(ir, QP_IR_ASSIGN_VARIABLE, add_handle(ir, i),
                     qp_convert(ir, first, x->dtype, x->quantization));
    }
    qp_ir_prune(ir);
    return ir;
}

/* Returns what stands for a value from here on. */
static qp_ir_value *available(const placer *p, qp_ir_value *value)
{
    variable *v = p->sources[value->id];
    if (!v || v->handle)
        return v ? v->read : value;
    v->handle = add_handle(p->ir, (size_t)(v - p->all));
    qp_ir_value *stored = qp_ir_add(
        p->ir, &(qp_ir_draft){ QP_IR_READ_VARIABLE, QP_IR_IN(v->handle), .dtype = value->dtype,
                               .shape = stored_shape(value), .quantization = value->quantization });
    stored->name = value->name;
    return v->read = qp_ir_reshape(p->ir, stored, &value->shape);
}

static bool is_computed_from(const qp_ir *ir, const qp_ir_value *result, const qp_ir_value *x)
{
    bool *follows = qp_new_array(ir->ctx, bool, ir->values.count);
    follows[x->id] = true;
    QP_EACH (op, ir->ops)
        for (size_t slot = 0; slot < (*op)->in_count; slot++)
            QP_EACH_RESULT (each, *op)
                follows[each->id] |= follows[(*op)->in[slot]->id];
    bool is_computed = follows[result->id];
    qp_release(ir->ctx, follows, ir->values.count);
    qp_spend(ir->ctx, ir->values.count);
    return is_computed;
}

/* Vela orders operators by their tensors alone, so it may assign a variable before it is read. A
 * next value that owes nothing to the old one is therefore cut from the two of them joined. */
static qp_ir_value *after_reading(qp_ir *ir, qp_ir_value *next, qp_ir_value *old)
{
    if (is_computed_from(ir, next, old))
        return next;
    const qp_shape *flat = QP_SHAPE(1, (int64_t)next->count);
    qp_ir_value *parts[] = { qp_ir_reshape(ir, old, flat), qp_ir_reshape(ir, next, flat) };
    qp_ir_value *both = qp_ir_concat(ir, (qp_ir_values){ parts, 2, 2 }, 0);
    return qp_ir_add(ir, &(qp_ir_draft){ QP_IR_SLICE, QP_IR_IN(both),
                                         .params.slice = { { 1 }, { 1, 1 } }, .shape = *flat,
                                         .quantization = next->quantization });
}

static void assign(const placer *p, variable *v)
{
    qp_ir_value *old = available(p, v->old),
                *next = after_reading(p->ir, available(p, v->next), old);
    qp_shape shape = stored_shape(old);
    qp_ir_binary(p->ir, QP_IR_ASSIGN_VARIABLE, v->handle, qp_ir_reshape(p->ir, next, &shape));
}

const qp_ir *qp_with_variables(const qp_ir *quantized, const qp_device *device)
{
    size_t count = quantized->variable_count;
    if (!count)
        return quantized;
    qp_ctx *ctx = quantized->ctx;
    qp_ir *ir = qp_ir_copy(quantized);
    ir->largest_computed = 0;
    placer p = { ir, qp_new_array(ctx, variable, count),
                 qp_new_array(ctx, variable *, ir->values.count),
                 qp_new_array(ctx, variable *, ir->values.count) };
    for (size_t i = 0; i < count; i++) {
        qp_ir_value *old = ir->inputs.items[ir->states.items[i].input].value,
                    *next = ir->outputs.items[ir->states.items[i].output].value;
        p.all[i] = (variable){ old, next, .also_assigned = p.targets[next->id] };
        p.sources[old->id] = p.targets[next->id] = &p.all[i];
        next->is_output = false;
    }
    __typeof__(ir->ops) ops = ir->ops;
    ir->ops = (__typeof__(ir->ops)){ 0 };
    qp_ir_add(ir, &(qp_ir_draft){ QP_IR_CALL_ONCE, QP_IR_IN(qp_ir_scalar(ir, QP_INT32, 0)),
                                  .params.subgraphs = { make_initializer(quantized) } });
    QP_EACH (each, ops) {
        qp_ir_op *op = *each;
        for (size_t slot = 0; slot < op->in_count; slot++)
            op->in[slot] = available(&p, op->in[slot]);
        qp_push(ctx, &ir->ops, op);
        QP_EACH_RESULT (result, op)
            for (variable *v = p.targets[result->id]; v; v = v->also_assigned)
                assign(&p, v);
    }
    for (variable *v = p.all; v < p.all + count; v++)
        if (!v->next->producer)
            assign(&p, v);

    ir->inputs.count -= count;
    ir->outputs.count -= count;
    ir->states = (__typeof__(ir->states)){ 0 };
    ir->variable_count = 0;
    QP_EACH (output, ir->outputs)
        output->value->is_output = true;
    qp_ir_prune(ir);
    qp_protect_shared_memory(ir, device);
    return ir;
}
