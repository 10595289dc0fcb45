#include "lib/tensorflow/recognize/moments.h"

#include "lib/tensorflow/recognize/pattern.h"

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
    qp_shape axes;
    if (node->op != QP_OP_MEAN || !qp_constant_ints(ctx, node->inputs[1], &axes))
        return false;
    for (int i = 0; i < axes.rank; i++)
        if (axes.dims[i] == 0)
            return true;
    return false;
}

bool qp_is_variance(const qp_node *node)
{
    qp_matcher m = { .look_through = qp_past_identities };
    return qp_pattern_match(&m, &mean_of_squares, qp_output((qp_node *)node)) &&
           m.captured[MEAN].node;
}

qp_node *qp_mean_beside(qp_ctx *ctx, const qp_index *index, qp_node *node)
{
    qp_matcher m = { .look_through = qp_past_identities };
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
