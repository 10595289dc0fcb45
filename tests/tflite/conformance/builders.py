"""What the cases are built from."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L

COUNT = 256  # The first half calibrates, and the second judges.
CASES = {}


def case(**demands):
    """Registers a builder. suites.py says what each suite checks, and these are their demands:

    refused          the code with which the frozen modes refuse the model
    modes            those that refuse it, if not all do
    converts=False   by way of the stock converter, it may stay float
    convert_refuses  the code of a right refusal on that way
    floats, warns    the file may keep float tensors; it must come with a warning
    db, margin       the least dB; how far it may fall under the stock converter's figure in stock.json
    tolerance        of quantd's float kernels against TensorFlow's, as a share of the outputs' size
    tuned, narrow    the dB to reach with 8-bit and with 4-bit weights
    scarce           the dB that tuning must gain from eight samples
    honest           a min_snr that must hold on new samples
    guilty, min_snr  names of the layer that the report must blame; a ratio that the search must reach
    task, may_refuse a function that scores the file's task; the code of a right refusal
    wide, trains     16-bit activations work; quantd.prepare fits
    micro_lacks      an operator for which device=micro is refused
    most_bytes, most_arena, npu    limits for Micro; Vela leaves nothing on the CPU
    """

    def register(build):
        CASES[build.__name__] = build, demands
        return build

    return register


def normal(*shape):
    return np.random.normal(size=(COUNT, *shape)).astype("float32")


def uniform(*shape, low=0.0, high=1.0):
    return np.random.uniform(low, high, (COUNT, *shape)).astype("float32")


def token_ids(length, size=50, padded=False):
    tokens = np.random.randint(1, size, (COUNT, length))
    if padded:
        tokens *= np.arange(length) < np.random.randint(2, length + 1, (COUNT, 1))
    return tokens.astype("int32")


def trained(inputs, outputs):
    """A model whose biases and batch-norm statistics look trained."""
    model = keras.Model(inputs, outputs)
    spans = {"gamma": (0.5, 1.5), "moving_variance": (0.3, 2), "alpha": (0.05, 0.4), "embeddings": (-1, 1)}
    spans.update(dict.fromkeys(("beta", "bias", "moving_mean"), (-0.3, 0.3)))
    for weight in model.weights:
        if weight.name in spans:
            weight.assign(np.random.uniform(*spans[weight.name], weight.shape))
    return model


def block(x, filters=8, size=3, activation="relu", **options):
    x = L.Conv2D(filters, size, padding="same", use_bias=False, **options)(x)
    return L.Activation(activation)(L.BatchNormalization()(x))


def scale(weight, channel, factor):
    value = weight.numpy()
    value[..., channel] *= factor
    weight.assign(value)


class Apply(L.Layer):
    """A function of TensorFlow tensors as a layer."""

    def __init__(self, function, **options):
        super().__init__(**options)
        self.function = function

    def call(self, *tensors):
        return self.function(*tensors)


def sounds(length=256):
    """Two tones of random pitch and loudness, over noise."""
    tones = uniform(2, 1, low=0.05, high=0.45) * np.sin(
        uniform(2, 1, low=0.1, high=2.5) * np.arange(length) + uniform(2, 1, high=6)
    )
    return np.float32(tones.sum(1) + 0.03 * normal(length))


def pictures(size=8, channels=3):
    """Smooth images from 0 to 1."""
    return tf.image.resize(uniform(3, 3, channels), (size, size)).numpy()


def classify(x, classes=3):
    return L.Dense(classes)(L.Flatten()(x))


def served(function, shape, *layers, dtype="float32", **options):
    """A module whose one signature is the function."""
    module = tf.Module()
    module.weights = [each.value for layer in layers for each in layer.variables]
    module.serve = tf.function(function, input_signature=[tf.TensorSpec(shape, dtype)], **options)
    return module


def anchors_and_scores(image):
    """Sixteen boxes around a grid, and a score for each."""
    x = block(image, strides=2)
    centres = np.float32([[row, column] * 2 for row in range(4) for column in range(4)]) / 4 + np.float32(
        [-0.1, -0.1, 0.35, 0.35]
    )
    boxes = L.Reshape((16, 4))(L.Conv2D(4, 1, activation="tanh")(x)) * 0.1 + centres
    return boxes, L.Reshape((16,))(L.Conv2D(1, 1, activation="sigmoid")(x))
