"""If, Case and While with layers inside are spelled out, and the result must still train."""

import unittest

import numpy as np
import tensorflow.compat.v1 as tf

from tests.support.graphs import FEED, add_training, inputs, load, rewrite, train, weights


def gradients(session):
    with session.graph.as_default():
        variables = sorted(tf.trainable_variables(), key=lambda variable: variable.name)
        found = tf.gradients(tf.sin(session.graph.get_tensor_by_name("output:0")), variables)
        session.run(tf.global_variables_initializer())
    return np.concatenate([np.ravel(each) for each in session.run(found, {"x:0": FEED["x:0"]})])


class Lowering(unittest.TestCase):
    def check(self, op, forward, layers):
        with tf.Graph().as_default() as graph:
            kernels = {}

            def dense(y, name):
                with tf.init_scope():
                    kernels[name] = kernels.get(name) or [weights(name, use_resource=True)]
                return tf.tanh(y @ kernels[name][0])

            tf.identity(forward(inputs(), dense), name="output")
        self.assertIn(op, {node.type for node in graph.get_operations()})

        delayed, _ = rewrite(graph, mode="training", outputs="output", quant_delay=100)
        result, report = rewrite(graph, mode="training", outputs="output")
        np.testing.assert_allclose(gradients(load(delayed)), gradients(tf.Session(graph=graph)), atol=1e-4)

        self.assertEqual(report["summary"]["layers_quantized"], layers)
        session = load(result)
        with session.graph.as_default():
            add_training(session.graph.get_tensor_by_name("output:0"))
            session.run(tf.global_variables_initializer())
        losses = train(session)
        self.assertLess(losses[-1], losses[0] * 0.8)

    def test_if(self):
        self.check("If", lambda x, dense: tf.cond(x[0, 0] > 0, lambda: dense(x, "a"), lambda: dense(x, "b")), 2)

    def test_case(self):
        def forward(x, dense):
            return tf.switch_case(tf.cast(x[0, 0] > 0, tf.int32), [lambda n=n: dense(x, n) for n in "abc"])

        self.check("Case", forward, 3)

    def test_while_around_if(self):
        def forward(x, dense):
            def step(i, y):
                return i + 1, tf.cond(i > 0, lambda: dense(y, "a"), lambda: dense(y, "b"))

            return tf.while_loop(lambda i, _: i < 3, step, (0, x))[1]

        self.check("While", forward, 2)

    def test_while_that_gathers_a_sequence(self):
        def forward(x, dense):
            return tf.reduce_mean(tf.scan(lambda state, row: dense(state + row, "a"), tf.stack([x, x / 2]), x), 0)

        self.check("StatelessWhile", forward, 1)
