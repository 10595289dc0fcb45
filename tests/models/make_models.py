"""Writes the tiny trained models in this folder, one for each container. Needs TensorFlow 2.19.

They seed the fuzzers, and the allocation test runs each of them thousands of times: so they have
as many kinds of thing as fit in as few nodes.
"""

import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

HERE = Path(__file__).parent
random = np.random.RandomState(0)


def values(*shape):
    return np.float32(random.uniform(0.1, 1, shape))


def network(x, variable):
    gamma, beta, mean, variance = (variable(f"norm/{name}", 2) for name in ("gamma", "beta", "mean", "variance"))
    y = tf.nn.conv2d(x, variable("conv/weights", 1, 1, 2, 2), 1, "SAME", name="conv/Conv2D")
    y = tf.nn.relu6(tf1.nn.fused_batch_norm(y, gamma, beta, mean, variance, is_training=False)[0])
    y = tf.reshape(tf.concat([y, x + y], 3), [-1, 64])
    return tf.nn.bias_add(tf.matmul(y, variable("dense/weights", 64, 16)), variable("dense/biases", 16))


def checkpoint_and_frozen_graph():
    def variable(name, *shape):
        parts = tf1.fixed_size_partitioner(2) if name == "dense/weights" else None
        initializer = tf1.constant_initializer(0)
        return tf1.get_variable(name, shape, initializer=initializer, partitioner=parts, use_resource=bool(parts))

    with tf.Graph().as_default() as graph, tf1.Session() as session:
        tf.identity(network(tf1.placeholder(tf.float32, [None, 4, 4, 2], name="input"), variable), name="output")
        session.run(tf1.global_variables_initializer())
        for made in tf1.global_variables():
            made.load(values(*made.shape), session)
        saver = tf1.train.Saver()
        saver.save(session, str(HERE / "checkpoint/model"), write_meta_graph=False, write_state=False)
        meta = saver.export_meta_graph(strip_default_attrs=True)
        frozen = tf1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["output"])
    meta.meta_info_def.ClearField("stripped_op_list")
    for node in meta.graph_def.node:
        node.attr.pop("_output_shapes", None)
    (HERE / "checkpoint/model.meta").write_bytes(meta.SerializeToString(deterministic=True))
    (HERE / "frozen.pb").write_bytes(frozen.SerializeToString(deterministic=True))


class Module(tf.Module):
    def __init__(self):
        self.parts = {}

    def variable(self, name, *shape):
        if name not in self.parts:
            self.parts[name] = tf.Variable(values(*shape), name=name)
        return self.parts[name]

    @tf.function(input_signature=[tf.TensorSpec([None, 4, 4, 2], name="input")], autograph=False)
    def serve(self, x):
        y = network(x, self.variable)
        return {"output": tf.cond(tf.constant(False), lambda: y * 0.5, lambda: tf.sigmoid(y))}


def graph_of_functions():
    """Layers in a call, in a cond on the data and in a loop."""

    @tf.function(autograph=False)
    def layer(x):
        return tf.nn.relu(tf.matmul(x, values(2, 2)))

    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.float32, [None, 2], name="input")
        y = tf.cond(tf.size(x) > 2, lambda: layer(x), lambda: x)
        tf.identity(tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, layer(h)), [0, y])[1], name="output")
    (HERE / "functions.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))


def graph_of_awkward_ops():
    """Open sizes, float ops at both ends, and ops that the stock converter gets wrong."""
    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.float32, [None, None, 2], name="input")
        weights = tf.quantization.fake_quant_with_min_max_args(np.float32([[0.5, -0.1], [0.2, 0.9]]), -0.2, 1.0)
        y = tf.reshape(tf.matmul(tf.reshape(tf.math.erf(x), [-1, 2]), weights), tf.shape(x)) + [0.5, 1.0]
        y = tf.concat([tf.zeros_like(y), tf.reverse(y, [1, -1]), tf.nn.l2_normalize(y, -1) ** [[2.0]]], 1)
        tf.math.erf(y, name="output")
    (HERE / "awkward.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))


def streaming_checkpoint():
    """It keeps one state in a variable, and has another as an input and an output."""
    with tf.Graph().as_default(), tf1.Session() as session:
        x, h = (tf1.placeholder(tf.float32, [1, 2], name=name) for name in "xh")
        total = tf1.get_variable("total", initializer=tf.ones([1, 2]), use_resource=True)
        with tf.control_dependencies([total.assign_add(x)]):
            tf.add(total, tf.tanh(tf.matmul(h + x, values(2, 2)), name="h_out"), name="y")
        session.run(total.initializer)
        tf1.train.Saver().save(session, str(HERE / "streaming/model"), write_state=False)


if __name__ == "__main__":
    for folder in ("checkpoint", "saved_model", "streaming"):
        shutil.rmtree(HERE / folder, ignore_errors=True)
    checkpoint_and_frozen_graph()
    module = Module()
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(HERE / "saved_model"), module.serve.get_concrete_function(), options)
    (HERE / "saved_model/assets").rmdir()
    graph_of_functions()
    graph_of_awkward_ops()
    streaming_checkpoint()
