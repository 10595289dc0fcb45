#include "lib/analyze/moments.h"

/* Each search looks at no more nodes than this. */
enum { MOST_NODES = 64 };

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

static qp_tensor look_through(const qp_matcher *matcher, qp_tensor input)
{
    (void)matcher;
    return qp_skip_identities(input);
}

static bool reduces_batch(const qp_flow *flow, const qp_node *node)
{
    qp_shape axes;
    return node->op == QP_OP_MEAN && qp_constant_ints(flow->ctx, node->inputs[1], &axes) &&
           axes.rank > 0 && axes.dims[0] == 0;
}

qp_node *qp_mean_beside(const qp_flow *flow, qp_node *node)
{
    if (node->op != QP_OP_MEAN)
        return NULL;
    qp_matcher m = { .look_through = look_through };
    if (!qp_pattern_match(&m, &mean_of_squares, qp_output(node)) || !reduces_batch(flow, node))
        return NULL;
    if (m.captured[MEAN].node)
        return m.captured[MEAN].node;
    /* The variance is mean(x^2) - mean(x)^2. */
    qp_tensor input = qp_skip_identities(node->inputs[0]).node->inputs[0];
    qp_edges readers = qp_readers(flow->index, input.node);
    for (size_t i = 0; i < readers.count && i < MOST_NODES; i++)
        if (readers.items[i].slot == 0 && reduces_batch(flow, readers.items[i].reader))
            return readers.items[i].reader;
    return NULL;
}

typedef struct queue {
    qp_node *nodes[MOST_NODES];
    size_t count;
} queue;

static void enqueue(queue *q, qp_node *node)
{
    for (size_t i = 0; i < q->count; i++)
        if (q->nodes[i] == node)
            return;
    if (q->count < MOST_NODES)
        q->nodes[q->count++] = node;
}

qp_node *qp_squares_behind(const qp_flow *flow, qp_tensor variance)
{
    queue q = { { variance.node }, 1 };
    for (size_t i = 0; i < q.count; i++) {
        qp_node *node = q.nodes[i];
        if (qp_mean_beside(flow, node))
            return node;
        for (uint32_t slot = 0; slot < node->input_count && slot < MOST_NODES; slot++)
            if (qp_kind_of(flow, node->inputs[slot]) == QP_STATISTIC)
                enqueue(&q, node->inputs[slot].node);
    }
    return NULL;
}

static void enqueue_readers(const qp_flow *flow, queue *q, const qp_node *node, int32_t port)
{
    qp_edges readers = qp_readers(flow->index, node);
    for (size_t i = 0; i < readers.count && i < MOST_NODES; i++) {
        qp_edge edge = readers.items[i];
        if (qp_edge_tensor(edge).port == port &&
            qp_facts_of(flow, edge.reader)->kind == QP_STATISTIC &&
            edge.reader->op != QP_OP_IDENTITY_N)
            enqueue(q, edge.reader);
    }
}

/* A zero-debiased average assigns to a helper first, and reads it after that: so the search goes
 * on past an assignment, and the last one counts. */
bool qp_find_average(const qp_flow *flow, qp_tensor start, const qp_node *stop,
                     qp_statistic *statistic)
{
    queue q = { .count = 0 };
    enqueue_readers(flow, &q, start.node, start.port);
    for (size_t i = 0; i < q.count; i++) {
        qp_node *node = q.nodes[i];
        if (node == stop)
            continue;
        enqueue_readers(flow, &q, node, 0);
        qp_node *variable = qp_has_trait(node, QP_ASSIGNS) ? qp_origin(node->inputs[0]).node : NULL;
        if (!variable || !qp_has_trait(variable, QP_VARIABLE))
            continue;
        statistic->variable = variable;
        statistic->update = node;
        statistic->is_flat = qp_attr_shape(variable, "shape").rank == 1;
    }
    return statistic->variable != NULL;
}
