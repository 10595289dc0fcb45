"""How people really wrote models with TensorFlow 1.x: slim, tf.layers, tf.keras and by hand."""

import numpy as np
import tensorflow as tf

slim = tf.contrib.slim
keras = tf.keras.layers
CASES = {}
FOLDED = {"all_weights": True, "folded": True}


def case(build):
    def finished(training):
        tf.keras.backend.reset_uids()
        result, expected = build(training)
        tf.identity(result, name="output")
        return dict(expected)

    CASES[build.__name__] = finished
    return build


def source(*shape):
    return tf.placeholder(tf.float32, shape or [2, 8, 8, 3], name="input")


def slim_block(training, x=None, layer=slim.conv2d, **norm):
    settings = {"is_training": training, "decay": 0.9, "scale": True, **norm}
    sizes = [4, 3] if layer is slim.conv2d else [4]
    x = source() if x is None else x
    return layer(x, *sizes, normalizer_fn=slim.batch_norm, normalizer_params=settings, scope="layer")


@case
def fused_norm_that_updates_in_place(training):
    return slim_block(training, updates_collections=None), FOLDED


@case
def unfused_norm_that_updates_in_place(training):
    return slim_block(training, updates_collections=None, fused=False), FOLDED


@case
def norm_without_beta_or_gamma(training):
    return slim_block(training, center=False, scale=False, fused=False), FOLDED


@case
def norm_with_a_debiased_mean(training):
    return slim_block(training, zero_debias_moving_mean=True), FOLDED


@case
def slim_norm_on_a_placeholder(training):
    return slim_block(tf.placeholder_with_default(training, [], name="is_training")), FOLDED


@case
def unfused_norm_on_a_placeholder(training):
    phase = tf.placeholder_with_default(training, [], name="is_training")
    y = tf.layers.batch_normalization(tf.layers.dense(source(8, 6), 4), training=phase)
    return tf.nn.relu(y), FOLDED


@case
def norm_that_is_frozen_in_training(training):
    return slim_block(False), FOLDED


@case
def norm_with_an_exponential_moving_average(training):
    """The statistics are the shadows of tf.train.ExponentialMovingAverage."""
    y = tf.layers.conv2d(source(), 4, 3, use_bias=False)
    moments = [tf.identity(moment, name) for moment, name in zip(tf.nn.moments(y, [0, 1, 2]), ("mean", "variance"))]
    average = tf.train.ExponentialMovingAverage(0.9, name="moving_variance")
    tf.add_to_collection("update_ops", average.apply(moments))
    mean, variance = moments if training else map(average.average, moments)
    beta, gamma = (tf.get_variable(name, [4]) for name in ("beta", "gamma"))
    return tf.nn.relu(tf.nn.batch_normalization(y, mean, variance, beta, gamma, 1e-3)), FOLDED


@case
def two_norms_in_a_row(training):
    y = tf.layers.conv2d(source(), 4, 3)
    for _ in range(2):
        y = tf.layers.batch_normalization(y, training=training)
    return tf.nn.relu(y), FOLDED


@case
def norm_on_the_input(training):
    return tf.layers.conv2d(tf.layers.batch_normalization(source(), training=training), 4, 3), FOLDED


@case
def norm_after_the_activation(training):
    y = tf.layers.dense(source(8, 6), 4, tf.nn.relu)
    return tf.layers.dense(tf.layers.batch_normalization(y, training=training), 3), FOLDED


@case
def dropout_before_norm(training):
    y = tf.layers.dropout(tf.layers.dense(source(8, 6), 4), 0.25, seed=1, training=training)
    return tf.nn.relu(tf.layers.batch_normalization(y, training=training)), FOLDED


@case
def dropout_with_a_fed_rate(training):
    keep = tf.placeholder_with_default(0.75 if training else 1.0, [], name="keep_prob")
    y = tf.nn.dropout(tf.layers.dense(source(8, 6), 4, tf.nn.relu), keep, seed=1)
    return tf.layers.dense(y, 3), {"all_weights": True, "integer": False}


@case
def conv1d_with_norm(training):
    y = tf.layers.conv1d(source(2, 8, 3), 4, 3, dilation_rate=2)
    return tf.nn.relu(tf.layers.batch_normalization(y, training=training)), FOLDED


@case
def conv3d_with_norm(training):
    y = tf.layers.conv3d(source(2, 4, 4, 4, 3), 4, 2)
    return tf.nn.relu(tf.layers.batch_normalization(y, training=training)), {**FOLDED, "integer": False}


@case
def channels_first_unfused_norm(training):
    y = tf.layers.conv2d(source(2, 3, 8, 8), 4, 3, data_format="channels_first")
    return tf.nn.relu(tf.layers.batch_normalization(y, axis=1, training=training, fused=False)), FOLDED


@case
def transposed_conv_with_norm(training):
    y = tf.layers.conv2d_transpose(source(2, 4, 4, 3), 4, 3, 2)
    return tf.nn.relu(tf.layers.batch_normalization(y, training=training)), FOLDED


@case
def dense_on_a_sequence_with_norm(training):
    y = tf.layers.dense(source(2, 5, 6), 4)
    return tf.nn.relu(tf.layers.batch_normalization(y, training=training)), FOLDED


@case
def unknown_batch_size(training):
    x = tf.placeholder_with_default(source(8, 6), [None, 6])
    return slim_block(training, x, slim.fully_connected), FOLDED


@case
def keras_separable_block(training):
    y = keras.ZeroPadding2D()(source())
    y = keras.ReLU(6.0)(keras.BatchNormalization()(keras.SeparableConv2D(4, 3, strides=2)(y), training=training))
    y = keras.Dropout(0.2, seed=1)(keras.GlobalAveragePooling2D()(y), training=training)
    return keras.Dense(3, "softmax")(y), FOLDED


@case
def keras_prelu(training):
    return keras.Conv2D(4, 1)(keras.PReLU(shared_axes=[1, 2])(keras.Conv2D(4, 3)(source()))), FOLDED


@case
def u_net(training):
    down = slim.conv2d(source(), 4, 3)
    up = tf.image.resize_nearest_neighbor(slim.conv2d(slim.max_pool2d(down, 2), 4, 3), [8, 8])
    return slim.conv2d(tf.concat([down, up], 3), 1, 1, activation_fn=tf.sigmoid), FOLDED


@case
def channel_shuffle(training):
    left, right = tf.split(slim.conv2d(source(), 8, 1), 2, 3)
    y = tf.reshape(tf.concat([0.1 * slim.conv2d(left, 4, 1), right], 3), [2, 64, 2, 4])
    return slim.conv2d(tf.reshape(tf.transpose(y, [0, 1, 3, 2]), [2, 8, 8, 8]), 4, 1), FOLDED


@case
def unrolled_lstm(training):
    cell = tf.nn.rnn_cell.BasicLSTMCell(4)
    return tf.nn.static_rnn(cell, tf.unstack(source(2, 3, 5), axis=1), dtype=tf.float32)[0][-1], FOLDED


@case
def unrolled_gru(training):
    cell = tf.nn.rnn_cell.GRUCell(4)
    return tf.nn.static_rnn(cell, tf.unstack(source(2, 3, 5), axis=1), dtype=tf.float32)[0][-1], FOLDED


@case
def looped_lstm(training):
    y, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(4), source(2, 3, 5), dtype=tf.float32)
    return tf.layers.dense(y[:, -1], 3), {"all_weights": True, "integer": False}


@case
def looped_keras_gru(training):
    return keras.GRU(4)(source(2, 3, 5)), {"all_weights": True, "integer": False}


@case
def delayed_quantizers_in_a_loop(training):
    kernel = tf.get_variable("kernel", [4, 4])
    y = tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.tanh(h @ kernel)), [0, source(2, 4)])[1]
    return y, {"all_weights": True, "integer": False, "options": {"quant_delay": 2}}


@case
def layers_in_a_cond_on_data(training):
    x = source(2, 4)
    first, second = (tf.get_variable(name, [4, 4]) for name in ("first", "second"))
    y = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.nn.relu(x @ first), lambda: x @ second)
    return y, {"all_weights": True, "integer": False}


@case
def embedding(training):
    rows = tf.nn.embedding_lookup(tf.get_variable("table", [6, 4]), tf.argmax(source(2, 3, 6), 2))
    return tf.layers.dense(tf.reduce_mean(rows, 1), 3), FOLDED


@case
def weight_norm(training):
    kernel = tf.get_variable("gamma", [4]) * tf.nn.l2_normalize(tf.get_variable("kernel", [3, 3, 3, 4]), [0, 1, 2])
    return tf.nn.relu(tf.nn.conv2d(source(), kernel, [1] * 4, "SAME")), FOLDED


@case
def pruning_mask(training):
    mask = np.float32(np.arange(24).reshape(6, 4) % 3 > 0)
    return tf.nn.relu(source(2, 6) @ (mask * tf.get_variable("kernel", [6, 4]))), FOLDED


@case
def tied_autoencoder(training):
    kernel = tf.get_variable("kernel", [6, 4])
    return tf.sigmoid(tf.nn.relu(source(2, 6) @ kernel) @ tf.transpose(kernel)), FOLDED


@case
def siamese_towers_with_norm(training):
    halves = tf.split(source(), 2)
    with tf.variable_scope("shared", reuse=tf.AUTO_REUSE):
        left, right = (slim_block(False, half) for half in halves)
    return tf.abs(left - right), FOLDED


@case
def auxiliary_head_in_training(training):
    y = slim.conv2d(source(), 4, 3, activation_fn=None, scope="body")
    if training:
        tf.losses.add_loss(tf.reduce_mean(tf.square(y @ tf.ones([2, 8, 4, 2]))))
    return slim.conv2d(tf.nn.relu(y), 4, 1, scope="head"), FOLDED


@case
def summaries_and_regularizers(training):
    with slim.arg_scope([slim.conv2d], weights_regularizer=slim.l2_regularizer(0.1), outputs_collections="ends"):
        y = slim_block(training)
    for name in ("layer/Conv2D", "layer/BatchNorm/FusedBatchNorm", "layer/Relu"):
        tf.summary.histogram(name, tf.get_default_graph().get_tensor_by_name(name + ":0"))
    tf.summary.merge_all()
    return y, FOLDED


@case
def layer_norm(training):
    return tf.layers.dense(tf.contrib.layers.layer_norm(tf.layers.dense(source(4, 6), 8)), 3), {"all_weights": True}


@case
def instance_norm(training):
    return tf.nn.relu(tf.contrib.layers.instance_norm(tf.layers.conv2d(source(), 4, 3))), {"all_weights": True}


@case
def dropout_between_add_and_relu(training):
    x = slim.conv2d(source(), 4, 1, scope="stem")
    y = tf.add(x, slim.conv2d(x, 4, 3, activation_fn=None, scope="block/conv"), name="block/add")
    return tf.nn.relu(tf.layers.dropout(y, 0.25, seed=1, training=training)), FOLDED


@case
def drop_path_that_takes_counters(training):
    x = slim.conv2d(source(), 4, 1, scope="stem")
    y = slim.conv2d(x, 4, 3, scope="conv")
    if training:
        y = y / 0.75 * tf.floor(0.75 + tf.random_uniform([2, 1, 1, 1], seed=1))
    return (x + y) * tf.sigmoid(x), FOLDED


@case
def augmentation_before_rescaling(training):
    x = tf.sin(source()) if training else source()
    return slim.conv2d(x / 2.0 - 0.5, 4, 3), {**FOLDED, "integer": False}


@case
def half_precision_before_a_resize(training):
    y = tf.nn.relu(tf.cast(source(), tf.float16))
    return slim.conv2d(tf.image.resize_bilinear(y, [4, 4]), 4, 3), {**FOLDED, "integer": False}


@case
def input_joined_with_a_wide_constant(training):
    return slim.conv2d(tf.concat([source(), 20 * tf.ones([2, 8, 8, 1])], 3), 4, 3), FOLDED
