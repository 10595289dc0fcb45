"""From a trained model and sample inputs to a model with constant quantizers."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any

from . import _progress, _tensorflow, _upload
from .client import Client, Result
from .graphs import _warn, to_graph


def calibrate(
    model: object,
    samples: Iterable[Any] | Callable[[], Iterable[Any]],
    *,
    client: Client | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """Measures the model's ranges on `samples`, here, and returns it converted with them.

    A sample is an array, a list with an array for each input, or a dict by input name; its batch
    axis may be left out. Samples never leave this process.
    """
    client = client or Client()
    with _upload.open_model(model) as file:
        file.seek(0)
        data = file.read()
    watching = {"mode": "observe", "container": "graphdef", "encoding": "binary"}
    observed = client.rewrite(data, **{**options, **watching})
    each = samples() if callable(samples) else samples
    if progress:
        each = _progress.track(each, _count(each), sys.stderr)
    result = client.rewrite(data, mode="convert", ranges=_measure(observed, each), **options)
    _warn(result.report, stacklevel=3)
    return result


def _count(samples: Iterable[Any]) -> int | None:
    try:
        return len(samples) if isinstance(samples, Sized) else None
    except TypeError:  # A tf.data.Dataset of unknown length.
        return None


def _measure(observed: Result, samples: Iterable[Any]) -> dict[str, list[float]]:
    numpy = importlib.import_module("numpy")
    graph = to_graph(observed)
    inputs = [graph.get_tensor_by_name(_tensorflow.tensor_name(n)) for n in observed.report["inputs"]]
    # Outside a `with`, the graph is not the default one, so `samples` may use eager TensorFlow.
    session = _tensorflow.v1().Session(graph=graph)
    try:
        names = [name.decode() for name in session.run("quantd/names:0")]
        low, high, count = numpy.inf, -numpy.inf, 0
        for count, sample in enumerate(samples, 1):
            seen = session.run("quantd/ranges:0", _feed(inputs, sample))
            low, high = numpy.minimum(low, seen[:, 0]), numpy.maximum(high, seen[:, 1])
            bounded = (low > -numpy.inf) & (high < numpy.inf)
            if not bounded.all():
                raise ValueError(f"sample {count} makes {names[bounded.argmin()]} NaN or infinite")
    finally:
        session.close()
    if not count:
        raise ValueError("there are no samples to calibrate with")
    return {name: [low[i], high[i]] for i, name in enumerate(names)}


def _feed(inputs: list[Any], sample: Any) -> dict[Any, Any]:
    if isinstance(sample, Mapping):
        pairs = [(_tensorflow.find_input(inputs, key), value) for key, value in sample.items()]
    else:
        is_several = isinstance(sample, (list, tuple)) and any(getattr(part, "ndim", 0) for part in sample)
        values = sample if is_several else [sample]
        if len(values) != len(inputs):
            raise ValueError(
                f"a sample has {len(values)} arrays, but the model's inputs are "
                f"{[tensor.op.name for tensor in inputs]}: give one for each, and no labels"
            )
        pairs = list(zip(inputs, values))
    return {tensor: _batched(tensor, value) for tensor, value in pairs}


def _batched(tensor: Any, value: Any) -> Any:
    array = importlib.import_module("numpy").asarray(value)
    return array[None] if array.ndim + 1 == tensor.shape.ndims else array
