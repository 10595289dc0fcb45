#include "lib/source/states.h"

#include "lib/options/ends.h"

static qp_str without_port_zero(qp_str name)
{
    name.size -= qp_str_ends(name, QP_STR(":0")) ? 2 : 0;
    return name;
}

static bool names(qp_str name, qp_str end)
{
    return qp_str_equal(without_port_zero(name), without_port_zero(end));
}

/* The position of a name among the keys of one side's ends, or else among their tensors. */
static size_t find_end(const qp_source *source, qp_str name, qp_strs keys, qp_strs tensors,
                       const char *side)
{
    qp_ctx *ctx = source->ctx;
    qp_spend(ctx, keys.count * name.size);
    QP_EACH (key, keys)
        if (names(name, *key))
            return (size_t)(key - keys.items);
    for (size_t i = 0; tensors.count == keys.count && i < tensors.count; i++)
        if (names(name, tensors.items[i]))
            return i;
    qp_fail_with_remedy(ctx, QP_ERR_UNKNOWN_TENSOR,
                        QP_ADVICE("Write each state as INPUT=OUTPUT, with those names"),
                        "option \"states\" names \"%.*s\" as an %s, but the model's %ss are %s",
                        QP_SHOW(name), side, side, qp_str_list(ctx, keys).data);
}

void qp_mark_state_inputs(qp_source *source)
{
    qp_ctx *ctx = source->ctx;
    if (source->options->mode != QP_MODE_TFLITE)
        return;
    qp_named_pairs pairs = qp_parse_states(ctx, source->options->states);
    qp_strs keys = { 0 }, tensors = { 0 };
    QP_EACH (input, source->samples.inputs) {
        qp_push(ctx, &keys, input->key);
        qp_push(ctx, &tensors, input->tensor_name);
    }
    QP_EACH (pair, pairs) {
        size_t index = find_end(source, pair->input, keys, tensors, "input");
        if (source->samples.inputs.items[index].is_state)
            qp_fail(ctx, QP_ERR_INVALID_OPTION,
                    "option \"states\" names the input \"%.*s\" twice, and only one output can "
                    "feed it",
                    QP_SHOW(pair->input));
        source->samples.inputs.items[index].is_state = true;
        qp_push(ctx, &source->states, (qp_named_state){ index, pair->output });
    }
    if (pairs.count == keys.count)
        qp_fail(
            ctx, QP_ERR_INVALID_OPTION,
            "option \"states\" names every input of the model, so none is left for the samples");
}

bool qp_is_fed_back(const qp_source *source, qp_str key, qp_str tensor)
{
    return QP_ANY(state, source->states, names(state->output, key) || names(state->output, tensor));
}

static bool can_feed(const qp_ir_port *output, const qp_ir_port *input)
{
    return output->value->dtype == input->value->dtype &&
           qp_shapes_equal(&output->value->shape, &input->value->shape);
}

void qp_pair_states(const qp_source *source, qp_ir *ir)
{
    qp_ctx *ctx = source->ctx;
    qp_strs keys = { 0 };
    for (size_t i = 0; i + ir->variable_count < ir->outputs.count; i++)
        qp_push(ctx, &keys, ir->outputs.items[i].key);
    bool *is_taken = qp_new_array(ctx, bool, keys.count);
    QP_EACH (named, source->states) {
        size_t index = find_end(source, named->output, keys, source->outputs, "output");
        const qp_ir_port *input = &ir->inputs.items[named->input],
                         *output = &ir->outputs.items[index];
        if (is_taken[index])
            qp_fail(ctx, QP_ERR_INVALID_OPTION,
                    "option \"states\" names the output \"%.*s\" twice, and it can feed only one "
                    "input",
                    QP_SHOW(output->key));
        if (!can_feed(output, input))
            qp_fail_with_remedy(
                ctx, QP_ERR_INVALID_OPTION,
                QP_ADVICE("Pair each input with an output of its own type and shape"),
                "option \"states\": the output \"%.*s\" is %s %s, so it cannot feed the input "
                "\"%.*s\", which is %s %s",
                QP_SHOW(output->key), qp_dtype_name(output->value->dtype),
                qp_shape_text(ctx, &output->value->shape).data, QP_SHOW(input->key),
                qp_dtype_name(input->value->dtype), qp_shape_text(ctx, &input->value->shape).data);
        is_taken[index] = true;
        qp_push(ctx, &ir->states, (qp_ir_state){ named->input, index, NULL });
    }
}

/* Whether an output is named after an input, as "cache_out" is after "cache" or "cache_in". */
static bool is_named_after(qp_str output, qp_str input)
{
    input.size -= qp_str_ends(input, QP_STR("_in")) ? 2 : 0;
    return qp_str_starts(output, input) || qp_str_ends(output, input);
}

/* Counts the outputs that could feed an input. `sure` is the only one, or else the only one that is
 * named after it, or else NULL. */
static size_t count_feeders(const qp_ir *ir, const qp_ir_port *input, const qp_ir_port **sure)
{
    const qp_ir_port *last = NULL, *last_named = NULL;
    size_t count = 0, named = 0;
    qp_spend(ir->ctx, ir->outputs.count * (input->key.size + 1));
    for (size_t i = 0; i + ir->variable_count < ir->outputs.count; i++) {
        const qp_ir_port *output = &ir->outputs.items[i];
        if (!can_feed(output, input))
            continue;
        count++;
        last = output;
        named += is_named_after(output->key, input->key);
        last_named = is_named_after(output->key, input->key) ? output : last_named;
    }
    *sure = count == 1 ? last : named == 1 ? last_named : NULL;
    return count;
}

/* A wrong pair would give a wrong file, so the remedy sets the option only if there is no choice.
 */
void qp_offer_states(const qp_source *source, const qp_ir *ir)
{
    qp_ctx *ctx = source->ctx;
    bool *is_taken = qp_new_array(ctx, bool, ir->outputs.count + ir->inputs.count);
    bool *is_named = is_taken + ir->outputs.count, is_sure = true;
    QP_EACH (named, source->states)
        is_named[named->input] = true;
    qp_buffer option = { 0 };
    qp_buffer_add(ctx, &option, source->options->states);
    qp_strs lacking = { 0 };
    for (size_t i = 0; i < source->samples.inputs.count; i++) {
        const qp_ir_port *input = &ir->inputs.items[i], *output;
        if (!source->samples.inputs.items[i].is_state || is_named[i])
            continue;
        if (!count_feeders(ir, input, &output))
            return;
        qp_push(ctx, &lacking, input->key);
        is_sure = is_sure && output && !is_taken[output - ir->outputs.items] &&
                  !qp_is_fed_back(source, output->key, output->key);
        if (!is_sure)
            continue;
        is_taken[output - ir->outputs.items] = true;
        qp_buffer_add(ctx, &option,
                      qp_concat(ctx, option.count ? QP_STR(",") : QP_STR(""), input->key,
                                QP_STR("="), output->key));
    }
    qp_remedy remedy = QP_ADVICE(
        "If outputs are fed back to them, pair those in the option \"states\", as INPUT=OUTPUT, "
        "and "
        "send the samples in their order in time. Otherwise, save one array for each input with "
        "numpy.savez, under the input's name");
    if (is_sure)
        remedy = (qp_remedy){
            qp_format(ctx,
                      "If the model streams, set states=%.*s, and send the samples in their order "
                      "in time. Otherwise, save one array for each input with numpy.savez, under "
                      "the input's name",
                      QP_SHOW(qp_buffer_str(&option))),
            { { "states", qp_buffer_str(&option) } }
        };
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES, remedy,
                        "no array fits the input%s %s, which the model's own outputs could feed",
                        lacking.count > 1 ? "s" : "", qp_str_list(ctx, lacking).data);
}
