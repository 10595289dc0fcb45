"""A model with QuantizeLinear nodes keeps the ranges that it came with."""

import logging
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter
from onnx import numpy_helper
from onnxruntime import quantization

from tests.onnx import samples
from tests.onnx.check import CORPUS, run_lite, run_onnx
from tests.onnx.files import draw, normal, operators, parse, rewrite

# As PyTorch exports a model that was trained with fake quantizers.
TRAINED = """g (float[1,3,6,6] x) => (float[1,4,4,4] y) {
    xq = QuantizeLinear (x, x_scale, x_zero)
    xd = DequantizeLinear (xq, x_scale, x_zero)
    wq = QuantizeLinear <axis=0> (w, w_scale, w_zero)
    wd = DequantizeLinear <axis=0> (wq, w_scale, w_zero)
    c = Conv (xd, wd)
    r = Relu (c)
    yq = QuantizeLinear (r, y_scale)
    y = DequantizeLinear (yq, y_scale)
}"""


class Reader(quantization.CalibrationDataReader):
    def __init__(self, drawn):
        self.feeds = iter(samples.feeds(drawn))

    def get_next(self):
        return next(self.feeds, None)


def scales_of(data):
    return [each["quantization_parameters"]["scales"] for each in Interpreter(model_content=data).get_tensor_details()]


class Quantizers(unittest.TestCase):
    def test_trained_grids_reach_the_file(self):
        w = normal(4, 3, 3, 3)
        w_scale = np.float32(np.abs(w).max(axis=(1, 2, 3)) / 127)
        grids = dict(x_scale=np.float32(0.02), x_zero=np.uint8(100), y_scale=np.float32(0.03))
        model = parse(TRAINED, 13, w=w, w_scale=w_scale, w_zero=np.zeros(4, np.int8), **grids)
        drawn = draw(model, 16)
        data, report = rewrite(model, drawn)
        ends = [*report["tflite"]["inputs"], *report["tflite"]["outputs"]]
        np.testing.assert_allclose(
            [(end["scale"], end["zero_point"]) for end in ends], [(0.02, -28), (0.03, -128)], 1e-6
        )
        self.assertTrue(any(len(found) == 4 and np.allclose(found, w_scale, 1e-5) for found in scales_of(data)))
        self.assertEqual([name for name in operators(data) if name != "TRANSPOSE"], ["CONV_2D"])
        got, want = run_lite(data, drawn)["y"], run_onnx(model.SerializeToString(), drawn)["y"]
        self.assertLess(np.abs(got - want).max(), 0.031)

    def test_a_clip_of_the_codes_narrows_the_range(self):
        """PyTorch's default for x86 has 7 bits."""
        text = TRAINED.replace("y = DequantizeLinear (yq,", "yc = Clip (yq, , most) \n y = DequantizeLinear (yc,")
        grids = dict(x_scale=np.float32(0.02), x_zero=np.uint8(100), y_scale=np.float32(0.03), most=np.uint8(127))
        model = parse(text, 13, w=normal(4, 3, 3, 3), w_scale=np.float32([0.03] * 4), w_zero=np.int8([0] * 4), **grids)
        drawn = draw(model, 16)
        data, report = rewrite(model, drawn)
        self.assertEqual([name for name in operators(data) if name != "TRANSPOSE"], ["CONV_2D"])
        got, want = run_lite(data, drawn)["y"], run_onnx(model.SerializeToString(), drawn)["y"]
        self.assertAlmostEqual(got.max(), 127 * 0.03, 4)
        self.assertLess(np.abs(got - want).max(), 0.031)

    def test_a_model_that_onnx_runtime_quantized(self):
        drawn = {"image": normal(32, 1, 3, 32, 32)}
        logging.disable(logging.WARNING)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "qdq.onnx")
            quantization.quantize_static(CORPUS / "resnet_dynamo.onnx", path, Reader(drawn), per_channel=True)
            data, report = rewrite(path, drawn)
            want, weights = run_onnx(path, drawn)["output"], onnx.load(path).graph.initializer
        self.assertTrue(report["summary"]["fully_quantized"])
        given = [numpy_helper.to_array(each) for each in weights if each.name.endswith("_scale") and not each.dims]
        found = np.concatenate([scales for scales in scales_of(data) if len(scales) == 1])
        self.assertGreater(len(given), 8)
        self.assertEqual([scale for scale in given if not np.isclose(found, scale, 1e-5, 0).any()], [])
        self.assertGreater(samples.snr_db(want, run_lite(data, drawn)["output"]), 30)
        # The ReLUs that ONNX Runtime left to the grids also hold in the model that the file is measured against.
        self.assertGreater(report["accuracy"]["outputs"][0]["snr_db"], 25)
