"""From a trained model and sample inputs to a model with constant quantizers."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any

from . import _model_files, _progress, _tensorflow, _upload, _warnings
from .client import Client, Result
from .graphs import to_graph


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
    axis may be left out. A list follows the order of the option `inputs`, else a Keras model's own,
    else the report's, which their shapes must confirm. Samples never leave this process.
    """
    client, model = client or Client(), _model_files.load(model)
    with _upload.open_model(model) as file:
        file.seek(0)
        data = file.read()
    watching = {"mode": "observe", "container": "graphdef", "encoding": "binary"}
    observed = client._rewrite_silently(data, {**options, **watching})
    each = samples() if callable(samples) else [samples] if isinstance(samples, Mapping) else samples
    if progress:
        each = _progress.track(each, _count(each), sys.stderr)
    graph = to_graph(observed)
    inputs = [graph.get_tensor_by_name(_tensorflow.tensor_name(name)) for name in observed.report["inputs"]]
    feeder = _Feeder(inputs, _tensorflow.keras_inputs(model), is_ordered=bool(options.get("inputs")))
    result = client.rewrite(data, mode="convert", ranges=_measure(graph, map(feeder.feed, each)), **options)
    _warnings.warn_of_float_ops(result.report)
    return result


def _count(samples: Iterable[Any]) -> int | None:
    try:
        return len(samples) if isinstance(samples, Sized) else None
    except TypeError:  # A tf.data.Dataset of unknown length.
        return None


def _measure(graph: Any, feeds: Iterable[dict[Any, Any]]) -> dict[str, list[float]]:
    numpy = importlib.import_module("numpy")
    # Outside a `with`, the graph is not the default one, so the samples may use eager TensorFlow.
    session = _tensorflow.session(graph)
    try:
        names = [name.decode() for name in session.run("quantd/names:0")]
        low, high, count = numpy.inf, -numpy.inf, 0
        for count, feed in enumerate(feeds, 1):
            seen = session.run("quantd/ranges:0", feed)
            low, high = numpy.minimum(low, seen[:, 0]), numpy.maximum(high, seen[:, 1])
            bounded = (low > -numpy.inf) & (high < numpy.inf)
            if not bounded.all():
                raise ValueError(f"sample {count} makes {names[bounded.argmin()]} NaN or infinite")
    finally:
        session.close()
    if not count:
        raise ValueError("there are no samples to calibrate with")
    return {name: [low[i], high[i]] for i, name in enumerate(names)}


class _Feeder:
    """Says which array of a sample is for which input."""

    def __init__(self, inputs: list[Any], keras_inputs: list[_tensorflow.KerasInput], is_ordered: bool) -> None:
        self.inputs, self.is_ordered = inputs, is_ordered
        self.keys = {each.label: each.key for each in keras_inputs}
        if not is_ordered and len(keras_inputs) == len(inputs):
            with contextlib.suppress(ValueError):  # The model was exported under other names.
                self.inputs = [_tensorflow.find_input(inputs, each.key) for each in keras_inputs]
                self.is_ordered = True

    def feed(self, sample: Any) -> dict[Any, Any]:
        if isinstance(sample, Mapping):
            tensors = [_tensorflow.find_input(self.inputs, self.keys.get(key) or str(key)) for key in sample]
            return dict(zip(tensors, map(_batched, tensors, sample.values())))
        is_several = isinstance(sample, (list, tuple)) and any(getattr(part, "ndim", 0) for part in sample)
        values = sample if is_several else [sample]
        names = [tensor.op.name for tensor in self.inputs]
        if len(values) != len(names):
            raise ValueError(
                f"a sample has {len(values)} arrays, but the model's inputs are {names}: give one for each, "
                "and no labels"
            )
        if not self.is_ordered and len({(each.dtype, str(each.shape)) for each in self.inputs}) < len(names):
            raise ValueError(
                f"shapes cannot tell which array of a sample is for which of the inputs {names}: give each sample "
                "as a dict by input name, or name the inputs in their order in the option inputs"
            )
        return dict(zip(self.inputs, map(_batched, self.inputs, values)))


def _batched(tensor: Any, value: Any) -> Any:
    array = importlib.import_module("numpy").asarray(value)
    return array[None] if array.ndim + 1 == tensor.shape.ndims else array
