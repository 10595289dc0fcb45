/* Removes what a SavedModel of Keras 3 holds twice, before a mode that keeps the whole graph. Each
 * pass takes a swept graph and leaves it swept. */
#ifndef QP_TENSORFLOW_PREPARE_METAGRAPH_EXPORT_COPIES_H
#define QP_TENSORFLOW_PREPARE_METAGRAPH_EXPORT_COPIES_H

#include "lib/tensorflow/graph/index.h"

/* Keras exports its endpoint under two signatures, `serve` and `serving_default`. Only the chosen
 * one is rewritten, so the other would count every layer again and go on serving the float model.
 * A call stays if the comma-separated tensor names of `outputs` include one of its results.
 * Returns whether anything was removed. */
bool qp_drop_repeated_signatures(qp_ctx *ctx, qp_graph *graph, const qp_index *index,
                                 qp_str outputs);

/* Keras also saves each weight under a second key, from a variable whose initializer reads a third
 * one. Nothing gives that third one a value, so it would fail every initializer and new Saver. This
 * pass comes after inlining, which brings the Saver's assignments into the graph. */
void qp_drop_valueless_variables(qp_ctx *ctx, qp_graph *graph, const qp_index *index);

#endif
