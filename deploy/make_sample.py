"""Writes the sample beside this file. Needs TensorFlow 2.

The sample is a small image classifier, which tells in which of ten directions the stripes in a noisy picture run.

    sample.meta   its forward graph, before training
    sample.pb     the same network, trained on pictures that this script draws, and frozen
    sample.npy    64 more pictures, as samples for it
"""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import tensorflow.compat.v1 as tf

SIDE, CLASSES = 28, 10
STEPS, BATCH = 800, 32


def draw_stripes(random: np.random.Generator, count: int) -> tuple[npt.NDArray[np.uint8], npt.NDArray[np.int64]]:
    """Grey pictures, and the direction of each. Their spacing, phase and contrast vary."""
    labels = random.integers(CLASSES, size=count)
    angle = labels[:, None, None] * np.pi / CLASSES
    period, phase, contrast = (random.uniform(*ends, (count, 1, 1)) for ends in ((4, 8), (0, 2 * np.pi), (30, 90)))
    rows, columns = np.mgrid[:SIDE, :SIDE]
    wave = np.sin((columns * np.cos(angle) + rows * np.sin(angle)) * 2 * np.pi / period + phase)
    pictures = 128 + contrast * wave + random.normal(0, 20, wave.shape)
    return pictures.clip(0, 255).astype(np.uint8)[..., None], labels


def batch_norm(x: tf.Tensor, training: bool) -> tf.Tensor:
    def variable(name: str, value: float, trainable: bool) -> tf.Variable:
        return tf.get_variable(name, x.shape[-1:], initializer=tf.constant_initializer(value), trainable=trainable)

    gamma, beta = variable("gamma", 1, True), variable("beta", 0, True)
    statistics = (("moving_mean", 0), ("moving_variance", 1))
    if not training:
        stored = (variable(name, initial, False) for name, initial in statistics)
        return tf.nn.fused_batch_norm(x, gamma, beta, *stored, is_training=False)[0]
    y, *measured = tf.nn.fused_batch_norm(x, gamma, beta)
    for (name, initial), batch in zip(statistics, measured, strict=True):
        moving = variable(name, initial, False)
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, moving.assign_sub((moving - batch) * 0.01, read_value=False))
    return y


def classifier(training: bool) -> tf.Tensor:
    def conv(x: tf.Tensor, name: str, size: int, channels: int, stride: int = 1, relu: bool = True) -> tf.Tensor:
        with tf.variable_scope(name):
            weights = tf.get_variable("weights", [size, size, x.shape[-1], channels])
            y = batch_norm(tf.nn.conv2d(x, weights, stride, "SAME"), training)
            return tf.nn.relu6(y) if relu else y

    stem = conv(tf.placeholder(tf.float32, [None, SIDE, SIDE, 1], name="input"), "stem", 3, 16, stride=2)
    block = tf.add(stem, conv(conv(stem, "expand", 3, 32), "project", 1, 16, relu=False), name="residual")
    features = tf.reduce_mean(block, [1, 2], name="pool")
    with tf.variable_scope("logits"):
        biases = tf.get_variable("biases", [CLASSES], initializer=tf.zeros_initializer())
        logits = tf.nn.bias_add(tf.matmul(features, tf.get_variable("weights", [16, CLASSES])), biases)
    return tf.identity(logits, name="output")


def forward_graph() -> tf.MetaGraphDef:
    with tf.Graph().as_default():
        classifier(training=True)
        meta = tf.train.export_meta_graph()
    meta.meta_info_def.ClearField("stripped_op_list")
    return meta


def train(random: np.random.Generator) -> dict[str, npt.NDArray[np.float32]]:
    """Gives the value of each variable, by name."""
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        logits, wanted = classifier(training=True), tf.placeholder(tf.int64, [None])
        variables = {variable.name: variable for variable in tf.global_variables()}
        loss = tf.losses.sparse_softmax_cross_entropy(wanted, logits)
        step = tf.train.get_or_create_global_step()
        descend = tf.train.AdamOptimizer(tf.train.cosine_decay(0.01, step, STEPS)).minimize(loss, step)
        session.run(tf.global_variables_initializer())
        for _ in range(STEPS):
            pictures, labels = draw_stripes(random, BATCH)
            session.run([descend, tf.get_collection(tf.GraphKeys.UPDATE_OPS)], {"input:0": pictures, wanted: labels})
        return dict(session.run(variables))


def trained_graph(random: np.random.Generator) -> tf.GraphDef:
    values = train(random)
    with tf.Graph().as_default(), tf.Session() as session:
        logits = classifier(training=False)
        session.run([variable.assign(values[variable.name]) for variable in tf.global_variables()])
        pictures, labels = draw_stripes(random, 1000)
        right = session.run(logits, {"input:0": pictures}).argmax(axis=1) == labels
        print(f"The trained model is right on {right.mean():.1%} of {right.size} new pictures.")
        return tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["output"])


def main() -> None:
    folder, random = Path(__file__).parent, np.random.default_rng(0)
    (folder / "sample.meta").write_bytes(forward_graph().SerializeToString(deterministic=True))
    (folder / "sample.pb").write_bytes(trained_graph(random).SerializeToString(deterministic=True))
    np.save(folder / "sample.npy", draw_stripes(random, 64)[0])


if __name__ == "__main__":
    main()
