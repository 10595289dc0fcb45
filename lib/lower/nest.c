/* A subgraph sees nothing but its inputs and its own constants. So a WHILE passes from step to step
 * the count of steps, the states, what it collects, and whatever its body reads from outside. */
#include "lib/lower/nest.h"

#include "lib/lower/in_place.h"
#include "lib/lower/unroll.h"

/* One operand of the WHILE. */
typedef struct variable {
    qp_ir_value *first;        /* in the main graph */
    qp_ir_value *input, *next; /* in the body; `next` is NULL if it never changes */
    const qp_ir_value *gives;  /* the value of the loop whose last step it holds, if any */
} variable;

typedef struct nester {
    qp_ir *ir, *body;
    const qp_device *device;
    qp_ir_value **inner; /* by the id of a value of the main graph: its counterpart in the body */
    QP_VEC(variable) variables;
} nester;

static qp_ir *new_graph(qp_ctx *ctx)
{
    qp_ir *graph = qp_ir_new(ctx);
    graph->largest_computed = 0;
    return graph;
}

static qp_ir_value *value_like(qp_ir *ir, const qp_ir_value *x, const qp_shape *shape)
{
    qp_ir_value *value = qp_ir_new_value(ir, x->dtype, shape);
    value->quantization = x->quantization;
    value->name = x->name;
    return value;
}

static qp_ir_value *add_input(qp_ir *graph, const qp_ir_value *like)
{
    qp_ir_value *input = value_like(graph, like, &like->shape);
    qp_push(graph->ctx, &graph->inputs, (qp_ir_port){ like->name, input });
    return input;
}

/* The result is valid until another is added. */
static variable *add_variable(nester *n, qp_ir_value *first)
{
    qp_push(n->ir->ctx, &n->variables, (variable){ first, .input = add_input(n->body, first) });
    return &n->variables.items[n->variables.count - 1];
}

/* Zeros of the type of `x`, which the file holds once however many they are. */
static qp_ir_value *zeros(qp_ir *ir, const qp_ir_value *x, const qp_shape *shape)
{
    qp_shape single = *shape;
    for (int axis = 0; axis < single.rank; axis++)
        single.dims[axis] = 1;
    qp_ir_value *zero = value_like(ir, x, &single);
    qp_ir_allocate(ir, zero);
    memset(zero->data, 0, qp_ir_size(zero));
    return qp_ir_broadcast(ir, zero, shape);
}

static qp_ir_value *integers(qp_ir *ir, const qp_shape *shape, int64_t first)
{
    qp_ir_value *vector = qp_ir_new_constant(ir, QP_INT32, shape);
    memset(vector->data, 0, qp_ir_size(vector));
    *(int64_t *)vector->data = first;
    return vector;
}

static qp_ir_value *inner(nester *n, qp_ir_value *x)
{
    qp_ir_value **known = &n->inner[x->id];
    if (*known)
        return *known;
    if (!x->data && !x->weights)
        return *known = add_variable(n, x)->input;
    *known = value_like(n->body, x, &x->shape);
    (*known)->data = x->data;
    (*known)->weights = x->weights;
    return *known;
}

static bool has_kernel(const nester *n, qp_ir_code code, const qp_ir_value *x)
{
    return n->device->kernels[code].types & qp_kernel_type_of(x);
}

/* Drops the first row along an axis, and appends another. Where the device cannot index a type, a
 * sequence moves past in this way, which copies all of it in each step. */
static qp_ir_value *shift_in(qp_ir *ir, qp_ir_value *sequence, int axis, qp_ir_value *row)
{
    qp_ir_value *parts[] = {
        qp_ir_slice_axis(ir, sequence, axis, 1, sequence->shape.dims[axis] - 1, 1), row
    };
    return qp_ir_concat(ir, (qp_ir_values){ parts, 2, 2 }, axis);
}

static qp_ir_value *nest_row(nester *n, const qp_ir_op *op)
{
    qp_ir_value *x = op->in[0];
    if (has_kernel(n, QP_IR_GATHER, x)) {
        qp_ir_draft lookup = { QP_IR_GATHER, QP_IR_IN(inner(n, x), inner(n, op->in[1])),
                               .quantization = x->quantization };
        lookup.params.axis = 1;
        return qp_ir_add(n->body, &lookup);
    }
    variable *v = add_variable(n, x);
    qp_ir_value *row = qp_ir_slice_axis(n->body, v->input, 1, 0, 1, 1);
    v->next = shift_in(n->body, v->input, 1, row);
    return row;
}

static qp_ir_value *nest_collect(nester *n, const qp_ir_op *op)
{
    int64_t size = (int64_t)op->in[0]->count;
    qp_ir_value *row = qp_ir_reshape(n->body, inner(n, op->in[0]), QP_SHAPE(1, size));
    variable *v = add_variable(n, zeros(n->ir, row, QP_SHAPE(op->steps, size)));
    v->gives = op->out;
    if (!has_kernel(n, QP_IR_UPDATE_SLICE, row))
        return v->next = shift_in(n->body, v->input, 0, row);
    qp_ir_value *start = qp_ir_binary(n->body, QP_IR_MUL, n->inner[op->in[1]->id],
                                      integers(n->body, QP_SHAPE(2), 1));
    return v->next = qp_ir_add(n->body,
                               &(qp_ir_draft){ QP_IR_UPDATE_SLICE, QP_IR_IN(v->input, row, start),
                                               .quantization = row->quantization });
}

static qp_ir_value *nest_counter(nester *n, const qp_ir_op *op)
{
    (void)op;
    variable *v = add_variable(n, integers(n->ir, QP_SHAPE(1), 0));
    v->next = qp_ir_binary(n->body, QP_IR_ADD, v->input, integers(n->body, QP_SHAPE(1), 1));
    return v->input;
}

static qp_ir_value *nest_carry(nester *n, const qp_ir_op *op)
{
    return add_variable(n, op->in[0])->input;
}

static qp_ir_value *nest_plainly(nester *n, const qp_ir_op *op)
{
    qp_ir_draft draft = qp_ir_draft_of(op);
    qp_ir_value **in = qp_new_array(n->ir->ctx, qp_ir_value *, op->in_count);
    for (size_t slot = 0; slot < op->in_count; slot++)
        in[slot] = inner(n, op->in[slot]);
    draft.in = in;
    return qp_ir_add(n->body, &draft);
}

static void link_states(const nester *n, const qp_ir_op *repeat)
{
    for (size_t slot = 1; slot < repeat->in_count; slot += 2)
        QP_EACH (v, n->variables)
            if (v->input == n->inner[repeat->in[slot]->id]) {
                v->gives = repeat->in[slot + 1];
                v->next = n->inner[v->gives->id];
            }
}

/* The position of the variable that holds a value of the loop's last step. */
static size_t variable_giving(nester *n, const qp_ir_value *x)
{
    QP_EACH (v, n->variables)
        if (v->gives == x)
            return (size_t)(v - n->variables.items);
    variable *v = add_variable(n, zeros(n->ir, x, &x->shape));
    v->gives = x;
    v->next = n->inner[x->id];
    return n->variables.count - 1;
}

/* Each output but one that passes through is the result of an op of its own. */
static void finish_body(const nester *n, uint32_t steps)
{
    QP_EACH (v, n->variables) {
        qp_ir_value *x = v->next ? v->next : v->input;
        if (v->next && (!x->producer || x->is_output))
            x = qp_ir_add(n->body, &(qp_ir_draft){ QP_IR_RESHAPE, QP_IR_IN(x), .shape = x->shape,
                                                   .quantization = x->quantization });
        qp_ir_add_output(n->body, x->name, x);
    }
    qp_ir_prune(n->body);
    QP_EACH (op, n->body->ops)
        (*op)->steps = steps;
}

static const qp_ir *make_condition(const nester *n, uint32_t steps)
{
    qp_ir *condition = new_graph(n->ir->ctx);
    QP_EACH (v, n->variables)
        add_input(condition, v->first);
    qp_ir_add_output(condition, QP_STR(""),
                     qp_ir_binary(condition, QP_IR_LESS, condition->inputs.items[0].value,
                                  integers(condition, QP_SHAPE(1), steps)));
    return condition;
}

/* Adds the WHILE, and gives each AFTER_LOOP its replacement. */
static void nest_loop(nester *n, qp_ir_readers loop, qp_ir_readers readers_of_end)
{
    static qp_ir_value *(*const rules[QP_IR_COUNT])(nester *, const qp_ir_op *) = {
        [QP_IR_LOOP] = nest_counter,
        [QP_IR_CARRY] = nest_carry,
        [QP_IR_ROW] = nest_row,
        [QP_IR_COLLECT] = nest_collect,
    };
    const qp_ir_op *repeat = qp_pop(loop);
    n->ir->provenance = repeat->provenance;
    QP_EACH (each, loop) {
        const qp_ir_op *op = *each;
        n->body->provenance = op->provenance;
        qp_ir_value *result = (rules[op->code] ? rules[op->code] : nest_plainly)(n, op);
        QP_EACH_RESULT (original, op) {
            n->inner[original->id] = result;
            result->name = original->name;
            result = result->next_result;
        }
    }
    link_states(n, repeat);
    QP_EACH (op, readers_of_end)
        variable_giving(n, (*op)->in[0]);
    finish_body(n, repeat->steps);

    size_t count = n->variables.count, made = 0;
    qp_ir_value **operands = qp_new_array(n->ir->ctx, qp_ir_value *, 2 * count),
                **results = operands + count;
    for (size_t i = 0; i < count; i++)
        operands[i] = n->variables.items[i].first;
    qp_ir_draft draft = { QP_IR_WHILE, operands, count,
                          .params.subgraphs = { make_condition(n, repeat->steps), n->body } };
    const qp_ir_op *call = qp_ir_add(n->ir, &draft)->producer;
    QP_EACH_RESULT (result, call) {
        result->quantization = operands[made]->quantization;
        results[made++] = result;
    }
    QP_EACH (op, readers_of_end) {
        qp_ir_value *old = (*op)->out;
        old->replacement =
            qp_ir_reshape(n->ir, results[variable_giving(n, (*op)->in[0])], &old->shape);
    }
}

static qp_ir_value *current(qp_ir_value *x)
{
    if (!x->replacement)
        return x;
    x->replacement->name = x->name;
    x->replacement->is_output |= x->is_output;
    return x->replacement;
}

const qp_ir *qp_nest_loops(const qp_ir *quantized, const qp_device *device)
{
    if (!QP_ANY(op, quantized->ops, (*op)->steps))
        return quantized;
    qp_ir *ir = qp_ir_copy(quantized), flat = *ir;
    const qp_ir_readers *readers = qp_ir_find_readers(ir);
    ir->largest_computed = 0;
    ir->ops = (__typeof__(ir->ops)){ 0 };
    QP_EACH (each, flat.ops) {
        qp_ir_op *op = *each;
        for (size_t slot = 0; slot < op->in_count; slot++)
            op->in[slot] = current(op->in[slot]);
        if (op->code == QP_IR_REPEAT && !device->kernels[QP_IR_WHILE].types)
            qp_unroll_loop(ir, device, qp_ir_body_of(&flat, op), readers[op->out->id]);
        else if (op->code == QP_IR_REPEAT)
            nest_loop(&(nester){ ir, new_graph(ir->ctx), device,
                                 .inner = qp_new_array(ir->ctx, qp_ir_value *, ir->values.count) },
                      qp_ir_body_of(&flat, op), readers[op->out->id]);
        else if (!op->steps && op->code != QP_IR_AFTER_LOOP)
            qp_push(ir->ctx, &ir->ops, op);
    }
    QP_EACH (output, ir->outputs)
        output->value = current(output->value);
    qp_ir_prune(ir);
    qp_protect_shared_memory(ir, device);
    return ir;
}
