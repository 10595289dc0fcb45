/* The quantizers that a model was trained or calibrated with.
 *
 * QuantizeLinear and DequantizeLinear on an activation become one fake quantizer, whose grid the
 * quantized model takes over. On weights they are carried out, and the weights keep their grid. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"
#include "lib/kernels/elements.h"
#include "lib/onnx/translate.h"

enum { SCALE = 1, ZERO_POINT };

/* What the result of a QuantizeLinear stands for, if it is read with the same grid. */
typedef struct dequantized {
    const qp_ir_value *scale, *zero_point;
    qp_ir_value *unrounded;
    qp_interval codes;
} dequantized;

static qp_str key_of(qp_ctx *ctx, const qp_ir_value *codes)
{
    return qp_intern(ctx, (qp_str){ (const char *)&codes->id, sizeof codes->id });
}

/* The scales or the zero points as real numbers, in a shape that broadcasts to the operand. */
static qp_view parameter_at(qp_onnx_call *c, size_t slot, const qp_shape *operand)
{
    qp_ir *ir = c->ir;
    int64_t block = qp_onnx_int(c, "block_size", 0), named = qp_onnx_int(c, "axis", 1);
    qp_ir_value *p = slot == SCALE || qp_onnx_has(c, slot)
                         ? qp_ir_cast(ir, qp_onnx_constant(c, slot), QP_FLOAT32)
                         : qp_ir_scalar(ir, QP_FLOAT32, 0);
    if (p->count == 1)
        return qp_view_of(qp_ir_reshape(ir, p, &QP_SCALAR_SHAPE));
    int axis = qp_ir_resolve_axis(ir, named, operand->rank);
    int64_t size = operand->dims[axis];
    if (!block)
        return qp_view_reshape(ir, qp_view_of(p),
                               &(qp_shape){ operand->rank - axis, { size, 1, 1, 1, 1, 1, 1, 1 } });
    qp_onnx_require_of(c, "block_size", block > 0 && p->shape.rank == operand->rank);
    qp_ir_value *blocks = qp_ir_with_number(
        ir, QP_IR_DIV, qp_ir_sequence(ir, QP_INT64, 0, 1, (double)size), (double)block);
    return qp_view_of(qp_ir_gather(ir, p, blocks, axis, 0));
}

static qp_onnx_type type_of_codes(qp_onnx_call *c)
{
    qp_onnx_type type = { QP_UINT8, 0 };
    int64_t named = qp_onnx_int(c, "output_dtype", 0);
    const qp_ir_value *zero_point = qp_onnx_operand(c, ZERO_POINT).tensor.value;
    type = zero_point ? (qp_onnx_type){ zero_point->dtype, zero_point->trained_bits }
           : named    ? qp_onnx_type_of(named)
                      : type;
    qp_ir_require(c->ir,
                  type.dtype == QP_INT8 || type.dtype == QP_UINT8 || type.dtype == QP_INT16 ||
                      type.dtype == QP_UINT16,
                  "it does not quantize to integers of at most 16 bits");
    type.bits = type.bits ? type.bits : (uint8_t)(8 * qp_dtype_size(type.dtype));
    return type;
}

/* A constant stays as it is. Tools drop a ReLU before a grid that starts at zero, so that one stays
 * if the rounding goes. */
static qp_ir_value *fake_quantize(qp_onnx_call *c, const dequantized *d, qp_interval codes)
{
    qp_ir_value *x = d->unrounded;
    if (x->data)
        return x;
    double scale = 0, zero_point = 0;
    qp_ir_require(c->ir,
                  qp_ir_is_scalar(d->scale, &scale) && qp_ir_is_scalar(d->zero_point, &zero_point),
                  "it has a scale for each channel or block of an activation");
    qp_ir_require(
        c->ir, scale > 1e-30 && scale < 1e30 && zero_point >= codes.low && zero_point <= codes.high,
        "its scale or its zero point is out of range");
    if (c->scope->translator->omits_quantizers)
        return zero_point == codes.low ? qp_ir_clamp(c->ir, x, (qp_interval){ 0, INFINITY }) : x;
    qp_ir_draft draft = { QP_IR_FAKE_QUANT, QP_IR_IN(x) };
    draft.params.fake.step = (float)scale;
    draft.params.fake.codes =
        (qp_interval){ codes.low - (float)zero_point, codes.high - (float)zero_point };
    draft.params.fake.bits = (int32_t)fmaxf(ceilf(log2f(codes.high - codes.low + 1)), 2);
    return qp_ir_add(c->ir, &draft);
}

static qp_view quantize(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_onnx_translator *t = c->scope->translator;
    qp_view x = qp_onnx_in(c, 0), scale = parameter_at(c, SCALE, &x.shape),
            zero = parameter_at(c, ZERO_POINT, &x.shape);
    qp_onnx_type type = type_of_codes(c);
    float levels = ldexpf(1, type.bits), least = qp_dtype_least(type.dtype) < 0 ? -levels / 2 : 0;
    qp_interval codes = { least, least + levels - 1 };
    bool is_constant = x.value->data;
    x = is_constant ? qp_view_of(qp_view_value(ir, x)) : x;
    x.value = qp_ir_cast(ir, x.value, QP_FLOAT32);
    dequantized *d = qp_new(ir->ctx, dequantized);
    *d = (dequantized){ qp_view_value(ir, scale), qp_view_value(ir, zero), x.value, codes };
    x.value = fake_quantize(c, d, codes);

    qp_view y = qp_view_unary(ir, QP_IR_ROUND, qp_view_binary(ir, QP_IR_DIV, x, scale));
    y = qp_view_with_number(ir, QP_IR_MAXIMUM, qp_view_binary(ir, QP_IR_ADD, y, zero), codes.low);
    y.value = qp_ir_cast(ir, qp_ir_with_number(ir, QP_IR_MINIMUM, y.value, codes.high), type.dtype);
    y.value->trained_bits = is_constant && type.bits < 8 ? type.bits : 0;
    qp_str key = key_of(ir->ctx, y.value);
    if ((!is_constant || t->omits_quantizers) && qp_shapes_equal(&y.value->shape, &x.value->shape))
        *qp_map_slot(ir->ctx, &t->codes, key) = d;
    return y;
}

static bool holds_the_same(const qp_ir_value *a, const qp_ir_value *b)
{
    return qp_shapes_equal(&a->shape, &b->shape) &&
           (!a->count || memcmp(a->data, b->data, qp_ir_size(a)) == 0);
}

/* The QuantizeLinear that gave the codes; NULL if none did. PyTorch and Brevitas write a grid of
 * fewer levels as a Clip after it, which narrows `bounds`. */
static const dequantized *find_quantizer(qp_onnx_call *c, const qp_ir_value *codes,
                                         qp_interval *bounds)
{
    qp_interval clip = QP_UNBOUNDED;
    double bound;
    const qp_ir_op *op = qp_ir_made_by(codes, QP_IR_MINIMUM);
    if (op && qp_ir_is_scalar(op->in[1], &bound)) {
        clip.high = (float)bound;
        codes = op->in[0];
    }
    op = qp_ir_made_by(codes, QP_IR_MAXIMUM);
    if (op && qp_ir_is_scalar(op->in[1], &bound)) {
        clip.low = (float)bound;
        codes = op->in[0];
    }
    const dequantized *d = qp_map_get(&c->scope->translator->codes, key_of(c->ir->ctx, codes));
    if (d)
        *bounds = (qp_interval){ fmaxf(d->codes.low, clip.low), fminf(d->codes.high, clip.high) };
    return d;
}

static qp_view dequantize(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in(c, 0), scale = parameter_at(c, SCALE, &x.shape),
            zero = parameter_at(c, ZERO_POINT, &x.shape);
    const qp_ir_value *codes = x.value;
    qp_ir_require(ir, qp_ir_is_integer(codes), "its operand is not of an integer type");
    qp_interval bounds;
    const dequantized *d = find_quantizer(c, codes, &bounds);
    if (d && holds_the_same(d->scale, qp_view_value(ir, scale)) &&
        holds_the_same(d->zero_point, qp_view_value(ir, zero))) {
        x.value = fake_quantize(c, d, bounds);
        return x;
    }
    x.value = qp_ir_cast(ir, x.value, QP_FLOAT32);
    qp_view y = qp_view_binary(ir, QP_IR_MUL, qp_view_binary(ir, QP_IR_SUB, x, zero), scale);
    if (codes->data && qp_dtype_size(codes->dtype) == 1) {
        y.value->trained_bits = codes->trained_bits ? codes->trained_bits : 8;
        y.value->name = codes->name;
    }
    return y;
}

/* `saturate` is for 8-bit floats, which are refused, and all real numbers are float32 here. */
const qp_onnx_row qp_onnx_quantizer_rows[] = {
    { "QuantizeLinear", quantize, QP_ONNX_KEEPS_AXES, .harmless = "saturate precision" },
    { "DequantizeLinear", dequantize, QP_ONNX_KEEPS_AXES, .harmless = "output_dtype" },
    { 0 },
};
