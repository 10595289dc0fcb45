#include "lib/tensorflow/rewrite/analyze/converter/product_ranges.h"

#include "lib/tensorflow/rewrite/analyze/converter/open_sizes.h"

#include <math.h>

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
    qp_edges readers = qp_readers(index, node);
    QP_EACH (edge, readers) {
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
    qp_blame_open_sizes(ctx, plan, floats);
}
