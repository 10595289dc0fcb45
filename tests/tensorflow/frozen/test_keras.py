"""Keras models, exported as SavedModels, through observe, convert and weights."""

import contextlib
import io
import json
import runpy
import subprocess

import keras
import numpy as np
from keras import layers

from tests.support.daemon import QUANTD, ROOT
from tests.support.docs import code_blocks
from tests.support.trained import Result, TrainedCase, normal, randomize, run_saved_model


def chain(shape, *steps, dtype="float32"):
    y = x = keras.Input(shape, name="x", dtype=dtype)
    for step in steps:
        y = step(y)
    return keras.Model(x, y)


def training(layer):
    return lambda x: layer(x, training=True)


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

    def check_inference(self, *steps):
        """The frozen modes compute what the model does with training=False, whatever its export does."""
        model, samples = chain((8, 8, 3), *steps), samples_of(8, 8, 3)
        randomize(model.weights)
        want = [model(sample["x"], training=False).numpy() for sample in samples]
        return self.check_modes(self.export(model), samples, want)

    def test_only_the_random_layers_of_a_block_are_removed(self):
        random = [layers.RandomFlip(name="a"), layers.RandomRotation(0.3, name="b"), layers.RandomHue(0.3, name="c")]
        block = keras.Sequential([layers.Rescaling(2.0, -1.0), *random], name="rand_augment")
        converted = self.check_inference(block, layers.Conv2D(4, 3), layers.BatchNormalization())
        self.check_int8(converted, samples_of(8, 8, 3))

    def test_a_batch_norm_behind_preprocessing_uses_its_moving_statistics(self):
        for layer in (layers.Resizing(6, 6, name="a"), layers.CenterCrop(6, 6, name="b")):
            with self.subTest(type(layer).__name__):
                converted = self.check_inference(layer, layers.Conv2D(4, 3), layers.BatchNormalization())
                self.assertIn("moving_statistics_used", converted.warnings())

    def test_a_batch_norm_called_for_training_keeps_the_statistics_of_its_batch(self):
        steps = (
            layers.UpSampling2D(interpolation="bilinear"),
            layers.Conv2D(4, 3),
            training(layers.BatchNormalization()),
        )
        self.assertIn("batch_statistics", self.check(chain((4, 4, 3), *steps), samples_of(4, 4, 3)).warnings())

    def test_a_file_cannot_normalize_one_sample_by_itself(self):
        folder = self.export(chain((4,), layers.Dense(3), training(layers.BatchNormalization())))
        np.save(self.folder / "x.npy", normal(16, 4))
        self.assertIn("a batch of one sample", self.refusal(folder, "tflite", samples=self.folder / "x.npy"))

    def test_random_numbers_that_stay_differ_from_run_to_run(self):
        stored = self.rewrite(self.export(chain((16, 16, 1), layers.RandomCrop(4, 4))), "weights")
        self.assertGreater(len({run["output_0"].tobytes() for run in stored.run(samples_of(16, 16, 1)[:1] * 8)}), 1)

    def follow(self, commands):
        for command in commands.replace("\\\n", "").splitlines():
            if command.startswith("python "):  # In this process, which has TensorFlow loaded.
                runpy.run_path(str(ROOT / "docs/examples/mobilenet" / command.split()[1]))
            else:
                subprocess.run(command.replace("quantd", QUANTD, 1), shell=True, check=True, capture_output=True)

    def test_the_how_to_takes_mobilenet_v2_to_int8(self):
        """All but its first command: this model is untrained, and its own answers are the labels."""
        images = keras.Input((32, 32, 1), name="images")
        model = keras.applications.MobileNetV2(input_tensor=images, alpha=0.35, weights=None, classes=10)
        randomize(model.weights)
        samples = normal(8, 32, 32, 1)
        want = model(samples).numpy()
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            model.export("mobilenet")
            np.save("samples.npy", samples)
            np.savez("test.npz", images=samples, labels=want.argmax(1))
            self.follow("".join(code_blocks("stock-converter.md", "sh")[1:]))
        self.assertIn("small: 100.00%\nmobilenet.tflite: 100.00%, 0 float tensors", printed.getvalue())

        converted = Result(self.folder / "converted.pb", json.loads((self.folder / "report.json").read_text()))
        summary = converted.report["summary"]
        self.assertEqual((summary["layers_quantized"], summary["batch_norms_folded"]), (53, 52))
        self.assert_close(converted.run([{"serving_default_images": sample[None]} for sample in samples]), want, 0.05)
