#include "lib/tensorflow/recognize/averages.h"

#include "lib/tensorflow/recognize/pattern.h"

/* Each search looks at no more nodes than this. */
enum { MOST_NODES = 64 };

typedef struct queue {
    qp_node *nodes[MOST_NODES];
    qp_node *statistics[MOST_NODES]; /* for each, as in qp_average */
    size_t count;
} queue;

static void enqueue(queue *q, qp_node *node, qp_node *statistic)
{
    for (size_t i = 0; i < q->count; i++)
        if (q->nodes[i] == node)
            return;
    if (q->count == MOST_NODES)
        return;
    q->statistics[q->count] = statistic;
    q->nodes[q->count++] = node;
}

qp_node *qp_squares_behind(const qp_kinds *kinds, qp_tensor variance)
{
    queue q = { { variance.node }, .count = 1 };
    for (size_t i = 0; i < q.count; i++) {
        qp_node *node = q.nodes[i];
        if (qp_mean_beside(kinds->ctx, kinds->index, node))
            return node;
        for (uint32_t slot = 0; slot < node->input_count && slot < MOST_NODES; slot++)
            if (qp_tensor_kind(kinds, node->inputs[slot]) == QP_STATISTIC)
                enqueue(&q, node->inputs[slot].node, NULL);
    }
    return NULL;
}

/* A reshape, the difference in mean(x^2) - mean(x)^2, or its floor of 0, is still the batch's own
 * value. */
static bool completes_statistic(const qp_kinds *kinds, const qp_node *node)
{
    return qp_has_trait(node, QP_RESHAPES) ||
           (qp_is(node, QP_OP_MAXIMUM) && qp_constant_number(kinds->ctx, node->inputs[1]) == 0) ||
           (qp_has_trait(node, QP_SUBTRACTS) &&
            qp_tensor_kind(kinds, node->inputs[0]) == QP_STATISTIC &&
            qp_tensor_kind(kinds, node->inputs[1]) == QP_STATISTIC);
}

static void enqueue_readers(const qp_kinds *kinds, queue *q, qp_tensor tensor, qp_node *statistic)
{
    qp_edges readers = qp_readers(kinds->index, tensor.node);
    for (size_t i = 0; i < readers.count && i < MOST_NODES; i++) {
        qp_node *reader = readers.items[i].reader;
        if (qp_edge_tensor(readers.items[i]).port == tensor.port &&
            kinds->of[reader->id].kind == QP_STATISTIC && reader->op != QP_OP_IDENTITY_N)
            enqueue(q, reader, completes_statistic(kinds, reader) ? reader : statistic);
    }
}

/* A zero-debiased average assigns to a helper first, and reads it after that: so the search goes
 * on past an assignment, and the last one counts. */
qp_average qp_find_average(const qp_kinds *kinds, qp_tensor start, const qp_node *stop)
{
    qp_average found = { 0 };
    queue q;
    q.count = 0;
    enqueue_readers(kinds, &q, start, start.node);
    for (size_t i = 0; i < q.count; i++) {
        qp_node *node = q.nodes[i];
        if (node == stop)
            continue;
        enqueue_readers(kinds, &q, qp_output(node), q.statistics[i]);
        qp_node *variable = qp_has_trait(node, QP_ASSIGNS) ? qp_origin(node->inputs[0]).node : NULL;
        if (variable && qp_has_trait(variable, QP_VARIABLE))
            found = (qp_average){ variable, node, q.statistics[i] };
    }
    return found;
}

enum { MOST_READERS = 64 }; /* that are searched for the plain mean */

enum { X = 1, MEAN };
static const qp_pattern x = { .capture = X };
static const qp_pattern mean = { { QP_OP_MEAN }, .in = { &x }, .capture = MEAN };
static const qp_pattern centred = { { QP_OP_SUB }, .in = { &x, &mean } };
static const qp_pattern centred_or_not = { .one_of = { &centred, &x } };
static const qp_pattern square = { { QP_OP_SQUARE }, .in = { &centred_or_not } };
static const qp_pattern difference = { { QP_OP_SQUARED_DIFFERENCE },
                                       .in = { &x, &mean },
                                       .unordered = true };
static const qp_pattern squares = { .one_of = { &difference, &square } };
static const qp_pattern mean_of_squares = { { QP_OP_MEAN }, .in = { &squares } };

static bool reduces_batch(qp_ctx *ctx, const qp_node *node)
{
    qp_shape axes =
        node->op == QP_OP_MEAN ? qp_constant_ints(ctx, node->inputs[1]) : QP_UNKNOWN_SHAPE;
    for (int i = 0; i < axes.rank; i++)
        if (axes.dims[i] == 0)
            return true;
    return false;
}

bool qp_corrects_variance(qp_ctx *ctx, const qp_node *node)
{
    static const qp_pattern mean_of_centred = { { QP_OP_MEAN }, .in = { &centred } };
    qp_matcher m = { .skips_identities = true };
    return qp_pattern_match(&m, &mean_of_centred, qp_output((qp_node *)node)) &&
           reduces_batch(ctx, node);
}

bool qp_is_variance(const qp_node *node)
{
    qp_matcher m = { .skips_identities = true };
    return qp_pattern_match(&m, &mean_of_squares, qp_output((qp_node *)node)) &&
           m.captured[MEAN].node;
}

qp_node *qp_mean_beside(qp_ctx *ctx, const qp_index *index, qp_node *node)
{
    qp_matcher m = { .skips_identities = true };
    if (!qp_pattern_match(&m, &mean_of_squares, qp_output(node)) || !reduces_batch(ctx, node))
        return NULL;
    if (m.captured[MEAN].node)
        return m.captured[MEAN].node;
    /* The variance is mean(x^2) - mean(x)^2. */
    qp_tensor input = qp_skip_identities(node->inputs[0]).node->inputs[0];
    qp_edges readers = qp_readers(index, input.node);
    for (size_t i = 0; i < readers.count && i < MOST_READERS; i++)
        if (readers.items[i].slot == 0 && reduces_batch(ctx, readers.items[i].reader))
            return readers.items[i].reader;
    return NULL;
}
