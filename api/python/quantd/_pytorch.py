"""Exports a PyTorch module as ONNX, at the shapes of its samples. Imports PyTorch only when called."""

from __future__ import annotations

import contextlib
import importlib
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from . import _samples
from ._pytorch_arguments import Call, Parameters, leaves, map_leaves


def is_module(model: Any) -> bool:
    """A Keras model that runs on PyTorch is a module too, but is not sent as one."""
    torch, keras = sys.modules.get("torch"), sys.modules.get("keras")
    return bool(torch and isinstance(model, torch.nn.Module) and not (keras and isinstance(model, keras.Model)))


class Exporter:
    """`shapes` are those that the option `inputs` gives. They also stand in for inputs that have no samples."""

    def __init__(self, module: Any, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self._torch = importlib.import_module("torch")
        self._module, self._parameters, self._shapes = module, Parameters(module), shapes
        self._example = Call({}, False)  # a batch of the first samples that were gathered

    @property
    def input_names(self) -> list[str]:
        return [name for name, _ in leaves("", self._example.arguments)]

    def gather(self, samples: Any) -> _samples.Arrays:
        """An array for each input, under the name that `export` gives it, and the labels if there are any."""
        return _samples.join_batches(map(self._arrays, self._calls(samples)))

    def match_names(self, arrays: dict[str, Any]) -> Any:
        """The arrays of a .npz file. If no name is a parameter's, they are the arguments in order."""
        if any(name in self._parameters.names for name in arrays):
            return arrays
        labels = [arrays[name] for name in arrays if name in ("labels", "y")]
        unnamed = [arrays[name] for name in arrays if name not in ("labels", "y")]
        return (*unnamed, *labels) if len(labels) != 1 else (dict(zip(self._parameters.names, unnamed)), labels[0])

    def export(self, folder: Path) -> Path:
        """Writes the model and its external data into the folder, and returns the model's path."""
        call, path = self._one_run(self._example), folder / "model.onnx"
        arguments, keywords = _spread(call)
        with self._evaluating():
            results = self._module(*arguments, **keywords)
        inputs = [name for name, _ in leaves("", call.arguments)]
        is_named = isinstance(results, Mapping) or hasattr(results, "_fields")
        outputs = [name + "_out" * (name in inputs) for name, _ in leaves("" if is_named else "output", results)]
        with self._evaluating():
            self._torch.onnx.export(
                self._module,
                arguments,
                str(path),
                kwargs=keywords,
                input_names=inputs,
                output_names=outputs,
                dynamo=True,
                # The optimizer of ONNX Script 0.5 gives two convolutions of one tensor the same folded bias.
                optimize=False,
                external_data=True,
                verbose=False,
            )
        return path

    def _calls(self, samples: Any) -> Iterator[Call]:
        """A call for each batch."""
        data = self._torch.utils.data
        if callable(samples) and not isinstance(samples, Iterable):
            samples = samples()
        if isinstance(samples, data.Dataset):
            samples = data.DataLoader(samples, batch_size=32)
        lists_inputs = isinstance(samples, list) and len(samples) == max(len(self._parameters.required), 1)
        lists_inputs = lists_inputs and all(hasattr(each, "shape") for each in samples)
        if lists_inputs or isinstance(samples, (Mapping, tuple)) or hasattr(samples, "shape"):
            yield self._parameters.bind(samples, may_end_in_labels=False)
            return
        are_batches = True if _samples.is_batched(samples) else None
        for item in samples:
            call = self._parameters.bind(item, may_end_in_labels=True)
            are_batches = self._is_batch(call) if are_batches is None else are_batches
            yield call if are_batches else _as_batch(call)

    def _is_batch(self, item: Call) -> bool:
        """Or else a single sample. Many modules run with and without a batch axis, so that alone does not tell."""
        if not self._runs_on(item):
            return False
        labels = None if item.labels is None else _samples.as_array(item.labels)
        if labels is not None and labels.ndim == 0:
            return False
        size = len(next(leaves("", item.arguments))[1])
        if size == 1 or (labels is not None and labels.shape == (size,)) or not self._runs_on(_as_batch(item)):
            return True
        raise ValueError(
            "the module runs on the items of the samples both as batches and as single samples: join them with "
            "torch.cat or torch.stack, or give a DataLoader"
        )

    def _runs_on(self, call: Call) -> bool:
        try:
            arguments, keywords = _spread(self._one_run(call))
            with self._evaluating():
                self._module(*arguments, **keywords)
        except (RuntimeError, ValueError, IndexError, AssertionError):
            return False
        return True

    def _arrays(self, call: Call) -> _samples.Arrays:
        if not self._example.arguments:
            self._example = call
        arrays = {name: _samples.as_array(leaf) for name, leaf in leaves("", call.arguments)}
        return _samples.with_labels(arrays, call.labels) if hasattr(call.labels, "shape") else arrays

    def _one_run(self, call: Call) -> Call:
        """The arguments of one run of the file, on the module's device and in its precision."""
        torch = self._torch
        stored = itertools.chain(self._module.parameters(), self._module.buffers())
        like = next((each for each in stored if each.is_floating_point()), torch.zeros(()))

        def cut(name: str, batch: Any) -> Any:
            array = _samples.as_array(batch)
            if not array.size:
                raise ValueError(f"there are no samples for the input {name}")
            rows = range(self._shapes[name][0] if self._shapes.get(name) else 1)
            tensor = torch.as_tensor(array.take(rows, axis=0 if array.ndim else None, mode="wrap"))
            return tensor.to(like.device, like.dtype if tensor.is_floating_point() else None)

        arguments = map_leaves(cut, "", call.arguments)
        unsampled = [name for name in self._parameters.names if name in self._shapes and name not in arguments]
        arguments.update((name, like.new_zeros(self._shapes[name])) for name in unsampled)
        missing = [name for name in self._parameters.required if name not in arguments]
        if missing or not arguments:
            name = next(iter(missing or self._parameters.names), "x")
            raise ValueError(
                f"a module is exported at the shapes of its inputs, and no array is given for {name!r}: give "
                f"samples for it, or its shape, as in inputs={{{name!r}: (1, 3, 224, 224)}}"
            )
        return Call(arguments, call.is_positional and not unsampled)

    @contextlib.contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Afterwards each submodule is in the mode that it was in, and has its buffers' values."""
        modes = [(each, each.training) for each in self._module.modules()]
        buffers = [(each, name, x, x.clone()) for each, _ in modes for name, x in each.named_buffers(recurse=False)]
        try:
            self._module.eval()
            with self._torch.no_grad():
                yield
        finally:
            for each, was_training in modes:
                each.training = was_training
            for each, name, buffer, value in buffers:
                buffer.data = buffer.data if buffer.equal(value) else value
                setattr(each, name, buffer)


def _spread(call: Call) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return (tuple(call.arguments.values()), {}) if call.is_positional else ((), call.arguments)


def _as_batch(call: Call) -> Call:
    labels = None if call.labels is None else _samples.as_array(call.labels)[None]
    return Call(map_leaves(lambda _, sample: sample[None], "", call.arguments), call.is_positional, labels)
