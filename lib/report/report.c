#include "lib/report/report.h"

#include "lib/base/context.h"
#include "lib/options/table.h"
#include "lib/report/tflite/sections.h"

#include <math.h>
#include <stdio.h>

void qp_summarize(qp_report *report, size_t matches, size_t quantizers, bool is_integer)
{
    qp_summary *summary = &report->summary;
    summary->layers = summary->layers_quantized = matches;
    summary->quantizers = quantizers;
    QP_EACH (skip, report->skipped) {
        summary->layers += skip->is_layer;
        summary->float_ops += skip->is_float;
    }
    summary->fully_quantized = is_integer && summary->float_ops == 0;
}

static void write_summary(qp_json *out, const char *key, const qp_summary *summary)
{
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        { "layers", summary->layers },
        { "layers_quantized", summary->layers_quantized },
        { "batch_norms_folded", summary->batch_norms_folded },
        { "quantizers", summary->quantizers },
        { "float_ops", summary->float_ops },
        { "nodes_before", summary->nodes_before },
        { "nodes_after", summary->nodes_after },
        { "bytes_before", summary->bytes_before },
        { "bytes_after", summary->bytes_after },
    };
    qp_json_open(out, key, QP_OBJECT);
    qp_json_bool(out, "fully_quantized", summary->fully_quantized);
    for (size_t i = 0; i < QP_LENGTH(counts); i++)
        qp_json_integer(out, counts[i].name, (int64_t)counts[i].value);
    if (!isnan(summary->snr_db))
        qp_write_decibels(out, "snr_db", summary->snr_db);
    qp_write_task(out, &summary->task);
    qp_json_close(out);
}

static void write_weights(qp_json *out, const qp_match_record *match)
{
    if (!match->weights_kind) {
        qp_json_null(out, "weights");
        return;
    }
    qp_json_open(out, "weights", QP_OBJECT);
    qp_json_text(out, "source", match->weights_source);
    qp_json_word(out, "kind", match->weights_kind);
    qp_write_shape(out, "shape", match->weights_shape);
    qp_json_close(out);
}

static void write_match(qp_json *out, const qp_match_record *match)
{
    char pattern[128];
    (void)snprintf(pattern, sizeof pattern, "%s%s%s%s%s", match->label ? match->label : "lookup",
                   match->has_bias ? "+bias" : "", match->is_folded ? "+batch_norm" : "",
                   match->activation ? "+" : "", match->activation ? match->activation : "");
    qp_json_text(out, "layer", match->entry.name);
    qp_json_text(out, "op", match->entry.op_name);
    qp_json_word(out, "pattern", pattern);
    qp_json_bool(out, "folded", match->is_folded);
    write_weights(out, match);
    qp_write_names(out, "nodes", match->nodes);
    qp_write_names(out, "quantizers", match->quantizers);
    qp_write_names(out, "after", match->entry.after);
    if (match->has_snr)
        qp_json_number(out, "snr_db", match->snr_db);
    if (match->has_result_snr)
        qp_json_number(out, "result_snr_db", match->result_snr_db);
}

static void write_quantizer(qp_json *out, const qp_quantizer_record *quantizer)
{
    static const char *const roles[] = {
        [QP_ON_WEIGHTS] = "weights", [QP_ON_ACTIVATION] = "activation", [QP_ON_INPUT] = "input"
    };
    qp_json_text(out, "name", quantizer->name);
    qp_json_text(out, "tensor", quantizer->tensor);
    qp_json_word(out, "role", roles[quantizer->role]);
    qp_json_integer(out, "bits", quantizer->bits);
    qp_json_bool(out, "per_channel", quantizer->per_channel);
    qp_json_word(out, "rule", quantizer->rule);
    if (quantizer->has_range)
        qp_write_pair(out, "range", quantizer->low, quantizer->high);
}

static void write_skip(qp_json *out, const qp_skip_record *skip)
{
    qp_json_text(out, "node", skip->entry.name);
    qp_json_text(out, "op", skip->entry.op_name);
    qp_json_word(out, "reason", skip->reason);
    qp_json_text(out, "detail", skip->detail);
    qp_write_remedy(out, &skip->remedy);
    qp_json_bool(out, "float", skip->is_float);
    qp_write_names(out, "after", skip->entry.after);
}

static void write_join(qp_json *out, const qp_entry *join)
{
    qp_json_text(out, "node", join->name);
    qp_json_text(out, "op", join->op_name);
    qp_write_names(out, "after", join->after);
}

static void write_variable(qp_json *out, const qp_variable_record *variable)
{
    qp_json_text(out, "name", variable->name);
    qp_json_word(out, "dtype", qp_dtype_name(variable->dtype));
    qp_write_shape(out, "shape", &variable->shape);
    qp_json_text(out, "initializer", variable->initializer);
}

/* The remedies of warnings and refusals that are the same for every model. */

static const struct {
    const char *code, *text;
} remedies[] = {
    { "batch_norm_not_folded",
      "Build the training and the eval graph alike between the layer and its batch norm" },
    { "computed_weights",
      "Compute the weights in TensorFlow, and store them as a constant or a variable" },
    { "dead_tensors", "Measure the ranges on more samples, prepared as in training" },
    { "inputs_guessed", "If the guess is wrong, name the model's inputs in the option inputs" },
    { "unlisted_inputs", "Feed those placeholders too, or add them to the option inputs" },
    { "no_layers", "Check the report's inputs and outputs, and name others with the options "
                   "inputs, outputs or signature" },
    { "option_ignored", "Leave it out of the request" },
    { "unused_ranges",
      "Measure the ranges with the same options as you convert with, or leave these out" },
    { "invalid_graph", "Export the graph again from TensorFlow, without editing its nodes" },
    { "invalid_weights", "Send a checkpoint from before training diverged" },
    { "missing_variables", "Send the graph together with its checkpoint, or as a SavedModel" },
    { "no_outputs", "Name the model's ends with the options inputs and outputs" },
    { "saver_incomplete",
      "Make the Saver after the rewrite, or export the graph with the whole Saver" },
    { "unknown_tensor",
      "Inspect the model without inputs and outputs, to see the ones that quantd finds" },
};

/* The remedy of a warning or a problem: its own, or else the one that goes with its code. */
static void write_remedy(qp_json *out, qp_remedy remedy, const char *code)
{
    for (size_t i = 0; !remedy.text.size && i < QP_LENGTH(remedies); i++)
        if (strcmp(remedies[i].code, code) == 0)
            remedy = (qp_remedy){ .text = qp_str_of(remedies[i].text) };
    qp_write_remedy(out, &remedy);
}

static void write_warning(qp_json *out, const qp_warning *warning)
{
    qp_json_word(out, "code", warning->code);
    qp_json_text(out, "detail", warning->detail);
    write_remedy(out, warning->remedy, warning->code);
}

qp_str qp_report_write(qp_ctx *ctx, const qp_report *report)
{
    qp_json json = { .ctx = ctx }, *out = &json;
    qp_json_open(out, NULL, QP_TALL_OBJECT);
    qp_json_word(out, "mode", qp_mode_name(report->options->mode));
    qp_json_verbatim(out, "options", qp_options_describe(ctx, report->options));
    qp_write_names(out, "inputs", report->inputs);
    qp_write_names(out, "outputs", report->outputs);
    if (report->signature.size)
        qp_json_verbatim(out, "signature", report->signature);
    write_summary(out, "summary", &report->summary);
    QP_WRITE_LIST(out, "matches", match, report->matches, write_match(out, match));
    QP_WRITE_LIST(out, "quantizers", each, report->quantizers, write_quantizer(out, each));
    QP_WRITE_LIST(out, "skipped", skip, report->skipped, write_skip(out, skip));
    QP_WRITE_LIST(out, "joins", join, report->joins, write_join(out, join));
    QP_WRITE_LIST(out, "variables", variable, report->variables, write_variable(out, variable));
    QP_WRITE_LIST(out, "warnings", warning, ctx->warnings, write_warning(out, warning));
    if (report->file)
        qp_write_tflite_sections(out, report);
    else
        qp_json_verbatim(out, "converter", report->converter);
    qp_json_close(out);
    return qp_json_end(out);
}

qp_str qp_summary_write(qp_ctx *ctx, const qp_summary *summary)
{
    qp_json json = { .ctx = ctx };
    write_summary(&json, NULL, summary);
    return qp_json_end(&json);
}

qp_str qp_warnings_write(qp_ctx *ctx)
{
    qp_json json = { .ctx = ctx };
    QP_WRITE_LIST(&json, NULL, warning, ctx->warnings, write_warning(&json, warning));
    return qp_json_end(&json);
}

static void write_culprit(qp_json *out, const qp_culprit *culprit)
{
    qp_json_text(out, "name", culprit->name);
    qp_json_text(out, "op", culprit->op);
}

qp_str qp_problem_write(qp_ctx *ctx, const qp_error *error, qp_str report)
{
    enum { MOST_NODES = 1000 };
    qp_json json = { .ctx = ctx }, *out = &json;
    qp_json_open(out, NULL, QP_TALL_OBJECT);
    qp_json_word(out, "code", qp_code_name(error->code));
    qp_json_word(out, "detail", error->message);
    write_remedy(out, ctx->remedy, qp_code_name(error->code));
    if (ctx->culprits.count > MOST_NODES)
        ctx->culprits.count = MOST_NODES;
    if (ctx->culprits.count)
        QP_WRITE_LIST(out, "nodes", culprit, ctx->culprits, write_culprit(out, culprit));
    if (report.size)
        qp_json_verbatim(out, "report", qp_str_trim(report));
    qp_json_close(out);
    return qp_json_end(out);
}
