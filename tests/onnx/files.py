"""Builds small ONNX models, has quantd rewrite them, and runs both."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx import helper, numpy_helper

from tests.onnx.check import run_lite, run_onnx
from tests.support.daemon import run_quantd

IN_FLOAT = "--precision", "*:float", "--io", "float"
BUILT_IN = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


class Refusal(Exception):
    pass


def parse(text, opset=18, **weights):
    """A model from a graph in ONNX's text syntax, which may go on with functions. `weights` are its initializers."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items())
    return model


def normal(*shape, seed=0):
    return np.random.RandomState(seed).normal(size=shape).astype(np.float32)


def draw(model, count=4):
    """Samples for each input, as {name: array [count, *shape]}."""
    return {
        each.name: normal(count, *(dim.dim_value for dim in each.type.tensor_type.shape.dim), seed=seed).astype(
            helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type)
        )
        for seed, each in enumerate(model.graph.input)
    }


def rewrite(model, drawn, *flags):
    """The file and the report. The model is a message or a path."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(model, onnx.ModelProto):
            (folder / "model.onnx").write_bytes(model.SerializeToString())
            model = folder / "model.onnx"
        np.savez(folder / "x.npz", **drawn)
        done = run_quantd("rewrite", model, "--samples", folder / "x.npz", "-o", "-", "--report", folder / "r", *flags)
        if done.returncode in (1, 2):
            raise Refusal(done.stderr.decode())
        assert done.returncode == 0, (done.returncode, done.stderr)
        return done.stdout, json.loads((folder / "r").read_text())


def operators(data):
    lite = Interpreter(model_content=data, experimental_op_resolver_type=BUILT_IN)
    return [each["op_name"] for each in lite._get_ops_details()]


def assert_exact(model, *flags, drawn=None):
    """Left in float, the file computes what ONNX Runtime does. Returns the file."""
    drawn = drawn or draw(model)
    data, _ = rewrite(model, drawn, *IN_FLOAT, *flags)
    got, want = run_lite(data, drawn, BUILT_IN), run_onnx(model.SerializeToString(), drawn)
    assert got.keys() == want.keys(), list(got)
    for name, array in want.items():
        assert got[name].shape == array.shape, (name, got[name].shape, array.shape)
        np.testing.assert_allclose(got[name], array, rtol=1e-4, atol=1e-5 * np.abs(array).max(initial=1), err_msg=name)
    return data
