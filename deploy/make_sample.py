"""Writes sample.meta beside this file: the forward graph of a small image classifier. Needs TensorFlow 2."""

from pathlib import Path

import tensorflow.compat.v1 as tf


def batch_norm(x: tf.Tensor) -> tf.Tensor:
    def variable(name: str, value: float, trainable: bool) -> tf.Variable:
        return tf.get_variable(name, x.shape[-1:], initializer=tf.constant_initializer(value), trainable=trainable)

    y, mean, variance = tf.nn.fused_batch_norm(x, variable("gamma", 1, True), variable("beta", 0, True))
    for name, initial, batch in (("moving_mean", 0, mean), ("moving_variance", 1, variance)):
        moving = variable(name, initial, False)
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, moving.assign_sub((moving - batch) * 0.01, read_value=False))
    return y


def conv(x: tf.Tensor, name: str, size: int, channels: int, stride: int = 1, relu: bool = True) -> tf.Tensor:
    with tf.variable_scope(name):
        weights = tf.get_variable("weights", [size, size, x.shape[-1], channels])
        y = batch_norm(tf.nn.conv2d(x, weights, stride, "SAME"))
        return tf.nn.relu6(y) if relu else y


def classifier() -> None:
    stem = conv(tf.placeholder(tf.float32, [None, 28, 28, 1], name="input"), "stem", 3, 16, stride=2)
    block = tf.add(stem, conv(conv(stem, "expand", 3, 32), "project", 1, 16, relu=False), name="residual")
    features = tf.reduce_mean(block, [1, 2], name="pool")
    with tf.variable_scope("logits"):
        biases = tf.get_variable("biases", [10], initializer=tf.zeros_initializer())
        logits = tf.nn.bias_add(tf.matmul(features, tf.get_variable("weights", [16, 10])), biases)
    tf.identity(logits, name="output")


if __name__ == "__main__":
    with tf.Graph().as_default():
        classifier()
        meta = tf.train.export_meta_graph()
    meta.meta_info_def.ClearField("stripped_op_list")
    Path(__file__).with_name("sample.meta").write_bytes(meta.SerializeToString(deterministic=True))
