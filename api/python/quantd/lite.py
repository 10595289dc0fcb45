"""From a converted model to TensorFlow Lite, with the settings that its report gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from . import _tensorflow
from .client import Result
from .graphs import to_graph


def to_tflite(
    result: Result,
    *,
    input_ranges: Mapping[str, Sequence[float]] | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
) -> bytes:
    """Runs the stock converter on a result of `calibrate` or `mode="convert"`.

    `input_ranges` has (min, max) for each input that training gave no range. `input_shapes` fixes
    sizes that the model leaves open. Needs TensorFlow 2.
    """
    if result.report["mode"] != "convert":
        raise ValueError(
            f'this is a result of mode="{result.report["mode"]}"; to_tflite takes one of calibrate() or mode="convert"'
        )
    tf, graph, settings = _tensorflow.v1(), to_graph(result), result.report["converter"]
    inputs, outputs = (
        [graph.get_tensor_by_name(_tensorflow.tensor_name(name)) for name in settings[key]]
        for key in ("input_arrays", "output_arrays")
    )
    for name, shape in {**settings["input_shapes"], **(input_shapes or {})}.items():
        if shape is not None:
            sizes = [None if size == -1 else size for size in shape]
            _tensorflow.find_input(inputs, name).set_shape(sizes)

    stats = dict(settings["quantized_input_stats"])
    for name, (low, high) in (input_ranges or {}).items():
        stats[_tensorflow.find_input(inputs, name).op.name] = _mean_and_std(low, high)
    for tensor in inputs:
        if tensor.dtype.is_floating and tensor.op.name not in stats:
            raise ValueError(f"give the input's range: input_ranges={{{tensor.op.name!r}: (0, 1)}}")

    with tf.Session(graph=graph) as session:
        converter = tf.lite.TFLiteConverter.from_session(session, inputs, outputs)
    converter.inference_type = tf.as_dtype(settings["inference_type"])
    converter.inference_input_type = tf.as_dtype(settings["inference_input_type"])
    # The converter wants an entry even for an integer input, which it then leaves as it is.
    converter.quantized_input_stats = {
        tensor.op.name: tuple(stats.get(tensor.op.name, (0.0, 1.0))) for tensor in inputs
    }
    return bytes(converter.convert())


def _mean_and_std(low: float, high: float) -> tuple[float, float]:
    """The converter's terms for an int8 range that includes 0: real = (stored - mean) / std."""
    if not low < high:
        raise ValueError(f"an input's range is (min, max), not {(low, high)}")
    low, high = min(float(low), 0.0), max(float(high), 0.0)
    std = 255 / (high - low)
    return -128 - low * std, std
