/* A bare GraphDef has no collections, and without them an importer finds no variables to train,
 * initialize or save. */
#ifndef QP_TENSORFLOW_PREPARE_METAGRAPH_GUESS_COLLECTIONS_H
#define QP_TENSORFLOW_PREPARE_METAGRAPH_GUESS_COLLECTIONS_H

#include "lib/tensorflow/graph/index.h"

/* Guesses the variables, the trainable ones, the update ops, the global step, the cond and loop
 * contexts and the SaverDef, and says in a warning what it took. The graph must be swept. It sees
 * nothing inside functions, so it guesses best once calls are inlined. */
void qp_prepare_collections(qp_ctx *ctx, qp_graph *graph);

#endif
