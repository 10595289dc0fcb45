#include "lib/tensorflow/rewrite/emit/quantizers.h"

#include "lib/tensorflow/graph/rewire.h"

enum { DEFAULT_BITS = 8 };

/* x[...] */
static qp_tensor build_whole_slice(qp_builder *b, qp_tensor x)
{
    qp_tensor one = qp_build_ints(b, "pin/one", &QP_VECTOR_SHAPE(1));
    qp_tensor slice = qp_build(b, "pin", QP_OP_STRIDED_SLICE, x, one, one, one);
    qp_attr_set_type(b->ctx, slice.node, "Index", QP_INT32);
    qp_attr_set_int(b->ctx, slice.node, "ellipsis_mask", 1);
    return slice;
}

static qp_tensor build_guard(qp_builder *b, const qp_quantizer *quantizer, qp_guard side,
                             qp_tensor x)
{
    return quantizer->guard == side ? build_whole_slice(b, x) : x;
}

static void emit_barriers(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    QP_EACH (barrier, plan->barriers) {
        qp_node *reader = barrier->edge.reader;
        qp_tensor x = qp_edge_tensor(barrier->edge);
        qp_builder b = { ctx, graph, plan, reader->name, .neighbor = reader };
        if (!barrier->keeps_float) {
            x = build_whole_slice(&b, x);
        } else {
            x = qp_build(&b, "keep_float", QP_OP_LEAKY_RELU, x);
            qp_attr_set_float(ctx, x.node, "alpha", QP_BARRIER_SLOPE);
        }
        qp_node_set_input(reader, barrier->edge.slot, x);
    }
}

static qp_tensor finish(qp_builder *b, qp_quantizer *quantizer, qp_node *node, qp_tensor active)
{
    if (quantizer->bits != DEFAULT_BITS)
        qp_attr_set_int(b->ctx, node, "num_bits", quantizer->bits);
    if (quantizer->narrow)
        qp_attr_set_bool(b->ctx, node, "narrow_range", true);
    quantizer->name = node->name;
    if (quantizer->avoids_zero) {
        qp_tensor positive =
            qp_build(b, "positive", QP_OP_GREATER, qp_output(node), qp_build_scalar(b, "zero", 0));
        active = active.node ? qp_output(qp_build_node(b, "active", QP_OP_LOGICAL_AND,
                                                       QP_INPUTS(active, positive)))
                             : positive;
    }
    if (!active.node)
        return build_guard(b, quantizer, QP_GUARD_AFTER, qp_output(node));
    /* Switch and Merge would need a control-flow context for their gradients. */
    return qp_build(b, "delayed_quant", QP_OP_SELECT, active, qp_output(node), node->inputs[0]);
}

qp_tensor qp_build_fixed_quant(qp_builder *b, qp_quantizer *quantizer, qp_tensor input,
                               qp_tensor active)
{
    input = build_guard(b, quantizer, QP_GUARD_BEFORE, input);
    qp_node *node = qp_build_node(b, "FakeQuantWithMinMaxArgs", QP_OP_FAKE_QUANT_ARGS, &input, 1);
    qp_attr_set_float(b->ctx, node, "min", quantizer->low);
    qp_attr_set_float(b->ctx, node, "max", quantizer->high);
    return finish(b, quantizer, node, active);
}

/* A depthwise kernel with its two axes of channels as one. Constant weights need no Reshape. */
static qp_tensor build_by_channel(qp_builder *b, const qp_quantizer *quantizer, qp_tensor input)
{
    const qp_weights *weights = &quantizer->match->weights;
    qp_shape flat = { 3, { weights->shape.dims[0], -1, weights->channels } };
    if (!quantizer->scheme)
        return qp_build_reshape(b, "by_channel", input, &flat);
    flat.dims[1] = qp_shape_count(&weights->shape) / flat.dims[0] / flat.dims[2];
    return qp_build_constant(b, "by_channel",
                             &(qp_value){ QP_FLOAT32, flat, quantizer->scheme->value.data });
}

qp_tensor qp_build_fake_quant(qp_builder *b, qp_quantizer *quantizer, qp_tensor input,
                              qp_tensor low, qp_tensor high, qp_tensor active)
{
    /* The per-channel op works on the last axis; a depthwise kernel's channels are on two. */
    const qp_weights *weights = quantizer->per_channel ? &quantizer->match->weights : NULL;
    bool reshaped = weights && weights->axis_count > 1;
    if (reshaped) {
        input = build_by_channel(b, quantizer, input);
    }
    input = build_guard(b, quantizer, QP_GUARD_BEFORE, input);
    qp_op op = weights ? QP_OP_FAKE_QUANT_CHANNELS : QP_OP_FAKE_QUANT;
    qp_node *node = qp_build_node(b, "FakeQuantWithMinMaxVars", op, QP_INPUTS(input, low, high));
    qp_tensor result = finish(b, quantizer, node, active);
    return reshaped ? qp_build_reshape(b, "kernel", result, &weights->shape) : result;
}

void qp_emit_quantizers(qp_ctx *ctx, qp_graph *graph, qp_plan *plan, qp_quantizer_builder *build,
                        void *state)
{
    size_t old_nodes = graph->nodes.count;
    qp_rewire rewire = { 0 };
    QP_EACH (each, plan->quantizers) {
        qp_quantizer *quantizer = *each;
        qp_edges readers = quantizer->readers;
        qp_tensor input = readers.count ? qp_edge_tensor(readers.items[0]) : quantizer->tensor;
        qp_builder b = { ctx, graph, plan, quantizer->scope, input.node, state };
        qp_tensor result = build(&b, quantizer, input);
        if (qp_tensor_equal(result, input))
            continue;
        if (readers.count == 0)
            qp_rewire_add(ctx, &rewire, input, result);
        QP_EACH (edge, readers)
            qp_node_set_input(edge->reader, edge->slot, result);
    }
    qp_rewire_apply(ctx, &rewire, graph, old_nodes);
    emit_barriers(ctx, graph, plan);

    QP_EACH (output, plan->outputs) {
        qp_tensor quantized = qp_rewire_get(&rewire, output->tensor);
        if (plan->options->rules == QP_RULES_FULL && !qp_tensor_equal(quantized, output->tensor) &&
            output->tensor.port == 0 && qp_role_of(output->tensor.node) != QP_ROLE_INPUT)
            qp_move_output(ctx, graph, output, quantized, QP_STR("/unquantized"));
    }
}
