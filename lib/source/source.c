#include "lib/source/source.h"

/* With no samples, the validation file settles the sizes. */
static void bind_samples(qp_ctx *ctx, void *argument)
{
    qp_source *s = argument;
    qp_samples_bind(ctx, &s->samples, s->samples_file.data ? s->samples_file : s->validation_file);
    if (s->validation_file.data)
        s->validation = qp_samples_bind_validation(ctx, &s->samples, s->validation_file);
    if (!s->samples_file.data)
        s->samples.runs = 0;
}

qp_ir *qp_source_import(qp_source *source)
{
    qp_ctx *ctx = source->ctx;
    if (!source->samples.inputs.count)
        qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_GRAPH,
                            QP_ADVICE("Name its inputs in the option \"inputs\""),
                            "the model's outputs depend on no input, so there is nothing to run");
    /* If a part of the model must be cut off, its inputs change, so that is said first. */
    if (qp_try(ctx, bind_samples, source) != QP_OK) {
        qp_error error = ctx->error;
        if (error.code == QP_ERR_INVALID_SAMPLES || error.code == QP_ERR_UNSUPPORTED_GRAPH)
            source->front_end->check_ops(source);
        qp_fail(ctx, error.code, "%s", error.message);
    }
    return source->front_end->import(source, false);
}
