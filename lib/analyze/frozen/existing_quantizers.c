#include "lib/analyze/frozen/existing_quantizers.h"

#include <math.h>

enum { DEFAULT_BITS = 8, DEFAULT_BOUND = 6 };

typedef struct bounds {
    qp_value low, high;
    size_t count;
} bounds;

static qp_value attribute_value(qp_ctx *ctx, const qp_node *node, const char *name, float fallback)
{
    float *number = qp_new(ctx, float);
    *number = qp_attr_float(node, name, fallback);
    return (qp_value){ QP_FLOAT32, QP_SCALAR_SHAPE, { (const char *)number, sizeof *number } };
}

/* None, unless they are constants. */
static bounds read_bounds(qp_ctx *ctx, const qp_node *node)
{
    bounds b = { 0 };
    if (node->op == QP_OP_FAKE_QUANT_ARGS)
        b = (bounds){ attribute_value(ctx, node, "min", -DEFAULT_BOUND),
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

static int bits_of(const qp_node *node)
{
    int64_t bits = qp_attr_int(node, "num_bits", DEFAULT_BITS);
    return bits >= 2 && bits <= 16 ? (int)bits : DEFAULT_BITS;
}

/* A grid has the same multiples in all channels, so their zeroes must be in the same place. */
qp_scheme *qp_existing_scheme(qp_ctx *ctx, const qp_node *quantizer)
{
    qp_node *constant =
        qp_has_trait(quantizer, QP_FAKE_QUANTIZES) ? qp_origin(quantizer->inputs[0]).node : NULL;
    bounds b =
        constant && constant->op == QP_OP_CONST ? read_bounds(ctx, quantizer) : (bounds){ 0 };
    if (b.count == 0)
        return NULL;
    qp_scheme *scheme = qp_scheme_new(ctx, constant);
    scheme->axis_count = b.count > 1 && scheme->value.shape.rank > 0;
    scheme->first_axis = scheme->value.shape.rank - scheme->axis_count;
    qp_scheme_fit(ctx, scheme, bits_of(quantizer), constant->name);

    qp_grid *grid = &scheme->grid;
    double levels = (1 << bits_of(quantizer)) - 1 - qp_attr_bool(quantizer, "narrow_range", false);
    for (size_t i = 0; i < b.count && b.count == grid->channels; i++) {
        double step = (qp_value_at(&b.high, i) - qp_value_at(&b.low, i)) / levels;
        if (!(step > 0x1p-100))
            continue;
        float least = (float)-fmin(fmax(round(-qp_value_at(&b.low, i) / step), 0), levels);
        if (i > 0 && least != grid->least)
            return NULL;
        grid->steps[i] = (float)step;
        grid->least = least;
        grid->most = least + (float)levels;
    }
    return b.count == grid->channels ? scheme : NULL;
}

static void add_found(qp_ctx *ctx, qp_plan *plan, qp_node *node)
{
    const qp_node *source = qp_origin(node->inputs[0]).node;
    bounds b = read_bounds(ctx, node);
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
                           .scheme = qp_existing_scheme(ctx, node) };
    for (size_t i = 0; i < b.count; i++) {
        found.low = fminf(found.low, (float)qp_value_at(&b.low, i));
        found.high = fmaxf(found.high, (float)qp_value_at(&b.high, i));
    }
    qp_plan_add_quantizer(ctx, plan, &found);
}

void qp_analyze_existing_quantizers(qp_ctx *ctx, const qp_index *index, qp_plan *plan)
{
    plan->existing_quantizers = 0;
    QP_EACH (node, index->order) {
        if (qp_has_trait(*node, QP_FAKE_QUANTIZES))
            add_found(ctx, plan, *node);
        else
            plan->existing_quantizers += qp_role_of(*node) == QP_ROLE_QUANTIZER;
    }
}
