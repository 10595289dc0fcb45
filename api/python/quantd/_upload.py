"""Turns whatever a caller has for a model into a request's body, which can be sent many times.

Files are streamed. A folder or a checkpoint becomes a tar file whose bytes depend only on the
names and contents in it, so an idempotency key still fits when it is packed again.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import io
import json
import os
import tarfile
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from . import _model_files, _pytorch, _samples, _tensorflow, _warnings

PARTS = ("ranges", "samples", "validation", "labels")  # the keywords that are sent beside the model, not as options
_CHUNK = 1 << 20


class Upload:
    """The model alone as the body, or a form if there are other parts."""

    def __init__(self, parts: Mapping[str, IO[bytes]]) -> None:
        self._pieces = list(parts.values())
        kind = "application/octet-stream"
        if len(parts) > 1:
            boundary = uuid.uuid4().hex
            self._pieces = []
            for name, file in parts.items():
                opening = f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n'
                self._pieces += [io.BytesIO(opening.encode()), file, io.BytesIO(b"\r\n")]
            self._pieces.append(io.BytesIO(f"--{boundary}--\r\n".encode()))
            kind = f"multipart/form-data; boundary={boundary}"
        size = sum(piece.seek(0, os.SEEK_END) for piece in self._pieces)
        self.headers = {"Content-Type": kind, "Content-Length": str(size)}

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._pieces:
            piece.seek(0)
            yield from iter(functools.partial(piece.read, _CHUNK), b"")


class Form:
    """The parts of a request, which are changed where a refusal shows that the client has guessed wrongly.

    Arrays of one shape may be single samples or batches, and often only the daemon knows the rank of the input. They
    are sent as single samples, and as batches once it has refused that shape. What follows the inputs in a tuple is
    sent as labels, and left out if it suits no output, as an autoencoder's classes do not.
    """

    def __init__(self, inputs: list[_tensorflow.KerasInput]) -> None:
        self.parts: dict[str, IO[bytes]] = {}
        self.inputs = inputs  # in the model's own order, if that is known
        self._arrays: dict[str, _samples.Arrays] = {}  # by part
        self._labels: dict[str, Any] = {}  # those that the caller gave apart from the samples
        self._stacks: set[str] = set()  # the parts that may be stacks of batches
        self._joined: list[_samples.Arrays] = []

    def upload(self) -> Upload:
        return Upload(self.parts)

    def put(self, name: str, arrays: _samples.Arrays, labels: Any, may_be_batches: bool = False) -> None:
        self._arrays[name], self._labels[name] = arrays, labels
        self._stacks = self._stacks | {name} if may_be_batches else self._stacks - {name}
        self.parts[name] = io.BytesIO(_samples.encode(_samples.with_labels(arrays, labels)))

    def take_as_batches(self, refusal: str) -> bool:
        """Joins the batches of the parts whose shapes the refusal names. Returns whether there was one."""
        refused = [name for name in self._stacks if _samples.has_shape_in(self._arrays[name], refusal)]
        for name in refused:
            self._joined.append(_samples.join_stacked_batches(self._arrays[name]))
            self.put(name, self._joined[-1], self._labels[name])
        return bool(refused)

    def fits_neither_way(self, refusal: str) -> bool:
        return any(_samples.has_shape_in(arrays, refusal) for arrays in self._joined)

    def drop_labels(self, refusal: str) -> bool:
        """Leaves out the labels that came among the samples, if the refusal is of them. Returns whether it did."""
        name = "validation" if "validation" in refusal else "samples"
        arrays = self._arrays.get(name, [])
        is_refused = f'the array "{_samples.LABELS}"' in refusal and self._labels.get(name) is None
        if not (is_refused and isinstance(arrays, dict) and _samples.LABELS in arrays):
            return False
        self.put(name, _samples.with_labels(arrays, False), None, name in self._stacks)
        _warnings.warn(f"the task's accuracy was not measured: {refusal}", "labels_unused")
        return True


@contextlib.contextmanager
def prepare(
    model: object, keywords: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]], is_sent_once: bool
) -> Iterator[Form]:
    """`shapes` are those that the option `inputs` gives. A job is sent once, so labels that suit no output would fail
    it: it takes none from the tuples of Keras and tf.data."""
    form, labels = Form(_tensorflow.keras_inputs(model)), keywords.get("labels")
    exporter = _pytorch.Exporter(model, shapes) if _pytorch.is_module(model) else None
    if labels is not None and keywords.get("samples") is None:
        raise ValueError("labels belong to samples, and there are none")
    with contextlib.ExitStack() as files:
        if keywords.get("ranges") is not None:
            form.parts["ranges"] = files.enter_context(_open_ranges(keywords["ranges"]))
        if is_file(labels):
            labels = _samples.decode(files.enter_context(open_samples_file(labels)))
        for name, own_labels in (("samples", labels), ("validation", False if labels is False else None)):
            samples = keywords.get(name)
            if is_file(samples):
                form.parts[name] = file = files.enter_context(open_samples_file(samples))
                samples = _arrays_in(file, own_labels, exporter)
            if samples is not None and exporter:
                form.put(name, exporter.gather(samples), own_labels)
            elif samples is not None:
                keeps_labels = own_labels is None and (not is_sent_once or _samples.is_loader(samples))
                arrays, may_be_batches = _samples.gather(samples, form.inputs, keeps_labels)
                form.put(name, arrays, own_labels, may_be_batches)
        if exporter:
            model = exporter.export(Path(files.enter_context(tempfile.TemporaryDirectory())))
            form.inputs = [_tensorflow.KerasInput(name, name, ()) for name in exporter.input_names]
        form.parts["model"] = files.enter_context(open_model(model))
        yield form


def _arrays_in(file: IO[bytes], labels: Any, exporter: _pytorch.Exporter | None) -> Any:
    """None for a file that is sent as it is. Labels must join its arrays, and a module is exported at their shapes."""
    if labels is None and not exporter:
        return None
    if _samples.is_numpy_file(file):
        arrays = _samples.decode(file)
        return exporter.match_names(arrays) if exporter and isinstance(arrays, dict) else arrays
    if labels is not None:
        raise ValueError(
            "labels go with arrays of samples, or with a .npy or .npz file, and this file is neither; the labels of "
            "pictures are their subfolders"
        )
    return None


def _open_ranges(ranges: Mapping[str, Sequence[float]] | str | Path) -> IO[bytes]:
    if not isinstance(ranges, Mapping):
        return _open_file(Path(ranges))
    return io.BytesIO(json.dumps({name: [float(end) for end in ends] for name, ends in ranges.items()}).encode())


def is_file(samples: Any) -> bool:
    return isinstance(samples, (str, os.PathLike, bytes, bytearray, memoryview, io.IOBase))


def open_samples_file(samples: Any) -> IO[bytes]:
    if isinstance(samples, (str, os.PathLike)):
        path = Path(samples)
        return _pack(path, _files_under(path)) if path.is_dir() else _open_file(path)
    return io.BytesIO(samples.read() if isinstance(samples, io.IOBase) else samples)


def open_model(model: Any) -> IO[bytes]:
    """A seekable file with the model in a form that the daemon reads. The caller closes it."""
    if isinstance(model, (str, os.PathLike)):
        return _open_path(Path(model))
    if isinstance(model, (bytes, bytearray, memoryview)):
        return io.BytesIO(model)
    if hasattr(model, "__bytes__"):
        return io.BytesIO(bytes(model))
    if hasattr(model, "SerializeToString"):
        return io.BytesIO(model.SerializeToString(deterministic=True))
    if hasattr(model, "read"):
        return io.BytesIO(model.read())
    with tempfile.TemporaryDirectory() as folder:
        return open_model(_tensorflow.export(model, Path(folder)))


def _open_path(path: Path) -> IO[bytes]:
    if path.is_dir():
        return _pack(path, _files_under(path))
    if not path.exists() and Path(f"{path}.index").is_file():
        endings = (".meta", ".index", ".data-*-of-*")
        patterns = (glob.escape(path.name) + ending for ending in endings)
        return _pack(path.parent, [file for each in patterns for file in path.parent.glob(each)])
    data = _model_files.external_data(path)
    return _pack(path.parent, [path, *data]) if data else _open_file(path)


def _open_file(path: Path) -> IO[bytes]:
    file = path.open("rb")
    if file.seekable():
        return file
    with file:
        return io.BytesIO(file.read())


def _files_under(folder: Path) -> list[Path]:
    """Hidden files and folders, such as .git, stay behind."""
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return [file for file in files if file.is_file()]


def _pack(folder: Path, files: list[Path]) -> IO[bytes]:
    with contextlib.ExitStack() as on_failure:
        packed = on_failure.enter_context(tempfile.TemporaryFile())
        with tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as archive:
            for file in sorted(files):
                entry = tarfile.TarInfo(file.relative_to(folder).as_posix())
                entry.size = file.stat().st_size
                with file.open("rb") as content:
                    archive.addfile(entry, content)
        on_failure.pop_all()
    return packed
