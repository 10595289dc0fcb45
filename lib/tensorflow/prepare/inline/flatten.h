/* Brings a graph with functions and conds into the flat form that the analyses expect. Each pass
 * takes a graph that qp_index_build accepts, leaves it swept, and returns whether it changed
 * anything. */
#ifndef QP_TENSORFLOW_PREPARE_INLINE_FLATTEN_H
#define QP_TENSORFLOW_PREPARE_INLINE_FLATTEN_H

#include "lib/tensorflow/prepare/inline/inline.h"

/* With the phase left open, every cond keeps both branches: the graph may have gradients through
 * them. */
typedef enum qp_phase { QP_PHASE_EVAL, QP_PHASE_TRAINING, QP_PHASE_OPEN } qp_phase;

/* Replaces calls by the bodies of their functions, and conds on a learning phase or a constant by
 * the branch that `phase` selects. Any other If, Case or While with layers inside is lowered to
 * Switch and Merge nodes. The name of a call, a cond or a loop still gives its results. */
bool qp_prepare_flatten(qp_ctx *ctx, qp_graph *graph, qp_phase phase);

/* Inlines calls, fixes learning phases and resolves constant conds until nothing changes, and
 * leaves the nodes that become unread. */
bool qp_flatten(qp_library *library, qp_phase phase, qp_lowers *lowers);

#endif
