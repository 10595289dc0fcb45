"""Models on which one ratio for the whole output looks good while the task is lost. `faithful` judges them."""

import keras
import numpy as np
import tensorflow as tf
from builders import COUNT, Apply, case, normal, served, trained, uniform
from keras import layers as L
from keras import ops
from scores import agreement, explained, recall


def customers():
    """An income, an age and a ratio, as they stand in a table."""
    return np.float32(np.c_[np.random.lognormal(10.8, 0.6, COUNT), uniform(1, low=18, high=80), uniform(1)])


def dense(weights, bias=0.0, **options):
    weights = np.float32(weights)
    layer = L.Dense(weights.shape[1], **options)
    layer.build((None, len(weights)))
    layer.set_weights([weights, np.zeros(weights.shape[1]) + bias])
    return layer


def function(compute, *shape, dtype="float32"):
    source = L.Input(shape, dtype=dtype)
    return keras.Model(source, Apply(compute)(source))


@case(task=explained)
def price_from_raw_features():
    """Features of very different sizes, and a result with a large mean."""
    x, row = customers(), L.Input((3,))
    return keras.Model(row, dense([[5], [30], [30]], 1000)(L.Normalization(mean=x.mean(0), variance=x.var(0))(row))), [
        x
    ]


@case(task=agreement)
def label_from_raw_features():
    """The same features, and a class's index as the only output."""
    x, row = customers(), L.Input((3,))
    scores = dense([[0, 0], [-3, 3], [-3, 3]], activation="softmax")(
        L.Normalization(mean=x.mean(0), variance=x.var(0))(row)
    )
    return keras.Model(row, ops.argmax(scores, 1)), [x]


@case(task=explained)
def pixel_boxes_with_scores():
    """Boxes in pixels and a score from 0 to 1, in one output."""
    features = L.Input((8,))
    x = L.Dense(5, activation="sigmoid")(features)
    return trained(features, L.Concatenate()([x[:, :4] * 640, x[:, 4:]])), [normal(8)]


@case(task=recall)
def reconstruction_error():
    """An anomaly score. It is calibrated on normal data, and is there to pass every value seen in it."""
    window = L.Input((16,))
    score = ops.mean(ops.square(window - dense(np.full((16, 16), 1 / 16))(window)), 1, keepdims=True)
    x = uniform(1) + 0.05 * normal(16)
    x[COUNT * 3 // 4 :] = uniform(16)[COUNT * 3 // 4 :]
    return keras.Model(window, score), [x]


def clusters(labels):
    """A confident classifier of three clusters, and samples from the clusters with these labels."""
    centres, row = np.random.RandomState(0).normal(size=(3, 8)) * [[0.2], [2], [4]], L.Input((8,))
    hidden = dense(np.c_[np.eye(8), -np.eye(8)], activation="relu")(row)
    scores = dense(np.r_[centres.T, -centres.T], -np.sum(centres**2, 1) / 2, activation="softmax")(hidden)
    return keras.Model(row, scores), [np.float32(centres[labels] + np.random.normal(size=(len(labels), 8)))]


@case(task=agreement, may_refuse="invalid_samples")
def samples_of_one_class():
    """The first rows of a data set that is sorted by class."""
    return clusters(np.r_[np.full(COUNT // 2, 2), np.random.randint(0, 3, COUNT // 2)])


@case(task=agreement, honest=38)
def confident_classifier():
    """Nearly all of its error lies in the few samples that are close calls."""
    return clusters(np.random.randint(0, 3, 2000))


@case(task=explained, may_refuse="invalid_samples")
def state_of_zeros():
    """A streaming cell whose state is zero in every sample, and not in use."""
    frame, state, states = L.Input((4,), name="frame"), L.Input((16,), name="state"), uniform(16, low=-0.8, high=0.8)
    states[: COUNT // 2] = 0
    return trained([frame, state], L.GRUCell(16)(frame, [state])[0]), [normal(4), states]


@case(task=explained)
def rescaling_among_augmentations():
    """A block that is named like an augmentation, and also rescales."""
    image = L.Input((8, 8, 3))
    x = keras.Sequential([L.Rescaling(2.0, -1.0), L.RandomFlip()], name="rand_augment")(image)
    return trained(image, L.Dense(5)(L.Flatten()(L.Conv2D(4, 3, activation="relu")(x)))), [uniform(8, 8, 3)]


@case(task=explained, may_refuse="unsupported_graph")
def positions_from_a_counter():
    """An output that depends on how often the model has been called."""
    calls, head = tf.Variable(0.0), L.Dense(2)
    head.build((1, 4))
    module = served(lambda x: head(x + tf.sin(calls.assign_add(1.0) * np.float32([1, 0.5, 0.25, 0.1]))), (1, 4), head)
    module.calls = calls
    return module, [normal(4)]


@case(task=explained)
def log_of_sigmoid_with_epsilon():
    return function(lambda x: tf.math.log(tf.sigmoid(x) + 1e-6), 8), [normal(8) * 15]


@case(task=explained)
def band_set_to_zero():
    """A function that differs from the identity in one narrow band."""
    return function(lambda x: tf.where((x / 255 > 0.41) & (x / 255 < 0.52), 0.0, x), 64), [
        np.round(uniform(64, high=255))
    ]


@case(task=explained)
def unit_length_with_large_epsilon():
    return function(lambda x: tf.math.l2_normalize(x, -1, epsilon=1e-4), 16), [normal(16) * 1e-3]


@case(task=explained)
def pool_of_sixteen_bit_audio():
    """A large factor that is no mask, before a max pool."""
    return function(lambda x: tf.nn.max_pool2d(x * 32768, 2, 2, "VALID"), 4, 4, 2), [uniform(4, 4, 2)]


@case(task=explained)
def row_from_a_quotient():
    """Identifiers divided in float, whose floor picks a row. Half of them are exact multiples."""
    table = np.float32(np.random.normal(size=(24, 4)))
    ids = np.random.randint(0, 24, (COUNT, 1)) * 41 + np.random.randint(0, 2, (COUNT, 1)) * 40
    return function(
        lambda x: tf.gather(table, tf.cast(tf.floor(tf.cast(x, "float32") / 41), "int32")), 1, dtype="int32"
    ), [np.int32(ids)]
