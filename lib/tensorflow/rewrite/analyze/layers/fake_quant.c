#include "lib/tensorflow/rewrite/analyze/layers/fake_quant.h"

#include <math.h>

#include "lib/tensorflow/graph/attr.h"
#include "lib/tensorflow/import/ops/quantizers.h"

enum { DEFAULT_BITS = 8 };

qp_bounds qp_fake_quant_bounds(qp_ctx *ctx, const qp_node *node)
{
    qp_bounds b = { 0 };
    qp_value low, high;
    if (node->op == QP_OP_FAKE_QUANT_ARGS)
        qp_push(ctx, &b, qp_fake_quant_fixed_range(node));
    else if (qp_constant_value(ctx, qp_origin(node->inputs[1]).node, &low) &&
             qp_constant_value(ctx, qp_origin(node->inputs[2]).node, &high) &&
             low.dtype == QP_FLOAT32 && high.data.size == low.data.size)
        for (size_t i = 0; i < low.data.size / sizeof(float); i++)
            qp_push(ctx, &b,
                    (qp_interval){ (float)qp_value_at(&low, i), (float)qp_value_at(&high, i) });
    QP_EACH (range, b)
        qp_check_quantizer_range(ctx, node, *range);
    return b;
}

static int bits_of(const qp_node *node)
{
    int64_t bits = qp_attr_int(node, "num_bits", DEFAULT_BITS);
    return bits >= 2 && bits <= 16 ? (int)bits : DEFAULT_BITS;
}

/* False if the range has no width to speak of. */
static bool find_levels(const qp_node *node, qp_interval range, qp_levels *levels)
{
    *levels = qp_fake_quant_levels(node, bits_of(node), range);
    return levels->codes.high > levels->codes.low && levels->step > 0x1p-100F;
}

bool qp_fake_quant_is_symmetric(const qp_node *node, const qp_bounds *bounds)
{
    qp_levels levels;
    float most = qp_largest_code(bits_of(node));
    /* With an odd number of steps, zero lies half way between two levels, and may go to either. */
    return !QP_ANY(range, *bounds,
                   range->low != -range->high && find_levels(node, *range, &levels) &&
                       levels.codes.high != most);
}

/* A grid has the same multiples in all channels, so their zeroes must be in the same place. */
qp_scheme *qp_fake_quant_scheme(qp_ctx *ctx, const qp_node *quantizer)
{
    qp_node *constant =
        qp_has_trait(quantizer, QP_FAKE_QUANTIZES) ? qp_origin(quantizer->inputs[0]).node : NULL;
    qp_bounds b = constant && constant->op == QP_OP_CONST ? qp_fake_quant_bounds(ctx, quantizer)
                                                          : (qp_bounds){ 0 };
    if (b.count == 0)
        return NULL;
    qp_scheme *scheme = qp_scheme_new(ctx, constant);
    scheme->axis_count = b.count > 1 && scheme->value.shape.rank > 0;
    scheme->first_axis = scheme->value.shape.rank - scheme->axis_count;
    qp_scheme_fit(ctx, scheme, bits_of(quantizer), constant->name);

    qp_grid *grid = &scheme->grid;
    for (size_t i = 0; i < b.count && b.count == grid->channels; i++) {
        qp_levels levels;
        if (!find_levels(quantizer, b.items[i], &levels))
            continue;
        if (i > 0 && levels.codes.low != grid->codes.low)
            return NULL;
        grid->steps[i] = levels.step;
        grid->codes = levels.codes;
    }
    return b.count == grid->channels ? scheme : NULL;
}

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
                           .bits = bits_of(node),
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
