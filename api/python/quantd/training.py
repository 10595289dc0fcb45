"""Quantization-aware training in Keras 3. Keras is imported only when these functions are called."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

from .client import Client

_SET_BY_PREPARE = ("mode", "rules", "inputs", "outputs", "variables", "target", "container", "encoding")


def prepare(model: Any, samples: Any = None, *, client: Client | None = None, **options: Any) -> Any:
    """Returns a keras.Model that computes `model` with quantizers, on copies of its weights.

    Compile and fit it, then give it to `rewrite` for its .tflite file. `samples` give the ranges their first
    values. The keywords are the daemon's options for training.
    """
    keras = sys.modules.get("keras")
    if not keras or not isinstance(model, keras.Model) or keras.__version__.startswith("2."):
        raise TypeError(
            f"prepare takes a model of Keras 3, not {type(model).__module__}.{type(model).__name__}; "
            "for a TensorFlow graph, use create_training_graph"
        )
    if keras.backend.backend() != "tensorflow":
        raise ValueError(
            f"Keras runs on {keras.backend.backend()}, but the quantizers are TensorFlow ops: save the model, "
            "and load it in a process that has KERAS_BACKEND=tensorflow"
        )
    for name in _SET_BY_PREPARE:
        if name in options:
            raise TypeError(f"prepare sets the option {name} itself")
    return importlib.import_module("._keras_prepare", __package__).prepare(model, samples, client or Client(), options)


def load_model(path: str | Path, **keywords: Any) -> Any:
    """`keras.saving.load_model` for a `.keras` file of a prepared model. It needs no daemon.

    Like a SavedModel, the file holds a TensorFlow graph that will be run: load only one that you trust.
    """
    importlib.import_module("._keras_model", __package__)
    return importlib.import_module("keras").saving.load_model(path, **keywords)
