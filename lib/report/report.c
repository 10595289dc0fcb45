#include "lib/report/report.h"

#include "lib/report/standard_remedies.h"

static void write_names(qp_json *out, const char *key, qp_strs names)
{
    qp_json_open(out, key, QP_ARRAY);
    QP_EACH (name, names)
        qp_json_text(out, NULL, *name);
    qp_json_close(out);
}

static void write_terminals(qp_json *out, const char *key, qp_terminals terminals)
{
    qp_json_open(out, key, QP_ARRAY);
    QP_EACH (terminal, terminals)
        qp_json_text(out, NULL, terminal->name);
    qp_json_close(out);
}

static void write_pair(qp_json *out, const char *key, double first, double second)
{
    qp_json_open(out, key, QP_ARRAY);
    qp_json_number(out, NULL, first);
    qp_json_number(out, NULL, second);
    qp_json_close(out);
}

static void write_summary(qp_json *out, const char *key, const qp_plan *plan,
                          const qp_outcome *outcome)
{
    qp_summary summary = qp_plan_summarize(plan);
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        { "layers", summary.layers },
        { "layers_quantized", summary.layers_quantized },
        { "batch_norms_folded", summary.batch_norms_folded },
        { "quantizers", summary.quantizers },
        { "float_ops", summary.float_ops },
        { "nodes_before", outcome->nodes_before },
        { "nodes_after", outcome->nodes_after },
        { "bytes_before", outcome->bytes_before },
        { "bytes_after", outcome->bytes_after },
    };
    qp_json_open(out, key, QP_OBJECT);
    qp_json_bool(out, "fully_quantized", summary.fully_quantized);
    for (size_t i = 0; i < QP_LENGTH(counts); i++)
        qp_json_integer(out, counts[i].name, (int64_t)counts[i].value);
    qp_json_close(out);
}

/* Such as "conv+batch_norm+relu6". */
static qp_str pattern_of(qp_ctx *ctx, const qp_match *match)
{
    const qp_node *first = match->nodes.items[0];
    qp_buffer text = { 0 };
    qp_buffer_add(ctx, &text, qp_str_of(qp_info(first)->label ? qp_info(first)->label : "lookup"));
    if (match->has_bias)
        qp_buffer_add(ctx, &text, QP_STR("+bias"));
    if (match->fold)
        qp_buffer_add(ctx, &text, QP_STR("+batch_norm"));
    if (match->activation)
        qp_buffer_add(ctx, &text, qp_format(ctx, "+%s", qp_op_table[match->activation].label));
    return qp_buffer_str(&text);
}

static void write_weights(qp_json *out, const qp_weights *weights)
{
    if (!weights->kind) {
        qp_json_null(out, "weights");
        return;
    }
    qp_json_open(out, "weights", QP_OBJECT);
    qp_json_text(out, "source", weights->source);
    qp_json_word(out, "kind", weights->kind);
    qp_write_shape(out, "shape", &weights->shape);
    qp_json_close(out);
}

static void write_match(qp_json *out, const qp_match *match)
{
    qp_json_text(out, "layer", match->name);
    qp_json_text(out, "op", match->op_name);
    qp_json_text(out, "pattern", pattern_of(out->ctx, match));
    qp_json_bool(out, "folded", match->fold != NULL);
    write_weights(out, &match->weights);
    qp_json_open(out, "nodes", QP_ARRAY);
    QP_EACH (node, match->nodes)
        qp_json_text(out, NULL, (*node)->name);
    qp_json_close(out);
    qp_json_open(out, "quantizers", QP_ARRAY);
    QP_EACH (quantizer, match->quantizers)
        if ((*quantizer)->name.size)
            qp_json_text(out, NULL, (*quantizer)->name);
    qp_json_close(out);
    write_names(out, "after", match->after);
    if (match->scheme)
        qp_json_number(out, "snr_db", match->scheme->snr);
    if (match->has_result_snr)
        qp_json_number(out, "result_snr_db", match->result_snr);
}

static void write_quantizer(qp_json *out, qp_mode mode, const qp_quantizer *quantizer)
{
    static const char *const roles[] = {
        [QP_ON_WEIGHTS] = "weights", [QP_ON_ACTIVATION] = "activation", [QP_ON_INPUT] = "input"
    };
    qp_json_text(out, "name", quantizer->name.size ? quantizer->name : quantizer->scope);
    qp_json_text(out, "tensor", quantizer->tensor_name);
    qp_json_word(out, "role", roles[quantizer->role]);
    qp_json_integer(out, "bits", quantizer->bits);
    qp_json_bool(out, "per_channel", quantizer->per_channel);
    qp_json_word(out, "rule", quantizer->rule);
    if (quantizer->range == QP_RANGE_FIXED || mode == QP_MODE_CONVERT || mode == QP_MODE_WEIGHTS)
        write_pair(out, "range", quantizer->low, quantizer->high);
}

static void write_skip(qp_json *out, const qp_skip *skip)
{
    qp_json_text(out, "node", skip->name);
    qp_json_text(out, "op", skip->op_name);
    qp_json_word(out, "reason", skip->reason);
    qp_json_text(out, "detail", skip->detail);
    qp_write_remedy(out, &skip->remedy);
    qp_json_bool(out, "float", skip->is_float);
    write_names(out, "after", skip->after);
}

static void write_join(qp_json *out, const qp_join *join)
{
    qp_json_text(out, "node", join->name);
    qp_json_text(out, "op", join->op_name);
    write_names(out, "after", join->after);
}

static void write_variable(qp_json *out, const qp_variable *variable)
{
    qp_json_text(out, "name", variable->node->name);
    qp_json_word(out, "dtype", qp_dtype_name(qp_node_type(variable->node)));
    qp_shape shape = qp_attr_shape(variable->node, "shape");
    qp_write_shape(out, "shape", &shape);
    qp_json_text(out, "initializer", variable->initializer->name);
}

static void write_warning(qp_json *out, const qp_warning *warning)
{
    qp_json_word(out, "code", warning->code);
    qp_json_text(out, "detail", warning->detail);
    qp_write_remedy(out, warning->remedy.text.size ? &warning->remedy
                                                   : qp_standard_remedy(warning->code));
}

static void write_bindings(qp_json *out, const char *key, qp_bindings bindings)
{
    qp_json_open(out, key, QP_OBJECT);
    QP_EACH (binding, bindings) {
        qp_json_key(out, binding->key);
        qp_json_open(out, NULL, QP_OBJECT);
        qp_json_text(out, "tensor", binding->tensor);
        qp_json_word(out, "dtype", qp_dtype_name(binding->dtype));
        qp_write_shape(out, "shape", &binding->shape);
        qp_json_close(out);
    }
    qp_json_close(out);
}

static void write_signature(qp_json *out, const qp_outcome *outcome)
{
    qp_json_open(out, "signature", QP_OBJECT);
    qp_json_text(out, "name", outcome->signature->name);
    write_names(out, "tags", outcome->tags);
    write_bindings(out, "inputs", outcome->signature->inputs);
    write_bindings(out, "outputs", outcome->signature->outputs);
    qp_json_close(out);
}

/* The attributes of tf.compat.v1.lite.TFLiteConverter. It reads q as (q - mean) / deviation. */
static void write_converter(qp_json *out, const qp_plan *plan)
{
    qp_json_open(out, "converter", QP_OBJECT);
    write_terminals(out, "input_arrays", plan->inputs);
    write_terminals(out, "output_arrays", plan->outputs);
    qp_json_open(out, "input_shapes", QP_OBJECT);
    QP_EACH (input, plan->inputs) {
        qp_shape shape = input->converter_shape.rank >= 0 ? input->converter_shape
                         : input->shape.rank >= 0         ? input->shape
                                                  : qp_attr_shape(input->tensor.node, "shape");

        if (shape.rank < 0)
            continue;
        qp_json_key(out, input->name);
        qp_write_shape(out, NULL, &shape);
    }
    qp_json_close(out);
    qp_json_word(out, "inference_type", "int8");
    qp_json_word(out, "inference_input_type", "int8");
    qp_json_open(out, "quantized_input_stats", QP_OBJECT);
    QP_EACH (input, plan->inputs) {
        if (!input->has_range)
            continue;
        double deviation = 255 / ((double)input->high - input->low);
        qp_json_key(out, input->name);
        write_pair(out, NULL, -128 - input->low * deviation, deviation);
    }
    qp_json_close(out);
    qp_json_close(out);
}

qp_str qp_report_write(qp_ctx *ctx, const qp_plan *plan, const qp_outcome *outcome)
{
    qp_json json = { .ctx = ctx }, *out = &json;
    qp_json_open(out, NULL, QP_TALL_OBJECT);
    qp_json_word(out, "mode", outcome->mode);
    qp_json_verbatim(out, "options", outcome->options);
    write_terminals(out, "inputs", plan->inputs);
    write_terminals(out, "outputs", plan->outputs);
    if (outcome->signature)
        write_signature(out, outcome);
    write_summary(out, "summary", plan, outcome);
    QP_WRITE_LIST(out, "matches", match, plan->matches, write_match(out, *match));
    QP_WRITE_LIST(out, "quantizers", each, plan->quantizers,
                  write_quantizer(out, plan->options->mode, *each));
    QP_WRITE_LIST(out, "skipped", skip, plan->skipped, write_skip(out, skip));
    QP_WRITE_LIST(out, "joins", join, plan->joins, write_join(out, join));
    QP_WRITE_LIST(out, "variables", variable, plan->variables, write_variable(out, variable));
    QP_WRITE_LIST(out, "warnings", warning, ctx->warnings, write_warning(out, warning));
    if (outcome->write_sections)
        outcome->write_sections(out, outcome->sections);
    else
        write_converter(out, plan);
    qp_json_close(out);
    return qp_json_end(out);
}

qp_str qp_summary_write(qp_ctx *ctx, const qp_plan *plan, const qp_outcome *outcome)
{
    qp_json json = { .ctx = ctx };
    write_summary(&json, NULL, plan, outcome);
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
    qp_write_remedy(out, ctx->remedy.text.size ? &ctx->remedy
                                               : qp_standard_remedy(qp_code_name(error->code)));
    if (ctx->culprits.count > MOST_NODES)
        ctx->culprits.count = MOST_NODES;
    if (ctx->culprits.count)
        QP_WRITE_LIST(out, "nodes", culprit, ctx->culprits, write_culprit(out, culprit));
    if (report.size)
        qp_json_verbatim(out, "report", qp_str_trim(report));
    qp_json_close(out);
    return qp_json_end(out);
}
