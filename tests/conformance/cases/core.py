"""The rules at the heart of the product, one small model each. A builder returns what must hold."""

import tensorflow as tf

slim = tf.contrib.slim
CASES = {}


def case(build):
    CASES[build.__name__] = build
    return build


def image():
    return tf.placeholder(tf.float32, [2, 8, 8, 4], name="input")


def output(tensor):
    tf.identity(tensor, name="output")


def partitioned(shards, use_resource=False):
    x = image()
    with tf.variable_scope("part", partitioner=tf.fixed_size_partitioner(shards), use_resource=use_resource):
        y = slim.conv2d(x, 4, 5, activation_fn=None, scope="block/conv")
        y = tf.nn.relu6(tf.add(y, x, name="block/add"), name="block/relu6")
    output(y)
    return {
        "weights": ["part/block/conv/Conv2D"],
        "tensors": ["part/block/relu6"],
        "parity": shards <= 2 and not use_resource,
        "nodes": ["part/block/conv/weights_quant/FakeQuantWithMinMaxVars"],
    }


@case
def partitioned_in_one(training):
    return partitioned(1)


@case
def partitioned_in_two(training):
    return partitioned(2)


@case
def partitioned_in_five(training):
    return partitioned(5)


@case
def partitioned_resource_in_two(training):
    return partitioned(2, use_resource=True)


@case
def residual_add_before_identity(training):
    """An inverted-residual block: an Identity after the Add is not a fused activation."""
    x = slim.conv2d(image(), 4, 3, scope="stem")
    y = slim.conv2d(x, 4, 1, activation_fn=tf.identity, scope="block/project")
    y = tf.identity(tf.add(y, x, name="block/add"), name="block/output")
    output(slim.conv2d(y, 4, 1, scope="head"))
    return {
        "tensors": ["block/add"],
        "nodes": ["block/post_activation_bypass_quant/FakeQuantWithMinMaxVars"],
        "parity": True,
    }


@case
def bypass_add_before_identity(training):
    x = slim.conv2d(image(), 4, 3, scope="stem")
    y = slim.conv2d(x, 4, 1, activation_fn=None, scope="block/conv")
    output(slim.conv2d(tf.identity(tf.add(y, x, name="block/add"), name="block/identity"), 4, 1, scope="head"))
    return {"tensors": ["block/add", "block/conv/BiasAdd"], "parity": True}


@case
def add_before_identity_and_conv(training):
    """The Add has a second consumer, which must see it quantized too."""
    x = slim.conv2d(image(), 4, 3, scope="stem")
    y = tf.add(slim.conv2d(x, 4, 1, activation_fn=None, scope="block/conv"), x, name="block/add")
    left = slim.conv2d(tf.identity(y, name="block/identity"), 4, 1, scope="left")
    output(tf.concat([left, slim.conv2d(y, 4, 1, scope="right")], 3))
    return {"tensors": ["block/add"]}


@case
def add_before_relu6(training):
    """The Relu6 fuses into the Add, so the Add itself stays as it is."""
    x = slim.conv2d(image(), 4, 3, scope="stem")
    y = slim.conv2d(x, 4, 1, activation_fn=None, scope="block/conv")
    output(tf.nn.relu6(tf.add(y, x, name="block/add"), name="block/relu6"))
    return {"tensors": ["block/relu6", "block/conv/BiasAdd"], "untouched": ["block/add"], "parity": True}


@case
def concat_of_quantized(training):
    x = image()
    y = tf.concat([slim.conv2d(x, 4, 1, scope="a"), slim.conv2d(x, 4, 3, scope="b")], 3, name="join")
    output(slim.conv2d(y, 4, 1, scope="head"))
    return {"tensors": ["join"], "parity": True}


@case
def concat_through_pooling_and_concat(training):
    """Being quantized passes through pooling, reshapes and other concats."""
    x = image()
    a, b = slim.conv2d(x, 4, 1, scope="a"), slim.conv2d(x, 4, 3, scope="b")
    inner = tf.concat([slim.max_pool2d(a, 3, 1, "SAME"), tf.reshape(b, [2, 8, 8, 4])], 3, name="inner")
    output(tf.concat([inner, a], 3, name="outer"))
    return {"tensors": ["inner", "outer"], "parity": True}


@case
def concat_of_floats(training):
    x = image()
    output(tf.concat([x, tf.sin(x)], 3, name="join"))
    return {"untouched": ["join"], "integer": False, "parity": True}


@case
def concat_of_quantized_and_float(training):
    """One input stays float, so the concat does."""
    x = image()
    output(tf.concat([slim.conv2d(x, 4, 1, scope="a"), tf.math.erf(x)], 3, name="join"))
    return {"weights": ["a/Conv2D"], "untouched": ["join"], "integer": False, "parity": True}


@case
def concat_of_shapes(training):
    y = slim.conv2d(image(), 4, 1, scope="a")
    shape = tf.concat([tf.shape(y, name="shape")[:1], [-1]], 0, name="join")
    output(slim.fully_connected(tf.reshape(tf.reshape(y, shape), [2, 256]), 3, scope="fc"))
    return {"weights": ["fc/MatMul"], "untouched": ["join"], "parity": True}


@case
def concat_of_a_tensor_and_its_layer(training):
    """A dense block: one input of the concat is computed from the other."""
    x = slim.conv2d(image(), 4, 3, scope="stem")
    for name in ("first", "second"):
        x = tf.concat([x, slim.conv2d(x, 4, 3, scope=name)], 3, name=name + "_join")
    output(slim.conv2d(x, 4, 1, scope="head"))
    return {"all_weights": True, "tensors": ["first_join", "second_join"]}


@case
def loss_reads_the_output(training):
    """No 'outputs' option, and the only tensor that nothing reads is the loss."""
    y = slim.fully_connected(
        tf.reshape(slim.conv2d(image(), 4, 3, scope="conv"), [2, 256]), 3, activation_fn=None, scope="logits"
    )
    error = tf.subtract(tf.identity(y, name="output"), tf.placeholder(tf.float32, [2, 3], name="labels"), name="error")
    tf.reduce_mean(tf.multiply(error, error, name="squared"), name="loss")
    return {"all_weights": True, "tensors": ["logits/BiasAdd"], "untouched": ["error", "squared", "loss"]}


def small_net(training):
    y = slim.conv2d(
        image(), 4, 3, normalizer_fn=slim.batch_norm, normalizer_params={"is_training": training}, scope="conv"
    )
    y = slim.fully_connected(tf.reshape(y, [2, 256]), 3, activation_fn=None, scope="logits")
    output(y)
    return y


@case
def with_saver(training):
    small_net(training)
    tf.global_variables_initializer()
    return {"weights": ["conv/Conv2D", "logits/MatMul"], "folded": True, "saver": tf.train.Saver()}


@case
def with_sharded_saver(training):
    small_net(training)
    tf.global_variables_initializer()
    return {"folded": True, "saver": tf.train.Saver(sharded=True)}


@case
def with_saver_and_resource_variables(training):
    tf.get_variable_scope().set_use_resource(True)
    output(slim.conv2d(image(), 4, 3, scope="conv"))
    tf.global_variables_initializer()
    return {"saver": tf.train.Saver()}


def rejection(optimizer, use_resource):
    def build(training):
        tf.get_variable_scope().set_use_resource(use_resource)
        optimizer().minimize(tf.reduce_sum(tf.square(small_net(True))))
        return {"rejected": True}

    return build


for label, make in {
    "sgd": lambda: tf.train.GradientDescentOptimizer(0.1),
    "adam": tf.train.AdamOptimizer,
    "adadelta": tf.train.AdadeltaOptimizer,
    "rmsprop": lambda: tf.train.RMSPropOptimizer(0.1),
}.items():
    CASES["trained_with_" + label] = rejection(make, False)
    CASES["trained_with_resource_" + label] = rejection(make, True)
