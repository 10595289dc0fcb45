"""Runs files in their own runtimes, in the environment "onnx".

python -m tests.bench.peers.judge score MODEL_FOLDER FILE        prints JSON of how FILE does on the new samples
python -m tests.bench.peers.judge lay_out MODEL_FOLDER FILE OUT  the samples as a float .tflite FILE takes them
python -m tests.bench.peers.judge transposes FILE
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

from tests.onnx.check import explained, run_lite, run_onnx
from tests.onnx.files import operators
from tests.onnx.samples import feeds, snr_db

Arrays = dict[str, np.ndarray]
COMPUTE_NOTHING = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Identity", "Concat", "Slice", "Split"}
GIVE_NO_FLOATS = {"IsNaN", "IsInf", "Equal", "Less", "Greater", "ArgMax", "ArgMin"}


def runs(path: Path) -> Arrays:
    """The samples as [run, batch of 1, ...]."""
    return {name: array[:, None] for name, array in np.load(path).items()}


def for_lite(data: bytes, samples: Arrays) -> Arrays:
    """Converters rename inputs, and move their channels to the end."""
    lite = Interpreter(model_content=data)
    if lite.get_signature_list():
        inputs = lite.get_signature_runner().get_input_details()
    else:
        inputs = {each["name"]: each for each in lite.get_input_details()}
    laid_out = {}
    for key, tensor in inputs.items():
        (array,) = (array for name, array in samples.items() if len(samples) == 1 or name in key)
        is_same = array.shape[1:] == tuple(tensor["shape"])
        laid_out[key] = np.ascontiguousarray(array if is_same else np.moveaxis(array, 2, -1))
    return laid_out


def in_lite(path: Path, samples: Arrays) -> tuple[Arrays, list[str]]:
    """The outputs, and the operators that compute in float. Those that only convert an end do not count."""
    data = path.read_bytes()
    lite = Interpreter(model_content=data)
    floats = {each["index"] for each in lite.get_tensor_details() if np.dtype(each["dtype"]).kind == "f"}
    in_float = [
        op["op_name"]
        for op in lite._get_ops_details()
        if floats & set(op["outputs"]) and op["op_name"] not in ("DEQUANTIZE", "DELEGATE")
    ]
    return run_lite(data, for_lite(data, samples)), in_float


def float_nodes(graph: onnx.GraphProto) -> list[str]:
    floats = {each.name for each in graph.input if each.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}
    found = []
    for node in graph.node:
        if node.op_type in ("DequantizeLinear", "MatMulIntegerToFloat"):
            floats.update(node.output)
        elif floats & set(node.input) and node.op_type not in ("QuantizeLinear", "Shape"):
            floats.update(() if node.op_type in GIVE_NO_FLOATS else node.output)
            found += [node.op_type] * (node.op_type not in COMPUTE_NOTHING)
    return found


def in_onnx_runtime(path: Path, samples: Arrays) -> tuple[Arrays, list[str]]:
    """A QDQ file shows what it computes in float only once the runtime has fused it into integer kernels."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath, options.log_severity_level = f"{folder}/fused.onnx", 4
        options.add_session_config_entry("session.qdqisint8allowed", "1")
        onnxruntime.InferenceSession(path, options)
        in_float = float_nodes(onnx.load(options.optimized_model_filepath).graph)
    session = onnxruntime.InferenceSession(path)
    rows = [session.run(None, feed) for feed in feeds(samples)]
    return {output.name: np.stack(column) for output, column in zip(session.get_outputs(), zip(*rows))}, in_float


def float_outputs(folder: Path) -> Arrays:
    path, samples = folder / "outputs.npz", runs(folder / "new.npz")
    if not path.exists() and (folder / "model.onnx").exists():
        np.savez(path, **run_onnx(folder / "model.onnx", samples))
    elif not path.exists():
        np.savez(path, **in_lite(folder / "model.tflite", samples)[0])
    return dict(np.load(path))


def closest(want: np.ndarray, got: Arrays) -> np.ndarray:
    """Converters also rename outputs and move their channels, so the best fit counts."""
    forms = [form for each in got.values() if each.size == want.size for form in (each, np.moveaxis(each, -1, 2))]
    return max((form.reshape(want.shape) for form in forms), key=lambda form: snr_db(want, form))


def score(folder: Path, path: Path) -> None:
    got, in_float = (in_onnx_runtime if path.suffix == ".onnx" else in_lite)(path, runs(folder / "new.npz"))
    pairs = [(want, closest(want, got)) for want in float_outputs(folder).values()]
    decibels, r2 = (min(measure(*pair) for pair in pairs) for measure in (snr_db, explained))
    print(json.dumps({"decibels": decibels, "r2": r2, "in_float": in_float}))


def lay_out(folder: Path, path: Path, out: Path) -> None:
    """Writes OUT.npz, and the folder OUT with a .npy file for each input."""
    samples = runs(folder / "samples.npz")
    laid_out = {key: array[:, 0] for key, array in for_lite(path.read_bytes(), samples).items()}
    np.savez(out.with_suffix(".npz"), **laid_out)
    out.mkdir(exist_ok=True)
    for key, array in laid_out.items():
        np.save(out / f"{key}.npy", array)


def transposes(path: Path) -> None:
    print(operators(path.read_bytes()).count("TRANSPOSE"))


if __name__ == "__main__":
    {each.__name__: each for each in (score, lay_out, transposes)}[sys.argv[1]](*map(Path, sys.argv[2:]))
