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

from . import _samples, _tensorflow

PARTS = ("ranges", "samples", "validation")  # the keywords that are sent beside the model, and not as options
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
    """The parts of a request.

    Arrays of one shape may be single samples or batches, and often only the daemon knows the rank of the input. They
    are sent as single samples, and as batches once it has refused that shape.
    """

    def __init__(self) -> None:
        self.parts: dict[str, IO[bytes]] = {}
        self.stacks: dict[str, _samples.Arrays] = {}  # by part, those that may be stacks of batches
        self._joined: list[_samples.Arrays] = []

    def upload(self) -> Upload:
        return Upload(self.parts)

    def take_as_batches(self, refusal: str) -> bool:
        """Joins the batches of the parts whose shapes the refusal names. Returns whether there was one."""
        refused = [name for name, arrays in self.stacks.items() if _samples.has_shape_in(arrays, refusal)]
        for name in refused:
            self._joined.append(_samples.join_stacked_batches(self.stacks.pop(name)))
            self.parts[name] = io.BytesIO(_samples.encode(self._joined[-1]))
        return bool(refused)

    def fits_neither_way(self, refusal: str) -> bool:
        return any(_samples.has_shape_in(arrays, refusal) for arrays in self._joined)


@contextlib.contextmanager
def prepare(model: object, keywords: Mapping[str, Any]) -> Iterator[Form]:
    form = Form()
    with contextlib.ExitStack() as files:
        for name in PARTS:
            value = keywords.get(name)
            if value is None:
                continue
            if name == "ranges":
                form.parts[name] = files.enter_context(_open_ranges(value))
            elif is_file(value):
                form.parts[name] = files.enter_context(open_samples_file(value))
            else:
                arrays, may_be_batches = _samples.gather(value, _tensorflow.keras_inputs(model))
                form.parts[name] = io.BytesIO(_samples.encode(arrays))
                if may_be_batches:
                    form.stacks[name] = arrays
        form.parts["model"] = files.enter_context(open_model(model))
        yield form


def _open_ranges(ranges: Mapping[str, Sequence[float]] | str | Path) -> IO[bytes]:
    if not isinstance(ranges, Mapping):
        return _open_file(Path(ranges))
    return io.BytesIO(json.dumps({name: [float(end) for end in ends] for name, ends in ranges.items()}).encode())


def is_file(samples: Any) -> bool:
    return isinstance(samples, (str, os.PathLike, bytes, bytearray, memoryview, io.IOBase))


def open_samples_file(samples: Any) -> IO[bytes]:
    if isinstance(samples, (str, os.PathLike)):
        return _open_file(Path(samples))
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
    return _open_file(path)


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
