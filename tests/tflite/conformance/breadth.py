"""Models with audio front ends, suppression, state, scatters, lookups and other ops beyond the usual layers."""

import numpy as np
import tensorflow as tf
from builders import (
    COUNT,
    Apply,
    anchors_and_scores,
    block,
    case,
    classify,
    normal,
    pictures,
    served,
    sounds,
    token_ids,
    trained,
    uniform,
)
from keras import layers as L
from keras import ops


@case(floats=True, db=15)
def stft_magnitude_classifier():
    """A keyword spotter that takes the waveform, with tf.signal.stft and its magnitude inside."""
    wave = L.Input((256,), batch_size=1)
    x = Apply(lambda x: tf.expand_dims(tf.abs(tf.signal.stft(x, 64, 32)), -1))(wave)
    return trained(wave, classify(block(x, 4))), [sounds()]


@case(floats=True, db=15)
def mel_spectrogram_layer():
    """Keras' MelSpectrogram layer before a Conv1D."""
    wave = L.Input((256,), batch_size=1)
    x = L.MelSpectrogram(fft_length=64, sequence_stride=32, num_mel_bins=8, sampling_rate=8000)(wave)
    return trained(wave, classify(L.Conv1D(4, 3, activation="relu")(x * 0.05))), [sounds()]


@case(floats=True, db=15)
def audio_ops_front_end():
    """The speech-commands front end, as the ops AudioSpectrogram and Mfcc."""

    def features(x):
        power = tf.raw_ops.AudioSpectrogram(input=tf.transpose(x), window_size=128, stride=64, magnitude_squared=True)
        return tf.raw_ops.Mfcc(
            spectrogram=power, sample_rate=8000, filterbank_channel_count=10, dct_coefficient_count=6
        )

    wave = L.Input((256,), batch_size=1)
    return trained(wave, classify(Apply(features)(wave))), [sounds()]


@case(floats=True)
def detector_with_suppression():
    """A detector that ends in non-max suppression, padded to four boxes."""

    def best(boxes, scores):
        kept, _ = tf.raw_ops.NonMaxSuppressionV4(
            boxes=boxes[0],
            scores=scores[0],
            max_output_size=4,
            iou_threshold=0.3,
            score_threshold=0.0,
            pad_to_max_output_size=True,
        )
        return tf.gather(scores, kept, axis=1)

    image = L.Input((8, 8, 3), batch_size=1)
    return trained(image, Apply(best)(*anchors_and_scores(image))), [uniform(8, 8, 3)]


@case(floats=True)
def detector_with_combined_suppression():
    """A detector that ends in tf.image.combined_non_max_suppression."""
    image = L.Input((8, 8, 3), batch_size=1)
    best = Apply(
        lambda boxes, scores: (
            tf.image.combined_non_max_suppression(boxes[:, :, None], scores[..., None], 4, 4, 0.3).nmsed_scores
        )
    )
    return trained(image, best(*anchors_and_scores(image))), [uniform(8, 8, 3)]


@case(floats=True, db=30)
def streaming_convolution_buffer():
    """A streaming wake-word convolution that keeps its last frames in a variable."""
    layer, past = L.Conv1D(4, 4, activation="relu"), tf.Variable(tf.zeros((1, 3, 5)))
    layer.build((1, 4, 5))

    def step(frame):
        window = tf.concat([past, frame], 1)
        past.assign(window[:, 1:])
        return layer(window)

    module = served(step, (1, 1, 5), layer)
    module.past = past
    return module, [normal(1, 5)]


@case()
def dynamic_crop():
    """A window cut from a signal at a given offset."""
    signal, start = (
        L.Input((12, 3), batch_size=1, name="signal"),
        L.Input((), batch_size=1, dtype="int32", name="start"),
    )
    x = Apply(lambda x, at: tf.reshape(x[:, at[0] : at[0] + 4], (1, 4, 4)))(L.Conv1D(4, 1)(signal), start)
    return trained([signal, start], classify(x)), [normal(12, 3), np.random.randint(0, 8, COUNT).astype("int32")]


@case(db=25)
def pillars_scatter():
    """Point features scattered onto a grid by scatter_nd, before a convolution."""
    points, cells = (
        L.Input((5, 3), batch_size=1, name="points"),
        L.Input((5, 1), batch_size=1, dtype="int32", name="cells"),
    )
    grid = Apply(lambda x, at: tf.reshape(tf.scatter_nd(at[0], x[0], (16, 4)), (1, 4, 4, 4)))(
        L.Dense(4, activation="relu")(points), cells
    )
    return trained([points, cells], L.Conv2D(2, 3)(grid)), [
        normal(5, 3),
        np.int32(np.argsort(uniform(16))[:, :5, None]),
    ]


@case(db=25)
def slice_assignment():
    """A box decoder that writes its centres back by tensor_scatter_nd_update at fixed places, as converters
    from PyTorch do."""
    image, places = L.Input((4, 4, 3), batch_size=1), [[0, row, column] for row in range(16) for column in range(2)]
    x = L.Reshape((16, 5))(L.Conv2D(5, 1)(block(image)))
    return trained(
        image, Apply(lambda x: tf.tensor_scatter_nd_update(x, places, tf.reshape(tf.sigmoid(x[..., :2]) * 2, (-1,))))(x)
    ), [normal(4, 4, 3)]


@case(floats=True)
def message_passing():
    """A graph network that sums messages along given edges with unsorted_segment_sum."""
    nodes, edges = (
        L.Input((6, 4), batch_size=1, name="nodes"),
        L.Input((10, 2), batch_size=1, dtype="int32", name="edges"),
    )
    spread = Apply(
        lambda x, edges: tf.math.unsorted_segment_sum(tf.gather(x[0], edges[0, :, 0]), edges[0, :, 1], 6)[None]
    )
    x = spread(L.Dense(8, activation="relu")(nodes), edges)
    return trained([nodes, edges], L.Dense(3)(x)), [
        normal(6, 4),
        np.random.randint(0, 6, (COUNT, 10, 2)).astype("int32"),
    ]


@case(db=30)
def one_hot_category():
    """A category as one-hot, joined with numbers."""
    kind, numbers = L.Input((1,), dtype="int32", name="kind"), L.Input((4,), name="numbers")
    x = L.Concatenate()([L.Flatten()(L.CategoryEncoding(6, "one_hot")(kind)), numbers])
    return trained([kind, numbers], L.Dense(3)(L.Dense(8, activation="relu")(x))), [token_ids(1, 6), normal(4)]


@case(db=40)
def upscaler_with_uint8_result():
    """An upscaler that rounds its picture to uint8, and also returns its mean colour."""
    image = L.Input((6, 6, 3))
    x = Apply(lambda x: tf.nn.depth_to_space(x, 2))(L.Conv2D(12, 3, padding="same", activation="sigmoid")(image))
    return trained(image, [ops.cast(ops.round(x * 255), "uint8"), ops.mean(x, (1, 2))]), [pictures(6)]


@case()
def product_pooling():
    """A noisy-or over instances, by reduce_prod."""
    rows = L.Input((4, 6))
    return trained(rows, 1 - ops.prod(1 - 0.5 * L.Dense(3, activation="sigmoid")(rows), 1)), [normal(4, 6)]


@case(db=25)
def band_compression():
    """Mel bands compressed by a learned exponent for each band, as in PCEN."""
    bands = L.Input((6, 8))
    x = ops.power(bands, np.linspace(0.3, 0.8, 8, dtype="float32"))
    return trained(bands, L.Conv1D(4, 3)(x)), [uniform(6, 8, low=0.1, high=2)]


@case(floats=True)
def heading_by_atan2():
    """An angle from a predicted sine and cosine, by atan2."""
    features = L.Input((8,))
    x = L.Dense(2)(features)
    return trained(features, Apply(lambda x: tf.atan2(x[:, :1], tf.abs(x[:, 1:]) + 0.5))(x)), [normal(8)]


@case()
def joint_angles():
    """Angles between limbs by acos, before a dense layer."""
    limbs = L.Input((4, 3))

    def angles(x):
        x = tf.math.l2_normalize(x, -1)
        return tf.acos(tf.clip_by_value(tf.reduce_sum(x[:, 1:] * x[:, :-1], -1), -1, 1))

    return trained(limbs, L.Dense(3)(Apply(angles)(limbs))), [normal(4, 3)]


@case()
def integer_lookup_embedding():
    """Item numbers through IntegerLookup and an embedding."""
    items = L.Input((3,), dtype="int64")
    x = L.Embedding(11, 4)(L.IntegerLookup(vocabulary=list(range(3, 43, 4)))(items))
    return trained(items, classify(x)), [np.int64(token_ids(3, 12) * 4 - 1)]


@case()
def named_augmentation():
    """A classifier whose RandomRotation layer has a name of its own."""
    image = L.Input((8, 8, 3))
    x = L.RandomRotation(1e-6, name="turn")(image)
    return trained(image, classify(L.Conv2D(4, 3, activation="relu")(x))), [pictures()]


@case()
def reversed_by_length():
    """A backward recurrent layer that reverses each sequence by its own length."""
    signal, length = L.Input((5, 3), name="signal"), L.Input((), dtype="int32", name="length")
    x = Apply(lambda x, n: tf.reverse_sequence(x, n, seq_axis=1))(L.Dense(4)(signal), length)
    return trained([signal, length], L.GRU(4, unroll=True)(x)), [
        normal(5, 3),
        np.random.randint(2, 6, COUNT).astype("int32"),
    ]


@case(floats=True)
def region_crops():
    """A second stage that crops fixed regions of a feature map with crop_and_resize."""
    image = L.Input((8, 8, 3), batch_size=1)
    crop = Apply(
        lambda x: tf.reshape(
            tf.image.crop_and_resize(x, [[0, 0, 0.6, 0.6], [0.3, 0.2, 1, 0.9]], [0, 0], (3, 3)), (1, -1)
        )
    )
    return trained(image, L.Dense(3)(crop(block(image)))), [uniform(8, 8, 3)]
