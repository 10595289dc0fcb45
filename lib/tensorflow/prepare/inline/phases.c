/* Finds learning phases, and makes them constants.
 *
 * A learning phase is a scalar bool placeholder that selects dropout, or normalizing by the batch,
 * at one of its values and not at the other. That value means "training", whichever it is. */
#include "lib/tensorflow/prepare/inline/phases.h"

#include "lib/tensorflow/graph/branches.h"
#include "lib/tensorflow/prepare/inline/inline.h"
#include "lib/tensorflow/prepare/inline/switches.h"
#include "lib/tensorflow/recognize/training_mode.h"

/* What a bool placeholder controls. Each field is a set of its values: bit 0 is false, and bit 1
 * true. */
typedef struct evidence {
    uint8_t runs;    /* at which a training op runs */
    uint8_t selects; /* at which the result of one is taken, which runs outside the cond */
} evidence;

typedef struct search {
    qp_library *library;
    qp_branches branches;
    evidence *of; /* by id */
    bool *trains; /* by id: it is a training op, or arithmetic on one */
} search;

static uint8_t value_bit(qp_predicate holding)
{
    return holding.negated ? 1 : 2;
}

static bool is_arithmetic(const qp_node *node)
{
    return qp_has_trait(node, QP_ADDS | QP_SUBTRACTS | QP_MULTIPLIES | QP_RESHAPES | QP_FORWARDS |
                                  QP_CASTS) ||
           node->op == QP_OP_RSQRT;
}

static void visit_if(search *s, const qp_node *node)
{
    qp_predicate predicate = qp_predicate_trace(s->library->ctx, node->inputs[0]);
    qp_bodies branches = qp_library_callees(s->library, node);
    for (size_t taken = 0; taken < branches.count; taken++) {
        const qp_body *branch = branches.items[taken];
        evidence *found = &s->of[predicate.source->id];
        uint8_t bit = value_bit((qp_predicate){ .negated = predicate.negated == taken });
        if (branch->contents & QP_HOLDS_TRAINING_OP)
            found->runs |= bit;
        if (qp_inline_obstacle(s->library, node).size)
            continue;
        qp_spend(s->library->ctx, branch->results.count);
        QP_EACH (result, branch->results) {
            uint32_t id = qp_skip_identities(*result).node->id;
            if (id + 1 < node->input_count && s->trains[node->inputs[id + 1].node->id])
                found->selects |= bit;
        }
    }
}

/* What holds when this port of a Switch is taken. */
static qp_predicate condition_of(const search *s, qp_tensor side)
{
    qp_predicate predicate = qp_predicate_trace(s->library->ctx, side.node->inputs[1]);
    predicate.negated ^= side.port == 0;
    return predicate;
}

static void visit(search *s, qp_node *node)
{
    bool trains = false, is_training_op = qp_is_training_op(node);
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
        qp_tensor input = node->inputs[slot];
        trains |= s->trains[input.node->id];
        if (s->trains[input.node->id] && qp_is_switch(input.node)) {
            qp_predicate condition = condition_of(s, input);
            s->of[condition.source->id].selects |= value_bit(condition);
        }
    }
    const qp_branch *branch = qp_branch_of(&s->branches, qp_output(node));
    if (is_training_op && branch && !branch->enter) {
        qp_predicate condition = condition_of(s, branch->entry);
        s->of[condition.source->id].runs |= value_bit(condition);
    }
    s->trains[node->id] = is_training_op || (trains && is_arithmetic(node));
    if (qp_is(node, QP_OP_IF))
        visit_if(s, node);
}

static bool is_flag(const qp_node *node)
{
    return qp_has_trait(node, QP_CAN_BE_FED) && qp_node_type(node) == QP_BOOL &&
           qp_attr_shape(node, "shape").rank <= 0;
}

static void fix(qp_ctx *ctx, qp_node *phase, bool value)
{
    qp_str data = value ? QP_STR("\1") : QP_STR("\0");
    qp_node_make_constant(ctx, phase, &(qp_value){ QP_BOOL, QP_SCALAR_SHAPE, data });
    qp_warn_with_remedy(ctx, "learning_phase",
                        qp_format(ctx,
                                  "\"%.*s\" is a learning phase, and this mode fixes it at %s: the "
                                  "other branches are gone, and feeding it no longer selects them",
                                  QP_SHOW(phase->name), value ? "true" : "false"),
                        QP_ADVICE("Send the model twice, with mode=training and with mode=eval, to "
                                  "get a graph for each phase"));
}

bool qp_fix_phases(qp_library *library, bool training)
{
    qp_ctx *ctx = library->ctx;
    const qp_graph *graph = library->graph;
    qp_nodes flags = { 0 };
    QP_EACH (node, graph->nodes)
        if (is_flag(*node))
            qp_push(ctx, &flags, *node);
    if (!flags.count)
        return false;

    size_t count = graph->nodes.count;
    search s = { library, qp_nesting_find(ctx, graph), qp_new_array(ctx, evidence, count),
                 qp_new_array(ctx, bool, count) };
    qp_index *index = qp_index_build(ctx, graph);
    QP_EACH (node, index->order)
        visit(&s, *node);
    qp_index_release(ctx, index);

    bool changed = false;
    QP_EACH (flag, flags) {
        evidence found = s.of[(*flag)->id];
        uint8_t values = found.runs ? found.runs : found.selects;
        if (values == 1 || values == 2) {
            fix(ctx, *flag, training == (values == 2));
            changed = true;
        }
    }
    return changed;
}
