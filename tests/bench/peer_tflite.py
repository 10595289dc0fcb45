"""The TensorFlow side of the benchmarks of mode=tflite. Each command is a process of its own.

python peer_tflite.py make FOLDER                       Keras' networks with random weights, and samples
python peer_tflite.py convert MODEL SAMPLES OUT [INPUT OUTPUT]    the stock converter, all int8
python peer_tflite.py float MODEL OUT                   the stock converter, in float
python peer_tflite.py time FILE...                      milliseconds for one run of each, on one thread
"""

import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf


def make(folder):
    import keras

    for name in "MobileNetV2", "ResNet50":
        keras.utils.set_random_seed(0)
        getattr(keras.applications, name)(weights=None).export(f"{folder}/{name}", verbose=False)
    random = np.random.default_rng(0)
    for count in 100, 1000:
        np.save(f"{folder}/images{count}.npy", random.random((count, 224, 224, 3), np.float32) * 2 - 1)
    np.save(f"{folder}/features.npy", random.random((100, 49, 10), np.float32) * 16 - 8)


def convert(model, samples, out, *ends):
    samples = np.load(samples)
    if ends:
        shapes = {ends[0]: (1, *samples.shape[1:])}
        converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(model, ends[:1], ends[1:], shapes)
    else:
        converter = tf.lite.TFLiteConverter.from_saved_model(model, signature_keys=["serving_default"])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    Path(out).write_bytes(converter.convert())


def convert_to_float(model, out):
    Path(out).write_bytes(tf.lite.TFLiteConverter.from_saved_model(model, signature_keys=["serving_default"]).convert())


def time_files(*paths):
    """The files take turns, so that a change in the machine's load meets them all."""
    interpreters = [tf.lite.Interpreter(path, num_threads=1) for path in paths]
    best = [float("inf")] * len(paths)
    for interpreter in interpreters:
        interpreter.allocate_tensors()
        wanted = interpreter.get_input_details()[0]
        values = np.random.default_rng(0).uniform(-1, 1, wanted["shape"]) * (127 if wanted["quantization"][0] else 1)
        interpreter.set_tensor(wanted["index"], values.astype(wanted["dtype"]))
    for _ in range(30):
        for i, interpreter in enumerate(interpreters):
            start = time.perf_counter()
            interpreter.invoke()
            best[i] = min(best[i], time.perf_counter() - start)
    print(*(seconds * 1000 for seconds in best))


if __name__ == "__main__":
    {"make": make, "convert": convert, "float": convert_to_float, "time": time_files}[sys.argv[1]](*sys.argv[2:])
