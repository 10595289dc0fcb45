/* A fused batch norm has no gradient through its mean and variance, so plain ops compute them. */
#include "lib/tensorflow/rewrite/emit/statistics.h"

#include "lib/tensorflow/rewrite/emit/training/assignments.h"

qp_tensor qp_build_flat(qp_builder *b, const char *name, qp_channels channels)
{
    return channels.is_flat ? channels.tensor
                            : qp_build_reshape(b, name, channels.tensor, &QP_VECTOR_SHAPE(-1));
}

static void build_moments(qp_builder *b, const qp_fold *fold, qp_tensor *mean, qp_tensor *variance)
{
    qp_tensor x = fold->fused->inputs[0];
    int rank = qp_attr_string(fold->fused, "data_format").size == strlen("NDHWC") ? 5 : 4;
    qp_shape others = { .rank = 0 };
    for (int axis = 0; axis < rank; axis++)
        if (axis != rank - 1 - fold->trailing_axes)
            others.dims[others.rank++] = axis;
    qp_tensor axes = qp_build_ints(b, "moments/axes", &others);
    qp_tensor centre = qp_build(b, "moments/mean", QP_OP_MEAN, x, axes);
    *mean = centre;
    if (fold->trailing_axes) {
        qp_attr_set_bool(b->ctx, centre.node, "keep_dims", true);
        *mean = qp_build_flat(b, "moments/flat_mean", (qp_channels){ centre, false });
    }
    qp_tensor squares = qp_build(b, "moments/squares", QP_OP_SQUARED_DIFFERENCE, x,
                                 qp_build(b, "moments/centre", QP_OP_STOP_GRADIENT, centre));
    *variance = qp_build(b, "moments/variance", QP_OP_MEAN, squares, axes);
}

/* The fused op reports the variance of a sample, n / (n - 1) times the one that it uses. */
static qp_tensor build_sample_variance(qp_builder *b, const qp_fold *fold, qp_tensor variance)
{
    qp_tensor size = qp_build(b, "moments/size", QP_OP_SIZE, fold->fused->inputs[0]);
    qp_tensor all = qp_build_cast(b, "moments/all", size, QP_INT32, QP_FLOAT32);
    qp_tensor channels = qp_build_scalar(b, "moments/channels", (float)fold->channels);
    qp_tensor fewer = qp_build(b, "moments/fewer", QP_OP_SUB, all, channels);
    qp_tensor bessel = qp_build(b, "moments/bessel", QP_OP_REAL_DIV, all,
                                qp_build(b, "moments/freedom", QP_OP_MAXIMUM, fewer, channels));
    return qp_build(b, "moments/sample_variance", QP_OP_MUL, variance, bessel);
}

static void replace_port(qp_builder *b, qp_node *fused, int32_t port, qp_tensor value,
                         qp_rewire *rewire)
{
    float rate = qp_attr_float(fused, "exponential_avg_factor", 1);
    if (rate != 1) {
        qp_tensor old = fused->inputs[port + 2];
        qp_tensor gap = qp_build(b, "average/gap", QP_OP_SUB, value, old);
        qp_tensor change =
            qp_build(b, "average/change", QP_OP_MUL, gap, qp_build_scalar(b, "average/rate", rate));
        value = qp_build(b, "average/new", QP_OP_ADD, old, change);
    }
    qp_rewire_add(b->ctx, rewire, (qp_tensor){ fused, port }, value);
}

static void stop_update(qp_builder *b, const qp_statistic *statistic, qp_tensor frozen,
                        qp_tensor moving)
{
    qp_node *update = statistic->update;
    qp_tensor value = update->inputs[1];
    bool replaces = qp_is(update, QP_OP_ASSIGN);
    qp_tensor idle = replaces ? moving : qp_build(b, "freeze/no_change", QP_OP_ZEROS_LIKE, value);
    qp_node_set_input(update, 1, qp_build(b, "freeze/update", QP_OP_SELECT, frozen, idle, value));
}

static qp_tensor build_choice(qp_builder *b, const qp_statistic *statistic, qp_tensor batch,
                              qp_tensor frozen, qp_tensor moving)
{
    if (statistic->update)
        stop_update(b, statistic, frozen, moving);
    qp_tensor shape = qp_build(b, "freeze/shape", QP_OP_SHAPE, batch);
    qp_tensor chosen = qp_build(b, "freeze/choice", QP_OP_SELECT, frozen,
                                qp_build(b, "freeze/moving", QP_OP_RESHAPE, moving, shape), batch);
    QP_EACH (edge, statistic->readers)
        qp_node_set_input(edge->reader, edge->slot, chosen);
    return chosen;
}

qp_statistics qp_build_statistics(qp_builder *b, const qp_fold *fold, qp_tensor frozen,
                                  qp_rewire *rewire)
{
    qp_node *fused = fold->fused;
    if (!fold->by_batch && !fused)
        return (qp_statistics){ 0 };
    if (!fold->by_batch) {
        for (int32_t port = 1; port <= 2; port++)
            qp_rewire_add(b->ctx, rewire, (qp_tensor){ fused, port }, fused->inputs[port + 2]);
        return (qp_statistics){ { fused->inputs[3], true },
                                .variance = { fused->inputs[4], true } };
    }
    qp_tensor mean = fold->mean.batch, variance = fold->variance.batch;
    if (fused) {
        build_moments(b, fold, &mean, &variance);
        replace_port(b, fused, 1, mean, rewire);
        replace_port(b, fused, 2, build_sample_variance(b, fold, variance), rewire);
    }
    qp_tensor moving = qp_build_read(b, "moving_variance_fold", fold->variance.variable, NULL);
    if (frozen.node) {
        variance = build_choice(b, &fold->variance, variance, frozen, moving);
        mean = build_choice(b, &fold->mean, mean, frozen,
                            qp_build_read(b, "moving_mean_fold", fold->mean.variable, NULL));
    }
    return (qp_statistics){ { mean, fused != NULL },
                            { variance, fused != NULL },
                            qp_build_flat(b, "flat_variance",
                                          (qp_channels){ moving, fold->variance.is_flat }) };
}
