"""Prints the signal-to-noise ratio in dB of a .tflite file against its frozen float graph. Needs TensorFlow 2.

python run_tflite.py MODEL.tflite MODEL.pb SAMPLES.npy
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

lite, frozen, samples = sys.argv[1], Path(sys.argv[2]), np.float32(np.load(sys.argv[3]))
with tf.Graph().as_default(), tf.Session() as session:
    tf.import_graph_def(tf.GraphDef.FromString(frozen.read_bytes()), name="")
    wanted = session.run("output:0", {"input:0": samples})

run = tf.lite.Interpreter(lite).get_signature_runner()
scale, zero = run.get_input_details()["input"]["quantization"]
stored = np.int8(np.clip(np.round(samples / scale) + zero, -128, 127))
scale, zero = run.get_output_details()["output"]["quantization"]
found = (np.float32([run(input=each[None])["output"][0] for each in stored]) - zero) * scale
print(10 * np.log10(np.sum(wanted**2) / np.sum((found - wanted) ** 2)))
