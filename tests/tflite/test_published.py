"""Other people's models that the suites leave out. The project does not ship them, so these tests are optional."""

import io
import os
import tarfile
import unittest
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from tests.conformance.judge.runtime import evaluate
from tests.support.daemon import ROOT
from tests.tflite.files import RefusedError, Trial, rows

PUBLISHED = Path(os.environ.get("QUANTD_PUBLISHED") or ROOT.parent / "shared/conformance/published")


def noise(*shape):
    return np.float32(np.random.default_rng(0).uniform(0, 1, (4, 1, *shape)))


def packed(folder):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.add(folder, "model")
    return data.getvalue()


@unittest.skipUnless(PUBLISHED.is_dir(), f"there is no {PUBLISHED}")
class Published(unittest.TestCase):
    def check(self, model, samples, output, results):
        with Trial(model, samples, {output: np.stack(results)}, outputs=output) as trial:
            trial.check_executor()
            report, errors = trial.check_file()
        self.assertTrue(report["summary"]["fully_quantized"], report["skipped"])
        self.assertLess(max(errors), 0.3)

    def check_frozen(self, name, samples, output, **settings):
        model = (PUBLISHED / name).read_bytes()
        results = evaluate(tf.GraphDef.FromString(model), [row | settings for row in rows(samples)], [output])
        self.check(model, samples, output, [result for (result,) in results])

    def test_a_loop_with_dropout(self):
        self.check_frozen("tf2onnx_lstm.pb", {"X": noise(784)}, "output", keep_prob=1)

    def test_an_output_of_indices(self):
        self.check_frozen("utensor_cifar10.pb", {"Placeholder": noise(32, 32, 3)}, "pred")

    def test_a_checkpoint(self):
        prefix, x = str(PUBLISHED / "mlnet_cifar_ckpt/model.ckpt"), noise(32, 32, 3)
        with tf.Graph().as_default(), tf.Session() as session:
            tf.train.import_meta_graph(prefix + ".meta").restore(session, prefix)
            results = [session.run("add_1:0", {"Input:0": row}) for row in x]
        self.check(packed(PUBLISHED / "mlnet_cifar_ckpt"), {"Input": x}, "add_1", results)

    def test_a_text_graph_without_weights_is_refused(self):
        with Trial(
            (PUBLISHED / "openpose_mobilenet_thin.pbtxt").read_bytes(), {"image": noise(32, 32, 3)}, {}
        ) as trial:
            self.assertRaisesRegex(RefusedError, "missing_variables", trial.rewrite)
