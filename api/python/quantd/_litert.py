"""Runs a .tflite file on real values. Imports LiteRT and NumPy only when called."""

from __future__ import annotations

import importlib
import importlib.util
import itertools
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from . import _samples
from ._tensorflow import KerasInput


def load(model: bytes, kernels: str = "AUTO") -> Any:
    """An interpreter with one of the sets of kernels that OpResolverType names.

    It is LiteRT's. A process that has TensorFlow and not LiteRT uses TensorFlow's, while that still has one.
    """
    lite = getattr(sys.modules.get("tensorflow"), "lite", None)
    if importlib.util.find_spec("ai_edge_litert"):
        lite = importlib.import_module("ai_edge_litert.interpreter")
        sets = lite.OpResolverType
    elif lite and hasattr(lite, "Interpreter"):
        sets = lite.experimental.OpResolverType
    else:
        raise ImportError("running a .tflite file needs LiteRT: pip install ai-edge-litert")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*tf.lite.Interpreter is deprecated")
        return lite.Interpreter(model_content=model, experimental_op_resolver_type=sets[kernels])


def to_real(tensor: Mapping[str, Any], array: Any) -> Any:
    scale, zero = tensor["quantization"]
    return (array.astype("float32") - zero) * scale if scale else array


def predict(model: bytes, report: Mapping[str, Any], known: Sequence[KerasInput], x: Any) -> Any:
    """See Result.predict. `known` has the inputs in the order of the model's own, if the caller gave that."""
    numpy, runner = importlib.import_module("numpy"), load(model).get_signature_runner()
    inputs, outputs = runner.get_input_details(), runner.get_output_details()
    fed_back = {each["name"]: each["output"] for each in report["tflite"].get("states", []) if each["name"] in inputs}
    fed = {name: tensor for name, tensor in inputs.items() if name not in fed_back}
    may_move = report["options"].get("channels_last") in (True, "true")
    runs, counts = {}, {}
    for name, array in _by_name(x, fed, known, may_move).items():
        rows = _rows(array, fed[name], may_move)
        if rows is None:
            raise ValueError(
                f"the input {name!r} takes {_shape(fed[name])}, with any number of samples along the first axis, "
                f"and not {array.shape}"
            )
        runs[name], counts[name] = _batches(_to_stored(name, fed[name], rows), _shape(fed[name])), len(rows)
    if len({len(each) for each in runs.values()}) > 1:
        raise ValueError(f"the inputs have different numbers of samples: {counts}")

    state = {name: _to_stored(name, inputs[name], numpy.zeros(_shape(inputs[name]))) for name in fed_back}
    results = []
    for batches in zip(*runs.values()):
        results.append(runner(**dict(zip(runs, batches)), **state))
        state = {name: results[-1][output] for name, output in fed_back.items()}

    first = next(each["name"] for each in report["tflite"]["inputs"] if each["name"] in fed)
    joined = {}
    for name in (each["name"] for each in report["tflite"]["outputs"] if each["name"] in outputs):
        parts = [to_real(outputs[name], each[name]) for each in results]
        is_by_sample = parts[0].shape[:1] == (_shape(fed[first]) or (1,))[:1]
        joined[name] = numpy.concatenate(parts)[: counts[first]] if is_by_sample else numpy.stack(parts)
    wanted = {name: array for name, array in joined.items() if name not in fed_back.values()} or joined
    return wanted if len(wanted) > 1 else next(iter(wanted.values()))


def _shape(tensor: Mapping[str, Any]) -> tuple[int, ...]:
    return tuple(map(int, tensor["shape"]))


def _by_name(x: Any, fed: Mapping[str, Any], known: Sequence[KerasInput], may_move: bool) -> dict[str, Any]:
    is_array = hasattr(x, "__array__") or hasattr(x, "__array_interface__")
    if isinstance(x, str) or not (is_array or isinstance(x, (Mapping, Sequence, int, float))):
        raise TypeError(
            f"predict takes an array, or a dict or a list of them, and not {type(x).__name__}: load the values as the "
            "model takes them, or call it for each batch of a dataset"
        )
    if isinstance(x, Mapping):
        keys = {each.label: each.key for each in known}
        named = {keys.get(name, name): value for name, value in x.items()}
        if not set(fed) <= set(named):
            raise ValueError(f"the file's inputs are {list(fed)}, but the arrays are {list(x)}")
        return {name: _samples.as_array(named[name]) for name in fed}
    if len(fed) == 1:
        is_wrapped = isinstance(x, (list, tuple)) and len(x) == 1 and hasattr(x[0], "shape")
        return {name: _samples.as_array(x[0] if is_wrapped else x) for name in fed}
    if not isinstance(x, (list, tuple)) or len(x) != len(fed):
        raise ValueError(f"the file's inputs are {list(fed)}: give a dict or a list with an array for each")
    arrays, order = [_samples.as_array(each) for each in x], [each.key for each in known if each.key in fed]
    if len(order) != len(fed):
        fits = [[name for name in fed if _rows(array, fed[name], may_move) is not None] for array in arrays]
        order = list(itertools.chain.from_iterable(fits))
        if sorted(order) != sorted(fed) or not all(fits):
            raise ValueError(f"shapes cannot tell which array is for which of the inputs {list(fed)}: give a dict")
    return dict(zip(order, arrays))


def _rows(array: Any, tensor: Mapping[str, Any], may_move: bool) -> Any:
    """The array with a sample in each row, in the forms that samples may have; None if it does not fit."""
    shape, size = _shape(tensor)[1:], _shape(tensor)[:1]
    forms = [array, array[..., None], array[None], array[None, ..., None]]
    if array.ndim > 1 and array.shape[1:2] == size:
        forms.insert(1, array.reshape(-1, *array.shape[2:]))
    if may_move:
        forms += [importlib.import_module("numpy").moveaxis(each, 1, -1) for each in forms if each.ndim > 2]
    return next((each for each in forms if each.ndim and each.shape[1:] == shape), None)


def _to_stored(name: str, tensor: Mapping[str, Any], array: Any) -> Any:
    numpy, (scale, zero), dtype = importlib.import_module("numpy"), tensor["quantization"], tensor["dtype"]
    if not array.size or numpy.isnan(array).any():
        raise ValueError(f"the array for the input {name!r} is empty or holds NaN")
    if scale:
        bounds = numpy.iinfo(dtype)
        return numpy.clip(numpy.round(array.astype("float32") / scale) + zero, bounds.min, bounds.max).astype(dtype)
    stored = array.astype(dtype)
    if stored.dtype.kind != "f" and (stored != array).any():
        raise ValueError(f"the input {name!r} takes {stored.dtype} values, and its array holds others")
    return stored


def _batches(rows: Any, shape: tuple[int, ...]) -> Any:
    """One array of the input's shape for each run. The last is filled up with the last sample."""
    size = shape[0] if shape else 1
    filled = rows.take(range(-(-len(rows) // size) * size), axis=0, mode="clip")
    return [each.reshape(shape) for each in filled.reshape(-1, size, *shape[1:])]
