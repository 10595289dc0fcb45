"""What version 0.1.0 saved of a prepared model still loads.

The files in released/ must not be made again by a later version. They came of running this module with that
version's client on the path and its daemon at QUANTD_URL.
"""

from pathlib import Path

import keras
import numpy as np
import quantd
from keras import layers

from tests.client.training.prepared import Case, decibels, normal, values

FOLDER = Path(__file__).parent / "released"
SIGNALS, TARGETS = normal(16, 4, 2), normal(16, 2, seed=1)
OPTIONS = dict(exclude="*/head*", freeze_bn_delay=100)


def network():
    signal = layers.Input(SIGNALS.shape[1:], name="signal")
    x = layers.ReLU()(layers.BatchNormalization()(layers.Conv1D(3, 2)(signal)))
    x = layers.Concatenate()([x, x + layers.Dense(3, "silu")(x)])
    return keras.Model(signal, layers.Dense(2, name="head")(layers.SimpleRNN(3)(x)))


def compiled(quantized):
    quantized.compile(keras.optimizers.SGD(0.05, momentum=0.9), "mse")
    quantized.optimizer.build(quantized.trainable_variables)
    return quantized


class Released(Case):
    def check(self, quantized):
        """It predicts what it did, becomes a file, and takes the training step that it would have taken."""
        want = np.load(FOLDER / "results.npz")
        self.assertGreater(decibels(quantized(SIGNALS), want["outputs"]), 40)
        np.testing.assert_array_equal(values(quantized), want["saved"])
        report = quantd.inspect(quantized, samples=SIGNALS)
        excluded = next(each["node"] for each in report["skipped"] if each["reason"] == "excluded")
        self.assertRegex(excluded, "/head(_1)?/")  # Keras numbered its name scopes before 3.16.
        quantized.train_on_batch(SIGNALS, TARGETS)
        np.testing.assert_allclose(values(quantized), want["trained"], atol=1e-3)

    def test_its_weights(self):
        quantized = compiled(self.prepare(network(), **OPTIONS))
        quantized.load_weights(FOLDER / "model.weights.h5")
        self.check(quantized)

    def test_its_keras_file(self):
        self.check(quantd.load_model(FOLDER / "model.keras"))


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    model = compiled(quantd.prepare(network(), SIGNALS, **OPTIONS))
    model.fit(SIGNALS, TARGETS, epochs=3, verbose=0)
    model.save(FOLDER / "model.keras")
    model.save_weights(FOLDER / "model.weights.h5")
    results = dict(outputs=model(SIGNALS), saved=values(model))
    model.train_on_batch(SIGNALS, TARGETS)
    np.savez(FOLDER / "results.npz", **results, trained=values(model))
