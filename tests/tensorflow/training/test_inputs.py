"""mode=training on models that are more than a plain MetaGraphDef."""

import json
import tempfile
import unittest
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from tests.support import graphs
from tests.support.daemon import run_quantd

SAVED_MODEL = Path(__file__).parents[2] / "models/saved_model"


class TrainingInputs(unittest.TestCase):
    def test_ranges_live_on_the_parameter_server(self):
        with tf.Graph().as_default() as graph, tf.device(tf.train.replica_device_setter(ps_tasks=1)):
            graphs.network()
        meta, report = graphs.rewrite(graph)
        devices = {node.name: node.device for node in meta.graph_def.node}
        self.assertEqual({devices[variable["name"]] for variable in report["variables"]}, {"/job:ps/task:0"})

    def test_a_saved_model_of_tensorflow_2_trains(self):
        with tempfile.TemporaryDirectory() as folder:
            done = run_quantd("rewrite", SAVED_MODEL, "-o", "-", "--report", Path(folder, "report.json"))
            report = json.loads(Path(folder, "report.json").read_text())
        meta = tf.MetaGraphDef.FromString(done.stdout)
        with graphs.load(meta) as session, session.graph.as_default():
            source, result = (session.graph.get_tensor_by_name(report[end][0] + ":0") for end in ("inputs", "outputs"))
            loss = tf.reduce_mean(tf.square(result - 1))
            step = tf.train.GradientDescentOptimizer(0.05).minimize(loss)
            checkpoint = {meta.saver_def.filename_tensor_name: str(SAVED_MODEL / "variables/variables")}
            session.run("quantd/restore_float", checkpoint)
            feed = {source: np.random.RandomState(0).normal(size=[size or 4 for size in source.shape.as_list()])}
            losses = [session.run([loss, step], feed)[0] for _ in range(30)]
        self.assertLess(losses[-1], losses[0])
