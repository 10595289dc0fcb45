/* Spells out If and While as Switch and Merge nodes, in the form that TensorFlow 1.x builds. Their
 * functions then are plain nodes, which can be quantized and can read constants. */
#include "lib/prepare/instance.h"

typedef struct lowering {
    qp_inliner *inliner;
    const qp_site *site;
    qp_str scope;
} lowering;

static qp_node *add(const lowering *l, const char *name, qp_op op, qp_dtype dtype,
                    const qp_tensor *inputs, size_t count)
{
    qp_str full_name = qp_name_in(l->inliner->ctx, l->scope, qp_str_of(name));
    return qp_inliner_add(l->inliner, l->site, full_name, op, dtype, inputs, count);
}

/* A node through which an input of the site comes in, once the site's control inputs have run. */
static qp_node *add_entry(const lowering *l, const char *name, qp_op op, qp_dtype dtype,
                          const qp_tensor *inputs, size_t count)
{
    const qp_node *node = l->site->node;
    qp_node *entry = add(l, name, op, dtype, inputs, count);
    qp_node_add_inputs(l->inliner->ctx, entry, node->inputs + node->input_count,
                       node->control_count);
    if (l->site->pivot)
        qp_node_add_inputs(l->inliner->ctx, entry, &(qp_tensor){ l->site->pivot, QP_CONTROL }, 1);
    return entry;
}

static qp_node *add_merge(const lowering *l, qp_dtype dtype, qp_tensor first, qp_tensor second)
{
    qp_node *merge = add(l, "Merge", QP_OP_MERGE, dtype, (qp_tensor[]){ first, second }, 2);
    qp_attr_set_int(l->inliner->ctx, merge, "N", 2);
    return merge;
}

/* A node that runs when the instance is chosen, and has had its effects. */
static qp_node *add_end(const lowering *l, qp_instance *instance)
{
    if (!instance->effects.count)
        return instance->pivot;
    qp_push(l->inliner->ctx, &instance->effects, qp_control(instance->pivot));
    return add(l, "end", QP_OP_NO_OP, QP_NO_TYPE, instance->effects.items, instance->effects.count);
}

/* If */

static qp_instance lower_branch(const lowering *l, const qp_body *body, int port, qp_node *choice,
                                qp_nodes switches)
{
    qp_ctx *ctx = l->inliner->ctx;
    qp_tensors arguments = { 0 };
    QP_EACH (node, switches)
        qp_push(ctx, &arguments, (qp_tensor){ *node, port });
    qp_instance branch = {
        .body = body,
        .attr = port ? "then_branch" : "else_branch",
        .scope = qp_name_in(ctx, l->scope, port ? QP_STR("then") : QP_STR("else")),
        .arguments = arguments.items,
        .pivot = add(l, port ? "switch_t" : "switch_f", QP_OP_IDENTITY, QP_BOOL,
                     &(qp_tensor){ choice, port }, 1),
    };
    qp_instance_copy(l->inliner, l->site, &branch);

    /* One more result tells the site's control readers that the branch has ended. */
    qp_node *end = add_end(l, &branch);
    qp_push(ctx, &branch.results, qp_output(branch.pivot));
    for (size_t i = 0; i < branch.results.count; i++) {
        qp_dtype dtype = i < body->results.count ? body->function->results.items[i].dtype : QP_BOOL;
        qp_tensor inputs[] = { branch.results.items[i], qp_control(end) };
        branch.results.items[i] = qp_output(add(l, "result", QP_OP_IDENTITY, dtype, inputs, 2));
    }
    return branch;
}

void qp_lower_if(qp_inliner *inliner, const qp_site *site, qp_bodies branches)
{
    qp_ctx *ctx = inliner->ctx;
    lowering l = { inliner, site, qp_inliner_node_scope(inliner, site) };
    const qp_function *function = branches.items[0]->function;
    const qp_tensor *inputs = site->node->inputs;
    qp_tensor predicate = qp_output(add_entry(&l, "pred_id", QP_OP_IDENTITY, QP_BOOL, inputs, 1));
    qp_node *choice =
        add(&l, "Switch", QP_OP_SWITCH, QP_BOOL, (qp_tensor[]){ predicate, predicate }, 2);
    qp_nodes switches = { 0 };
    QP_EACH (argument, function->arguments) {
        qp_tensor operands[] = { *++inputs, predicate };
        qp_push(ctx, &switches, add(&l, "Switch", QP_OP_SWITCH, argument->dtype, operands, 2));
    }
    qp_instance no = lower_branch(&l, branches.items[0], 0, choice, switches);
    qp_instance yes = lower_branch(&l, branches.items[1], 1, choice, switches);

    qp_tensors results = { 0 };
    for (size_t i = 0; i < no.results.count; i++) {
        qp_dtype dtype = qp_node_type(no.results.items[i].node);
        qp_node *merge = add_merge(&l, dtype, no.results.items[i], yes.results.items[i]);
        qp_push(ctx, &results, i < function->results.count ? qp_output(merge) : qp_control(merge));
    }
    qp_site_return(inliner, site, &no, results);
}

/* While */

/* A list that the body only reads still goes round the loop: tf.gradients cannot sum the gradients
 * of one that enters as a constant. The first variable always does, to drive the loop. */
static bool is_invariant(const qp_body *body, size_t i)
{
    qp_dtype dtype = body->function->arguments.items[i].dtype;
    qp_tensor result = qp_skip_identities(body->results.items[i]);
    /* An inner loop hands back the resources that it took. */
    if (dtype == QP_RESOURCE && qp_is_while(result.node) &&
        (uint32_t)result.port < result.node->input_count)
        result = qp_skip_identities(result.node->inputs[result.port]);
    return i > 0 && dtype != QP_VARIANT && result.node->id == i;
}

static qp_node *add_enter(const lowering *l, size_t i, qp_dtype dtype, bool is_constant)
{
    qp_ctx *ctx = l->inliner->ctx;
    const qp_node *loop = l->site->node;
    qp_node *enter = add_entry(l, "Enter", QP_OP_ENTER, dtype, &loop->inputs[i], 1);
    qp_attr_set_string(ctx, enter, "frame_name",
                       qp_name_in(ctx, l->scope, QP_STR("while_context")));
    qp_attr_set_bool(ctx, enter, "is_constant", is_constant);
    qp_attr_set_int(ctx, enter, "parallel_iterations",
                    qp_attr_int(loop, "parallel_iterations", 10));
    return enter;
}

/* TensorFlow infers no shapes across a loop's back edge. */
static void record_shape(qp_ctx *ctx, qp_node *node, qp_str shape)
{
    qp_buffer list = { 0 }, encoded = { 0 };
    qp_put_bytes(ctx, &list, QP_ATTR_SHAPE, shape);
    if (qp_is_merge(node))
        qp_put_shape(ctx, &list, QP_ATTR_SHAPE, &QP_SCALAR_SHAPE);
    qp_put_bytes(ctx, &encoded, QP_ATTR_LIST, qp_buffer_str(&list));
    qp_attr_set(ctx, node, "_output_shapes", qp_buffer_str(&encoded));
}

/* Each loop variable as the condition sees it: a Merge, or the Enter of an invariant. */
static qp_tensor *enter_loop(const lowering *l, const qp_body *body)
{
    const qp_node *loop = l->site->node;
    qp_tensor *variables = qp_new_array(l->inliner->ctx, qp_tensor, loop->input_count);
    qp_str shapes = qp_wire_find(qp_attr_find(loop, "output_shapes"), QP_ATTR_LIST).bytes;
    for (size_t i = 0; i < loop->input_count; i++) {
        qp_dtype dtype = body->function->arguments.items[i].dtype;
        qp_field shape;
        bool has_shape = qp_wire_next(&shapes, &shape) && dtype != QP_VARIANT;
        variables[i] = qp_output(add_enter(l, i, dtype, is_invariant(body, i)));
        if (is_invariant(body, i))
            continue;
        variables[i] = qp_output(add_merge(l, dtype, variables[i], variables[i]));
        if (has_shape)
            record_shape(l->inliner->ctx, variables[i].node, shape.bytes);
    }
    return variables;
}

static qp_tensor lower_condition(const lowering *l, const qp_body *body, const qp_tensor *variables)
{
    qp_instance condition = { .body = body,
                              .attr = "cond",
                              .scope = qp_name_in(l->inliner->ctx, l->scope, QP_STR("cond")),
                              .arguments = variables,
                              .pivot = variables[0].node };
    qp_instance_copy(l->inliner, l->site, &condition);
    qp_tensor inputs[] = { condition.results.items[0], qp_control(add_end(l, &condition)) };
    return qp_output(add(l, "LoopCond", QP_OP_LOOP_COND, QP_NO_TYPE, inputs, 2));
}

void qp_lower_while(qp_inliner *inliner, const qp_site *site, qp_bodies functions)
{
    qp_ctx *ctx = inliner->ctx;
    lowering l = { inliner, site, qp_inliner_node_scope(inliner, site) };
    size_t count = site->node->input_count;
    qp_tensor *variables = enter_loop(&l, functions.items[1]);
    qp_tensor goes_on = lower_condition(&l, functions.items[0], variables);

    qp_tensor *arguments = qp_new_array(ctx, qp_tensor, count);
    qp_tensors results = { 0 };
    for (size_t i = 0; i < count; i++) {
        qp_tensor result = site->node->inputs[i];
        arguments[i] = variables[i];
        if (qp_is_merge(variables[i].node)) {
            qp_dtype dtype = qp_node_type(variables[i].node);
            qp_node *choice =
                add(&l, "Switch", QP_OP_SWITCH, dtype, (qp_tensor[]){ variables[i], goes_on }, 2);
            arguments[i] =
                qp_output(add(&l, "Identity", QP_OP_IDENTITY, dtype, &(qp_tensor){ choice, 1 }, 1));
            result = qp_output(add(&l, "Exit", QP_OP_EXIT, dtype, &(qp_tensor){ choice, 0 }, 1));
        }
        qp_push(ctx, &results, result);
    }

    qp_instance body = { .body = functions.items[1],
                         .attr = "body",
                         .scope = qp_name_in(ctx, l.scope, QP_STR("body")),
                         .arguments = arguments,
                         .pivot = arguments[0].node };
    qp_instance_copy(inliner, site, &body);
    qp_node *end = add_end(&l, &body);
    for (size_t i = 0; i < count; i++) {
        qp_node *merge = variables[i].node;
        qp_tensor inputs[] = { body.results.items[i], qp_control(end) };
        if (qp_is_merge(merge))
            qp_node_set_input(merge, 1,
                              qp_output(add(&l, "NextIteration", QP_OP_NEXT_ITERATION,
                                            qp_node_type(merge), inputs, 2)));
    }
    qp_push(ctx, &results, qp_control(results.items[0].node));
    qp_site_return(inliner, site, &body, results);
}
