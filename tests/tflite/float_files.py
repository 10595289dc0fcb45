"""Writes float .tflite files table by table, for what the stock converter does not write on demand.

Run as a module, it writes float.tflite and streaming.tflite in tests/models, for the fuzzer and the tests of failed
allocations.
"""

from pathlib import Path

import flatbuffers
import numpy as np
from tensorflow.lite.python import schema_py_generated as schema

SMALL_FILE = Path(__file__).parents[1] / "models/float.tflite"


def table(kind, **fields):
    made = getattr(schema, kind + "T")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def unpack(data):
    return schema.ModelT.InitFromPackedBuf(data, 0)


class File:
    """Tensors and operators go into the subgraph that was started last."""

    def __init__(self):
        self.model = table("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")])
        self.random = np.random.default_rng(0)
        self.start_graph()

    def start_graph(self):
        self.graph = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.graph)

    def tensor(self, name, shape, dtype="float32", data=None, **fields):
        if data is not None:
            fields["buffer"] = len(self.model.buffers)
            self.model.buffers.append(table("Buffer", data=np.frombuffer(data.tobytes(), np.uint8)))
        number = getattr(schema.TensorType, dtype.upper())
        self.graph.tensors.append(table("Tensor", name=name, shape=list(shape), type=number, **fields))
        return len(self.graph.tensors) - 1

    def input(self, name, shape, dtype="float32"):
        self.graph.inputs.append(self.tensor(name, shape, dtype))
        return self.graph.inputs[-1]

    def constant(self, values, dtype="float32", **fields):
        values = np.asarray(values, dtype)
        return self.tensor(f"c{len(self.model.buffers)}", values.shape, dtype, values, **fields)

    def weights(self, *shape, dtype="float32"):
        return self.constant(self.random.normal(size=shape) / 2, dtype)

    def add(self, name, inputs, output, options=None, custom=None, **fields):
        number = getattr(schema.BuiltinOperator, name)
        code = table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127), customCode=custom)
        if options:
            fields["builtinOptions"] = options
            fields["builtinOptionsType"] = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        index = len(self.model.operatorCodes)
        outputs = [] if output is None else [output]
        self.graph.operators.append(table("Operator", opcodeIndex=index, inputs=inputs, outputs=outputs, **fields))
        self.model.operatorCodes.append(code)
        return output

    def finish(self, *outputs):
        self.graph.outputs = list(outputs)
        return pack(self.model)


def scales(values, axis=0, zero=0):
    return table("QuantizationParameters", scale=values, zeroPoint=[zero] * len(values), quantizedDimension=axis)


def sparse_weights(file):
    """A matrix of 4 by 8 with three blocks of 1 by 4."""
    segments, indices = table("Uint8Vector", values=[0, 1, 1, 2, 3]), table("Uint16Vector", values=[1, 0, 1])
    listed = {"arraySegmentsType": 3, "arraySegments": segments, "arrayIndicesType": 2, "arrayIndices": indices}
    levels = [
        table("DimensionMetadata", **each) for each in ({"denseSize": 4}, {"format": 1, **listed}, {"denseSize": 4})
    ]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1, 2], blockMap=[1], dimMetadata=levels)
    stored = file.tensor("sparse", [4, 8], "float16", np.float16(file.random.normal(size=12)), sparsity=sparsity)
    dense = file.add("DENSIFY", [stored], file.tensor("dense", [4, 8], "float16"))
    return file.add("DEQUANTIZE", [dense], file.tensor("matrix", [4, 8]))


def small_file():
    """It has int8 and sparse float16 weights, a second subgraph and a signature."""
    f = File()
    x = f.input("x:0", [1, 3, 3, 2])
    codes = f.constant(f.random.integers(-127, 128, [2, 2, 2, 2]), "int8", quantization=scales([0.01, 0.02]))
    filters = f.add("DEQUANTIZE", [codes], f.tensor("filters", [2, 2, 2, 2]))
    options = table("Conv2DOptions", padding=1, strideW=1, strideH=1, fusedActivationFunction=1)
    y = f.add("CONV_2D", [x, filters, f.weights(2)], f.tensor("net/act/Relu;net/conv/Conv2D", [1, 2, 2, 2]), options)
    y = f.add("RESHAPE", [y], f.tensor("net/flat", [1, 8]), table("ReshapeOptions", newShape=[-1, 8]))
    y = f.add(
        "FULLY_CONNECTED",
        [y, sparse_weights(f), -1],
        f.tensor("net/head/MatMul", [1, 4]),
        table("FullyConnectedOptions"),
    )
    options = table("IfOptions", thenSubgraphIndex=1, elseSubgraphIndex=1)
    y = f.add("IF", [f.constant([True], "bool"), y], f.tensor("y:0", [1, 4]), options)
    f.graph.outputs = [y]
    ends = [[table("TensorMap", name=key, tensorIndex=index)] for key, index in (("image", x), ("scores", y))]
    f.model.signatureDefs = [table("SignatureDef", inputs=ends[0], outputs=ends[1], signatureKey="classify")]
    f.start_graph()
    return f.finish(f.add("TANH", [f.input("inner", [1, 4])], f.tensor("net/tanh", [1, 4])))


def streaming_file():
    """It adds its last input, which one variable keeps, to the input times a gain, which another holds."""
    f, shape = File(), [1, 1, 4]

    def handle(name):
        return f.add("VAR_HANDLE", [], f.tensor(name, [], "resource"), table("VarHandleOptions", sharedName=name))

    x = f.input("x", shape)
    f.add("CALL_ONCE", [], None, table("CallOnceOptions", initSubgraphIndex=1))
    handles = {name: handle(name) for name in ("last", "gain")}
    last, gain = (f.add("READ_VARIABLE", [each], f.tensor(name + "/read", shape)) for name, each in handles.items())
    f.add("ASSIGN_VARIABLE", [handles["last"], x], None)
    scaled = f.add("MUL", [x, gain], f.tensor("scaled", shape), table("MulOptions"))
    f.graph.outputs = [f.add("ADD", [scaled, last], f.tensor("y", shape), table("AddOptions"))]
    f.start_graph()
    for name in handles:
        f.add("ASSIGN_VARIABLE", [handle(name), f.weights(*shape)], None)
    return f.finish()


if __name__ == "__main__":
    SMALL_FILE.write_bytes(small_file())
    SMALL_FILE.with_name("streaming.tflite").write_bytes(streaming_file())
