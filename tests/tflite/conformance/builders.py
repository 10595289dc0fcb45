"""What the cases are built from."""

import keras
import numpy as np
from keras import layers as L

COUNT = 256  # The first half calibrates, and the second judges.
CASES = {}


def case(**demands):
    """Registers a builder. docs/development.md lists the demands."""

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
