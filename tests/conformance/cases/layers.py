"""Layer type x batch norm x activation x bypass x variable kind, under several option sets."""

import itertools
import random

import tensorflow as tf

slim = tf.contrib.slim
LAYERS = {
    "conv": lambda x, **k: slim.conv2d(x, 4, 3, **k),
    "depthwise": lambda x, **k: slim.separable_conv2d(x, None, 3, depth_multiplier=1, **k),
    "separable": lambda x, **k: slim.separable_conv2d(x, 4, 3, depth_multiplier=2, **k),
    "atrous": lambda x, **k: slim.separable_conv2d(x, None, 3, depth_multiplier=1, rate=2, **k),
    "dense": lambda x, **k: slim.fully_connected(x, 4, **k),
}
ACTIVATIONS = {"relu": tf.nn.relu, "relu6": tf.nn.relu6, "identity": tf.identity}
OPTIONS = [
    {},
    {},
    {"quant_delay": 2, "freeze_bn_delay": 4},
    {"weight_bits": 4, "activation_bits": 6},
    {"symmetric": "true"},
    {"scope": "net/block"},
]


def builder(layer, norm, activation, bypass, variables, options):
    def build(training):
        x = tf.placeholder(tf.float32, [8, 6] if layer == "dense" else [2, 8, 8, 3], name="input")
        plain = LAYERS["dense" if layer == "dense" else "conv"]
        extra = (
            {}
            if norm == "bias"
            else {
                "normalizer_fn": slim.batch_norm,
                "normalizer_params": {
                    "is_training": training,
                    "fused": norm == "fused",
                    "scale": activation != "relu",
                    "decay": 0.9,
                },
            }
        )
        with tf.variable_scope("net", use_resource=variables == "resource"):
            x = plain(x, scope="stem")
            act = ACTIVATIONS[activation]
            y = LAYERS[layer](x, activation_fn=None if bypass == "pre" else act, scope="block/layer", **extra)
            if bypass == "pre":
                y = act(tf.add(x, y, name="block/Add"), name="block/" + activation.capitalize())
            elif bypass == "post":
                y = tf.add(x, y, name="block/Add")
            y = plain(y, activation_fn=None, scope="head")
        tf.identity(y, name="output")
        whole = "scope" not in options
        return {
            "options": options,
            "parity": True,
            "folded": whole,
            "all_weights": whole,
            "integer": whole and "weight_bits" not in options,
        }

    return build


def sample(start, stop):
    """A fixed slice of the shuffled product."""
    rows = list(
        itertools.product(
            LAYERS, ["bias", "fused", "unfused"], ACTIVATIONS, ["plain", "pre", "post"], ["ref", "resource"]
        )
    )
    random.Random(7).shuffle(rows)
    return {"_".join(row): builder(*row, OPTIONS[i % len(OPTIONS)]) for i, row in list(enumerate(rows))[start:stop]}


CASES = sample(0, 36)
