"""Traces a Keras model into GraphDefs that name its variables and hold none of their values."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from . import _gradients, _tensorflow
from ._replay import parse_edge

_EFFECTS = "quantd/effects"  # The node that waits for every update, such as those of moving statistics.


class Trace(NamedTuple):
    graph_def: Any
    inputs: list[str]
    outputs: list[str]
    masks: list[str | None]  # for each output
    losses: list[str]  # of activity regularizers and add_loss
    structure: Any  # of the outputs, with a tf.TensorSpec for each


class Tracer:
    """`variables` has each variable of the model by its node's name, which is the same in every trace."""

    def __init__(self, model: Any, dtypes: Mapping[str, str]) -> None:
        self._model = model
        self._names: dict[int, str] = {}  # by the id of a variable's handle
        self.variables: dict[str, Any] = {}
        self.inputs = _copy_inputs(model, dtypes)
        for variable in model.weights:
            self._add_variable(variable.path, variable, variable.value.handle)

    def trace(self, training: bool) -> Trace:
        inputs = keras.tree.flatten(self.inputs)
        specs = [tf.TensorSpec(each.shape, each.dtype, _node_name(each.name)) for each in inputs]
        ends: dict[str, Any] = {}

        def forward(*tensors: Any) -> None:
            results = self._model(keras.tree.pack_sequence_as(self.inputs, tensors), training=training)
            outputs, losses = keras.tree.flatten(results), self._model.losses
            # Keras lists the weights' regularizers last. The copies of the weights have their own.
            regularized = sum(each.regularizer is not None for each in self._model.trainable_weights)
            ends["inputs"] = [each.op.name for each in tensors]
            ends["outputs"] = [_name_end(each, "output") for each in outputs]
            masks = (getattr(each, "_keras_mask", None) for each in outputs)
            ends["masks"] = [None if mask is None else _name_end(mask, "mask") for mask in masks]
            ends["losses"] = [_name_end(each, "loss") for each in losses[: len(losses) - regularized]]
            ends["structure"] = keras.tree.map_structure(tf.TensorSpec.from_tensor, results)

        with _in_plain_float32(self._model):
            graph = tf.function(forward, autograph=False).get_concrete_function(*specs).graph
        graph_def = graph.as_graph_def(add_shapes=True)
        _gradients.record(graph, graph_def)
        self._replace_captures(graph, graph_def)
        graph_def.node.add(name=_EFFECTS, op="NoOp", input=["^" + op.name for op in graph.control_outputs])
        for nodes in (graph_def.node, *(function.node_def for function in graph_def.library.function)):
            _sort_control_edges(nodes)
        trace = Trace(graph_def, **ends)
        return trace._replace(graph_def=prune(graph_def, trace))

    def _add_variable(self, path: str, variable: Any, handle: Any) -> None:
        name = stem = _node_name(path)
        while name in self.variables:
            name = f"{stem}_{len(self.variables)}" if name == stem else name + "_"
        self.variables[name], self._names[id(handle)] = variable, name

    def _replace_captures(self, graph: Any, graph_def: Any) -> None:
        """A tf.function takes what it captured as further placeholders. They become variables and constants."""
        read = {id(variable.handle): variable for variable in graph.variables}
        nodes, renamed = {node.name: node for node in graph_def.node}, {}
        for value, placeholder in graph.captures:
            node = nodes[placeholder.op.name]
            if node.op == "Const":
                continue
            node.ClearField("attr")
            if value.dtype != tf.resource:
                node.op, node.attr["dtype"].type = "Const", value.dtype.as_datatype_enum
                node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value.numpy(), value.dtype))
                continue
            if id(value) not in self._names and id(value) in read:  # Such as the seed of a dropout layer.
                self._add_variable("state/" + read[id(value)].name.partition(":")[0], read[id(value)], value)
            if id(value) not in self._names:
                raise ValueError(
                    f"the model uses a lookup table or another resource ({node.name}), which a TensorFlow Lite "
                    "file cannot quantize: move that layer into the input pipeline, and prepare the rest"
                )
            variable = self.variables[self._names[id(value)]]
            renamed[node.name] = self._names[id(value)]
            node.op, node.name = "VarHandleOp", renamed[node.name]
            node.attr["dtype"].type = tf.as_dtype(variable.dtype).as_datatype_enum
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(variable.shape).as_proto())
        for node in graph_def.node:
            node.input[:] = [renamed.get(edge, edge) for edge in node.input]


def prune(graph_def: Any, ends: Any) -> Any:
    """A GraphDef of the nodes that the ends of a Trace need, in their old order."""
    nodes, needed = {node.name: node for node in graph_def.node}, set()
    pending = [*ends.inputs, *ends.outputs, *filter(None, ends.masks), *ends.losses, _EFFECTS]
    while pending:
        name = parse_edge(pending.pop())[0]
        if name not in needed:
            needed.add(name)
            pending += nodes[name].input
    kept = [node for node in graph_def.node if node.name in needed]
    return type(graph_def)(node=kept, library=graph_def.library, versions=graph_def.versions)


def _node_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_./-]|^[_/-]", ".", text)


def _name_end(value: Any, name: str) -> str:
    return str(tf.identity(value, name="quantd/" + name).op.name)


def _copy_inputs(model: Any, dtypes: Mapping[str, str]) -> Any:
    """New keras.Inputs in the structure that the model takes, under the keys of its exported signature.

    As in that signature, the batch size is open: a Sequential remembers that of its first call, and takes any.
    """
    if getattr(model, "inputs", None):
        structure = model.inputs[0] if isinstance(model, keras.Sequential) and len(model.inputs) == 1 else model.input
        return keras.tree.map_structure(
            lambda each: keras.Input(each.shape[1:], dtype=each.dtype, name=each.name), structure
        )
    shapes, described = _tensorflow.built_shapes(model), _tensorflow.keras_inputs(model)
    if not described:
        raise ValueError("the model's inputs are unknown: call it once, with all its inputs in one argument")

    def make(key: str, name: str, shape: Any) -> Any:
        return keras.Input(tuple(shape[1:]), dtype=dtypes.get(key, "float32"), name=name)

    if isinstance(shapes, Mapping):
        return {each.label: make(each.key, each.label, shapes[each.label]) for each in described}
    if isinstance(shapes[0], (list, tuple)):
        return [make(each.key, each.key, shape) for each, shape in zip(described, shapes)]
    return make(described[0].key, described[0].key, shapes)


@contextlib.contextmanager
def _in_plain_float32(model: Any) -> Iterator[None]:
    """Quantizers have no place in 16-bit arithmetic, nor in the one op that an LSTM or GRU is on a GPU."""
    with contextlib.ExitStack() as undo:
        for layer in model._flatten_layers():
            if getattr(layer, "use_cudnn", False):
                undo.callback(setattr, layer, "use_cudnn", layer.use_cudnn)
                layer.use_cudnn = False
            if layer.dtype_policy.name.startswith("mixed_"):
                undo.callback(setattr, layer, "dtype_policy", layer.dtype_policy)
                layer.dtype_policy = "float32"
        yield


def _sort_control_edges(nodes: Any) -> None:
    """TensorFlow sorts them by name, and the names of layers differ from one process to the next. The order of
    the edges decides that of the ranges, by which `load_weights` finds them."""
    positions = {"^" + node.name: position for position, node in enumerate(nodes)}
    for node in nodes:
        node.input[:] = sorted(node.input, key=lambda edge: positions.get(edge, 0) if edge[0] == "^" else -1)
