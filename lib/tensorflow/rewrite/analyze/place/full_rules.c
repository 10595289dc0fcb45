#include "lib/tensorflow/rewrite/analyze/place/full_rules.h"

#include "lib/tensorflow/rewrite/analyze/advice/skip_remedies.h"
#include "lib/tensorflow/rewrite/analyze/converter/barriers.h"
#include "lib/tensorflow/rewrite/analyze/converter/obstacles.h"
#include "lib/tensorflow/rewrite/analyze/place/activations.h"
#include "lib/tensorflow/rewrite/analyze/place/groups.h"
#include "lib/tensorflow/rewrite/analyze/place/naming.h"
#include "lib/tensorflow/rewrite/analyze/place/placement.h"
#include "lib/tensorflow/rewrite/analyze/place/range_rules.h"

static void mark_quantized(qp_placement *p, const qp_node *quantizer)
{
    p->has_quantizers = true;
    for (const qp_node *node = quantizer; node == quantizer || qp_has_trait(node, QP_RESHAPES);) {
        node = qp_source_of(&p->flow, node->inputs[0]).node;
        if (qp_state_of(p, node)->has_quantizer)
            break;
        qp_state_of(p, node)->has_quantizer = true;
    }
}

/* Whether float operands get quantizers for this node's sake. For the stock converter only a
 * layer's do. mode=tflite has an integer form for more ops, but needs a range for every value. */
static bool wants_ranges(const qp_placement *p, const qp_node *node)
{
    qp_role role = qp_role_of(node);
    bool computes = role == QP_ROLE_OWN_RANGE || role == QP_ROLE_FIXED_RANGE ||
                    role == QP_ROLE_JOIN || qp_has_trait(node, QP_USES_LIST);
    return (role == QP_ROLE_LAYER || (computes && qp_trains_for_tflite(p->plan->options))) &&
           qp_node_type(node) == QP_FLOAT32 && qp_is_selected(p, node);
}

static void mark_operands(qp_placement *p, qp_nodes *pending, qp_node *reader)
{
    qp_push(p->ctx, pending, reader);
    while (pending->count) {
        const qp_node *node = qp_pop(*pending);
        for (uint32_t slot = 0; slot < node->input_count; slot++) {
            if (!qp_is_operand(node, slot) || !qp_is_data(&p->flow, node->inputs[slot]))
                continue;
            qp_node *source = qp_source_of(&p->flow, node->inputs[slot]).node;
            if (!qp_state_of(p, source)->needs_range &&
                qp_placed_role(p, source) == QP_ROLE_KEEPS_RANGE &&
                (qp_node_type(source) == QP_FLOAT32 || qp_node_type(source) == QP_NO_TYPE))
                qp_push(p->ctx, pending, source);
            qp_state_of(p, source)->needs_range = true;
        }
    }
}

/* An input with a quantizer counts as quantized, except in a graph that came with quantizers.
 * Training took the input for raw, and learned only the ranges that follow from that. */
static void place_node(qp_placement *p, qp_node *node)
{
    qp_node_state *state = qp_state_of(p, node);
    state->is_after_layer = qp_role_of(node) == QP_ROLE_LAYER;
    state->is_after_layer |=
        QP_ANY(input, qp_inputs(node), qp_state_behind(p, *input)->is_after_layer);
    if (state->group)
        qp_state_of(p, state->group->result)->is_after_layer |= state->is_after_layer;
    bool is_float = state->group || state->needs_range || qp_works_on_floats(node);
    if (qp_facts_of(&p->flow, node)->is_input || !is_float || qp_is_float_barrier(node))
        state->kind = state->range && !p->has_quantizers ? QP_IS_QUANTIZED : QP_IS_RAW;
    else if (qp_role_of(node) == QP_ROLE_QUANTIZER)
        p->plan->existing_quantizers++;
    else if (!state->group)
        qp_place_op(p, (qp_group){ .first = node, .result = node });
    else if (state->group->first == node && state->group->match)
        qp_place_layer(p, state->group);
    else if (state->group->first == node)
        qp_place_op(p, *state->group);
}

/* Marks the values that are cast to integers, also through ops that only move them. */
static void mark_indices(qp_placement *p)
{
    const qp_nodes *order = &p->flow.index->order;
    for (size_t i = order->count; i-- > 0;) {
        const qp_node *node = order->items[i];
        bool makes_indices = node->op == QP_OP_CAST && qp_facts_of(&p->flow, node)->on_path &&
                             !qp_dtype_is_float(qp_node_type(node)) &&
                             qp_node_type(node) != QP_BOOL;
        bool moves = qp_role_of(node) == QP_ROLE_KEEPS_RANGE || qp_role_of(node) == QP_ROLE_JOIN;
        if (!makes_indices && !(moves && qp_state_of(p, node)->is_index))
            continue;
        for (uint32_t slot = 0; slot < node->input_count; slot++)
            if (qp_is_operand(node, slot))
                qp_state_of(p, node->inputs[slot].node)->is_index = true;
    }
}

/* An input of indices gets no quantizer, since rounding would change them. */
static void place_inputs(qp_placement *p)
{
    mark_indices(p);
    QP_EACH (input, p->plan->inputs) {
        qp_node *node = input->tensor.node;
        qp_node_state *state = qp_state_of(p, node);
        input->holds_indices =
            state->is_index && !state->has_quantizer && qp_node_type(node) == QP_FLOAT32;
        if (!qp_facts_of(&p->flow, node)->on_path || state->has_quantizer || state->is_index ||
            qp_node_type(node) != QP_FLOAT32)
            continue;
        state->range = qp_add_activation(p, input->tensor, NULL, "input");
        state->range->role = QP_ON_INPUT;
        qp_name_uniquely(p, state->range, node->name, QP_STR("input_quant"));
    }
}

static void skip_the_rest(qp_placement *p)
{
    const bool *is_needed =
        qp_mark_ancestors(p->ctx, p->flow.graph, qp_terminal_tensors(p->ctx, p->plan->outputs));
    QP_EACH (each, p->flow.index->order) {
        const qp_node *node = *each;
        const qp_facts *facts = qp_facts_of(&p->flow, node);
        if (facts->is_dropout && is_needed[node->id] && p->plan->options->mode != QP_MODE_TRAINING)
            qp_plan_skip_float(p->ctx, p->plan, node, "dropout",
                               QP_STR("dropout has no int8 kernel: build the graph for inference"));
        if (qp_role_of(node) == QP_ROLE_LAYER && !facts->on_path)
            qp_plan_skip(
                p->ctx, p->plan, node, "off_path",
                qp_kind_of_node(&p->flow, node) != QP_DATA
                    ? QP_STR("it does not depend on an input")
                : is_needed[node->id]
                    ? QP_STR("it only feeds statistics or shapes, or comes before the inputs")
                    : QP_STR("no output depends on it; the option outputs can name one"));
    }
    qp_skip_layers_in_functions(p->ctx, p->flow.graph, p->plan);
}

void qp_analyze_full(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan)
{
    qp_placement p = { ctx, qp_flow_open(ctx, graph, index, plan->inputs), plan,
                       .states = qp_new_array(ctx, qp_node_state, graph->nodes.count) };
    bool is_frozen = qp_mode_is_frozen(plan->options->mode);
    if (!is_frozen)
        p.precisions = qp_precision_parse(ctx, plan->options->precision);
    qp_flow_trace(&p.flow, plan->outputs);
    QP_EACH (substitution, plan->substitutions)
        if (substitution->kind == QP_AS_BACKWARD_SLICE && !substitution->node->removed)
            qp_state_of(&p, substitution->node)->was_reversal = true;
    qp_nodes pending = { 0 };
    QP_EACH (node, index->order) {
        if (!qp_facts_of(&p.flow, *node)->on_path)
            continue;
        if (qp_role_of(*node) == QP_ROLE_QUANTIZER)
            mark_quantized(&p, *node);
        else if (wants_ranges(&p, *node))
            mark_operands(&p, &pending, *node);
    }
    QP_EACH (output, plan->outputs) {
        qp_node *node = output->tensor.node;
        if (!qp_trains_for_tflite(plan->options) || qp_role_of(node) != QP_ROLE_KEEPS_RANGE ||
            qp_node_type(node) != QP_FLOAT32)
            continue;
        mark_operands(&p, &pending, node);
    }
    qp_find_groups(&p);
    qp_list_noise(&p);

    if (is_frozen || qp_trains_for_tflite(plan->options))
        place_inputs(&p);
    plan->matches.count = 0; /* listed again, in the order of the graph */
    QP_EACH (node, index->order) {
        const qp_group *group = qp_state_of(&p, *node)->group;
        if (group && group->match && group->first == *node)
            qp_push(ctx, &plan->matches, group->match);
        if (qp_facts_of(&p.flow, *node)->on_path)
            place_node(&p, *node);
    }
    skip_the_rest(&p);
    qp_settle_names(&p);
    qp_suggest_remedies(&p.flow, plan);
    qp_check_converter(&p.flow, plan);
    qp_release(ctx, p.states, graph->nodes.count * sizeof *p.states);
    qp_flow_close(&p.flow);
}
