"""Seeded samples for the entries of corpus/index.json.

An entry has "inputs", "count" and "seed" (a string: both exports of one model share their samples).
An input has "name", "shape", "dtype" and "draw", which is one of:

    normal    "mean" (0), "std" (1)
    uniform   "low", "high"
    integers  "low", "high" (both included)
    padding   a key-padding mask along the last axis: "kept" (0) on at least "least" places, the other value after

The generator is numpy's RandomState, whose stream is frozen across versions.
"""

import zlib

import numpy as np


def snr_db(want, got):
    """10 log10 of the float output's energy over the error's, over all samples together; at most 200."""
    want, got = np.asarray(want, np.float64), np.asarray(got, np.float64)
    signal, error = np.sum(want * want), np.sum((want - got) ** 2)
    return (
        float(10 * np.log10(max(signal, 1e-300) / max(error, signal * 1e-20, 1e-300))) if np.isfinite(error) else -200.0
    )


def _one(spec, rng):
    shape, kind = spec["shape"], spec["draw"]
    if kind == "normal":
        return rng.normal(spec.get("mean", 0), spec.get("std", 1), shape)
    if kind == "uniform":
        return rng.uniform(spec["low"], spec["high"], shape)
    if kind == "integers":
        return rng.randint(spec["low"], spec["high"] + 1, shape, np.int64)
    assert kind == "padding", kind
    padded = np.arange(shape[-1]) >= rng.randint(spec["least"], shape[-1] + 1, (*shape[:-1], 1))
    return padded != bool(spec.get("kept", 0))


def draw(entry, part="calibration", count=None):
    """{input name: array [count, *shape]}. `part` is "calibration" or "judging"."""
    count, result = count or entry.get("count", 128), {}
    for place, spec in enumerate(entry["inputs"]):
        rng = np.random.RandomState(zlib.crc32(f"{entry['seed']}/{part}/{place}".encode()))
        result[spec["name"]] = np.stack([np.asarray(_one(spec, rng)).astype(spec["dtype"]) for _ in range(count)])
    return result


def feeds(drawn):
    """The samples one by one, as a runtime takes them."""
    return [{name: np.asarray(x[i]) for name, x in drawn.items()} for i in range(len(next(iter(drawn.values()))))]
