"""Between TensorFlow's objects and the daemon's bytes. Imports TensorFlow only when called."""

from __future__ import annotations

import contextlib
import importlib
import io
import sys
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple


class KerasInput(NamedTuple):
    key: str  # in the signature of the exported model
    label: str  # in a dict that the Keras model is called with
    shape: tuple[int | None, ...]


def v1() -> Any:
    """`tf.compat.v1`, which is the same from TensorFlow 1.14 on."""
    return importlib.import_module("tensorflow").compat.v1


def session(graph: Any) -> Any:
    """A session that fuses no kernels: without oneDNN, the fused convolution fails on one in groups."""
    config = v1().ConfigProto()
    rewrites = config.graph_options.rewrite_options
    rewrites.remapping = rewrites.OFF
    return v1().Session(graph=graph, config=config)


def is_keras(model: Any) -> bool:
    return "tensorflow" in sys.modules and hasattr(model, "layers") and hasattr(model, "export")


def keras_inputs(model: Any) -> list[KerasInput]:
    """The inputs of a Keras model in its own order. Empty for any other object."""
    if not is_keras(model):
        return []
    tensors = getattr(model, "inputs", None)
    if not tensors:
        return _subclassed_inputs(built_shapes(model))
    structure = model.input if len(tensors) > 1 else None
    labels = {id(tensor): label for label, tensor in structure.items()} if isinstance(structure, Mapping) else {}
    return [KerasInput(each.name, labels.get(id(each), each.name), tuple(each.shape)) for each in tensors]


def built_shapes(model: Any) -> Any:
    """The shape, or the list or dict of shapes, that a Keras model was first called on; None if it was not."""
    return (model.get_build_config() or {}).get("input_shape")


def _subclassed_inputs(shapes: Any) -> list[KerasInput]:
    """A subclassed model's inputs have no names, so TensorFlow numbers them, a dict's in the order of its keys."""
    if not shapes:
        return []
    if not isinstance(shapes, Mapping):
        is_one_shape = not isinstance(shapes[0], (list, tuple))
        shapes = dict(enumerate([shapes] if is_one_shape else shapes))
    return [
        KerasInput(f"args_0_{i}" if i else "args_0", str(label), tuple(shapes[label]))
        for i, label in enumerate(sorted(shapes))
    ]


def _fixed_batch(model: Any) -> dict[str, Any]:
    """Keras exports with an open batch, which a stateful layer cannot take."""
    if not getattr(model, "inputs", None) or not any(getattr(x, "stateful", False) for x in model._flatten_layers()):
        return {}
    tf = v1()
    inputs = model.input if len(model.inputs) > 1 else model.inputs[0]
    return {"input_signature": [tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype, x.name), inputs)]}


def export(model: Any, folder: Path) -> Any:
    """Returns a MetaGraphDef of the object, or saves it in `folder` and returns that."""
    tf = v1() if "tensorflow" in sys.modules else None
    if tf and isinstance(model, tf.Graph):
        with model.as_default():
            return tf.train.export_meta_graph()
    if tf and isinstance(model, (tf.Session, tf.InteractiveSession)):
        with model.graph.as_default():
            if not tf.global_variables():
                return tf.train.export_meta_graph()
            tf.train.Saver().save(model, str(folder / "model"), write_state=False)
    elif is_keras(model):
        with contextlib.redirect_stdout(io.StringIO()):  # Keras describes every tensor it saves.
            model.export(str(folder), **_fixed_batch(model))
    elif tf and (isinstance(model, tf.Module) or hasattr(model, "signatures")):
        signatures = getattr(model, "signatures", None)
        tf.saved_model.experimental.save(model, str(folder), signatures)
    else:
        raise TypeError(
            "a model is a path, bytes, a Result, a GraphDef, a MetaGraphDef, a tf.Graph, "
            f"a tf.Session, a tf.Module, a Keras model or a torch.nn.Module, not {type(model).__name__}"
        )
    return folder


def parse(data: bytes) -> Any:
    """The MetaGraphDef of a rewritten model in any container and encoding."""
    tf = v1()
    if data.startswith(b"\x1f\x8b"):
        saved_model = importlib.import_module("tensorflow.core.protobuf.saved_model_pb2")
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            entry = next(each for each in archive if Path(each.name).stem == "saved_model")
            file = archive.extractfile(entry)
            return _decode(saved_model.SavedModel(), file.read() if file else b"").meta_graphs[0]
    meta = _decode(tf.MetaGraphDef(), data)
    if not any(node.op for node in meta.graph_def.node):
        meta = tf.MetaGraphDef(graph_def=_decode(tf.GraphDef(), data))
    return meta


def _decode(message: Any, data: bytes) -> Any:
    """Fills `message` from binary or text; leaves it empty if the data is another message."""
    binary = importlib.import_module("google.protobuf.message")
    text = importlib.import_module("google.protobuf.text_format")
    is_text = data[:64].replace(b"\n", b"").decode("latin-1").isprintable() and b" {\n" in data[:64]
    try:
        if is_text:
            text.Parse(data.decode(), message)
        else:
            message.ParseFromString(data)
    except (binary.DecodeError, text.ParseError, UnicodeDecodeError):
        message.Clear()
    return message


def tensor_name(name: str) -> str:
    return name if ":" in name else name + ":0"


def find_input(inputs: list[Any], key: str) -> Any:
    """The tensor with this name, or with this key in a signature: `x` is `serving_default_x`."""
    name = tensor_name(key)
    for spellings in ((name,), ("serving_default_" + name, "serve_" + name)):
        for tensor in inputs:
            if tensor.name in spellings:
                return tensor
    raise ValueError(f"{key!r} is not among the inputs {[tensor.op.name for tensor in inputs]}")
