#include "lib/tensorflow/rewrite/analyze/layers/fake_quant.h"

#include "lib/tensorflow/graph/attr.h"

#include <math.h>

enum { DEFAULT_BITS = 8, DEFAULT_BOUND = 6 };

static qp_value attribute_value(qp_ctx *ctx, const qp_node *node, const char *name, float fallback)
{
    float *number = qp_new(ctx, float);
    *number = qp_attr_float(node, name, fallback);
    return (qp_value){ QP_FLOAT32, QP_SCALAR_SHAPE, { (const char *)number, sizeof *number } };
}

qp_bounds qp_fake_quant_bounds(qp_ctx *ctx, const qp_node *node)
{
    qp_bounds b = { 0 };
    if (node->op == QP_OP_FAKE_QUANT_ARGS)
        b = (qp_bounds){ attribute_value(ctx, node, "min", -DEFAULT_BOUND),
                         attribute_value(ctx, node, "max", DEFAULT_BOUND), 1 };
    else if (qp_constant_value(ctx, qp_origin(node->inputs[1]).node, &b.low) &&
             qp_constant_value(ctx, qp_origin(node->inputs[2]).node, &b.high) &&
             b.low.dtype == QP_FLOAT32 && b.high.data.size == b.low.data.size)
        b.count = b.low.data.size / sizeof(float);

    for (size_t i = 0; i < b.count; i++) {
        if (isfinite(qp_value_at(&b.high, i) - qp_value_at(&b.low, i)))
            continue;
        qp_blame(ctx, node);
        qp_fail(ctx, QP_ERR_INVALID_WEIGHTS,
                "the range of the quantizer \"%.*s\" is NaN or infinite. Training has probably "
                "diverged: use an earlier checkpoint",
                QP_SHOW(node->name));
    }
    return b;
}

int qp_fake_quant_bits(const qp_node *node)
{
    int64_t bits = qp_attr_int(node, "num_bits", DEFAULT_BITS);
    return bits >= 2 && bits <= 16 ? (int)bits : DEFAULT_BITS;
}

static double count_steps(const qp_node *node)
{
    return (1 << qp_fake_quant_bits(node)) - 1 - qp_attr_bool(node, "narrow_range", false);
}

/* The size of a channel's steps; 0 if its range has no width. */
static double step_of(const qp_bounds *b, size_t channel, double steps)
{
    double step = (qp_value_at(&b->high, channel) - qp_value_at(&b->low, channel)) / steps;
    return step > 0x1p-100 ? step : 0;
}

static double steps_below_zero(const qp_bounds *b, size_t channel, double steps)
{
    return fmin(fmax(round(-qp_value_at(&b->low, channel) / step_of(b, channel, steps)), 0), steps);
}

bool qp_fake_quant_is_symmetric(const qp_node *node, const qp_bounds *bounds)
{
    double steps = count_steps(node);
    for (size_t i = 0; i < bounds->count; i++)
        if (step_of(bounds, i, steps) > 0 && steps_below_zero(bounds, i, steps) != ceil(steps / 2))
            return false;
    return true;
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
    qp_scheme_fit(ctx, scheme, qp_fake_quant_bits(quantizer), constant->name);

    qp_grid *grid = &scheme->grid;
    double levels = count_steps(quantizer);
    for (size_t i = 0; i < b.count && b.count == grid->channels; i++) {
        double step = step_of(&b, i, levels);
        if (step == 0)
            continue;
        float least = (float)-steps_below_zero(&b, i, levels);
        if (i > 0 && least != grid->codes.low)
            return NULL;
        grid->steps[i] = (float)step;
        grid->codes = (qp_interval){ least, least + (float)levels };
    }
    return b.count == grid->channels ? scheme : NULL;
}
