"""Trains with quantizers, evaluates and freezes, through the Python client."""

from pathlib import Path

import model
import quantd
import tensorflow.compat.v1 as tf

with tf.Graph().as_default():
    _, loss = model.build(training=True)
    graph = quantd.create_training_graph(quant_delay=50)

with graph.as_default():
    model.train(quantd.lookup(graph, loss))

with tf.Graph().as_default():
    model.build(training=False)
    graph = quantd.create_eval_graph()

with tf.Session(graph=graph) as session:
    model.evaluate(session)
    frozen = quantd.rewrite(session, mode="convert", outputs="logits", strict=True)

frozen.save("frozen.pb")
if not tf.__version__.startswith("1."):
    Path("model.tflite").write_bytes(quantd.to_tflite(frozen, input_ranges={"images": (0, 1)}))
