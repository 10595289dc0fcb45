/* What the stock TensorFlow Lite converter leaves in float although it has its quantizers. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_OBSTACLES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_OBSTACLES_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

/* Decides whether the stock converter takes the plan, and warns if it does not. */
void qp_check_converter(qp_flow *flow, qp_plan *plan);

/* The quantizer that a layer's weights came with, if the int8 kernels cannot take it; or NULL. */
const qp_node *qp_unfit_weight_quantizer(const qp_flow *flow, const qp_node *layer);

#endif
