"""What the simplifications make of a model. test_ops.py and test_random.py check that each pass keeps its results."""

import re
import unittest

import keras
import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from tests.tflite.graphs import make_trial
from tests.tflite.op_cases import OTHER_NORMS

relu = tf.nn.relu


def simplified(build):
    """The IR as text, before it is legalized."""
    with make_trial(build, 0) as trial:
        return next(text for stage, text, _ in trial.run_passes() if stage == "qp_fuse_clamp")


def ops_of(function):
    """The ops of a function of one tensor, without their types."""
    text = simplified(lambda g: function(g.reals([2, 3], -8, 8)))
    return re.findall(r"^%\d+ = (\w+\(.*\))", text, re.MULTILINE)


class Simplify(unittest.TestCase):
    def test_activations_are_recognised_however_they_are_written(self):
        slopes = np.float32([0.1, -0.2, 1.5])
        forms = {
            "clamp(%0) clamp(0, inf)": (
                lambda x: tf.where(x > 0, x, 0 * x),
                lambda x: x * tf.cast(x >= 0, tf.float32),
                lambda x: (x + tf.abs(x)) / 2,
                lambda x: tf.clip_by_value(x, 0, np.inf),
            ),
            "clamp(%0) clamp(0, 6)": (lambda x: tf.minimum(relu(x), 6), lambda x: relu(x) - relu(x - 6)),
            "clamp(%0) clamp(-1, 1)": (lambda x: tf.clip_by_value(x, -1, 1),),
            "leaky_relu(%0, 0.2)": (lambda x: tf.maximum(0.2 * x, x), lambda x: 0.6 * x + 0.4 * tf.abs(x)),
            "prelu(%0, const [3])": (
                lambda x: relu(x) - slopes * relu(-x),
                lambda x: relu(x) + slopes * (x - tf.abs(x)) * 0.5,
            ),
            "hard_swish(%0)": (
                lambda x: x * (tf.nn.relu6(x + 3) / 6),
                lambda x: x * tf.nn.relu6(x + 3) * 0.16667,
                lambda x: x * tf.clip_by_value(x / 6 + 0.5, 0, 1),
            ),
            "gelu(%0)": (tf2.nn.gelu, lambda x: x * 0.5 * (1 + tf.erf(x / np.sqrt(2)))),
            "gelu_by_tanh(%0)": (
                lambda x: tf2.nn.gelu(x, approximate=True),
                lambda x: 0.5 * x * (1 + tf.tanh(x * 0.7978845608 * (1 + 0.044715 * x * x))),
            ),
            "logistic(%0)": (lambda x: 1 / (1 + tf.exp(-x)), lambda x: 0.5 * tf.tanh(x / 2) + 0.5),
            "tanh(%0)": (lambda x: 2 * tf.sigmoid(2 * x) - 1,),
        }
        for op, functions in forms.items():
            for i, function in enumerate(functions):
                with self.subTest(op, form=i):
                    self.assertEqual(ops_of(function), [op])

    def test_guards_against_nan_and_infinity_stay(self):
        for test in (tf.is_nan, tf.is_inf, lambda x: ~(x < np.inf), lambda x: ~(x <= x)):
            self.assertRegex(ops_of(lambda x, test=test: tf.where(test(x), tf.zeros_like(x), x))[-1], "^select")

    def test_keras_guard_against_negative_zero_goes(self):
        self.assertEqual(ops_of(lambda x: keras.ops.argmax(x, -1)), ["arg_max(%0)"])

    def test_a_norm_is_one_op_if_a_factor_gives_it_the_kernels_epsilon(self):
        self.assertEqual(ops_of(lambda x: tf.math.l2_normalize(x, -1)), ["l2_normalize(%0)"])
        for norm, gain in zip(OTHER_NORMS, ("1e+06", "1e+06", "10")):
            self.assertEqual(ops_of(norm), [f"mul(%0, {gain})", "l2_normalize(%1)"])

    def test_an_op_keeps_all_its_results_while_one_is_read(self):
        text = simplified(lambda g: tf.math.top_k(g.reals([2, 5]), 3).indices)
        self.assertIn("%1, %2 = top_k(%0) float32 [2x3], int32 [2x3]\noutput y0 = %2", text)

    def test_a_trained_layer_before_a_decision_still_takes_in_its_batch_norm(self):
        def build(g):
            y = tf.matmul(g.reals([2, 4]) / 255, g.weights(4, 3)) / g.weights(3) + g.weights(3)
            return tf.argmax(y, 1), tf.floor(relu(y) / 3)

        self.assertEqual(
            simplified(build).splitlines(),
            [
                "%0 = input float32 [2x4]",
                "%1 = matmul(%0, const [4x3], const [3]) float32 [2x3]",
                "%2 = arg_max(%1) int64 [2]",
                "%3 = clamp(%1) clamp(0, inf) float32 [2x3] exact",
                "%4 = div(%3, 3) float32 [2x3] exact",
                "%5 = floor(%4) float32 [2x3]",
                "output y0 = %2",
                "output y1 = %5",
            ],
        )
