"""The path of a .keras or .h5 file as a model, and `predict` for a Keras model's inputs."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import quantd
from tensorflow.python.eager.context import eager_mode

from tests.support.daemon import Daemon

SPEED, ANGLE = np.float32(np.random.RandomState(0).normal(size=(2, 24, 6)))


class KerasFiles(unittest.TestCase):
    def setUp(self):
        self.enterContext(eager_mode())
        self.enterContext(mock.patch.dict(os.environ, QUANTD_URL=self.enterContext(Daemon()).url))
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        keras.utils.set_random_seed(0)

    def test_a_file_is_told_by_its_content_and_predicts_as_its_model_does(self):
        speed, angle = keras.Input((6,), name="speed"), keras.Input((6,), name="angle")
        model = keras.Model([speed, angle], keras.layers.Dense(3)(keras.layers.Concatenate()([speed, angle])))
        want = model([SPEED, ANGLE]).numpy()
        for name in ("model.keras", "model.h5"):
            with self.subTest(name):
                model.save(self.folder / name)
                path = shutil.move(self.folder / name, self.folder / "download")
                result = quantd.rewrite(path, samples=([SPEED, ANGLE], want.argmax(1)))
                self.assertEqual(result.report["accuracy"]["task"]["float"], 1)
                self.assertLess(np.linalg.norm(result.predict([SPEED, ANGLE]) - want) / np.linalg.norm(want), 0.05)

    def test_a_file_with_code_is_refused_even_where_keras_would_load_it(self):
        model = keras.Sequential([keras.Input((6,)), keras.layers.Lambda(lambda x: 2 * x), keras.layers.Dense(2)])
        for name in ("model.keras", "model.h5"):
            model.save(self.folder / name)
            with self.subTest(name), mock.patch.object(keras.saving, "load_model") as load:
                self.assertRaisesRegex(ValueError, "runs no code", quantd.rewrite, self.folder / name, samples=SPEED)
                load.assert_not_called()

    def test_weights_alone_are_no_model(self):
        keras.Sequential([keras.Input((6,)), keras.layers.Dense(2)]).save_weights(self.folder / "only.weights.h5")
        self.assertRaisesRegex(ValueError, "holds no model", quantd.rewrite, self.folder / "only.weights.h5")
