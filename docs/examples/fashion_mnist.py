"""Trains on Fashion-MNIST in float, fine-tunes with quantizers, converts to int8, and compares them.

Needs TensorFlow 2, the quantd client and a running daemon. Writes fashion_mnist.tflite.
"""

from __future__ import annotations

import argparse
import gzip
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import quantd
import tensorflow.compat.v1 as tf

BATCH, FLOAT_STEPS, TUNING_STEPS = 64, 2000, 400


class Data(NamedTuple):
    images: np.ndarray  # from 0 to 1
    labels: np.ndarray


def data_folder(description: str) -> Path:
    """Reads the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist", help="the four .gz files")
    folder: Path = parser.parse_args().data
    if not (folder / "train-images-idx3-ubyte.gz").is_file():
        parser.error(f"{folder} lacks the data: install dataset-fashion-mnist, or give --data")
    return folder


def load(folder: Path, part: str) -> Data:
    def read(name: str, header_size: int) -> np.ndarray:
        content = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_size)

    return Data(np.float32(read("images-idx3", 16).reshape(-1, 28, 28, 1)) / 255, read("labels-idx1", 8))


def conv(x: tf.Tensor, name: str, channels: int, stride: int, training: bool) -> tf.Tensor:
    """A convolution, a batch norm and a Relu."""
    with tf.variable_scope(name):
        x = tf.nn.conv2d(x, tf.get_variable("weights", [3, 3, x.shape[-1], channels]), stride, "SAME")
        gamma = tf.get_variable("gamma", initializer=tf.ones(channels))
        beta = tf.get_variable("beta", initializer=tf.zeros(channels))
        mean = tf.get_variable("moving_mean", initializer=tf.zeros(channels), trainable=False)
        variance = tf.get_variable("moving_variance", initializer=tf.ones(channels), trainable=False)
        stored = () if training else (mean, variance)
        x, *seen = tf.nn.fused_batch_norm(x, gamma, beta, *stored, is_training=training)
        if training:
            for moving, value in zip((mean, variance), seen):
                tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, moving.assign_sub(0.02 * (moving - value)))
        return tf.nn.relu(x)


def build(training: bool) -> tf.Graph:
    """The forward graph, from `images` to `logits`, with a shortcut."""
    with tf.Graph().as_default() as graph:
        tf.set_random_seed(0)
        x = tf.placeholder(tf.float32, [None, 28, 28, 1], name="images")
        x = conv(x, "stem", 12, 2, training)
        x = conv(x, "down", 24, 2, training)
        x += conv(x, "block", 24, 1, training)
        with tf.variable_scope("dense"):
            x = tf.reshape(x, [-1, 7 * 7 * 24]) @ tf.get_variable("weights", [7 * 7 * 24, 10])
            x = tf.nn.bias_add(x, tf.get_variable("biases", initializer=tf.zeros(10)))
        tf.identity(x, name="logits")
    return graph


def train(graph: tf.Graph, data: Data, steps: int, rate: float, save_to: str, start_from: str = "") -> None:
    """Adds a loss and an optimizer to a forward graph, and trains at a rate that falls to zero."""
    with tf.Session(graph=graph) as session:
        forward = tf.global_variables()
        labels, current_rate = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.float32, [])
        loss = tf.losses.sparse_softmax_cross_entropy(labels, graph.get_tensor_by_name("logits:0"))
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            update = tf.train.AdamOptimizer(current_rate).minimize(loss)

        session.run(tf.global_variables_initializer())
        if start_from:  # A float checkpoint has everything but the quantizers' ranges.
            stored = dict(tf.train.list_variables(start_from))
            tf.train.Saver([each for each in forward if each.op.name in stored]).restore(session, start_from)
        order = np.random.RandomState(steps).permutation(len(data.labels))
        for step, rows in enumerate(np.resize(order, [steps, BATCH])):
            feed = {"images:0": data.images[rows], labels: data.labels[rows], current_rate: rate * (1 - step / steps)}
            session.run(update, feed)
        tf.train.Saver(forward).save(session, save_to)


def predict(session: tf.Session, checkpoint: str, images: np.ndarray) -> np.ndarray:
    tf.train.Saver().restore(session, checkpoint)
    return np.concatenate([session.run("logits:0", {"images:0": part}) for part in np.array_split(images, 50)])


def predict_int8(model: bytes, images: np.ndarray) -> np.ndarray:
    interpreter = tf.lite.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = source["quantization"]
    logits = []
    for image in np.int8(np.clip(np.round(images / scale) + zero_point, -128, 127)):
        interpreter.set_tensor(source["index"], image[None])
        interpreter.invoke()
        logits.append(interpreter.get_tensor(result["index"]))
    return np.concatenate(logits)


def main(folder: Path, scratch: str) -> None:
    training, test = load(folder, "train"), load(folder, "t10k")
    trained, tuned = f"{scratch}/float", f"{scratch}/tuned"

    def show(name: str, logits: np.ndarray) -> None:
        print(f"{name:10}{np.mean(logits.argmax(1) == test.labels):.2%}", flush=True)

    train(build(training=True), training, FLOAT_STEPS, 5e-3, save_to=trained)
    with tf.Session(graph=build(training=False)) as session:
        show("float", predict(session, trained, test.images))

    graph = quantd.create_training_graph(build(training=True), target="tflite", strict=True)
    train(graph, training, TUNING_STEPS, 2e-4, save_to=tuned, start_from=trained)
    with tf.Session(graph=quantd.create_eval_graph(build(training=False), target="tflite")) as session:
        show("simulated", predict(session, tuned, test.images))
        result = quantd.rewrite(session, mode="tflite", outputs="logits", strict=True)

    result.save("fashion_mnist.tflite")
    show("int8", predict_int8(result.model, test.images))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch_folder:
        main(data_folder(__doc__), scratch_folder)
