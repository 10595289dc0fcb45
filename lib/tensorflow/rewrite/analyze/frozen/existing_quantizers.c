#include "lib/tensorflow/rewrite/analyze/frozen/existing_quantizers.h"

#include "lib/tensorflow/rewrite/analyze/layers/fake_quant.h"

#include <math.h>

static void add_existing(qp_ctx *ctx, qp_plan *plan, qp_node *node)
{
    const qp_node *source = qp_origin(node->inputs[0]).node;
    qp_bounds b = qp_fake_quant_bounds(ctx, node);
    qp_quantizer found = { .scope = node->name,
                           .name = node->name,
                           .tensor = qp_output(node),
                           .tensor_name = qp_tensor_name(ctx, node->inputs[0]),
                           .role = source->op == QP_OP_CONST             ? QP_ON_WEIGHTS
                                   : qp_role_of(source) == QP_ROLE_INPUT ? QP_ON_INPUT
                                                                         : QP_ON_ACTIVATION,
                           .rule = "found",
                           .bits = qp_fake_quant_bits(node),
                           .per_channel = node->op == QP_OP_FAKE_QUANT_CHANNELS,
                           .range = b.count ? QP_RANGE_FIXED : QP_RANGE_CURRENT,
                           .is_existing = true,
                           .scheme = qp_fake_quant_scheme(ctx, node) };
    QP_EACH (range, b) {
        found.low = fminf(found.low, range->low);
        found.high = fmaxf(found.high, range->high);
    }
    qp_plan_add_quantizer(ctx, plan, &found);
}

void qp_analyze_existing_quantizers(qp_ctx *ctx, const qp_index *index, qp_plan *plan)
{
    plan->existing_quantizers = 0;
    QP_EACH (node, index->order) {
        if (qp_has_trait(*node, QP_FAKE_QUANTIZES))
            add_existing(ctx, plan, *node);
        else
            plan->existing_quantizers += qp_role_of(*node) == QP_ROLE_QUANTIZER;
    }
}
