"""Training with quantizers: what takes the place of tf.contrib.quantize's two calls."""

from __future__ import annotations

import weakref
from typing import Any

from . import _tensorflow, _warnings
from .client import Client, Result

# A py_func lives only as long as the graph that it was made in, so each copy keeps its source.
_sources: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def create_training_graph(
    input_graph: Any = None, quant_delay: int = 0, *, client: Client | None = None, **options: Any
) -> Any:
    """Returns a new tf.Graph: `input_graph`, or the default graph, with quantizers that learn.

    Call it before adding the optimizer, and add that to the new graph. Warns of what stays float.
    """
    options.update(mode="training", quant_delay=quant_delay or None)
    return _rewrite_graph(input_graph, client, options)


def create_eval_graph(input_graph: Any = None, *, client: Client | None = None, **options: Any) -> Any:
    """Returns a new tf.Graph whose quantizers read their ranges from the training checkpoint."""
    return _rewrite_graph(input_graph, client, {**options, "mode": "eval"})


def lookup(graph: Any, *elements: Any) -> Any:
    """What has the same name in `graph` as each tensor, op or variable of the original graph.

    Returns a tuple, or for one element its counterpart alone.
    """
    tf = _tensorflow.v1()
    with graph.as_default():
        variables = {each.name: each for each in tf.global_variables() + tf.local_variables()}
    names = (getattr(element, "name", element) for element in elements)
    found = tuple(variables[n] if n in variables else graph.as_graph_element(n) for n in names)
    return found[0] if len(found) == 1 else found


def to_graph(result: Result) -> Any:
    """Imports a rewritten model into a new tf.Graph, with its collections."""
    tf = _tensorflow.v1()
    with tf.Graph().as_default() as graph:
        tf.train.import_meta_graph(_tensorflow.parse(result.model))
    return graph


def _rewrite_graph(source: Any, client: Client | None, options: dict[str, Any]) -> Any:
    source = _tensorflow.v1().get_default_graph() if source is None else source
    result = (client or Client()).rewrite(source, **{"container": "metagraph", **options})
    _warnings.warn_of_float_ops(result.report)
    graph = to_graph(result)
    graph.seed = getattr(source, "seed", None)
    _sources[graph] = source
    return graph
