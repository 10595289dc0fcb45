"""Keras models, exported as SavedModels, through observe, convert and weights."""

import contextlib
import io

import keras
import numpy as np
from keras import layers

from tests.support.trained import TrainedCase, distance, normal, randomize, run_lite, run_saved_model, take_ranges


def chain(shape, *steps, dtype="float32"):
    y = x = keras.Input(shape, name="x", dtype=dtype)
    for step in steps:
        y = step(y)
    return keras.Model(x, y)


def samples_of(*shape):
    return [{"x": normal(1, *shape, seed=seed)} for seed in range(4)]


class Keras(TrainedCase):
    def export(self, model):
        with contextlib.redirect_stdout(io.StringIO()):
            model.export(str(self.folder / "model"))
        return self.folder / "model"

    def check(self, model, samples):
        randomize(model.weights)
        folder = self.export(model)
        return self.check_modes(folder, samples, run_saved_model(folder, samples))

    def test_nested_convolutions_become_int8(self):
        inner = chain((12, 12, 3), layers.Conv2D(16, 3, use_bias=False), layers.BatchNormalization(), layers.ReLU(6.0))
        model = chain(
            (12, 12, 3),
            inner,
            layers.DepthwiseConv2D(3, depth_multiplier=2),
            layers.BatchNormalization(),
            layers.Conv2D(16, 3, dilation_rate=2, activation="relu"),
            layers.Conv2DTranspose(16, 3, strides=2),
            layers.BatchNormalization(),
            layers.Dropout(0.3),
            layers.GlobalAveragePooling2D(),
            layers.Dense(10, "softmax"),
        )
        converted = self.check(model, samples_of(12, 12, 3))
        self.check_int8(converted, samples_of(12, 12, 3))
        self.assertEqual(converted.report["summary"]["batch_norms_folded"], 3)
        self.assertTrue(all(35 < match["snr_db"] < 65 for match in converted.report["matches"]))

        signature = converted.report["signature"]
        self.assertEqual((signature["name"], signature["tags"]), ("serving_default", ["serve"]))
        self.assertEqual(
            signature["inputs"],
            {"x": {"tensor": "serving_default_x:0", "dtype": "float32", "shape": [None, 12, 12, 3]}},
        )
        self.assertEqual({key: each["shape"] for key, each in signature["outputs"].items()}, {"output_0": [None, 10]})

    def test_a_recurrent_layer_is_quantized_inside_its_loop(self):
        model = chain((6,), layers.Embedding(100, 32, mask_zero=True), layers.LSTM(32), layers.Dense(4), dtype="int32")
        converted = self.check(model, [{"x": np.int32([[seed + 1, 7, 99, 30, 0, 0]])} for seed in range(4)])
        self.assertEqual(sum("/while/" in match["layer"] for match in converted.report["matches"]), 2)
        self.assertFalse(converted.report["summary"]["fully_quantized"])

    def test_mobilenet_v2_becomes_int8(self):
        keras.utils.set_random_seed(0)
        model = keras.applications.MobileNetV2((32, 32, 3), 0.35, weights=None, classes=10, classifier_activation=None)
        randomize(model.weights)
        folder = self.export(model)
        samples = [{model.input.name: sample["x"]} for sample in samples_of(32, 32, 3)]
        want = [model(sample[model.input.name]).numpy() for sample in samples]

        results = self.rewrite(folder, "observe").run(samples)
        converted = self.rewrite(folder, "convert", take_ranges(results), strict="true")
        self.assert_close(results, want, 1e-4)
        summary = converted.report["summary"]
        self.assertEqual((summary["layers_quantized"], summary["batch_norms_folded"]), (53, 52))
        values, floats = run_lite(converted, samples)
        self.assertEqual(floats, [])
        self.assertLess(distance(values, want), 0.05)
