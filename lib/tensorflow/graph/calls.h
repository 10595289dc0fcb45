/* Which functions of a graph's library its nodes use. */
#ifndef QP_TENSORFLOW_GRAPH_CALLS_H
#define QP_TENSORFLOW_GRAPH_CALLS_H

#include "lib/tensorflow/graph/graph.h"

enum { QP_FUNCTION_NAME = 1, QP_FUNCTION_ATTR }; /* of the NameAttrList in QP_ATTR_FUNCTION */

typedef QP_VEC(const qp_function *) qp_functions;

/* The functions that the graph's nodes name as their op or in an attribute, and those that these
 * name in turn; each once. */
qp_functions qp_called_functions(qp_ctx *ctx, const qp_graph *graph);

/* Removes all the others, except those that the library gives as their gradients. */
void qp_prune_functions(qp_ctx *ctx, qp_graph *graph);

#endif
