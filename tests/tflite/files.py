"""Holds quantd's executor against TensorFlow, and its .tflite files against the stock interpreter.

It needs tests/tflite/run_ir, built beside $QUANTD. Samples and results are dicts of arrays, with one run of the model
at each position of the first axis.
"""

import collections
import io
import json
import multiprocessing
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema

from tests.support.daemon import PATIENCE, QUANTD, run_quantd

RUN_IR = Path(QUANTD).parent / "tests/tflite/run_ir"
KERNELS = tf.lite.experimental.OpResolverType
REFERENCE, BUILT_IN, XNNPACK = KERNELS.BUILTIN_REF, KERNELS.BUILTIN_WITHOUT_DEFAULT_DELEGATES, KERNELS.AUTO

# The steps by which lib/execute/integer.h lets a kernel differ from the reference. All others give its bytes.
STEPS = {
    **{(name, "int8"): 1 for name in ("HARD_SWISH", "SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", "BATCH_MATMUL")},
    **{(name, "int16"): 16 for name in ("TANH", "LOGISTIC", "SOFTMAX", "BATCH_MATMUL")},
}
# Nothing in a file with a WHILE is compared but its outputs, to which all those steps add up.
STEPS_AFTER_WHILE = {"int8": 2, "int16": 256}

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}

# How far the passes together may move a float by rounding differently. See worst_error.
ROUNDING = 2e-5


class RefusedError(Exception):
    """With what the command line printed."""


@dataclass
class Run:
    """What the interpreter says of a file, and computes with it."""

    outputs: dict  # as real numbers
    ends: dict  # like the report's
    operators: dict
    has_floats: bool
    codes: bytes  # for run_ir


def rows(samples):
    return [dict(zip(samples, row)) for row in zip(*samples.values())]


def encode(array, tensor):
    """Rounds as the reference kernel of QUANTIZE does."""
    scale, zero = tensor["quantization"]
    if scale:
        bounds, steps = np.iinfo(tensor["dtype"]), np.float64(np.float32(array) / np.float32(scale))
        array = np.clip(np.trunc(steps + np.copysign(0.5, steps)) + zero, bounds.min, bounds.max)
    return np.asarray(array, tensor["dtype"]).reshape(tensor["shape"])


def decode(array, tensor):
    scale, zero = tensor["quantization"]
    return (np.float64(array) - zero) * scale if scale else array


def describe(tensor):
    scale, zero = tensor["quantization"]
    return list(tensor["shape"]), np.dtype(tensor["dtype"]).name, np.float32(scale), zero


def count_operators(data):
    """In all subgraphs."""
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    codes = [model.operatorCodes[op.opcodeIndex] for graph in model.subgraphs for op in graph.operators or []]
    return dict(collections.Counter(OPERATOR_NAMES[code.builtinCode] for code in codes))


def interpret(data, kernels, samples, preserves):
    lite = tf.lite.Interpreter(
        model_content=data,
        experimental_op_resolver_type=kernels,
        experimental_preserve_all_tensors=preserves or kernels == REFERENCE,
    )
    runner = lite.get_signature_runner("serving_default")
    inputs, outputs = runner.get_input_details(), runner.get_output_details()
    del runner
    ends = {"inputs": inputs, "outputs": outputs}
    ends = {side: {name: describe(tensor) for name, tensor in ends[side].items()} for side in ends}
    counts, kept, has_floats = {}, [], False
    if kernels == REFERENCE:
        counts, kept = count_operators(data), [tensor["index"] for tensor in lite.get_input_details()]
        if "WHILE" in counts:
            kept += [tensor["index"] for tensor in lite.get_output_details()]
        else:
            kept += [index for op in lite._get_ops_details() for index in op["outputs"]]
        tensors = [each for graph in range(lite.num_subgraphs()) for each in lite.get_tensor_details(graph)]
        has_floats = any(tensor["dtype"] == np.float32 for tensor in tensors)
    lite.allocate_tensors()
    results, codes = collections.defaultdict(list), io.BytesIO()
    for row in rows(samples):
        for name, tensor in inputs.items():
            lite.set_tensor(tensor["index"], encode(row[name], tensor))
        lite.invoke()
        for name, tensor in outputs.items():
            results[name].append(decode(lite.get_tensor(tensor["index"]), tensor))
        for index in kept:
            codes.write(np.asarray(lite.get_tensor(index), np.float64).tobytes())
    return Run({name: np.stack(each) for name, each in results.items()}, ends, counts, has_floats, codes.getvalue())


class Interpreters:
    """Runs files in a child process, since a wrong one can abort."""

    pool = None

    @classmethod
    def run(cls, data, kernels, samples, preserves=False):
        cls.pool = cls.pool or ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
        try:
            return cls.pool.submit(interpret, data, kernels, samples, preserves).result(PATIENCE)
        except BrokenProcessPool:
            cls.pool = None
            raise AssertionError(f"the file aborts the kernels {kernels.name}") from None
        except (RuntimeError, ValueError) as error:
            raise AssertionError(f"the kernels {kernels.name} refuse the file: {error}") from None


def error_of(got, want):
    """The size of the error, in parts of the signal's; for indices and truth values, the share that is wrong."""
    assert got.shape == want.shape, f"the shape is {got.shape}, not {want.shape}"
    if want.dtype.kind in "iub":
        return float(np.mean(got != want)) if want.size else 0.0
    noise, signal = np.linalg.norm(np.float64(got) - np.float64(want)), np.linalg.norm(np.float64(want))
    return min(noise / signal, 1e6) if signal else 1e6 * (noise != 0)


def cautious_error_of(got, want):
    """Like error_of, with two standard errors over the runs added to the noise, as in the report."""
    if want.dtype.kind in "iub" or not want.any():
        return error_of(got, want)
    noises, signals = (np.sum(np.float64(x).reshape(len(x), -1) ** 2, 1) for x in (got - np.float64(want), want))
    spread = np.linalg.norm(noises - noises.sum() / signals.sum() * signals)
    return min(np.sqrt((noises.sum() + 2 * spread) / signals.sum()), 1e6)


def worst_error(got, want):
    """The largest error of any element, in parts of the largest finite value of the same run."""
    got, want = got.reshape(len(got), -1), want.reshape(len(want), -1)
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    sizes = np.max(np.abs(want), 1, keepdims=True, where=np.isfinite(want), initial=1e-30)
    with np.errstate(invalid="ignore"):
        return np.max(np.abs(got - want) / sizes, where=~same, initial=0)


class Trial:
    """A model with samples, and what TensorFlow computes from them."""

    def __init__(self, model, samples, want, tolerance=1e-4, **options):
        """`tolerance` is how far TensorFlow's own rounding may take it from the float executor."""
        self.samples, self.want, self.tolerance, self.options = samples, want, tolerance, options
        self.folder = tempfile.TemporaryDirectory()
        self.model_path, self.samples_path = Path(self.folder.name, "model"), Path(self.folder.name, "samples.npz")
        self.model_path.write_bytes(model)
        np.savez(self.samples_path, **samples)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.folder.cleanup()

    def run_ir(self, stage, codes=b"", **options):
        words = [f"{name}={value}" for name, value in {**self.options, **options}.items()]
        command = [RUN_IR, stage, self.model_path, self.samples_path, *words]
        done = subprocess.run(command, input=codes, capture_output=True, timeout=PATIENCE, check=False)
        assert done.returncode == 0, f"status {done.returncode}: {done.stderr.decode()}"
        return io.BytesIO(done.stdout)

    def run_passes(self):
        """Yields the model as imported and after each pass: the pass's name, the IR as text, and the outputs."""
        stream = self.run_ir("passes")
        while line := stream.readline():
            stage, count, size = line.decode().rsplit(maxsplit=2)
            text, outputs = stream.read(int(size)).decode(), {}
            for _ in range(int(count)):
                name, dtype, *sizes = stream.readline().decode().split()
                want = self.want[name]
                assert tuple(map(int, sizes)) == want.shape[1:], f"{stage} {name} is {sizes}, not {want.shape[1:]}"
                assert dtype == (want.dtype.name if want.dtype.kind in "iub" else "float32"), f"{name} is {dtype}"
                outputs[name] = np.frombuffer(stream.read(8 * want.size)).reshape(want.shape)
            assert sorted(outputs) == sorted(self.want), f"the outputs are {list(outputs)}"
            yield stage, text, outputs

    def check_executor(self):
        """In float, the model as imported gives TensorFlow's results, and no pass changes them beyond rounding."""
        (_, before, imported), *passes = self.run_passes()
        for name, want in self.want.items():
            error = error_of(imported[name], want)
            assert error <= self.tolerance, f"as imported, {name} is off by {error:.2g}:\n{before}"
        for stage, text, outputs in passes:
            for name, want in self.want.items():
                error, most = worst_error(outputs[name], imported[name]), ROUNDING * (want.dtype.kind not in "iub")
                assert error <= most, f"{stage} changes {name} by {error:.2g}, from\n{before}to\n{text}"
            before = text

    def rewrite(self, **options):
        """Returns the result and the report. An option that is None is left out."""
        report = Path(self.folder.name, "report.json")
        options = {"mode": "tflite", "samples": self.samples_path, **self.options, **options}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None]
        done = run_quantd("rewrite", self.model_path, "-o", "-", "--report", report, *flags)
        if done.returncode == 1:
            raise RefusedError(done.stderr.decode())
        assert done.returncode == 0, f"status {done.returncode}: {done.stderr.decode()}"
        return done.stdout, json.loads(report.read_text())

    def run_file(self, data, report):
        """Under each set of kernels, the reference first. The report must describe the file."""
        runs = [Interpreters.run(data, kernels, self.samples) for kernels in (REFERENCE, BUILT_IN, XNNPACK)]
        for name, kept in Interpreters.run(data, BUILT_IN, self.samples, preserves=True).outputs.items():
            assert np.array_equal(runs[1].outputs[name], kept, equal_nan=True), f"{name} reads an overwritten tensor"
        for side, found in runs[0].ends.items():
            told = {
                end["name"]: (end["shape"], end["dtype"], np.float32(end["scale"] or 0), end["zero_point"] or 0)
                for end in report["tflite"][side]
            }
            assert told == found, f"the report has the {side} {told}, and the file {found}"
        assert report["tflite"]["operators"] == runs[0].operators, f"the file has {runs[0].operators}"
        if report["options"]["io"] != "float":
            assert report["summary"]["fully_quantized"] != runs[0].has_floats, "fully_quantized is untrue"
        return runs

    def errors(self, run):
        return {name: error_of(run.outputs[name], want) for name, want in self.want.items()}

    def check_kernels(self, reference, **options):
        """Returns whether every op gives the reference kernel's bytes."""
        is_exact = True
        for line in self.run_ir("file", reference.codes, **options):
            operator, dtype, difference = line.decode().split()
            allowed = 1e-4 if dtype == "float32" else STEPS.get((operator, dtype), 0)
            allowed = STEPS_AFTER_WHILE.get(dtype, allowed) if operator == "WHILE" else allowed
            assert float(difference) <= allowed, f"{operator} in {dtype} is {difference} from the reference kernel"
            is_exact &= float(difference) == 0
        return is_exact

    def check_file(self, **options):
        """The file runs and is what its report says. Returns the report, and each kernel set's worst error.

        The samples are its validation samples too, so that it is fitted to them all, and measured on them all.
        """
        data, report = self.rewrite(validation=self.samples_path, **options)
        runs = self.run_file(data, report)
        is_exact = self.check_kernels(runs[0], **options)
        for output in report["accuracy"]["outputs"]:
            name, snr = output["name"], output.get("simulation_snr_db", output["snr_db"])
            claimed = 1 - output["agreement"] if snr is None else 10 ** (-snr / 20)
            found = [cautious_error_of(run.outputs[name], self.want[name]) for run in runs]
            # The figure is for the worst of the executor's roundings, which may be worse than any set of kernels.
            wide = 0.5 * max(*found, claimed) + (0.002 if snr else 0.05)
            least, most = found[0] - wide, max(found) + wide
            if is_exact:
                least, most = 0.98 * found[0] - self.tolerance, 1.25 * max(found) + self.tolerance
            assert least <= claimed <= most, f"the report claims an error of {claimed:.3g}, not {found}"
        return report, [max(self.errors(run).values()) for run in runs]
