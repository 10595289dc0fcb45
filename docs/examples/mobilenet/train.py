"""Trains a small MobileNetV2 on Fashion-MNIST. Writes mobilenet/, samples.npy and test.npz."""

from __future__ import annotations

import gzip
from pathlib import Path

import keras
import numpy as np

DATA = Path("/usr/share/datasets/fashion-mnist")


def load(part: str) -> tuple[np.ndarray, np.ndarray]:
    """Images of 32 x 32 x 1, from -1 to 1, and their labels."""
    pixels, labels = (
        np.frombuffer(gzip.decompress((DATA / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=start)
        for name, start in (("images-idx3", 16), ("labels-idx1", 8))
    )
    images = np.pad(pixels.reshape(-1, 28, 28, 1), [(0, 0), (2, 2), (2, 2), (0, 0)])
    return images.astype(np.float32) / 127.5 - 1, labels


keras.utils.set_random_seed(0)
model = keras.applications.MobileNetV2(
    input_tensor=keras.Input((32, 32, 1), name="images"), alpha=0.35, weights=None, classes=10
)
for layer in model.layers:
    if isinstance(layer, keras.layers.BatchNormalization):
        layer.momentum = 0.9  # The default needs thousands of steps.
images, labels = load("train")
rate = keras.optimizers.schedules.CosineDecay(0.003, decay_steps=len(images) // 100)
model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
model.fit(images, labels, batch_size=100)
model.export("mobilenet", verbose=False)

np.save("samples.npy", images[np.random.choice(len(images), 200, replace=False)])
images, labels = load("t10k")
np.savez("test.npz", images=images, labels=labels)
