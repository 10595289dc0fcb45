"""What the tests of quantd.prepare share."""

import os
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import quantd
import tensorflow as tf
from tensorflow.python.eager.context import eager_mode

from tests.support.daemon import Daemon


def normal(*shape, seed=0):
    return np.float32(np.random.RandomState(seed).normal(size=shape))


def decibels(got, want):
    got, want = (np.concatenate([np.ravel(each) for each in keras.tree.flatten(side)]) for side in (got, want))
    return 10 * np.log10(np.sum(np.float64(want) ** 2) / (np.sum(np.float64(got - want) ** 2) + 1e-30))


def values(model, part=""):
    """The variables whose name has this part, as one vector."""
    return np.concatenate([np.ravel(each.numpy()) for each in model.weights if part in each.name])


def gradients(model, inputs):
    """Of a fixed loss in training, by each trainable weight."""
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.sin(model(inputs, training=True) + 1)) + sum(model.losses)
    found = tape.gradient(loss, [each.value for each in model.trainable_weights], unconnected_gradients="zero")
    return [tf.convert_to_tensor(each) for each in found]


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.daemon = cls.enterClassContext(Daemon())
        cls.enterClassContext(mock.patch.dict(os.environ, QUANTD_URL=cls.daemon.url))

    def setUp(self):
        self.enterContext(eager_mode())
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        keras.utils.set_random_seed(1)

    def prepare(self, model, samples=None, **options):
        """Keeps the text of its warnings in `self.warned`."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", quantd.QuantizationWarning)
            quantized = quantd.prepare(model, samples, **options)
        self.warned = "\n".join(str(each.message) for each in caught if each.category is quantd.QuantizationWarning)
        return quantized
