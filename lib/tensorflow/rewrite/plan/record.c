#include "lib/tensorflow/rewrite/plan/record.h"

#include "lib/report/report.h"

void qp_record_summary(qp_ctx *ctx, const qp_plan *plan, qp_report *report)
{
    qp_reserve(ctx, &report->skipped, plan->skipped.count);
    QP_EACH (s, plan->skipped)
        qp_push(ctx, &report->skipped,
                (qp_skip_record){ { s->name, s->op_name, s->after },
                                  s->reason,
                                  s->detail,
                                  s->remedy,
                                  s->is_layer,
                                  s->is_float });
    report->obstacle = plan->obstacle;
    report->summary.batch_norms_folded = plan->folds.count;
    qp_summarize(report, plan->matches.count, plan->quantizers.count + plan->existing_quantizers,
                 plan->converts);
}

static qp_match_record record_match(qp_ctx *ctx, const qp_match *match)
{
    qp_match_record record = { { match->name, match->op_name, match->after },
                               .label = qp_info(match->nodes.items[0])->label,
                               .activation =
                                   match->activation ? qp_op_table[match->activation].label : NULL,
                               .has_bias = match->has_bias,
                               .is_folded = match->fold,
                               .has_snr = match->scheme,
                               .weights_kind = match->weights.kind,
                               .weights_source = match->weights.source,
                               .weights_shape = &match->weights.shape,
                               .snr_db = match->scheme ? match->scheme->snr : 0 };
    QP_EACH (node, match->nodes)
        qp_push(ctx, &record.nodes, (*node)->name);
    QP_EACH (quantizer, match->quantizers)
        if ((*quantizer)->name.size)
            qp_push(ctx, &record.quantizers, (*quantizer)->name);
    return record;
}

static qp_quantizer_record record_quantizer(qp_mode mode, const qp_quantizer *q)
{
    bool has_range =
        q->range == QP_RANGE_FIXED || mode == QP_MODE_CONVERT || mode == QP_MODE_WEIGHTS;
    qp_str name = q->name.size ? q->name : q->scope;
    return (qp_quantizer_record){ name,      q->tensor_name, q->rule,
                                  q->role,   q->bits,        q->per_channel,
                                  has_range, .low = q->low,  .high = q->high };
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

static qp_str write_signature(qp_ctx *ctx, const qp_signature *signature, qp_strs tags)
{
    qp_json json = { .ctx = ctx }, *out = &json;
    qp_json_open(out, NULL, QP_OBJECT);
    qp_json_text(out, "name", signature->name);
    qp_write_names(out, "tags", tags);
    write_bindings(out, "inputs", signature->inputs);
    write_bindings(out, "outputs", signature->outputs);
    qp_json_close(out);
    return qp_str_trim(qp_json_end(out));
}

/* The attributes of tf.compat.v1.lite.TFLiteConverter. It reads q as (q - mean) / deviation. */
static qp_str write_converter(qp_ctx *ctx, const qp_plan *plan, const qp_report *report)
{
    qp_json json = { .ctx = ctx }, *out = &json;
    qp_json_open(out, NULL, QP_OBJECT);
    qp_write_names(out, "input_arrays", report->inputs);
    qp_write_names(out, "output_arrays", report->outputs);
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
        qp_write_pair(out, NULL, -128 - input->low * deviation, deviation);
    }
    qp_json_close(out);
    qp_json_close(out);
    return qp_str_trim(qp_json_end(out));
}

void qp_record_details(qp_ctx *ctx, const qp_plan *plan, const qp_signature *signature,
                       qp_strs tags, qp_report *report)
{
    /* An earlier attempt may have run out of memory. */
    report->matches.count = report->quantizers.count = report->variables.count = 0;
    report->inputs = qp_terminal_names(ctx, plan->inputs);
    report->outputs = qp_terminal_names(ctx, plan->outputs);
    qp_reserve(ctx, &report->matches, plan->matches.count);
    QP_EACH (match, plan->matches)
        qp_push(ctx, &report->matches, record_match(ctx, *match));
    qp_reserve(ctx, &report->quantizers, plan->quantizers.count);
    QP_EACH (quantizer, plan->quantizers)
        qp_push(ctx, &report->quantizers, record_quantizer(plan->options->mode, *quantizer));
    qp_reserve(ctx, &report->variables, plan->variables.count);
    QP_EACH (v, plan->variables)
        qp_push(ctx, &report->variables,
                (qp_variable_record){ v->node->name, v->initializer->name, qp_node_type(v->node),
                                      qp_attr_shape(v->node, "shape") });
    report->joins = plan->joins;
    report->signature = signature ? write_signature(ctx, signature, tags) : (qp_str){ 0 };
    report->converter = write_converter(ctx, plan, report);
}
