#include "lib/tensorflow/rewrite/plan/scheme.h"

#include "lib/tensorflow/graph/attr.h"

#include <math.h>

qp_scheme *qp_scheme_new(qp_ctx *ctx, qp_node *constant)
{
    qp_scheme *scheme = qp_new(ctx, qp_scheme);
    scheme->constant = constant;
    if (qp_constant_value(ctx, constant, &scheme->value) && scheme->value.dtype == QP_FLOAT32)
        return scheme;
    qp_blame(ctx, constant);
    qp_fail(ctx, QP_ERR_INVALID_WEIGHTS,
            "the constant \"%.*s\" does not hold the float32 values that its shape calls for: "
            "export the model again",
            QP_SHOW(constant->name));
}

void qp_scheme_fit(qp_ctx *ctx, qp_scheme *scheme, int bits, qp_str name)
{
    scheme->grid = qp_grid_over(&scheme->value.shape, scheme->first_axis, scheme->axis_count, bits);
    if (qp_grid_fit(ctx, &scheme->grid, scheme->value.data))
        return;
    size_t at = 0;
    while (isfinite(qp_value_at(&scheme->value, at)))
        at++;
    bool is_folded = !qp_str_equal(name, scheme->constant->name);
    qp_push(ctx, &ctx->culprits, (qp_culprit){ name, QP_STR("Const") });
    qp_fail(ctx, QP_ERR_INVALID_WEIGHTS,
            "the weights \"%.*s\" hold %s at element %zu%s. Training has probably diverged: use an "
            "earlier checkpoint",
            QP_SHOW(name), isnan(qp_value_at(&scheme->value, at)) ? "NaN" : "an infinite value", at,
            is_folded ? ", once their batch norm or arithmetic is folded in" : "");
}

qp_value qp_scheme_round(qp_ctx *ctx, qp_scheme *scheme, qp_dtype dtype)
{
    qp_rounded rounded = qp_grid_round(ctx, &scheme->grid, scheme->value.data, dtype);
    scheme->has_snr = true;
    scheme->snr = rounded.snr;
    size_t size = scheme->value.data.size / sizeof(float) * qp_dtype_size(dtype);
    return (qp_value){ dtype, scheme->value.shape, { rounded.data, size } };
}
