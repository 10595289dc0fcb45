/* The fake quantizers that a model was trained with. One on weights is carried out. One on an
 * activation becomes an op, whose grid the quantized model takes over. */
#include "lib/tensorflow/import/ops/quantizers.h"

#include "lib/tensorflow/import/ops/families.h"

typedef qp_levels level_rule(const qp_node *node, int bits, qp_interval range);

qp_levels qp_fake_quant_levels(const qp_node *node, int bits, qp_interval range)
{
    float least = qp_attr_bool(node, "narrow_range", false), most = (float)((1 << bits) - 1);
    float step = (range.high - range.low) / (most - least);
    if (!(step > 0))
        return (qp_levels){ .step = 1 };
    float zero = roundf(qp_clamp(least - range.low / step, (qp_interval){ least, most }));
    return (qp_levels){ step, { least - zero, most - zero }, 0 };
}

/* Zero is the code 0, and the range grows on one side to fit. */
static qp_levels qdq_levels(const qp_node *node, int bits, qp_interval range)
{
    float half = (float)(1 << (bits - 1));
    qp_interval codes = { (float)qp_attr_bool(node, "narrow_range", false) - half, half - 1 };
    codes = qp_attr_bool(node, "signed_input", true) ? codes : (qp_interval){ 0, 2 * half - 1 };
    float step = fmaxf(codes.low < 0 ? range.low / codes.low : 0, range.high / codes.high);
    float scale = fminf(codes.low * range.low > 0 ? codes.low / range.low : INFINITY,
                        range.high > 0 ? codes.high / range.high : INFINITY);
    return step > 0 ? (qp_levels){ step, codes, scale } : (qp_levels){ .step = 1 };
}

qp_interval qp_fake_quant_fixed_range(const qp_node *node)
{
    return (qp_interval){ qp_attr_float(node, "min", -6), qp_attr_float(node, "max", 6) };
}

void qp_check_quantizer_range(qp_ctx *ctx, const qp_node *node, qp_interval range)
{
    if (isfinite(range.high - range.low))
        return;
    qp_blame(ctx, node);
    qp_fail(ctx, QP_ERR_INVALID_WEIGHTS,
            "the range of the quantizer \"%.*s\" is NaN or infinite. Training has probably "
            "diverged: use an earlier checkpoint",
            QP_SHOW(node->name));
}

static qp_interval range_at(qp_translator *t, size_t channel)
{
    qp_interval range = qp_fake_quant_fixed_range(t->node);
    if (t->operands.count > 1) {
        const qp_ir_value *low = qp_in_constant(t, 1), *high = qp_in_constant(t, 2);
        qp_ir_require(t->ir, channel < low->count && channel < high->count,
                      "its range does not fit its operand");
        range = (qp_interval){ (float)qp_ir_get(low, low->data, channel),
                               (float)qp_ir_get(high, high->data, channel) };
    }
    qp_check_quantizer_range(t->ir->ctx, t->node, range);
    return range;
}

static qp_ir_value *quantize(qp_translator *t, level_rule *rule, int64_t bits, bool has_range,
                             size_t channels)
{
    qp_ir_value *x = qp_in(t, 0);
    qp_ir_require(t->ir, qp_ir_is_real(x) && bits >= 2 && bits <= 16,
                  "it does not quantize real numbers to between 2 and 16 bits");
    /* A file cannot store a range that follows each batch, so such a quantizer is dropped. */
    if (t->needs_shapes_only || t->omits_quantizers || !x->count || (!x->data && !has_range))
        return x;
    if (!x->data) {
        qp_ir_require(t->ir, channels == 1, "it has a range for each channel of an activation");
        qp_levels g = rule(t->node, (int)bits, range_at(t, 0));
        qp_ir_draft draft = { QP_IR_FAKE_QUANT, QP_IR_IN(x) };
        draft.params.fake.step = g.step;
        draft.params.fake.codes = g.codes;
        draft.params.fake.bits = (int32_t)bits;
        return qp_ir_add(t->ir, &draft);
    }

    qp_ir_value *y = qp_ir_copy_constant(t->ir, x);
    y->trained_bits = (uint8_t)bits;
    float *values = y->data;
    qp_levels *grids = qp_new_array(t->ir->ctx, qp_levels, channels);
    for (size_t c = 0; c < channels; c++)
        grids[c] = rule(t->node, (int)bits,
                        has_range ? range_at(t, c) : t->ir->simd->extremes(values, y->count));
    bool rounds_up = qp_str_is(qp_attr_string(t->node, "round_mode"), "HALF_UP");
    for (size_t i = 0; i < y->count; i++) {
        const qp_levels *g = &grids[i % channels];
        if (g->scale != 0) {
            float code = qp_clamp(values[i] * g->scale, g->codes);
            values[i] = (rounds_up ? floorf(code + 0.5F) : rintf(code)) * g->step;
            continue;
        }
        float low = g->codes.low * g->step;
        float above = qp_clamp(values[i], (qp_interval){ low, g->codes.high * g->step }) - low;
        values[i] = (floorf(above * (1 / g->step) + 0.5F) + g->codes.low) * g->step;
    }
    return y;
}

/* Variants. QuantizeAndDequantizeV3 has its bits as an operand, and a given range by default. */
enum { PER_CHANNEL = 1, V3 = 1 };

static qp_ir_value *fake_quant(qp_translator *t)
{
    return quantize(t, qp_fake_quant_levels, qp_attr_int(t->node, "num_bits", 8), true,
                    t->row->variant == PER_CHANNEL ? qp_ir_channels(qp_in(t, 0)) : 1);
}

static qp_ir_value *quantize_and_dequantize(qp_translator *t)
{
    bool is_v3 = t->row->variant == V3;
    qp_ir_require(t->ir, qp_attr_int(t->node, "axis", -1) == -1,
                  "it has a range for each channel, which is not supported for this op");
    return quantize(t, qdq_levels,
                    is_v3 ? qp_in_integer(t, 3) : qp_attr_int(t->node, "num_bits", 8),
                    qp_attr_bool(t->node, "range_given", is_v3), 1);
}

const qp_translation qp_quantizer_translations[] = {
    { "FakeQuantWithMinMaxArgs", fake_quant, 0, 0 },
    { "FakeQuantWithMinMaxVars", fake_quant, 0, 0 },
    { "FakeQuantWithMinMaxVarsPerChannel", fake_quant, 0, PER_CHANNEL },
    { "QuantizeAndDequantizeV2", quantize_and_dequantize, 0, 0 },
    { "QuantizeAndDequantizeV3", quantize_and_dequantize, 0, V3 },
    { "QuantizeAndDequantizeV4", quantize_and_dequantize, 0, 0 },
    { 0 },
};
