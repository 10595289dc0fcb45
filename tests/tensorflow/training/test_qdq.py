"""mode=qdq-training in TensorFlow: training, checkpoints, and the faults of TensorFlow's own rewriter."""

import gzip
import json
import subprocess
import sys
import tempfile
import unittest

import numpy as np
import tensorflow.compat.v1 as tf

from tests.support import graphs
from tests.support.daemon import ROOT
from tests.support.graphs import FEED, SAMPLES, added_values, dense, inputs, load, network, train, weights

RESUME = """
import json, sys
import tensorflow.compat.v1 as tf
from tests.support import graphs
prefix, report = sys.argv[1], json.load(sys.stdin)
with tf.Graph().as_default(), tf.Session() as session:
    tf.train.import_meta_graph(prefix + ".meta").restore(session, prefix)
    ranges = lambda: {name: float(value) for name, value in graphs.added_values(session, report).items()}
    print(json.dumps([ranges(), [float(loss) for loss in graphs.train(session, 5)], ranges()]))
"""


def rewrite(model, **options):
    return graphs.rewrite(model, mode="qdq-training", **options)


def trainer(forward=network, **keywords):
    """A finished training graph, as a MetaGraphDef."""
    with tf.Graph().as_default():
        graphs.add_training(forward(**keywords))
        tf.global_variables_initializer()
        return tf.train.Saver().export_meta_graph()


def started(model):
    session = load(model)
    session.run("init")
    return session


def in_loop():
    kernel = weights("kernel")
    step = lambda i, h: (i + 1, tf.nn.relu(tf.matmul(h, kernel)) + 0.1)  # noqa: E731
    return tf.identity(dense(tf.while_loop(lambda i, _: i < 3, step, [0, inputs()])[1], "head"), name="output")


def in_cond():
    x, left, right = inputs(), weights("left"), weights("right")
    choice = tf.placeholder_with_default(True, [], name="is_training")
    return tf.identity(tf.cond(choice, lambda: tf.matmul(x, left), lambda: tf.matmul(x, right)), name="output")


def in_function():
    first, second = weights("first", use_resource=True), weights("second", use_resource=True)
    layers = tf.function(lambda x: tf.matmul(tf.nn.relu(tf.matmul(x, first)), second), autograph=False)
    return tf.identity(layers(inputs()), name="output")


class Training(unittest.TestCase):
    def assert_trains(self, model, layers):
        result, report = rewrite(model)
        self.assertEqual((report["summary"]["layers"], report["summary"]["layers_quantized"]), (layers, layers))
        self.assertEqual(rewrite(result)[0], result)
        session = started(result)
        simulated, exact = session.run("output:0", FEED), started(model).run("output:0", FEED)
        self.assertTrue(0 < np.linalg.norm(simulated - exact) < 0.25 * np.linalg.norm(exact))
        losses = train(session)
        self.assertLess(losses[-1], 0.7 * losses[0])
        return session, report

    def test_trains_saves_and_goes_on_in_a_new_process(self):
        session, report = self.assert_trains(trainer(), 2)
        with tempfile.TemporaryDirectory() as folder, session.graph.as_default():
            prefix = session.run("save/control_dependency:0", {"save/Const:0": folder + "/model"}).decode()
            tf.train.export_meta_graph(prefix + ".meta", saver_def=trainer().saver_def)
            command = [sys.executable, "-c", RESUME, prefix]
            done = subprocess.run(command, input=json.dumps(report), capture_output=True, text=True, cwd=ROOT)
        self.assertEqual(done.returncode, 0, done.stderr)
        restored, losses, moved = json.loads(done.stdout)
        self.assertEqual(len(restored), 8)
        self.assertEqual(restored, added_values(session, report))
        np.testing.assert_allclose(losses, train(session, 5), rtol=1e-5)
        self.assertEqual(moved, added_values(session, report))
        self.assertNotEqual(moved, restored)

    def test_warm_starts_from_a_float_checkpoint(self):
        for use_resource in (False, True):
            with self.subTest(use_resource=use_resource), tempfile.TemporaryDirectory() as folder:
                model, feed = trainer(use_resource=use_resource), {"save/Const:0": folder + "/float"}
                original = started(model)
                losses = train(original)
                original.run("save/control_dependency:0", feed)
                session = load(rewrite(model.graph_def)[0])
                session.run("quantd/restore_float", feed)
                np.testing.assert_allclose(train(session, 3), train(original, 3), atol=0.02 * losses[0])

    def test_layers_in_a_function(self):
        self.assert_trains(trainer(in_function), 2)

    def test_layers_in_loops_and_conds_of_both_versions(self):
        self.addCleanup(tf.enable_control_flow_v2 if tf.control_flow_v2_enabled() else tf.disable_control_flow_v2)
        for choose_version in (tf.disable_control_flow_v2, tf.enable_control_flow_v2):
            choose_version()
            with self.subTest(choose_version.__name__):
                self.assert_trains(trainer(in_loop), 2)
                session, report = self.assert_trains(trainer(in_cond), 2)
                session.run("output:0", {**FEED, "is_training:0": False})
                self.assertTrue(np.isfinite(list(added_values(session, report).values())).all())
                with tf.Graph().as_default() as forward:
                    in_loop()
                for mode in ("qdq-training", "training"):
                    session = load(graphs.rewrite(forward, mode=mode)[0])
                    with session.graph.as_default():
                        graphs.add_training(session.graph.get_tensor_by_name("output:0"))
                        session.run(tf.global_variables_initializer())
                    losses = train(session)
                    self.assertLess(losses[-1], 0.7 * losses[0])

    def test_resnet_50_imports_and_runs(self):
        data = gzip.decompress((ROOT / "tests/conformance/corpus/slim_resnet_v1_50.eval.meta.gz").read_bytes())
        result, report = rewrite(tf.MetaGraphDef.FromString(data))
        self.assertEqual(report["summary"]["layers_quantized"], 54)
        with tf.Graph().as_default():
            tf.import_graph_def(result.graph_def, name="")
            # Optimizing a graph of this size takes longer than running it.
            config = tf.ConfigProto()
            config.graph_options.rewrite_options.disable_meta_optimizer = True
            session = tf.Session(config=config)
        session.run([node.name + "/Assign" for node in result.graph_def.node if node.op == "VariableV2"])
        logits = session.run("output:0", {"input:0": graphs.RANDOM.normal(size=[2, 64, 64, 3])})
        self.assertTrue(np.isfinite(logits).all() and logits.std() > 0)
        self.assertTrue(np.isfinite(list(added_values(session, report).values())).all())


class Ranges(unittest.TestCase):
    def layer_on(self, source, **options):
        """A session, with no variable initialized, in which `output` is source(x) as its layer sees it."""
        with tf.Graph().as_default() as graph:
            y = source(inputs())
            tf.matmul(y, np.eye(y.shape[1], dtype="float32"), name="output")
        return load(rewrite(graph.as_graph_def(add_shapes=True), **options)[0])

    def test_averages_start_by_themselves_and_then_move(self):
        session = self.layer_on(lambda x: x, ema_decay=0.75)
        for batch, expected in (([[1, 2, 3, 4]], [1, 4]), ([[-3, 0, 0, 8]], [0, 5]), (np.zeros([0, 4]), [0, 5])):
            session.run("output:0", {"x:0": batch})
            self.assertEqual(session.run(["x/Min/Variable:0", "x/Max/Variable:0"]), expected)

    def test_an_initializer_makes_the_average_start_again(self):
        session = self.layer_on(lambda x: x)
        for scale in (1, 100):
            session.run("quantd/init")
            session.run("output:0", {"x:0": SAMPLES * scale})
            self.assertEqual(session.run("x/Max/Variable:0"), (SAMPLES * scale).max())

    def test_bits_set_the_number_of_levels(self):
        result = self.layer_on(tf.nn.relu6, bits=3).run("Relu6/QuantizeAndDequantizeV2:0", {"x:0": SAMPLES * 4})
        np.testing.assert_allclose(np.unique(result), np.linspace(0, 6, 8), rtol=1e-6)

    def test_reads_the_right_output_of_a_split(self):
        result = self.layer_on(lambda x: tf.split(x, 2, 1)[1]).run("output:0", {"x:0": SAMPLES})
        np.testing.assert_allclose(result, SAMPLES[:, 2:], atol=0.1)

    def test_a_concat_is_not_clamped_by_its_first_input(self):
        result = self.layer_on(lambda x: tf.concat([tf.sigmoid(x), x], 1)).run("output:0", {"x:0": SAMPLES})
        np.testing.assert_allclose(result[:, 4:], SAMPLES, atol=0.4)

    def test_a_name_that_is_taken_stays_with_its_node(self):
        session = self.layer_on(lambda x: (tf.constant(7.0, name="x/Min/Variable"), x)[1])
        np.testing.assert_allclose(session.run("output:0", {"x:0": SAMPLES}), SAMPLES, atol=0.4)
        self.assertEqual(session.run(["x/Min/Variable:0", "x/Min/Variable_1:0"]), [7, SAMPLES.min()])

    def test_a_depthwise_convolution_is_a_layer(self):
        with tf.Graph().as_default():
            images = tf.reshape(inputs(), [-1, 1, 1, 4], name="images")
            tf.nn.depthwise_conv2d_native(images, weights("kernel", [1, 1, 4, 2]), [1] * 4, "SAME", name="output")
            result, _ = rewrite(tf.get_default_graph().as_graph_def())
        (layer,) = (node for node in result.node if node.name == "output")
        self.assertEqual(layer.input, ["images/QuantizeAndDequantizeV2", "kernel/read/QuantizeAndDequantizeV2"])
