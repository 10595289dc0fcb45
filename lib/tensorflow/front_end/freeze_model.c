#include "lib/tensorflow/front_end/freeze_model.h"

#include "lib/tensorflow/front_end/sound.h"
#include "lib/tensorflow/graph/random.h"
#include "lib/tensorflow/import/shapes.h"
#include "lib/tensorflow/prepare/freeze/fold_constants.h"
#include "lib/tensorflow/prepare/freeze/freeze.h"
#include "lib/tensorflow/prepare/inline/flatten.h"
#include "lib/tensorflow/recognize/averages.h"
#include "lib/tensorflow/rewrite/analyze/flow/boundary.h"
#include "lib/tensorflow/rewrite/emit/frozen/observers.h"

/* An input that the caller or the signature names stays, even if nothing reads it. */
static qp_tensors tensors_to_keep(qp_ctx *ctx, const qp_graph *graph, const qp_plan *plan)
{
    const qp_options *options = plan->options;
    qp_tensors keep = qp_terminal_tensors(ctx, plan->outputs);
    if (options->inputs.size || (graph->signature.inputs.count && !options->outputs.size))
        QP_EACH (input, plan->inputs)
            qp_push(ctx, &keep, input->tensor);
    return keep;
}

void qp_drop_unread_nodes(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    qp_keep_nodes(ctx, graph, qp_mark_ancestors(ctx, graph, tensors_to_keep(ctx, graph, plan)));
    QP_KEEP_IF(input, plan->inputs, !input->tensor.node->removed);
}

static void fold_constants(qp_ctx *ctx, qp_graph *graph, qp_plan *plan, qp_import_variables states)
{
    qp_tensors keep = tensors_to_keep(ctx, graph, plan);
    QP_EACH (state, states) {
        qp_push(ctx, &keep, qp_output(state->old));
        qp_push(ctx, &keep, qp_output(state->next));
    }
    qp_prepare_fold_constants(
        ctx, graph, keep, plan->options->mode == QP_MODE_WEIGHTS ? QP_FOLD_COMPACTLY : QP_FOLD_ALL);
    QP_KEEP_IF(input, plan->inputs, !input->tensor.node->removed);
}

void qp_fold_model_constants(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    fold_constants(ctx, graph, plan, (qp_import_variables){ 0 });
}

static void warn_of_random_numbers(qp_ctx *ctx, const qp_graph *graph)
{
    qp_strs names = { 0 };
    QP_EACH (node, graph->nodes)
        if (qp_draws_random_numbers(*node))
            qp_push(ctx, &names, (*node)->name);
    qp_warn_of(ctx, "random_outputs",
               "the outputs depend on random numbers, as they do when augmentation or "
               "noise is left on after training",
               names, QP_EXPORT_FOR_INFERENCE);
}

/* A .tflite runs one sample at a time, unless the model or the caller fixes the batch. A value
 * that is normalized by its own mean is then always zero. */
static void refuse_norms_of_one_sample(qp_ctx *ctx, const qp_graph *graph, const qp_plan *plan)
{
    if (QP_ANY(input, plan->inputs, qp_declared_shape(input->tensor).dims[0] > 1))
        return;
    QP_EACH (node, graph->nodes) {
        if (!qp_is_variance(*node) || qp_constant_number(ctx, (*node)->inputs[1]) != 0)
            continue;
        qp_shape shape = qp_recorded_shape((*node)->inputs[0]);
        if (shape.rank != 2 || shape.dims[0] > 1)
            continue;
        qp_blame(ctx, *node);
        qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_GRAPH, QP_EXPORT_FOR_INFERENCE,
                            "\"%.*s\" is a variance over the batch, as in a batch norm in training "
                            "mode, and the file would run a batch of one sample",
                            QP_SHOW((*node)->name));
    }
}

/* A function of TensorFlow's library may say which operation it implements. Where the importer
 * knows that operation, it needs none of the loops that the function is written with. */
static void keep_known_functions_whole(qp_ctx *ctx, qp_graph *graph)
{
    enum { FUNCTION_ATTR = 5 };
    QP_EACH (function, graph->functions) {
        qp_spend(ctx, (*function)->nodes.count);
        for (qp_str rest = (*function)->wire, name, value;
             qp_attr_next(&rest, FUNCTION_ATTR, &name, &value);)
            if (qp_str_is(name, "_implements") &&
                qp_str_is(qp_wire_bytes(value, QP_ATTR_STRING), "non_max_suppression_padded_v2"))
                (*function)->op_name = qp_wire_bytes(value, QP_ATTR_STRING);
    }
}

bool qp_freeze_model(qp_ctx *ctx, qp_graph *graph, qp_plan *plan, qp_ir_norm *first_norm,
                     qp_import_variables *states)
{
    qp_remove_observers(ctx, graph);
    qp_index_release(ctx, qp_index_build(ctx, graph));
    if (plan->options->mode == QP_MODE_TFLITE)
        keep_known_functions_whole(ctx, graph);
    qp_prepare_flatten(ctx, graph, QP_PHASE_EVAL);
    qp_nodes rates = { 0 };
    if (plan->options->mode == QP_MODE_TFLITE)
        rates =
            qp_bypass_wav_decoders(ctx, graph, plan->options->inputs, plan->options->sample_rate);
    qp_index *index = qp_index_build(ctx, graph);
    qp_analyze_boundary(ctx, graph, index, plan);
    qp_index_release(ctx, index);

    qp_feeds feeds = { 0 };
    qp_tensors outputs = qp_terminal_tensors(ctx, plan->outputs);
    QP_EACH (input, plan->inputs)
        qp_push(ctx, &feeds, (qp_feed){ input->tensor, input->shape });
    bool has_training_layers = qp_prepare_freeze(ctx, graph, &feeds, &outputs, states);
    for (size_t i = 0; i < feeds.count; i++) {
        plan->inputs.items[i].tensor = feeds.items[i].tensor;
        plan->inputs.items[i].name = qp_tensor_name(ctx, feeds.items[i].tensor);
    }
    for (size_t i = 0; i < outputs.count; i++)
        plan->outputs.items[i].tensor = outputs.items[i];
    qp_check_sample_rates(ctx, rates);
    if (first_norm)
        *first_norm = qp_find_first_norm(ctx, graph);
    fold_constants(ctx, graph, plan, states ? *states : (qp_import_variables){ 0 });
    warn_of_random_numbers(ctx, graph);
    if (plan->options->mode == QP_MODE_TFLITE)
        refuse_norms_of_one_sample(ctx, graph, plan);
    return has_training_layers;
}
