/* Before:  batch_norm(layer(x, w) + bias)
 * After:   layer(x, w * scale) * correction + offset
 *
 * scale is gamma / sqrt(moving variance + epsilon), so the weights that get quantized are those of
 * the finished model. offset is what the old nodes make of a zero. A batch norm that works with the
 * batch's statistics takes them from the old layer, which stays, and correction turns the moving
 * variance into the batch's. With no layer: x * scale + offset. */
#include "lib/tensorflow/rewrite/emit/folds.h"

#include "lib/tensorflow/graph/rewire.h"
#include "lib/tensorflow/rewrite/emit/training/assignments.h"

typedef struct folder {
    qp_builder b;
    qp_tensor frozen;
    qp_rewire results; /* for every reader */
    qp_rewire twins;   /* of the same shape, for readers of shapes */
} folder;

static qp_node *build_twin(qp_builder *b, const qp_node *node, uint32_t slot, qp_tensor input)
{
    qp_node *twin =
        qp_graph_add_copy(b->ctx, b->graph, qp_concat(b->ctx, node->name, QP_STR("_Fold")), node);
    qp_node_set_input(twin, slot, input);
    return twin;
}

/* Statistics */

/* The mean and variance that a folded batch norm works with. */
typedef struct fold_statistics {
    qp_channels mean, variance; /* in use; none for arithmetic on stored ones, which has its own */
    qp_tensor moving_variance;  /* a vector; only if those are the batch's */
} fold_statistics;

/* A fused batch norm has no gradient through its mean and variance, so plain ops compute them. */

/* The numbers as a vector, or a scalar. */
static qp_tensor build_flat(qp_builder *b, const char *name, qp_channels channels)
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
        *mean = build_flat(b, "moments/flat_mean", (qp_channels){ centre, false });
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

/* `frozen`, if it has a node, is a scalar: while it is true the moving statistics stand in for the
 * batch's, and are not updated. `rewire` gets what replaces a fused op's statistics. */
static fold_statistics build_statistics(qp_builder *b, const qp_fold *fold, qp_tensor frozen,
                                        qp_rewire *rewire)
{
    qp_node *fused = fold->fused;
    if (!fold->by_batch && !fused)
        return (fold_statistics){ 0 };
    if (!fold->by_batch) {
        for (int32_t port = 1; port <= 2; port++)
            qp_rewire_add(b->ctx, rewire, (qp_tensor){ fused, port }, fused->inputs[port + 2]);
        return (fold_statistics){ { fused->inputs[3], true },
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
    return (fold_statistics){ { mean, fused != NULL },
                              { variance, fused != NULL },
                              build_flat(b, "flat_variance",
                                         (qp_channels){ moving, fold->variance.is_flat }) };
}

/* Formulas */

static qp_tensor build_inverse(qp_builder *b, const char *name, const qp_fold *fold,
                               qp_tensor variance)
{
    qp_builder inner = qp_builder_in(b, qp_name_in(b->ctx, b->scope, qp_str_of(name)), b->neighbor);
    qp_tensor epsilon = qp_build_scalar(&inner, "epsilon", fold->epsilon);
    return qp_build(&inner, "Rsqrt", QP_OP_RSQRT,
                    qp_build(&inner, "padded", QP_OP_ADD, variance, epsilon));
}

/* `start` times the fold's factors; with no node it counts as 1. */
static qp_tensor build_scale(qp_builder *b, const qp_fold *fold, qp_tensor start)
{
    QP_EACH (factor, fold->factors) {
        qp_tensor value = build_flat(b, "factor", factor->value);
        if (!start.node && factor->divides)
            start = qp_build_scalar(b, "one", 1);
        start = !start.node ? value
                            : qp_build(b, "scale_fold",
                                       factor->divides ? QP_OP_REAL_DIV : QP_OP_MUL, start, value);
    }
    return start;
}

/* With no node, `sum` is zero. */
static qp_tensor apply(qp_builder *b, qp_op op, qp_tensor sum, qp_tensor operand)
{
    if (sum.node)
        return qp_build(b, "offset", op, sum, operand);
    return op == QP_OP_ADD   ? operand
           : op == QP_OP_SUB ? qp_build(b, "offset", QP_OP_NEG, operand)
                             : sum;
}

static qp_tensor build_offset(qp_builder *b, const qp_fold *fold, const fold_statistics *statistics,
                              qp_tensor scale)
{
    qp_tensor sum = { 0 };
    QP_EACH (step, fold->steps) {
        qp_channels operand = step->operand;
        if (fold->fused && step->node == fold->fused) {
            sum = apply(b, QP_OP_SUB, sum, statistics->mean.tensor);
            sum = apply(b, QP_OP_ADD, apply(b, QP_OP_MUL, sum, scale), fold->fused->inputs[2]);
        } else if (step->is_dropout && sum.node) {
            sum = qp_output(build_twin(b, step->node, step->slot, sum));
            qp_attr_delete(b->ctx, sum.node, "_output_shapes");
        } else if (operand.tensor.node) {
            qp_op op = qp_has_trait(step->node, QP_ADDS) ? QP_OP_ADD : step->node->op;
            if (qp_tensor_equal(operand.tensor, fold->mean.batch))
                operand.tensor = statistics->mean.tensor;
            if (sum.node || op == QP_OP_ADD || op == QP_OP_SUB)
                sum = apply(b, op, sum, build_flat(b, "term", operand));
        }
    }
    return sum;
}

/* A vector, shaped to broadcast against a tensor that has more axes after its channels. */
static qp_tensor build_aligned(qp_builder *b, qp_tensor vector, int trailing_axes)
{
    qp_shape shape = { 1 + trailing_axes, { -1, 1, 1, 1, 1, 1, 1, 1 } };
    return trailing_axes ? qp_build_reshape(b, "aligned", vector, &shape) : vector;
}

/* Nodes */

static qp_tensor build_layer(folder *f, const qp_fold *fold, qp_tensor scale)
{
    qp_builder *b = &f->b;
    qp_match *match = fold->match;
    const qp_weights *weights = &match->weights;
    qp_node *old = match->layer;
    int first = weights->first_axis;
    scale = weights->axis_count == 2
                ? qp_build_reshape(b, "aligned", scale,
                                   &(qp_shape){ 2, { weights->shape.dims[first], -1 } })
                : build_aligned(b, scale, weights->shape.rank - 1 - first);
    qp_tensor scaled = qp_build(b, "mul_fold", QP_OP_MUL, old->inputs[weights->slot], scale);
    match->layer = build_twin(b, old, (uint32_t)weights->slot, scaled);

    qp_tensor data = qp_output(match->layer);
    qp_rewire_add(b->ctx, &f->twins, qp_output(old), data);
    QP_EACH (step, fold->steps) {
        bool moves = !step->operand.tensor.node && step->node != fold->fused;
        if (moves && fold->keeps_shape)
            break;
        if (moves)
            data = qp_output(build_twin(b, step->node, step->slot, data));
        qp_rewire_add(b->ctx, &f->twins, qp_output(step->node), data);
    }
    return data;
}

/* The old nodes from the result back to the first, with the identities between them. */
static qp_nodes chain_of(qp_ctx *ctx, const qp_fold *fold)
{
    qp_nodes chain = { 0 };
    const qp_node *first = fold->match ? fold->match->nodes.items[0] : fold->steps.items[0].node;
    size_t left = fold->steps.count;
    for (qp_tensor at = qp_output(qp_fold_result(fold));;) {
        qp_push(ctx, &chain, at.node);
        if (at.node == first)
            return chain;
        bool is_step = left && fold->steps.items[left - 1].node == at.node;
        at = at.node->inputs[is_step ? fold->steps.items[--left].slot : (uint32_t)at.port];
    }
}

static void keep_control_edges(qp_ctx *ctx, qp_nodes chain, qp_node *result)
{
    qp_tensors edges = { 0 };
    QP_EACH (node, chain)
        for (uint32_t slot = (*node)->input_count; slot < qp_edge_count(*node); slot++)
            qp_push(ctx, &edges, (*node)->inputs[slot]);
    if (edges.count)
        qp_node_add_inputs(ctx, result, edges.items, edges.count);
}

static qp_tensor build_fold(folder *f, const qp_fold *fold)
{
    qp_builder *b = &f->b;
    b->scope = fold->scope;
    b->neighbor = qp_fold_result(fold);
    fold_statistics statistics = build_statistics(b, fold, f->frozen, &f->results);
    qp_tensor inverse = { 0 }, scale = { 0 }, data;
    if (statistics.variance.tensor.node)
        inverse = build_inverse(b, "inverse", fold, build_flat(b, "variance", statistics.variance));
    if (fold->fused || !fold->by_batch || !fold->match)
        scale = build_scale(b, fold, inverse);

    if (!fold->match) {
        data = qp_build(b, "mul_fold", QP_OP_MUL, qp_fold_input(fold),
                        build_aligned(b, scale, fold->trailing_axes));
        if (fold->scaled)
            fold->scaled->tensor = data;
    } else if (!fold->by_batch) {
        data = build_layer(f, fold, scale);
    } else {
        qp_tensor moving = build_inverse(b, "moving_inverse", fold, statistics.moving_variance);
        qp_tensor correction = qp_build(b, "correction", QP_OP_REAL_DIV, inverse, moving);
        data = build_layer(f, fold, build_scale(b, fold, moving));
        data = qp_build(b, "post_conv_mul", QP_OP_MUL, data,
                        build_aligned(b, correction, fold->trailing_axes));
    }
    qp_tensor offset = build_offset(b, fold, &statistics, scale);
    if (fold->by_batch || !fold->match || fold->trailing_axes != 2)
        return qp_build(b, "add_fold", QP_OP_ADD, data,
                        build_aligned(b, offset, fold->trailing_axes));
    /* With the channels first, the converter knows a bias only by this op. */
    data = qp_build(b, "add_fold", QP_OP_BIAS_ADD, data, offset);
    qp_attr_set_string(b->ctx, data.node, "data_format", QP_STR("NCHW"));
    return data;
}

/* The graph */

static void follow_in_plan(folder *f)
{
    qp_plan *plan = f->b.plan;
    QP_EACH (each, plan->quantizers) {
        qp_quantizer *quantizer = *each;
        QP_EACH (edge, quantizer->readers)
            if (qp_role_of(edge->reader) == QP_ROLE_LAYER)
                edge->reader = qp_rewire_get(&f->twins, qp_output(edge->reader)).node;
        quantizer->tensor = quantizer->readers.count
                                ? qp_edge_tensor(quantizer->readers.items[0])
                                : qp_rewire_get(&f->results, quantizer->tensor);
    }
    QP_EACH (output, plan->outputs) {
        qp_tensor result = qp_rewire_get(&f->results, output->tensor);
        if (!qp_tensor_equal(result, output->tensor) && output->tensor.port == 0)
            qp_move_output(f->b.ctx, f->b.graph, output, result, QP_STR("/unfolded"));
    }
}

static void remove_unread(folder *f, const qp_nodes *chains)
{
    qp_ctx *ctx = f->b.ctx;
    qp_graph *graph = f->b.graph;
    const qp_plan *plan = f->b.plan;
    uint32_t *readers = qp_new_array(ctx, uint32_t, graph->nodes.count);
    QP_EACH (node, graph->nodes)
        for (uint32_t slot = 0; slot < qp_edge_count(*node); slot++)
            readers[(*node)->inputs[slot].node->id]++;
    QP_EACH (output, plan->outputs)
        readers[output->tensor.node->id]++;
    for (size_t i = 0; i < plan->folds.count; i++) {
        QP_EACH (each, chains[i]) {
            qp_node *node = *each;
            if (readers[node->id] || node->removed)
                break;
            qp_tensor successor =
                qp_rewire_get(each == chains[i].items ? &f->results : &f->twins, qp_output(node));
            qp_graph_remove(ctx, graph, node, successor.node == node ? NULL : successor.node);
            for (uint32_t slot = 0; slot < qp_edge_count(node); slot++)
                readers[node->inputs[slot].node->id]--;
        }
    }
    qp_release(ctx, readers, graph->nodes.count * sizeof *readers);
}

void qp_emit_folds(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    if (plan->folds.count == 0)
        return;
    const qp_options *options = plan->options;
    folder f = { .b = { .ctx = ctx, .graph = graph, .plan = plan } };
    qp_nodes *chains = qp_new_array(ctx, qp_nodes, plan->folds.count);
    for (size_t i = 0; i < plan->folds.count; i++) {
        const qp_fold *fold = plan->folds.items[i];
        if (fold->by_batch && !f.frozen.node && options->mode == QP_MODE_TRAINING &&
            options->freeze_bn_delay != QP_NEVER)
            f.frozen = qp_build_step_reached(&f.b, "freeze_bn_delay", options->freeze_bn_delay);
        chains[i] = chain_of(ctx, fold);
        qp_node *old = qp_fold_result(fold), *result = build_fold(&f, fold).node;
        keep_control_edges(ctx, chains[i], result);
        qp_rewire_add(ctx, &f.results, qp_output(old), qp_output(result));
        qp_rewire_add(ctx, &f.results, (qp_tensor){ old, QP_CONTROL },
                      (qp_tensor){ result, QP_CONTROL });
    }
    qp_rewire_apply(ctx, &f.results, graph, graph->nodes.count);
    QP_EACH (each, graph->nodes) {
        qp_node *node = *each;
        if (qp_role_of(node) != QP_ROLE_SHAPE)
            continue;
        qp_tensor old = qp_skip_identities(node->inputs[0]), twin = qp_rewire_get(&f.twins, old);
        if (!qp_tensor_equal(twin, old))
            qp_node_set_input(node, 0, twin);
    }
    follow_in_plan(&f);
    remove_unread(&f, chains);
    qp_graph_sweep(ctx, graph);
}
