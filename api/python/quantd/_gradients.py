"""Carries a traced model's custom gradients through the daemon and into a saved file.

A `tf.custom_gradient` is an IdentityN node that names Python code, which refers to the graph that it was traced
in. Here that code is traced too, and stored as a GraphDef in an attribute of the node. What it reads of the forward
pass becomes further inputs of the node, so a rewrite keeps those tensors and hands it their quantized values.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.framework.ops import gradient_registry

from ._replay import GRADIENT, GRADIENT_GRAPH, GRADIENT_PORT, STORED_GRADIENT

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")  # TensorFlow gives each a gradient of its own making.


def record(graph: Any, graph_def: Any) -> None:
    """Edits `graph_def`, which was made of the FuncGraph `graph`."""
    for nodes in (graph_def.node, *(function.node_def for function in graph_def.library.function)):
        by_name = {node.name: node for node in nodes}
        for node in nodes:
            if GRADIENT not in node.attr or node.op in _CALLS or _is_silu(node, by_name):
                continue
            if nodes is not graph_def.node:  # The daemon may inline the function, and then takes the node apart.
                raise _refusal(node, "is inside a loop, a cond or a tf.function", "move it out of that")
            if node.op == "IdentityN":  # On other ops it is a `gradient_override_map`, which `fit` ignores.
                _store(graph, node)


def _is_silu(node: Any, nodes: dict[str, Any]) -> bool:
    """TensorFlow's SiLU has a gradient of its own only to save memory."""
    if node.op != "IdentityN" or len(node.attr["T"].list.type) != 3:
        return False
    result = nodes.get(node.input[0].partition(":")[0])
    gate = nodes.get(result.input[1].partition(":")[0]) if result and result.op == "Mul" else None
    return bool(result and gate and gate.op == "Sigmoid" and result.input[0] == node.input[1])


def _refusal(node: Any, cause: str, advice: str) -> ValueError:
    return ValueError(
        f"the custom gradient of {node.name} {cause}, so prepare cannot keep it: {advice}, or write it with "
        "stop_gradient, as in x + stop_gradient(round(x) - x)"
    )


def _store(graph: Any, node: Any) -> None:
    gradient = gradient_registry.lookup(node.attr[GRADIENT].s.decode())
    tensors = list(graph.get_operation_by_name(node.name).inputs)

    def backward(*upstream: Any) -> list[Any]:
        results = enumerate(gradient(None, *upstream))
        return [tf.identity(tf.convert_to_tensor(each), f"result_{i}") for i, each in results if each is not None]

    specs = [tf.TensorSpec(each.shape, each.dtype, f"upstream_{i}") for i, each in enumerate(tensors)]
    traced = tf.function(backward, autograph=False).get_concrete_function(*specs).graph
    stored, ports = traced.as_graph_def(add_shapes=True), {each.ref(): i for i, each in enumerate(tensors)}
    sources = {each.name: each for each in stored.node}
    for value, placeholder in traced.captures:
        source = sources[placeholder.op.name]
        if source.op == "Const":
            continue
        if value.dtype == tf.resource or not tf.is_symbolic_tensor(value):
            raise _refusal(node, "reads a variable or an eager tensor", "pass that as an argument")
        if value.ref() not in ports:
            ports[value.ref()] = len(node.attr["T"].list.type)
            node.input.insert(ports[value.ref()], value.name)
            node.attr["T"].list.type.append(value.dtype.as_datatype_enum)
            node.attr["_output_shapes"].list.shape.append(value.shape.as_proto())
        source.attr[GRADIENT_PORT].i = ports[value.ref()]
    node.attr[GRADIENT].s = STORED_GRADIENT.encode()
    node.attr[GRADIENT_GRAPH].s = stored.SerializeToString(deterministic=True)
