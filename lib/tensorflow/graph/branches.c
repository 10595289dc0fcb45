#include "lib/tensorflow/graph/branches.h"

#include <inttypes.h>

typedef struct search {
    qp_ctx *ctx;
    const qp_index *index;
    qp_map known; /* branches, by what sets them apart */
    bool every_switch;
    qp_branches found;
} search;

static uint32_t depth_of(const qp_branch *branch)
{
    return branch ? branch->depth : 0;
}

static const qp_branch *intern(search *s, qp_str key, qp_branch branch, const qp_node *opener)
{
    const qp_branch *known = qp_map_get(&s->known, key);
    if (known)
        return known;
    /* A level takes two messages in a MetaGraphDef. */
    uint64_t limit = s->ctx->limits[QP_LIMIT_NESTING];
    branch.depth = depth_of(branch.parent) + 1;
    branch.index = (uint32_t)s->found.all.count;
    if (branch.depth > limit / 2 && !s->every_switch)
        qp_fail_with_remedy(
            s->ctx, QP_ERR_LIMIT_EXCEEDED, QP_ADVICE("Raise the limit (--max-nesting)"),
            "the conds and loops around node \"%.*s\" pass the nesting limit of %" PRIu64
            " messages",
            QP_SHOW(opener->name), limit);
    qp_branch *added = qp_clone(s->ctx, branch);
    *qp_map_slot(s->ctx, &s->known, qp_concat(s->ctx, key)) = added;
    qp_push(s->ctx, &s->found.all, added);
    return added;
}

const qp_branch *qp_branch_of(const qp_branches *branches, qp_tensor tensor)
{
    if (!branches->of)
        return NULL;
    if (tensor.port == QP_CONTROL && qp_is_switch(tensor.node))
        return branches->of[tensor.node->id];
    return branches->sides[tensor.node->id][tensor.port == 1];
}

static const qp_branch *innermost_input(const search *s, const qp_node *node)
{
    const qp_branch *innermost = NULL;
    for (uint32_t slot = 0; slot < qp_edge_count(node); slot++) {
        const qp_branch *branch = qp_branch_of(&s->found, node->inputs[slot]);
        if (depth_of(branch) > depth_of(innermost))
            innermost = branch;
    }
    return innermost;
}

/* A cond ends at its Merge, in the branch that holds both of its sides. */
static const qp_branch *merged_branch(const search *s, const qp_node *merge)
{
    const qp_branch *common = innermost_input(s, merge);
    for (uint32_t slot = 0; slot < merge->input_count; slot++) {
        const qp_branch *other = qp_branch_of(&s->found, merge->inputs[slot]);
        while (common && common != other && !common->enter) {
            qp_spend(s->ctx, 1);
            if (other && other->depth > common->depth)
                other = other->parent;
            else
                common = common->parent;
        }
    }
    return common;
}

/* tf.cond makes a Switch for each side that reads a value, and one of the predicate for both. Any
 * other that leads both ways was written by hand, and opens no branch. */
static void open_sides(search *s, qp_node *node, const qp_branch *outer)
{
    bool read[2] = { false, false };
    QP_EACH (edge, qp_readers(s->index, node))
        if (qp_edge_tensor(*edge).port != QP_CONTROL)
            read[qp_edge_tensor(*edge).port == 1] = true;
    /* What leaves a loop is still in it, until its Exit. */
    read[0] &= !qp_switches_loop(node);
    bool is_pivot = qp_tensor_equal(node->inputs[0], node->inputs[1]);
    if (read[0] && read[1] && !is_pivot && !s->every_switch)
        return;

    qp_tensor predicate = qp_skip_identities(node->inputs[1]);
    for (int32_t side = 0; side < 2; side++) {
        if (!read[side])
            continue;
        uintptr_t key[] = { (uintptr_t)outer, (uintptr_t)predicate.node, (uintptr_t)predicate.port,
                            (uintptr_t)side };
        qp_branch branch = { .parent = outer, .entry = { node, side } };
        s->found.sides[node->id][side] =
            intern(s, (qp_str){ (const char *)key, sizeof key }, branch, node);
        if (!read[!side])
            s->found.of[node->id] = s->found.sides[node->id][side];
    }
}

static void place(search *s, qp_node *node)
{
    const qp_branch *branch = qp_is_merge(node) ? merged_branch(s, node) : innermost_input(s, node);
    if (qp_is(node, QP_OP_ENTER)) {
        uintptr_t key = (uintptr_t)node->frame;
        branch = intern(s, (qp_str){ (const char *)&key, sizeof key },
                        (qp_branch){ .parent = branch, .enter = node }, node);
    }
    s->found.of[node->id] = branch;
    if (qp_is(node, QP_OP_EXIT) && branch)
        branch = branch->parent;
    s->found.sides[node->id][0] = s->found.sides[node->id][1] = branch;
    if (qp_is_switch(node) && (s->every_switch || !qp_switches_loop(node)))
        open_sides(s, node, branch);
}

static qp_branches find(qp_ctx *ctx, const qp_index *index, bool every_switch)
{
    size_t count = index->order.count;
    search s = { .ctx = ctx, .index = index, .every_switch = every_switch };
    s.found.of = qp_new_array(ctx, const qp_branch *, count);
    s.found.sides = qp_alloc(ctx, count, sizeof *s.found.sides);
    QP_EACH (node, index->order)
        place(&s, *node);
    return s.found;
}

qp_branches qp_branches_find(qp_ctx *ctx, const qp_index *index)
{
    return find(ctx, index, false);
}

qp_branches qp_nesting_find(qp_ctx *ctx, const qp_graph *graph)
{
    if (!QP_ANY(node, graph->nodes, qp_is_switch(*node)))
        return (qp_branches){ 0 };
    qp_index *index = qp_index_build(ctx, graph);
    qp_branches branches = find(ctx, index, true);
    qp_index_release(ctx, index);
    return branches;
}
