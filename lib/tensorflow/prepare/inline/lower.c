/* Lowers If, Case and While to Switch and Merge nodes, in the form that TensorFlow 1.x builds.
 * Their functions then are plain nodes, which can be quantized and can read constants. */
#include "lib/tensorflow/prepare/inline/lower.h"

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

/* If and Case. A Case is a chain of two-way conds, each in the false branch of the one before. */

/* One side of a two-way cond. */
typedef struct side {
    qp_node *pivot;
    qp_tensor *inputs; /* the site's, as they are seen there */
} side;

/* What is true just when the node chooses this branch, of those that are left. */
static qp_tensor add_predicate(const lowering *l, side rest, size_t branch)
{
    qp_ctx *ctx = l->inliner->ctx;
    qp_tensor predicate = rest.inputs[0];
    if (qp_is(l->site->node, QP_OP_CASE)) {
        int32_t *index = qp_clone(ctx, (int32_t)branch);
        qp_node *number = add(l, "index", QP_OP_CONST, QP_NO_TYPE, NULL, 0);
        qp_node_make_constant(
            ctx, number,
            &(qp_value){ QP_INT32, QP_SCALAR_SHAPE, { (char *)index, sizeof *index } });
        if (rest.pivot)
            qp_node_add_inputs(ctx, number, &(qp_tensor){ rest.pivot, QP_CONTROL }, 1);
        predicate = qp_output(add(l, "Equal", QP_OP_EQUAL, QP_INT32,
                                  (qp_tensor[]){ predicate, qp_output(number) }, 2));
    }
    return qp_output(
        (branch ? add : add_entry)(l, "pred_id", QP_OP_IDENTITY, QP_BOOL, &predicate, 1));
}

/* Returns the true side, and leaves the false one in `rest`. For tf.gradients, a Switch belongs to
 * one side, so each has its own. */
static side add_fork(const lowering *l, side *rest, const qp_function *function, size_t branch)
{
    const qp_node *node = l->site->node;
    qp_tensor predicate = add_predicate(l, *rest, branch);
    qp_node *choice =
        add(l, "Switch", QP_OP_SWITCH, QP_BOOL, (qp_tensor[]){ predicate, predicate }, 2);
    side taken = { add(l, "switch_t", QP_OP_IDENTITY, QP_BOOL, &(qp_tensor){ choice, 1 }, 1),
                   qp_new_array(l->inliner->ctx, qp_tensor, node->input_count) };
    rest->pivot = add(l, "switch_f", QP_OP_IDENTITY, QP_BOOL, &(qp_tensor){ choice, 0 }, 1);
    for (size_t slot = qp_is(node, QP_OP_IF); slot < node->input_count; slot++) {
        qp_dtype dtype = slot ? function->arguments.items[slot - 1].dtype : QP_INT32;
        qp_tensor operands[] = { rest->inputs[slot], predicate };
        rest->inputs[slot] = qp_output(add(l, "Switch", QP_OP_SWITCH, dtype, operands, 2));
        taken.inputs[slot] = (qp_tensor){ add(l, "Switch", QP_OP_SWITCH, dtype, operands, 2), 1 };
    }
    return taken;
}

/* Branches count in the order in which they are tried, so an If's first is its `then`. */
static qp_instance lower_branch(const lowering *l, qp_bodies bodies, size_t number, side place)
{
    qp_ctx *ctx = l->inliner->ctx;
    bool is_if = qp_is(l->site->node, QP_OP_IF);
    const qp_body *body = bodies.items[is_if ? !number : number];
    qp_str leaf = is_if ? qp_str_of(number ? "else" : "then") : qp_format(ctx, "case_%zu", number);
    qp_instance branch = {
        .body = body,
        .attr = !is_if   ? "branches"
                : number ? "else_branch"
                         : "then_branch",
        .scope = qp_name_in(ctx, l->scope, leaf),
        .arguments = place.inputs + 1,
        .pivot = place.pivot,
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

void qp_lower_cond(qp_inliner *inliner, const qp_site *site, qp_bodies branches)
{
    qp_ctx *ctx = inliner->ctx;
    lowering l = { inliner, site, qp_inliner_node_scope(inliner, site) };
    size_t count = branches.count - 1;
    side rest = { site->pivot, qp_new_array(ctx, qp_tensor, site->node->input_count) };
    memcpy(rest.inputs, site->node->inputs, site->node->input_count * sizeof *rest.inputs);
    qp_tensors *taken = qp_new_array(ctx, qp_tensors, count);
    for (size_t i = 0; i < count; i++) {
        side place = add_fork(&l, &rest, branches.items[0]->function, i);
        taken[i] = lower_branch(&l, branches, i, place).results;
    }

    qp_instance last = lower_branch(&l, branches, count, rest);
    qp_tensors results = last.results;
    while (count-- > 0)
        for (size_t i = 0; i < results.count; i++)
            results.items[i] = qp_output(add_merge(&l, qp_node_type(results.items[i].node),
                                                   results.items[i], taken[count].items[i]));
    results.items[results.count - 1].port = QP_CONTROL;
    qp_site_return(inliner, site, &last, results);
}

/* While */

/* A list that the body only reads still goes round the loop: tf.gradients cannot sum the gradients
 * of one that enters as a constant. The first variable always does, to drive the loop. */
static bool is_invariant(const qp_body *body, size_t i)
{
    qp_dtype dtype = body->function->arguments.items[i].dtype;
    qp_tensor result = qp_skip_identities(body->results.items[i]);
    /* An inner loop hands back the resources that it took. */
    if (dtype == QP_RESOURCE && qp_is(result.node, QP_OP_WHILE) &&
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
    qp_str shapes = qp_wire_bytes(qp_attr_find(loop, "output_shapes"), QP_ATTR_LIST);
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
