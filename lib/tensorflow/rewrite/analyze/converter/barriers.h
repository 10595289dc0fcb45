/* Places ops that change no value, where the converter would otherwise fail or overrule the plan.
 * Only graphs that go to the converter get them. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_BARRIERS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_BARRIERS_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

/* Keeps the converter from quantizing the reader of this edge, which is to stay in float. It would
 * quantize any op that has a quantizer before it and one after it. */
void qp_keep_in_float(qp_flow *flow, qp_plan *plan, qp_edge edge);

/* Whether a node is such a barrier from an earlier rewrite, and whether it reads one. */
bool qp_is_float_barrier(const qp_node *node);
bool qp_is_kept_in_float(const qp_node *node);

/* Guards an op whose two operands are the same reshape. The converter would move the op before the
 * reshape, leave its quantizer behind, and fail. */
void qp_guard_repeated_operand(qp_flow *flow, qp_plan *plan, qp_node *node);

/* The converter fails where it has to rescale the result of a pool or a slice for two joins,
 * unless that result has a quantizer. It moves quantizers past reshapes itself. */
bool qp_feeds_two_joins(const qp_flow *flow, const qp_node *node);

#endif
