/* What each role of op makes of its operands' states, under rules=full. */
#ifndef QP_ANALYZE_PLACE_RANGE_RULES_H
#define QP_ANALYZE_PLACE_RANGE_RULES_H

#include "lib/analyze/place/placement.h"

/* Adds an activation's quantizer to the plan. The caller proposes its name. */
qp_quantizer *qp_add_activation(qp_placement *p, qp_tensor tensor, qp_match *match,
                                const char *rule);

/* Each places the quantizers of one group, after those of its operands, or lists it as skipped. */
void qp_place_layer(qp_placement *p, const qp_group *group);
void qp_place_op(qp_placement *p, qp_group group);

#endif
