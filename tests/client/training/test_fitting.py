"""Training a model of quantd.prepare, saving it, and resuming."""

import subprocess
import sys
from unittest import mock

import keras
import numpy as np
import quantd
from keras import layers

from tests.client.training.prepared import Case, decibels, gradients, normal, values

IMAGES, TARGETS = normal(64, 5, 5, 2), normal(64, 3, seed=1)


def network():
    stack = [layers.Conv2D(4, 3, name="stem"), layers.BatchNormalization(), layers.ReLU(), layers.Dropout(0.3)]
    return keras.Sequential([layers.Input(IMAGES.shape[1:]), *stack, layers.Flatten(), layers.Dense(3, name="head")])


def recurrent():
    """Its layers get numbered names, and its graph has control edges between them."""
    branches = [keras.Sequential([layers.Dense(2), layers.BatchNormalization(), layers.Dropout(0.1)]) for _ in "abc"]
    signal = layers.Input((3, 2))
    return keras.Model(signal, layers.GRU(3)(layers.Concatenate()([branch(signal) for branch in branches])))


class Training(Case):
    def test_fit_learns_with_callbacks_and_leaves_the_float_model_alone(self):
        model = network()
        before = [each.numpy() for each in model.variables]
        quantized = self.prepare(model, IMAGES)
        self.assertEqual(self.warned, "")
        self.assertEqual(quantized.report["summary"]["batch_norms_folded"], 1)
        self.assertTrue(30 < decibels(quantized.predict(IMAGES, verbose=0), model(IMAGES)) < 60)

        quantized.compile(keras.optimizers.Adam(0.02), "mse")
        first = quantized.evaluate(IMAGES, TARGETS, verbose=0)
        callbacks = [
            keras.callbacks.ModelCheckpoint(self.folder / "best.keras", save_best_only=True),
            keras.callbacks.EarlyStopping(patience=9, restore_best_weights=True),
        ]
        quantized.fit(IMAGES, TARGETS, epochs=5, validation_data=(IMAGES, TARGETS), callbacks=callbacks, verbose=0)
        self.assertLess(quantized.evaluate(IMAGES, TARGETS, verbose=0), 0.7 * first)
        np.testing.assert_equal([each.numpy() for each in model.variables], before)

        loaded = quantd.load_model(self.folder / "best.keras")
        np.testing.assert_array_equal(loaded(IMAGES), quantized(IMAGES))
        self.assertEqual(loaded.report, quantized.report)

    def test_samples_may_be_a_file(self):
        model, path = network(), self.folder / "samples.npy"
        np.save(path, IMAGES)
        want = values(self.prepare(model, IMAGES))
        for samples in (path, path.read_bytes()):
            np.testing.assert_array_equal(values(self.prepare(model, samples)), want)

    def test_statistics_and_ranges_learn_only_in_training(self):
        quantized = self.prepare(network(), IMAGES)
        start = {part: values(quantized, part) for part in ("", "moving_mean", "input_quant_max", "act_quant_max")}
        np.testing.assert_array_equal(quantized(3 * IMAGES), quantized(3 * IMAGES, training=False))
        np.testing.assert_array_equal(values(quantized), start.pop(""))
        self.assertAlmostEqual(start["input_quant_max"][0], IMAGES.max(), 3)
        self.assertFalse(start["moving_mean"].any())

        one, another = (quantized(3 * IMAGES, training=True) for _ in range(2))
        self.assertLess(decibels(one, another), 10, "dropout draws a new mask in each step")
        for part, old in start.items():
            self.assertNotEqual(values(quantized, part)[0], old[0], part)

    def test_before_its_delay_it_trains_as_the_float_model_does(self):
        model = network()
        quantized = self.prepare(model, quant_delay=3)
        for step in (1, 2, 3):
            found = decibels(gradients(quantized, IMAGES), gradients(model, IMAGES))
            self.assertTrue(found > 80 if step < 3 else 10 < found < 60, (step, found))
        np.testing.assert_allclose(values(quantized, "moving"), values(model, "moving"), atol=1e-5)

    def test_batch_norm_stands_still_after_its_delay(self):
        quantized, seen = self.prepare(network(), freeze_bn_delay=3), []
        for _ in range(4):
            quantized(IMAGES, training=True)
            seen.append(tuple(values(quantized, "moving")))
        self.assertEqual([seen.index(each) for each in seen], [0, 1, 1, 1])

    def test_widths_and_exclusions_apply(self):
        def weight_bits(quantized):
            reports = (quantized.report, quantized.eval_report)
            return [each["bits"] for report in reports for each in report["quantizers"] if each["role"] == "weights"]

        model = network()
        narrow = self.prepare(model, IMAGES, weight_bits=4, precision="*head*:w8a8")
        self.assertEqual((weight_bits(narrow), self.warned), ([4, 8, 4, 8], ""))
        self.assertTrue(10 < decibels(narrow(IMAGES), model(IMAGES)) < 30)
        self.assertEqual(weight_bits(self.prepare(model, IMAGES, exclude="*head*")), [8, 8])
        self.assertRegex(self.warned, "head.* stays in float")
        self.assertRaises(quantd.NotFullyQuantizedError, quantd.prepare, model, exclude="*head*", strict=True)

    def test_training_resumes_in_a_process_whose_layers_have_other_numbers(self):
        signals, targets = normal(16, 3, 2), normal(16, 3)
        keras.utils.clear_session()
        for _ in range(8):  # Their names sort in another order from 10 on.
            layers.Dense(1), layers.BatchNormalization(), layers.Dropout(0.1), keras.Sequential()
        quantized = self.prepare(recurrent(), signals)
        quantized.compile("adam", "mse")
        quantized.train_on_batch(signals, targets)
        quantized.save_weights(self.folder / "saved.weights.h5")
        quantized.train_on_batch(signals, targets)
        script = (
            "import keras, numpy, quantd\n"
            "from tests.client.training.test_fitting import normal, recurrent, values\n"
            "quantized = quantd.prepare(recurrent())\n"
            "quantized.compile('adam', 'mse')\n"
            "quantized.optimizer.build(quantized.trainable_variables)\n"
            f"quantized.load_weights('{self.folder}/saved.weights.h5')\n"
            "quantized.train_on_batch(normal(16, 3, 2), normal(16, 3))\n"
            f"numpy.save('{self.folder}/resumed.npy', values(quantized))\n"
        )
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        np.testing.assert_allclose(np.load(self.folder / "resumed.npy"), values(quantized), rtol=1e-4, atol=1e-6)

    def test_says_at_once_what_it_cannot_take(self):
        model = network()
        lookup = keras.Sequential([layers.Input((2,), dtype="int64"), layers.IntegerLookup(vocabulary=[4, 5])])
        for kind, message, arguments in [
            (TypeError, "model of Keras 3, not builtins.str", ["model.keras"]),
            (ValueError, "call it once", [keras.Sequential([layers.Dense(1)])]),
            (ValueError, "lookup table", [lookup]),
            (ValueError, r"shape \(None, 5, 5, 2\), but its samples have \(64, 3\)", [model, TARGETS]),
            (ValueError, "already", [self.prepare(model)]),
            (ValueError, "stateful", [keras.Sequential([layers.GRU(2, stateful=True)])]),
            (ValueError, "NaN", [model, IMAGES * np.nan]),
            (
                ValueError,
                "takes int32 values",
                [keras.Sequential([layers.Input((3,), dtype="int32"), layers.Embedding(9, 2)]), TARGETS],
            ),
        ]:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                quantd.prepare(*arguments)
        with mock.patch("keras.backend.backend", return_value="jax"), self.assertRaisesRegex(ValueError, "on jax"):
            quantd.prepare(model)
