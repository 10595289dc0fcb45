/* Which functions of a graph's library its nodes use. */
#ifndef QP_GRAPH_CALLS_H
#define QP_GRAPH_CALLS_H

#include "lib/graph/graph.h"

typedef QP_VEC(const qp_function *) qp_functions;

/* The functions that the graph's nodes name as their op or in an attribute, and those that these
 * name in turn; each once. */
qp_functions qp_called_functions(qp_ctx *ctx, const qp_graph *graph);

#endif
