"""Trains a small depthwise network on Fashion-MNIST, fine-tunes it with 4-bit weights, and converts it.

Needs Keras 3 on TensorFlow, the quantd client and a running daemon. Writes fashion_mnist_4bit.tflite.
"""

from __future__ import annotations

from pathlib import Path

import keras
import numpy as np
import quantd
from fashion_mnist import Data, data_folder, load, predict_int8
from keras import layers

BATCH, FLOAT_STEPS, TUNING_STEPS = 64, 1800, 1500


def build() -> keras.Model:
    stack = [layers.Conv2D(16, 3, strides=2, padding="same", use_bias=False)]
    for channels, stride in ((32, 2), (32, 1)):
        stack.append(layers.DepthwiseConv2D(3, strides=stride, padding="same", use_bias=False))
        stack.append(layers.Conv2D(channels, 1, use_bias=False))
    images = x = layers.Input((28, 28, 1), name="images")
    for layer in stack:
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.95)(layer(x)))
    return keras.Model(images, layers.Dense(10)(layers.Flatten()(x)))


def train(model: keras.Model, data: Data, steps: int, rate: float) -> None:
    """Trains at a rate that falls to zero."""
    rows = np.resize(np.random.permutation(len(data.labels)), steps * BATCH)
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(rate, steps))
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
    model.fit(data.images[rows], data.labels[rows], batch_size=BATCH, verbose=0)


def main(folder: Path) -> None:
    training, test = load(folder, "train"), load(folder, "t10k")
    keras.utils.set_random_seed(0)

    def show(name: str, accuracy: float) -> None:
        print(f"{name:10}{accuracy:.2%}", flush=True)

    model = build()
    train(model, training, FLOAT_STEPS, 5e-3)
    show("float", model.evaluate(*test, batch_size=250, verbose=0)[1])

    samples = training.images[np.random.choice(len(training.images), 256, replace=False)]
    quantized = quantd.prepare(model, samples=samples, weight_bits=4, strict=True)
    show("rounded", np.mean(quantized.predict(test.images, batch_size=250, verbose=0).argmax(1) == test.labels))
    train(quantized, training, TUNING_STEPS, 2e-3)
    show("tuned", quantized.evaluate(*test, batch_size=250, verbose=0)[1])

    result = quantd.rewrite(quantized, mode="tflite")
    result.save("fashion_mnist_4bit.tflite")
    show("file", np.mean(predict_int8(result.model, test.images).argmax(1) == test.labels))


if __name__ == "__main__":
    main(data_folder(__doc__))
