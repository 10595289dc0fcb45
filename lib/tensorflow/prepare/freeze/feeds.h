/* Cuts a graph at the tensors that the caller feeds. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_FEEDS_H
#define QP_TENSORFLOW_PREPARE_FREEZE_FEEDS_H

#include "lib/tensorflow/graph/graph.h"

/* A tensor that the caller feeds. */
typedef struct qp_feed {
    qp_tensor tensor;
    qp_shape shape; /* of unknown rank, unless the caller gave one */
} qp_feed;

typedef QP_VEC(qp_feed) qp_feeds;

/* The node loses its attributes and inputs. */
void qp_make_placeholder(qp_ctx *ctx, qp_node *node, qp_dtype dtype, const qp_shape *shape);

/* Puts a placeholder in the place of each feed, and returns the tensors that it replaced.
 * Once the graph is pruned, the second step gives the placeholders their names. */
qp_tensors qp_cut_at_feeds(qp_ctx *ctx, qp_graph *graph, qp_feeds *feeds, qp_tensors *outputs);
void qp_name_feeds(qp_ctx *ctx, qp_graph *graph, qp_feeds *feeds, qp_tensors *outputs,
                   qp_tensors sources);

/* Before the second step: warns of placeholders that the outputs need and no feed names, and
 * refuses iterators and queues. The placeholders of `states` need no feed. */
void qp_check_feeds(qp_ctx *ctx, const qp_graph *graph, const qp_feeds *feeds, qp_tensors outputs,
                    qp_tensors sources, qp_nodes states);

#endif
