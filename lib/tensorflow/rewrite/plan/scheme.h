/* How the frozen modes round one constant. Layers that share the constant share its scheme. */
#ifndef QP_TENSORFLOW_REWRITE_PLAN_SCHEME_H
#define QP_TENSORFLOW_REWRITE_PLAN_SCHEME_H

#include "lib/quantize/rounding.h"
#include "lib/tensorflow/graph/node.h"
#include "lib/tensorflow/graph/value.h"

typedef struct qp_scheme {
    qp_node *constant;
    qp_value value;
    int first_axis, axis_count; /* that run over its channels; none if one range serves all */
    qp_grid grid;
    /* The converter takes no per-channel quantizer for this layer, but gives a plain constant a
     * range for each channel. So the constant is rounded here, and gets no quantizer. */
    bool is_prerounded;
    bool has_snr;
    double snr;
    qp_value integers; /* what mode=weights stores */
    qp_node *rounded;  /* the constant that was emitted for it */
} qp_scheme;

/* Fails if the Const is malformed. */
qp_scheme *qp_scheme_new(qp_ctx *ctx, qp_node *constant);

/* Lays a grid over its axes. Fails, naming the weights, if one of them is NaN or infinite. */
void qp_scheme_fit(qp_ctx *ctx, qp_scheme *scheme, int bits, qp_str name);

/* Rounds it as qp_grid_round does, and notes the ratio. */
qp_value qp_scheme_round(qp_ctx *ctx, qp_scheme *scheme, qp_dtype dtype);

#endif
