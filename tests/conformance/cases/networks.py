"""Whole published architectures, as TF-Slim and Keras build them."""

import tensorflow as tf
from tensorflow.contrib.slim import nets

slim = tf.contrib.slim


def slim_network(network, arg_scope, size):
    def build(training):
        x = tf.placeholder(tf.float32, [2, size, size, 3], name="input")
        with slim.arg_scope(arg_scope()):
            tf.identity(network(x, 10, is_training=training)[0], name="output")
        return {"parity": True, "all_weights": True, "large": True}

    return build


def keras_network(application, size):
    def build(training):
        tf.keras.backend.set_learning_phase(int(training))
        x = tf.placeholder(tf.float32, [2, size, size, 3], name="input")
        tf.identity(application(weights=None, classes=10, input_tensor=x).output, name="output")
        return {"all_weights": True, "large": True}

    return build


CASES = {
    "slim_inception_v3": slim_network(nets.inception.inception_v3, nets.inception.inception_v3_arg_scope, 299),
    "slim_resnet_v1_50": slim_network(nets.resnet_v1.resnet_v1_50, nets.resnet_utils.resnet_arg_scope, 64),
    "slim_resnet_v2_152": slim_network(nets.resnet_v2.resnet_v2_152, nets.resnet_utils.resnet_arg_scope, 64),
    "keras_mobilenet_v2": keras_network(tf.keras.applications.MobileNetV2, 96),
    "keras_densenet_121": keras_network(tf.keras.applications.DenseNet121, 64),
}
