"""Adds the ops of a rewritten graph to the tf.function that is being traced.

The daemon writes a loop or cond that holds layers as Switch and Merge nodes, which TensorFlow 2
cannot differentiate, so those become `tf.while_loop` and `tf.cond` again. Control edges only order
the ops: the tf.function then runs every stateful op, in that order.
"""

from __future__ import annotations

import collections
import copy
import functools
import graphlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Tuple

import tensorflow as tf
from tensorflow.python.saved_model.function_deserialization import load_function_def_library

_FORWARDING = ("Identity", "IdentityN", "Enter", "Exit", "NextIteration", "LoopCond", "NoOp")
GRADIENT, STORED_GRADIENT = "_gradient_op_type", "QuantdStoredGradient"
GRADIENT_GRAPH = "_quantd_gradient_graph"  # of an IdentityN: its custom gradient, as a GraphDef
GRADIENT_PORT = "_quantd_port"  # of a placeholder in that graph: the input of the IdentityN that feeds it
# Any other gradient is Python code that refers to the graph in which it was traced.
_STALE_ATTRIBUTES = ("_output_shapes", "_class", GRADIENT)
_CONDITION, _BODY = 0, 1


class _Part(NamedTuple):
    """The condition or the body of a loop, or the false or the true branch of a cond."""

    is_loop: bool
    name: str  # of the loop's frame, or of the cond's predicate
    side: int


_Nesting = Tuple[_Part, ...]  # from the outside in


def parse_edge(edge: str) -> tuple[str, int]:
    name, _, port = edge.lstrip("^").partition(":")
    return name, int(port or 0)


def replay(graph_def: Any, feeds: Mapping[str, Any], fetches: Iterable[str], renamed: Mapping[str, str]) -> list[Any]:
    """Adds every node but those in `feeds`, which has a tensor for each, and returns the fetched tensors.

    An op has the name of its node, or the one that `renamed` gives it.
    """
    replayer = _Replayer(graph_def, feeds, renamed)
    replayer.add_all(list(graph_def.node), 0)
    return [replayer.tensor(name) for name in fetches]


def _replay_gradient(op: Any, *upstream: Any) -> list[Any]:
    """The gradient of an IdentityN that holds one as a graph."""
    if op is None:  # An export asks without the op. It is for inference, and gets the forward ops' gradient.
        return list(upstream)
    stored, feeds = tf.compat.v1.GraphDef.FromString(op.get_attr(GRADIENT_GRAPH)), {}
    for node in stored.node:
        if GRADIENT_PORT in node.attr:
            feeds[node.name] = op.inputs[node.attr[GRADIENT_PORT].i]
    for i, each in enumerate(upstream):
        feeds[f"upstream_{i}"] = tf.zeros_like(op.inputs[i]) if each is None else tf.convert_to_tensor(each)
    names, present = [f"result_{i}" for i in range(len(upstream))], {node.name for node in stored.node}
    fetches = [name for name in names if name in present]
    results = dict(zip(fetches, replay(stored, feeds, fetches, {})))
    return [results.get(name) for name in names]


tf.RegisterGradient(STORED_GRADIENT)(_replay_gradient)


def _recorded_shapes(node: Any) -> list[Any]:
    shapes = node.attr["_output_shapes"].list.shape if "_output_shapes" in node.attr else []
    return [tf.TensorShape(shape) for shape in shapes]


def _needs_xla(node: Any, inputs: list[Any]) -> bool:
    """On a CPU, only XLA has all kernels of a grouped convolution, or of one in 3D with its channels first.

    Keras compiles these too, but the daemon inlines that call to quantize the layer.
    """
    if node.op not in ("Conv2D", "Conv3D"):
        return False
    layout = node.attr["data_format"].s if "data_format" in node.attr else b""
    channels = inputs[0].shape[1 if layout.startswith(b"NC") else -1] if inputs[0].shape.rank else None
    return layout == b"NCDHW" or not tf.TensorShape([channels]).is_compatible_with(inputs[1].shape[-2:-1])


class _Replayer:
    def __init__(self, graph_def: Any, feeds: Mapping[str, Any], renamed: Mapping[str, str]) -> None:
        self._nodes = {node.name: node for node in graph_def.node}
        self._feeds, self._renamed = feeds, renamed
        # They are loaded under new names, which cannot clash with those of this process.
        self._functions = load_function_def_library(graph_def.library)
        self._results: dict[str, list[Any]] = {name: [tensor] for name, tensor in feeds.items()}
        self._nestings: dict[str, _Nesting] = {}
        sources = {name: self._sources(node) for name, node in self._nodes.items()}
        for name in graphlib.TopologicalSorter(sources).static_order():
            edges = (edge for edge in self._nodes[name].input if not self._comes_from(edge, "NextIteration"))
            self._nestings[name] = max(map(self._nesting_after, edges), key=len, default=())

    def tensor(self, edge: str) -> Any:
        name, port = parse_edge(edge)
        return self._results[name][port]

    def add_all(self, nodes: list[Any], depth: int) -> None:
        """Adds the nodes of one part. Each loop or cond directly inside it is added as a whole."""
        members = collections.defaultdict(list)
        for node in nodes:
            nesting = self._nestings[node.name]
            members[nesting[depth][:2] if len(nesting) > depth else node.name].append(node)
        unit_of = {node.name: unit for unit, inside in members.items() for node in inside}
        waits_for = {
            unit: [unit_of[name] for node in inside for name in self._sources(node) if unit_of.get(name, unit) != unit]
            for unit, inside in members.items()
        }
        for unit in graphlib.TopologicalSorter(waits_for).static_order():
            if isinstance(unit, str):
                self._add_node(self._nodes[unit])
            elif unit[0]:
                self._add_loop(members[unit], depth)
            else:
                self._add_cond(members[unit], depth, unit[1])

    def _comes_from(self, edge: str, op: str) -> bool:
        return bool(self._nodes[parse_edge(edge)[0]].op == op)

    def _sources(self, node: Any) -> list[str]:
        return [parse_edge(edge)[0] for edge in node.input if not self._comes_from(edge, "NextIteration")]

    def _nesting_after(self, edge: str) -> _Nesting:
        """Where the readers of an edge are. A loop's constant is seen from outside, as a closure sees it."""
        name, port = parse_edge(edge)
        node, nesting = self._nodes[name], self._nestings[name]
        if node.op == "Enter" and not node.attr["is_constant"].b:
            return (*nesting, _Part(True, node.attr["frame_name"].s.decode(), _CONDITION))
        if node.op == "Switch" and self._comes_from(node.input[1], "LoopCond"):
            return (*nesting[:-1], nesting[-1]._replace(side=port))
        if node.op == "Switch":
            return (*nesting, _Part(False, node.input[1], port))
        if node.op == "Exit" or (node.op == "Merge" and not nesting[-1].is_loop):
            return nesting[:-1]
        return nesting

    def _add_node(self, node: Any) -> None:
        if node.name in self._feeds:
            return
        inputs = [self.tensor(edge) for edge in node.input if not edge.startswith("^")]
        if node.op in _FORWARDING and GRADIENT_GRAPH not in node.attr:
            self._results[node.name] = inputs
        elif node.op == "Switch":
            self._results[node.name] = [inputs[0], inputs[0]]
        else:
            self._results[node.name] = self._add_op(node, inputs)

    def _add_op(self, node: Any, inputs: list[Any]) -> list[Any]:
        attrs = {name: self._linked(value) for name, value in node.attr.items() if name not in _STALE_ATTRIBUTES}
        if GRADIENT_GRAPH in attrs:
            attrs[GRADIENT] = node.attr[GRADIENT]
        name = self._renamed.get(node.name, node.name)

        def add(*operands: Any) -> list[Any]:
            return list(tf.compat.v1.get_default_graph().create_op(node.op, operands, name=name, attrs=attrs).outputs)

        results: list[Any] = (tf.function(add, jit_compile=True, autograph=False) if _needs_xla(node, inputs) else add)(
            *inputs
        )
        for result, shape in zip(results, _recorded_shapes(node)):
            result.set_shape(shape)
        return results

    def _linked(self, attribute: Any) -> Any:
        """The attribute, with the new names of any functions in it, which it adds to the graph."""
        if not attribute.func.name and not attribute.list.func:
            return attribute
        attribute = copy.deepcopy(attribute)
        for reference in attribute.list.func or [attribute.func]:
            function = self._functions[reference.name]
            function.add_to_graph()
            reference.name = tf.compat.as_str(function.name)
        return attribute

    def _own(self, nodes: list[Any], depth: int, op: str) -> list[Any]:
        """The nodes of one kind that belong to a loop or cond itself, and not to one inside it."""
        return [node for node in nodes if node.op == op and len(self._nestings[node.name]) == depth + 1]

    def _add_side(self, nodes: list[Any], depth: int, side: int, skipped: list[Any]) -> None:
        names = {node.name for node in skipped}
        inside = [node for node in nodes if self._nestings[node.name][depth].side == side and node.name not in names]
        self.add_all(inside, depth + 1)

    def _add_cond(self, nodes: list[Any], depth: int, predicate: str) -> None:
        merges = self._own(nodes, depth, "Merge")

        def branch(side: int) -> list[Any]:
            self._add_side(nodes, depth, side, merges)
            edges = (edge for merge in merges for edge in merge.input)
            return [self.tensor(edge) for edge in edges if self._nesting_after(edge)[depth].side == side]

        branches = (functools.partial(branch, side) for side in (1, 0))
        results = tf.nest.flatten(tf.cond(self.tensor(predicate), *branches))
        self._results.update((merge.name, [result]) for merge, result in zip(merges, results))

    def _add_loop(self, nodes: list[Any], depth: int) -> None:
        merges, exits = self._own(nodes, depth, "Merge"), self._own(nodes, depth, "Exit")
        switches = [node for node in self._own(nodes, depth, "Switch") if self._comes_from(node.input[1], "LoopCond")]

        def bind(values: Iterable[Any]) -> None:
            self._results.update((merge.name, [value]) for merge, value in zip(merges, values))
            for switch in switches:
                self._results[switch.name] = [self.tensor(switch.input[0])] * 2

        def condition(*values: Any) -> Any:
            bind(values)
            self._add_side(nodes, depth, _CONDITION, merges + switches + exits)
            return self.tensor(switches[0].input[1])

        def body(*values: Any) -> list[Any]:
            bind(values)
            self._add_side(nodes, depth, _BODY, [])
            return [self.tensor(merge.input[1]) for merge in merges]

        first = [self.tensor(merge.input[0]) for merge in merges]
        shapes = [(_recorded_shapes(merge) or [value.shape])[0] for merge, value in zip(merges, first)]
        bind(tf.while_loop(condition, body, first, shape_invariants=shapes))
        for node in exits:
            self._add_node(node)
