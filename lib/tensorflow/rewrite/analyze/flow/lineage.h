/* Links the entries of the report on a graph. Each node carries the result of at most one entry, so
 * there are no more links than edges. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_LINEAGE_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_LINEAGE_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Lists the joins, and notes what feeds each match, skip and join. */
void qp_analyze_lineage(qp_ctx *ctx, const qp_index *index, qp_plan *plan);

#endif
