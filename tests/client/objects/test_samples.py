"""The files that the client makes of each form of samples."""

import io
import tempfile
import unittest
from unittest import mock

import keras
import numpy as np
import tensorflow as tf
from quantd import _samples, _tensorflow
from tensorflow.python.eager.context import eager_mode

X, Y = np.arange(30, dtype="float32").reshape(10, 3), -np.arange(30, dtype="float32").reshape(10, 3)
LABELS = np.arange(10)


class Difference(keras.Model):
    def call(self, pair):
        return pair["speed"] - pair["angle"] if isinstance(pair, dict) else pair[0] - pair[1]


def sent(samples, model=None):
    arrays, _ = _samples.gather(samples, _tensorflow.keras_inputs(model))
    loaded = np.load(io.BytesIO(_samples.encode(arrays)))
    return loaded if isinstance(loaded, np.ndarray) else dict(loaded)


class Samples(unittest.TestCase):
    def setUp(self):
        self.enterContext(eager_mode())

    def test_every_form_gives_one_array_for_one_input(self):
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
        dataset = tf.data.Dataset.from_tensor_slices((X, LABELS))

        def reusing_a_buffer():
            buffer = np.empty((1, 3), "float32")
            for row in X:
                buffer[:] = row
                yield [buffer]

        forms = [X, [X], list(X), X.tolist(), tf.constant(X), dataset, dataset.batch(4), reusing_a_buffer, iter(X)]
        forms += [[X[:5], X[5:]], [X[:2], X[2:7], X[7:]], (X, Y), (X, LABELS, LABELS)]
        for number, samples in enumerate(forms):
            with self.subTest(number):
                np.testing.assert_array_equal(sent(samples, model), np.float32(X))

    def test_arrays_reach_the_inputs_that_the_keras_model_gives_them_to(self):
        speed, angle = keras.Input((3,), name="speed"), keras.Input((3,), name="angle")
        by_list, by_dict = Difference(), Difference()
        by_list([X, Y])
        by_dict({"speed": X, "angle": Y})
        pairs = tf.data.Dataset.from_tensor_slices(((X, Y), LABELS)).batch(4)
        lists = [[X, Y], (X, Y), ([X, Y], LABELS), pairs, lambda: ([x[None], y[None]] for x, y in zip(X, Y))]
        dicts = [{"angle": Y, "speed": X}, tf.data.Dataset.from_tensor_slices({"speed": X, "angle": Y})]
        functional = keras.Model([speed, angle], speed - angle)
        for model, forms in ((functional, lists + dicts), (by_list, lists), (by_dict, dicts)):
            folder = self.enterContext(tempfile.TemporaryDirectory())
            model.export(folder, verbose=False)
            loaded = tf.saved_model.load(folder)
            for samples in forms:
                got = loaded.signatures["serving_default"](**sent(samples, model))["output_0"]
                np.testing.assert_array_equal(got, X - Y)

    def test_without_a_keras_model_a_list_is_numbered(self):
        np.testing.assert_equal(sent([X, LABELS]), {"arr_0": X, "arr_1": LABELS})
        np.testing.assert_equal(sent({"file": X, "a/b:0": Y}), {"file": X, "a/b:0": Y})

    def test_without_a_keras_model_a_dataset_says_whether_it_is_batched(self):
        dataset = tf.data.Dataset.from_tensor_slices(X)
        for samples in (dataset, dataset.batch(5), dataset.batch(4)):
            np.testing.assert_array_equal(sent(samples), X)

    def test_sequences_of_different_lengths_are_not_joined_into_one(self):
        model = keras.Sequential([keras.Input((None, 3)), keras.layers.Dense(2)])
        sequences = [X[:4], X[:7], X[:5]]
        dataset = tf.data.Dataset.from_generator(lambda: sequences, output_signature=tf.TensorSpec((None, 3)))
        for arguments in ([sequences], [sequences, model], [dataset, model]):
            self.assertRaisesRegex(ValueError, "pad or cut", sent, *arguments)

    def test_says_what_is_wrong_with_samples(self):
        self.enterContext(mock.patch.object(_samples, "_MOST_BYTES", 1 << 20))
        for kind, message, samples in [
            (ValueError, "no samples", []),
            (ValueError, "repeats for ever", tf.data.Dataset.from_tensor_slices(X).repeat()),
            (ValueError, "take a few hundred", (X for _ in iter(int, 1))),
            (ValueError, "arrays of numbers", np.array(["a"])),
            (ValueError, r"one shape, but there are \(10, 2\) and \(10, 3\)", iter([X, X[:, :2]])),
            (ValueError, "sample 2 has the arrays", iter([{"a": X}, {"b": X}])),
            (TypeError, "not object", object()),
        ]:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                sent(samples)
