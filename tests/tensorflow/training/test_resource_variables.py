"""variables=resource learns what variables=ref does, under the same checkpoint keys."""

import tempfile
import unittest

import numpy as np
import tensorflow.compat.v1 as tf

from tests.support import graphs


def looped():
    kernel = graphs.weights("kernel", use_resource=True)

    def step(i, y):
        return i + 1, tf.nn.relu(y @ kernel)

    tf.identity(tf.while_loop(lambda i, _: i < 3, step, (0, graphs.inputs()), parallel_iterations=1)[1], name="output")


class ResourceVariables(unittest.TestCase):
    def trained(self, model, **options):
        """The checkpoint's path after a few steps, and the new variables' values in it."""
        meta, report = graphs.rewrite(model, outputs="output", quant_delay=2, ema_decay=0.5, **options)
        with graphs.load(meta) as session, session.graph.as_default():
            graphs.add_training(session.graph.get_tensor_by_name("output:0"))
            session.run(tf.global_variables_initializer())
            for fetch in ("output:0",) * 4 + ("train",):
                session.run(fetch, graphs.FEED)
            path = self.enterContext(tempfile.TemporaryDirectory()) + "/model"
            tf.train.Saver(saver_def=meta.saver_def).save(session, path)
        return path, {each["name"]: tf.train.load_variable(path, each["name"]) for each in report["variables"]}

    def check(self, build, **options):
        with tf.Graph().as_default():
            build()
            model = tf.train.Saver().export_meta_graph()
        path, want = self.trained(model, **options)
        _, got = self.trained(model, variables="resource", **options)
        self.assertEqual(list(got), list(want))
        self.assertEqual(got["fake_quantization_step"], 5)
        np.testing.assert_allclose(np.hstack([*got.values()]), np.hstack([*want.values()]), rtol=1e-4)

        meta, report = graphs.rewrite(model, mode="eval", outputs="output", variables="resource", **options)
        self.assertNotIn("VariableV2", {node.op for node in meta.graph_def.node})
        with graphs.load(meta) as session, session.graph.as_default():
            tf.train.Saver(saver_def=meta.saver_def).restore(session, path)
            ranges = session.run({each.op.name: each for each in tf.global_variables() if "quant" in each.name})
        np.testing.assert_equal(ranges, {each["name"]: want[each["name"]] for each in report["variables"]})

    def test_layers(self):
        self.check(lambda: graphs.network(use_resource=True))

    def test_layers_under_contrib_rules(self):
        self.check(lambda: graphs.network(use_resource=True), rules="contrib")

    def test_a_loop(self):
        self.check(looped)
