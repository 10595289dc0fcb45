/* Reductions, and the normalizations that are built on them. */
#include "lib/tensorflow/import/ops/families.h"

#include "lib/ir/compose/formulas.h"

static qp_ir_value *reduce(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    uint32_t axes = qp_ir_read_axes(t->ir, qp_in(t, 1), x->shape.rank);
    qp_ir_value *y = qp_ir_reduce(t->ir, t->row->code, x, axes);
    return qp_attr_bool(t->node, "keep_dims", false) ? y : qp_ir_remove_axes(t->ir, y, axes);
}

static qp_ir_value *arg(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    qp_dtype dtype = qp_attr_type(t->node, "output_type", QP_INT64);
    qp_ir_draft draft = { t->row->code, QP_IR_IN(x),
                          .dtype = dtype == QP_INT64 ? dtype : QP_INT32 };
    draft.params.axis = qp_ir_resolve_axis(t->ir, qp_in_integer(t, 1), x->shape.rank);
    return qp_ir_cast(t->ir, qp_ir_add(t->ir, &draft), dtype);
}

static qp_ir_value *cumsum(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    return qp_ir_cumsum(t->ir, x, qp_ir_resolve_axis(t->ir, qp_in_integer(t, 1), x->shape.rank),
                        qp_attr_bool(t->node, "reverse", false),
                        qp_attr_bool(t->node, "exclusive", false));
}

static qp_ir_value *top_k(qp_translator *t)
{
    qp_ir_value *values = qp_ir_top_k(t->ir, qp_in(t, 0), qp_in_integer(t, 1));
    qp_give(t, values);
    qp_give(t,
            qp_ir_cast(t->ir, values->next_result, qp_attr_type(t->node, "index_type", QP_INT32)));
    return NULL;
}

static qp_ir_value *along_rows(qp_translator *t)
{
    return qp_ir_unary(t->ir, t->row->code, qp_in(t, 0));
}

/* With is_training it takes the batch's statistics, which is how Keras 2 writes layer norm. */
static qp_ir_value *batch_norm(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in(t, 0), *mean = qp_in(t, 3), *variance = qp_in(t, 4);
    int axis = qp_ir_resolve_axis(t->ir, qp_is_channels_first(t) ? 1 : -1, x->shape.rank);
    x = qp_ir_move_to_end(ir, x, axis);
    if (qp_attr_bool(t->node, "is_training", true)) {
        uint32_t axes = (1U << (x->shape.rank - 1)) - 1;
        mean = qp_ir_reduce(ir, QP_IR_MEAN, x, axes);
        qp_ir_value *centred = qp_ir_binary(ir, QP_IR_SUB, x, mean);
        variance =
            qp_ir_reduce(ir, QP_IR_MEAN, qp_ir_binary(ir, QP_IR_MUL, centred, centred), axes);
    }
    qp_ir_value *y = qp_ir_batch_norm(
        ir, x, mean, variance, qp_attr_float(t->node, "epsilon", 1e-4F), qp_in(t, 1), qp_in(t, 2));
    qp_give(t, qp_ir_move_from_end(ir, y, axis));
    /* The statistics that it also gives are not computed, but their shapes may be asked for. */
    for (int i = 0; t->needs_shapes_only && i < 2; i++)
        qp_give(t, qp_ir_new_value(ir, QP_FLOAT32, &qp_in(t, 1)->shape));
    return NULL;
}

static qp_ir_value *old_batch_norm(qp_translator *t)
{
    bool scales = qp_attr_bool(t->node, "scale_after_normalization", false);
    return qp_ir_batch_norm(t->ir, qp_in(t, 0), qp_in(t, 1), qp_in(t, 2),
                            qp_attr_float(t->node, "variance_epsilon", 0),
                            scales ? qp_in(t, 4) : NULL, qp_in(t, 3));
}

static qp_ir_value *local_response_norm(qp_translator *t)
{
    int64_t radius = qp_attr_int(t->node, "depth_radius", 5);
    return qp_ir_local_response_norm(
        t->ir, qp_in(t, 0), radius, radius, qp_attr_float(t->node, "bias", 1),
        qp_attr_float(t->node, "alpha", 1), qp_attr_float(t->node, "beta", 0.5F));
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
    { "Cumsum", cumsum, 0, 0 },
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
