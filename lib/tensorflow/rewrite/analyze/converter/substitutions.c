#include "lib/tensorflow/rewrite/analyze/converter/substitutions.h"

#include <math.h>

#include "lib/tensorflow/rewrite/analyze/converter/composites.h"
#include "lib/tensorflow/rewrite/analyze/converter/kernel_limits.h"
#include "lib/tensorflow/rewrite/analyze/converter/obstacles.h"
#include "lib/tensorflow/rewrite/analyze/flow/shape_queries.h"
#include "lib/tensorflow/rewrite/analyze/layers/fake_quant.h"

enum { MOST_PARTS = 4096 };

typedef struct search {
    qp_flow flow;
    qp_plan *plan;
    bool *is_done;         /* by id */
    const bool *is_needed; /* by id; found on demand */
} search;

static qp_substitution *add(search *s, qp_node *node, qp_substitution_kind kind,
                            const qp_tensor *operands, size_t count)
{
    qp_substitution substitution = { .node = node, .kind = kind };
    for (size_t i = 0; i < count; i++)
        qp_push(s->flow.ctx, &substitution.operands, operands[i]);
    qp_push(s->flow.ctx, &s->plan->substitutions, substitution);
    return &s->plan->substitutions.items[s->plan->substitutions.count - 1];
}

static qp_substitution *substitute(search *s, qp_node *node, qp_op op, const qp_tensor *operands,
                                   size_t count)
{
    qp_substitution *substitution = add(s, node, QP_AS_ARITHMETIC, operands, count);
    substitution->op = op;
    return substitution;
}

/* Whether only one op reads a node, so that a substitution may change the node's value. */
static bool is_private(const search *s, const qp_node *node)
{
    return qp_readers(s->flow.index, node).count == 1 && qp_sole_use(&s->flow, node).reader &&
           qp_options_select(s->flow.ctx, s->plan->options, node->name);
}

static void substitute_negation(search *s, qp_node *node)
{
    substitute(s, node, QP_OP_MUL, (qp_tensor[]){ node->inputs[0], { 0 } }, 2);
}

static void substitute_power(search *s, qp_node *node)
{
    double power = qp_info(node)->power;
    qp_tensor x = node->inputs[0];
    bool has_exponent = power == 0;
    if (has_exponent && isnan(power = qp_constant_number(s->flow.ctx, node->inputs[1])))
        return;
    /* An exponent such as [[[2]]] broadcasts x to its own rank. Data has at least a batch axis. */
    int needed = has_exponent ? qp_parameter_shape(&s->flow, node->inputs[1]).rank : 0;
    int rank = needed > 0 ? qp_data_shape(&s->flow, x).rank : 0;
    if ((power != 2 && power != 3) || (rank < 0 && needed > 1))
        return;
    substitute(s, node, QP_OP_MUL, (qp_tensor[]){ x, x, x }, (size_t)power)->added_axes =
        rank >= 0 && needed > rank ? needed - rank : 0;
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

static bool can_slice(int rank, double axis)
{
    return axis > -QP_MAX_RANK && axis < QP_MAX_RANK &&
           rank <= qp_converter_ops[QP_OP_STRIDED_SLICE].most_axes;
}

static void substitute_as_slices(search *s, qp_node *node, uint32_t slot, double axis,
                                 int64_t parts)
{
    /* The recorded rank decides, as in range_rules.c, since checkpoints depend on the outcome. */
    if (!can_slice(qp_recorded_shape(node->inputs[slot]).rank, axis) || parts < 1 ||
        parts > MOST_PARTS)
        return;
    qp_substitution *substitution = add(s, node, QP_AS_SLICES, &node->inputs[slot], 1);
    substitution->axes = QP_VECTOR_SHAPE(axis);
    substitution->parts = parts;
}

/* The converter gives a ReverseV2 another range than its operand's, which its kernel ignores. */
static void substitute_reversal(search *s, qp_node *node)
{
    qp_shape axes = qp_constant_ints(s->flow.ctx, node->inputs[1]);
    if (axes.rank < 1)
        return;
    for (int i = 0; i < axes.rank; i++)
        if (!can_slice(qp_data_shape(&s->flow, node->inputs[0]).rank, (double)axes.dims[i]))
            return;
    add(s, node, QP_AS_BACKWARD_SLICE, node->inputs, 1)->axes = axes;
}

static void substitute_uneven_split(search *s, qp_node *node)
{
    qp_shape sizes = qp_constant_ints(s->flow.ctx, node->inputs[1]);
    if (sizes.rank > 0 && sizes.dims[sizes.rank - 1] != 0)
        substitute_as_slices(s, node, 0, qp_constant_number(s->flow.ctx, node->inputs[2]),
                             sizes.rank);
}

/* The converter leaves a split in float if one result goes unread, and it makes results unread
 * itself, as when an RNN's first state is zero. */
static void substitute_even_split(search *s, qp_node *node)
{
    substitute_as_slices(s, node, 1, qp_constant_number(s->flow.ctx, node->inputs[0]),
                         qp_attr_int(node, "num_split", 0));
}

static void substitute_unpack(search *s, qp_node *node)
{
    substitute_as_slices(s, node, 0, (double)qp_attr_int(node, "axis", 0),
                         qp_attr_int(node, "num", 0));
}

static void (*const finders[QP_OP_COUNT])(search *s, qp_node *node) = {
    [QP_OP_NEG] = substitute_negation,      [QP_OP_SQUARE] = substitute_power,
    [QP_OP_POW] = substitute_power,         [QP_OP_ADD_N] = substitute_sum,
    [QP_OP_REAL_DIV] = substitute_division, [QP_OP_SPLIT_V] = substitute_uneven_split,
    [QP_OP_SPLIT] = substitute_even_split,  [QP_OP_UNPACK] = substitute_unpack,
    [QP_OP_REVERSE] = substitute_reversal,
};

/* The converter knows a GELU only as (0.5 * x) * gate. */
static void reorder_gelu(search *s, qp_node *node)
{
    qp_node *halved = node->inputs[1].node;
    if (halved->op != QP_OP_MUL || !is_private(s, halved))
        return;
    substitute(s, halved, QP_OP_MUL, (qp_tensor[]){ halved->inputs[0], node->inputs[0] }, 2);
    substitute(s, node, QP_OP_MUL, (qp_tensor[]){ qp_output(halved), halved->inputs[1] }, 2);
}

/* A composite's nodes stay as they are, since that is how the converter knows it. */
static void visit_op(search *s, qp_node *node)
{
    qp_composite composite = qp_find_composite(&s->flow, node);
    if (!composite.input.node && qp_is_unordered_gelu(&s->flow, node, &composite.parts))
        reorder_gelu(s, node);
    else if (!composite.input.node && finders[node->op])
        finders[node->op](s, node);
    QP_EACH (part, composite.parts)
        s->is_done[(*part)->id] = true;
}

/* The converter computes ZerosLike at run time and in float, though it folds a Fill. Dropout must
 * keep its form, to be recognised later. */
static void visit_zeros(search *s, qp_node *node)
{
    if (QP_ANY(edge, qp_readers(s->flow.index, node),
               qp_facts_of(&s->flow, edge->reader)->is_dropout))
        return;
    if (!s->is_needed)
        s->is_needed = qp_mark_ancestors(s->flow.ctx, s->flow.graph,
                                         qp_terminal_tensors(s->flow.ctx, s->plan->outputs));
    if (s->is_needed[node->id] && qp_is_data(&s->flow, node->inputs[0]))
        add(s, node, QP_AS_FILL, node->inputs, 1);
}

/* With its quantizer gone, the layer gets a symmetric one like any other. It keeps the rounded
 * values, since training has adapted the model to them. */
static void visit_layer(search *s, const qp_node *layer)
{
    const qp_node *unfit = qp_unfit_weight_quantizer(&s->flow, layer);
    if (!unfit || s->is_done[unfit->id])
        return;
    s->is_done[unfit->id] = true;
    qp_scheme *scheme = qp_fake_quant_scheme(s->flow.ctx, unfit);
    qp_substitution *substitution =
        add(s, s->flow.graph->nodes.items[unfit->id], QP_AS_ROUNDED, unfit->inputs, 1);
    if (scheme)
        substitution->rounded = qp_scheme_round(s->flow.ctx, scheme, QP_FLOAT32);
}

/* Spares most large graphs the analysis of their flow. */
static bool is_candidate(const qp_node *node)
{
    return node->op == QP_OP_REAL_DIV
               ? node->inputs[1].node->op == QP_OP_SQRT
               : finders[node->op] || node->op == QP_OP_ERF || node->op == QP_OP_ZEROS_LIKE;
}

void qp_analyze_substitutions(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                              qp_plan *plan)
{
    const qp_options *options = plan->options;
    bool requantizes = options->symmetric && qp_mode_is_frozen(options->mode);
    if (!requantizes && !QP_ANY(node, graph->nodes, is_candidate(*node)))
        return;
    search s = { qp_flow_open(ctx, graph, index, plan->inputs), plan,
                 .is_done = qp_new_array(ctx, bool, graph->nodes.count) };
    qp_flow_trace(&s.flow, plan->outputs);
    for (size_t i = index->order.count; i-- > 0;) {
        qp_node *node = index->order.items[i];
        const qp_facts *facts = qp_facts_of(&s.flow, node);
        bool is_zeros = node->op == QP_OP_ZEROS_LIKE && options->mode != QP_MODE_TRAINING;
        if (!(facts->on_path || is_zeros) || facts->is_input || s.is_done[node->id] ||
            qp_node_type(node) != QP_FLOAT32 || !qp_options_select(ctx, options, node->name))
            continue;
        if (is_zeros)
            visit_zeros(&s, node);
        else if (qp_role_of(node) != QP_ROLE_LAYER)
            visit_op(&s, node);
        else if (requantizes)
            visit_layer(&s, node);
    }
    qp_flow_close(&s.flow);
}
