/* Lets a model that decodes a WAV file take the sound's samples instead, since a .tflite has no
 * strings. The input becomes [1, samples], or [1, samples, channels], with values from -1 to 1.
 *
 * The sample rate came from the file, and so the graph does not hold it. It becomes a constant from
 * the option `sample_rate`. A clip of 16000 samples is taken for one second, as in TensorFlow's
 * speech commands. */
#ifndef QP_TENSORFLOW_FRONT_END_SOUND_H
#define QP_TENSORFLOW_FRONT_END_SOUND_H

#include "lib/tensorflow/graph/graph.h"

/* It takes the two options, of which the rate is negative if none was given. Returns the constants
 * of the rates that were not given. */
qp_nodes qp_bypass_wav_decoders(qp_ctx *ctx, qp_graph *graph, qp_str inputs, int64_t sample_rate);

/* After pruning: of those that the outputs still need, warns of a rate that was assumed, and
 * refuses one that is unknown. */
void qp_check_sample_rates(qp_ctx *ctx, qp_nodes rates);

#endif
