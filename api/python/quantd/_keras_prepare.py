"""The steps of `prepare`: trace the model, have the daemon rewrite the traces, and bind the variables.

Three graphs are asked for. `training` and `eval` are the model's two passes. `ranges` is the inference
pass rewritten for training: it has the quantizers of `eval`, and learns their ranges while dropout is
off and batch norms stand still. It runs on the samples.
"""

from __future__ import annotations

import contextlib
import io
import math
import tempfile
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from . import _samples, _tensorflow, _upload, _warnings
from ._keras_model import Graph, Program, QuantizedModel, build_model
from ._keras_trace import Trace, Tracer, prune
from .client import Client
from .errors import RefusedError

_TRAINING_ONLY = ("quant_delay", "freeze_bn_delay")
_VALUES_IN_A_BATCH = 1 << 21  # of samples, which bounds the memory that measuring takes


def prepare(model: Any, samples: Any, client: Client, options: dict[str, Any]) -> QuantizedModel:
    _refuse_what_cannot_be_kept(model)
    strict = options.pop("strict", None)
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
    _warn_of_differences(model, disagreement)
    if arrays:
        batches = _batches(list(arrays.values()), keras.tree.flatten(tracer.inputs), _fixed_batch(model, inference))
        _measure(program, measuring, batches, values)
        _check_against_float(model, quantized, keras.tree.pack_sequence_as(tracer.inputs, batches[0]))
    _warnings.warn_of_report(quantized.eval_report)
    _try_conversion(quantized, client, strict)
    return quantized


def _refuse_what_cannot_be_kept(model: Any) -> None:
    if isinstance(model, QuantizedModel):
        raise ValueError("this model has its quantizers already: fit it further, or prepare the float model again")
    for layer in model._flatten_layers():
        if getattr(layer, "stateful", False):
            raise ValueError(
                f"the layer {layer.name} is stateful, and the prepared model could not keep its state: make the state "
                "an input and an output of the model, with initial_state and return_state"
            )
    for method in _own_methods(model, "train_step", "compute_loss"):
        raise ValueError(
            f"{type(model).__name__} has its own {method}, which the prepared model cannot take over, so fit would "
            "train it for something else: prepare keras.Model(x, model(x)) for a keras.Input x, and give that your "
            "loss in compile or in a training loop"
        )


def _own_methods(model: Any, *names: str) -> list[str]:
    return [name for name in names if not getattr(type(model), name).__module__.startswith("keras.")]


def _try_conversion(quantized: QuantizedModel, client: Client, strict: bool | None) -> None:
    """An op with no int8 kernel may become a table of integers in the file, stay in float, or be impossible."""
    report = quantized.eval_report
    if any(each["float"] for each in report["skipped"]):
        with tempfile.TemporaryDirectory() as folder:
            with contextlib.redirect_stdout(io.StringIO()):
                keras.Model.export(quantized, folder)  # Its own `export` wants learned ranges, and this needs none.
            try:
                report = client.inspect(folder, mode="tflite", strict=strict)
            except RefusedError as error:
                if strict:
                    raise
                _warnings.warn(f'mode="tflite" will refuse this model as it is: {error}', "not_convertible")
    _warnings.warn_of_float_ops(report)


def _rewrite(client: Client, trace: Trace, options: dict[str, Any]) -> Graph:
    ends = {"inputs": trace.inputs, "outputs": trace.outputs}
    result = client._rewrite_silently(trace.graph_def, {**options, **ends, "variables": "resource", "target": "tflite"})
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
        if kind == "eval":
            ranges = (each["name"] for each in graph.report["variables"] if each["name"] in graph.variables)
            graph.first_ranges = {name: float(values[name].flat[0]) for name in ranges}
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


def _check_against_float(model: Any, quantized: Any, batch: Any) -> None:
    outputs = (keras.tree.flatten(each(batch, training=False)) for each in (model, quantized))
    for number, (want, got) in enumerate(zip(*outputs)):
        error = np.linalg.norm(np.float64(got) - np.float64(want))
        if want.dtype.is_floating and not error <= np.linalg.norm(np.float64(want)):
            _warnings.warn(
                f"on the samples, the error of output {number} is larger than the output itself, and training may "
                "not recover: rewrite(model, samples=...) of the float model names the layers to blame, and "
                "exclude leaves them out",
                "low_accuracy",
            )


def _warn_of_differences(model: Any, disagreement: str) -> None:
    if disagreement:
        _warnings.warn(
            f"the model does other arithmetic in training than in inference ({disagreement}), so each training "
            "step also runs the inference pass, to learn the ranges that the file will have",
            "two_passes",
        )
    for method in _own_methods(model, "test_step", "predict_step"):
        _warnings.warn(
            f"the prepared model has Keras' own {method}, and not that of {type(model).__name__}", "own_step"
        )


def _sample_arrays(samples: Any, inputs: list[_tensorflow.KerasInput]) -> dict[str, Any]:
    """An array for each input, by its key and in the model's order."""
    if _upload.is_file(samples):
        with _upload.open_samples_file(samples) as file:
            samples = _samples.decode(file)
    arrays, _ = _samples.gather(samples, inputs)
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
    if not np.isfinite(array).all():
        raise ValueError(f"the samples of the input {tensor.name} hold NaN or infinity")
    fitted = array.astype(tensor.dtype)
    if not (np.isfinite(fitted) if "float" in tensor.dtype else fitted == array).all():
        raise ValueError(f"the input {tensor.name} takes {tensor.dtype} values, and its samples hold others")
    return fitted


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
