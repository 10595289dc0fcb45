#include "lib/report/report.h"

#include "lib/report/json.h"

static json_t *describe_names(qp_strs names)
{
    json_t *list = json_array();
    QP_EACH (name, names)
        list = qp_json_append(list, qp_json_text(*name));
    return list;
}

static json_t *describe_terminals(qp_terminals terminals)
{
    json_t *list = json_array();
    QP_EACH (terminal, terminals)
        list = qp_json_append(list, qp_json_text(terminal->name));
    return list;
}

static json_t *describe_shape(const qp_shape *shape)
{
    json_t *list = shape->rank < 0 ? json_null() : json_array();
    for (int i = 0; i < shape->rank; i++)
        list =
            qp_json_append(list, shape->dims[i] < 0 ? json_null() : json_integer(shape->dims[i]));
    return list;
}

static json_t *describe_summary(const qp_plan *plan, const qp_outcome *outcome)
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
    json_t *object = json_pack("{s:b}", "fully_quantized", summary.fully_quantized);
    for (size_t i = 0; i < QP_LENGTH(counts); i++)
        object = qp_json_with(object, counts[i].name, json_integer((json_int_t)counts[i].value));
    return object;
}

/* Such as "conv+batch_norm+relu6". */
static qp_str pattern_of(qp_ctx *ctx, const qp_match *match)
{
    const qp_node *first = match->nodes.items[0];
    qp_buffer text = { 0 };
    qp_buffer_add(ctx, &text,
                  first->op == QP_OP_DEPTHWISE          ? QP_STR("depthwise_conv")
                  : first->op == QP_OP_CONV2D_TRANSPOSE ? QP_STR("transposed_conv")
                  : qp_has_trait(first, QP_CONVOLVES)   ? QP_STR("conv")
                  : qp_role_of(first) == QP_ROLE_LAYER  ? QP_STR("matmul")
                                                        : QP_STR("lookup"));
    if (match->has_bias)
        qp_buffer_add(ctx, &text, QP_STR("+bias"));
    if (match->fold)
        qp_buffer_add(ctx, &text, QP_STR("+batch_norm"));
    if (match->activation)
        qp_buffer_add(ctx, &text,
                      match->activation == QP_OP_RELU6 ? QP_STR("+relu6") : QP_STR("+relu"));
    return qp_buffer_str(&text);
}

static json_t *describe_weights(const qp_match *match)
{
    const qp_weights *weights = &match->weights;
    if (!weights->kind)
        return json_null();
    return json_pack("{s:o, s:s, s:o}", "source", qp_json_text(weights->source), "kind",
                     weights->kind, "shape", describe_shape(&weights->shape));
}

static json_t *describe_match(qp_ctx *ctx, const qp_match *match)
{
    qp_str pattern = pattern_of(ctx, match);
    json_t *nodes = json_array(), *quantizers = json_array();
    QP_EACH (node, match->nodes)
        nodes = qp_json_append(nodes, qp_json_text((*node)->name));
    QP_EACH (quantizer, match->quantizers)
        if ((*quantizer)->name.size)
            quantizers = qp_json_append(quantizers, qp_json_text((*quantizer)->name));
    json_t *object =
        json_pack("{s:o, s:o, s:o, s:b, s:o, s:o, s:o, s:o}", "layer", qp_json_text(match->name),
                  "op", qp_json_text(match->op_name), "pattern", qp_json_text(pattern), "folded",
                  match->fold != NULL, "weights", describe_weights(match), "nodes", nodes,
                  "quantizers", quantizers, "after", describe_names(match->after));
    return match->scheme ? qp_json_with(object, "snr_db", qp_json_number(match->scheme->snr))
                         : object;
}

static json_t *describe_quantizer(const qp_plan *plan, const qp_quantizer *quantizer)
{
    static const char *const roles[] = {
        [QP_ON_WEIGHTS] = "weights", [QP_ON_ACTIVATION] = "activation", [QP_ON_INPUT] = "input"
    };
    qp_str name = quantizer->name.size ? quantizer->name : quantizer->scope;
    json_t *object =
        json_pack("{s:o, s:o, s:s, s:i, s:b, s:s}", "name", qp_json_text(name), "tensor",
                  qp_json_text(quantizer->tensor_name), "role", roles[quantizer->role], "bits",
                  quantizer->bits, "per_channel", quantizer->per_channel, "rule", quantizer->rule);
    qp_mode mode = plan->options->mode;
    if (quantizer->range != QP_RANGE_FIXED && mode != QP_MODE_CONVERT && mode != QP_MODE_WEIGHTS)
        return object;
    return qp_json_with(
        object, "range",
        json_pack("[o, o]", qp_json_number(quantizer->low), qp_json_number(quantizer->high)));
}

static json_t *describe_skip(const qp_skip *skip)
{
    return json_pack("{s:o, s:o, s:s, s:o, s:b, s:o}", "node", qp_json_text(skip->name), "op",
                     qp_json_text(skip->op_name), "reason", skip->reason, "detail",
                     qp_json_text(skip->detail), "float", skip->is_float, "after",
                     describe_names(skip->after));
}

static json_t *describe_join(const qp_join *join)
{
    return json_pack("{s:o, s:o, s:o}", "node", qp_json_text(join->name), "op",
                     qp_json_text(join->op_name), "after", describe_names(join->after));
}

static json_t *describe_variable(const qp_variable *variable)
{
    return json_pack("{s:o, s:s, s:o, s:o}", "name", qp_json_text(variable->node->name), "dtype",
                     qp_dtype_name(variable->dtype), "shape", describe_shape(&variable->shape),
                     "initializer", qp_json_text(variable->initializer->name));
}

static json_t *with_named(json_t *object, qp_str name, json_t *value)
{
    json_t *key = qp_json_text(name);
    object = qp_json_with(object, json_string_value(key), value);
    json_decref(key);
    return object;
}

static json_t *describe_bindings(qp_bindings bindings)
{
    json_t *object = json_object();
    QP_EACH (binding, bindings)
        object = with_named(object, binding->key,
                            json_pack("{s:o, s:s, s:o}", "tensor", qp_json_text(binding->tensor),
                                      "dtype", qp_dtype_name(binding->dtype), "shape",
                                      describe_shape(&binding->shape)));
    return object;
}

static json_t *describe_signature(const qp_outcome *outcome)
{
    const qp_signature *signature = outcome->signature;
    return json_pack("{s:o, s:o, s:o, s:o}", "name", qp_json_text(signature->name), "tags",
                     describe_names(outcome->tags), "inputs", describe_bindings(signature->inputs),
                     "outputs", describe_bindings(signature->outputs));
}

/* The attributes of tf.compat.v1.lite.TFLiteConverter. It reads q as (q - mean) / deviation. */
static json_t *describe_converter(const qp_plan *plan)
{
    json_t *shapes = json_object(), *statistics = json_object();
    QP_EACH (input, plan->inputs) {
        qp_shape shape =
            input->shape.rank < 0 ? qp_attr_shape(input->tensor.node, "shape") : input->shape;
        if (shape.rank >= 0)
            shapes = with_named(shapes, input->name, describe_shape(&shape));
        if (!input->has_range)
            continue;
        double deviation = 255 / ((double)input->high - input->low);
        statistics = with_named(statistics, input->name,
                                json_pack("[o, o]", qp_json_number(-128 - input->low * deviation),
                                          qp_json_number(deviation)));
    }
    return json_pack("{s:o, s:o, s:o, s:s, s:s, s:o}", "input_arrays",
                     describe_terminals(plan->inputs), "output_arrays",
                     describe_terminals(plan->outputs), "input_shapes", shapes, "inference_type",
                     "int8", "inference_input_type", "int8", "quantized_input_stats", statistics);
}

#define WRITE_LIST(out, name, item, vec, description)                                              \
    do {                                                                                           \
        qp_json_open_list(out, name);                                                              \
        QP_EACH (item, vec)                                                                        \
            qp_json_item(out, description);                                                        \
        qp_json_close_list(out);                                                                   \
    } while (0)

qp_str qp_report_write(qp_ctx *ctx, const qp_plan *plan, const qp_outcome *outcome)
{
    qp_json_writer out = qp_json_begin(ctx);
    qp_json_member(&out, "mode");
    qp_json_value(&out, json_string(outcome->mode));
    qp_json_member(&out, "options");
    qp_buffer_add(ctx, &out.text, outcome->options);
    qp_json_member(&out, "inputs");
    qp_json_value(&out, describe_terminals(plan->inputs));
    qp_json_member(&out, "outputs");
    qp_json_value(&out, describe_terminals(plan->outputs));
    if (outcome->signature) {
        qp_json_member(&out, "signature");
        qp_json_value(&out, describe_signature(outcome));
    }
    qp_json_member(&out, "summary");
    qp_json_value(&out, describe_summary(plan, outcome));
    WRITE_LIST(&out, "matches", match, plan->matches, describe_match(ctx, *match));
    WRITE_LIST(&out, "quantizers", each, plan->quantizers, describe_quantizer(plan, *each));
    WRITE_LIST(&out, "skipped", skip, plan->skipped, describe_skip(skip));
    WRITE_LIST(&out, "joins", join, plan->joins, describe_join(join));
    WRITE_LIST(&out, "variables", variable, plan->variables, describe_variable(variable));
    WRITE_LIST(&out, "warnings", each, ctx->warnings,
               json_pack("{s:s, s:o}", "code", each->code, "detail", qp_json_text(each->detail)));
    qp_json_member(&out, "converter");
    qp_json_value(&out, describe_converter(plan));
    return qp_json_end(&out);
}

qp_str qp_problem_write(qp_ctx *ctx, const qp_error *error, qp_str report)
{
    enum { MOST_NODES = 1000 };
    qp_json_writer out = qp_json_begin(ctx);
    qp_json_member(&out, "code");
    qp_json_value(&out, json_string(qp_code_name(error->code)));
    qp_json_member(&out, "detail");
    qp_json_value(&out, json_string(error->message));
    if (ctx->culprits.count > MOST_NODES)
        ctx->culprits.count = MOST_NODES;
    if (ctx->culprits.count)
        WRITE_LIST(&out, "nodes", node, ctx->culprits,
                   json_pack("{s:o, s:o}", "name", qp_json_text(node->name), "op",
                             qp_json_text(node->op)));
    if (report.size) {
        qp_json_member(&out, "report");
        qp_buffer_add(ctx, &out.text, qp_str_trim(report));
    }
    return qp_json_end(&out);
}
