"""TensorFlow 1.x-style graphs and their checkpoints, through observe, convert and weights."""

import contextlib

import numpy as np
import tensorflow.compat.v1 as tf

from tests.support.trained import TrainedCase, normal, take_ranges

SHAPE = (4, 8, 8, 8)
SAMPLES = [{"x": normal(*SHAPE, seed=seed)} for seed in range(4)]


@contextlib.contextmanager
def old_style():
    """A new graph in which conds and loops are made of Switch and Merge nodes."""
    was_new = tf.control_flow_v2_enabled()
    tf.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), tf.Session() as session:
            yield session
    finally:
        if was_new:
            tf.enable_control_flow_v2()


def variable(name, shape, mean=0.0, **keywords):
    spread = np.prod(shape[:-1]) ** -0.5 if len(shape) > 1 else 0.1
    initializer = tf.random_normal_initializer(mean, spread, seed=sum(name.encode()))
    return tf.get_variable(name, shape, initializer=initializer, **{"use_resource": False, **keywords})


def conv(x, name, **keywords):
    with tf.variable_scope(name):
        return tf.nn.conv2d(
            x, tf.convert_to_tensor(variable("weights", [3, 3, int(x.shape[-1]), 16], **keywords)), 1, "SAME"
        )


def batch_norm(x, name, training, fused=True):
    """`training` is True, False or a tensor."""
    with tf.variable_scope(name):
        gamma, beta = variable("gamma", [16], 1.0), variable("beta", [16])
        moving = variable("moving_mean", [16], trainable=False), variable("moving_variance", [16], 1.0, trainable=False)

        def by_batch():
            if fused:
                return tuple(tf.nn.fused_batch_norm(x, gamma, beta))
            moments = tf.nn.moments(x, [0, 1, 2])
            return tf.nn.batch_normalization(x, *moments, beta, gamma, 1e-3), *moments

        def by_averages():
            if fused:
                return tf.nn.fused_batch_norm(x, gamma, beta, *moving, is_training=False)[0], *map(tf.identity, moving)
            return tf.nn.batch_normalization(x, *moving, beta, gamma, 1e-3), *map(tf.identity, moving)

        if isinstance(training, bool):
            y, *seen = by_batch() if training else by_averages()
        else:
            y, *seen = tf.cond(training, by_batch, by_averages)
        for average, value in zip(moving, seen) if training is not False else ():
            tf.add_to_collection("update_ops", tf.assign_sub(average, (average - value) * 0.2))
        return y


def network(training, x=None):
    x = tf.placeholder(tf.float32, SHAPE, name="x") if x is None else x
    first = tf.nn.relu6(batch_norm(conv(x, "first"), "first/BatchNorm", training), name="first/Relu6")
    y = tf.nn.relu(batch_norm(conv(first, "second"), "second/BatchNorm", training, fused=False), name="second/Relu")
    y = tf.reshape(tf.nn.avg_pool(y + first, 4, 4, "VALID"), [4, 64])
    if training is not False:
        y = tf.cond(tf.convert_to_tensor(training), lambda: tf.nn.dropout(y, rate=0.1), lambda: y)
    with tf.variable_scope("last"):
        y = tf.nn.bias_add(tf.matmul(y, variable("weights", [64, 10])), variable("biases", [10]))
    return tf.identity(y, name="y")


def run(session, output="y"):
    return [{output: session.run(output + ":0", {"x:0": sample["x"]})} for sample in SAMPLES]


class Graphs(TrainedCase):
    def save(self, session, name="model", **keywords):
        return tf.train.Saver(**keywords).save(session, str(self.folder / name), write_state=False)

    def train(self, session, feed=None, steps=30):
        loss = tf.reduce_mean(tf.square(session.graph.get_tensor_by_name("y:0") - normal(4, 10)))
        with tf.control_dependencies(tf.get_collection("update_ops")):
            step = tf.train.AdamOptimizer(0.001).minimize(loss)
        session.run(tf.global_variables_initializer())
        for number in range(steps):
            session.run(step, {"x:0": SAMPLES[number % 4]["x"], **(feed or {})})
        return self.save(session, sharded=True)

    def inference(self, checkpoint):
        with old_style() as session:
            network(False)
            tf.train.Saver().restore(session, checkpoint)
            return run(session)

    def test_a_training_graph_gives_its_inference_model(self):
        with old_style() as session:
            network(True)
            checkpoint = self.train(session)
        converted = self.check_modes(checkpoint, SAMPLES, self.inference(checkpoint), outputs="y")
        self.assertLessEqual({"moving_statistics_used", "dropout_removed"}, converted.warnings())
        self.assertEqual(converted.report["summary"]["batch_norms_folded"], 2)
        self.check_int8(converted, SAMPLES)

    def test_a_learning_phase_is_fixed_and_the_outputs_are_found(self):
        with old_style() as session:
            network(tf.placeholder(tf.bool, [], name="phase"))
            checkpoint = self.train(session, {"phase:0": True})
        converted = self.check_modes(checkpoint, SAMPLES, self.inference(checkpoint))
        self.assertEqual(converted.report["inputs"], ["x"])
        self.assertIn("learning_phase", converted.warnings())
        self.check_int8(converted, SAMPLES)

    def test_updates_that_the_output_waits_for_are_dropped(self):
        with old_style() as session:
            y = network(True)
            with tf.control_dependencies(tf.get_collection("update_ops")):
                tf.identity(y, name="updated")
            checkpoint = self.train(session, steps=3)
        stored = self.rewrite(checkpoint, "weights", outputs="updated")
        self.assert_close(stored.run(SAMPLES), self.inference(checkpoint), 0.03)
        self.assertIn("moving_statistics_used", stored.warnings())

    def quantization_aware(self, **options):
        """Trains through the rewrite. Returns the eval graph with that checkpoint, and its results."""
        for mode in ("training", "eval"):
            with old_style():
                network(mode == "training")
                tf.train.export_meta_graph(str(self.folder / "float.meta"))
            rewritten = self.rewrite(self.folder / "float.meta", mode, ema_decay=0.8, **options)
            with old_style() as session:
                tf.train.import_meta_graph(tf.MetaGraphDef.FromString(rewritten.path.read_bytes()))
                if mode == "training":
                    checkpoint = self.train(session)
                    continue
                tf.train.Saver().restore(session, checkpoint)
                rewritten.path.replace(checkpoint + ".meta")
                return checkpoint, run(session)

    def test_an_eval_graph_converts_with_no_ranges(self):
        checkpoint, want = self.quantization_aware()
        converted = self.rewrite(checkpoint, "convert")
        self.assert_close(converted.run(SAMPLES), want, 0.005)
        self.assertEqual({quantizer["rule"] for quantizer in converted.report["quantizers"]}, {"found"})
        self.assert_settled(converted)
        self.check_int8(self.rewrite(checkpoint, "convert", {"x": [-4.5, 4.5]}), SAMPLES)
        self.assert_close(self.rewrite(checkpoint, "weights").run(SAMPLES), want, 0.005)

    def test_an_eval_graph_of_the_contrib_rules_converts_with_no_ranges(self):
        checkpoint, want = self.quantization_aware(rules="contrib", symmetric="true")
        self.assert_close(self.rewrite(checkpoint, "convert").run(SAMPLES), want, 0.005)

    def test_partitions_and_renamed_keys_come_from_the_saver(self):
        with old_style() as session:
            x = tf.placeholder(tf.float32, SHAPE, name="x")
            y = conv(conv(x, "parts", partitioner=tf.fixed_size_partitioner(3, axis=2)), "renamed", use_resource=True)
            tf.identity(y, name="y")
            session.run(tf.global_variables_initializer())
            *parts, renamed = tf.global_variables()
            checkpoint, want = self.save(session, var_list={"parts/weights": parts, "other": renamed}), run(session)
        self.check_int8(self.check_modes(checkpoint, SAMPLES, want), SAMPLES)

    def test_an_inner_tensor_becomes_the_input(self):
        with old_style() as session:
            source = tf.data.make_one_shot_iterator(tf.data.Dataset.from_tensors((SAMPLES[0]["x"], 1))).get_next()[0]
            network(False, tf.identity(source * 2, name="x"))
            session.run(tf.global_variables_initializer())
            checkpoint, want = self.save(session), run(session)
        converted = self.check_modes(checkpoint, SAMPLES, want, inputs="x")
        self.assertNotIn("IteratorGetNext", converted.ops())

    def test_a_loop_of_switch_nodes(self):
        with old_style() as session:
            x = tf.reshape(tf.placeholder(tf.float32, SHAPE, name="x"), [-1, 64])
            kernel, bias = variable("kernel", [64, 64]), variable("bias", [64], use_resource=True)
            y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.tanh(y @ kernel + bias)), (0, x))[1]
            tf.identity(y, name="y")
            session.run(tf.global_variables_initializer())
            checkpoint, want = self.save(session), run(session)
        self.assertEqual(self.check_modes(checkpoint, SAMPLES, want).report["summary"]["layers_quantized"], 1)

    def frozen(self, forward):
        with old_style() as session:
            tf.identity(forward(tf.placeholder(tf.float32, SHAPE, name="x")), name="y")
            (self.folder / "frozen.pb").write_bytes(session.graph_def.SerializeToString())
            return self.folder / "frozen.pb", run(session)

    def test_a_channel_that_is_switched_off_keeps_its_bias(self):
        scales, bias = np.float32([1e-9, 0] + [0.1] * 14), np.float32([3, -3] + [0] * 14)
        model, want = self.frozen(lambda x: tf.nn.conv2d(x, normal(3, 3, 8, 16) * scales, 1, "SAME") + bias)
        self.check_int8(self.check_modes(model, SAMPLES, want), SAMPLES)

    def test_a_unit_that_is_switched_off_keeps_its_bias(self):
        scales, bias = np.float32([1e-9, 0] + [0.1] * 14), np.float32([3, -3] + [0] * 14)
        model, want = self.frozen(lambda x: tf.reshape(x, [-1, 64]) @ (normal(64, 16) * scales) + bias)
        self.check_int8(self.check_modes(model, SAMPLES, want), SAMPLES)

    def test_an_excluded_layer_stays_in_float(self):
        def forward(x):
            return tf.nn.conv2d(
                tf.nn.conv2d(x, normal(3, 3, 8, 8), 1, "SAME", name="a"), normal(3, 3, 8, 8), 1, "SAME", name="b"
            )

        model, want = self.frozen(forward)
        ranges = take_ranges(self.rewrite(model, "observe").run(SAMPLES))
        converted = self.rewrite(model, "convert", ranges, exclude="b")
        self.assertEqual([(skip["node"], skip["reason"]) for skip in converted.report["skipped"]], [("b", "excluded")])
        self.assertFalse(converted.report["summary"]["fully_quantized"])
        self.assert_close(converted.run(SAMPLES), want, 0.03)

    def test_constant_folding_computes_what_tensorflow_does(self):
        def forward(x):
            a, b = tf.constant(normal(4, 6, 8)), tf.constant(normal(6, 1, seed=1))
            terms = [
                tf.transpose(a, [2, 0, 1])[1:7:2, ::-1, -5],
                tf.concat([a * b, tf.tanh(a) / (tf.square(b) + 1)], 1),
                tf.stack(tf.unstack(a, axis=1)[::2], axis=-1),
                tf.split(tf.reverse(a, [0, 2]), 2, axis=2)[1],
                tf.reduce_mean(a, [0, 2], keepdims=True) - tf.reduce_max(a, 0),
                tf.rsqrt(tf.abs(tf.slice(a, [1, 0, 2], [2, -1, 3])) + 1) ** 2,
                tf.fill([3, 2], 0.5) + tf.cast(tf.constant([1, -2]), tf.float32),
                tf.maximum(tf.squeeze(tf.expand_dims(b, 0)), tf.sigmoid(tf.reduce_sum(a))),
            ]
            return tf.concat([tf.reshape(term, [-1]) for term in terms], 0) * x[0, 0, 0, 0]

        model, want = self.frozen(forward)
        stored = self.rewrite(model, "weights")
        self.assertEqual(stored.ops(), {"Placeholder", "Const", "StridedSlice", "Mul", "Identity"})
        np.testing.assert_allclose(stored.run(SAMPLES)[0]["y"], want[0]["y"], rtol=1e-5, atol=1e-6)
