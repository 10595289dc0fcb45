"""TensorFlow's graphs with their channels first: the results are right, and no transpose is left inside."""

import unittest

import numpy as np
import tensorflow.compat.v1 as tf

from tests.tflite.files import BUILT_IN, Interpreters, error_of
from tests.tflite.graphs import make_trial


def conv(g, x, channels, size=3):
    """As Keras writes it for a CPU. The importer makes the same of data_format=NCHW."""
    weights = g.weights(size, size, x.shape[1], channels)
    y = tf.transpose(tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), weights, 1, "SAME"), [0, 3, 1, 2])
    return tf.nn.relu(y + g.weights(channels, 1, 1) / 4)


def shuffle_unit(g, x):
    kept, changed = tf.split(x, 2, axis=1)
    n, c, h, w = x.shape
    joined = tf.reshape(tf.concat([kept, conv(g, changed, c // 2)], 1), [n, 2, c // 2, h, w])
    return tf.reshape(tf.transpose(joined, [0, 2, 1, 3, 4]), x.shape)


def network(channels):
    def build(g):
        image = g.reals([1, channels, 6, 5])
        x = conv(g, tf.pad(image * 0.5 - g.weights(channels, 1, 1), [[0, 0], [0, 0], [1, 0], [0, 2]]), 12)
        x *= tf.sigmoid(conv(g, tf.reduce_mean(x, [2, 3], keepdims=True), 12, 1))
        x = conv(g, shuffle_unit(g, shuffle_unit(g, x)), 8)[:, :, 1:]
        scores = tf.matmul(tf.reshape(x, [1, -1]), g.weights(8 * 6 * 7, 3))
        return [conv(g, x, channels), scores + tf.matmul(tf.reduce_max(x, [2, 3]), g.weights(8, 3))]

    return build


def shapes(report):
    return {end["name"]: end["shape"] for side in ("inputs", "outputs") for end in report["tflite"][side]}


class ChannelsFirst(unittest.TestCase):
    def test_only_the_ends_are_transposed(self):
        with make_trial(network(3), 0) as trial:
            trial.check_executor()
            self.assertEqual(trial.check_file()[0]["tflite"]["operators"]["TRANSPOSE"], 2)

    def test_channels_last_moves_the_ends_and_not_the_samples(self):
        for channels in (3, 1):
            with self.subTest(channels), make_trial(network(channels), 0) as trial:
                data, report = trial.rewrite(channels_last=True, validation=trial.samples_path)
                self.assertNotIn("TRANSPOSE", report["tflite"]["operators"])
                self.assertEqual(shapes(report), {"x0": [1, 6, 5, channels], "y0": [1, 6, 7, channels], "y1": [1, 3]})
                got = Interpreters.run(data, BUILT_IN, {"x0": np.moveaxis(trial.samples["x0"], 2, -1)}).outputs
                error = error_of(got["y0"], np.moveaxis(trial.want["y0"], 2, -1))
                self.assertLess(max(error, error_of(got["y1"], trial.want["y1"])), 0.05)
                self.assertAlmostEqual(report["accuracy"]["outputs"][0]["snr_db"], -20 * np.log10(error), delta=3)

    def test_channels_last_leaves_other_ends_alone(self):
        def build(g):
            image, steps = g.reals([1, 6, 5, 3]), g.reals([1, 4, 7])
            mixed = tf.matmul(tf.transpose(steps, [0, 2, 1]), g.weights(4, 2))
            return [tf.nn.conv2d(image, g.weights(3, 3, 3, 1), 1, "SAME"), mixed]

        with make_trial(build, 0) as trial:
            self.assertEqual(trial.rewrite(channels_last=True)[0], trial.rewrite()[0])
