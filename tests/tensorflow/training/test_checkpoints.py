"""New variables in init ops and Savers, and the collections that are guessed for a bare GraphDef."""

import contextlib
import tempfile
import unittest

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from tensorflow.core.framework.variable_pb2 import VariableDef

from tests.support import graphs
from tests.support.daemon import run_quantd
from tests.support.docs import code_blocks
from tests.support.graphs import FEED, added_values, dense, inputs, load, network, rewrite, train, weights

MODES = ("training", "qdq-training")


class Savers(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name

    def save(self, session, saver, name):
        session.run(saver.save_tensor_name, {saver.filename_tensor_name: f"{self.folder}/{name}"})

    def restored(self, model, saver, name, op=None):
        session = load(model)
        session.run(op or saver.restore_op_name, {saver.filename_tensor_name: f"{self.folder}/{name}"})
        return session

    def check(self, model, savers):
        """Each Saver keeps the new variables, and the first one warm-starts."""
        original = load(model)
        original.run("init")
        self.save(original, savers[0], "float")
        for mode in MODES:
            with self.subTest(mode):
                result, report = rewrite(model, mode=mode)
                session = load(result)
                session.run("init")
                initial = added_values(session, report)
                session.run("output:0", {"x:0": FEED["x:0"]})
                learned = added_values(session, report)
                self.assertNotEqual(str(learned), str(initial))
                for number, saver in enumerate(savers):
                    self.save(session, saver, f"{mode}{number}")
                    restored = self.restored(result, saver, f"{mode}{number}")
                    np.testing.assert_equal(added_values(restored, report), learned)
                warm = self.restored(result, savers[0], "float", "quantd/restore_float")
                np.testing.assert_equal(added_values(warm, report), initial)
                np.testing.assert_equal(*(s.run("output:0", {"x:0": FEED["x:0"]}) for s in (warm, self.new(result))))

    def new(self, model):
        session = load(model)
        session.run("init")
        return session

    def build(self, *saver_options, forward=network, **keywords):
        with tf.Graph().as_default() as graph:
            forward(**keywords)
            tf.global_variables_initializer()
            savers = [tf.train.Saver(**options() if callable(options) else options) for options in saver_options]
            self.check(graph.as_graph_def(add_shapes=True), [saver.as_saver_def() for saver in savers])

    def test_several_savers(self):
        self.build({}, {"sharded": True}, lambda: {"var_list": tf.global_variables()[:1]})

    def test_two_shards(self):
        def on_two_devices():
            with tf.device("/cpu:0"):
                hidden = dense(inputs(), "first")
            with tf.device("/job:localhost"):
                tf.identity(dense(hidden, "second"), name="output")

        self.build({"sharded": True}, forward=on_two_devices)

    def test_partitioned_resource_variables(self):
        self.build({"reshape": True}, use_resource=True, partitioner=tf.fixed_size_partitioner(2))

    def test_the_old_checkpoint_format(self):
        self.build({"write_version": tf.train.SaverDef.V1})

    def test_a_second_rewrite_extends_init_and_restore_float(self):
        with tf.Graph().as_default():
            network()
            tf.global_variables_initializer()
            model = tf.train.Saver().export_meta_graph()
        self.save(self.new(model), model.saver_def, "float")
        half, first = rewrite(model, mode="qdq-training", scope="first")
        whole, second = rewrite(half, mode="qdq-training")
        both = {"variables": first["variables"] + second["variables"]}
        for op in ("init", "quantd/init", "quantd/restore_float"):
            values = added_values(self.restored(whole, model.saver_def, "float", op), both)
            self.assertEqual(sorted(values.values()), [-np.inf] * 4 + [np.inf] * 4)

    def test_the_saver_of_a_2x_saved_model(self):
        with tf2.__internal__.eager_context.eager_mode():
            module = tf2.Module()
            module.kernel = tf2.Variable(np.eye(4, dtype="float32") * 2)
            specs = [tf2.TensorSpec([None, 4])]
            module.f = tf2.function(lambda x: tf2.matmul(x, module.kernel), input_signature=specs, autograph=False)
            tf2.saved_model.save(module, self.folder, module.f)
        for mode in MODES:
            with self.subTest(mode):
                done = run_quantd("rewrite", self.folder, "-o", "-", "--mode", mode)
                self.assertEqual(done.returncode, 0, done.stderr)
                result = tf.MetaGraphDef.FromString(done.stdout)
                signature, saver = result.signature_def["serving_default"], result.saver_def
                output, feed = signature.outputs["output_0"].name, {signature.inputs["x"].name: [[1, 2, 0, -1]]}
                session = self.restored(result, saver, "variables/variables", "quantd/restore_float")
                np.testing.assert_allclose(session.run(output, feed), [[2, 4, 0, -2]], atol=0.1)
                self.save(session, saver, mode)
                added = [node.name + ":0" for node in result.graph_def.node if node.op == "VariableV2"]
                self.assertTrue(added)
                np.testing.assert_equal(self.restored(result, saver, mode).run(added), session.run(added))


def batch_norm(x, training):
    gamma, beta = (weights(name, [4]) for name in ("gamma", "beta"))
    averages = [tf.Variable(tf.ones([4]), False, name=name, use_resource=False) for name in ("mean", "variance")]
    images = tf.reshape(x, [-1, 1, 1, 4])
    y, *moments = tf.nn.fused_batch_norm(images, gamma, beta)
    for average, moment in zip(averages, moments):
        update = lambda a=average, m=moment: tf.assign_sub(a, (a - m) * 0.1)  # noqa: E731
        tf.add_to_collection("update_ops", update() if training is True else tf.cond(training, update, average.value))
    return tf.reshape(y, [-1, 4])


def nested_flow():
    """A loop in a loop, with a cond inside, all in a cond."""
    x, kernel, other = inputs(), weights("kernel"), weights("other", use_resource=True)

    def inner(i, h):
        return i + 1, tf.cond(i < 1, lambda: tf.tanh(tf.matmul(h, kernel)), lambda: tf.matmul(tf.split(h, 1)[0], other))

    def outer(i, h):
        return i + 1, tf.while_loop(lambda j, _: j < 2, inner, [0, h])[1] + x

    def loops():
        return tf.while_loop(lambda i, _: i < 2, outer, [0, x])[1]

    return tf.identity(dense(tf.cond(tf.size(x) > 0, loops, lambda: x), "head"), name="output")


def names(model, collection):
    return [VariableDef.FromString(value).variable_name for value in model.collection_def[collection].bytes_list.value]


class Docs(unittest.TestCase):
    def test_the_page_starts_from_a_float_checkpoint_with_and_without_a_saver(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        with tf.Graph().as_default(), tf.Session() as session:
            output = network()
            tf.train.export_meta_graph("no_saver.meta")
            session.run(tf.global_variables_initializer())
            tf.train.Saver().save(session, "./float")
            expected = session.run(output, {"x:0": FEED["x:0"]})

        names = {"feed": {"x:0": FEED["x:0"]}}
        blocks = code_blocks("training.md", "python", "Checkpoints")
        for model, lines in zip(("float.meta", "no_saver.meta"), blocks, strict=True):
            self.assertEqual(run_quantd("rewrite", model, "-o", "rewritten.meta", "--quant-delay", "9").returncode, 0)
            exec(lines + "    found = session.run('output:0', feed)", names)
            np.testing.assert_allclose(names.pop("found"), expected, rtol=1e-6)


class GuessedCollections(unittest.TestCase):
    def setUp(self):
        self.addCleanup(tf.enable_control_flow_v2 if tf.control_flow_v2_enabled() else tf.disable_control_flow_v2)
        tf.disable_control_flow_v2()

    def guess(self, forward, **options):
        """The true MetaGraphDef, and the one that is made from its GraphDef."""
        with tf.Graph().as_default():
            forward()
            true = tf.train.Saver().export_meta_graph()
        guessed, report = rewrite(true.graph_def, container="metagraph", **options)
        self.assertIn("collections_guessed", [warning["code"] for warning in report["warnings"]])
        return true, guessed

    def trained(self, model):
        session = load(model)
        with session.graph.as_default():
            graphs.add_training(session.graph.get_tensor_by_name("output:0"))
            session.run(tf.global_variables_initializer())
        return session, train(session, 60)

    def test_they_are_the_true_ones(self):
        def forward():
            step = tf.train.create_global_step()
            hidden = batch_norm(dense(inputs(), "first", partitioner=tf.fixed_size_partitioner(3, axis=1)), True)
            hidden = batch_norm_in_cond(hidden)
            tf.assign(tf.trainable_variables()[0], tf.placeholder(tf.float32))
            tf.train.AdamOptimizer().minimize(tf.reduce_sum(dense(hidden, "second", use_resource=True)), step)

        def batch_norm_in_cond(x):
            with tf.variable_scope("switched"):
                return batch_norm(x, tf.placeholder(tf.bool, []))

        true, guessed = self.guess(forward, mode="qdq-training", exclude="*")
        for collection in ("variables", "trainable_variables", "global_step"):
            self.assertEqual(names(guessed, collection), names(true, collection))
        for a, b in zip(*(model.collection_def["variables"].bytes_list.value for model in (true, guessed))):
            for field in ("initializer_name", "snapshot_name", "save_slice_info_def", "is_resource", "trainable"):
                self.assertEqual(getattr(VariableDef.FromString(a), field), getattr(VariableDef.FromString(b), field))
        updates = [name.split(":")[0] for name in true.collection_def["update_ops"].node_list.value]
        self.assertEqual(list(guessed.collection_def["update_ops"].node_list.value), updates)
        for field in ("filename_tensor_name", "save_tensor_name", "restore_op_name"):
            self.assertEqual(getattr(guessed.saver_def, field), getattr(true.saver_def, field))

    def test_gradients_through_nested_conds_and_loops_are_the_true_ones(self):
        true, guessed = self.guess(nested_flow, mode="qdq-training", exclude="*")
        np.testing.assert_allclose(self.trained(guessed)[1], self.trained(true)[1], rtol=1e-4)

    def test_a_bare_graph_trains_with_a_falling_loss(self):
        def normalized():
            tf.identity(dense(tf.nn.relu(batch_norm(dense(inputs(), "first"), True)), "second"), name="output")

        for forward in (normalized, nested_flow):
            for mode in MODES:
                with self.subTest(forward.__name__, mode=mode):
                    session, losses = self.trained(self.guess(forward, mode=mode)[1])
                    self.assertLess(losses[-1], 0.7 * losses[0])
                    if forward is normalized:
                        self.assertLess(abs(session.run("mean:0")).max(), 0.9)
