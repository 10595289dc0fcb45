"""What needs the environment `newest`, which has LiteRT and ONNX beside TensorFlow and MLflow."""

import contextlib
import io
import os
import tempfile
import unittest
from unittest import mock

import keras
import mlflow
import numpy as np
import onnx
import quantd
import tensorflow as tf

from tests.services.mlflow.registry import RegistryCase, tags_of
from tests.support.daemon import Daemon

IMAGES = np.float32(np.random.RandomState(0).uniform(0, 1, (16, 8, 8, 3)))


class WithoutTensorFlowsInterpreter(unittest.TestCase):
    def test_both_routes_give_files_that_run_in_litert(self):
        for lite in (tf.lite, tf.compat.v1.lite):
            self.enterContext(mock.patch.object(lite, "Interpreter", None, create=True))
        self.enterContext(mock.patch.dict(os.environ, QUANTD_URL=self.enterContext(Daemon()).url))
        keras.utils.set_random_seed(0)
        features = [keras.layers.Conv2D(8, 3), keras.layers.BatchNormalization(), keras.layers.ReLU()]
        model = keras.Sequential([keras.Input((8, 8, 3)), *features, keras.layers.Flatten(), keras.layers.Dense(4)])
        want = model(IMAGES).numpy()
        got = quantd.rewrite(model, samples=IMAGES).predict(IMAGES)
        self.assertLess(np.linalg.norm(got - want) / np.linalg.norm(want), 0.05)
        self.assertEqual(quantd.to_tflite(quantd.calibrate(model, IMAGES, progress=False))[4:8], b"TFL3")


class OnnxFlavor(RegistryCase):
    def test_what_mlflows_client_logs_by_default_becomes_a_file(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        self.enterContext(contextlib.redirect_stdout(io.StringIO()))
        daemon = self.serve("--mlflow-poll", "200ms")
        rows, weights = IMAGES.reshape(16, -1), np.float32(np.random.RandomState(1).normal(size=(192, 10)))
        graph = "g (float[n,192] x) => (float[n,10] y) { y = MatMul (x, w) }"
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> {graph}')
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        direct = quantd.Client(daemon.url).rewrite(model, samples=rows)
        np.save("samples.npy", rows)

        mlflow.set_tracking_uri(self.mlflow.url)
        with mlflow.start_run():
            logged = mlflow.onnx.log_model(model, name="model", pip_requirements=["onnx"])
        client = mlflow.MlflowClient()
        client.log_model_artifact(logged.model_id, "samples.npy")
        sizes = {each.path: each.file_size for each in client.list_logged_model_artifacts(logged.model_id)}
        self.assertLess(sizes["model.onnx"], weights.nbytes, "the weights are not external")
        version = mlflow.register_model(logged.model_uri, self.name)

        result = self.result_of({"name": self.name, "version": str(version.version)})
        self.assertEqual(self.file_of(result, "model.tflite"), direct.model)
        self.assertAlmostEqual(float(tags_of(result)["quantd.snr_db"]), direct.snr_db, delta=0.1)
