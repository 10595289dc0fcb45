#include "lib/source/variables.h"

#include "lib/ir/rewrite.h"

qp_ir_value *qp_open_variable(qp_ir *ir, qp_str name, qp_ir_value *first)
{
    if (qp_ir_is_real(first) && first->count) {
        qp_interval found = ir->simd->extremes(first->data, first->count);
        if (!isfinite(found.low) || !isfinite(found.high))
            qp_fail_with_remedy(
                ir->ctx, QP_ERR_INVALID_WEIGHTS,
                QP_ADVICE("Reset the model's state to finite values before it is saved"),
                "the variable \"%.*s\" starts with NaN or infinity, which no integer "
                "can stand for",
                QP_SHOW(name));
    }
    qp_ir_value *value = qp_ir_new_value(ir, first->dtype, &first->shape);
    value->name = name;
    first->owns_data = false;
    qp_push(ir->ctx, &ir->states, (qp_ir_state){ ir->inputs.count, 0, first->data });
    qp_push(ir->ctx, &ir->inputs, (qp_ir_port){ name, value });
    ir->variable_count++;
    return value;
}

void qp_close_variable(qp_ir *ir, size_t index, qp_ir_value *last)
{
    qp_ir_state *state = &ir->states.items[index];
    const qp_ir_port *input = &ir->inputs.items[state->input];
    if (last->dtype != input->value->dtype || !qp_shapes_equal(&last->shape, &input->value->shape))
        qp_fail_with_remedy(
            ir->ctx, QP_ERR_UNSUPPORTED_GRAPH,
            QP_ADVICE("Give the state one size, and run the model with the batch that it has"),
            "a run changes the variable \"%.*s\" from %s %s to %s %s, and a file's tensors cannot "
            "change",
            QP_SHOW(input->key), qp_dtype_name(input->value->dtype),
            qp_shape_text(ir->ctx, &input->value->shape).data, qp_dtype_name(last->dtype),
            qp_shape_text(ir->ctx, &last->shape).data);
    state->output = ir->outputs.count;
    qp_ir_add_output(ir, input->key, last);
}

/* By id: the values that the outputs depend on, in this run or by way of a variable. */
static const bool *find_needed(const qp_ir *ir)
{
    const qp_ir_value **assigned = qp_new_array(ir->ctx, const qp_ir_value *, ir->values.count);
    QP_EACH (state, ir->states)
        assigned[ir->inputs.items[state->input].value->id] = ir->outputs.items[state->output].value;
    bool *is_needed = qp_new_array(ir->ctx, bool, ir->values.count);
    QP_VEC(const qp_ir_value *) pending = { 0 };
    for (size_t i = 0; !qp_ir_is_variable_output(ir, i); i++)
        qp_push(ir->ctx, &pending, ir->outputs.items[i].value);
    while (pending.count) {
        const qp_ir_value *value = qp_pop(pending);
        if (is_needed[value->id])
            continue;
        is_needed[value->id] = true;
        if (assigned[value->id])
            qp_push(ir->ctx, &pending, assigned[value->id]);
        for (size_t slot = 0; value->producer && slot < value->producer->in_count; slot++)
            qp_push(ir->ctx, &pending, value->producer->in[slot]);
    }
    return is_needed;
}

void qp_drop_idle_variables(qp_ir *ir)
{
    if (!ir->variable_count)
        return;
    const bool *is_needed = find_needed(ir);
    size_t count = ir->variable_count;
    ir->inputs.count -= count;
    ir->outputs.count -= count;
    ir->states.count = 0;
    for (size_t i = 0; i < count; i++) {
        qp_ir_state state = ir->states.items[i];
        qp_ir_port input = ir->inputs.items[state.input], output = ir->outputs.items[state.output];
        output.value->is_output = false;
        if (!is_needed[input.value->id])
            continue;
        ir->states.items[ir->states.count++] =
            (qp_ir_state){ ir->inputs.count, ir->outputs.count, state.first };
        ir->inputs.items[ir->inputs.count++] = input;
        ir->outputs.items[ir->outputs.count++] = output;
    }
    ir->variable_count = ir->states.count;
    QP_EACH (output, ir->outputs)
        output->value->is_output = true;
    if (ir->variable_count < count)
        qp_ir_prune(ir);
}
