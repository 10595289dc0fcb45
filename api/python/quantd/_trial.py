"""Runs a .tflite file on made-up inputs, and compares it with the graph that it was made from.

The stock converter writes files that do not load, and files that compute something else, without a word.
"""

from __future__ import annotations

import importlib
from typing import Any

from . import _litert, _tensorflow
from ._litert import to_real

# Two right roundings of one model are much closer than this, and an op with a wrong scale is near 0 dB.
_LEAST_DECIBELS = 10
# For each open size but the batch. The first with which the graph runs is taken.
_OPEN_SIZES = (32, 256, 1)
_RUNS = 3


class BrokenFileError(Exception):
    """The file does not run or is wrong. The message follows the words "a file that"."""


def run(model: bytes, session: Any, inputs: list[Any], outputs: list[Any], is_all_integer: bool) -> list[str]:
    """Raises BrokenFileError, or returns a sentence for each doubt that remains."""
    interpreter = _load(model, "BUILTIN_WITHOUT_DEFAULT_DELEGATES")
    doubts = []
    floats = [each["name"] for each in interpreter.get_tensor_details() if each["dtype"].__name__ == "float32"]
    if is_all_integer and floats:
        doubts.append(f"the converter left {len(floats)} tensors in float, such as {floats[-1]}")

    feeds, want = _simulate(interpreter.get_input_details(), session, inputs, outputs)
    if not feeds:
        return [*doubts, "the file was not run, because the model takes none of the inputs that were made up for it"]
    _compare(_invoke(interpreter, feeds), want, outputs)
    try:
        _compare(_invoke(_load(model, "AUTO"), feeds), want, outputs)
    except BrokenFileError as error:
        raise BrokenFileError(
            f"works only without the XNNPACK delegate, which is the default, and with it {error}"
        ) from None
    return doubts


def _load(model: bytes, kernels: str) -> Any:
    try:
        return _litert.load(model, kernels)
    except (RuntimeError, ValueError) as error:
        raise BrokenFileError(f"does not run: {str(error).strip()}") from None


def _make_up(random: Any, tensor: dict[str, Any], open_size: int) -> Any:
    """Noise over a quantized input's range. Any other input is zero, which is a valid index."""
    numpy = importlib.import_module("numpy")
    shape = [size if size >= 0 else open_size if axis else 1 for axis, size in enumerate(tensor["shape_signature"])]
    if not tensor["quantization"][0]:
        return numpy.zeros(shape, tensor["dtype"])
    bounds = numpy.iinfo(tensor["dtype"])
    return random.triangular(bounds.min, 0, bounds.max, shape).round().astype(tensor["dtype"])


def _simulate(
    details: list[dict[str, Any]], session: Any, inputs: list[Any], outputs: list[Any]
) -> tuple[list[list[Any]], list[list[Any]]]:
    """Inputs for the file, and the graph's results for them. Both are empty if the graph takes none."""
    random = importlib.import_module("numpy").random.RandomState(0)
    for open_size in _OPEN_SIZES:
        feeds = [[_make_up(random, tensor, open_size) for tensor in details] for _ in range(_RUNS)]
        try:
            return feeds, [session.run(outputs, dict(zip(inputs, map(to_real, details, feed)))) for feed in feeds]
        except _tensorflow.v1().errors.OpError:
            continue
    return [], []


def _invoke(interpreter: Any, feeds: list[list[Any]]) -> list[list[Any]]:
    inputs, results = interpreter.get_input_details(), []
    try:
        for tensor, array in zip(inputs, feeds[0]):
            interpreter.resize_tensor_input(tensor["index"], array.shape)
        interpreter.allocate_tensors()
        for feed in feeds:
            for tensor, array in zip(inputs, feed):
                interpreter.set_tensor(tensor["index"], array)
            interpreter.invoke()
            results.append(
                [to_real(each, interpreter.get_tensor(each["index"])) for each in interpreter.get_output_details()]
            )
    except (RuntimeError, ValueError) as error:
        raise BrokenFileError(f"does not run: {str(error).strip()}") from None
    return results


def _compare(got: list[list[Any]], want: list[list[Any]], outputs: list[Any]) -> None:
    """Raises for a float output that is far from the graph's. Indices may differ by rounding alone."""
    numpy = importlib.import_module("numpy")
    for i, output in enumerate(outputs):
        if not output.dtype.is_floating:
            continue
        ours, theirs = (numpy.concatenate([numpy.ravel(run[i]) for run in side]).astype(float) for side in (got, want))
        if ours.size != theirs.size:
            continue  # The size depends on the values, as after non-maximum suppression.
        signal, noise = numpy.sum(theirs**2), numpy.sum((ours - theirs) ** 2)
        if signal > 0 and noise * 10 ** (_LEAST_DECIBELS / 10) > signal:
            decibels = 10 * numpy.log10(signal / noise)
            raise BrokenFileError(
                f"is wrong: on random inputs, its output {output.op.name} is {decibels:.1f} dB from the graph's"
            )
