"""TensorFlow 1.14's quantize_weights, file to file. Prints its seconds, without starting Python.

python peer_weights.py IN OUT
"""

import sys
import time
from pathlib import Path

import tensorflow as tf
from tensorflow.tools.graph_transforms import TransformGraph

start = time.perf_counter()
graph = tf.GraphDef.FromString(Path(sys.argv[1]).read_bytes())
Path(sys.argv[2]).write_bytes(TransformGraph(graph, ["input"], ["output"], ["quantize_weights"]).SerializeToString())
print(time.perf_counter() - start)
