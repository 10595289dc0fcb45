"""The steps of `prepare`: trace the model, have the daemon rewrite the traces, and bind the variables.

Three graphs are asked for. `training` and `eval` are the model's two passes. `ranges` is the inference
pass rewritten for training: it has the quantizers of `eval`, and learns their ranges while dropout is
off and batch norms stand still. It runs on the samples.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from . import _samples, _tensorflow
from ._keras_model import Graph, Program, QuantizedModel, build_model
from ._keras_trace import Trace, Tracer, prune
from .client import Client

_TRAINING_ONLY = ("quant_delay", "freeze_bn_delay")
_VALUES_IN_A_BATCH = 1 << 21  # of samples, which bounds the memory that measuring takes


def prepare(model: Any, samples: Any, client: Client, options: dict[str, Any]) -> tuple[QuantizedModel, list[str]]:
    """Also returns what the caller must be warned of, beside the report's own warnings."""
    if isinstance(model, QuantizedModel):
        raise ValueError("this model has its quantizers already: fit it further, or prepare the float model again")
    for layer in model._flatten_layers():
        if getattr(layer, "stateful", False):
            raise ValueError(
                f"the layer {layer.name} is stateful, and the file could not keep its state: make the state an "
                "input and an output of the model, with initial_state and return_state"
            )
    arrays = {} if samples is None else _sample_arrays(samples, _tensorflow.keras_inputs(model))
    tracer = Tracer(model, {key: "int32" for key, array in arrays.items() if array.dtype.kind == "i"})
    training, inference = tracer.trace(training=True), tracer.trace(training=False)
    undelayed = {name: value for name, value in options.items() if name not in _TRAINING_ONLY}
    graphs = {
        "eval": _rewrite(client, inference, {**undelayed, "mode": "eval"}),
        "ranges": _rewrite(client, inference, {**undelayed, "mode": "training"}),
        "training": _rewrite(client, training, {**options, "mode": "training"}),
    }
    disagreement = _disagreement(graphs["training"].report, graphs["ranges"].report)
    variables, values = _bind(model, tracer.variables, graphs, shares_ranges=not disagreement)
    measuring = graphs["ranges"] if disagreement else graphs.pop("ranges")
    program = Program(graphs, variables)
    quantized = build_model(model, tracer.inputs, inference.structure, program)
    for weight, value in zip(program.weights, values):
        weight.assign(value)
    cautions = list(_cautions(model, training, disagreement))
    if arrays:
        batches = _batches(list(arrays.values()), keras.tree.flatten(tracer.inputs), _fixed_batch(model, inference))
        _measure(program, measuring, batches, values)
        cautions += _check_against_float(model, quantized, keras.tree.pack_sequence_as(tracer.inputs, batches[0]))
    return quantized, cautions


def _rewrite(client: Client, trace: Trace, options: dict[str, Any]) -> Graph:
    ends = {"inputs": trace.inputs, "outputs": trace.outputs}
    result = client.rewrite(trace.graph_def, **options, **ends, variables="resource", target="tflite")
    graph_def = tf.compat.v1.GraphDef.FromString(result.model)
    return Graph(graph_def, trace.inputs, trace.outputs, trace.masks, trace.losses, {}, result.report)


def _disagreement(training: dict[str, Any], inference: dict[str, Any]) -> str:
    """Why the ranges of the training pass do not fit the inference pass; empty if they do."""
    for warning in training["warnings"]:
        if warning["code"] == "batch_norm_not_folded" and warning not in inference["warnings"]:
            return "a batch norm folds into its layer only in inference"
    learned, needed = ({each["name"]: each for each in report["quantizers"]} for report in (training, inference))
    for name, quantizer in needed.items():
        if name not in learned:
            return f"training has no quantizer on {quantizer['tensor']}"
    # Ops are numbered within their layer, so a further one there may have taken another's name.
    layers = {quantizer["tensor"].rpartition("/")[0] for quantizer in needed.values()}
    for name, quantizer in learned.items():
        if name not in needed and quantizer["tensor"].rpartition("/")[0] in layers:
            return f"only training has a quantizer on {quantizer['tensor']}"
    return ""


def _bind(
    model: Any, originals: dict[str, Any], graphs: dict[str, Graph], shares_ranges: bool
) -> tuple[list[dict[str, Any]], list[Any]]:
    """Gives each graph its variables, and drops their initializers. Returns how to make each, and its first value."""
    trainable = {id(each) for each in model.trainable_weights}
    values = {name: each.numpy() for name, each in originals.items()}
    settings = {
        name: {"trainable": id(each) in trainable, "regularizer": getattr(each, "regularizer", None)}
        | {"constraint": each.constraint}
        for name, each in originals.items()
    }
    for kind, graph in graphs.items():
        nodes, keys = {node.name: node for node in graph.graph_def.node}, {name: name for name in originals}
        for each in graph.report["variables"]:
            key = keys[each["name"]] = (
                each["name"] if shares_ranges or kind != "training" else "training/" + each["name"]
            )
            values[key] = tf.make_ndarray(nodes[nodes[each["initializer"]].input[1]].attr["value"].tensor)
        graph.graph_def = prune(graph.graph_def, graph)
        positions = {key: position for position, key in enumerate(values)}
        graph.variables = {each.name: positions[keys[each.name]] for each in graph.graph_def.node if each.name in keys}
    variables = [
        {"name": key.replace("/", "_"), "shape": list(value.shape), "dtype": value.dtype.name}
        | settings.get(key, {"trainable": False})
        for key, value in values.items()
    ]
    return variables, list(values.values())


def _measure(program: Program, measuring: Graph, batches: list[list[Any]], first_values: list[Any]) -> None:
    """Sets the ranges, and nothing else. Their moving averages start anew in training, where batch norms work
    with the batch's statistics and the values may be larger."""
    measure = program.compile(measuring)
    for batch in batches:
        measure(*batch)
    inference = program.graphs["eval"]
    ranges = {inference.variables.get(each["name"]) for each in inference.report["variables"]}
    for position in set(measuring.variables.values()) - ranges:
        program.weights[position].assign(first_values[position])


def _check_against_float(model: Any, quantized: Any, batch: Any) -> Iterator[str]:
    outputs = (keras.tree.flatten(each(batch, training=False)) for each in (model, quantized))
    for number, (want, got) in enumerate(zip(*outputs)):
        error = np.linalg.norm(np.float64(got) - np.float64(want))
        if want.dtype.is_floating and not error <= np.linalg.norm(np.float64(want)):
            yield (
                f"on the samples, the error of output {number} is larger than the output itself, and training may "
                'not recover: rewrite(model, mode="tflite", samples=...) of the float model names the layers to '
                "blame, and exclude leaves them out"
            )


def _cautions(model: Any, training: Trace, disagreement: str) -> Iterator[str]:
    if disagreement:
        yield (
            f"the model does other arithmetic in training than in inference ({disagreement}), so each training "
            "step also runs the inference pass, to learn the ranges that the file will have"
        )
    if training.custom_gradients:
        yield (
            f"the custom gradient of {training.custom_gradients[0]} is dropped, and training differentiates the "
            "forward ops instead: write a straight-through estimator with stop_gradient"
        )
    for method in ("train_step", "test_step", "predict_step", "compute_loss"):
        if not getattr(type(model), method).__module__.startswith("keras."):
            yield f"the prepared model has Keras' own {method}, and not that of {type(model).__name__}"


def _sample_arrays(samples: Any, inputs: list[_tensorflow.KerasInput]) -> dict[str, Any]:
    """An array for each input, by its key and in the model's order."""
    arrays = _samples.gather(np.load(samples) if isinstance(samples, (str, os.PathLike)) else samples, inputs)
    keys = [each.key for each in inputs]
    if len(arrays) == len(keys) == 1:
        return {keys[0]: next(iter(arrays.values() if isinstance(arrays, dict) else arrays))}
    if keys and not (isinstance(arrays, dict) and set(keys) <= set(arrays)):
        found = list(arrays) if isinstance(arrays, dict) else f"{len(arrays)} array(s)"
        raise ValueError(f"the model's inputs are {[each.label for each in inputs]}, but the samples have {found}")
    return {key: arrays[key] for key in keys}  # type: ignore[call-overload]


def _fitted(array: Any, tensor: Any) -> Any:
    """The samples in the input's rank and type. A last axis of 1 may be missing."""
    if array.ndim + 1 == len(tensor.shape) and tensor.shape[-1] == 1:
        array = array[..., None]
    elif array.ndim + 1 == len(tensor.shape):
        array = array[None]
    if not array.size or not tf.TensorShape((None, *tensor.shape[1:])).is_compatible_with(array.shape):
        raise ValueError(f"the input {tensor.name} has the shape {tensor.shape}, but its samples have {array.shape}")
    array = array.astype(tensor.dtype)
    if not np.isfinite(array).all():
        raise ValueError(f"the samples of the input {tensor.name} hold NaN or infinity")
    return array


def _fixed_batch(model: Any, trace: Trace) -> int | None:
    """The batch size that the model declares, if it needs that one, as a reshape to fixed sizes does."""
    declared = {each.shape[0] for each in getattr(model, "inputs", None) or []}
    sizes = (each.shape[0] for each in keras.tree.flatten(trace.structure) if each.shape.rank)
    return next((size for size in sizes if size in declared), None)


def _batches(arrays: list[Any], inputs: list[Any], fixed: int | None) -> list[list[Any]]:
    """As few as memory allows, since a range is the average of its batches' extremes."""
    arrays = [_fitted(array, tensor) for array, tensor in zip(arrays, inputs)]
    count = len(arrays[0])
    if any(len(array) != count for array in arrays):
        raise ValueError(f"the inputs have different numbers of samples: {[len(array) for array in arrays]}")
    batches = math.ceil(count / fixed if fixed else sum(array.size for array in arrays) / _VALUES_IN_A_BATCH)
    size = fixed or math.ceil(count / batches)
    rows = (range(start, start + size) for start in range(0, count, size))
    return [[tf.constant(array.take(each, axis=0, mode="wrap")) for array in arrays] for each in rows]
