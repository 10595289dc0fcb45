"""Small models of the kinds that users of tf.contrib.quantize reported it gets wrong.

Each builder fills the default graph and returns what a right rewrite must do, as lower bounds.
"""

import numpy as np
import tensorflow as tf

CASES = {}  # filled by the decorator


def case(fn):
    CASES[fn.__name__] = fn
    return fn


def uniform(low=-0.5, high=0.5, seed=1):
    return tf.random_uniform_initializer(low, high, seed=seed)


def variable(name, shape, **kw):
    return tf.get_variable(name, shape, initializer=uniform(), **kw)


def layer(fn, x, name, *args, **kw):
    return fn(
        x, *args, name=name, kernel_initializer=uniform(seed=sum(name.encode())), bias_initializer=uniform(), **kw
    )


def conv(x, name="conv", **kw):
    return layer(tf.layers.conv2d, x, name, 4, 3, padding="same", **kw)


def dense(x, name="dense", **kw):
    return layer(tf.layers.dense, x, name, 4, **kw)


def statistics():
    """Batch-norm parameters far from the identity, so that a wrong fold shows."""
    return dict(
        gamma_initializer=uniform(0.5, 1.5, 2),
        beta_initializer=uniform(seed=3),
        moving_mean_initializer=uniform(seed=4),
        moving_variance_initializer=uniform(0.5, 2.0, 5),
    )


def batch_norm(x, training, name="bn", **kw):
    return tf.layers.batch_normalization(x, training=training, name=name, **statistics(), **kw)


def slim_unfused_conv(x, training, **kw):
    params = {k[: -len("_initializer")]: v for k, v in statistics().items()}
    return tf.contrib.layers.conv2d(
        x,
        4,
        3,
        scope="conv",
        weights_initializer=uniform(),
        normalizer_fn=tf.contrib.layers.batch_norm,
        normalizer_params=dict(is_training=training, fused=False, scale=True, param_initializers=params),
        **kw,
    )


@case
def dilated_conv_with_batch_norm(training):
    """A space-to-batch dilated conv feeds batch norm; the fold keeps the batch-to-space step."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 3], name="input")
    y = tf.nn.relu(batch_norm(conv(x, dilation_rate=2, use_bias=False), training), name="relu")
    tf.identity(y, name="output")
    return {"weights": ["conv/Conv2D"], "tensors": ["relu"], "folded": True}


@case
def channels_first_batch_norm(training):
    """NCHW conv and batch norm (no CPU kernel in TF 1.14); the fold broadcasts along axis 1."""
    x = tf.placeholder(tf.float32, [2, 3, 8, 8], name="input")
    y = conv(x, use_bias=False, data_format="channels_first")
    y = tf.nn.relu(batch_norm(y, training, axis=1), name="relu")
    tf.identity(y, name="output")
    return {"integer": False, "weights": ["conv/Conv2D"], "tensors": ["relu"], "folded": True}


@case
def keras_batch_norm_under_cond(training):
    """A learning-phase tensor puts Keras batch norm in a cond; eval folds the inference branch."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 3], name="input")
    phase = tf.placeholder_with_default(training, [], name="keras_learning_phase")
    y = tf.keras.layers.Conv2D(4, 3, use_bias=False, kernel_initializer=uniform(), name="conv")(x)
    y = tf.keras.layers.BatchNormalization(name="bn", **statistics())(y, training=phase)
    tf.identity(tf.nn.relu(y, name="relu"), name="output")
    return {"weights": ["conv/Conv2D"], "tensors": ["relu"], "folded": True}


@case
def bias_before_batch_norm(training):
    """The conv keeps its default bias ahead of batch norm; both fold into one layer."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 3], name="input")
    y = tf.nn.relu(batch_norm(conv(x), training), name="relu")
    tf.identity(y, name="output")
    return {"weights": ["conv/Conv2D"], "tensors": ["relu"], "folded": True}


@case
def unfused_batch_norm_outside_slim(training):
    """Batch norm is plain arithmetic without slim's node names; it folds all the same."""
    x = tf.placeholder(tf.float32, [4, 6], name="input")
    y = tf.nn.relu(batch_norm(dense(x, use_bias=False), training, fused=False), name="relu")
    tf.identity(y, name="output")
    return {"weights": ["dense/MatMul"], "tensors": ["relu"], "folded": True}


@case
def preactivation_batch_norm(training):
    """Batch norm follows a residual sum and cannot fold; its activation still gets a range."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 4], name="input")
    y = tf.nn.relu(batch_norm(tf.add(conv(x), x, name="sum"), training), name="relu")
    tf.identity(conv(y, "head", activation=tf.nn.relu), name="output")
    return {"weights": ["conv/Conv2D", "head/Conv2D"], "tensors": ["sum", "relu", "head/Relu"]}


@case
def transposed_conv(training):
    """A transposed conv upsamples; its kernel (operand 1) and activation are quantized."""
    x = tf.placeholder(tf.float32, [2, 4, 4, 3], name="input")
    y = layer(tf.layers.conv2d_transpose, x, "up", 4, 3, strides=2, activation=tf.nn.relu)
    tf.identity(y, name="output")
    return {"weights": ["up/conv2d_transpose"], "tensors": ["up/Relu"], "untouched": ["up/stack"]}


@case
def conv1d(training):
    """A 1-D conv is Conv2D between ExpandDims and Squeeze; it is quantized like any conv."""
    x = tf.placeholder(tf.float32, [2, 8, 3], name="input")
    tf.identity(layer(tf.layers.conv1d, x, "conv", 4, 3, activation=tf.nn.relu), name="output")
    return {"weights": ["conv/conv1d"], "tensors": ["conv/Relu"]}


@case
def frozen_const_weights(training):
    """Freezing turned the variables into constants; they still count as weights."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 3], name="input")
    values = np.random.RandomState(0).uniform(-0.5, 0.5, [3, 3, 3, 4]).astype(np.float32)
    kernel = tf.identity(tf.constant(values, name="kernel"), name="kernel/read")
    y = tf.nn.bias_add(tf.nn.conv2d(x, kernel, [1] * 4, "SAME", name="conv"), values[0, 0, 0])
    tf.identity(tf.nn.relu(y, name="relu"), name="output")
    return {"weights": ["conv"], "tensors": ["relu"]}


@case
def weights_on_the_left_after_dropout(training):
    """W @ x, where dropout makes x a Mul; W (operand 0) is the weight, not x."""
    x = tf.placeholder(tf.float32, [6, 2], name="input")
    y = tf.nn.dropout(x, rate=0.25, seed=1) if training else x
    y = tf.matmul(variable("kernel", [4, 6]), y, name="matmul") + variable("bias", [4, 1])
    tf.identity(tf.nn.relu(y, name="relu"), name="output")
    return {"integer": False, "weights": ["matmul"], "tensors": ["relu"]}


@case
def shared_kernel(training):
    """Two convs read one kernel; both see it quantized."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 4], name="input")
    y = conv(conv(x, activation=tf.nn.relu), activation=tf.nn.relu, reuse=True)
    tf.identity(y, name="output")
    return {"weights": ["conv/Conv2D", "conv_1/Conv2D"], "tensors": ["conv/Relu", "conv_1/Relu"]}


@case
def leaky_relu(training):
    """The activation is LeakyRelu; the next layer sees its output quantized."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 3], name="input")
    y = tf.nn.leaky_relu(conv(x), 0.1, name="leaky")
    tf.identity(conv(y, "head", activation=tf.nn.relu), name="output")
    return {"weights": ["conv/Conv2D", "head/Conv2D"], "tensors": ["leaky", "head/Relu"]}


@case
def hard_swish(training):
    """Hard swish is spelled with Add, Relu6 and Mul; its input, gate and result get ranges."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 3], name="input")
    y = conv(x)
    y = tf.multiply(y * tf.nn.relu6(y + 3.0, name="gate"), 1 / 6, name="swish")
    tf.identity(y, name="output")
    return {"weights": ["conv/Conv2D"], "tensors": ["conv/BiasAdd", "gate", "swish"]}


@case
def concat_of_branches(training):
    """Two quantized branches are joined; the concat gets one range, a float-only concat none."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 3], name="input")
    y = tf.concat([conv(x, name, activation=tf.nn.relu) for name in "ab"], 3, name="join")
    tf.identity(conv(y, "head", activation=tf.nn.relu), name="output")
    tf.reduce_mean(tf.concat([tf.zeros([2]), tf.ones([2])], 0, name="labels"))
    return {
        "weights": ["a/Conv2D", "b/Conv2D", "head/Conv2D"],
        "tensors": ["join", "head/Relu"],
        "untouched": ["labels"],
    }


@case
def input_preprocessing(training):
    """The input is scaled and shifted in the graph; the first layer sees the result quantized."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 3], name="input")
    y = tf.subtract(x * 2.0, 1.0, name="centered")
    tf.identity(conv(y, activation=tf.nn.relu), name="output")
    return {"weights": ["conv/Conv2D"], "tensors": ["centered", "conv/Relu"]}


@case
def linear_last_layer(training):
    """Logits go straight to the named output; fetching it gives quantized values."""
    x = tf.placeholder(tf.float32, [2, 6], name="input")
    tf.identity(dense(x), name="output")
    return {"weights": ["dense/MatMul"], "tensors": ["dense/BiasAdd"]}


@case
def layer_in_while_loop(training):
    """A dense layer runs in a while loop; it is quantized in that frame, the counter is not."""
    x = tf.placeholder(tf.float32, [2, 4], name="input")
    kernel, bias = variable("kernel", [4, 4]), variable("bias", [4])

    def body(i, h):
        h = tf.nn.bias_add(tf.matmul(h, kernel, name="matmul"), bias)
        return tf.add(i, 1, name="count"), tf.nn.relu(h, name="relu")

    tf.identity(tf.while_loop(lambda i, _: i < 3, body, [0, x], name="loop")[1], name="output")
    return {"integer": False, "weights": ["loop/matmul"], "tensors": ["loop/relu"], "untouched": ["loop/count"]}


@case
def optimizer_without_apply_ops(training):
    """Gradients update the weights by plain assignment, as old Keras does; it is rejected."""
    x = tf.placeholder(tf.float32, [4, 6], name="input")
    y = tf.identity(batch_norm(dense(x, activation=tf.nn.relu), training), name="output")
    with tf.name_scope("training/SGD"):
        weights = tf.trainable_variables()
        for w, grad in zip(weights, tf.gradients(tf.reduce_sum(tf.square(y)), weights)):
            tf.assign(w, w - 0.1 * grad)
    return {"rejected": True}


@case
def training_clones(training):
    """Only training uses clone scopes; every eval range variable is in the training checkpoint."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 3], name="input")
    scopes = ["clone_0/", "clone_1/"] if training else [""]
    outputs = []
    for scope, part in zip(scopes, tf.split(x, len(scopes))):
        with tf.name_scope(scope):
            outputs.append(conv(part, activation=tf.nn.relu, reuse=tf.AUTO_REUSE))
    tf.identity(tf.concat(outputs, 0) if training else outputs[0], name="output")
    return {"weights": [y.op.inputs[0].op.inputs[0].op.name for y in outputs], "tensors": [y.op.name for y in outputs]}


@case
def dilation_attribute_with_batch_norm(training):
    """Dilation is a Conv2D attribute; the folded conv keeps it."""
    x = tf.placeholder(tf.float32, [2, 8, 8, 3], name="input")
    y = tf.nn.conv2d(x, variable("kernel", [3, 3, 3, 4]), [1] * 4, "SAME", dilations=[1, 2, 2, 1], name="conv")
    tf.identity(tf.nn.relu(batch_norm(y, training), name="relu"), name="output")
    return {"weights": ["conv"], "tensors": ["relu"], "folded": True}


@case
def three_shard_kernel(training):
    """The kernel is partitioned into three shards; the joined kernel is quantized."""
    x = tf.placeholder(tf.float32, [2, 6], name="input")
    kernel = variable("kernel", [6, 4], partitioner=tf.fixed_size_partitioner(3))
    y = tf.nn.bias_add(tf.matmul(x, kernel, name="matmul"), variable("bias", [4]))
    tf.identity(tf.nn.relu(y, name="relu"), name="output")
    return {"weights": ["matmul"], "tensors": ["relu"]}


@case
def bias_by_add_v2(training):
    """The bias is added with AddV2, as later TensorFlow versions write '+'; it counts as Add."""
    x = tf.placeholder(tf.float32, [2, 6], name="input")
    y = tf.matmul(x, variable("kernel", [6, 4]), name="matmul")
    y = tf.raw_ops.AddV2(x=y, y=variable("bias", [4]))
    tf.identity(tf.nn.relu(y, name="relu"), name="output")
    return {"weights": ["matmul"], "tensors": ["relu"]}


@case
def loss_arithmetic(training):
    """A loss multiplies the activations; loss arithmetic stays in float."""
    x = tf.placeholder(tf.float32, [2, 6], name="input")
    y = tf.identity(dense(x, activation=tf.nn.relu), name="output")
    tf.reduce_mean(tf.multiply(y, 100.0, name="weighted"), name="loss")
    return {
        "weights": ["dense/MatMul"],
        "tensors": ["dense/Relu"],
        "options": {"outputs": "output"},
        "untouched": ["weighted", "loss"],
    }


@case
def adadelta_already_applied(training):
    """Adadelta has already been applied to reference variables; it is rejected."""
    x = tf.placeholder(tf.float32, [2, 6], name="input")
    y = tf.identity(dense(x, activation=tf.nn.relu), name="output")
    tf.train.AdadeltaOptimizer().minimize(tf.reduce_sum(y))
    return {"rejected": True}
