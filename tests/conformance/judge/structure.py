"""Questions about a GraphDef's shape that do not depend on how a rewriter names its own nodes."""

import collections

import tensorflow.compat.v1 as tf

FORWARDING = {"Identity", "Reshape", "ExpandDims", "Squeeze", "Transpose", "Enter", "RefEnter", "Exit", "Switch"}
SELECTING = FORWARDING | {"MaxPool", "Pad", "SpaceToBatchND", "BatchToSpaceND", "StridedSlice"}
SHAPE_ONLY = {"Shape", "Size", "Rank"}
LAYERS = {"Conv2D", "Conv3D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "MatMul", "BatchMatMulV2"}


def is_quantizer(node):
    return node.op.startswith("FakeQuantWithMinMax")


class Live:
    """The part of a graph that the given outputs are computed from."""

    def __init__(self, graph_def, outputs=("output",)):
        self.all = {node.name: node for node in graph_def.node}
        assert len(self.all) == len(graph_def.node), "two nodes share a name"
        self.nodes, self.consumers = {}, collections.defaultdict(list)
        pending = [self.all[name] for name in outputs]
        while pending:
            node = pending.pop()
            if node.name not in self.nodes:
                self.nodes[node.name] = node
                for source in self.inputs(node):
                    self.consumers[source.name].append(node)
                    pending.append(source)

    def inputs(self, node):
        return [self.all[name.split(":")[0]] for name in node.input if not name.startswith("^")]

    def quantizers(self):
        """name -> (op, bits, narrow range)"""
        return {
            n.name: (n.op, n.attr["num_bits"].i or 8, n.attr["narrow_range"].b)
            for n in self.nodes.values()
            if is_quantizer(n)
        }

    def variables(self):
        return {n.name for n in self.nodes.values() if n.op in ("VariableV2", "VarHandleOp")}

    def layer(self, name):
        """The live op for a layer of the input graph: itself, or its folded copy."""
        found = self.nodes.get(name + "_Fold") or self.nodes.get(name)
        assert found, f"neither {name} nor {name}_Fold feeds the output"
        return found

    def arrives_quantized(self, node):
        while node.op in SELECTING:
            node = self.inputs(node)[0]
        return is_quantizer(node)

    def leaves_quantized(self, node):
        """Every reader gets this node's value through a quantizer."""
        readers = [c for c in self.consumers[node.name] if c.op not in SHAPE_ONLY]
        return bool(readers) and all(
            is_quantizer(c) or c.op in FORWARDING and self.leaves_quantized(c) for c in readers
        )

    def data_nodes(self):
        """Names of the nodes whose values depend on the placeholder 'input'."""
        seen, pending = set(), ["input"]
        while pending:
            name = pending.pop()
            if name not in seen:
                seen.add(name)
                pending += [c.name for c in self.consumers[name] if c.op not in SHAPE_ONLY]
        return seen

    def weights(self, layer, data):
        operands = self.inputs(layer)[1:2] if layer.op == "Conv2DBackpropInput" else self.inputs(layer)
        return [operand for operand in operands if operand.name not in data]


def without_quantizers(graph_def):
    """Turns each quantizer into an Identity, in place."""
    for node in graph_def.node:
        if is_quantizer(node):
            node.op = "Identity"
            del node.input[1:]
            node.ClearField("attr")
            node.attr["T"].type = 1


def with_channels_last(meta):
    """A copy whose NCHW convolutions work in NHWC between two transposes, as a CPU without oneDNN needs."""
    copy = type(meta)()
    copy.CopyFrom(meta)
    nodes = copy.graph_def.node

    def transpose(name, source, order):
        constant = nodes.add(name=name + "/order", op="Const")
        constant.attr["dtype"].type = tf.int32.as_datatype_enum
        constant.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(order, tf.int32))
        node = nodes.add(name=name, op="Transpose", input=[source, constant.name])
        node.attr["T"].type = tf.float32.as_datatype_enum
        return name

    for conv in [node for node in nodes if node.op == "Conv2D" and "data_format" in node.attr]:
        if conv.attr["data_format"].s != b"NCHW":
            continue
        name, to_last = conv.name, [0, 2, 3, 1]
        conv.name += "/in_nhwc"
        conv.attr["data_format"].s = b"NHWC"
        for key in {"strides", "dilations"} & set(conv.attr):
            conv.attr[key].list.i[:] = [conv.attr[key].list.i[axis] for axis in to_last]
        conv.attr.pop("_output_shapes", None)
        conv.input[0] = transpose(name + "/to_nhwc", conv.input[0], to_last)
        transpose(name, conv.name, [0, 3, 1, 2])
    return copy
