/* Resolves conds of Switch and Merge nodes whose predicate is constant, as a run would.
 *
 * The port that is not taken is dead, and so is all that reads it, up to a Merge. Dead nodes go.
 * Readers of the live port read the Switch's input, and a Merge left with one input becomes an
 * Identity, so that the cond's results keep their names. */
#include "lib/tensorflow/prepare/inline/switches.h"

#include <math.h>

#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/graph/rewire.h"

typedef struct node_state {
    bool dead;
    bool resolved, taken; /* a Switch on a constant, and its live port */
    bool idle;            /* a constant, so a control edge from it orders nothing */
} node_state;

typedef struct resolver {
    qp_ctx *ctx;
    qp_graph *graph;
    node_state *states; /* by id */
    qp_rewire rewire;
    qp_tensors live; /* the inputs of the node at hand */
} resolver;

/* The ops that tf.cond puts between a constant and its Switch. */
static const bool prepares_predicate[QP_OP_COUNT] = {
    [QP_OP_IDENTITY] = true, [QP_OP_LOGICAL_NOT] = true, [QP_OP_SQUEEZE] = true
};

static qp_tensor skip_forwarding(qp_tensor tensor)
{
    return qp_follow(tensor, QP_FORWARDS | QP_RESHAPES, QP_MAY_CHANGE);
}

static int constant_truth(qp_ctx *ctx, qp_node *node)
{
    double value = node->op == QP_OP_CONST ? qp_constant_number(ctx, qp_output(node)) : NAN;
    return isnan(value) ? -1 : value != 0;
}

/* The operand that alone decides an And or an Or, because one of the two is constant. */
static const qp_tensor *deciding_operand(qp_ctx *ctx, const qp_node *node)
{
    for (int side = 0; qp_info(node)->decided_by && side < 2; side++) {
        int truth = constant_truth(ctx, skip_forwarding(node->inputs[side]).node);
        if (truth >= 0)
            return &node->inputs[1 + truth == qp_info(node)->decided_by ? side : !side];
    }
    return NULL;
}

qp_predicate qp_predicate_trace(qp_ctx *ctx, qp_tensor tensor)
{
    enum { MOST_OPERATORS = 16 };
    qp_predicate predicate = { skip_forwarding(tensor).node, false };
    for (int step = 0; step < MOST_OPERATORS; step++) {
        const qp_node *node = predicate.source;
        bool negates = node->op == QP_OP_LOGICAL_NOT;
        bool casts = node->op == QP_OP_CAST && qp_node_type(node) == QP_BOOL;
        const qp_tensor *operand = negates || casts ? node->inputs : deciding_operand(ctx, node);
        if (!operand)
            break;
        predicate = (qp_predicate){ skip_forwarding(*operand).node, predicate.negated != negates };
    }
    return predicate;
}

int qp_predicate_value(qp_ctx *ctx, qp_tensor tensor)
{
    qp_predicate predicate = qp_predicate_trace(ctx, tensor);
    int truth = constant_truth(ctx, predicate.source);
    return truth < 0 ? -1 : truth != predicate.negated;
}

static bool is_dead(const resolver *r, qp_tensor tensor)
{
    node_state source = r->states[tensor.node->id];
    return source.dead || (source.resolved && tensor.port == !source.taken);
}

static _Noreturn void fail_at(qp_ctx *ctx, const qp_node *merge, const char *what)
{
    qp_blame(ctx, merge);
    qp_fail(ctx, QP_ERR_UNSUPPORTED_GRAPH, "cannot resolve the cond that ends at \"%.*s\": %s",
            QP_SHOW(merge->name), what);
}

/* Gives a node its live inputs, and returns whether that lets it run. */
static bool keep_live_inputs(resolver *r, qp_node *node)
{
    bool changed = false, starts = false, has_dead_input = false;
    r->live.count = 0;
    for (uint32_t slot = 0; slot < qp_edge_count(node); slot++) {
        qp_tensor old = node->inputs[slot], input = old;
        bool dead = is_dead(r, old);
        if (r->states[old.node->id].resolved)
            input = qp_rewire_get(&r->rewire, old);
        bool drops = dead || (input.port == QP_CONTROL && r->states[input.node->id].idle);
        if (!drops)
            qp_push(r->ctx, &r->live, input);
        has_dead_input |= dead;
        starts |= !dead && input.port != QP_CONTROL && !qp_is_back_edge(input);
        changed |= drops || !qp_tensor_equal(input, old);
    }
    bool runs = qp_is_merge(node) ? starts : !has_dead_input;
    if (runs && changed)
        qp_node_set_inputs(r->ctx, node, r->live.items, r->live.count);
    return runs;
}

static void become_identity(qp_ctx *ctx, qp_node *node)
{
    qp_dtype dtype = qp_node_type(node);
    qp_tensor *inputs = node->inputs + node->input_count - 1;
    *inputs = node->inputs[0];
    qp_node_set_inputs(ctx, node, inputs, node->control_count + 1);
    qp_node_become(node,
                   qp_has_trait(node, QP_GIVES_REFERENCE) ? QP_OP_REF_IDENTITY : QP_OP_IDENTITY);
    qp_attr_set_type(ctx, node, "T", dtype);
}

static void resolve_switch(resolver *r, qp_node *node, const qp_index *index)
{
    bool stays = node->control_count > 0 ||
                 QP_ANY(edge, qp_readers(index, node), edge->slot >= edge->reader->input_count);
    qp_tensor taken = { node, r->states[node->id].taken };
    qp_rewire_add(r->ctx, &r->rewire, taken, stays ? qp_output(node) : node->inputs[0]);
    if (stays)
        become_identity(r->ctx, node);
    else
        qp_graph_remove(r->ctx, r->graph, node, NULL);
}

static void resolve_merge(resolver *r, qp_node *node, const qp_index *index)
{
    QP_EACH (edge, qp_readers(index, node))
        if (qp_edge_tensor(*edge).node == node && qp_edge_tensor(*edge).port == 1)
            fail_at(r->ctx, node, "the index of its branch is read");
    if (node->input_count == 1)
        become_identity(r->ctx, node);
    else
        qp_attr_set_int(r->ctx, node, "N", node->input_count);
}

static void resolve(resolver *r, qp_node *node, const qp_index *index)
{
    node_state *own = &r->states[node->id];
    uint32_t inputs_before = node->input_count;
    own->dead = !keep_live_inputs(r, node);
    if (own->dead)
        qp_graph_remove(r->ctx, r->graph, node, NULL);
    else if (own->resolved)
        resolve_switch(r, node, index);
    else if (node->input_count < inputs_before)
        resolve_merge(r, node, index);
    own->idle = !own->dead && !node->control_count &&
                (node->op == QP_OP_CONST ||
                 (prepares_predicate[node->op] && r->states[node->inputs[0].node->id].idle));
}

bool qp_resolve_switches(qp_ctx *ctx, qp_graph *graph)
{
    resolver r = { .ctx = ctx, .graph = graph };
    QP_EACH (node, graph->nodes) {
        int taken = qp_is_switch(*node) ? qp_predicate_value(ctx, (*node)->inputs[1]) : -1;
        if (taken < 0)
            continue;
        if (!r.states)
            r.states = qp_new_array(ctx, node_state, graph->nodes.count);
        r.states[(*node)->id] = (node_state){ .resolved = true, .taken = taken };
    }
    if (!r.states)
        return false;

    qp_index *index = qp_index_build(ctx, graph);
    QP_EACH (node, index->order)
        resolve(&r, *node, index);
    QP_EACH (node, graph->nodes)
        for (uint32_t slot = 0; !(*node)->removed && slot < qp_edge_count(*node); slot++)
            if ((*node)->inputs[slot].node->removed)
                fail_at(ctx, *node, "it needs a value from a branch that is never taken");
    qp_index_release(ctx, index);
    qp_graph_sweep(ctx, graph);
    return true;
}
