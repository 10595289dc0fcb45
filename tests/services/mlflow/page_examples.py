"""Runs the Python examples of docs/team.md in the current folder, and prints what came of them, as JSON.

python page_examples.py MLFLOW_URL
"""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from tests.support.docs import code_blocks

random = np.random.RandomState(0)
IMAGES = np.float32(random.uniform(0, 1, (32, 28, 28, 1)))
READINGS = np.float32(random.normal(0, 1, (32, 4)))


def features(image):
    convolved = layers.BatchNormalization()(layers.Conv2D(8, 3, strides=2)(image))
    return layers.Dropout(0.5)(layers.Flatten()(layers.ReLU()(convolved)))


def keras_models():
    keras.utils.set_random_seed(0)
    image, sensors = keras.Input((28, 28, 1), name="image"), keras.Input((4,), name="sensors")
    joined = layers.Concatenate()([layers.Dense(8)(features(image)), sensors])
    return keras.Model(image, layers.Dense(10)(features(image))), keras.Model([sensors, image], layers.Dense(3)(joined))


class Module(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(np.float32(random.normal(0, 0.1, (28 * 28, 10))))

    @tf.function(autograph=False)
    def __call__(self, image):
        return tf.reshape(image, [-1, 28 * 28]) @ self.weights


def snr_db(found, expected):
    expected = np.float64(expected)
    return float(10 * np.log10(np.sum(expected**2) / np.sum((found - expected) ** 2)))


def run_file(path, arrays):
    """The outputs of a TensorFlow Lite file for each sample. `arrays` are by input name."""
    reference = tf.lite.experimental.OpResolverType.BUILTIN_REF
    runner = tf.lite.Interpreter(str(path), experimental_op_resolver_type=reference).get_signature_runner()
    inputs, (output,) = runner.get_input_details(), runner.get_output_details().values()

    def quantize(name, array):
        (scale, zero), limits = inputs[name]["quantization"], np.iinfo(inputs[name]["dtype"])
        return np.clip(np.round(array / scale) + zero, limits.min, limits.max).astype(limits.dtype)

    scale, zero = output["quantization"]
    for i in range(len(IMAGES)):
        (found,) = runner(**{name: quantize(name, array[i : i + 1]) for name, array in arrays.items()}).values()
        yield (np.float64(found[0]) - zero) * scale


def judge_file(result, folder, expected, **arrays):
    found = np.stack(list(run_file(Path(folder, "model.tflite"), arrays)))
    report = json.loads(Path(folder, "report.json").read_text())
    return {"tags": result.tags, "accuracy": report["accuracy"], "snr_db": snr_db(found, expected)}


def main(url):
    blocks = [block.replace("http://127.0.0.1:5000", url) for block in code_blocks("team.md", "python")]
    register, download, two_inputs, register_and_load = blocks
    digits, fusion = keras_models()
    page = {"model": digits, "x": IMAGES, "images": IMAGES, "readings": READINGS, "module": Module()}
    found = {}

    exec(register + download, page)
    found["digits"] = judge_file(page["result"], "device", digits(IMAGES), inputs=IMAGES)

    page["model"] = fusion
    exec(two_inputs + download.replace('"device"', '"fusion"'), page)
    found["fusion"] = judge_file(page["result"], "fusion", fusion([READINGS, IMAGES]), image=IMAGES, sensors=READINGS)

    exec(register_and_load, page)
    found["plain"] = {
        name: snr_db(np.array(page[name]["output_0"]), page["module"](IMAGES)) for name in ("outputs", "served")
    }

    unsigned = page["mlflow"].tensorflow.log_model(page["module"], name="model", signature=page["signature"])
    try:
        page["result_of"](page["mlflow"].register_model(unsigned.model_uri, "unsigned"))
    except RuntimeError as error:
        found["unsigned"] = str(error)
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
