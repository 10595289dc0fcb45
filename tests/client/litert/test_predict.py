"""`Result.predict` in LiteRT, and the ONNX files and the labels that the client sends."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import quantd

from tests.onnx.files import normal, parse
from tests.support.daemon import ROOT, Daemon

W, X, Y = normal(6, 4), normal(22, 6, seed=1), normal(22, 6, seed=2)


def setUpModule():
    daemon = unittest.enterModuleContext(Daemon())
    unittest.enterModuleContext(mock.patch.dict(os.environ, QUANTD_URL=daemon.url))


def dense(batch="n"):
    return parse(f"g (float[{batch},6] x) => (float[{batch},4] scores) {{ scores = MatMul (x, w) }}", w=W)


class Predict(unittest.TestCase):
    def assert_close(self, got, want):
        self.assertEqual((got.shape, got.dtype), (want.shape, np.float32))
        self.assertLess(np.linalg.norm(got - want) / np.linalg.norm(want), 0.04)

    def test_any_number_of_samples_whatever_the_batch_and_the_type_of_the_ends(self):
        for batch, options in [("n", {}), (4, {}), (4, dict(io="float")), ("n", dict(activation_bits=16))]:
            with self.subTest(batch=batch, **options):
                result = quantd.rewrite(dense(batch), samples=X, validation=X, **options)
                for count in (1, 4, 22):
                    self.assert_close(result.predict(X[:count]), X[:count] @ W)
                self.assert_close(result.predict(X[3].tolist()), X[3:4] @ W)

    def test_values_past_the_range_saturate(self):
        result = quantd.rewrite(dense(), samples=X)
        np.testing.assert_array_equal(result.predict(np.full((1, 6), 1e9)), result.predict(np.full((1, 6), 100)))

    def test_several_inputs_and_outputs_with_integers(self):
        text = """g (int64[n,2] ids, float[n,6] x) => (float[n,2,4] rows, int64[n] best) {
            rows = Gather (w, ids)
            best = ArgMax <axis=1, keepdims=0> (x)
        }"""
        ids, x = np.arange(44).reshape(22, 2) % 6, np.float32(np.eye(6)[np.arange(22) % 6])
        result = quantd.rewrite(parse(text, w=W), samples=(ids, x))
        for given in ({"x": x, "ids": ids}, [ids, x], (x, ids)):
            got = result.predict(given)
            self.assert_close(got["rows"], W[ids])
            np.testing.assert_array_equal(got["best"], np.arange(22) % 6)
        self.assertRaisesRegex(ValueError, "takes int", result.predict, [ids + 0.5, x])
        self.assertRaisesRegex(ValueError, "different numbers", result.predict, [ids[:3], x])

    def test_an_output_is_fed_back_from_zero_in_each_call(self):
        text = """g (float[1,6] x, float[1,6] h) => (float[1,4] scores, float[1,6] next) {
            kept = Mul (h, half)
            next = Add (x, kept)
            scores = MatMul (next, w)
        }"""
        model = parse(text, w=W, half=np.float32(0.5))
        result = quantd.rewrite(model, samples=X, validation=X, states={"h": "next"})
        want = np.float32(np.tril(0.5 ** np.subtract.outer(np.arange(22), np.arange(22))) @ X @ W)
        for _ in range(2):
            self.assert_close(result.predict(X), want)

    def test_says_what_is_wrong(self):
        model = parse("g (float[n,6] a, float[n,6] b) => (float[n,6] c) { c = Sub (a, b) }")
        result = quantd.rewrite(model, samples={"a": X, "b": Y})
        for message, given in [
            ("shapes cannot tell", [X, Y]),
            ("an array for each", X),
            ("inputs are", {"a": X}),
            (r"takes \(1, 6\)", {"a": X, "b": Y[:, :5]}),
            ("NaN", {"a": X, "b": Y * np.nan}),
        ]:
            self.assertRaisesRegex(ValueError, message, result.predict, given)
        for given in ("photos", Path("x.npy"), iter([X])):
            self.assertRaisesRegex(TypeError, "predict takes an array", result.predict, given)
        graph = quantd.rewrite(ROOT / "deploy/sample.meta")
        self.assertRaisesRegex(ValueError, "not a TensorFlow Lite file", graph.predict, X)


class Sending(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_a_path_brings_its_external_data_and_nothing_from_outside_its_folder(self):
        path, location = self.folder / "model/model.onnx", "weights/" + "long" * 40
        (path.parent / "weights").mkdir(parents=True)
        onnx.save(dense(), path, save_as_external_data=True, location=location, size_threshold=0)
        want = quantd.rewrite(dense(), samples=X).model
        self.assertEqual(quantd.rewrite(path, samples=X).model, want)
        self.assertEqual(quantd.wait(quantd.submit(str(path), samples=X)).model, want)
        shutil.move(path.parent / location, self.folder / "outside")
        self.assertRaisesRegex(quantd.InvalidModelError, "weights/long.* is missing", quantd.rewrite, path, samples=X)
        (path.parent / location).symlink_to(self.folder / "outside")
        self.assertRaisesRegex(ValueError, "not inside the model's folder", quantd.rewrite, path, samples=X)

    def test_labels_join_samples_of_any_form(self):
        labels = (X @ W).argmax(1)
        np.save(self.folder / "x.npy", X)
        np.save(self.folder / "y.npy", labels)
        for keywords in [
            dict(samples=X, labels=labels.tolist()),
            dict(samples=(X, labels)),
            dict(samples=self.folder / "x.npy", labels=self.folder / "y.npy"),
            dict(samples=np.split(X, 2), labels=labels),
            dict(samples=[([x], y) for x, y in zip(np.split(X, 2), np.split(labels, 2))]),
        ]:
            self.assertEqual(quantd.inspect(dense(), **keywords)["accuracy"]["task"]["float"], 1)

    def test_labels_join_a_file_with_arrays_that_hold_no_numbers(self):
        path, labels = self.folder / "samples.npz", (X @ W).argmax(1)
        others = dict(records=np.zeros(22, "f4,U3"), names=np.array(["a"] * 22), objects=np.array([{}]))
        np.savez(path, **others, x=X)
        self.assertEqual(quantd.inspect(dense(), samples=path, labels=labels)["accuracy"]["task"]["float"], 1)
        np.savez(path, x=X, y=others["names"])
        with self.assertWarnsRegex(quantd.QuantizationWarning, '"y" was left out'):
            quantd.inspect(dense(), samples=path, labels=labels)
        np.savez(path, **others)
        self.assertRaisesRegex(ValueError, "no array of real", quantd.inspect, dense(), samples=path, labels=labels)

    def test_unsuitable_labels_are_refused_only_if_they_were_given_as_such(self):
        labels = np.arange(22)
        self.assertRaisesRegex(quantd.InvalidSamplesError, "suit no", quantd.rewrite, dense(), samples=X, labels=labels)
        with self.assertWarnsRegex(quantd.QuantizationWarning, "labels_unused"):
            self.assertFalse(quantd.inspect(dense(), samples=([X], labels))["accuracy"].get("task"))
        job = quantd.submit(dense(), samples={"x": X, "labels": labels}, labels=False)
        self.assertFalse(quantd.wait(job).report["accuracy"].get("task"))
