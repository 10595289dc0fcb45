"""Patterns of trained ResNets and transformers that lose much in int8 unless tuning knows them."""

import unittest

import numpy as np

from tests.onnx.check import run_lite, run_onnx
from tests.onnx.files import normal, operators, parse, rewrite
from tests.onnx.samples import snr_db


def in_int8(nodes, x, **weights):
    """The file's operators, and its dB on the second half of the samples `x`."""
    model = parse(f"g (float{list(x.shape[1:])} x) => (float[] y) {{ {nodes} }}", **weights)
    sent, new = ({"x": half} for half in np.split(x, 2))
    data, _ = rewrite(model, sent, "--min-r2", "off")
    return operators(data), snr_db(run_onnx(model.SerializeToString(), new)["y"], run_lite(data, new)["y"])


class Tuning(unittest.TestCase):
    def test_a_residual_branch_gets_no_codes_where_the_sum_is_cut_off(self):
        nodes = "r = Relu (x) \n a = MatMul (r, w) \n b = MatMul (x, v) \n s = Add (a, b) \n y = Relu (s)"
        w = normal(16, 16) / 4
        w[:, 0] = -10
        _, found = in_int8(nodes, normal(64, 50, 16), w=w, v=normal(16, 16, seed=1) / 4)
        self.assertGreater(found, 33)

    def test_a_layer_norm_keeps_the_small_squares_beside_a_large_one(self):
        x = normal(64, 20, 256)
        x[:, 0, 7] = 40
        _, found = in_int8("y = LayerNormalization (x, gain)", x, gain=np.ones(256, np.float32))
        self.assertGreater(found, 21)

    def test_a_norm_keeps_the_clip_of_its_squares(self):
        nodes = "s = Mul (x, x) \n c = Clip (s, low, high) \n m = ReduceMean (c, last) \n y = Sqrt (m)"
        _, found = in_int8(nodes, normal(64, 4, 16) * 4, low=np.float32(0), high=np.float32(6), last=np.int64([1]))
        self.assertGreater(found, 35)

    def test_the_norm_of_a_long_row_does_not_overflow(self):
        x = np.random.RandomState(0).rand(16, 1, 200_000).astype(np.float32)
        _, found = in_int8("s = Mul (x, x) \n m = ReduceMean (s, last) \n y = Sqrt (m)", x, last=np.int64([1]))
        self.assertGreater(found, 35)

    def test_the_guard_against_nan_after_a_softmax_is_no_table(self):
        nodes = "s = Softmax (x) \n n = IsNaN (s) \n g = Where (n, zero, s) \n y = MatMul (g, w)"
        found, decibels = in_int8(nodes, normal(64, 20, 8), zero=np.float32(0), w=normal(8, 4))
        self.assertNotIn("GATHER", found)
        self.assertGreater(decibels, 35)


class Reports(unittest.TestCase):
    def test_the_figure_holds_for_a_long_softmax_at_16_bits(self):
        model = parse("g (float[8,2000] x) => (float[] y) { s = Softmax (x) \n y = MatMul (s, w) }", w=normal(2000, 4))
        x = normal(16, 8, 2000)
        x[..., 0] = 14
        data, report = rewrite(model, {"x": x}, "--activation-bits", "16")
        found = snr_db(run_onnx(model.SerializeToString(), {"x": x})["y"], run_lite(data, {"x": x})["y"])
        self.assertAlmostEqual(report["accuracy"]["outputs"][0]["snr_db"], found, delta=2)
