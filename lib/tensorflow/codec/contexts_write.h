/* The collections `cond_context` and `while_context`, which list the tensors inside each branch and
 * loop. tf.gradients fails on a node that is inside one and not listed. */
#ifndef QP_TENSORFLOW_CODEC_CONTEXTS_WRITE_H
#define QP_TENSORFLOW_CODEC_CONTEXTS_WRITE_H

#include "lib/tensorflow/graph/graph.h"

enum { QP_CONTEXT_KINDS = 2 };

bool qp_contexts_include(const qp_collection *collection);

/* Gives both collections as they fit the graph now. An added node joins the contexts of its
 * neighbor, a renamed one stays in its own, and a context whose pivot is gone is replaced by those
 * inside it. */
void qp_contexts_update(qp_ctx *ctx, const qp_graph *graph,
                        qp_collection updated[QP_CONTEXT_KINDS]);

#endif
