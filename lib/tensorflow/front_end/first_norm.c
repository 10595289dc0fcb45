#include "lib/tensorflow/front_end/first_norm.h"

#include "lib/tensorflow/recognize/pattern.h"
#include "lib/tensorflow/rewrite/analyze/flow/shape_queries.h"
#include "lib/tensorflow/rewrite/analyze/layers/weights.h"

/* x * factor + (beta - mean * factor), as tf.nn.batch_normalization and Keras 3 write it, or
 * (x - mean) * factor, or (x - mean) / sqrt(variance + epsilon). */
enum { X = 1, MEAN, VARIANCE };
static const qp_pattern x = { .capture = X }, mean = { .capture = MEAN },
                        variance = { .capture = VARIANCE };
static const qp_pattern padded = { .traits = QP_ADDS, .in = { &variance } };
static const qp_pattern root = { { QP_OP_SQRT }, .in = { &padded } };
static const qp_pattern inverse = { { QP_OP_RSQRT }, .in = { &padded } };
static const qp_pattern with_gamma = { { QP_OP_MUL }, .in = { &inverse }, .unordered = true };
static const qp_pattern factor = { .one_of = { &inverse, &with_gamma } };
static const qp_pattern negated = { { QP_OP_NEG }, .in = { &mean } };
static const qp_pattern any_sign = { .one_of = { &negated, &mean } };
static const qp_pattern shift = { { QP_OP_MUL }, .in = { &any_sign, &factor }, .unordered = true };
static const qp_pattern with_beta = { { QP_OP_SUB }, .in = { NULL, &shift } };
static const qp_pattern offset = { .one_of = { &with_beta, &shift } };
static const qp_pattern scaled = { { QP_OP_MUL }, .in = { &x, &factor }, .unordered = true };
static const qp_pattern centred = { { QP_OP_SUB }, .in = { &x, &mean } };
static const qp_pattern sum = { .traits = QP_ADDS, .in = { &scaled, &offset } };
static const qp_pattern product = { { QP_OP_MUL }, .in = { &centred, &factor }, .unordered = true };
static const qp_pattern quotient = { { QP_OP_REAL_DIV }, .in = { &centred, &root } };
static const qp_pattern arithmetic = { .one_of = { &sum, &product, &quotient } };

/* NULL unless it is a constant with a number for each channel, in a shape that `layout` gets. */
static const float *read_statistic(qp_ctx *ctx, qp_tensor tensor, qp_channel_layout *layout)
{
    const qp_node *reshape = tensor.node->op == QP_OP_RESHAPE ? tensor.node : NULL;
    qp_value value;
    if (!qp_constant_value(ctx, qp_origin(reshape ? reshape->inputs[0] : tensor).node, &value))
        return NULL;
    int64_t count = qp_shape_count(&value.shape);
    if (reshape)
        value.shape = qp_constant_ints(ctx, reshape->inputs[1]);
    for (int i = 0; i < value.shape.rank; i++)
        value.shape.dims[i] = value.shape.dims[i] == -1 ? count : value.shape.dims[i];
    *layout = qp_channel_layout_of(value.shape);
    bool fits = value.dtype == QP_FLOAT32 && count > 0 && layout->size == count;
    return fits ? (const float *)qp_intern(ctx, value.data).data : NULL;
}

qp_ir_norm qp_find_first_norm(qp_ctx *ctx, const qp_graph *graph)
{
    qp_index *index = qp_index_build(ctx, graph);
    qp_ir_norm norm = { 0 };
    for (size_t i = 0; i < index->order.count && !norm.channels; i++) {
        qp_node *node = index->order.items[i];
        qp_matcher m = { .skips_identities = true };
        bool is_fused = qp_role_of(node) == QP_ROLE_BATCH_NORM;
        if (is_fused ? qp_attr_bool(node, "is_training", true)
                     : !qp_pattern_match(&m, &arithmetic, qp_output(node)))
            continue;
        qp_channel_layout layout, other;
        const float *means =
                        read_statistic(ctx, is_fused ? node->inputs[3] : m.captured[MEAN], &layout),
                    *variances = read_statistic(
                        ctx, is_fused ? node->inputs[4] : m.captured[VARIANCE], &other);
        if (means && variances && layout.size == other.size)
            norm = (qp_ir_norm){ node->name,
                                 qp_tensor_name(ctx, is_fused ? node->inputs[0] : m.captured[X]),
                                 means,
                                 variances,
                                 (size_t)layout.size,
                                 .trailing_axes = is_fused ? qp_axes_after_channels(node, 1)
                                                           : layout.trailing_axes };
    }
    qp_index_release(ctx, index);
    return norm;
}
