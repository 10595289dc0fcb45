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


@contextlib.contextmanager
def prepare(
    model: object, ranges: Mapping[str, Sequence[float]] | str | Path | None, samples: object = None
) -> Iterator[Upload]:
    with contextlib.ExitStack() as files:
        parts = {}
        if ranges is not None:
            parts["ranges"] = files.enter_context(_open_ranges(ranges))
        if samples is not None:
            parts["samples"] = files.enter_context(_open_samples(samples, model))
        parts["model"] = files.enter_context(open_model(model))
        yield Upload(parts)


def _open_ranges(ranges: Mapping[str, Sequence[float]] | str | Path) -> IO[bytes]:
    if not isinstance(ranges, Mapping):
        return _open_file(Path(ranges))
    return io.BytesIO(json.dumps({name: [float(end) for end in ends] for name, ends in ranges.items()}).encode())


def _open_samples(samples: Any, model: object) -> IO[bytes]:
    if isinstance(samples, (str, os.PathLike)):
        return _open_file(Path(samples))
    if isinstance(samples, (bytes, bytearray, memoryview)):
        return io.BytesIO(samples)
    if isinstance(samples, io.IOBase):
        return io.BytesIO(samples.read())
    return io.BytesIO(_samples.encode(_samples.gather(samples, _tensorflow.keras_inputs(model))))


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
