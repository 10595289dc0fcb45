"""Random graphs through mode=tflite: each file runs under all three kernel sets, and is what its report says.

QUANTD_ROUNDS=20 draws twenty times as many.
"""

import os
import unittest

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from tests.tflite.graphs import Builder, make_trial
from tests.tflite.op_cases import strided

GRAPHS = 40 * int(os.environ.get("QUANTD_ROUNDS", "1"))
FUNCTIONS = [
    *(tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.elu, tf.nn.softsign, tf2.nn.gelu, tf.nn.softmax),
    *(tf.sigmoid, tf.tanh, tf.abs, tf.negative, tf.nn.log_softmax),
    lambda x: x * tf.nn.relu6(x + 3) / 6,
    lambda x: tf.clip_by_value(x, -1, 1),
    lambda x: tf.math.l2_normalize(x, -1),
]


def as_image(x):
    sizes = [1, 1, 1, 1, *x.shape]
    return tf.reshape(x, [-1, *sizes[-3:]])


def layer(g, x, _):
    image, channels, outputs = as_image(x), x.shape[-1], g.between(1, 6)
    window, stride = g.sizes(2, 1, 3), g.between(1, 2)
    larger = [image.shape[0], stride * image.shape[1], stride * image.shape[2], outputs]
    y = g.choice(
        lambda: tf.tensordot(x, g.weights(channels, outputs), 1),
        lambda: tf.nn.conv2d(image, g.weights(*window, channels, outputs), stride, "SAME"),
        lambda: tf.nn.depthwise_conv2d(image, g.weights(*window, channels, 1), [1, stride, stride, 1], "SAME"),
        lambda: tf.nn.conv2d_transpose(image, g.weights(*window, outputs, channels), larger, stride),
    )()
    return y + g.weights(y.shape[-1]) if g.flag() else y


def function(g, x, _):
    return g.choice(*FUNCTIONS)(x)


def arithmetic(g, x, earlier):
    partners = [y for y in earlier if y.shape == x.shape and y is not x]
    constant = np.float32(g.random.normal(size=g.narrower(x.shape)))
    other = g.choice(constant, tf.reduce_max(x, g.axis(len(x.shape)), keepdims=True), *partners, *partners)

    def join(a, b):
        return tf.concat([a, tf.broadcast_to(b, x.shape)], g.axis(len(x.shape)))

    op = g.choice(tf.add, tf.subtract, tf.multiply, tf.maximum, tf.minimum, tf.math.squared_difference, join)
    return op(x, other)


def movement(g, x, _):
    rank, image = len(x.shape), as_image(x)
    return g.choice(
        lambda: tf.transpose(x, g.random.permutation(rank)),
        lambda: tf.reshape(x, [x.shape[-1], -1]),
        lambda: strided(g, x),
        lambda: tf.pad(x, [g.sizes(2, 0, 1) for _ in range(rank)], constant_values=g.choice(0.0, 0.5)),
        lambda: g.choice(tf.reduce_mean, tf.reduce_sum, tf.reduce_min)(x, g.axis(rank), keepdims=True),
        lambda: g.choice(tf.nn.max_pool2d, tf.nn.avg_pool2d)(image, 2, g.between(1, 2), "SAME"),
        lambda: tf2.image.resize(image, g.sizes(2, 2, 6), g.choice("bilinear", "nearest")),
        lambda: tf.matmul(image, image, transpose_b=True),
    )()


def bypass(g, x, earlier):
    """Works on another view of a tensor and then reads the tensor again, as a group norm after a residual sum does."""
    x = g.choice(x, x + function(g, x, earlier), x * tf.sigmoid(x))
    view = tf.reshape(x, g.choice([x.shape[-1], -1], [1, 1, -1, 1, x.shape[-1]]))
    other = g.choice(view, g.reals([view.shape[-1]]), np.float32(g.random.normal(size=[view.shape[-2], 1])))
    changed = g.choice(tf.add, tf.subtract, tf.multiply, lambda y, _: tf.nn.softmax(y))(view, other)
    return g.choice(tf.add, tf.subtract, tf.multiply)(
        x, g.choice(tf.reshape(changed, x.shape), tf.reduce_mean(changed))
    )


def extreme(g, x, _):
    """Tiny, huge and dead tensors, and channels of very different sizes."""
    uneven = np.float32(10 ** g.random.uniform(-8, 3, x.shape[-1]))
    return g.choice(x * 1e-9, x * 1e-4, x * 1e4, x + 1e3, x * uneven, tf.nn.relu(-tf.abs(x) - 1))


def random_graph(g, steps):
    tensors = [g.reals([g.between(1, 2), *g.sizes(g.between(1, 3), 3, 6)]) for _ in range(g.between(1, 2))]
    for _ in range(g.between(3, 10)):
        y = g.choice(*steps)(g, g.choice(tensors[-1], tensors[-1], g.choice(*tensors)), tensors)
        if 1 <= len(y.shape) <= 5 and y.shape.num_elements() <= 2000:
            tensors.append(y)
    return [tensors[-1], g.choice(*tensors)][: g.between(1, 2)]


def random_options(g, graph):
    names = [op.name for op in graph.get_operations() if op.inputs]
    rules = [f"{g.choice(*names)}:{g.choice('w4a8', 'w8a8', 'w8a16', 'float')}" for _ in range(g.between(1, 4))]
    choices = {"activation_bits": 16, "weight_bits": 4, "per_channel": "false", "io": "float", "tune": "false"}
    choices |= {"symmetric": "true", "precision": ",".join(rules)}
    return {name: value for name, value in choices.items() if g.between(0, 2) == 0}


class RandomGraphs(unittest.TestCase):
    def check(self, steps, check_errors):
        for seed in range(GRAPHS):
            with self.subTest(seed=seed), make_trial(lambda g: random_graph(g, steps), (seed, len(steps))) as trial:
                options = random_options(Builder(seed), trial.graph)
                for each in ({}, options):
                    check_errors(trial, *trial.check_file(**each))

    def test_plain_graphs(self):
        def check_errors(trial, report, errors):
            trial.check_executor()
            self.assertLessEqual(max(errors), 2 * errors[0] + 0.02, "the kernel sets disagree")

        self.check([layer, function, arithmetic, movement, bypass], check_errors)

    def test_extreme_scales(self):
        def check_errors(trial, report, errors):
            if max(errors) > 0.2 and errors[0] > 0.1:
                self.assertNotEqual(report["warnings"], [], "a useless file comes with no warning")
            else:
                self.assertLessEqual(max(errors), 2 * errors[0] + 0.02, "the kernel sets disagree")

        self.check([layer, function, arithmetic, movement, extreme, extreme], check_errors)
