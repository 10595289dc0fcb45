#include "lib/tensorflow/rewrite/analyze/place/range_rules.h"

#include "lib/tensorflow/rewrite/analyze/converter/barriers.h"
#include "lib/tensorflow/rewrite/analyze/converter/kernel_limits.h"
#include "lib/tensorflow/rewrite/analyze/flow/shape_queries.h"
#include "lib/tensorflow/rewrite/analyze/layers/weights.h"
#include "lib/tensorflow/rewrite/analyze/place/activations.h"
#include "lib/tensorflow/rewrite/analyze/place/naming.h"

#include <math.h>

static bool is_training(const qp_placement *p)
{
    return p->plan->options->mode == QP_MODE_TRAINING;
}

static bool gives_only_first_result(const qp_placement *p, const qp_node *node)
{
    for (const qp_use *use = qp_facts_of(&p->flow, node)->uses; use; use = use->next)
        if (use->port != 0)
            return false;
    return true;
}

/* Float */

static qp_role role_of(const qp_placement *p, const qp_group *group)
{
    /* The converter turns a division by a constant into a product. */
    const qp_node *node = group->first;
    bool scales = qp_has_trait(node, QP_DIVIDES) && !qp_is_data(&p->flow, node->inputs[1]);
    if (group->high > group->low)
        return QP_ROLE_FIXED_RANGE;
    return group->operand.node || scales ? QP_ROLE_OWN_RANGE : qp_placed_role(p, node);
}

static void leave_float(qp_placement *p, qp_group group, const qp_skip *cause, const char *reason,
                        qp_str detail)
{
    size_t first_skip = p->plan->skipped.count;
    qp_plan_skip_float(p->ctx, p->plan, group.first, reason, detail);
    if (!cause)
        cause = qp_clone(p->ctx, p->plan->skipped.items[first_skip]);
    if (group.result != group.first)
        qp_plan_skip_float(p->ctx, p->plan, group.result, "float_input", detail);
    for (size_t i = first_skip; i < p->plan->skipped.count; i++)
        p->plan->skipped.items[i].cause = cause->node;
    qp_node_state *state = qp_state_of(p, group.result);
    state->kind = QP_IS_FLOAT;
    state->cause = cause;
    group.rule = "layer_input";
    /* A float op before the first layer may be an augmentation that the eval graph lacks. The
     * arithmetic after it is quantized there, so training must learn its ranges. */
    bool prepares = is_training(p) && !state->is_after_layer && state->cause->node != group.first &&
                    role_of(p, &group) == QP_ROLE_OWN_RANGE &&
                    qp_node_type(group.first) == QP_FLOAT32;
    if ((state->needs_range || prepares) &&
        qp_placed_role(p, group.result) != QP_ROLE_KEEPS_RANGE && qp_is_selected(p, group.result) &&
        gives_only_first_result(p, group.result))
        qp_quantize_result(p, &group);
}

static void leave_after(qp_placement *p, const qp_group *group, const qp_skip *cause)
{
    leave_float(p, *group, cause, "float_input",
                qp_format(p->ctx, "it reads float values from \"%.*s\": %.*s", QP_SHOW(cause->name),
                          (int)cause->detail.size, cause->detail.data));
}

/* What a group's operands are, taken together. */
typedef struct operands {
    size_t count, data, quantized;
    const qp_skip *cause; /* why one of them is float, if one is */
    bool varies;          /* one of them is noise or a statistic of the batch */
    qp_quantizer *range;  /* of the last one that is data */
} operands;

static void count_operand(const qp_placement *p, operands *all, qp_tensor tensor)
{
    qp_kind kind = qp_kind_of(&p->flow, tensor);
    all->count++;
    all->varies |= kind != QP_DATA && kind != QP_PARAMETER;
    if (kind != QP_DATA)
        return;
    const qp_node_state *state = qp_state_behind(p, tensor);
    all->data++;
    all->quantized += state->kind == QP_IS_QUANTIZED;
    all->range = state->range;
    if (state->kind == QP_IS_FLOAT && !all->cause)
        all->cause = state->cause;
}

static operands operands_of(const qp_placement *p, const qp_group *group)
{
    operands all = { 0 };
    if (group->operand.node)
        count_operand(p, &all, group->operand);
    for (uint32_t slot = 0; !group->operand.node && slot < group->first->input_count; slot++)
        if (qp_is_operand(group->first, slot))
            count_operand(p, &all, group->first->inputs[slot]);
    return all;
}

/* One function for each role */

/* mode=tflite also takes a range for each column of a matrix. */
static bool takes_channels(const qp_options *options, const qp_match *match)
{
    const qp_weights *weights = &match->weights;
    return qp_has_converter_trait(match->layer, QP_PER_CHANNEL) ||
           (qp_trains_for_tflite(options) && weights->slot == 1 && weights->shape.rank == 2 &&
            weights->first_axis == 1 && !qp_has_converter_trait(match->layer, QP_FUSES_NOTHING));
}

static void place_weights(qp_placement *p, qp_match *match)
{
    qp_node *layer = match->layer;
    const qp_options *options = p->plan->options;
    qp_edge edge = { layer, (uint32_t)match->weights.slot };
    if (qp_quantizer_behind(&p->flow, qp_edge_tensor(edge))) {
        p->plan->existing_quantizers++;
        return;
    }

    bool per_channel =
        options->per_channel && match->weights.channels > 0 && takes_channels(options, match);
    qp_quantizer *quantizer =
        qp_plan_add_quantizer(p->ctx, p->plan,
                              &(qp_quantizer){ .tensor = qp_edge_tensor(edge),
                                               .role = QP_ON_WEIGHTS,
                                               .rule = "weights",
                                               .match = match,
                                               .bits = qp_precision_of(p, match, layer).weight_bits,
                                               .symmetric = true,
                                               .narrow = true,
                                               .per_channel = per_channel,
                                               .range = QP_RANGE_CURRENT,
                                               .low = -QP_FIRST_BOUND,
                                               .high = QP_FIRST_BOUND });
    qp_push(p->ctx, &quantizer->readers, edge);
    qp_name_weights(p, quantizer, layer);
}

/* Whether an operand comes as floats, or in more bits than the layer's kernel takes. */
static bool is_too_wide(const qp_placement *p, const qp_match *match, qp_tensor operand)
{
    const qp_node_state *state = qp_state_behind(p, operand);
    return state->kind == QP_IS_FLOAT ||
           (state->range &&
            state->range->bits > qp_precision_of(p, match, match->layer).activation_bits);
}

void qp_place_layer(qp_placement *p, const qp_group *group)
{
    qp_node *layer = group->first;
    for (uint32_t slot = 0; slot < layer->input_count; slot++) {
        qp_tensor input = layer->inputs[slot];
        if ((int)slot == group->match->weights.slot) {
            place_weights(p, group->match);
        } else if (qp_is_operand(layer, slot) && qp_is_data(&p->flow, input) &&
                   is_too_wide(p, group->match, input)) {
            qp_quantizer *quantizer = qp_add_activation(p, input, group->match, "layer_input");
            qp_push(p->ctx, &quantizer->readers, (qp_edge){ layer, slot });
            qp_name_uniquely(p, quantizer, layer->name,
                             slot == 1 ? QP_STR("second_input_quant") : QP_STR("input_quant"));
        }
    }
    qp_quantize_result(p, group);
}

static void place_own_range(qp_placement *p, const qp_group *group, const operands *all)
{
    (void)all;
    if (group->fold) {
        qp_quantizer *scaled = qp_add_activation(p, qp_output(group->first), NULL, "batch_norm");
        scaled->tensor_name = qp_name_in(p->ctx, group->fold->scope, QP_STR("mul_fold"));
        qp_name_uniquely(p, scaled, group->fold->scope, QP_STR("scale_quant"));
        group->fold->scaled = scaled;
    }
    if (!group->operand.node)
        qp_guard_repeated_operand(&p->flow, p->plan, group->first);
    qp_quantize_result(p, group);
}

static void place_kept_range(qp_placement *p, const qp_group *group, const operands *all)
{
    const qp_node *node = group->first;
    qp_node_state *state = qp_state_of(p, node);
    state->kind = all->quantized ? QP_IS_QUANTIZED : QP_IS_RAW;
    state->range = qp_has_trait(node, QP_ROUTES) ? NULL : all->range;
    if (all->data == 0 && !qp_has_trait(node, QP_ROUTES))
        qp_quantize_result(p, &(qp_group){ group->first, group->result, .rule = "lookup" });
    if (all->quantized && qp_is_selected(p, node) && gives_only_first_result(p, node) &&
        qp_feeds_two_joins(&p->flow, node)) {
        qp_quantizer *own =
            qp_quantize_result(p, &(qp_group){ group->first, group->result, .rule = "join" });
        if (own && !is_training(p) && qp_has_converter_trait(node, QP_SWAPS_QUANTIZER))
            own->guard = QP_GUARD_BEFORE;
        if (own && all->range)
            qp_push(p->ctx, &own->covers, all->range);
    }
    bool is_unrolled = qp_trains_for_tflite(p->plan->options) &&
                       qp_is_back_edge(node->inputs[node->input_count - 1]);
    if (node->op == QP_OP_MERGE && !is_unrolled)
        qp_plan_skip_float(p->ctx, p->plan, node, "control_flow",
                           QP_STR("the int8 converter leaves loops and conds in float: unroll the "
                                  "loop, or decide the cond as the graph is built"));
}

static bool is_only_an_output(const qp_placement *p, const qp_node *node)
{
    for (const qp_use *use = qp_facts_of(&p->flow, node)->uses; use; use = use->next)
        if (use->edge.reader)
            return false;
    return true;
}

static void place_fixed_range(qp_placement *p, const qp_group *group, const operands *all)
{
    (void)all;
    /* A loss takes the logarithm of a probability, which must not be rounded to zero. */
    if (is_training(p) && is_only_an_output(p, group->result))
        return;
    qp_quantizer *quantizer = qp_quantize_result(p, group);
    if (!quantizer)
        return;
    /* Zero must be a level, so one bound lies a step inside the true one, as in the kernel. */
    float low = group->operand.node ? group->low : qp_info(group->first)->low;
    float high = group->operand.node ? group->high : qp_info(group->first)->high;
    float step = ldexpf(high - low, -quantizer->bits);
    quantizer->range = QP_RANGE_FIXED;
    quantizer->symmetric = false;
    quantizer->low = high > 0 ? low : low + step;
    quantizer->high = high > 0 ? high - step : 0;
}

/* The converter rescales a join's operands to its range, for their other readers too. */
static void place_join(qp_placement *p, const qp_group *group, const operands *all)
{
    const qp_node *node = group->first;
    if (all->quantized == 0 && all->data == all->count && !qp_has_trait(node, QP_ELEMENTWISE)) {
        qp_state_of(p, node)->kind = QP_IS_RAW;
        qp_plan_skip(p->ctx, p->plan, node, "raw_inputs",
                     QP_STR("it joins inputs of the model, whose range is a setting of the "
                            "converter: give them the same one"));
        return;
    }
    qp_quantizer *quantizer = qp_quantize_result(p, group);
    if (!quantizer)
        return;
    if (!is_training(p) && qp_is_read_by(p, node, QP_RESHAPES | QP_PERMUTES))
        quantizer->guard = QP_GUARD_AFTER;
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
        qp_quantizer *range = qp_state_behind(p, node->inputs[slot])->range;
        if (range && qp_is_operand(node, slot))
            qp_push(p->ctx, &quantizer->covers, range);
    }
}

static void place_nothing(qp_placement *p, const qp_group *group, const operands *all)
{
    (void)all;
    qp_state_of(p, group->result)->kind = QP_IS_RAW;
}

/* A role with no row has no int8 kernel. */
static const struct rule {
    void (*place)(qp_placement *p, const qp_group *group, const operands *all);
    const char *rule;
    bool is_selective; /* `scope` and `exclude` apply to it */
} rules[QP_ROLE_UPKEEP + 1] = {
    [QP_ROLE_OWN_RANGE] = { place_own_range, "arithmetic", true },
    [QP_ROLE_FIXED_RANGE] = { place_fixed_range, "fixed_range", true },
    [QP_ROLE_JOIN] = { place_join, "join", true },
    [QP_ROLE_KEEPS_RANGE] = { place_kept_range, NULL, false },
    [QP_ROLE_DECIDES] = { place_nothing, NULL, false },
};

/* The converter picks an int8 kernel only if every operand is quantized. */
static void leave_excluded(qp_placement *p, const qp_group *group, const operands *all,
                           bool has_kernel)
{
    qp_node *node = group->first;
    bool could_be_int8 = has_kernel && all->data && !all->cause && qp_node_type(node) == QP_FLOAT32;
    uint32_t slot = 0;
    while (could_be_int8 &&
           !(qp_is_operand(node, slot) && qp_is_data(&p->flow, node->inputs[slot])))
        slot++;
    if (could_be_int8)
        qp_keep_in_float(&p->flow, p->plan, (qp_edge){ node, slot });
    leave_float(
        p, *group, NULL, "excluded",
        could_be_int8 && p->plan->options->mode == QP_MODE_EVAL
            ? QP_STR("the option scope, exclude or precision leaves it out; the int8 converter may "
                     "quantize it all the same, unless mode=convert leaves it out too")
            : QP_STR("the option scope, exclude or precision leaves it out"));
}

static qp_shape recorded_shape(qp_flow *flow, qp_tensor tensor)
{
    (void)flow;
    return qp_recorded_shape(tensor);
}

/* An op that only the inferred shapes put past its kernel's limits is reported as float too. It
 * keeps its quantizers, since checkpoints and ranges files hold none for the layers after it. */
static void place_in_int8(qp_placement *p, const qp_group *group, const operands *all,
                          const struct rule *rule)
{
    rule->place(p, group, all);
    const qp_kernel_limit *limit = qp_find_kernel_limit(&p->flow, group->first, qp_data_shape);
    if (limit)
        qp_plan_skip_float(p->ctx, p->plan, group->first, limit->reason, qp_str_of(limit->detail));
}

void qp_place_op(qp_placement *p, qp_group group)
{
    qp_ctx *ctx = p->ctx;
    const qp_node *node = group.first;
    qp_role role = role_of(p, &group);
    const struct rule *rule = &rules[role];
    operands all = operands_of(p, &group);
    qp_dtype dtype = qp_node_type(node);
    const qp_kernel_limit *limit = qp_find_kernel_limit(&p->flow, group.first, recorded_shape);
    group.rule = group.rule ? group.rule : rule->rule;

    /* A range that held a mask would leave no precision for the other values. */
    if (limit && strcmp(limit->reason, "unbounded_mask") == 0)
        qp_state_of(p, group.result)->needs_range = false;

    if (qp_has_trait(node, QP_USES_LIST) && qp_trains_for_tflite(p->plan->options))
        qp_state_of(p, node)->kind = QP_IS_QUANTIZED; /* Unrolling removes the list. */
    else if (!qp_is_selected(p, node) && (rule->is_selective || !rule->place))
        leave_excluded(p, &group, &all, rule->place || role == QP_ROLE_LAYER);
    else if (role == QP_ROLE_LAYER || (rule->place && dtype && dtype != QP_FLOAT32))
        leave_float(
            p, group, NULL, "unsupported_type",
            qp_format(ctx, "it works on %s, and quantizers take float32", qp_dtype_name(dtype)));
    else if (role == QP_ROLE_BATCH_NORM ||
             (all.varies && !qp_state_of(p, group.result)->has_quantizer))
        leave_float(p, group, NULL, "no_stored_statistics",
                    QP_STR("it works with statistics of the batch or with random numbers, and no "
                           "variable holds what stands for them in inference"));
    else if (!rule->place)
        leave_float(p, group, NULL, "no_int8_kernel",
                    qp_format(ctx, "%.*s has no int8 kernel", QP_SHOW(node->op_name)));
    else if (limit)
        leave_float(p, group, NULL, limit->reason, qp_str_of(limit->detail));
    else if (all.cause && !group.fold)
        leave_after(p, &group, all.cause);
    else
        place_in_int8(p, &group, &all, rule);
}
