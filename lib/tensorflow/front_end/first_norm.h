/* Finds a frozen graph's first batch norm, fused or written as arithmetic, before its stored
 * statistics are folded into other constants. */
#ifndef QP_TENSORFLOW_FRONT_END_FIRST_NORM_H
#define QP_TENSORFLOW_FRONT_END_FIRST_NORM_H

#include "lib/ir/ir.h"
#include "lib/tensorflow/graph/graph.h"

/* Its `input` is left for the importer to fill in. It is all zeros if there is none. */
qp_ir_norm qp_find_first_norm(qp_ctx *ctx, const qp_graph *graph);

#endif
