"""What it takes to keep transformers and deep models in integers, and the search for their precisions."""

import unittest

import numpy as np

from tests.onnx.check import run_lite, run_onnx
from tests.onnx.files import BUILT_IN, assert_exact, normal, operators, parse, rewrite
from tests.onnx.samples import snr_db

CENTRED = "m = ReduceMean (x, last) \n d = Sub (x, m) \n s = Mul (d, d) \n"
NORMS = {
    "layer norm": "y = LayerNormalization (x, ones)",
    "spelled out": CENTRED + "v = ReduceMean (s, last) \n e = Add (v, epsilon) \n r = Sqrt (e) \n y = Div (d, r)",
    "by a sum that drops its axis": CENTRED
    + "t = ReduceSum <keepdims = 0> (s, last) \n v = Div (t, width) \n e = Max (v, epsilon) \n"
    "u = Unsqueeze (e, last) \n r = Sqrt (u) \n y = Div (d, r)",
}


def norm(body):
    constants = dict(ones=np.ones(64, "f"), last=[-1], epsilon=np.float32(0.01), width=np.float32(64))
    return parse(f"g (float[1,8,64] x) => (float[1,8,64] y) {{ {body} }}", **constants)


def tokens(seed, outlier=300):
    x = normal(32, 1, 8, 64, seed=seed)
    x[:, :, 0, 5] += outlier
    return {"x": x}


def new_snr_db(model, data, drawn):
    return snr_db(run_onnx(model.SerializeToString(), drawn)["y"], run_lite(data, drawn, BUILT_IN)["y"])


class UnevenRows(unittest.TestCase):
    def test_one_huge_token_does_not_spoil_the_variances_of_the_others(self):
        for name, body in NORMS.items():
            with self.subTest(name):
                data, report = rewrite(norm(body), tokens(0), "--activation-bits", "16")
                self.assertTrue(report["summary"]["fully_quantized"])
                self.assertGreater(new_snr_db(norm(body), data, tokens(1)), 35)

    def test_the_scaled_rows_compute_the_same_with_an_epsilon_that_matters(self):
        for name, body in NORMS.items():
            with self.subTest(name):
                self.assertIn("REDUCE_MAX", operators(assert_exact(norm(body), drawn={"x": tokens(0)["x"] / 10})))

    def test_even_rows_are_left_as_they_are(self):
        data, _ = rewrite(norm(NORMS["layer norm"]), tokens(0, outlier=0))
        self.assertNotIn("REDUCE_MAX", operators(data))


class Search(unittest.TestCase):
    def test_its_trials_do_not_add_up_in_memory(self):
        blocks = 40
        body = "\n".join(
            f"a{i} = MatMul (x{i}, v{i}) \n b{i} = Relu (a{i}) \n"
            f"c{i} = MatMul (b{i}, w{i}) \n x{i + 1} = Add (x{i}, c{i})"
            for i in range(blocks)
        )
        weights = {f"v{i}": normal(32, 32, seed=i) / 4 for i in range(blocks)}
        weights |= {f"w{i}": normal(32, 32, seed=blocks + i) / 100 for i in range(blocks)}
        model = parse(f"g (float[1,32] x0) => (float[1,32] y) {{ {body} \n y = Identity (x{blocks}) }}", **weights)
        data, report = rewrite(model, {"x0": normal(100, 1, 32)}, "--min-snr", "35", "--max-memory", "32MiB")
        self.assertIn("w8a16", report["precision"])
        self.assertGreater(new_snr_db(model, data, {"x0": normal(100, 1, 32, seed=1)}), 34)
