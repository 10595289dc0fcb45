#include "lib/tensorflow/recognize/averages.h"

#include "lib/tensorflow/recognize/moments.h"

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

/* A reshape, or the difference in mean(x^2) - mean(x)^2, is still the batch's own value. */
static bool completes_statistic(const qp_kinds *kinds, const qp_node *node)
{
    return qp_has_trait(node, QP_RESHAPES) ||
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
