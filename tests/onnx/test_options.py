"""The modes, the options and the remedies, for an ONNX model."""

import io
import json
import tempfile
import unittest
from pathlib import Path

import numpy as np

from tests.onnx import samples
from tests.onnx.check import CORPUS, run_lite, run_onnx
from tests.onnx.files import BUILT_IN, IN_FLOAT, Refusal, draw, normal, operators, parse, rewrite
from tests.support.daemon import Daemon, form, run_quantd

IMAGES = {"image": normal(8, 1, 3, 32, 32)}
WEIGHTS = dict(v=normal(4, 4), w=normal(4, 4, seed=1))
TWO_LAYERS = "g (float[n,4] x) => (float[n,4] y) { a = MatMul (x, v) \n b = Relu (a) \n y = MatMul (b, w) }"


def shapes(report):
    return {end["name"]: end["shape"] for side in ("inputs", "outputs") for end in report["tflite"][side]}


class Modes(unittest.TestCase):
    def test_the_default_is_tflite_even_without_samples(self):
        done = run_quantd("inspect", CORPUS / "resnet_legacy.onnx")
        self.assertIn(b"missing_ranges", done.stderr)

    def test_the_other_modes_name_that_one(self):
        for mode in "training", "eval", "qdq-training", "observe", "convert", "weights":
            done = run_quantd("inspect", CORPUS / "resnet_legacy.onnx", "--mode", mode)
            self.assertIn(b"unsupported_format: the input is an ONNX model, which only mode=tflite reads", done.stderr)

    def test_ranges_go_by_the_names_of_tensors(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "r").write_text('{"x": [0, 2.55], "y": [0, 25.5]}')
            report = rewrite(
                parse(TWO_LAYERS, **WEIGHTS), {"x": normal(8, 4)}, "--ranges", f"{folder}/r", "--tune=false"
            )[1]
        np.testing.assert_allclose(
            [report["tflite"][side][0]["scale"] for side in ("inputs", "outputs")], [0.01, 0.1], 1e-5
        )


class Samples(unittest.TestCase):
    def test_they_are_held_against_the_first_batch_norm(self):
        text = "g (float[1,3,8,9] x) => (float[1,3,8,9] y) { y = BatchNormalization (x, ones, means, means, ones) }"
        model = parse(text, ones=np.float32([1, 1, 1]), means=np.float32([9, 0, -9]))
        usual = normal(32, 3, 8, 9) + np.float32([9, 0, -9])[:, None, None]
        for flags in [], ["--channels-last"]:
            for x, warns in (usual, False), (usual[:, ::-1], True):
                codes = [each["code"] for each in rewrite(model, {"x": x}, *flags)[1]["warnings"]]
                self.assertEqual("unusual_samples" in codes, warns, flags)


class Ends(unittest.TestCase):
    def test_inner_tensors_become_the_ends(self):
        drawn = {"a": normal(8, 3, 4)}
        data, report = rewrite(parse(TWO_LAYERS, **WEIGHTS), drawn, "--inputs", "a@3x4", "--outputs", "b", *IN_FLOAT)
        self.assertEqual(shapes(report), {"a": [3, 4], "b": [3, 4]})
        np.testing.assert_array_equal(run_lite(data, drawn)["b"], np.maximum(drawn["a"], 0))

    def test_the_batch_is_1_unless_the_samples_come_in_batches(self):
        for array, batch in (normal(8, 4), 1), (normal(8, 1, 4), 1), (normal(8, 2, 4), 2):
            self.assertEqual(shapes(rewrite(parse(TWO_LAYERS, **WEIGHTS), {"x": array})[1])["x"], [batch, 4])

    def test_an_unknown_name_gets_the_nearest(self):
        with self.assertRaisesRegex(Refusal, 'unknown_tensor.*the nearest tensor is "output"'):
            rewrite(CORPUS / "resnet_legacy.onnx", IMAGES, "--outputs", "outptu")

    def test_the_remedy_cuts_off_what_cannot_run(self):
        layers = "a = MatMul ({}, v) \n s = Shape (a) \n b = MatMul (a, w) \n {} = Reshape (b, s)"
        with Daemon() as daemon:

            def post(model, query=""):
                file = io.BytesIO()
                np.save(file, normal(8, 4))
                body = form(model=model.SerializeToString(), samples=file.getvalue())
                return json.loads(daemon.request("POST", f"/v1/inspect?{query}", *body).body)

            for nodes, options in (
                (layers.format("x", "c") + "\n d = Det (c) \n y = Hardmax (d)", {"outputs": "c"}),
                ("c = Det (x) \n d = Hardmax (c) \n" + layers.format("d", "y"), {"inputs": "d"}),
            ):
                model = parse(f"g (float[1,4] x) => (float[1,4] y) {{ {nodes} }}", **WEIGHTS)
                problem = post(model)
                self.assertEqual([node["op"] for node in problem["nodes"]], ["Det", "Hardmax"])
                self.assertEqual(problem["remedy"]["options"], options)
                self.assertEqual(post(model, "=".join(*options.items()))["summary"]["layers_quantized"], 2)


class Modules(unittest.TestCase):
    def test_both_exporters_name_the_same_modules(self):
        for exporter in "legacy", "dynamo":
            for flags, left in (("--exclude", "0.0"), ["0.0"]), (("--precision", "2:float"), ["2.f.0.0", "2.f.1.0"]):
                report = rewrite(CORPUS / f"resnet_{exporter}.onnx", IMAGES, *flags)[1]
                found = [each["node"].partition("/")[0] for each in report["skipped"] if each["op"] == "Conv"]
                self.assertEqual(found, left, exporter)

    def test_a_call_stands_for_the_nodes_of_its_function(self):
        text = """g (float[1,4] x) => (float[1,4] y) { a = local.Layer (x, v) \n y = local.Layer (a, w) }
        <domain: "local", opset_import: ["": 18]> Layer (p, k) => (q) { q = MatMul (p, k) }"""
        report = rewrite(parse(text, **WEIGHTS), {"x": normal(8, 4)}, "--exclude", "a")[1]
        self.assertEqual([each["node"] for each in report["skipped"]], ["a/q"])
        self.assertEqual([each["layer"] for each in report["matches"]], ["y/q"])

    def test_a_name_that_matches_nothing_is_a_warning(self):
        report = rewrite(CORPUS / "resnet_dynamo.onnx", IMAGES, "--exclude", "backbone")[1]
        self.assertIn("unmatched_pattern", [each["code"] for each in report["warnings"]])


class ChannelsLast(unittest.TestCase):
    def test_ends_with_their_channels_first_move_and_samples_do_not(self):
        text = """g (float[2,3,4,5] image, float[2,3,4,5] rows, float[2,5,4,3] last)
                 => (float[2,6,4,5] maps, float[2,3,4,5] sums, float[2,5,4,6] kept) {
            scaled = Mul (image, factors)
            maps = Conv (scaled, w)
            sums = Softmax (rows)
            first = Transpose <perm=[0, 3, 1, 2]> (last)
            c = Conv (first, w)
            kept = Transpose <perm=[0, 2, 3, 1]> (c)
        }"""
        model = parse(text, factors=normal(3, 1, 1), w=normal(6, 3, 1, 1))
        drawn = draw(model, 8)
        want = run_onnx(model.SerializeToString(), drawn)
        want["maps"] = np.moveaxis(want["maps"], 2, -1)
        fed = {**drawn, "image": np.moveaxis(drawn["image"], 2, -1)}
        for flags, least in (IN_FLOAT, 100), ((), 25):
            data, report = rewrite(model, drawn, "--channels-last", *flags)
            self.assertNotIn("TRANSPOSE", operators(data))
            for name, got in run_lite(data, fed, BUILT_IN).items():
                self.assertEqual(got.shape, want[name].shape)
                self.assertGreater(samples.snr_db(want[name], got), least, name)

    def test_samples_and_validation_give_the_figures_that_they_do_without_it(self):
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/v.npy", np.sort(normal(4, 3, 32, 32, seed=1)))
            flags = "--tune=false", "--validation", f"{folder}/v.npy"
            reports = [
                rewrite(CORPUS / "resnet_dynamo.onnx", IMAGES, *flags, *more)[1] for more in ([], ["--channels-last"])
            ]
        self.assertEqual(reports[0]["accuracy"]["outputs"], reports[1]["accuracy"]["outputs"])
        self.assertEqual(shapes(reports[1])["image"], [1, 32, 32, 3])
