"""The model files that the daemon cannot take as they are: ONNX with external data, and Keras' own formats."""

from __future__ import annotations

import importlib
import json
import mmap
import os
import re
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

# A tensor's external_data entry with this key, up to the end of the varint that gives its value's length.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")
_HDF5 = b"\x89HDF\r\n\x1a\n"
# Their configurations hold Python bytecode or a pickle, or name another file to be loaded.
_CARRY_CODE = ("Lambda", "__lambda__", "TorchModuleWrapper", "TFSMLayer")
# The safe mode of earlier releases lets a file call functions by name, or does not cover HDF5.
_OLDEST_KERAS = (3, 12)


def _head(path: Path) -> bytes:
    """Empty unless it is a regular file: a pipe can be read only once."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(8)


def external_data(path: Path) -> list[Path]:
    """The files beside an ONNX model that hold its weights. The daemon names any that is missing."""
    if not _head(path).startswith(b"\x08"):
        return []
    locations = set()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for end, digits in [(match.end(), match[1]) for match in _LOCATION.finditer(data)]:
            length = sum((digit & 127) << 7 * place for place, digit in enumerate(digits))
            locations.add(os.fsdecode(data[end : end + length]))
    files = set()
    for location in locations:
        found = path.parent / os.path.normpath(location)
        if os.path.isfile(found):
            if ".." in Path(location).parts or path.parent.resolve() not in found.resolve().parents:
                raise ValueError(f"the external data {location!r} of {path} is not inside the model's folder")
            files.add(found)
    return sorted(files - {path})


def load(model: Any) -> Any:
    """The Keras model, for the path of a .keras or .h5 file. Anything else is returned as it is."""
    if not isinstance(model, (str, os.PathLike)):
        return model
    path = Path(model)
    if _head(path) == _HDF5:
        keras = _import_keras(path)
        with importlib.import_module("h5py").File(path, "r") as file:
            config = file.attrs.get("model_config")
        if config is None:
            raise ValueError(f"{path} holds no model: if it has weights, load them into their model, and give that")
        return _load_keras(keras, path, config, ".h5")
    if _head(path).startswith(b"PK") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if {"config.json", "metadata.json"} <= set(archive.namelist()):
                return _load_keras(_import_keras(path), path, archive.read("config.json"), ".keras")
    return model


def _import_keras(path: Path) -> Any:
    advice = "pip install --upgrade tensorflow keras"
    try:
        importlib.import_module("tensorflow")
        keras = importlib.import_module("keras")
    except ImportError as error:
        raise ImportError(f"{path} is a Keras file, and only Keras can make a graph of it: {advice}") from error
    if tuple(map(int, keras.__version__.split(".")[:2])) < _OLDEST_KERAS:
        raise ImportError(
            f"Keras {keras.__version__} may run code from {path}: {advice} or, if you trust the file, "
            "load it yourself and give the model"
        )
    return keras


def _load_keras(keras: Any, path: Path, config: str | bytes, suffix: str) -> Any:
    """Safe mode alone is not enough, because a process can turn it off for all calls."""
    advice = "if you trust it, load it yourself with keras.saving.load_model, and give the model"

    def check(member: dict[str, Any]) -> dict[str, Any]:
        if member.get("class_name") in _CARRY_CODE:
            raise ValueError(f"{path} has a {member['class_name']}, and quantd runs no code from a file: {advice}")
        return member

    json.loads(config, object_hook=check)
    importlib.import_module("._keras_model", __package__)  # It registers the classes of a prepared model.
    with tempfile.TemporaryDirectory() as folder:
        # Keras goes by the name, and must read the format that was checked.
        copy = shutil.copyfile(path, Path(folder, "model" + suffix))
        try:
            return keras.saving.load_model(copy, compile=False, safe_mode=True)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Keras cannot load {path} without your own layers or settings: {advice}") from error
