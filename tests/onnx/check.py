"""Judges the .tflite file that `quantd rewrite` makes of an ONNX model, by an entry of corpus/index.json."""

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.onnx import samples

CORPUS = Path(__file__).with_name("corpus")
KERNELS = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.AUTO


def run_onnx(path, drawn):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    rows = [session.run(None, feed) for feed in samples.feeds(drawn)]
    return {output.name: np.stack(column) for output, column in zip(session.get_outputs(), zip(*rows))}


def run_lite(data, drawn, kernels=OpResolverType.AUTO):
    """Real values in and out, by the signature's keys or else by the tensors' names."""
    lite = Interpreter(model_content=data, experimental_op_resolver_type=kernels)
    if lite.get_signature_list():
        runner = lite.get_signature_runner()
        inputs, outputs = runner.get_input_details(), runner.get_output_details()
        del runner
    else:
        inputs, outputs = (
            {each["name"]: each for each in side} for side in (lite.get_input_details(), lite.get_output_details())
        )
    lite.allocate_tensors()
    rows = []
    for feed in samples.feeds(drawn):
        for name, tensor in inputs.items():
            (scale, zero), array = tensor["quantization"], feed[name]
            if scale and array.dtype.kind == "f":
                array = np.clip(
                    np.round(array / scale) + zero, np.iinfo(tensor["dtype"]).min, np.iinfo(tensor["dtype"]).max
                )
            lite.set_tensor(tensor["index"], np.asarray(array, tensor["dtype"]))
        lite.invoke()
        rows.append([real(lite.get_tensor(tensor["index"]), *tensor["quantization"]) for tensor in outputs.values()])
    return {name: np.stack(column) for name, column in zip(outputs, zip(*rows))}


def real(codes, scale, zero):
    return (np.float32(codes) - zero) * scale if scale else codes


class Subject:
    def __init__(self, program, path, about):
        self.program, self.path, self.about = program, path, about
        self.calibration, self.test = (samples.draw(about, part) for part in ("calibration", "judging"))
        source = path.with_name(about.get("judge_by", path.name))
        self.want = run_onnx(source, self.test)
        # Two suites often give the same file.
        self.run = functools.cache(lambda data, kernels: run_lite(data, self.test, kernels))

    def quantize(self, *flags):
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/x.npz", **self.calibration)
            command = [self.program, "rewrite", self.path, "--samples", f"{folder}/x.npz", "-o", f"{folder}/m.tflite"]
            done = subprocess.run([*command, *flags], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return Path(folder, "m.tflite").read_bytes()

    def worst(self, data, measure):
        """The least figure of any float output under either kernel set. Names and shapes must be the source's."""
        figures = []
        for kernels in KERNELS:
            got = self.run(data, kernels)
            shapes = [{name: array.shape for name, array in each.items()} for each in (got, self.want)]
            assert shapes[0] == shapes[1], f"the outputs are {shapes[0]}, not {shapes[1]}"
            for name, want in self.want.items():
                if want.dtype.kind == "f":
                    figures.append(measure(want, got[name]))
                else:
                    assert np.mean(want == got[name]) >= 0.8, f"{name} agrees in {np.mean(want == got[name]):.0%}"
        return min(figures)


def explained(want, got):
    want = np.float64(want)
    return float(1 - np.sum((got - want) ** 2) / (np.sum((want - want.mean(0)) ** 2) + 1e-30))


def exact(subject):
    """Left in float, the file computes what the source does."""
    found = subject.worst(subject.quantize("--precision", "*:float", "--io", "float"), samples.snr_db)
    assert found >= subject.about.get("exact_db", 70), f"{found:.1f} dB"


def integer(subject):
    """The file is all integer, and near ONNX Runtime's better calibration, which leaves some ops in float."""
    data, peer = subject.quantize("--min-r2", "off"), subject.about.get("peer_db")
    types = {np.dtype(tensor["dtype"]).name for tensor in Interpreter(model_content=data).get_tensor_details()}
    assert subject.about.get("floats") or "float32" not in types, "float tensors remain"
    found, least = subject.worst(data, samples.snr_db), min(peer - 3, 28) if peer else 3
    assert found >= least, f"{found:.1f} dB; at least {least:.1f} wanted"
    return found - peer if peer else None


def default(subject):
    """With no option, every output follows the source's on new samples."""
    found = subject.worst(subject.quantize(), explained)
    assert found >= 0.8, f"R squared is {found:.2f}"


def layout(subject):
    """With channels last at its ends, the file has no more transposes than its entry allows."""
    lite = Interpreter(model_content=subject.quantize("--min-r2", "off", "--channels-last"))
    count = sum(each["op_name"] == "TRANSPOSE" for each in lite._get_ops_details())
    assert count <= subject.about["transposes"], f"{count} transposes; at most {subject.about['transposes']} wanted"
