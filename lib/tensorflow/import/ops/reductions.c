/* Reductions, and the normalizations that are built on them. */
#include "lib/tensorflow/import/ops/families.h"

#include <inttypes.h>

static qp_ir_value *reduce(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    uint32_t axes = qp_in_axes(t, 1, x->shape.rank);
    qp_ir_value *y = qp_ir_reduce(t->ir, t->row->code, x, axes);
    return qp_attr_bool(t->node, "keep_dims", false) ? y : qp_ir_remove_axes(t->ir, y, axes);
}

static qp_ir_value *along_axis(qp_translator *t, qp_ir_value *x, qp_dtype dtype)
{
    qp_ir_draft draft = { t->row->code, QP_IR_IN(x), .dtype = dtype };
    draft.params.axis = qp_resolve_axis(t, qp_in_integer(t, 1), x->shape.rank);
    return qp_ir_add(t->ir, &draft);
}

static qp_ir_value *arg(qp_translator *t)
{
    qp_dtype dtype = qp_attr_type(t->node, "output_type", QP_INT64);
    return qp_ir_cast(t->ir, along_axis(t, qp_in(t, 0), dtype == QP_INT64 ? dtype : QP_INT32),
                      dtype);
}

/* On real numbers it becomes a product with a triangular matrix of ones, which has an int8 kernel.
 */
static qp_ir_value *cumsum(qp_translator *t)
{
    enum { LONGEST_TRIANGLE = 1024 };
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in(t, 0), *y;
    int axis = qp_resolve_axis(t, qp_in_integer(t, 1), x->shape.rank);
    int64_t size = x->shape.dims[axis];
    bool goes_back = qp_attr_bool(t->node, "reverse", false) && size;
    bool is_exclusive = qp_attr_bool(t->node, "exclusive", false) && size;
    x = goes_back ? qp_ir_slice_axis(ir, x, axis, size - 1, size, -1) : x;
    if (qp_ir_is_real(x) && !x->data && size <= LONGEST_TRIANGLE) {
        qp_ir_value *ones = qp_ir_new_constant(ir, QP_FLOAT32, QP_SHAPE(size, size));
        for (int64_t i = 0; i < size * size; i++)
            qp_ir_set(ones, ones->data, (size_t)i, i / size + is_exclusive <= i % size);
        y = qp_ir_binary(ir, QP_IR_DENSE, qp_move_to_end(ir, x, axis), ones);
        y = qp_move_from_end(ir, y, axis);
    } else {
        int32_t before[QP_MAX_RANK] = { 0 }, after[QP_MAX_RANK] = { 0 };
        before[axis] = is_exclusive;
        x = qp_ir_slice_axis(ir, x, axis, 0, size - is_exclusive, 1);
        y = along_axis(t, qp_ir_pad(ir, x, before, after, NULL), x->dtype);
    }
    return goes_back ? qp_ir_slice_axis(ir, y, axis, size - 1, size, -1) : y;
}

static qp_ir_value *top_k(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    int last = qp_resolve_axis(t, -1, x->shape.rank);
    qp_ir_draft draft = { QP_IR_TOP_K, QP_IR_IN(x), .shape = x->shape };
    draft.shape.dims[last] = qp_in_integer(t, 1);
    qp_ir_value *values = qp_ir_add(t->ir, &draft);
    qp_give(t, values);
    qp_give(t,
            qp_ir_cast(t->ir, values->next_result, qp_attr_type(t->node, "index_type", QP_INT32)));
    return NULL;
}

static qp_ir_value *along_rows(qp_translator *t)
{
    return qp_ir_unary(t->ir, t->row->code, qp_in(t, 0));
}

/* (x - mean) * scale / sqrt(variance + epsilon) + offset, as one product and one sum. */
static qp_ir_value *normalize(qp_ir *ir, qp_ir_value *x, qp_ir_value *mean, qp_ir_value *variance,
                              double epsilon, qp_ir_value *scale, qp_ir_value *offset)
{
    qp_ir_value *factor =
        qp_ir_unary(ir, QP_IR_RSQRT, qp_ir_with_number(ir, QP_IR_ADD, variance, epsilon));
    factor = scale ? qp_ir_binary(ir, QP_IR_MUL, factor, scale) : factor;
    offset = qp_ir_binary(ir, QP_IR_SUB, offset, qp_ir_binary(ir, QP_IR_MUL, mean, factor));
    return qp_ir_binary(ir, QP_IR_ADD, qp_ir_binary(ir, QP_IR_MUL, x, factor), offset);
}

/* With is_training it takes the batch's statistics, which is how Keras 2 writes layer norm. */
static qp_ir_value *batch_norm(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in(t, 0), *mean = qp_in(t, 3), *variance = qp_in(t, 4);
    int axis = qp_resolve_axis(t, qp_is_channels_first(t) ? 1 : -1, x->shape.rank);
    x = qp_move_to_end(ir, x, axis);
    if (qp_attr_bool(t->node, "is_training", true)) {
        uint32_t axes = (1U << (x->shape.rank - 1)) - 1;
        mean = qp_ir_reduce(ir, QP_IR_MEAN, x, axes);
        qp_ir_value *centred = qp_ir_binary(ir, QP_IR_SUB, x, mean);
        variance =
            qp_ir_reduce(ir, QP_IR_MEAN, qp_ir_binary(ir, QP_IR_MUL, centred, centred), axes);
    }
    qp_ir_value *y = normalize(ir, x, mean, variance, qp_attr_float(t->node, "epsilon", 1e-4F),
                               qp_in(t, 1), qp_in(t, 2));
    qp_give(t, qp_move_from_end(ir, y, axis));
    /* The statistics that it also gives are not computed, but their shapes may be asked for. */
    for (int i = 0; t->needs_shapes_only && i < 2; i++)
        qp_give(t, qp_ir_new_value(ir, QP_FLOAT32, &qp_in(t, 1)->shape));
    return NULL;
}

static qp_ir_value *old_batch_norm(qp_translator *t)
{
    bool scales = qp_attr_bool(t->node, "scale_after_normalization", false);
    return normalize(t->ir, qp_in(t, 0), qp_in(t, 1), qp_in(t, 2),
                     qp_attr_float(t->node, "variance_epsilon", 0), scales ? qp_in(t, 4) : NULL,
                     qp_in(t, 3));
}

/* x * (bias + alpha * the sum of the squares of nearby channels)^-beta */
static qp_ir_value *local_response_norm(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in(t, 0);
    int64_t size = (int64_t)qp_ir_channels(x), radius = qp_attr_int(t->node, "depth_radius", 5);
    float alpha = qp_attr_float(t->node, "alpha", 1);
    qp_ir_value *band = qp_ir_new_constant(ir, QP_FLOAT32, QP_SHAPE(size, size));
    for (int64_t i = 0; i < size * size; i++)
        qp_ir_set(band, band->data, (size_t)i, imaxabs(i / size - i % size) <= radius ? alpha : 0);
    qp_ir_value *sums = qp_ir_binary(ir, QP_IR_DENSE, qp_ir_binary(ir, QP_IR_MUL, x, x), band);
    sums = qp_ir_with_number(ir, QP_IR_ADD, sums, qp_attr_float(t->node, "bias", 1));
    return qp_ir_binary(
        ir, QP_IR_MUL, x,
        qp_ir_with_number(ir, QP_IR_POW, sums, -qp_attr_float(t->node, "beta", 0.5F)));
}

const qp_translation qp_reduction_translations[] = {
    { "Sum", reduce, QP_IR_SUM, 0 },
    { "Mean", reduce, QP_IR_MEAN, 0 },
    { "Prod", reduce, QP_IR_REDUCE_PROD, 0 },
    { "Max", reduce, QP_IR_REDUCE_MAX, 0 },
    { "Min", reduce, QP_IR_REDUCE_MIN, 0 },
    { "Any", reduce, QP_IR_REDUCE_ANY, 0 },
    { "All", reduce, QP_IR_REDUCE_ALL, 0 },
    { "ArgMax", arg, QP_IR_ARG_MAX, 0 },
    { "ArgMin", arg, QP_IR_ARG_MIN, 0 },
    { "Cumsum", cumsum, QP_IR_CUMSUM, 0 },
    { "TopKV2", top_k, 0, 0 },
    { "Softmax", along_rows, QP_IR_SOFTMAX, 0 },
    { "LogSoftmax", along_rows, QP_IR_LOG_SOFTMAX, 0 },
    { "FusedBatchNorm", batch_norm, 0, 0 },
    { "FusedBatchNormV2", batch_norm, 0, 0 },
    { "FusedBatchNormV3", batch_norm, 0, 0 },
    { "BatchNormWithGlobalNormalization", old_batch_norm, 0, 0 },
    { "LRN", local_response_norm, 0, 0 },
    { 0 },
};
