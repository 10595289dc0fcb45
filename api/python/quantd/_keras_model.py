"""The Keras model that `prepare` returns. One layer holds every variable and runs the daemon's graphs."""

from __future__ import annotations

import base64
import dataclasses
import functools
import json
import zlib
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from . import _replay

# The name scope of the nodes that train in float. Samples would give them ranges, so the conversion excludes it.
_FLOAT_SCOPE = "trained_in_float"


@dataclasses.dataclass
class Graph:
    """A rewritten graph. Its nodes are named as in a Trace."""

    graph_def: Any
    inputs: list[str]
    outputs: list[str]
    masks: list[str | None]
    losses: list[str]
    variables: dict[str, int]  # by node: the position of the layer's variable
    report: dict[str, Any]
    first_ranges: dict[str, float] = dataclasses.field(default_factory=dict)  # by node: a bound before it is learned

    @property
    def excluded(self) -> set[str]:
        """The nodes that the options `scope`, `exclude` and `precision` leave in float."""
        return {each["node"] for each in self.report["skipped"] if each["reason"] == "excluded"}

    def encode(self) -> dict[str, str]:
        fields = {**vars(self), "graph_def": None}
        packed = zlib.compress(self.graph_def.SerializeToString(deterministic=True))
        return {"fields": json.dumps(fields), "graph_def": base64.b64encode(packed).decode()}

    @staticmethod
    def decode(config: dict[str, str]) -> Graph:
        graph_def = tf.compat.v1.GraphDef.FromString(zlib.decompress(base64.b64decode(config["graph_def"])))
        return Graph(**{**json.loads(config["fields"]), "graph_def": graph_def})


class Program:
    """What the layer runs. It is a plain object, so that Keras and `export` do not search it for state.

    `graphs` has `training` and `eval`. If those disagree on their quantizers it also has `ranges`, which
    computes what `eval` does and learns the ranges for it. `variables` has the arguments of each `add_weight`.
    """

    def __init__(self, graphs: dict[str, Graph], variables: list[dict[str, Any]]) -> None:
        self.graphs, self.variables = graphs, variables
        self.weights: list[Any] = []
        self.functions: dict[str, Any] = {}

    def compile(self, graph: Graph) -> Any:
        """A tf.function from the inputs to the outputs, their masks and the losses."""
        return tf.function(functools.partial(self._run, graph), _specs(graph, graph.inputs), autograph=False)

    def require_ranges(self) -> None:
        graph = self.graphs["eval"]
        bounds = ((self.weights[graph.variables[name]], first) for name, first in graph.first_ranges.items())
        if graph.first_ranges and all((variable.numpy() == first).all() for variable, first in bounds):
            raise ValueError(
                "the model's quantizers have not learned their ranges: give prepare some samples, fit the model, "
                "or load its weights"
            )

    def _run(self, graph: Graph, *inputs: Any) -> list[Any]:
        feeds = dict(zip(graph.inputs, inputs))
        for name, position in graph.variables.items():
            variable = self.weights[position].value
            variable.value()  # A GradientTape and `export` know only the variables that a function is seen to read.
            feeds[name] = variable.handle
        fetches = [*graph.outputs, *filter(None, graph.masks), *graph.losses]
        return _replay.replay(graph.graph_def, feeds, fetches, {n: f"{_FLOAT_SCOPE}/{n}" for n in graph.excluded})


def _specs(graph: Graph, names: Sequence[str]) -> list[Any]:
    nodes = {node.name: node for node in graph.graph_def.node}
    attrs = (nodes[name].attr for name in names)
    return [tf.TensorSpec(each["shape"].shape, each["dtype"].type) for each in attrs]


@keras.saving.register_keras_serializable("quantd")
class QuantizedGraph(keras.layers.Layer):  # type: ignore[misc]
    """Takes and gives flat lists of tensors. `results` has the shape and the type of each output."""

    def __init__(self, program: Program, results: list[Any], **keywords: Any) -> None:
        super().__init__(**{**keywords, "dtype": "float32", "autocast": False})
        self.program, self._results = program, json.dumps(results)
        program.weights = [self.add_weight(initializer="zeros", autocast=False, **each) for each in program.variables]
        program.functions = {name: program.compile(graph) for name, graph in program.graphs.items()}
        # XLA can differentiate only a loop whose bound it is told.
        self.supports_jit = not any(node.op == "LoopCond" for node in program.graphs["training"].graph_def.node)
        self.built = True

    def call(self, inputs: list[Any], training: bool = False) -> list[Any]:
        if not training and tf.executing_eagerly():
            self.program.require_ranges()
        name = "training" if training else "eval"
        graph, results = self.program.graphs[name], iter(self.program.functions[name](*inputs))
        if training and "ranges" in self.program.functions:
            self.program.functions["ranges"](*map(tf.stop_gradient, inputs))
        outputs = [next(results) for _ in graph.outputs]
        for output, mask in zip(outputs, graph.masks):
            if mask:
                output._keras_mask = next(results)
        for loss in results:
            self.add_loss(loss)
        return outputs

    def compute_output_spec(self, inputs: list[Any], training: bool = False) -> list[Any]:
        return [keras.KerasTensor(shape, dtype) for shape, dtype in json.loads(self._results)]

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "trainable": self.trainable,
            "results": self._results,
            "graphs": {name: graph.encode() for name, graph in self.program.graphs.items()},
            "variables": keras.saving.serialize_keras_object(self.program.variables),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> QuantizedGraph:
        graphs = {name: Graph.decode(graph) for name, graph in config["graphs"].items()}
        program = Program(graphs, keras.saving.deserialize_keras_object(config["variables"]))
        return cls(program, json.loads(config["results"]), name=config["name"], trainable=config["trainable"])


@keras.saving.register_keras_serializable("quantd")
class QuantizedModel(keras.Model):  # type: ignore[misc]
    """A functional model around a QuantizedGraph, with the float model's inputs and outputs."""

    @property
    def report(self) -> dict[str, Any]:
        """The daemon's report on the graph that `fit` runs."""
        return self._program().graphs["training"].report

    @property
    def eval_report(self) -> dict[str, Any]:
        """The daemon's report on the graph that `predict` runs and `export` writes."""
        return self._program().graphs["eval"].report

    def make_predict_function(self, force: bool = False) -> Any:
        self._program().require_ranges()
        return super().make_predict_function(force)

    def make_test_function(self, force: bool = False) -> Any:
        self._program().require_ranges()
        return super().make_test_function(force)

    def export(self, *arguments: Any, **keywords: Any) -> Any:
        self._program().require_ranges()
        return super().export(*arguments, **keywords)

    def _complete_options(self, options: dict[str, Any]) -> dict[str, Any]:
        """The options with which the client sends this model: it becomes a .tflite file as it was trained."""
        options = {**options, "mode": options.get("mode") or "tflite"}
        if self._program().graphs["eval"].excluded:
            options["exclude"] = [*filter(None, [options.get("exclude")]), f"*/{_FLOAT_SCOPE}/*"]
        return options

    def _program(self) -> Program:
        return next(layer for layer in self.layers if isinstance(layer, QuantizedGraph)).program


def build_model(model: Any, inputs: Any, structure: Any, program: Program) -> QuantizedModel:
    """`inputs` are keras.Inputs, and `structure` has a tf.TensorSpec for each output of the float `model`."""
    specs = keras.tree.flatten(structure)
    results = [[spec.shape.as_list(), spec.dtype.name] for spec in specs]
    outputs = QuantizedGraph(program, results, name="quantized_graph")(keras.tree.flatten(inputs))
    # `compile` finds an output by the name of the layer that gives it.
    names = getattr(model, "output_names", None) or []
    taken = {each.name for each in keras.tree.flatten(inputs)}
    if len(set(names) - taken) == len(outputs):
        outputs = [keras.layers.Identity(name=name, autocast=False)(each) for name, each in zip(names, outputs)]
    return QuantizedModel(inputs, keras.tree.pack_sequence_as(structure, outputs), name=model.name + "_quantized")
