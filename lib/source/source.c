#include "lib/source/source.h"

#include "lib/execute/binding.h"
#include "lib/source/states.h"
#include "lib/source/variables.h"

/* With no samples, the validation file settles the sizes. */
static void bind_samples(qp_ctx *ctx, void *argument)
{
    qp_source *s = argument;
    qp_sample_file samples = { s->samples_file, s->sample_folder, s->options->pixels };
    qp_sample_file validation = { s->validation_file, s->validation_folder, s->options->pixels };
    qp_samples_bind(ctx, &s->samples, s->samples_file.data ? samples : validation);
    if (s->validation_file.data)
        s->validation = qp_samples_bind_validation(ctx, &s->samples, validation);
    if (!s->samples_file.data)
        s->samples.runs = 0;
    if (s->options->pixels != QP_PIXELS_UNKNOWN &&
        !QP_ANY(input, s->samples.inputs, input->pictures) &&
        !QP_ANY(input, s->validation.inputs, input->pictures))
        qp_warn(ctx, "option_ignored",
                QP_STR("pixels scales only pictures; arrays are taken as they are"));
}

static qp_ir *import(qp_source *source, bool omits_quantizers)
{
    qp_ir *ir = source->front_end->import(source, omits_quantizers);
    qp_drop_idle_variables(ir);
    qp_pair_states(source, ir);
    return ir;
}

typedef struct trial {
    qp_source *source;
    const qp_ir *ir;
} trial;

static void import_with_more_states(qp_ctx *ctx, void *argument)
{
    trial *t = argument;
    QP_EACH (input, t->source->samples.inputs) {
        input->is_state |= !input->array;
        input->array = NULL;
    }
    bind_samples(ctx, t->source);
    t->ir = t->source->front_end->import(t->source, false);
}

/* After some inputs have found their samples and others have not. Only an import gives the shapes
 * of the outputs. */
static void consider_states(qp_source *source)
{
    qp_ctx *ctx = source->ctx;
    if (source->options->mode != QP_MODE_TFLITE ||
        !QP_ANY(input, source->samples.inputs, input->array && !input->is_state) ||
        !QP_ANY(input, source->samples.inputs, !input->array && !input->is_state))
        return;
    trial t = { source, NULL };
    qp_remedy remedy = ctx->remedy;
    qp_code code = qp_try(ctx, import_with_more_states, &t);
    if (code == QP_OK)
        qp_offer_states(source, t.ir);
    if (code == QP_ERR_NO_MEMORY)
        qp_fail(ctx, code, "out of memory");
    qp_poll(ctx);
    ctx->remedy = remedy;
    ctx->culprits.count = 0;
}

qp_ir *qp_source_import(qp_source *source)
{
    qp_ctx *ctx = source->ctx;
    if (!source->samples.inputs.count)
        qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_GRAPH,
                            QP_ADVICE("Name its inputs in the option \"inputs\""),
                            "the model's outputs depend on no input, so there is nothing to run");
    qp_mark_state_inputs(source);
    /* If a part of the model must be cut off, its inputs change, so that is said first. */
    if (qp_try(ctx, bind_samples, source) != QP_OK) {
        qp_error error = ctx->error;
        if (error.code == QP_ERR_INVALID_SAMPLES || error.code == QP_ERR_UNSUPPORTED_GRAPH)
            source->front_end->check_ops(source);
        if (error.code == QP_ERR_INVALID_SAMPLES)
            consider_states(source);
        qp_fail(ctx, error.code, "%s", error.message);
    }
    return import(source, false);
}

qp_ir *qp_source_import_unquantized(qp_source *source)
{
    return import(source, true);
}
