"""From a converted model to TensorFlow Lite, with the settings that its report gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from . import _tensorflow, _trial, _warnings
from .client import Result
from .graphs import to_graph


def to_tflite(
    result: Result,
    *,
    input_ranges: Mapping[str, Sequence[float]] | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
) -> bytes:
    """Runs the stock converter on a result of `calibrate` or `mode="convert"`, and tries the file.

    `input_ranges` has (min, max) for each input that training gave no range. `input_shapes` fixes
    sizes that the model leaves open. Raises ValueError if the file does not load, does not run, or does
    not compute what the converted model does. Needs TensorFlow 2.
    """
    report = result.report
    if report["mode"] != "convert":
        raise ValueError(
            f'this is a result of mode="{report["mode"]}"; to_tflite takes one of calibrate() or mode="convert"'
        )
    tf, graph, settings = _tensorflow.v1(), to_graph(result), report["converter"]
    inputs, outputs = (
        [graph.get_tensor_by_name(_tensorflow.tensor_name(name)) for name in settings[key]]
        for key in ("input_arrays", "output_arrays")
    )
    for name, shape in _by_input(inputs, settings["input_shapes"], input_shapes or {}).items():
        if shape is not None:
            _tensorflow.find_input(inputs, name).set_shape([None if size == -1 else size for size in shape])

    given = {name: _mean_and_std(low, high) for name, (low, high) in (input_ranges or {}).items()}
    stats = _by_input(inputs, settings["quantized_input_stats"], given)
    for tensor in inputs:
        if tensor.dtype.is_floating and tensor.op.name not in stats:
            raise ValueError(f"give the input's range: input_ranges={{{tensor.op.name!r}: (0, 1)}}{_causes(report)}")

    with _tensorflow.session(graph) as session:
        converter = tf.lite.TFLiteConverter.from_session(session, inputs, outputs)
        converter.inference_type = tf.as_dtype(settings["inference_type"])
        converter.inference_input_type = tf.as_dtype(settings["inference_input_type"])
        # The converter wants an entry even for an integer input, which it then leaves as it is.
        converter.quantized_input_stats = {
            tensor.op.name: tuple(stats.get(tensor.op.name, (0.0, 1.0))) for tensor in inputs
        }
        model = bytes(converter.convert())
        try:
            doubts = _trial.run(model, session, inputs, outputs, report["summary"]["fully_quantized"])
        except _trial.BrokenFileError as error:
            raise ValueError(
                f"the converter made a file that {error}{_causes(report)}\n"
                "quantd.rewrite(model, samples=...) makes the file without the converter"
            ) from None
    if doubts:
        _warnings.warn("\n".join(doubts) + _causes(report), "converted_file")
    return model


def _by_input(inputs: list[Any], *layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merges mappings whose keys are node names or signature keys. The later one wins."""
    return {_tensorflow.find_input(inputs, key).op.name: value for each in layers for key, value in each.items()}


def _causes(report: dict[str, Any]) -> str:
    """What the report foresaw, with its remedies."""
    found = [warning for warning in report["warnings"] if warning["code"] == "not_convertible"]
    return "".join(f"\n{each['detail']}. {each.get('remedy', {}).get('text', '')}".rstrip() for each in found)


def _mean_and_std(low: float, high: float) -> tuple[float, float]:
    """The converter's terms for an int8 range that includes 0: real = (stored - mean) / std."""
    if not low < high:
        raise ValueError(f"an input's range is (min, max), not {(low, high)}")
    low, high = min(float(low), 0.0), max(float(high), 0.0)
    std = 255 / (high - low)
    return -128 - low * std, std
