"""A small classifier and its data, in TensorFlow 1.x style. Nothing here knows of quantd."""

from __future__ import annotations

import numpy as np
import tensorflow.compat.v1 as tf

CLASSES = 4


def batch(seed: int, size: int = 32) -> dict[str, np.ndarray]:
    """A feed of noisy 8x8 images. Each has a line: across, down, or along one of the diagonals."""
    random = np.random.RandomState(seed)
    lines = np.zeros([CLASSES, 8, 8])
    lines[0, 4], lines[1, :, 4], lines[2], lines[3] = 1, 1, np.eye(8), np.eye(8)[::-1]
    labels = random.randint(CLASSES, size=size)
    images = 0.4 * lines[labels] + random.uniform(0, 0.6, [size, 8, 8])
    return {"images:0": images[..., None], "labels:0": labels}


def batch_norm(x: tf.Tensor, training: bool) -> tf.Tensor:
    ones, zeros = np.ones(x.shape[-1], np.float32), np.zeros(x.shape[-1], np.float32)
    gamma, beta = tf.get_variable("gamma", initializer=ones), tf.get_variable("beta", initializer=zeros)
    mean = tf.get_variable("moving_mean", initializer=zeros, trainable=False)
    variance = tf.get_variable("moving_variance", initializer=ones, trainable=False)
    if not training:
        return tf.nn.fused_batch_norm(x, gamma, beta, mean, variance, is_training=False)[0]
    y, *seen = tf.nn.fused_batch_norm(x, gamma, beta)
    for moving, value in zip((mean, variance), seen):
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, tf.assign_sub(moving, 0.1 * (moving - value)))
    return y


def build(training: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """Adds the forward graph to the default graph, and returns its logits and its loss."""
    images = tf.placeholder(tf.float32, [None, 8, 8, 1], name="images")
    labels = tf.placeholder(tf.int32, [None], name="labels")
    with tf.variable_scope("conv"):
        x = tf.nn.conv2d(images, tf.get_variable("weights", [3, 3, 1, 8]), [1, 2, 2, 1], "SAME")
        x = tf.nn.relu6(batch_norm(x, training))
    with tf.variable_scope("dense"):
        x = tf.matmul(tf.reshape(x, [-1, 128]), tf.get_variable("weights", [128, CLASSES]))
        x = tf.nn.bias_add(x, tf.get_variable("biases", [CLASSES]))
    logits = tf.identity(x, name="logits")
    return logits, tf.losses.sparse_softmax_cross_entropy(labels, logits)


def train(loss: tf.Tensor) -> None:
    """Adds an optimizer to the default graph, trains it, and writes the checkpoint ./trained."""
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = tf.train.AdamOptimizer(0.01).minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for number in range(201):
            value, _ = session.run([loss, step], batch(number))
            if number % 100 == 0:
                print(f"step {number}: loss {value:.4f}")
        tf.train.Saver().save(session, "./trained")


def evaluate(session: tf.Session) -> None:
    """Restores ./trained into the default graph, and prints its accuracy on new images."""
    tf.train.Saver().restore(session, "./trained")
    feed = batch(seed=1000, size=1000)
    print(f"accuracy {np.mean(session.run('logits:0', feed).argmax(1) == feed['labels:0']):.3f}")
