/* Finds where a model could start or end so that float ops before its first layer, or after its
 * last one, are no longer part of it. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_ADVICE_CUTS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_ADVICE_CUTS_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

/* `remedies`, by id, gets the cut for each float op of `causes` that one would remove. */
void qp_suggest_cuts(qp_flow *flow, const qp_plan *plan, qp_nodes causes,
                     const qp_remedy **remedies);

#endif
