"""Gives converted.pb to TensorFlow's converter with the settings in report.json, and writes mobilenet.tflite."""

import json
from pathlib import Path

import tensorflow.compat.v1 as tf

settings = json.loads(Path("report.json").read_text())["converter"]
converter = tf.lite.TFLiteConverter.from_frozen_graph(
    "converted.pb", settings["input_arrays"], settings["output_arrays"], settings["input_shapes"]
)
converter.inference_type = converter.inference_input_type = tf.int8
converter.quantized_input_stats = settings["quantized_input_stats"]
Path("mobilenet.tflite").write_bytes(converter.convert())
