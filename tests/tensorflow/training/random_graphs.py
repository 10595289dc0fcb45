"""Seeded random models: the same seed gives the training and the eval graph of one model."""

import random

import tensorflow.compat.v1 as tf

CHANNELS = 4
SHAPE = [2, 4, 4, CHANNELS]


class Builder:
    """Every block takes tensors of SHAPE and gives one."""

    def __init__(self, seed, training):
        self.random, self.training = random.Random(seed), training
        self.tensors = [tf.placeholder(tf.float32, SHAPE, name="input")]

    def pick(self):
        return self.random.choice(self.tensors)

    def variable(self, name, shape, **keywords):
        return tf.get_variable(name, shape, use_resource=self.random.random() < 0.5, **keywords)

    def weights(self, shape):
        parts = self.random.choice([None, None, None, 2, 3])
        partitioner = parts and tf.fixed_size_partitioner(parts, axis=len(shape) - 2)
        return self.variable("kernel", shape, partitioner=partitioner)

    def maybe(self, x, *steps):
        for step in steps:
            x = step(x) if self.random.random() < 0.5 else x
        return x

    def finish(self, x):
        return self.maybe(x, self.bias, tf.identity, self.batch_norm, self.relu)

    def bias(self, x):
        return self.random.choice([tf.nn.bias_add, tf.add])(x, self.variable("bias", [CHANNELS]))

    def relu(self, x):
        return self.random.choice([tf.nn.relu, tf.nn.relu6])(x)

    def batch_norm(self, x):
        gamma, beta = (self.variable("bn/" + name, [CHANNELS]) for name in ("gamma", "beta"))
        stored = [self.variable("bn/" + name, [CHANNELS], trainable=False) for name in ("mean", "variance")]
        spelling = self.random.choice(["fused", "nn", "textbook"][x.shape.rank != 4 :])
        if spelling == "fused":
            given = [None, None] if self.training else stored
            y, *moments = tf.nn.fused_batch_norm(x, gamma, beta, *given, is_training=self.training)
        else:
            mean, variance = moments = tf.nn.moments(x, list(range(x.shape.rank - 1))) if self.training else stored
            if spelling == "nn":
                y = tf.nn.batch_normalization(x, mean, variance, beta, gamma, 1e-3)
            else:
                y = (x - mean) / tf.sqrt(variance + 1e-3) * gamma + beta
        for variable, moment in zip(stored, moments) if self.training else ():
            tf.add_to_collection("update_ops", tf.assign_sub(variable, 0.1 * (variable - moment)))
        return y

    def conv(self, x):
        return self.finish(tf.nn.conv2d(x, self.weights([3, 3, CHANNELS, CHANNELS]), 1, "SAME"))

    def depthwise(self, x):
        rate = self.random.choice([None, [2, 2]])
        return self.finish(tf.nn.depthwise_conv2d(x, self.weights([3, 3, CHANNELS, 1]), [1] * 4, "SAME", rate))

    def transposed(self, x):
        return self.finish(tf.nn.conv2d_transpose(x, self.weights([3, 3, CHANNELS, CHANNELS]), SHAPE, 1))

    def dense(self, x):
        flip = self.random.random() < 0.5
        y = tf.matmul(tf.reshape(x, [-1, CHANNELS]), self.weights([CHANNELS, CHANNELS]), transpose_b=flip)
        return tf.reshape(self.finish(y), SHAPE)

    def arithmetic(self, x):
        y = self.random.choice([tf.add, tf.add, tf.subtract, tf.multiply, tf.maximum])(x, self.pick())
        return self.maybe(y, tf.identity, self.relu)

    def concat(self, x):
        return self.maybe(tf.concat([x, self.pick()], 3)[..., 2:6], self.relu)

    def activation(self, x):
        return self.random.choice(
            [tf.sigmoid, tf.tanh, tf.nn.leaky_relu, tf.nn.relu, tf.negative, lambda x: x * tf.sigmoid(x)]
        )(x)

    def move(self, x):
        pool = self.random.choice([tf.nn.max_pool2d, tf.nn.avg_pool2d])
        return self.maybe(x, lambda x: pool(x, 2, 1, "SAME"), lambda x: tf.transpose(x, [0, 2, 1, 3]))

    def normalize(self, x):
        return self.maybe(self.batch_norm(x), self.relu)

    def stay_float(self, x):
        return tf.sin(x)


def model(seed, blocks=7):
    def build(training):
        b = Builder(seed, training)
        kinds = [b.conv, b.depthwise, b.transposed, b.dense, b.arithmetic, b.concat, b.activation, b.move] * 2
        kinds += [b.normalize, b.stay_float]
        for index in range(blocks):
            with tf.variable_scope(f"block{index}"):
                b.tensors.append((b.random.choice(kinds) if index else b.conv)(b.tensors[-1]))
        return b.tensors[-1]

    return build
