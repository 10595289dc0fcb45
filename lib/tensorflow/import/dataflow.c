#include "lib/tensorflow/import/dataflow.h"

#include <inttypes.h>

enum { DEEPEST_LOOP = 32, OUTSIDE_LOOPS = 1 };

typedef struct loop {
    qp_nodes enters, merges, exits;
    qp_node *condition;
    size_t node_count;
    /* A number that no other iteration of any loop has; 0 while the loop is not running. */
    uint64_t iteration;
} loop;

/* Of one node. */
typedef struct state {
    qp_operands results;
    const qp_import_error *error; /* of every result */
    uint64_t iteration;           /* in which the results were computed */
    loop *loop;                   /* of the Enter that stands for a frame */
    bool is_dead;
    bool is_waiting; /* for its inputs to run */
} state;

struct qp_dataflow {
    qp_ctx *ctx;
    qp_translator *translator;
    qp_dataflow_hooks hooks;
    state *states;       /* by id */
    uint64_t iterations; /* the last number that an iteration got */
    uint64_t unrolled_nodes;
    int depth; /* of the loops that are running */
};

static bool unrolls(const qp_dataflow *f)
{
    return !f->translator->needs_shapes_only;
}

static loop *loop_of(qp_dataflow *f, const qp_frame *frame)
{
    state *s = &f->states[frame->enter->id];
    return s->loop = s->loop ? s->loop : qp_new(f->ctx, loop);
}

/* The slot of a Merge that closes a loop, or -1. */
static int back_edge_of(const qp_node *node)
{
    for (uint32_t slot = 0; qp_is_merge(node) && node->input_count == 2 && slot < 2; slot++)
        if (qp_is_back_edge(node->inputs[slot]))
            return (int)slot;
    return -1;
}

qp_dataflow *qp_dataflow_open(qp_translator *t, const qp_graph *graph, qp_dataflow_hooks hooks)
{
    qp_ctx *ctx = t->ir->ctx;
    qp_dataflow *f =
        qp_clone(ctx, (qp_dataflow){ ctx, t, hooks, qp_new_array(ctx, state, graph->nodes.count),
                                     .iterations = OUTSIDE_LOOPS });
    for (size_t id = 0; unrolls(f) && id < graph->nodes.count; id++) {
        qp_node *node = graph->nodes.items[id];
        const qp_frame *frame = qp_is(node, QP_OP_EXIT) ? node->inputs[0].node->frame : node->frame;
        if (!frame)
            continue;
        loop *l = loop_of(f, frame);
        l->node_count++;
        if (qp_is(node, QP_OP_EXIT))
            qp_push(ctx, &l->exits, node);
        else if (qp_is(node, QP_OP_ENTER))
            qp_push(ctx, &l->enters, node);
        else if (back_edge_of(node) >= 0)
            qp_push(ctx, &l->merges, node);
        else if (node->op == QP_OP_LOOP_COND)
            l->condition = node;
    }
    return f;
}

static uint64_t iteration_of(qp_dataflow *f, const qp_node *node)
{
    uint64_t iteration = node->frame && unrolls(f) ? loop_of(f, node->frame)->iteration : 0;
    return iteration ? iteration : OUTSIDE_LOOPS;
}

static bool is_done(qp_dataflow *f, const qp_node *node)
{
    return f->states[node->id].iteration == iteration_of(f, node);
}

static bool is_dead(qp_operand operand)
{
    return !operand.value && !operand.parts && !operand.list && !operand.table &&
           !operand.bitcast_from && !operand.error;
}

static qp_operand refused(qp_dataflow *f, const qp_node *node, const char *reason)
{
    qp_str message =
        qp_format(f->ctx, QP_CANNOT_RUN, QP_SHOW(node->op_name), QP_SHOW(node->name), reason);
    return (qp_operand){ .error = qp_import_error_at(f->ctx, node, message.data) };
}

qp_operand qp_dataflow_peek(const qp_dataflow *f, qp_tensor tensor)
{
    const state *s = &f->states[tensor.node->id];
    if (s->is_dead || (size_t)tensor.port >= s->results.count)
        return (qp_operand){ .error = s->is_dead ? NULL : s->error };
    return s->results.items[tensor.port];
}

static void set_result(qp_dataflow *f, qp_tensor tensor, qp_operand operand)
{
    state *s = &f->states[tensor.node->id];
    while (s->results.count <= (size_t)tensor.port)
        qp_push(f->ctx, &s->results, (qp_operand){ .error = s->error });
    s->results.items[tensor.port] = operand;
    s->iteration = iteration_of(f, tensor.node);
    s->is_dead = false;
    if (operand.value && f->hooks.see)
        f->hooks.see(f->hooks.user, tensor, operand.value);
}

void qp_dataflow_feed(qp_dataflow *f, qp_tensor tensor, qp_ir_value *value)
{
    set_result(f, tensor, (qp_operand){ .value = value });
}

/* A result of a node that has run. */
static qp_operand result_of(qp_dataflow *f, qp_tensor tensor)
{
    enum { MOST_SUPPLIED = 1024 };
    const state *s = &f->states[tensor.node->id];
    qp_operand operand = qp_dataflow_peek(f, tensor);
    bool is_missing = !s->is_dead && (size_t)tensor.port >= s->results.count;
    qp_ir_value *supplied =
        f->hooks.supply && (is_missing || operand.error) && tensor.port < MOST_SUPPLIED
            ? f->hooks.supply(f->hooks.user, tensor)
            : NULL;
    if (supplied)
        set_result(f, tensor, operand = (qp_operand){ .value = supplied });
    else if (is_missing && !operand.error)
        operand = refused(f, tensor.node,
                          "the model reads one of its results that quantd does not compute");
    return operand;
}

bool qp_dataflow_routes(const qp_node *node)
{
    return (qp_has_trait(node, QP_FORWARDS | QP_ROUTES) && qp_role_of(node) != QP_ROLE_CALL) ||
           node->op == QP_OP_IDENTITY_N;
}

static void run_switch(qp_dataflow *f, qp_node *node, qp_operand data, qp_operand predicate)
{
    double truth = 0;
    if (unrolls(f) && !(predicate.value && qp_ir_is_scalar(predicate.value, &truth)))
        data = predicate.error ? predicate
                               : refused(f, node, "its branch depends on the inputs' values");
    for (int32_t port = 0; port < 2; port++) {
        bool is_taken = !unrolls(f) || data.error || port == (truth != 0);
        set_result(f, (qp_tensor){ node, port }, is_taken ? data : (qp_operand){ 0 });
    }
}

static void run_merge(qp_dataflow *f, qp_node *node)
{
    qp_operand chosen = { 0 };
    if (unrolls(f) && back_edge_of(node) >= 0)
        chosen = refused(f, node, "it lies inside a loop, and is read from outside");
    for (uint32_t slot = 0; slot < node->input_count; slot++)
        if (!qp_is_back_edge(node->inputs[slot]) &&
            (is_dead(chosen) || (chosen.error && !unrolls(f))))
            chosen = result_of(f, node->inputs[slot]);
    set_result(f, qp_output(node), chosen);
    f->states[node->id].is_dead = is_dead(chosen);
}

/* The inputs of the node have run. */
static void run_node(qp_dataflow *f, qp_node *node)
{
    qp_translator *t = f->translator;
    state *s = &f->states[node->id];
    s->iteration = iteration_of(f, node);
    s->is_dead = false;
    if (qp_is_merge(node)) {
        run_merge(f, node);
        return;
    }
    const qp_import_error *error = NULL;
    t->operands.count = 0;
    for (uint32_t slot = 0; slot < qp_edge_count(node); slot++) {
        if (slot >= node->input_count) {
            s->is_dead |= f->states[node->inputs[slot].node->id].is_dead;
            continue;
        }
        qp_operand operand = result_of(f, node->inputs[slot]);
        s->is_dead |= is_dead(operand);
        error = error ? error : operand.error;
        qp_push(f->ctx, &t->operands, operand);
    }
    /* A constant in a loop keeps its value. */
    if (s->is_dead || (node->input_count == 0 && s->results.count))
        return;
    s->results.count = 0;
    s->error = NULL;
    if (qp_is_switch(node)) {
        run_switch(f, node, t->operands.items[0], t->operands.items[1]);
        return;
    }
    /* A quantizer has its operand's shape, even while training computes its range. */
    bool routes =
        qp_dataflow_routes(node) || (!unrolls(f) && qp_role_of(node) == QP_ROLE_QUANTIZER);
    if (!routes && (s->error = error ? error : qp_translate(t, node)))
        return;
    qp_operands results = routes ? t->operands : t->results;
    for (size_t port = 0; port < results.count; port++)
        set_result(f, (qp_tensor){ node, (int32_t)port }, results.items[port]);
}

/* Loops */

static _Noreturn void refuse_long_loop(qp_dataflow *f, const qp_node *node)
{
    qp_blame(f->ctx, node);
    qp_fail(f->ctx, QP_ERR_LIMIT_EXCEEDED,
            "with the loop of \"%.*s\" unrolled, the model passes the limit of %" PRIu64
            " nodes: export one step of the loop, with its state as inputs and outputs",
            QP_SHOW(node->name), f->ctx->limits[QP_LIMIT_NODES]);
}

/* The trips that a loop will make, if its condition is `i < limit`, or a conjunction of those, and
 * `i` counts the trips. Else 0. With this, a loop that is far too long is refused at once. */
static double trips_foreseen(const qp_dataflow *f, qp_tensor condition, double trips_made,
                             int depth)
{
    const qp_node *node = qp_skip_identities(condition).node;
    if (node->op == QP_OP_LOGICAL_AND && depth < 4)
        return fmin(trips_foreseen(f, node->inputs[0], trips_made, depth + 1),
                    trips_foreseen(f, node->inputs[1], trips_made, depth + 1));
    if (node->op != QP_OP_LESS)
        return 0;
    const qp_ir_value *counter = qp_dataflow_peek(f, node->inputs[0]).value;
    const qp_ir_value *limit = qp_dataflow_peek(f, node->inputs[1]).value;
    double count, trips;
    bool is_counter = counter && limit && qp_ir_is_scalar(counter, &count) &&
                      qp_ir_is_scalar(limit, &trips) && count == trips_made;
    return is_counter ? trips : 0;
}

/* Runs the iterations. Returns the condition's last value, or else the error or the dead tensor
 * that it gave instead. `values` are those of the loop's variables. */
static qp_operand iterate(qp_dataflow *f, loop *l, const qp_node *exit, qp_operand *values)
{
    enum { TRIPS_BEFORE_FORECAST = 16 };
    for (uint64_t trips = 0;; trips++) {
        l->iteration = ++f->iterations;
        for (size_t i = 0; i < l->merges.count; i++)
            set_result(f, qp_output(l->merges.items[i]), values[i]);
        qp_operand goes_on = qp_dataflow_get(f, qp_output(l->condition));
        double truth;
        if (!goes_on.value)
            return goes_on;
        if (!qp_ir_is_scalar(goes_on.value, &truth))
            return refused(f, exit, "the length of its loop depends on the inputs' values");
        if (truth == 0)
            return goes_on;

        double foreseen = trips == TRIPS_BEFORE_FORECAST
                              ? trips_foreseen(f, l->condition->inputs[0], (double)trips, 0)
                              : 0;
        f->unrolled_nodes += l->node_count;
        if (fmax((double)f->unrolled_nodes, foreseen * (double)l->node_count) >
            (double)f->ctx->limits[QP_LIMIT_NODES])
            refuse_long_loop(f, exit);
        qp_poll(f->ctx);
        for (size_t i = 0; i < l->merges.count; i++) {
            const qp_node *merge = l->merges.items[i];
            values[i] = qp_dataflow_get(f, merge->inputs[back_edge_of(merge)]);
        }
    }
}

static void run_loop(qp_dataflow *f, loop *l, qp_node *exit)
{
    if (!l->condition || l->iteration || f->depth == DEEPEST_LOOP) {
        set_result(f, qp_output(exit),
                   refused(f, exit, "its loop is malformed, or is nested too deeply"));
        return;
    }
    f->depth++;
    l->iteration = ++f->iterations;
    qp_operand *values = qp_new_array(f->ctx, qp_operand, l->merges.count);
    for (size_t i = 0; i < l->merges.count; i++) {
        const qp_node *merge = l->merges.items[i];
        values[i] = qp_dataflow_get(f, merge->inputs[!back_edge_of(merge)]);
    }
    qp_operand end = iterate(f, l, exit, values);
    QP_EACH (each, l->exits) {
        qp_operand result = end.value ? qp_dataflow_get(f, (*each)->inputs[0]) : end;
        set_result(f, qp_output(*each), result);
        f->states[(*each)->id].is_dead = is_dead(result);
    }
    l->iteration = 0;
    f->depth--;
}

static loop *loop_ended_by(qp_dataflow *f, const qp_node *node)
{
    const qp_frame *frame =
        unrolls(f) && qp_is(node, QP_OP_EXIT) ? node->inputs[0].node->frame : NULL;
    return frame ? loop_of(f, frame) : NULL;
}

/* The next node that must run before this one; NULL if none is left. An Exit waits for all that
 * enters its loop, so that a chain of loops needs no recursion. */
static qp_node *next_to_run(qp_dataflow *f, qp_edge *visit)
{
    const qp_node *node = visit->reader;
    const loop *l = loop_ended_by(f, node);
    while (visit->slot < (l ? l->enters.count : qp_edge_count(node))) {
        qp_tensor need = l ? l->enters.items[visit->slot]->inputs[0] : node->inputs[visit->slot];
        visit->slot++;
        if (!(qp_is_merge(node) && qp_is_back_edge(need)) && !is_done(f, need.node))
            return need.node;
    }
    return NULL;
}

qp_operand qp_dataflow_get(qp_dataflow *f, qp_tensor tensor)
{
    qp_edges path = { 0 };
    for (qp_node *need = is_done(f, tensor.node) ? NULL : tensor.node; need || path.count;) {
        if (need && f->states[need->id].is_waiting) {
            qp_blame(f->ctx, need);
            qp_fail(f->ctx, QP_ERR_INVALID_GRAPH, "the loop of \"%.*s\" needs its own result",
                    QP_SHOW(need->name));
        }
        if (need) {
            f->states[need->id].is_waiting = true;
            qp_push(f->ctx, &path, (qp_edge){ need, 0 });
        }
        need = next_to_run(f, &path.items[path.count - 1]);
        if (need)
            continue;
        qp_node *node = qp_pop(path).reader;
        loop *l = loop_ended_by(f, node);
        if (l)
            run_loop(f, l, node);
        else
            run_node(f, node);
        f->states[node->id].is_waiting = false;
    }
    qp_release(f->ctx, path.items, path.capacity * sizeof *path.items);
    return result_of(f, tensor);
}
