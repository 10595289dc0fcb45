"""Models for the tests: the shipped ones, and graphs in the text format."""

import array
import functools
import gzip
import io
import math
import random
import tarfile

from tests.support.daemon import ROOT, run_quantd

FOLDER = ROOT / "tests" / "models"
SAMPLE_PATH = ROOT / "deploy" / "sample.meta"
SAMPLE = SAMPLE_PATH.read_bytes()
FROZEN = (FOLDER / "frozen.pb").read_bytes()

FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'
DTYPE = 'attr { key: "dtype" value { type: DT_FLOAT } }'
SHAPE = "dim { size: 2 } dim { size: 2 }"
INPUT = f'node {{ name: "x" op: "Placeholder" {DTYPE} attr {{ key: "shape" value {{ shape {{ {SHAPE} }} }} }} }}\n'


def node(name, op, *inputs, kind="node"):
    reads = "".join(f'input: "{each}" ' for each in inputs)
    return f'{kind} {{ name: "{name}" op: "{op}" {reads}{FLOAT} }}\n'


def weights(name, value):
    tensor = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ {SHAPE} }} float_val: [{value}, -1, 0.5, 2] }}"
    return f'node {{ name: "{name}" op: "Const" {DTYPE} attr {{ key: "value" value {{ {tensor} }} }} }}\n'


def chain(layers=1, value=1):
    """Dense layers, one after another. The last node is dense{layers}/Relu."""
    lines = [INPUT]
    for i in range(1, layers + 1):
        lines += [
            weights(f"dense{i}/weights", value),
            node(f"dense{i}/MatMul", "MatMul", f"dense{i - 1}/Relu" if i > 1 else "x", f"dense{i}/weights"),
            node(f"dense{i}/Relu", "Relu", f"dense{i}/MatMul"),
        ]
    return "".join(lines).encode()


SMALL = chain()
TRAINS = SMALL + node("step", "ApplyGradientDescent", "dense1/weights", "x", "x").encode()
PARTLY_FLOAT = SMALL + node("erf", "Erf", "dense1/Relu").encode()


def padded(model, size):
    """A text model, grown by comments."""
    return model + (b"#" * 1023 + b"\n") * (size // 1024)


def doubling_calls(levels):
    """Each function calls the one below it twice, so that inlining gives 2 ** levels nodes."""
    lines = [INPUT, node("y", f"f{levels}", "x"), "library {\n"]
    for level in range(levels + 1):
        op, port = (f"f{level - 1}", "out") if level else ("Relu", "activations")
        lines += [
            f'function {{ signature {{ name: "f{level}" input_arg {{ name: "in" type: DT_FLOAT }}',
            ' output_arg { name: "out" type: DT_FLOAT } }\n',
            node("a", op, "in", kind="node_def"),
            node("b", op, f"a:{port}:0", kind="node_def"),
            f'ret {{ key: "out" value: "b:{port}:0" }} }}\n',
        ]
    return "".join([*lines, "}\n"]).encode()


@functools.cache
def slow():
    """Keeps a worker busy for far longer than a request takes."""
    return gzip.compress(chain(8000), 1)


def npy(*shape, seed=0):
    """Seeded floats between -1 and 1 in NumPy's format. They repeat after some thousands."""
    chance, count = random.Random(seed), math.prod(shape)
    values = array.array("f", (chance.uniform(-1, 1) for _ in range(4999))) * (count // 4999 + 1)
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + values[:count].tobytes()


SAMPLES = npy(32, 4, 4, 2)  # for FROZEN
IMAGE = (32, 32, 16)


def convolutions(layers):
    """Each takes and gives an IMAGE, and gives the mean of what its window holds."""

    def shape(*sizes):
        return " ".join(f"dim {{ size: {size} }}" for size in sizes)

    depth = IMAGE[-1]
    tensor = f"dtype: DT_FLOAT tensor_shape {{ {shape(3, 3, depth, depth)} }} float_val: {1 / 9 / depth}"
    settings = 'attr { key: "strides" value { list { i: [1, 1, 1, 1] } } } attr { key: "padding" value { s: "SAME" } }'
    lines = [INPUT.replace(SHAPE, shape(-1, *IMAGE))]
    for i in range(layers):
        lines += [
            f'node {{ name: "w{i}" op: "Const" {DTYPE} attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }} }}\n',
            node(f"conv{i}", "Conv2D", f"conv{i - 1}" if i else "x", f"w{i}").replace(FLOAT, f"{FLOAT} {settings}"),
        ]
    return "".join(lines).encode()


def slow_to_calibrate():
    """A model and samples that mode=tflite takes many seconds for: 300 billion multiply-adds a pass."""
    return {"model": convolutions(500), "samples": npy(256, *IMAGE)}


@functools.cache
def tflite():
    """What the command line makes of FROZEN and SAMPLES."""
    done = run_quantd("rewrite", FOLDER / "frozen.pb", "-o", "-", "--mode", "tflite", "--samples", "-", stdin=SAMPLES)
    assert done.returncode == 0, done.stderr
    return done.stdout


def tar(folder):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.add(folder, "model")
    return packed.getvalue()


@functools.cache
def rewritten(model, *flags):
    """What the command line makes of a model."""
    done = run_quantd("rewrite", "-", "-o", "-", *flags, stdin=model)
    assert done.returncode == 0, done.stderr
    return done.stdout
