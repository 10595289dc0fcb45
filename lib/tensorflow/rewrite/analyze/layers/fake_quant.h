/* Reads the settings of a FakeQuant node that the model came with. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_LAYERS_FAKE_QUANT_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_LAYERS_FAKE_QUANT_H

#include "lib/tensorflow/rewrite/plan/plan.h"
#include "lib/tensorflow/rewrite/plan/scheme.h"

/* The range of each channel; none unless they are constants. Fails if one is NaN or infinite. */
typedef QP_VEC(qp_interval) qp_bounds;
qp_bounds qp_fake_quant_bounds(qp_ctx *ctx, const qp_node *node);

/* Whether the zero point, as a signed integer, is 0 in every channel. */
bool qp_fake_quant_is_symmetric(const qp_node *node, const qp_bounds *bounds);

/* How a quantizer rounds the constant that it reads; NULL if that is not known. */
qp_scheme *qp_fake_quant_scheme(qp_ctx *ctx, const qp_node *quantizer);

/* Lists those of a frozen graph in the plan, with their ranges. They come from an eval graph, whose
 * learned ranges are constants by now, or from an earlier conversion. */
void qp_analyze_existing_quantizers(qp_ctx *ctx, const qp_index *index, qp_plan *plan);

#endif
