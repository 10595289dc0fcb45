"""Reads samples as the arguments of a PyTorch module's `forward`, and tells the labels from those."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

_LABEL_NAMES = ("labels", "label", "y", "targets", "target")


class Call(NamedTuple):
    """The arguments by parameter, each a tensor or tuples and dicts of tensors."""

    arguments: dict[str, Any]
    is_positional: bool
    labels: Any = None


def leaves(name: str, tree: Any) -> Iterator[tuple[str, Any]]:
    """Each tensor in the order in which the exporter lists them, under its key or its numbered parent's name."""
    if isinstance(tree, Mapping):
        for key, value in tree.items():
            yield from leaves(f"{name}_{key}" if name else str(key), value)
    elif isinstance(tree, (list, tuple)):
        for key, value in zip(getattr(tree, "_fields", range(len(tree))), tree):
            yield from leaves(f"{name}_{key}" if name else str(key), value)
    elif hasattr(tree, "shape"):
        yield name, tree


def map_leaves(function: Callable[[str, Any], Any], name: str, tree: Any) -> Any:
    """The same structure, with the function's result for each of `leaves`."""
    if isinstance(tree, Mapping):
        return {key: map_leaves(function, f"{name}_{key}" if name else str(key), x) for key, x in tree.items()}
    if isinstance(tree, (list, tuple)):
        keys = getattr(tree, "_fields", range(len(tree)))
        items = [map_leaves(function, f"{name}_{key}", x) for key, x in zip(keys, tree)]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return function(name, tree) if hasattr(tree, "shape") else tree


class Parameters:
    def __init__(self, module: Any) -> None:
        every = inspect.signature(module.forward).parameters.values()
        named = [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        self.names = [each.name for each in named]
        self.required = [each.name for each in named if each.default is each.empty]
        self._positional = [each.name for each in named if each.kind != each.KEYWORD_ONLY]
        self._takes_more = any(each.kind == each.VAR_POSITIONAL for each in every)
        self._takes_keywords = any(each.kind == each.VAR_KEYWORD for each in every)

    def bind(self, item: Any, may_end_in_labels: bool) -> Call:
        """For a batch. With `may_end_in_labels`, a last vector is labels rather than an optional argument."""
        if isinstance(item, Mapping):
            return self._bind_keywords(dict(item))
        values = list(item) if isinstance(item, (list, tuple)) else [item]
        if len(values) == 2 and self._stands_for_all(values[0]):
            return self.bind(values[0], False)._replace(labels=values[1])
        is_spare = len(values) > max(len(self.required), 1)
        has_parameter = self._takes_more or len(values) <= len(self._positional)
        looks_like_labels = may_end_in_labels and is_spare and len(getattr(values[-1], "shape", ())) < 2
        labels = values.pop() if is_spare and (looks_like_labels or not has_parameter) else None
        if not self._takes_more and len(values) > len(self._positional):
            raise ValueError(f"the samples have {len(item)} parts, but forward takes {self._positional} and labels")
        names = [*self._positional, *(f"input_{i}" for i in range(len(self._positional), len(values)))]
        return Call(dict(zip(names, values)), True, labels)

    def _stands_for_all(self, first: Any) -> bool:
        """Whether the first of a pair holds the arguments, and is not one of them."""
        if isinstance(first, Mapping):
            return any(key in self.names for key in first)
        return isinstance(first, (list, tuple)) and (self._takes_more or 1 < len(first) <= len(self._positional))

    def _bind_keywords(self, item: dict[str, Any]) -> Call:
        label = next((name for name in _LABEL_NAMES if name in item and name not in self.required), None)
        labels = item.pop(label) if label else None
        arguments = {name: item[name] for name in self.names if name in item}
        if self.required and not arguments:
            return Call({self.required[0]: item}, True, labels)
        if self._takes_keywords:
            arguments.update((name, value) for name, value in item.items() if hasattr(value, "shape"))
        return Call(arguments, False, labels)
