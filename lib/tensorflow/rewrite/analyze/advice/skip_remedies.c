#include "lib/tensorflow/rewrite/analyze/advice/skip_remedies.h"

#include "lib/tensorflow/rewrite/analyze/advice/cuts.h"

static const struct reason {
    const char *reason, *text;
    bool can_be_cut; /* off the model, if it comes before all layers or after them */
} reasons[] = {
    { "no_int8_kernel",
      "Replace the op, or use mode=tflite with samples, which has int8 forms for more ops", true },
    { "unsupported_type", "Build the model in float32, or use mode=tflite with samples", true },
    { "no_stored_statistics",
      "Send the graph for inference, with the checkpoint that holds its moving statistics", true },
    { "unbounded_mask", "Mask with about -20, or use mode=tflite with samples", false },
    { "dropout", "Build the graph for inference", false },
    { "control_flow",
      "Unroll the loop, as unroll=True does in Keras, or use mode=tflite with samples", false },
    { "raw_inputs", "Give the joined inputs the same range in the converter", false },
    { "off_path",
      "If the layer belongs to the model, name a tensor that it feeds in the option outputs",
      false },
    { "no_range", "Measure its range with mode=observe, and send the ranges to mode=convert",
      false },
};

static const struct reason *find_reason(const char *reason)
{
    for (size_t i = 0; i < QP_LENGTH(reasons); i++)
        if (strcmp(reasons[i].reason, reason) == 0)
            return &reasons[i];
    return NULL;
}

static qp_remedy select_everything(const qp_options *options)
{
    const qp_setting settings[] = { { "scope", options->scope },
                                    { "exclude", options->exclude },
                                    { "precision", options->precision } };
    qp_remedy remedy = { 0 };
    for (size_t i = 0, count = 0; i < QP_LENGTH(settings); i++) {
        if (settings[i].value.size == 0)
            continue;
        remedy.text = QP_STR("Quantize the whole model");
        remedy.options[count++] = (qp_setting){ settings[i].name, QP_STR("") };
    }
    return remedy;
}

static qp_remedy remedy_for(const qp_options *options, const char *reason)
{
    if (strcmp(reason, "excluded") == 0)
        return select_everything(options);
    if (options->rules == QP_RULES_CONTRIB && options->mode != QP_MODE_QDQ_TRAINING &&
        (strcmp(reason, "missed_by_contrib") == 0 || strcmp(reason, "in_function") == 0))
        return QP_USE_FULL_RULES;
    const struct reason *row = find_reason(reason);
    return (qp_remedy){ .text = qp_str_of(row ? row->text : "") };
}

void qp_complete_remedies(qp_plan *plan)
{
    QP_EACH (skip, plan->skipped)
        if (skip->remedy.text.size == 0)
            skip->remedy = remedy_for(plan->options, skip->reason);
}

void qp_suggest_remedies(qp_flow *flow, qp_plan *plan)
{
    if (plan->skipped.count == 0)
        return;
    qp_nodes causes = { 0 };
    QP_EACH (skip, plan->skipped) {
        const struct reason *row = find_reason(skip->reason);
        if (skip->node && row && row->can_be_cut)
            qp_push(flow->ctx, &causes, flow->graph->nodes.items[skip->node->id]);
    }
    const qp_remedy **remedies =
        qp_new_array(flow->ctx, const qp_remedy *, flow->graph->nodes.count);
    if (causes.count)
        qp_suggest_cuts(flow, plan, causes, remedies);

    /* An op that is float because its operand is comes after the skip that is its cause. */
    QP_EACH (skip, plan->skipped) {
        const qp_node *cause = skip->cause ? skip->cause : skip->node;
        const qp_remedy *known = cause ? remedies[cause->id] : NULL;
        if (skip->remedy.text.size == 0)
            skip->remedy = known ? *known : remedy_for(plan->options, skip->reason);
        if (skip->node && !remedies[skip->node->id])
            remedies[skip->node->id] = &skip->remedy;
    }
}
