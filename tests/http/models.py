"""Models for the tests: the shipped ones, and graphs in the text format."""

import functools
import gzip
import io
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
