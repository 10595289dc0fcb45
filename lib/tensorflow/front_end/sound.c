#include "lib/tensorflow/front_end/sound.h"

#include "lib/tensorflow/graph/attr.h"
#include "lib/tensorflow/graph/rewire.h"

enum { USUAL_RATE = 16000, UNKNOWN_RATE = 0 };

static qp_node *add_integers(qp_ctx *ctx, qp_graph *graph, qp_str name, qp_shape shape,
                             const int32_t *integers)
{
    qp_str bytes = { (const char *)integers, (size_t)qp_shape_count(&shape) * sizeof *integers };
    return qp_graph_add_constant(ctx, graph, name,
                                 &(qp_value){ QP_INT32, shape, qp_intern(ctx, bytes) });
}

/* The decoder becomes a reshape to [samples, channels]. An open size is -1. */
static void bypass(qp_ctx *ctx, qp_graph *graph, qp_node *decoder, qp_node *input)
{
    int64_t samples = qp_attr_int(decoder, "desired_samples", -1);
    int64_t channels = qp_attr_int(decoder, "desired_channels", -1);
    channels = channels > 1 && channels <= UINT16_MAX ? channels : 1;
    samples = samples > 0 ? samples : -1;
    qp_node_become(input, QP_OP_PLACEHOLDER);
    qp_attr_set_type(ctx, input, "dtype", QP_FLOAT32);
    qp_attr_set_shape(ctx, input, "shape",
                      &(qp_shape){ channels > 1 ? 3 : 2, { 1, samples, channels } });

    qp_node *sizes = add_integers(ctx, graph, qp_name_in(ctx, decoder->name, QP_STR("shape")),
                                  QP_VECTOR_SHAPE(2), (int32_t[]){ -1, (int32_t)channels });
    qp_node_become(decoder, QP_OP_RESHAPE);
    qp_node_set_type(ctx, decoder, QP_FLOAT32);
    qp_node_set_inputs(ctx, decoder, (qp_tensor[]){ qp_output(input), qp_output(sizes) }, 2);
    qp_buffer shapes = { 0 };
    qp_put_shape(ctx, &shapes, QP_ATTR_SHAPE, &(qp_shape){ 2, { samples, channels } });
    qp_attr_set_list(ctx, decoder, "_output_shapes", qp_buffer_str(&shapes));
}

qp_nodes qp_bypass_wav_decoders(qp_ctx *ctx, qp_graph *graph, qp_str inputs, int64_t sample_rate)
{
    qp_nodes guesses = { 0 };
    qp_rewire rewire = { 0 };
    size_t count = graph->nodes.count;
    for (size_t id = 0; id < count; id++) {
        qp_node *node = graph->nodes.items[id];
        if (!qp_str_is(node->op_name, "DecodeWav") || node->input_count != 1)
            continue;
        qp_node *input = qp_skip_identities(node->inputs[0]).node;
        qp_tensor rate = { node, 1 };
        if (!qp_is(input, QP_OP_PLACEHOLDER) || qp_str_contains(inputs, qp_tensor_name(ctx, rate)))
            continue;
        bool is_given = sample_rate > 0;
        int32_t hertz = is_given ? (int32_t)sample_rate
                        : qp_attr_int(node, "desired_samples", -1) == USUAL_RATE ? USUAL_RATE
                                                                                 : UNKNOWN_RATE;
        qp_node *constant =
            add_integers(ctx, graph, qp_name_in(ctx, node->name, QP_STR("sample_rate")),
                         QP_SCALAR_SHAPE, &hertz);
        qp_rewire_add(ctx, &rewire, rate, qp_output(constant));
        bypass(ctx, graph, node, input);
        if (!is_given)
            qp_push(ctx, &guesses, constant);
    }
    qp_rewire_apply(ctx, &rewire, graph, count);
    return guesses;
}

void qp_check_sample_rates(qp_ctx *ctx, qp_nodes rates)
{
    const qp_remedy remedy =
        QP_ADVICE("Give the rate of the sound that the model was trained on, in hertz, in the "
                  "option \"sample_rate\"");
    qp_strs assumed = { 0 };
    QP_EACH (rate, rates) {
        if ((*rate)->removed)
            continue;
        qp_str decoder = qp_name_scope((*rate)->name);
        if (qp_constant_number(ctx, qp_output(*rate)) == UNKNOWN_RATE)
            qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_GRAPH, remedy,
                                "the model reads its sample rate from a WAV file, in \"%.*s\", and "
                                "a .tflite needs it as a constant",
                                QP_SHOW(decoder));
        qp_push(ctx, &assumed, decoder);
    }
    qp_warn_of(ctx, "sample_rate_assumed",
               "the file is for sound of 16000 Hz, since these nodes decode clips of 16000 samples",
               assumed, remedy);
}
