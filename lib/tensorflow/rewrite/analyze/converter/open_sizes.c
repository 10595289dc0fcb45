#include "lib/tensorflow/rewrite/analyze/converter/open_sizes.h"

#include "lib/tensorflow/rewrite/analyze/converter/op_facts.h"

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

void qp_blame_open_sizes(qp_ctx *ctx, qp_plan *plan, qp_strs names)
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
        qp_blame_open_sizes(flow->ctx, plan, floats);
}
