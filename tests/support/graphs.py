"""Builds, rewrites and runs TensorFlow 1.x-style graphs. Only the TensorFlow tests import this."""

import numpy as np
import tensorflow.compat.v1 as tf

from tests.support import int8

RANDOM = np.random.RandomState(0)
SAMPLES = np.float32(RANDOM.normal(size=[32, 4]))
FEED = {"x:0": SAMPLES, "labels:0": np.float32(np.tanh(SAMPLES @ RANDOM.normal(size=[4, 4])))}


def rewrite(model, **options):
    """Takes a Graph, a MetaGraphDef or a GraphDef. Returns the resulting message and the report."""
    if isinstance(model, tf.Graph):
        with model.as_default():
            model = tf.train.export_meta_graph()
    data, report = int8.rewrite(model.SerializeToString(), **options)
    kind = tf.MetaGraphDef if options.get("container") == "metagraph" else type(model)
    return kind.FromString(data), report


def load(model):
    """A session on a new graph that holds the MetaGraphDef or GraphDef."""
    with tf.Graph().as_default() as graph:
        if isinstance(model, tf.MetaGraphDef):
            tf.train.import_meta_graph(model)
        else:
            tf.import_graph_def(model, name="")
    return tf.Session(graph=graph)


def inputs():
    return tf.placeholder(tf.float32, [None, 4], name="x")


def weights(name, shape=(4, 4), **keywords):
    initializer = tf.random_normal_initializer(stddev=0.5, seed=sum(name.encode()))
    return tf.get_variable(name, shape, initializer=initializer, **{"use_resource": False, **keywords})


def dense(x, name, **keywords):
    return tf.matmul(x, weights(name + "/kernel", **keywords), name=name + "/MatMul")


def network(**keywords):
    """Two layers from `x` to `output`."""
    hidden = tf.nn.relu(dense(inputs(), "first", **keywords), name="hidden")
    return tf.identity(dense(hidden, "second", **keywords), name="output")


def loss_of(output):
    labels = tf.placeholder(tf.float32, [None, 4], name="labels")
    return tf.reduce_mean(tf.square(output - labels), name="loss")


def add_training(output):
    """Adds `labels`, `loss` and `train`."""
    with tf.control_dependencies(tf.get_collection("update_ops")):
        loss = tf.identity(loss_of(output))
    tf.train.AdamOptimizer(0.02).minimize(loss, name="train")


def train(session, steps=40):
    return [session.run(["loss:0", "train"], FEED)[0] for _ in range(steps)]


def added_values(session, report):
    """The values of the variables that a rewrite added."""
    return session.run({variable["name"]: variable["name"] + ":0" for variable in report["variables"]})
