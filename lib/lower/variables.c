#include "lib/lower/variables.h"

#include "lib/ir/rewrite.h"
#include "lib/lower/convert.h"
#include "lib/lower/in_place.h"

typedef struct variable {
    qp_ir_value *old, *next;
    const void *first;              /* in the float model */
    qp_ir_value *handle, *read;     /* once it has been read; `read` stands for `old` */
    struct variable *also_assigned; /* another one that gets the same `next` */
} variable;

typedef struct placer {
    qp_ir *ir, *initializer;
    const qp_device *device;
    variable *all;
    size_t handle_count;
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

/* A constant of the type and grid of `x`, from elements of the float model. NULL gives zeros. */
static qp_ir_value *constant_like(qp_ir *ir, const qp_ir_value *x, const qp_shape *shape,
                                  const void *elements)
{
    qp_ir_value *constant =
        qp_ir_new_value(ir, qp_ir_is_quantized(x) ? QP_FLOAT32 : x->dtype, shape);
    constant->data = elements ? (void *)elements : qp_new_array(ir->ctx, int64_t, constant->count);
    return qp_convert(ir, constant, x->dtype, x->quantization);
}

static void initialize(const placer *p, size_t number, const qp_ir_value *x, const void *first)
{
    qp_shape shape = stored_shape(x);
    qp_ir_binary(p->initializer, QP_IR_ASSIGN_VARIABLE, add_handle(p->initializer, number),
                 constant_like(p->initializer, x, &shape, first));
}

static qp_ir_value *add_read(qp_ir *ir, qp_ir_value *handle, const qp_ir_value *like)
{
    return qp_ir_add(ir, &(qp_ir_draft){ QP_IR_READ_VARIABLE, QP_IR_IN(handle),
                                         .dtype = like->dtype, .shape = stored_shape(like),
                                         .quantization = like->quantization });
}

/* The result has the grid of `a`. */
static qp_ir_value *combine(qp_ir *ir, qp_ir_code code, qp_ir_value *a, qp_ir_value *b)
{
    return qp_ir_add(ir, &(qp_ir_draft){ code, QP_IR_IN(a, b), .quantization = a->quantization });
}

/* For a variable that starts at zero in place of its first value. Another one, `has_run`, is zero
 * until the first run sets it, so stored + first * (1 - has_run) is the value, code for code. */
static qp_ir_value *add_first_value(placer *p, const variable *v, qp_ir_value *stored)
{
    qp_ir *ir = p->ir;
    const qp_shape *flat = QP_SHAPE(1, (int64_t)stored->count);
    qp_ir_value *x = qp_ir_reshape(ir, stored, flat), *first = constant_like(ir, x, flat, v->first);
    bool is_quantized = qp_ir_is_quantized(x);
    if (!is_quantized && !qp_ir_is_real(x)) {
        x = qp_ir_cast(ir, x, QP_INT32);
        first = qp_ir_cast(ir, first, QP_INT32);
    }
    qp_ir_value *one = is_quantized ? qp_quantize_constant(ir, &QP_SCALAR_SHAPE, &(float){ 1 },
                                                           x->dtype, (qp_quantization){ 1, 0 })
                                    : qp_ir_scalar(ir, x->dtype, 1);
    initialize(p, p->handle_count, one, NULL);
    qp_ir_value *handle = add_handle(ir, p->handle_count++), *has_run = add_read(ir, handle, one);
    qp_ir_value *is_first = combine(ir, QP_IR_SUB, one, has_run);
    qp_ir_binary(ir, QP_IR_ASSIGN_VARIABLE, handle, combine(ir, QP_IR_ADD, has_run, is_first));
    x = combine(ir, QP_IR_ADD, x, combine(ir, QP_IR_MUL, first, is_first));
    return is_quantized               ? x
           : stored->dtype == QP_BOOL ? qp_ir_with_number(ir, QP_IR_NOT_EQUAL, x, 0)
                                      : qp_ir_cast(ir, x, stored->dtype);
}

/* Returns what stands for a value from here on. */
static qp_ir_value *available(placer *p, qp_ir_value *value)
{
    variable *v = p->sources[value->id];
    if (!v || v->handle)
        return v ? v->read : value;
    size_t number = (size_t)(v - p->all);
    bool adds_first = p->device->initializes_late && !qp_ir_are_zeros(v->old, v->first);
    initialize(p, number, value, adds_first ? NULL : v->first);
    v->handle = add_handle(p->ir, number);
    qp_ir_value *stored = add_read(p->ir, v->handle, value);
    stored->name = value->name;
    stored = adds_first ? add_first_value(p, v, stored) : stored;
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

static void assign(placer *p, variable *v)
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
    placer p = { ir,
                 qp_ir_new(ctx),
                 device,
                 qp_new_array(ctx, variable, count),
                 count,
                 qp_new_array(ctx, variable *, ir->values.count),
                 qp_new_array(ctx, variable *, ir->values.count) };
    for (size_t i = 0; i < count; i++) {
        qp_ir_value *old = ir->inputs.items[ir->states.items[i].input].value,
                    *next = ir->outputs.items[ir->states.items[i].output].value;
        p.all[i] = (variable){ old, next, ir->states.items[i].first,
                               .also_assigned = p.targets[next->id] };
        p.sources[old->id] = p.targets[next->id] = &p.all[i];
        next->is_output = false;
    }
    __typeof__(ir->ops) ops = ir->ops;
    ir->ops = (__typeof__(ir->ops)){ 0 };
    qp_ir_add(ir, &(qp_ir_draft){ QP_IR_CALL_ONCE, QP_IR_IN(qp_ir_scalar(ir, QP_INT32, 0)),
                                  .params.subgraphs = { p.initializer } });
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
    qp_ir_prune(p.initializer);
    qp_ir_prune(ir);
    qp_protect_shared_memory(ir, device);
    return ir;
}
