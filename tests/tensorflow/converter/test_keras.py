"""Keras models as TensorFlow 2.19 traces them, with random weights, through to int8."""

import unittest

import keras
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from tests.conformance.judge.runtime import Model, close
from tests.support import int8

IMAGE = (32, 32, 3)


def transformer_block():
    x = keras.Input((8, 16))
    y = keras.layers.LayerNormalization()(x)
    h = x + keras.layers.MultiHeadAttention(2, 8, dropout=0.1)(y, y)
    y = keras.layers.Dense(32, activation="gelu")(keras.layers.LayerNormalization()(h))
    return keras.Model(x, h + keras.layers.Dropout(0.1)(keras.layers.Dense(16)(y)))


def application(make, **keywords):
    return lambda: make(input_shape=IMAGE, weights=None, classes=10, classifier_activation=None, **keywords)


def export(make, training):
    def build(training):
        keras.utils.set_random_seed(1)
        model = make()
        traced = tf2.function(lambda x: model(x, training=training), autograph=False)
        return traced(tf.placeholder(tf.float32, (4, *model.input_shape[1:]), name="input"))

    keras.utils.clear_session()
    return int8.export(build, training)


class Keras(unittest.TestCase):
    def check(self, make, layers):
        training, final = export(make, True), export(make, False)
        original = Model(final)
        data, report = int8.rewrite(final, mode="eval")
        self.assertEqual(report["summary"]["layers_quantized"], layers)
        close("without quantizers", Model(data, original.values(), quantizers=False).run(), original.run(), 1e-3)
        outcome = int8.convert(training, final, original.values())
        self.assertEqual(outcome.float_tensors, [])
        self.assertTrue(outcome.report["summary"]["fully_quantized"], outcome.report["skipped"])
        self.assertLess(outcome.error, 0.08)

    def test_mobilenet_v3(self):
        self.check(application(keras.applications.MobileNetV3Small), 54)

    def test_efficientnet_b0(self):
        self.check(application(keras.applications.EfficientNetB0), 82)

    def test_resnet_50(self):
        self.check(application(keras.applications.ResNet50), 54)

    def test_transformer_block(self):
        self.check(transformer_block, 8)
