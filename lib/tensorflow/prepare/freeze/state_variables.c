#include "lib/tensorflow/prepare/freeze/state_variables.h"

#include "lib/tensorflow/graph/attr.h"
#include "lib/tensorflow/graph/branches.h"
#include "lib/tensorflow/graph/variables.h"
#include "lib/tensorflow/prepare/freeze/feeds.h"
#include "lib/tensorflow/prepare/freeze/freeze_variables.h"

qp_tensors qp_find_signature_updates(qp_ctx *ctx, const qp_graph *graph)
{
    qp_tensors outputs = { 0 }, updates = { 0 };
    QP_EACH (binding, graph->signature.outputs)
        if (qp_graph_find_tensor(graph, binding->tensor).node)
            qp_push(ctx, &outputs, qp_graph_find_tensor(graph, binding->tensor));
    const bool *runs = qp_mark_ancestors(ctx, graph, outputs);
    QP_EACH (node, graph->nodes)
        if (runs[(*node)->id] && qp_stores_in_variable(*node))
            qp_push(ctx, &updates, qp_output(*node));
    return updates;
}

typedef struct progress {
    uint32_t version; /* the number of assignments that the node waits for, itself included */
    bool is_handle;   /* it gives the variable, and not its value */
} progress;

/* The work on one variable. */
typedef struct extraction {
    qp_ctx *ctx;
    qp_graph *graph;
    const qp_branches *branches;
    qp_dtype dtype;
    bool is_resource;
    qp_nodes versions; /* the variable, and then its assignments in order */
    progress *nodes;   /* by id */
} extraction;

static _Noreturn void refuse(const extraction *e, const qp_node *node, const char *how)
{
    qp_blame(e->ctx, node);
    qp_fail_with_remedy(
        e->ctx, QP_ERR_UNSUPPORTED_GRAPH,
        QP_ADVICE("Read the variable once, compute its next value, with tf.where for a choice, and "
                  "assign all of it once at the end"),
        "\"%.*s\", a %.*s, %s, so the file cannot keep its state in the variable \"%.*s\"",
        QP_SHOW(node->name), QP_SHOW(node->op_name), how, QP_SHOW(e->versions.items[0]->name));
}

/* For an assignment to a part: the op that takes the same operands and attributes, and gives a
 * changed copy. */
typedef struct on_a_copy {
    const char *ending, *op_name;
    bool indexes_rows; /* an index is a number, and not a tuple */
} on_a_copy;

static const on_a_copy *find_on_a_copy(const qp_node *node)
{
    static const on_a_copy rows[] = {
        { "ScatterNdUpdate", "TensorScatterUpdate", false },
        { "ScatterNdAdd", "TensorScatterAdd", false },
        { "ScatterNdSub", "TensorScatterSub", false },
        { "ScatterNdMax", "TensorScatterMax", false },
        { "ScatterNdMin", "TensorScatterMin", false },
        { "ScatterUpdate", "TensorScatterUpdate", true },
        { "ScatterAdd", "TensorScatterAdd", true },
        { "ScatterSub", "TensorScatterSub", true },
        { "ScatterMax", "TensorScatterMax", true },
        { "ScatterMin", "TensorScatterMin", true },
        { "StridedSliceAssign", "TensorStridedSliceUpdate", false },
    };
    for (size_t i = 0; i < QP_LENGTH(rows); i++)
        if (qp_str_ends(node->op_name, qp_str_of(rows[i].ending)))
            return &rows[i];
    return NULL;
}

/* The assignment becomes the op that computes the new value. It keeps its control edges, which
 * still order the other variables' nodes. */
static void take_assignment(extraction *e, qp_node *node)
{
    qp_node *old = e->versions.items[e->versions.count - 1];
    const on_a_copy *copy = find_on_a_copy(node);
    if (qp_branch_of(e->branches, qp_output(node)))
        refuse(e, node, "assigns inside a loop or a cond");
    if (!qp_has_trait(node, QP_ASSIGNS) && !copy)
        refuse(e, node, "assigns a part in a way that quantd does not know");
    if (e->nodes[node->id].version + 1 != e->versions.count)
        refuse(e, node, "may run before or after another assignment");
    bool replaces = qp_is(node, QP_OP_ASSIGN);
    if (copy && copy->indexes_rows)
        qp_attr_set_bool(e->ctx, node, QP_INDEXES_ROWS, true);
    if (copy)
        node->op_name = qp_str_of(copy->op_name);
    else
        qp_node_become(node, replaces                        ? QP_OP_IDENTITY
                             : qp_is(node, QP_OP_ASSIGN_ADD) ? QP_OP_ADD_V2
                                                             : QP_OP_SUB);
    qp_node_set_type(e->ctx, node, e->dtype);
    qp_node_set_input(node, 0, qp_output(old));
    node->inputs += replaces;
    node->input_count -= replaces;
    e->nodes[node->id].version = (uint32_t)e->versions.count;
    qp_push(e->ctx, &e->versions, node);
}

/* A loop or a cond gets the value as it enters, and hands that on in place of the variable. */
static void take_reader(extraction *e, qp_node *node, uint32_t slot)
{
    progress *own = &e->nodes[node->id];
    qp_tensor input = node->inputs[slot];
    bool is_nested = qp_branch_of(e->branches, input);
    if (is_nested && own->version != e->nodes[input.node->id].version)
        refuse(e, node, "reads inside a loop or a cond, after an assignment that began later");
    bool is_snapshot = !e->is_resource && node->op == QP_OP_IDENTITY;
    own->is_handle |=
        qp_take_value(e->ctx, e->graph, node, slot, e->dtype, e->is_resource) && !is_snapshot;
    if (!is_nested && slot < node->input_count)
        qp_node_set_input(node, slot, qp_output(e->versions.items[own->version]));
}

static void visit(extraction *e, qp_node *node)
{
    progress *own = &e->nodes[node->id];
    qp_spend(e->ctx, 1 + qp_edge_count(node));
    for (uint32_t slot = 0; slot < qp_edge_count(node); slot++)
        if (e->nodes[node->inputs[slot].node->id].version > own->version)
            own->version = e->nodes[node->inputs[slot].node->id].version;
    /* Taking a reader may give it another input. */
    for (uint32_t slot = node->input_count; slot-- > 0;) {
        if (!e->nodes[qp_follow(node->inputs[slot], 0, 0).node->id].is_handle)
            continue;
        if (slot == 0 && qp_stores_in_variable(node))
            take_assignment(e, node);
        else if (node->op != QP_OP_IDENTITY_N) /* which qp_follow sees through */
            take_reader(e, node, slot);
    }
}

qp_import_variables qp_extract_states(qp_restores *restores, qp_graph *graph, qp_nodes variables)
{
    qp_ctx *ctx = restores->ctx;
    qp_import_variables states = { 0 };
    if (!variables.count)
        return states;
    qp_value *firsts = qp_restore_variables(restores, graph, variables);
    qp_branches branches = qp_nesting_find(ctx, graph);
    qp_index *index = qp_index_build(ctx, graph);
    for (size_t i = 0; i < variables.count; i++) {
        qp_node *variable = variables.items[i];
        size_t count = graph->nodes.count;
        extraction e = { ctx,
                         graph,
                         &branches,
                         firsts[i].dtype,
                         variable->op == QP_OP_VAR_HANDLE,
                         .nodes = qp_new_array(ctx, progress, count) };
        qp_push(ctx, &e.versions, variable);
        e.nodes[variable->id].is_handle = true;
        QP_EACH (node, index->order)
            visit(&e, *node);
        qp_release(ctx, e.nodes, count * sizeof *e.nodes);
        qp_make_placeholder(ctx, variable, e.dtype, &firsts[i].shape);
        qp_push(ctx, &states, (qp_import_variable){ variable, qp_pop(e.versions), firsts[i] });
    }
    qp_index_release(ctx, index);
    return states;
}
