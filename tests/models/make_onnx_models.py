"""Writes the ONNX models that the fuzzer and the allocation tests start from.

$(tests/environment onnx)/bin/python -m tests.models.make_onnx_models
"""

import io
import tarfile
from pathlib import Path

import numpy as np
import onnx

from tests.onnx.files import normal, parse
from tests.onnx.test_standard import cases, with_constants

HERE = Path(__file__).parent

EXTERNAL = """g (float[batch,2,4,4] x) => (float[batch,3] y) {
    ["/conv/Conv"] c = Conv <pads=[1, 1, 1, 1]> (x, w)
    q = QuantizeLinear (c, step)
    d = DequantizeLinear (q, step)
    p = MaxPool <kernel_shape=[2, 2], strides=[2, 2]> (d)
    f = Flatten (p)
    ["/head/Gemm"] y = Gemm (f, v)
}"""

# Nothing needs "angles" unless the option `outputs` names it, and then it is refused.
CONTROL = """g (float[1,4] x) => (float[1,4] y) {
    h, all = Loop (steps, , x) <body = b (int64 i, bool go, float[1,4] s) => (bool on, float[1,4] t, float[1,4] u) {
        on = Identity (go)
        first = Less (i, one)
        t = If (first) <then_branch = a () => (float[1,4] m) { m = MatMul (s, w) },
                        else_branch = c () => (float[1,4] n) { n = local.Leak <slope=0.5> (s) }>
        u = Tanh (t)
    }>
    rows = SplitToSequence <keepdims=0> (all)
    longer = SequenceInsert (rows, h)
    joined = ConcatFromSequence <axis=0> (longer)
    y = ReduceMean <axes=[0]> (joined)
    angles = Hardmax (y)
}
<domain: "local", opset_import: ["": 17]>
Leak <slope: float = 0.25> (p) => (q) { q = LeakyRelu <alpha: float = @slope> (p) }"""

RECURRENT = """g (float[8,1,2] x) => (float[8,1,1,2] y) {
    all = LSTM <hidden_size=2> (x, w, r)
    rows = Squeeze (all, one)
    y = GRU <hidden_size=2, direction="reverse"> (rows, v, v)
}"""


def write_node_models(path):
    """The smallest of the standard's tests for each set of ops and attributes, as seeds for all translations."""
    chosen = {}
    for case, inputs, _ in cases():
        data = with_constants(case.model, inputs)[0].SerializeToString()
        kind = tuple((node.op_type, len(node.input), len(node.attribute) // 2) for node in case.model.graph.node)
        if kind not in chosen or len(data) < len(chosen[kind][1]):
            chosen[kind] = case.name, data
    with tarfile.open(path, "w:xz") as tar:
        for name, data in sorted(chosen.values()):
            entry = tarfile.TarInfo(f"{name}.onnx")
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))


def main():
    model = parse(EXTERNAL, w=normal(4, 2, 3, 3), v=normal(16, 3), step=np.float32(0.05))
    (HERE / "external").mkdir(exist_ok=True)
    (HERE / "external/model.data").unlink(missing_ok=True)
    onnx.save(model, HERE / "external/model.onnx", save_as_external_data=True, location="model.data", size_threshold=64)
    onnx.save(parse(CONTROL, 17, steps=np.int64(2), one=np.int64(1), w=normal(4, 4)), HERE / "control.onnx")
    weights = dict(w=normal(1, 8, 2), r=normal(1, 8, 2, seed=1), v=normal(1, 6, 2), one=np.int64([1]))
    onnx.save(parse(RECURRENT, **weights), HERE / "recurrent.onnx")
    write_node_models(HERE / "onnx_nodes.tar.xz")


if __name__ == "__main__":
    main()
