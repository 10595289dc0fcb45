"""The processor time of a training step of Keras models, in float and after quantd.prepare.

PYTHONPATH=api/python:docs/examples python tests/bench/keras_step.py     # with a daemon running
"""

import statistics
import time

import fashion_mnist_keras
import keras
import numpy as np
import quantd
from keras import layers

BATCH, STEPS = 64, 15
MODELS = {
    "Fashion-MNIST example": fashion_mnist_keras.build,
    "MobileNetV2, width 0.35, 96 x 96": lambda: keras.applications.MobileNetV2((96, 96, 3), 0.35, weights=None),
    "LSTM, 64 units, 50 steps": lambda: keras.Sequential([layers.Input((50, 16)), layers.LSTM(64), layers.Dense(10)]),
}


def seconds(action):
    start = time.process_time()
    result = action()
    return time.process_time() - start, result


def first_and_later_steps(model, inputs):
    model.compile("adam", "mse")
    targets = np.zeros((BATCH, *model.output_shape[1:]), "float32")
    first, *later = (seconds(lambda: model.train_on_batch(inputs, targets))[0] for _ in range(STEPS))
    return first, statistics.median(later)


def measure(name, model):
    inputs = np.float32(np.random.RandomState(0).normal(size=(BATCH, *model.input_shape[1:])))
    preparing, quantized = seconds(lambda: quantd.prepare(model, samples=inputs))
    (float_first, float_step), (first, step) = (first_and_later_steps(each, inputs) for each in (model, quantized))
    print(
        f"{name}: float {float_step * 1000:.1f} ms, prepared {step * 1000:.1f} ms, {step / float_step:.1f} times; "
        f"prepare {preparing:.1f} s; first step {first:.1f} s, in float {float_first:.1f} s",
        flush=True,
    )


if __name__ == "__main__":
    for label, build in MODELS.items():
        measure(label, build())
