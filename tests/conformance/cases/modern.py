"""Graphs as TensorFlow 2.x writes them: AddV2, FusedBatchNormV3, resource variables, function calls."""

import tensorflow as tf2
import tensorflow.compat.v1 as tf

CASES = {}


def case(build):
    CASES[build.__name__] = build
    return build


def variable(name, shape, trainable=True):
    return tf.get_variable(name, shape, trainable=trainable, use_resource=True)


def conv(x, name, size=3):
    return tf.nn.conv2d(x, variable(name + "/kernel", [size, size, x.shape[3], 4]), 1, "SAME", name=name + "/Conv2D")


def statistics():
    return (
        variable("bn/gamma", [4]),
        variable("bn/beta", [4]),
        variable("bn/moving_mean", [4], False),
        variable("bn/moving_variance", [4], False),
    )


def finish(y):
    tf.identity(tf.nn.relu6(y, name="relu"), name="output")
    return {"weights": ["conv/Conv2D"], "tensors": ["relu"], "folded": True}


def image():
    return tf.placeholder(tf.float32, [2, 8, 8, 3], name="input")


@case
def batch_norm_that_averages_itself(training):
    """As tf.keras 2.x writes it: the op's outputs 1 and 2 are the new moving statistics, not the batch's."""
    gamma, beta, mean, variance = statistics()
    y, *averages = tf.nn.fused_batch_norm(
        conv(image(), "conv"),
        gamma,
        beta,
        mean,
        variance,
        is_training=training,
        exponential_avg_factor=0.1 if training else 1.0,
        name="bn/FusedBatchNormV3",
    )
    for moving, value in zip((mean, variance), averages) if training else ():
        tf.add_to_collection("update_ops", moving.assign(value, read_value=False))
    return finish(y)


@case
def batch_norm_as_arithmetic(training):
    """As Keras 3 writes it."""
    gamma, beta, *moving = statistics()
    y = conv(image(), "conv")
    moments = tf.nn.moments(y, [0, 1, 2]) if training else moving
    for old, new in zip(moving, moments) if training else ():
        tf.add_to_collection("update_ops", old.assign(old * 0.9 + new * 0.1, read_value=False))
    return finish(tf.nn.batch_normalization(y, *moments, beta, gamma, 1e-3))


@case
def squeeze_and_excite_with_swish(training):
    y = tf.nn.bias_add(conv(image(), "conv"), variable("conv/bias", [4]))
    y = tf.multiply(y, tf.sigmoid(y), name="swish")
    gate = tf.sigmoid(conv(tf.reduce_mean(y, [1, 2], keepdims=True), "gate", 1))
    tf.identity(tf.multiply(y, gate, name="excite"), name="output")
    return {"all_weights": True, "tensors": ["swish", "excite", "gate/Conv2D"]}


@case
def attention(training):
    """Both operands of the middle two products are activations."""
    x = tf.placeholder(tf.float32, [2, 6, 8], name="input")
    q, k, v = (tf.matmul(x, variable(name, [8, 8]), name=name + "_projection") for name in "qkv")
    scores = tf.nn.softmax(tf.matmul(q, k, transpose_b=True, name="scores") * 0.35)
    tf.identity(tf.add(x, tf.matmul(scores, v, name="mixed"), name="residual"), name="output")
    return {"all_weights": True, "tensors": ["q_projection", "k_projection", "scores", "mixed", "residual"]}


@case
def layer_inside_a_function(training):
    """The layer sits in the graph's function library, two calls deep."""
    kernel, bias = variable("kernel", [3, 3, 3, 4]), variable("bias", [4])
    layer = tf2.function(lambda x: tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME") + bias), autograph=False)
    tf.identity(
        tf2.function(lambda x: tf.nn.max_pool2d(layer(x), 2, 2, "VALID"), autograph=False)(image()), name="output"
    )
    return {"all_weights": True, "layers": 1}
