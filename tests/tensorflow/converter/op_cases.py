"""One small model for each way of using an op. Each takes the quantized result of a conv."""

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf

SHAPE = [2, 4, 4, 8]


def variable(name, shape, **keywords):
    return tf.get_variable(name, shape, **keywords)


def conv(x, name, channels=8):
    y = tf.nn.conv2d(x, variable(name + "/kernel", [1, 1, x.shape[3], channels]), 1, "SAME", name=name + "/Conv2D")
    return tf.nn.bias_add(y, variable(name + "/bias", [channels]))


def rows(x):
    return tf.reshape(x, [32, 8])


def tokens(x):
    return tf.reshape(x, [2, 16, 8])


def positive(x):
    return tf.nn.relu6(x) + 1.0


def layer_norm(x):
    mean, variance = tf.nn.moments(x, [3], keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, variable("beta", [8]), variable("gamma", [8]), 1e-3)


def layer_norm_by_division(x):
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    return centred / tf.sqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + 1e-3)


def channels_first(x):
    return tf.nn.conv2d(x, variable("w", [1, 1, 4, 4]), 1, "SAME", data_format="NCHW")


def prelu(x, shape=(8,)):
    return tf.nn.relu(x) + -variable("alpha", shape) * tf.nn.relu(-x)


def stored_norm(x, shape=(8,)):
    return tf.nn.batch_normalization(
        x, *(variable(name, shape) for name in ("mean", "variance", "beta", "gamma")), 1e-3
    )


def transposed_conv(x):
    return tf.nn.conv2d_transpose(x, variable("up", [3, 3, 8, 8]), [2, 8, 8, 8], 2)


def gate(x):
    return tf.sigmoid(conv(tf.reduce_mean(x, [1, 2], keepdims=True), "gate"))


def two_concats(x):
    pooled = tf.nn.max_pool2d(conv(x, "a"), 2, 1, "SAME")
    return tf.concat([3 * conv(tf.concat([pooled, 2 * x], 3), "b"), pooled], 3)


INT8 = {
    "abs": tf.abs,
    "add": lambda x: x + conv(x, "b"),
    "add_constant": lambda x: tf.nn.relu(x) + 1.5,
    "add_n": lambda x: tf.add_n([x, conv(x, "b"), conv(x, "c")]),
    "avg_pool": lambda x: tf.nn.avg_pool2d(x, 2, 2, "VALID"),
    "batch_matmul_of_activations": lambda x: tf.matmul(tokens(x), tokens(conv(x, "b")), transpose_b=True),
    "batch_matmul_of_activations_with_relu": lambda x: tf.nn.relu(tf.matmul(tokens(x), tokens(x), transpose_b=True)),
    "batch_matmul_with_bias": lambda x: tf.nn.relu(tf.matmul(tokens(x), variable("w", [8, 8])) + variable("b", [8])),
    "batch_matmul_with_norm": lambda x: stored_norm(tf.matmul(tokens(x), variable("w", [8, 8]))),
    "batch_matmul_with_stacked_weights": lambda x: tf.matmul(tokens(x), variable("w", [2, 8, 8])),
    "batch_matmul_with_weights_on_the_left": lambda x: tf.matmul(variable("w", [2, 8, 16]), tokens(x)),
    "broadcast_to": lambda x: tf.broadcast_to(x[:1], SHAPE),
    "clip_by_value": lambda x: tf.clip_by_value(x, -0.5, 0.7),
    "concat_of_narrow_and_wide": lambda x: tf.concat([0.1 * tf.nn.relu(x), x], 3),
    "concat_of_wide_and_narrow": lambda x: tf.concat([x, 0.1 * tf.nn.relu(x)], 3),
    "concat_twice_of_one_pool": two_concats,
    "concat_with_constant": lambda x: tf.concat([x, tf.ones(SHAPE)], 3),
    "concat_with_sigmoid": lambda x: tf.concat([x, tf.sigmoid(x)], 3),
    "conv_channels_first": channels_first,
    "conv_channels_first_with_add": lambda x: channels_first(x) + variable("b", [4, 1, 1]),
    "conv_channels_first_with_bias": lambda x: tf.nn.relu(
        tf.nn.bias_add(channels_first(x), variable("b", [4]), "NCHW")
    ),
    "conv_channels_first_with_norm": lambda x: tf.nn.relu(stored_norm(channels_first(x), [4, 1, 1])),
    "conv_depthwise_with_norm": lambda x: stored_norm(
        tf.nn.depthwise_conv2d(x, variable("w", [3, 3, 8, 2]), [1] * 4, "SAME"), [16]
    ),
    "conv_dilated": lambda x: tf.nn.atrous_conv2d(x, variable("w", [2, 2, 8, 8]), 2, "SAME"),
    "conv_grouped": lambda x: tf.nn.conv2d(x, variable("w", [3, 3, 4, 8]), 1, "SAME"),
    "conv_then_flatten_then_relu": lambda x: tf.nn.relu(tf.reshape(conv(x, "b"), [2, 128])),
    "conv_then_reshape_then_bias": lambda x: (
        tf.reshape(tf.nn.conv2d(x, variable("w", [1, 1, 8, 8]), 1, "SAME"), [4, 8, 8]) + variable("b", [8])
    ),
    "conv_transposed_with_relu": lambda x: tf.nn.relu(transposed_conv(x)),
    "conv_transposed_with_norm": lambda x: tf.nn.relu(stored_norm(transposed_conv(x))),
    "cube": lambda x: x**3,
    "depth_to_space": lambda x: tf.nn.depth_to_space(x, 2),
    "divide_by_constant": lambda x: tf.nn.relu(x) / 3.0,
    "divide_by_vector": lambda x: tf.nn.relu(x) / variable("variance", [8]),
    "einsum_dense": lambda x: tf.einsum("abc,cd->abd", tokens(x), variable("w", [8, 8])),
    "einsum_heads": lambda x: tf.einsum("abc,cde->abde", tokens(x), variable("w", [8, 2, 4])) + variable("b", [2, 4]),
    "einsum_scores": lambda x: tf.einsum("aecd,abcd->acbe", x, conv(x, "b")),
    "exp": tf.exp,
    "gather": lambda x: tf.gather(x, [3, 0], axis=1),
    "gather_nd": lambda x: tf.gather_nd(x, [[0, 1], [1, 2]]),
    "gelu": tf2.nn.gelu,
    "gelu_as_in_bert": lambda x: x * (0.5 * (1.0 + tf.erf(x / 2**0.5))),
    "gelu_by_erf": lambda x: 0.5 * x * (1.0 + tf.erf(x / 2**0.5)),
    "gelu_by_tanh": lambda x: tf2.nn.gelu(x, approximate=True),
    "gelu_by_tanh_as_in_bert": lambda x: x * (0.5 * (1.0 + tf.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))),
    "hard_sigmoid": lambda x: tf.nn.relu6(x + 3.0) / 6.0,
    "l2_normalize": lambda x: tf.nn.l2_normalize(x, 3),
    "l2_normalize_by_division": lambda x: x / tf.sqrt(tf.reduce_sum(tf.square(x), -1, keepdims=True) + 1e-6),
    "l2_normalize_of_another_axis": lambda x: tf.nn.l2_normalize(x, 1),
    "layer_norm": layer_norm,
    "layer_norm_by_division": layer_norm_by_division,
    "leaky_relu": tf.nn.leaky_relu,
    "leaky_relu_by_maximum": lambda x: tf.maximum(0.2 * x, x),
    "log": lambda x: tf.log(positive(x)),
    "log_softmax": lambda x: tf.nn.log_softmax(rows(x)),
    "matmul_of_activations": lambda x: tf.matmul(rows(x), rows(conv(x, "b")), transpose_b=True),
    "matmul_of_activations_with_relu": lambda x: tf.nn.relu(tf.matmul(rows(x), rows(x), transpose_b=True)),
    "matmul_transposed": lambda x: tf.matmul(rows(x), variable("w", [4, 8]), transpose_b=True),
    "matmul_with_weights_on_the_left": lambda x: tf.matmul(variable("w", [4, 32]), rows(x)),
    "matmul_with_weights_on_the_left_and_bias": lambda x: tf.nn.relu(
        tf.matmul(variable("w", [4, 32]), rows(x)) + variable("b", [4, 1])
    ),
    "max": lambda x: tf.reduce_max(x, [1, 2]),
    "maximum": lambda x: tf.maximum(x, conv(x, "b")),
    "mean": lambda x: tf.reduce_mean(x, [1, 2]),
    "mean_of_channels": lambda x: tf.reduce_mean(x, 3),
    "min": lambda x: tf.reduce_min(x, [1, 2]),
    "minimum": lambda x: tf.minimum(x, conv(x, "b")),
    "minimum_with_constant": lambda x: tf.minimum(x, 0.5),
    "mirror_pad": lambda x: tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT"),
    "mul_after_reshape": lambda x: tf.reshape(tf.nn.relu(x), [4, 64]) * 0.5,
    "neg": lambda x: -x,
    "norm_alone": lambda x: tf.nn.relu(stored_norm(tf.nn.relu(x))),
    "pad": lambda x: tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]),
    "pad_with_value": lambda x: tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], constant_values=9.0),
    "pow": lambda x: x**2,
    "prelu": prelu,
    "prelu_as_in_keras": lambda x: prelu(x, [1, 1, 8]),
    "prod": lambda x: tf.reduce_prod(x[:, :2], 1),
    "relu_after_concat": lambda x: tf.nn.relu(tf.concat([x, conv(x, "b")], 3)),
    "relu_after_pool": lambda x: tf.nn.relu(tf.nn.max_pool2d(x, 2, 2, "VALID")),
    "relu_after_transpose": lambda x: tf.nn.relu(tf.transpose(x, [0, 3, 1, 2])),
    "resize_bilinear": lambda x: tf.image.resize_bilinear(x, [8, 8]),
    "resize_nearest": lambda x: tf.image.resize_nearest_neighbor(x, [8, 8]),
    "reverse": lambda x: tf.reverse(x, [1]),
    "reverse_on_two_axes_before_concat": lambda x: tf.concat([tf.reverse(0.1 * tf.tanh(x), [1, -1]), x], 3),
    "reverse_of_sigmoid": lambda x: tf.reverse(tf.sigmoid(0.1 * x), [2]),
    "rsqrt": lambda x: tf.rsqrt(positive(x)),
    "select": lambda x: tf2.where(np.arange(8) % 2 == 0, x, conv(x, "b")),
    "select_by_comparison": lambda x: tf.where(x > 0.0, x, 0.1 * x),
    "sigmoid": tf.sigmoid,
    "slice": lambda x: tf.slice(x, [0, 1, 1, 0], [2, 2, 2, 8]),
    "softmax": lambda x: tf.nn.softmax(rows(x)),
    "space_to_depth": lambda x: tf.nn.space_to_depth(x, 2),
    "split": lambda x: tf.multiply(*tf.split(x, 2, 3)),
    "split_with_an_unread_result": lambda x: tf.split(x, 2, -1)[1],
    "split_v": lambda x: tf.concat(tf.split(x, [3, 5], 3)[::-1], 3),
    "split_v_from_the_end": lambda x: tf.split(x, [1, -1, 1], -2)[1],
    "split_v_with_an_unread_result": lambda x: tf.split(x, [-1, 5], 3)[1],
    "square": tf.square,
    "square_after_reshape": lambda x: tf.square(rows(x)),
    "squared_difference": lambda x: tf.squared_difference(x, conv(x, "b")),
    "squeeze_and_excite": lambda x: x * gate(x),
    "stack": lambda x: tf.stack([x, conv(x, "b")], 1),
    "sub": lambda x: x - conv(x, "b"),
    "sub_from_constant": lambda x: 1.0 - tf.sigmoid(x),
    "sum": lambda x: tf.reduce_sum(x, [1, 2]),
    "swish": tf2.nn.swish,
    "swish_spelled_out": lambda x: x * tf.sigmoid(x),
    "tanh": tf.tanh,
    "tensordot_with_bias": lambda x: tf.nn.relu(
        tf.nn.bias_add(tf.tensordot(x, variable("w", [8, 8]), 1), variable("b", [8]))
    ),
    "tile": lambda x: tf.tile(x, [1, 2, 1, 1]),
    "top_k": lambda x: tf.nn.top_k(x, 2).values,
    "transpose": lambda x: tf.transpose(x, [0, 3, 1, 2]),
    "unstack_with_unread_results": lambda x: tf.unstack(x, axis=-2)[-1],
    "unstack": lambda x: tf.subtract(*tf.unstack(x)),
    "zeros_like": lambda x: tf.concat([tf.zeros_like(x), x], 3),
}

FLOAT = {
    "attention_mask": lambda x: tf.nn.softmax(tokens(x) + (1 - np.tri(16, 8, dtype=np.float32)) * -1e9),
    "squared_difference_on_five_axes": lambda x: tf.nn.moments(tf.reshape(x, [2, 4, 4, 2, 4]), [1, 2, 4])[1],
    "conv3d": lambda x: tf.nn.conv3d(x[None], variable("w", [1, 2, 2, 8, 4]), [1] * 5, "SAME"),
    "divide": lambda x: x / positive(conv(x, "b")),
    "elu": tf.nn.elu,
    "logsumexp": lambda x: tf.reduce_logsumexp(x, 1),
    "softplus": tf.nn.softplus,
    "sqrt": lambda x: tf.sqrt(positive(x)),
}


def in_the_middle(use):
    """The op's input has a second reader, and a layer reads its result."""

    def build(training):
        x = conv(tf.placeholder(tf.float32, SHAPE, name="input"), "stem")
        y = tf.reshape(use(x), [2, -1])
        head = tf.matmul(y, variable("head", [y.shape[1], 8]))
        return tf.concat([head, tf.reshape(conv(x, "side", 1), [2, 16])], 1)

    return build


def at_the_end(use):
    return lambda training: use(conv(tf.placeholder(tf.float32, SHAPE, name="input"), "stem"))
