"""The modes that keep variables, on SavedModels that Keras 3 exported."""

import json
import tempfile
import unittest
from pathlib import Path

import keras
import numpy as np
import tensorflow.compat.v1 as tf
from keras import layers
from tensorflow.python.eager.context import eager_mode

from tests.support import graphs
from tests.support.daemon import run_quantd

IMAGES = np.float32(np.random.RandomState(0).normal(size=[8, 6, 6, 1]))


def setUpModule():
    global folder
    folder = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    with eager_mode():
        stack = [layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU(), layers.Dropout(0.1)]
        model = keras.Sequential([layers.Input(IMAGES.shape[1:]), *stack, layers.Flatten(), layers.Dense(3)])
        archive = keras.export.ExportArchive()
        archive.track(model)
        archive.add_endpoint("serve", lambda x: model(x, training=True), [tf.TensorSpec((None, 6, 6, 1))])
        archive.write_out(str(folder / "export"), verbose=False)


def rewrite(*flags):
    done = run_quantd("rewrite", folder / "export", "-o", "-", "--report", folder / "report.json", *flags)
    assert done.returncode == 0, done.stderr
    return tf.MetaGraphDef.FromString(done.stdout), json.loads((folder / "report.json").read_text())


class KerasExport(unittest.TestCase):
    def restored(self, meta):
        session = self.enterContext(graphs.load(meta))
        self.enterContext(session.graph.as_default())
        checkpoint = str(folder / "export/variables/variables")
        session.run("quantd/restore_float", {meta.saver_def.filename_tensor_name: checkpoint})
        return session

    def test_ranges_keep_what_they_learn_from_step_to_step(self):
        meta, report = rewrite()
        session = self.restored(meta)
        for _ in range(3):
            session.run(report["outputs"][0] + ":0", {report["inputs"][0] + ":0": IMAGES})
        counts = [each["name"] + ":0" for each in report["variables"] if each["name"].endswith("local_step")]
        self.assertEqual(set(session.run(counts)), {3})

    def test_each_layer_counts_once_and_no_signature_stays_in_float(self):
        for mode in ("training", "eval", "qdq-training"):
            with self.subTest(mode):
                meta, report = rewrite("--mode", mode)
                self.assertEqual((report["summary"]["layers"], report["summary"]["layers_quantized"]), (2, 2))
                self.assertEqual(set(meta.signature_def), {"serving_default", "__saved_model_init_op"})

    def test_either_signature_can_be_chosen(self):
        for flags in (["--signature", "serve"], ["--outputs", "StatefulPartitionedCall"]):
            meta, report = rewrite(*flags)
            self.assertEqual(report["summary"]["layers_quantized"], 2)
            self.assertIn("serve", meta.signature_def)

    def test_restore_float_leaves_no_variable_without_a_value(self):
        for kind in ("ref", "resource"):
            with self.subTest(kind):
                session = self.restored(rewrite("--variables", kind)[0])
                self.assertEqual(list(session.run(tf.report_uninitialized_variables())), [])
                tf.train.Saver().save(session, str(folder / kind))

    def test_the_initializers_run_no_update(self):
        meta, report = rewrite()
        session = self.restored(meta)
        weights = [each for each in tf.global_variables() if "quant" not in each.name]
        before = session.run(weights)
        session.run(tf.global_variables_initializer())
        np.testing.assert_equal(session.run(weights), before)


class Refusals(unittest.TestCase):
    def attempt(self, *stack):
        with eager_mode(), tempfile.TemporaryDirectory() as place:
            model = keras.Sequential([layers.Input((4,)), layers.Dense(4), *stack])
            archive = keras.export.ExportArchive()
            archive.track(model)
            archive.add_endpoint("serve", lambda x: model(x, training=True), [tf.TensorSpec((None, 4))])
            archive.write_out(place, verbose=False)
            done = run_quantd("inspect", place, "--mode", "training")
        return done.returncode, done.stderr.decode()

    def test_a_custom_gradient_that_the_forward_ops_cannot_replace(self):
        for forward in (tf.round, tf.identity):
            custom = tf.custom_gradient(lambda x, forward=forward: (forward(x), tf.negative))
            status, message = self.attempt(layers.Lambda(lambda x, custom=custom: custom(x), output_shape=(4,)))
            self.assertEqual(status, 1)
            self.assertIn("needs the custom gradient", message)
        self.assertEqual(self.attempt(layers.Activation("silu"))[0], 0)

    def test_noise_between_a_layer_and_its_batch_norm(self):
        status, message = self.attempt(layers.GaussianNoise(0.1), layers.BatchNormalization())
        self.assertEqual(status, 1)
        self.assertIn("the learned ranges would not fit", message)
        self.assertEqual(self.attempt(layers.BatchNormalization(), layers.GaussianNoise(0.1))[0], 0)
