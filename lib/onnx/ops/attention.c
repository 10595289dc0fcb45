/* Attention, and the rotary embedding of its queries and keys. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"

/* The slots of Attention's operands. */
enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE };

/* The operand as [batch, head, position, feature]. With three axes, it has its heads side by side.
 */
static qp_view by_head(qp_onnx_call *c, size_t slot, const char *attribute)
{
    qp_view x = qp_onnx_in_with_rank(c, slot, 3, 4);
    const int64_t *d = x.shape.dims, heads = qp_onnx_int(c, attribute, 0);
    qp_onnx_require_of(
        c, attribute, x.shape.rank == 4 ? !heads || heads == d[1] : heads > 0 && d[2] % heads == 0);
    if (x.shape.rank == 4)
        return x;
    return qp_view_swap_axes(
        c->ir, qp_view_reshape(c->ir, x, QP_SHAPE(d[0], d[1], heads, d[2] / heads)), 1, 2);
}

/* Gives a result the axes of the first operand. */
static qp_view like_first(qp_onnx_call *c, qp_view y)
{
    const int64_t *d = y.shape.dims;
    if (qp_onnx_in(c, 0).shape.rank == 4)
        return y;
    return qp_view_reshape(c->ir, qp_view_swap_axes(c->ir, y, 1, 2),
                           QP_SHAPE(d[0], d[2], d[1] * d[3]));
}

static qp_view after_past(qp_onnx_call *c, size_t slot, qp_view x)
{
    if (!qp_onnx_has(c, slot))
        return x;
    return qp_view_concat(c->ir, (qp_views){ (qp_view[]){ qp_onnx_in(c, slot), x }, 2, 2 }, 2);
}

/* Query heads that share a key or a value head count as more rows of one head. */
static qp_view multiply_heads(qp_ir *ir, qp_view a, qp_view b)
{
    const int64_t *d = a.shape.dims, shared = b.shape.dims[1];
    qp_ir_require(ir, d[1] % shared == 0 && d[0] == b.shape.dims[0],
                  "its keys or values do not fit its queries");
    qp_view y = qp_view_multiply(
        ir, qp_view_reshape(ir, a, QP_SHAPE(d[0], shared, d[1] / shared * d[2], d[3])), b);
    return qp_view_reshape(ir, y, QP_SHAPE(d[0], d[1], d[2], b.shape.dims[3]));
}

static qp_view number(qp_ir *ir, double value)
{
    return qp_view_of(qp_ir_scalar(ir, QP_FLOAT32, value));
}

/* Its value is NULL if there is none. From opset 24 on, a mask that is too short hides the keys
 * after it. */
static qp_view read_mask(qp_onnx_call *c, int64_t keys)
{
    if (!qp_onnx_has(c, MASK))
        return (qp_view){ 0 };
    qp_ir_value *mask = qp_view_value(c->ir, qp_onnx_in_with_rank(c, MASK, 1, 4));
    int32_t before[QP_MAX_RANK] = { 0 }, after[QP_MAX_RANK] = { 0 };
    after[mask->shape.rank - 1] =
        c->opset < 24 ? 0 : (int32_t)(keys - (int64_t)qp_ir_channels(mask));
    return qp_view_of(qp_ir_pad(c->ir, mask, before, after,
                                qp_ir_is_real(mask) ? number(c->ir, -INFINITY).value : NULL));
}

/* The keys that causality and the window let each query see. Its value is NULL if that is all. */
static qp_view read_band(qp_onnx_call *c, int64_t queries, int64_t keys, int64_t past)
{
    int64_t left = qp_onnx_int(c, "left_window_size", -1),
            right = qp_onnx_int(c, "right_window_size", -1);
    right = qp_onnx_int(c, "is_causal", 0) ? 0 : right;
    if (left < 0 && right < 0)
        return (qp_view){ 0 };
    return qp_view_of(qp_ir_band(c->ir, queries, keys, left < 0 ? INT64_MIN : past - left,
                                 right < 0 ? INT64_MAX : past + right));
}

static qp_view attention(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view q = by_head(c, QUERY, "q_num_heads"), fresh = by_head(c, KEY, "kv_num_heads");
    qp_view k = after_past(c, PAST_KEY, fresh),
            v = after_past(c, PAST_VALUE, by_head(c, VALUE, "kv_num_heads"));
    int64_t shown = qp_onnx_int(c, "qk_matmul_output_mode", 0), keys = k.shape.dims[2];
    qp_onnx_require_of(c, "qk_matmul_output_mode", shown >= 0 && shown <= 3);
    double cap = qp_onnx_float(c, "softcap", 0);

    /* The scores, and then the same after the cap, the masks and the softmax. */
    qp_view stages[4];
    q.value = qp_ir_with_number(ir, QP_IR_MUL, q.value,
                                qp_onnx_float(c, "scale", 1 / sqrtf((float)q.shape.dims[3])));
    stages[0] = stages[1] = multiply_heads(ir, q, qp_view_swap_axes(ir, k, 2, 3));
    if (cap > 0)
        stages[1] = qp_view_with_number(
            ir, QP_IR_MUL,
            qp_view_unary(ir, QP_IR_TANH, qp_view_with_number(ir, QP_IR_DIV, stages[0], cap)), cap);
    qp_view mask = read_mask(c, keys),
            band = read_band(c, q.shape.dims[2], keys, keys - fresh.shape.dims[2]);
    bool is_truth = mask.value && mask.value->dtype == QP_BOOL;
    qp_view allowed = !is_truth    ? band
                      : band.value ? qp_view_binary(ir, QP_IR_AND, mask, band)
                                   : mask;
    stages[2] =
        mask.value && !is_truth ? qp_view_binary(ir, QP_IR_ADD, stages[1], mask) : stages[1];

    /* A query that may see no key gives zeros, where a softmax would give NaN. */
    qp_view sees = allowed.value ? qp_view_reduce(ir, QP_IR_REDUCE_ANY, allowed,
                                                  1U << (allowed.shape.rank - 1))
                                 : allowed;
    if (allowed.value) {
        allowed = qp_view_binary(ir, QP_IR_OR, allowed, qp_view_unary(ir, QP_IR_NOT, sees));
        stages[2] =
            qp_view_binary(ir, QP_IR_ADD, stages[2],
                           qp_view_select(ir, allowed, number(ir, 0), number(ir, -INFINITY)));
    }
    qp_ir_require(ir, qp_shapes_equal(&stages[2].shape, &stages[0].shape),
                  "its mask does not fit its scores");
    stages[3] = qp_view_unary(ir, QP_IR_SOFTMAX, qp_view_with_last(ir, stages[2], 3));
    stages[3] = sees.value ? qp_view_select(ir, sees, stages[3], number(ir, 0)) : stages[3];

    qp_onnx_give(c, like_first(c, multiply_heads(ir, stages[3], v)));
    qp_onnx_give(c, k);
    qp_onnx_give(c, v);
    qp_onnx_give(c, stages[shown]);
    return QP_ONNX_GIVEN;
}

/* The cosines or the sines, as [batch, 1, position, pair]. */
static qp_view angles_at(qp_onnx_call *c, size_t slot)
{
    qp_ir *ir = c->ir;
    qp_ir_value *table = qp_view_value(ir, qp_onnx_in_with_rank(c, slot, 2, 3));
    if (qp_onnx_has(c, 3))
        table = qp_ir_gather(ir, table, qp_view_value(ir, qp_onnx_in(c, 3)), 0, 0);
    qp_ir_require(ir, table->shape.rank == 3, "its angles do not fit its operand");
    return qp_view_insert_axis(ir, qp_view_of(table), 1);
}

/* Turns pairs of features, which are neighbours or else half of the turned features apart. */
static qp_view rotary_embedding(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = by_head(c, 0, "num_heads"), cosine = angles_at(c, 1), sine = angles_at(c, 2);
    const int64_t *d = x.shape.dims, given = qp_onnx_int(c, "rotary_embedding_dim", 0),
                  turned = given ? given : d[3];
    qp_onnx_require_of(c, "rotary_embedding_dim", turned > 0 && turned % 2 == 0);
    int interleaves = qp_onnx_int(c, "interleaved", 0) != 0;
    qp_view a = qp_view_slice(ir, x, 3, 0, turned / 2, 1 + interleaves);
    qp_view b = qp_view_slice(ir, x, 3, interleaves ? 1 : turned / 2, turned / 2, 1 + interleaves);
    qp_view parts[2];
    for (int i = 0; i < 2; i++) {
        qp_view own = qp_view_binary(ir, QP_IR_MUL, i ? b : a, cosine);
        parts[i] = qp_view_binary(ir, i ? QP_IR_ADD : QP_IR_SUB, own,
                                  qp_view_binary(ir, QP_IR_MUL, i ? a : b, sine));
        parts[i] = interleaves ? qp_view_insert_axis(ir, parts[i], 4) : parts[i];
    }
    parts[0] = qp_view_reshape(ir, qp_view_concat(ir, (qp_views){ parts, 2, 2 }, 3 + interleaves),
                               QP_SHAPE(d[0], d[1], d[2], turned));
    parts[1] = qp_view_slice(ir, x, 3, turned, d[3] - turned, 1);
    return like_first(c, qp_view_concat(ir, (qp_views){ parts, 2, 2 }, 3));
}

const qp_onnx_row qp_onnx_attention_rows[] = {
    { "Attention", attention, QP_ONNX_LAYER, .harmless = "softmax_precision" },
    { "RotaryEmbedding", rotary_embedding, .traits = 0 },
    { 0 },
};
