/* Measures each tensor as the pair (-min, max), so that one Maximum merges two measurements.
 *
 * A tensor in a branch or a loop cannot be fetched. Its pair is carried outwards a level at a time:
 * out of a branch by a Merge with a neutral pair, and out of a loop as a new loop variable. */
#include "lib/tensorflow/rewrite/emit/frozen/observers.h"

#include "lib/tensorflow/graph/branches.h"
#include "lib/tensorflow/rewrite/emit/quantizers.h"

#include <math.h>

#define NAMES "quantd/names"
#define RANGES "quantd/ranges"
#define SCOPE "quantd/observe"

typedef struct loop {
    qp_node *enter; /* of one of its variables */
    qp_node *condition;
} loop;

typedef struct observer {
    qp_branches branches;
    loop *loops; /* by the index of a branch */
    qp_tensor flat_shape, axis, neutral;
    qp_strs names;
    qp_map seen;
    qp_tensors pairs;
} observer;

static void find_loops(qp_ctx *ctx, observer *o, const qp_graph *graph, const qp_index *index)
{
    o->branches = qp_nesting_find(ctx, graph);
    o->loops = qp_new_array(ctx, loop, o->branches.all.count);
    QP_EACH (node, index->order) {
        const qp_branch *branch = qp_branch_of(&o->branches, qp_output(*node));
        if (branch && (*node)->op == QP_OP_LOOP_COND)
            o->loops[branch->index].condition = *node;
        else if (branch && (*node)->op == QP_OP_ENTER && !qp_attr_bool(*node, "is_constant", false))
            o->loops[branch->index].enter = *node;
    }
}

static qp_tensor neutral_beside(const qp_builder *b, const observer *o, const qp_node *node)
{
    qp_builder beside = qp_builder_in(b, b->scope, node);
    return qp_build_entered(&beside, o->neutral);
}

static qp_tensor leave_branch(qp_builder *b, const observer *o, qp_tensor entry, qp_tensor pair)
{
    qp_tensor other = qp_build(b, "Switch", QP_OP_SWITCH, neutral_beside(b, o, entry.node),
                               entry.node->inputs[1]);
    other.port = !entry.port;
    return qp_build_variadic(b, "Merge", QP_OP_MERGE, QP_INPUTS(pair, other));
}

static qp_tensor leave_loop(qp_builder *b, const observer *o, const loop *l, qp_tensor pair)
{
    /* The new variable enters the loop only when one of the loop's own does. */
    qp_tensor start = l->enter->inputs[0];
    qp_tensor gate = qp_build_typed(b, "gate", QP_OP_IDENTITY, qp_node_type(l->enter), &start, 1);
    gate.port = QP_CONTROL;
    qp_tensor enter = qp_build(b, "Enter", QP_OP_ENTER, neutral_beside(b, o, start.node), gate);
    qp_attr_set_string(b->ctx, enter.node, "frame_name", qp_attr_string(l->enter, "frame_name"));
    qp_attr_set_int(b->ctx, enter.node, "parallel_iterations",
                    qp_attr_int(l->enter, "parallel_iterations", 10));

    qp_tensor merge = qp_build_variadic(b, "Merge", QP_OP_MERGE, QP_INPUTS(enter, enter));
    qp_tensor last = qp_build(b, "Switch", QP_OP_SWITCH, merge, qp_output(l->condition));
    qp_tensor wider = qp_build(b, "wider", QP_OP_MAXIMUM, (qp_tensor){ last.node, 1 }, pair);
    qp_node_set_input(merge.node, 1, qp_build(b, "NextIteration", QP_OP_NEXT_ITERATION, wider));
    return qp_build(b, "Exit", QP_OP_EXIT, last);
}

static qp_tensor carry_out(qp_builder *b, const observer *o, qp_tensor tensor, qp_tensor pair)
{
    for (const qp_branch *branch = qp_branch_of(&o->branches, tensor); branch;
         branch = branch->parent) {
        if (!branch->enter && qp_switches_loop(branch->entry.node))
            continue;
        const loop *l = &o->loops[branch->index];
        if (branch->enter && !(l->enter && l->condition))
            qp_fail(b->ctx, QP_ERR_INVALID_GRAPH, "the loop around node \"%.*s\" is incomplete",
                    QP_SHOW(tensor.node->name));
        pair = branch->enter ? leave_loop(b, o, l, pair) : leave_branch(b, o, branch->entry, pair);
    }
    return pair;
}

static qp_tensor build_observer(qp_builder *beside, qp_quantizer *quantizer, qp_tensor input)
{
    observer *o = beside->state;
    qp_ctx *ctx = beside->ctx;
    if (quantizer->range != QP_RANGE_AVERAGE || !qp_map_add(ctx, &o->seen, quantizer->tensor_name))
        return input;

    qp_builder b = qp_builder_in(beside, qp_format(ctx, SCOPE "/%zu", o->names.count), input.node);
    qp_tensor flat = qp_build(&b, "flat", QP_OP_RESHAPE, input, o->flat_shape);
    qp_tensor least = qp_build(&b, "Neg", QP_OP_NEG, qp_build(&b, "Min", QP_OP_MIN, flat, o->axis));
    qp_tensor most = qp_build(&b, "Max", QP_OP_MAX, flat, o->axis);
    qp_tensor pair = qp_build_variadic(&b, "pair", QP_OP_PACK, QP_INPUTS(least, most));
    b.neighbor = NULL;
    qp_push(ctx, &o->pairs, carry_out(&b, o, input, pair));
    qp_push(ctx, &o->names, quantizer->tensor_name);
    return input;
}

static void add_output(qp_builder *b, qp_tensor tensor, qp_dtype dtype, qp_shape shape)
{
    qp_str name = tensor.node->name;
    qp_push(b->ctx, &b->graph->signature.outputs,
            (qp_binding){ name, qp_concat(b->ctx, name, QP_STR(":0")), dtype, shape });
}

void qp_emit_observers(qp_ctx *ctx, qp_graph *graph, const qp_index *index, qp_plan *plan)
{
    static const float signs[] = { -1, 1 };
    if (qp_graph_find(graph, QP_STR(NAMES)) || qp_graph_find(graph, QP_STR(RANGES)))
        qp_fail(ctx, QP_ERR_UNSUPPORTED_GRAPH,
                "the model uses the name " NAMES " or " RANGES
                ", which mode=observe needs: rename that node");
    observer o = { 0 };
    find_loops(ctx, &o, graph, index);
    qp_builder b = { ctx, graph, plan, QP_STR(SCOPE), .neighbor = NULL };
    o.flat_shape = qp_build_ints(&b, "flat", &QP_VECTOR_SHAPE(-1));
    o.axis = qp_build_ints(&b, "axis", &QP_VECTOR_SHAPE(0));
    o.neutral = qp_build_filled(&b, "neutral", &QP_VECTOR_SHAPE(2), -INFINITY);
    qp_emit_quantizers(ctx, graph, plan, build_observer, &o);

    qp_value no_rows = { .dtype = QP_FLOAT32, .shape = { 2, { 0, 2 } } };
    qp_tensor pairs = o.pairs.count
                          ? qp_build_variadic(&b, "pairs", QP_OP_PACK, o.pairs.items, o.pairs.count)
                          : qp_build_constant(&b, "pairs", &no_rows);
    qp_value value = { QP_FLOAT32, QP_VECTOR_SHAPE(2), { (const char *)signs, sizeof signs } };
    qp_tensor sign = qp_build_constant(&b, "signs", &value);
    b.scope = QP_STR("");
    add_output(&b, qp_build_strings(&b, NAMES, o.names.items, o.names.count), QP_STRING,
               QP_VECTOR_SHAPE(o.names.count));
    add_output(&b, qp_build(&b, RANGES, QP_OP_MUL, pairs, sign), QP_FLOAT32,
               (qp_shape){ 2, { (int64_t)o.names.count, 2 } });
}

static bool is_observer(const qp_node *node)
{
    return qp_str_starts(node->name, QP_STR(SCOPE "/")) || qp_str_is(node->name, NAMES) ||
           qp_str_is(node->name, RANGES);
}

void qp_remove_observers(qp_ctx *ctx, qp_graph *graph)
{
    if (!qp_graph_find(graph, QP_STR(RANGES)))
        return;
    QP_EACH (node, graph->nodes)
        for (uint32_t slot = 0; slot < qp_edge_count(*node); slot++)
            if (is_observer((*node)->inputs[slot].node) && !is_observer(*node))
                return;
    QP_EACH (node, graph->nodes)
        if (is_observer(*node))
            qp_graph_remove(ctx, graph, *node, NULL);
    qp_graph_sweep(ctx, graph);

    QP_KEEP_IF(output, graph->signature.outputs, qp_graph_find_tensor(graph, output->tensor).node);
}
