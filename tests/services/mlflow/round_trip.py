"""Registers models with MLflow's own client, loads their results, and prints how they compare.

python round_trip.py MLFLOW_URL NAME
"""

import json
import sys
import time
from pathlib import Path

import keras
import mlflow
import numpy as np
import tensorflow as tf

random = np.random.RandomState(0)
SAMPLE = np.float32(random.uniform(0, 1, (16, 8, 8, 3)))


class Network(tf.Module):
    def __init__(self):
        self.filters = tf.Variable(np.float32(random.normal(0, 0.2, (3, 3, 3, 32))))
        self.weights = tf.Variable(np.float32(random.normal(0, 0.02, (8 * 8 * 32, 100))))

    @tf.function(input_signature=[tf.TensorSpec([None, 8, 8, 3], name="image")], autograph=False)
    def __call__(self, image):
        features = tf.nn.relu(tf.nn.conv2d(image, self.filters, 1, "SAME"))
        return tf.matmul(tf.reshape(features, [-1, 8 * 8 * 32]), self.weights)


def keras_network():
    keras.utils.set_random_seed(0)
    layers = keras.layers
    features = [layers.Conv2D(32, 3), layers.BatchNormalization(), layers.ReLU(), layers.Flatten()]
    return keras.Sequential([keras.Input((8, 8, 3)), *features, layers.Dense(200)])


def result_of(name):
    for _ in range(1200):
        tags = mlflow.MlflowClient().get_model_version(name, "1").tags
        if tags.get("quantd.state") == "succeeded":
            return f"models:/{tags['quantd.result']}"
        if "quantd.state" in tags:
            break
        time.sleep(0.1)
    sys.exit(f"{name} has no result: {tags}")


def size_of(uri):
    return sum(
        path.stat().st_size for path in Path(uri).rglob("*") if path.suffix == ".pb" or "variables." in path.name
    )


def compare(name, expected):
    """Errors are the largest difference, as a share of the largest output."""
    uri = result_of(name)
    function = mlflow.tensorflow.load_model(uri)
    (key,) = function.structured_input_signature[1]
    (direct,) = function(**{key: tf.constant(SAMPLE)}).values()
    (served,) = mlflow.pyfunc.load_model(uri).predict({key: SAMPLE}).values()
    source, result = map(mlflow.artifacts.download_artifacts, (f"models:/{name}/1", uri))
    return {
        "error": float(np.abs(direct - expected).max() / np.abs(expected).max()),
        "pyfunc_error": float(np.abs(np.float32(served) - expected).max() / np.abs(expected).max()),
        "size_ratio": size_of(result) / size_of(source),
    }


def main(url, name):
    mlflow.set_tracking_uri(url)
    module, model = Network(), keras_network()
    expected = {"module": module(SAMPLE), "run": module(SAMPLE), "keras": model(SAMPLE)}
    inputs = mlflow.types.Schema([mlflow.types.TensorSpec(SAMPLE.dtype, (-1, 8, 8, 3))])
    common = {"pip_requirements": ["tensorflow"], "signature": mlflow.models.ModelSignature(inputs)}
    with mlflow.start_run() as run:
        mlflow.tensorflow.log_model(module, name="module", registered_model_name=f"{name}-module", **common)
        mlflow.keras.log_model(
            model, name="keras", registered_model_name=f"{name}-keras", save_exported_model=True, **common
        )
    client = mlflow.MlflowClient()
    client.create_registered_model(f"{name}-run")
    client.create_model_version(f"{name}-run", f"runs:/{run.info.run_id}/module", run.info.run_id)
    print(json.dumps({kind: compare(f"{name}-{kind}", values.numpy()) for kind, values in expected.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
