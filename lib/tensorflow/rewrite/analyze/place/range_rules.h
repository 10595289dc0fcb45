/* Decides, by an op's role and by whether its operands are quantized, whether its result gets a
 * range of its own, keeps its operand's, has a fixed one or stays in float. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_RANGE_RULES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_RANGE_RULES_H

#include "lib/tensorflow/rewrite/analyze/place/placement.h"

/* Each places the quantizers of one group, after those of its operands, or lists it as skipped. */
void qp_place_layer(qp_placement *p, const qp_group *group);
void qp_place_op(qp_placement *p, qp_group group);

#endif
