#include "lib/tensorflow/rewrite/analyze/converter/open_sizes.h"

#include <math.h>

#include "lib/tensorflow/rewrite/analyze/converter/kernel_limits.h"

/* Whether a layer's bias or Relu comes after an op that moves its result. With only the batch open,
 * the converter still fuses across a Squeeze, as in Conv1D. */
static bool fuses_across_move(const qp_match *match, bool only_batch_is_open)
{
    for (size_t i = 1; i + 1 < match->nodes.count; i++) {
        const qp_node *node = match->nodes.items[i];
        if (qp_has_trait(node, QP_RESHAPES | QP_UNDILATES) &&
            !(only_batch_is_open && qp_has_converter_trait(node, QP_FUSES_ACROSS)))
            return true;
    }
    return false;
}

/* The ops on the path that compute with floats that are made from the shape of data. */
static qp_strs find_readers_of_shapes(const qp_flow *flow)
{
    qp_strs readers = { 0 };
    bool *is_from_shape = qp_new_array(flow->ctx, bool, flow->graph->nodes.count);
    QP_EACH (each, flow->index->order) {
        const qp_node *node = *each;
        const qp_facts *facts = qp_facts_of(flow, node);
        bool reads_shape = false, computes_with_shape = false;
        for (uint32_t slot = 0; slot < node->input_count; slot++) {
            bool is_shape = is_from_shape[node->inputs[slot].node->id];
            reads_shape |= is_shape || (qp_role_of(node) == QP_ROLE_SHAPE &&
                                        qp_is_data(flow, node->inputs[slot]));
            computes_with_shape |= is_shape && (qp_is_operand(node, slot) ||
                                                qp_has_converter_trait(node, QP_BECOMES_PRODUCT));
        }
        is_from_shape[node->id] = reads_shape && qp_kind_of_node(flow, node) == QP_PARAMETER;
        if (computes_with_shape && facts->on_path && !facts->is_input &&
            qp_node_type(node) == QP_FLOAT32)
            qp_push(flow->ctx, &readers, node->name);
    }
    return readers;
}

/* Warns that these ops stay in float for want of static shapes. */
static void blame_open_sizes(qp_ctx *ctx, qp_plan *plan, qp_strs names)
{
    if (names.count)
        qp_plan_add_obstacle(
            ctx, plan,
            qp_format(ctx,
                      "the int8 converter will leave in float %s: an input has open sizes, and "
                      "these ops need static shapes",
                      qp_str_list(ctx, names).data),
            (qp_remedy){ .text = QP_STR("Give each input its shape, as in inputs=NAME@1x49x10") });
}

void qp_check_open_sizes(qp_flow *flow, qp_plan *plan)
{
    bool batch_is_open = false, others_are_open = false, has_open_vector = false;
    QP_EACH (input, plan->inputs) {
        /* A batch that the caller's own shape leaves open is meant to stay so. */
        bool is_given = input->shape.rank >= 0;
        qp_shape shape = is_given ? input->shape : qp_attr_shape(input->tensor.node, "shape");
        for (int axis = 0; axis < shape.rank; axis++) {
            if (shape.dims[axis] >= 0)
                continue;
            if (axis > 0 || is_given)
                others_are_open = true;
            else if (shape.rank == 1)
                has_open_vector = true;
            else
                batch_is_open = true;
        }
        input->converter_shape = shape;
    }
    /* A vector, such as a waveform, has a batch axis only beside another input that has one. */
    others_are_open |= has_open_vector && !batch_is_open;
    if (!batch_is_open && !others_are_open)
        return;

    qp_strs floats = find_readers_of_shapes(flow);
    bool needs_batch = floats.count > 0;
    QP_EACH (match, plan->matches) {
        needs_batch |= fuses_across_move(*match, true);
        (*match)->is_unfused = others_are_open && fuses_across_move(*match, false);
        /* The frozen modes give such a layer a range before its bias. */
        if ((*match)->is_unfused && !qp_mode_is_frozen(plan->options->mode))
            qp_push(flow->ctx, &floats, (*match)->name);
    }
    QP_EACH (input, plan->inputs)
        if (needs_batch && batch_is_open && input->shape.rank < 0 &&
            input->converter_shape.rank > 0 && input->converter_shape.dims[0] < 0)
            input->converter_shape.dims[0] = 1;
    /* A training graph is never converted, and its sizes may well be open when eval's are not. */
    if (others_are_open && plan->options->mode != QP_MODE_TRAINING)
        blame_open_sizes(flow->ctx, plan, floats);
}

enum { LONGEST_CHAIN = 12 };

typedef struct interval {
    double low, high;
} interval;

/* Adds the extremes of the bias that this edge's reader adds or subtracts. */
static bool add_bias(qp_ctx *ctx, qp_edge edge, interval *sum)
{
    qp_value bias;
    if (!qp_constant_value(ctx, qp_origin(edge.reader->inputs[!edge.slot]).node, &bias) ||
        bias.dtype != QP_FLOAT32 || bias.data.size == 0)
        return false;
    double sign = qp_has_trait(edge.reader, QP_SUBTRACTS) ? -1 : 1;
    interval extremes = { INFINITY, -INFINITY };
    for (size_t i = 0; i < bias.data.size / sizeof(float); i++) {
        extremes.low = fmin(extremes.low, sign * qp_value_at(&bias, i));
        extremes.high = fmax(extremes.high, sign * qp_value_at(&bias, i));
    }
    *sum = (interval){ sum->low + extremes.low, sum->high + extremes.high };
    return true;
}

/* The edge that reads a node's values, if there is only one. */
static qp_edge sole_reader(const qp_index *index, const qp_node *node)
{
    qp_edge found = { 0 };
    QP_EACH (edge, qp_readers(index, node)) {
        if (qp_role_of(edge->reader) == QP_ROLE_SHAPE)
            continue;
        if (found.reader || !qp_is_operand(edge->reader, edge->slot))
            return (qp_edge){ 0 };
        found = *edge;
    }
    return found;
}

/* The quantizer of the layer's result, and the extremes of what is added on the way to it. */
static const qp_quantizer *follow(qp_ctx *ctx, const qp_index *index, const qp_node *node,
                                  qp_quantizer *const *quantizers, interval *bias)
{
    for (int step = 0; step < LONGEST_CHAIN; step++) {
        if (quantizers[node->id])
            return quantizers[node->id];
        qp_edge edge = sole_reader(index, node);
        node = edge.reader;
        if (!node)
            return NULL;
        bool passes = qp_has_trait(node, QP_ADDS | QP_SUBTRACTS)
                          ? add_bias(ctx, edge, bias)
                          : qp_has_trait(node, QP_RESHAPES | QP_UNDILATES | QP_FORWARDS | QP_FUSES |
                                                   QP_FAKE_QUANTIZES);
        if (!passes)
            return NULL;
    }
    return NULL;
}

void qp_analyze_product_ranges(qp_ctx *ctx, const qp_index *index, qp_plan *plan)
{
    qp_quantizer **quantizers = qp_new_array(ctx, qp_quantizer *, index->order.count);
    QP_EACH (each, plan->quantizers)
        if ((*each)->role == QP_ON_ACTIVATION && (*each)->range == QP_RANGE_FIXED)
            quantizers[(*each)->tensor.node->id] = *each;
    qp_strs floats = { 0 };
    QP_EACH (each, plan->matches) {
        qp_match *match = *each;
        if (!match->is_unfused)
            continue;
        interval bias = { 0, 0 };
        const qp_quantizer *result = follow(ctx, index, match->layer, quantizers, &bias);
        if (!result) {
            qp_push(ctx, &floats, match->name);
            continue;
        }
        qp_plan_add_quantizer(
            ctx, plan,
            &(qp_quantizer){ .scope = qp_name_in(ctx, match->name, QP_STR("product_quant")),
                             .tensor = qp_output(match->layer),
                             .role = QP_ON_ACTIVATION,
                             .rule = "product",
                             .match = match,
                             .bits = result->bits,
                             .range = QP_RANGE_FIXED,
                             .low = (float)fmin(result->low - bias.high, 0),
                             .high = (float)fmax(result->high - bias.low, 0) });
    }
    blame_open_sizes(ctx, plan, floats);
}
