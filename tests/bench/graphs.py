"""Synthetic GraphDefs of any size, written straight to the wire format."""

import os
import struct

FLOAT, INT32, STRING = 1, 3, 7


def varint(number):
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes(out) + bytes([number])


def field(number, data):
    data = data.encode() if isinstance(data, str) else data
    return varint(number << 3 | 2) + varint(len(data)) + data


def number(index, value):
    return varint(index << 3) + varint(value)


def attribute(name, value):
    return field(5, field(1, name) + field(2, value))


def shape(dims):
    return b"".join(field(2, number(1, size)) for size in dims)


def constant(dtype, dims, values):
    tensor = number(1, dtype) + field(2, shape(dims)) + values
    return attribute("dtype", number(6, dtype)) + attribute("value", field(8, tensor))


def strings(values):
    return constant(STRING, [len(values)], b"".join(field(8, value) for value in values))


T = attribute("T", number(6, FLOAT))
MATRIX = attribute("dtype", number(6, FLOAT)) + attribute("shape", field(7, shape([4, 4])))
WEIGHTS = constant(FLOAT, [4, 4], field(4, struct.pack("<16f", *range(-8, 8))))


class Graph:
    def __init__(self):
        self.nodes = []
        self.add("input", "Placeholder", attributes=MATRIX)

    def add(self, name, op, *inputs, attributes=T):
        node = field(1, name) + field(2, op) + b"".join(field(3, each) for each in inputs) + attributes
        self.nodes.append(field(1, node))
        return name

    def block(self, scope, x, weights=None):
        """Ten nodes, one of them a layer: about the share in a real network."""
        weights = weights or self.add(scope + "/weights", "Const", attributes=WEIGHTS)
        x = self.add(scope + "/Relu", "Relu", self.add(scope + "/MatMul", "MatMul", x, weights))
        for index in range(7):
            x = self.add(f"{scope}/Identity_{index}", "Identity", x)
        return x

    def finish(self, x):
        self.add("output", "Identity", x)
        return b"".join(self.nodes)


def chain(size):
    graph, x = Graph(), "input"
    for index in range(size // 10):
        x = graph.block(f"layer{index}", x)
    return graph.finish(x)


def fan_out(size):
    graph = Graph()
    stem = graph.block("stem", "input")
    return graph.finish([graph.block(f"layer{index}", stem) for index in range(size // 10)][0])


def concat(size):
    graph = Graph()
    parts = [graph.block(f"layer{index}", "input") for index in range(size // 10)]
    axis = graph.add("axis", "Const", attributes=constant(INT32, [], number(7, 1)))
    return graph.finish(
        graph.add("join", "ConcatV2", *parts, axis, attributes=T + attribute("N", number(3, len(parts))))
    )


def collisions(size):
    """Every layer is in one scope, and the graph holds the names that the rewrite would like."""
    graph, x = Graph(), "input"
    for index in range(size // 10):
        weights = graph.add(f"s/weights_{index}", "Const", attributes=WEIGHTS)
        layer = graph.add(f"s/MatMul_{index}", "MatMul", x, weights)
        x = relu = graph.add(f"s/Relu_{index}", "Relu", layer)
        taken = [f"{layer}/kernel_quant/min", f"{relu}/output_quant/min", f"{relu}/QuantizeAndDequantizeV2"]
        taken += [
            f"s/weights_quant_{index}/min",
            f"s/act_quant_{index}/min",
            f"quantd/init_{index}",
            f"quantd/zero_{index}",
        ]
        for name in taken:
            x = graph.add(name, "Identity", x)
    return graph.finish(x)


def saver(size):
    graph, x = Graph(), "input"
    variables = [graph.add(f"layer{index}/weights", "VariableV2", attributes=MATRIX) for index in range(size // 12)]
    for name in variables:
        x = graph.block(name.split("/")[0], x, graph.add(name + "/read", "Identity", name))
    prefix = graph.add("save/Const", "Const", attributes=constant(STRING, [], field(8, "model")))
    types = attribute("dtypes", field(1, field(6, bytes([FLOAT] * len(variables)))))
    for op, tensors in ("SaveV2", variables), ("RestoreV2", []):
        names = graph.add(f"save/{op}/tensor_names", "Const", attributes=strings(variables))
        slices = graph.add(f"save/{op}/shape_and_slices", "Const", attributes=strings([""] * len(variables)))
        graph.add("save/" + op, op, prefix, names, slices, *tensors, attributes=types)
    restores = [
        "^" + graph.add(f"save/Assign_{index}", "Assign", name, f"save/RestoreV2:{index}")
        for index, name in enumerate(variables)
    ]
    graph.add("save/restore_all", "NoOp", *restores, attributes=b"")
    return graph.finish(x)


def heavy(megabytes):
    """Layers of 1024 x 1024 random weights between 0.125 and 0.5, of either sign."""
    noise = bytearray(os.urandom(4 << 20))
    noise[3::4] = bytes(byte & 0x80 | 0x3E for byte in noise[3::4])
    weights = constant(FLOAT, [1024, 1024], field(4, bytes(noise)))
    graph, x = Graph(), "input"
    for index in range(round(megabytes * 1e6) >> 22):
        x = graph.block(f"layer{index}", x, graph.add(f"layer{index}/weights", "Const", attributes=weights))
    return graph.finish(x)


def keyword_spotter(weights):
    """A WAV file of a second, its 49 x 10 MFCCs, and a layer with `weights`, which are 490 rows of float32."""

    def integers(**values):
        return b"".join(attribute(name, number(3, value)) for name, value in values.items())

    graph = Graph()
    wav = graph.add("wav", "Placeholder", attributes=attribute("dtype", number(6, STRING)))
    audio = graph.add("audio", "DecodeWav", wav, attributes=integers(desired_channels=1, desired_samples=16000))
    window = integers(window_size=640, stride=320) + attribute("magnitude_squared", number(5, 1))
    power = graph.add("power", "AudioSpectrogram", audio, attributes=window)
    mfcc = graph.add("mfcc", "Mfcc", power, "audio:1", attributes=integers(dct_coefficient_count=10))
    sizes = graph.add("sizes", "Const", attributes=constant(INT32, [2], field(4, struct.pack("<2i", 1, 490))))
    matrix = graph.add("weights", "Const", attributes=constant(FLOAT, [490, len(weights) // 1960], field(4, weights)))
    return graph.finish(graph.add("layer", "MatMul", graph.add("flat", "Reshape", mfcc, sizes), matrix))
