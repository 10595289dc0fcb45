"""Small Keras 3 models of the kinds that people find hard to quantize. Each returns the model and its samples."""

import keras
import numpy as np
import tensorflow as tf
from builders import block, case, normal, scale, token_ids, trained, uniform
from keras import layers as L
from keras import ops


@case(warns=True)
def boxes_and_scores_head():
    """A detector's head that joins boxes in pixels with scores from 0 to 1."""
    image = L.Input((8, 8, 3))
    x = block(image, activation="silu")
    boxes = L.Reshape((64, 4))(L.Conv2D(4, 1, activation="sigmoid")(x)) * 640.0
    scores = L.Reshape((64, 3))(L.Conv2D(3, 1, activation="sigmoid")(x))
    return trained(image, L.Concatenate()([boxes, scores])), [uniform(8, 8, 3)]


@case(margin=4, micro_lacks="TOPK_V2")
def top_k_detections():
    """A detector that keeps its best boxes with top-k and a gather."""
    image = L.Input((8, 8, 3))
    x = block(image)
    boxes = L.Reshape((64, 4))(L.Conv2D(4, 1)(x))
    scores, best = ops.top_k(ops.max(L.Reshape((64, 3))(L.Conv2D(3, 1, activation="sigmoid")(x)), -1), 5)
    boxes = L.Lambda(lambda pair: tf.gather(*pair, batch_dims=1), output_shape=(5, 4))([boxes, best])
    return trained(image, [scores, boxes]), [uniform(8, 8, 3)]


@case(trains=True)
def time_distributed_convolution():
    """A convolution and batch norm applied to each frame of a clip."""
    clip = L.Input((3, 6, 6, 2))
    x = clip
    for layer in (L.Conv2D(4, 3), L.BatchNormalization(), L.ReLU(), L.GlobalAveragePooling2D(), L.Dense(4)):
        x = L.TimeDistributed(layer)(x)
    return trained(clip, x), [normal(3, 6, 6, 2)]


@case(trains=True, wide=True)
def conv1d_classifier():
    """Conv1D, separable Conv1D and 1-D pooling, with batch norms."""
    signal = L.Input((32, 3))
    x = L.MaxPooling1D()(L.ReLU()(L.BatchNormalization()(L.Conv1D(8, 5)(signal))))
    x = L.AveragePooling1D(2)(L.ReLU()(L.BatchNormalization()(L.SeparableConv1D(8, 3)(x))))
    return trained(signal, L.Dense(4)(L.GlobalMaxPooling1D()(x))), [normal(32, 3)]


@case(trains=True, wide=True)
def dilated_causal_conv1d():
    """A temporal network of dilated causal convolutions with bypasses."""
    signal = L.Input((16, 4))
    x = L.Conv1D(8, 1)(signal)
    for rate in (2, 4):
        y = L.BatchNormalization()(L.Conv1D(8, 3, padding="causal", dilation_rate=rate)(x))
        x = x + L.SpatialDropout1D(0.1)(L.ReLU()(y))
    return trained(signal, L.Dense(3)(x[:, -1])), [normal(16, 4)]


@case()
def bidirectional_lstm():
    """A bidirectional LSTM in a loop."""
    signal = L.Input((4, 3))
    return trained(signal, L.Dense(3)(L.Bidirectional(L.LSTM(4))(signal))), [normal(4, 3)]


@case()
def streaming_gru():
    """One step of a GRU whose state is an input and an output."""
    frame, state = L.Input((1, 6), name="frame"), L.Input((8,), name="state")
    x, after = L.GRU(8, unroll=True, return_state=True)(frame, initial_state=state)
    return trained([frame, state], [L.Dense(3)(x), after]), [normal(1, 6), uniform(8, low=-1)]


@case()
def masked_embedding_gru():
    """Padded tokens through a masking embedding and an unrolled GRU."""
    tokens = L.Input((4,), dtype="int32")
    x = L.GRU(6, unroll=True)(L.Embedding(50, 8, mask_zero=True)(tokens))
    return trained(tokens, L.Dense(3)(x)), [token_ids(4, padded=True)]


@case(trains=True)
def transformer_encoder():
    """Self-attention, layer norms and a GELU block."""
    sequence = L.Input((6, 8))
    x = L.LayerNormalization()(sequence + L.MultiHeadAttention(2, 4)(sequence, sequence))
    x = L.LayerNormalization()(x + L.Dense(8)(L.Dense(16, activation="gelu")(x)))
    return trained(sequence, L.Dense(3)(L.GlobalAveragePooling1D()(x))), [normal(6, 8)]


@case(db=25, converts=False)
def causal_attention():
    """Self-attention with Keras' own causal mask."""
    sequence = L.Input((6, 8))
    return trained(sequence, L.MultiHeadAttention(2, 4)(sequence, sequence, use_causal_mask=True)), [normal(6, 8)]


@case(trains=True)
def embedding_average():
    """A text classifier that averages embeddings."""
    tokens = L.Input((8,), dtype="int32")
    x = L.GlobalAveragePooling1D()(L.Embedding(50, 16)(tokens))
    return trained(tokens, L.Dense(3)(L.Dense(8, activation="relu")(x))), [token_ids(8)]


@case(floats=True, db=30)
def embedding_of_float_tokens():
    """An embedding behind Keras' default float32 input, with 1,000 words."""
    tokens = L.Input((8,))
    x = L.Flatten()(L.Embedding(1000, 4)(tokens))
    return trained(tokens, L.Dense(3)(x)), [token_ids(8, 1000).astype("float32")]


@case(floats=True)
def masked_embedding_average():
    """An average of embeddings that leaves the padding out."""
    tokens = L.Input((8,), dtype="int32")
    x = L.GlobalAveragePooling1D()(L.Embedding(50, 16, mask_zero=True)(tokens))
    return trained(tokens, L.Dense(3)(x)), [token_ids(8, padded=True)]


@case()
def rescaling_and_normalization():
    """Pixels from 0 to 255 through Rescaling and Normalization."""
    image = L.Input((8, 8, 3))
    x = L.Normalization(mean=[0.48, 0.45, 0.4], variance=[0.05, 0.04, 0.06])(L.Rescaling(1 / 255)(image))
    return trained(image, block(x, activation="silu")), [uniform(8, 8, 3, high=255)]


@case()
def uint8_image_input():
    """A model that takes uint8 pixels and rescales them itself."""
    image = L.Input((8, 8, 3), dtype="uint8")
    x = block(L.Rescaling(1 / 127.5, -1)(image))
    return trained(image, x), [uniform(8, 8, 3, high=255).astype("uint8")]


@case(trains=True)
def siamese_towers():
    """One nested tower on two inputs of different ranges."""
    tower = keras.Sequential([L.Conv2D(4, 3), L.BatchNormalization(), L.ReLU(), L.Flatten(), L.Dense(6)])
    left, right = L.Input((6, 6, 1), name="left"), L.Input((6, 6, 1), name="right")
    distance = ops.abs(tower(left) - tower(right))
    return trained([left, right], L.Dense(2)(distance)), [uniform(6, 6, 1), uniform(6, 6, 1, high=4)]


@case(trains=True, wide=True)
def nested_frozen_backbone():
    """A frozen backbone inside a model with a new head."""
    inner = L.Input((8, 8, 3))
    backbone = keras.Model(inner, block(block(inner), activation="relu6"))
    backbone.trainable = False
    image = L.Input((8, 8, 3))
    x = L.Dropout(0.2)(L.GlobalAveragePooling2D()(backbone(image, training=False)))
    return trained(image, L.Dense(4)(x)), [normal(8, 8, 3)]


@case(trains=True)
def inputs_not_in_alphabetical_order():
    """Two inputs of one shape and different ranges, declared in reverse alphabetical order."""
    speed, angle = L.Input((4,), name="speed"), L.Input((4,), name="angle")
    x = L.Dense(6)(speed * 0.01) + L.Dense(6)(angle)
    return trained([speed, angle], x), [uniform(4, high=100), uniform(4, low=-1)]


@case()
def joined_inputs():
    """Two inputs of different ranges that are concatenated at once."""
    first, second = L.Input((4,), name="first"), L.Input((3,), name="second")
    return trained([first, second], L.Dense(4)(L.Concatenate()([first, second]))), [
        uniform(4),
        uniform(3, low=-3, high=3),
    ]


@case()
def open_image_size():
    """A U-Net whose height and width are left open."""
    image = L.Input((None, None, 3))
    skip = block(image)
    x = block(L.MaxPooling2D()(skip))
    x = L.Concatenate()([L.UpSampling2D()(x), L.Conv2DTranspose(4, 2, strides=2)(x), skip])
    return trained(image, L.Conv2D(2, 1)(x)), [uniform(8, 8, 3)]


@case()
def bilinear_upsampling():
    """Bilinear upsampling between two convolutions."""
    image = L.Input((8, 8, 3))
    return trained(image, L.Conv2D(2, 1)(L.UpSampling2D(interpolation="bilinear")(block(image)))), [uniform(8, 8, 3)]


@case(wide=True)
def grouped_convolution():
    """A convolution in four groups, with a batch norm."""
    image = L.Input((6, 6, 8))
    return trained(image, L.Conv2D(4, 1)(block(image, 16, groups=4))), [normal(6, 6, 8)]


@case(trains=True, wide=True)
def transposed_convolution_with_batch_norm():
    """Transposed convolutions with a bias, a batch norm and an activation."""
    image = L.Input((4, 4, 6))
    x = L.ReLU()(L.BatchNormalization()(L.Conv2DTranspose(8, 4, strides=2, padding="same")(image)))
    return trained(image, L.Conv2DTranspose(3, 3, strides=2, activation="tanh")(x)), [normal(4, 4, 6)]


@case(trains=True)
def hard_swish_squeeze_excite():
    """A MobileNetV3 block: hard swish, and a hard-sigmoid gate."""
    image = L.Input((8, 8, 3))
    x = block(image, activation="hard_swish")
    x = L.Activation("hard_swish")(L.BatchNormalization()(L.DepthwiseConv2D(3, padding="same")(x)))
    gate = L.Conv2D(4, 1, activation="relu")(L.GlobalAveragePooling2D(keepdims=True)(x))
    return trained(image, L.Conv2D(4, 1)(x * L.Conv2D(8, 1, activation="hard_sigmoid")(gate))), [normal(8, 8, 3)]


@case(tolerance=5e-3)
def mixed_float16():
    """A model that was trained with mixed precision."""
    image, half = L.Input((6, 6, 3)), {"dtype": "mixed_float16"}
    x = L.ReLU(**half)(L.BatchNormalization(**half)(L.Conv2D(8, 3, **half)(image)))
    x = L.Dense(16, **half)(L.Flatten(**half)(x))
    return trained(image, L.Dense(3, dtype="float32")(x)), [normal(6, 6, 3)]


@case()
def dead_convolution_channel():
    """A batch norm whose gamma has decayed to almost zero in a channel with a large beta."""
    image = L.Input((6, 6, 3))
    model = trained(image, block(image))
    scale(model.layers[2].gamma, 0, 1e-9)
    model.layers[2].beta.assign(np.linspace(2, -0.3, 8))
    return model, [normal(6, 6, 3)]


@case()
def dead_dense_unit():
    """A dense unit whose weights have decayed to almost zero, with a large bias."""
    features = L.Input((16,))
    model = trained(features, L.Dense(8)(features))
    scale(model.layers[1].kernel, 0, 1e-9)
    model.layers[1].bias.assign(np.linspace(2, -0.3, 8))
    return model, [normal(16)]


@case(scarce=6)
def dead_relu_branch():
    """A ReLU that never fires, before a layer with a bias."""
    features = L.Input((8,))
    dead = L.Dense(8, activation="relu", name="dead")
    model = trained(features, L.Dense(4, name="after")(dead(features)) + L.Dense(4)(features))
    dead.bias.assign(np.full(8, -50.0))
    model.get_layer("after").bias.assign([3, -2, 1, 0.5])
    return model, [normal(8)]


@case()
def unit_length_embedding():
    """A face embedding scaled to unit length by tf.math.l2_normalize."""
    features = L.Input((16,))
    return trained(features, L.Lambda(lambda x: tf.math.l2_normalize(x, -1))(L.Dense(8)(features))), [
        normal(16) * uniform(1, low=0.2, high=4)
    ]


@case()
def cosine_similarity():
    """Two towers compared by a normalized Dot."""
    first, second = L.Input((8,), name="first"), L.Input((8,), name="second")
    similarity = L.Dot(-1, normalize=True)([L.Dense(8)(first), L.Dense(8)(second)])
    return trained([first, second], similarity), [normal(8), normal(8)]


@case(scarce=4)
def elu_classifier():
    """A dense network with ELU."""
    features = L.Input((8,))
    return trained(features, L.Dense(3)(L.Dense(8, activation="elu")(features))), [normal(8)]


@case(converts=False)
def mish_convolution():
    """A convolution with Mish, which is built on softplus."""
    image = L.Input((6, 6, 3))
    return trained(image, L.Conv2D(4, 1)(block(image, activation="mish"))), [normal(6, 6, 3)]


@case()
def group_normalization():
    """Group norm and instance norm after convolutions."""
    image = L.Input((6, 6, 3))
    x = L.ReLU()(L.GroupNormalization(2)(L.Conv2D(8, 3, padding="same")(image)))
    return trained(image, L.GroupNormalization(-1)(L.Conv2D(4, 3)(x))), [normal(6, 6, 3)]


@case(db=3, min_snr=25)
def layer_norm_of_uneven_rows():
    """A layer norm over rows whose magnitudes differ a hundredfold."""
    features = L.Input((16,))
    x = L.LayerNormalization(epsilon=1e-6)(L.Dense(16, use_bias=False)(features))
    return trained(features, L.Dense(4)(x)), [normal(16) * 10 ** uniform(1, low=-1)]


@case(floats=True)
def segmentation_with_argmax():
    """A segmenter that returns its probabilities and the argmax of a slice of them."""
    image = L.Input((6, 6, 3))
    scores = L.Conv2D(4, 1, activation="sigmoid")(block(image))
    return trained(image, [scores, ops.expand_dims(ops.argmax(scores[..., :2], -1), -1)]), [normal(6, 6, 3)]


@case(db=30, converts=False)
def padded_max_pooling():
    """Padding with a very low constant before max pooling, as converters from ONNX write it."""
    image = L.Input((6, 6, 3))
    pad = L.Lambda(lambda x: tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], constant_values=tf.float32.min))
    return trained(image, L.Conv2D(4, 1)(L.MaxPooling2D(3, 2)(pad(block(image))))), [normal(6, 6, 3)]


@case()
def dilated_convolution():
    """One dilated Conv2D with a bias."""
    image = L.Input((8, 8, 3))
    return trained(image, L.Conv2D(4, 3, dilation_rate=2, padding="same")(image)), [normal(8, 8, 3)]


@case()
def dilated_convolution_with_batch_norm():
    """One dilated Conv2D with a batch norm and a ReLU."""
    image = L.Input((8, 8, 3))
    return trained(image, block(image, dilation_rate=2)), [normal(8, 8, 3)]


@case()
def unrolled_simple_rnn():
    """A SimpleRNN of two steps, unrolled, that starts from zeros."""
    signal = L.Input((2, 3))
    return trained(signal, L.SimpleRNN(4, unroll=True)(signal)), [normal(2, 3)]


@case(trains=True, wide=True)
def unrolled_lstm():
    """An LSTM of two steps, unrolled, that starts from zeros."""
    signal = L.Input((2, 3))
    return trained(signal, L.LSTM(4, unroll=True)(signal)), [normal(2, 3)]


@case(trains=True, wide=True)
def dense_on_sequence():
    """One Dense with a bias on each step of a sequence."""
    sequence = L.Input((6, 8))
    return trained(sequence, L.Dense(8)(sequence)), [normal(6, 8)]


@case()
def self_attention():
    """One MultiHeadAttention."""
    sequence = L.Input((6, 8))
    return trained(sequence, L.MultiHeadAttention(2, 4)(sequence, sequence)), [normal(6, 8)]


@case(db=30)
def flip_then_join():
    """A layer's result reversed in time, then joined with a wider one."""
    signal = L.Input((4, 3))
    narrow, wide = L.Conv1D(4, 1, activation="tanh")(signal), L.Conv1D(4, 1)(signal)
    return trained(signal, L.Concatenate()([ops.flip(narrow, 1), wide])), [normal(4, 3)]


class ClassToken(L.Layer):
    def build(self, shape):
        self.token = self.add_weight(shape=(1, 1, shape[-1]), initializer=keras.initializers.RandomNormal(0, 0.5))

    def call(self, x):
        return ops.concatenate([ops.broadcast_to(self.token, (ops.shape(x)[0], 1, x.shape[-1])), x], 1)


@case()
def class_token():
    """A vision transformer's class token, broadcast over the batch and put before the patches."""
    image = L.Input((4, 4, 3))
    return trained(image, ClassToken()(L.Reshape((4, 8))(L.Conv2D(8, 2, strides=2)(image)))), [normal(4, 4, 3)]


@case(trains=True)
def looped_lstm():
    """Keras' default LSTM, which is a loop."""
    signal = L.Input((8, 3))
    return trained(signal, L.Dense(3)(L.LSTM(6)(signal))), [normal(8, 3)]


@case(tuned=25, guilty=("pointwise", "depthwise"))
def outlier_channels():
    """Two channels are 200 times the rest, and the next layer scales them back."""
    image = L.Input((8, 8, 3))
    x = L.ReLU()(L.BatchNormalization(name="pointwise_norm")(L.Conv2D(16, 1, name="pointwise")(block(image))))
    x = L.DepthwiseConv2D(3, activation="relu", name="depthwise")(x)
    model = trained(image, L.Dense(4, name="head")(L.Flatten()(block(x, size=1))))
    for channel in (0, 1):
        scale(model.get_layer("pointwise_norm").gamma, channel, 200)
        scale(model.get_layer("pointwise_norm").beta, channel, 200)
    kernel = model.get_layer("depthwise").kernel
    kernel.assign(kernel / np.float32([200, 200] + [1] * 14)[:, None])
    return model, [normal(8, 8, 3)]


@case(refused="unsupported_graph", modes=("weights", "observe"))
def stateful_lstm():
    """A stateful LSTM in a loop, whose result depends on earlier calls."""
    layer = L.LSTM(4, stateful=True)
    layer.build((1, 2, 3))
    module = tf.Module()
    module.weights = [each.value for each in (*layer.weights, *layer.states)]
    module.serve = tf.function(lambda signal: layer(signal), input_signature=[tf.TensorSpec((1, 2, 3))])
    return module, [normal(2, 3)]


@case(refused="no_outputs")
def module_without_signature():
    """A module saved with no serving signature: only its Saver is in the graph."""
    module = tf.Module()
    module.kernel = tf.Variable(np.ones((8, 8), "float32"))
    module.call = tf.function(lambda x: x @ module.kernel)
    module.call(tf.ones((1, 8)))
    return module, [normal(8)]
