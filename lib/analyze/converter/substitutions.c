#include "lib/analyze/converter/substitutions.h"

#include "lib/analyze/converter/composites.h"

enum { MOST_PARTS = 4096 };

typedef struct search {
    qp_flow flow;
    qp_plan *plan;
} search;

static void substitute(search *s, qp_node *node, qp_op op, const qp_tensor *operands, size_t count)
{
    qp_substitution substitution = { .node = node, .op = op, .constant = -1 };
    for (size_t i = 0; i < count; i++)
        qp_push(s->flow.ctx, &substitution.operands, operands[i]);
    qp_push(s->flow.ctx, &s->plan->substitutions, substitution);
}

/* Whether a node may come to give another value. */
static bool is_private(const search *s, const qp_node *node)
{
    return qp_readers(s->flow.index, node).count == 1 && qp_sole_use(&s->flow, node).reader &&
           qp_options_select(s->plan->options, node->name);
}

static void substitute_negation(search *s, qp_node *node)
{
    substitute(s, node, QP_OP_MUL, (qp_tensor[]){ node->inputs[0], { 0 } }, 2);
}

static void substitute_power(search *s, qp_node *node)
{
    double power = 2;
    qp_tensor x = node->inputs[0];
    if (node->op == QP_OP_POW && !qp_constant_scalar(s->flow.ctx, node->inputs[1], &power))
        return;
    if (power == 2 || power == 3)
        substitute(s, node, QP_OP_MUL, (qp_tensor[]){ x, x, x }, (size_t)power);
}

static void substitute_sum(search *s, qp_node *node)
{
    substitute(s, node, node->input_count > 1 ? QP_OP_ADD : QP_OP_IDENTITY, node->inputs,
               node->input_count);
}

/* x / sqrt(y) is x * rsqrt(y). */
static void substitute_division(search *s, qp_node *node)
{
    qp_node *root = node->inputs[1].node;
    if (root->op != QP_OP_SQRT || !is_private(s, root))
        return;
    substitute(s, root, QP_OP_RSQRT, root->inputs, 1);
    substitute(s, node, QP_OP_MUL, node->inputs, 2);
}

static void substitute_as_slices(search *s, qp_node *node, uint32_t slot, double axis,
                                 int64_t parts)
{
    if (!(axis > -QP_MAX_RANK && axis < QP_MAX_RANK) ||
        qp_recorded_shape(node->inputs[slot]).rank > qp_op_table[QP_OP_STRIDED_SLICE].most_axes ||
        parts < 1 || parts > MOST_PARTS)
        return;
    substitute(s, node, QP_OP_STRIDED_SLICE, &node->inputs[slot], 1);
    qp_substitution *substitution = &s->plan->substitutions.items[s->plan->substitutions.count - 1];
    substitution->axis = (int)axis;
    substitution->parts = parts;
}

static void substitute_uneven_split(search *s, qp_node *node)
{
    qp_shape sizes;
    double axis;
    if (qp_constant_ints(s->flow.ctx, node->inputs[1], &sizes) && sizes.rank > 0 &&
        sizes.dims[sizes.rank - 1] != 0 && qp_constant_scalar(s->flow.ctx, node->inputs[2], &axis))
        substitute_as_slices(s, node, 0, axis, sizes.rank);
}

/* The converter leaves a split in float if one result goes unread, and it makes results unread
 * itself, as when an RNN's first state is zero. */
static void substitute_even_split(search *s, qp_node *node)
{
    double axis;
    if (node->op == QP_OP_UNPACK)
        substitute_as_slices(s, node, 0, (double)qp_attr_int(node, "axis", 0),
                             qp_attr_int(node, "num", 0));
    else if (qp_constant_scalar(s->flow.ctx, node->inputs[0], &axis))
        substitute_as_slices(s, node, 1, axis, qp_attr_int(node, "num_split", 0));
}

static void (*const finders[QP_OP_COUNT])(search *s, qp_node *node) = {
    [QP_OP_NEG] = substitute_negation,      [QP_OP_SQUARE] = substitute_power,
    [QP_OP_POW] = substitute_power,         [QP_OP_ADD_N] = substitute_sum,
    [QP_OP_REAL_DIV] = substitute_division, [QP_OP_SPLIT_V] = substitute_uneven_split,
    [QP_OP_SPLIT] = substitute_even_split,  [QP_OP_UNPACK] = substitute_even_split,
};

static bool has_candidates(const qp_graph *graph)
{
    QP_EACH (node, graph->nodes)
        if ((finders[(*node)->op] &&
             ((*node)->op != QP_OP_REAL_DIV || (*node)->inputs[1].node->op == QP_OP_SQRT)) ||
            (*node)->op == QP_OP_ERF)
            return true;
    return false;
}

/* The nodes that the converter knows as they are. */
static qp_nodes parts_of_composite(search *s, qp_node *node)
{
    qp_nodes parts = { 0 };
    const char *rule;
    if (!qp_is_unordered_gelu(&s->flow, node, &parts)) {
        qp_find_composite(&s->flow, node, &parts, &rule);
    } else if (node->inputs[1].node->op == QP_OP_MUL && is_private(s, node->inputs[1].node)) {
        qp_node *halved = node->inputs[1].node;
        substitute(s, halved, QP_OP_MUL, (qp_tensor[]){ halved->inputs[0], node->inputs[0] }, 2);
        substitute(s, node, QP_OP_MUL, (qp_tensor[]){ qp_output(halved), halved->inputs[1] }, 2);
    }
    return parts;
}

void qp_analyze_substitutions(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                              qp_plan *plan)
{
    if (!has_candidates(graph))
        return;
    search s = { qp_flow_open(ctx, graph, index, plan->inputs), plan };
    qp_flow_trace(&s.flow, plan->outputs);
    bool *is_part = qp_new_array(ctx, bool, graph->nodes.count);
    for (size_t i = index->order.count; i-- > 0;) {
        qp_node *node = index->order.items[i];
        const qp_facts *facts = qp_facts_of(&s.flow, node);
        if (!facts->on_path || facts->is_input || is_part[node->id] ||
            !(finders[node->op] || qp_has_trait(node, QP_ADDS | QP_MULTIPLIES)) ||
            qp_node_type(node) != QP_FLOAT32 || !qp_options_select(plan->options, node->name))
            continue;
        if (finders[node->op])
            finders[node->op](&s, node);
        qp_nodes parts = parts_of_composite(&s, node);
        QP_EACH (part, parts)
            is_part[(*part)->id] = true;
    }
    qp_flow_close(&s.flow);
}
