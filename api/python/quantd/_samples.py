"""Turns whatever a caller has for samples into arrays, and those into a .npy or .npz file.

NumPy is imported only when the samples are not a file already.
"""

from __future__ import annotations

import contextlib
import importlib
import io
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, Dict, List, Union

from . import _warnings
from ._tensorflow import KerasInput

# By input name, or in the caller's order where the names are not known.
Arrays = Union[Dict[str, Any], List[Any]]

_MOST_BYTES = 2 << 30  # The daemon's default limit on an upload. It stops a generator that never ends.
LABELS = "labels"  # the array that the daemon reads them from
_FEWER = "take a few hundred of them, as with dataset.take(200) or torch.utils.data.Subset"
_NUMBERS = "biuf"  # the kinds of NumPy's types that samples may have
_ENDLESS = -1  # tf.data.INFINITE_CARDINALITY


def gather(samples: Any, inputs: Sequence[KerasInput], keeps_labels: bool = False) -> tuple[Arrays, bool]:
    """One array for each input, with the samples on its first axis. `inputs` is empty if they are unknown.

    Also returns whether what was stacked as single samples may have been batches. With `keeps_labels`, the labels of
    (inputs, labels) tuples become a further array.
    """
    if callable(samples) and not isinstance(samples, Iterable):
        samples = samples()
    if (
        isinstance(samples, Mapping)
        or _is_array(samples)
        or _has_an_array_for_each_input(samples, inputs)
        or (isinstance(samples, tuple) and 0 < len(samples) <= 3)  # (inputs, labels, weights), as `fit` takes
    ):
        arrays, labels = _split_labelled(samples, inputs, keeps_labels)
        return with_labels(arrays, labels), False
    every_label: list[Any] = []
    items = [*_within_limit(_each(samples, inputs, every_label if keeps_labels else None))]
    arrays = _join(items, inputs, is_batched(samples))
    pairs = list(zip(_by_key(arrays).values(), _by_key(items[0]).values()))
    if len(every_label) == len(items):
        numpy, are_stacked = importlib.import_module("numpy"), pairs[0][0].ndim > pairs[0][1].ndim
        with contextlib.suppress(ValueError):  # Labels of different shapes, such as a detector's boxes, stay behind.
            arrays = with_labels(arrays, (numpy.stack if are_stacked else numpy.concatenate)(every_label))
    return arrays, not inputs and all(joined.ndim > item.ndim > 0 for joined, item in pairs)


def join_batches(batches: Iterable[Arrays]) -> Arrays:
    return _join([*_within_limit(batches)], [], batched=True)


def with_labels(arrays: Arrays, labels: Any) -> Arrays:
    """These labels take the place of any that the arrays have. None leaves those, and False drops them."""
    if labels is False:
        return {name: x for name, x in arrays.items() if name != LABELS} if isinstance(arrays, dict) else arrays
    return arrays if labels is None else {**_named(arrays), LABELS: as_array(labels)}


def decode(file: IO[bytes]) -> Any:
    """The array of a .npy file, or those of a .npz file by name. As in the daemon, any that hold no numbers, such as
    file names or records, are passed over."""
    file.seek(0)
    loaded = importlib.import_module("numpy").load(file, allow_pickle=False)
    if not isinstance(loaded, Mapping):
        return loaded
    arrays = {}
    for name in loaded:
        try:
            array = loaded[name]
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            array = None
        if array is not None and array.dtype.kind in _NUMBERS:
            arrays[name] = array
        elif name in (LABELS, "y"):
            _warnings.warn(f'the array "{name}" was left out, since it holds no real numbers', "labels_unused")
    if not arrays:
        raise ValueError(f"the .npz file has no array of real numbers among {list(loaded)}")
    return arrays


def is_numpy_file(file: IO[bytes]) -> bool:
    file.seek(0)
    mark = file.read(6)
    if mark.startswith(b"PK") and zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            return all(name.endswith(".npy") for name in archive.namelist())
    return mark == b"\x93NUMPY"


def join_stacked_batches(arrays: Arrays) -> Arrays:
    joined = {key: array.reshape(-1, *array.shape[2:]) for key, array in _by_key(arrays).items()}
    return joined if isinstance(arrays, dict) else list(joined.values())


def has_shape_in(arrays: Arrays, refusal: str) -> bool:
    """Whether a refusal of the daemon gives the shape of one of the arrays as one that it found."""
    named = re.findall(r"\b\d+(?:x\d+)*\b", refusal.partition("holds")[2])
    return any("x".join(map(str, array.shape)) in named for array in _by_key(arrays).values())


def encode(arrays: Arrays) -> bytes:
    """The same arrays give the same bytes, so an idempotency key still fits them."""
    numpy, file = importlib.import_module("numpy"), io.BytesIO()
    if isinstance(arrays, list) and len(arrays) == 1:
        numpy.save(file, arrays[0])
        return file.getvalue()
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in _named(arrays).items():
            with archive.open(zipfile.ZipInfo(name + ".npy"), "w", force_zip64=True) as entry:
                numpy.save(entry, array)
    return file.getvalue()


def _named(arrays: Arrays) -> dict[str, Any]:
    return arrays if isinstance(arrays, dict) else {f"arr_{i}": array for i, array in enumerate(arrays)}


def _is_array(value: Any) -> bool:
    """Also a number, or lists of Python's numbers."""
    while isinstance(value, (list, tuple)) and value:
        value = value[0]
        if getattr(value, "ndim", 0) or len(getattr(value, "shape", ())):
            return False
    return hasattr(value, "__array__") or isinstance(value, (int, float))


def _has_an_array_for_each_input(samples: Any, inputs: Sequence[KerasInput]) -> bool:
    """Tells a list of inputs from a list of samples. Without names, only shapes can tell inputs apart."""
    if not isinstance(samples, (list, tuple)) or not all(map(_is_array, samples)):
        return False
    if len(inputs) > 1:
        return True
    return len({as_array(each).shape[1:] for each in samples}) > 1 or (len(samples) == 1 and not inputs)


def as_array(value: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    array = importlib.import_module("numpy").asarray(value)
    if array.dtype.name == "bfloat16":
        return array.astype("float32")
    if array.dtype.kind not in _NUMBERS:
        raise ValueError(f"samples must be arrays of numbers, not of {array.dtype}")
    return array


def _split(value: Any, inputs: Sequence[KerasInput]) -> Arrays:
    """The arrays of one sample, or of many, under the signature's keys where those are known."""
    if isinstance(value, Mapping):
        keys = {each.label: each.key for each in inputs}
        return {keys.get(name, str(name)): as_array(array) for name, array in value.items()}
    if _is_array(value):
        return [as_array(value)]
    if not isinstance(value, (list, tuple)) or not value:
        raise TypeError(f"a sample is an array, a list of arrays or a dict of them, not {value!r:.80}")
    # As in Keras' `fit`, the inputs may be followed by labels and weights.
    if not _is_array(value[0]) or (isinstance(value, tuple) and len(inputs) == 1):
        return _split(value[0], inputs)
    if len(inputs) > 1 and len(value) != len(inputs):
        raise ValueError(f"the samples have {len(value)} arrays, but the model's inputs are {[i.key for i in inputs]}")
    arrays = [as_array(each) for each in value]
    return {each.key: array for each, array in zip(inputs, arrays)} if len(inputs) > 1 else arrays


def _split_labelled(value: Any, inputs: Sequence[KerasInput], keeps_labels: bool) -> tuple[Arrays, Any]:
    """Also the labels, if they follow the inputs as one array of numbers; else None.

    Where the inputs are unknown, a tuple's last array is sent as labels: the daemon takes it for an input if need be.
    """
    arrays = _split(value, inputs)
    if not keeps_labels or not isinstance(value, tuple) or len(value) < 2 or not _is_array(value[1]):
        return arrays, None
    if _is_array(value[0]) and len(arrays) > 1:
        return (arrays[:-1], arrays[-1].copy()) if isinstance(arrays, list) else (arrays, None)
    try:
        return arrays, as_array(value[1]).copy()
    except ValueError:  # They are the names of classes, or sequences of different lengths.
        return arrays, None


def is_loader(samples: Any) -> bool:
    return "torch" in sys.modules and isinstance(samples, sys.modules["torch"].utils.data.DataLoader)


def _from_loader(item: Any, inputs: Sequence[KerasInput]) -> Any:
    """A DataLoader gives a list for a tuple, with the labels in line with the inputs."""
    if not isinstance(item, (list, tuple)):
        return item
    return (list(item[:-1]), item[-1]) if len(item) == len(inputs) + 1 > 2 else tuple(item)


def is_batched(samples: Any) -> bool:
    """Whether it is a DataLoader that batches, or a tf.data.Dataset with an open first axis, as `batch` leaves it."""
    if is_loader(samples):
        return samples.batch_sampler is not None
    if not hasattr(samples, "element_spec"):
        return False
    specs = importlib.import_module("tensorflow").nest.flatten(samples.element_spec)
    return all(spec.shape.rank and spec.shape[0] is None for spec in specs)


def _each(samples: Any, inputs: Sequence[KerasInput], every_label: list[Any] | None) -> Iterator[Arrays]:
    """The arrays of each item. Its labels, if it has any, are appended to `every_label`, if that is a list."""
    if hasattr(samples, "cardinality") and samples.cardinality() == _ENDLESS:
        raise ValueError(f"the dataset of samples repeats for ever: {_FEWER}")
    if not isinstance(samples, Iterable):
        raise TypeError(
            "samples are an array, a list, a dict, a path, a tf.data.Dataset, a DataLoader or a function that "
            f"yields them, not {type(samples).__name__}"
        )
    for item in samples:
        value = _from_loader(item, inputs) if is_loader(samples) else item
        arrays, labels = _split_labelled(value, inputs, every_label is not None)
        if every_label is not None and labels is not None:
            every_label.append(labels)
        yield arrays


def _within_limit(items: Iterable[Arrays]) -> Iterator[Arrays]:
    size = 0
    for arrays in items:
        # An array costs some hundred bytes beside its elements.
        size += sum(max(array.nbytes, 1024) for array in _by_key(arrays).values())
        if size > _MOST_BYTES:
            raise ValueError(f"the samples take more than {_MOST_BYTES >> 30} GiB: {_FEWER}")
        # A generator may fill the same buffer again.
        yield {k: v.copy() for k, v in arrays.items()} if isinstance(arrays, dict) else [v.copy() for v in arrays]


def _by_key(arrays: Arrays) -> dict[Any, Any]:
    return arrays if isinstance(arrays, dict) else dict(enumerate(arrays))


def _join(samples: list[Arrays], inputs: Sequence[KerasInput], batched: bool) -> Arrays:
    if not samples:
        raise ValueError("there are no samples")
    rows = [_by_key(sample) for sample in samples]
    for number, row in enumerate(rows, 1):
        if row.keys() != rows[0].keys():
            raise ValueError(f"sample {number} has the arrays {list(row)}, but the first has {list(rows[0])}")
    shapes = {each.key: each.shape for each in inputs}
    only = inputs[0].shape if len(inputs) == 1 else None
    joined = {key: _join_arrays([row[key] for row in rows], shapes.get(key, only), batched) for key in rows[0]}
    return joined if isinstance(samples[0], dict) else list(joined.values())


def _join_arrays(arrays: list[Any], wanted: tuple[int | None, ...] | None, batched: bool) -> Any:
    """Concatenates batches, and stacks single samples. The daemon also takes a stack of batches of one."""
    numpy, shapes = importlib.import_module("numpy"), sorted({array.shape for array in arrays})
    if wanted is None:
        # Of a set of batches only the last is shorter. Other sizes are those of sequences, which must not be joined.
        are_batches = batched or (len(shapes) == 2 and all(array.shape == shapes[1] for array in arrays[:-1]))
    else:
        lacks_last_axis = len(shapes[0]) == len(wanted) - 1 and wanted[-1] == 1 and shapes[0][1:][-1:] != (1,)
        are_batches = len(shapes[0]) == len(wanted) or (batched and lacks_last_axis)
    if len({shape[1:] if are_batches else shape for shape in shapes}) > 1:
        raise ValueError(
            f"the samples of one input must have one shape, but there are {shapes[0]} and {shapes[-1]}: pad or cut "
            "them to the size that the file should take or, if they are batches, join them with numpy.concatenate"
        )
    return numpy.concatenate(arrays) if are_batches else numpy.stack(arrays)
