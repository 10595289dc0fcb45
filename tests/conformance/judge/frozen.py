"""Suites over published, trained models: modes observe, convert and weights."""

import io
import tarfile

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.saved_model import loader_impl

from . import client
from .runtime import close, distance, evaluate, run_lite
from .structure import Live


class Published(dict):
    """A frozen GraphDef, or a SavedModel folder that is sent as a tar archive."""

    def __init__(self, url, folder, name, description):
        super().__init__(description)
        self.url, self.path, self.name = url, folder / name, name
        random = np.random.RandomState(0)
        self.feeds = [
            {self["input"]: np.float32(random.uniform(*self.get("values", (0, 1)), self["shape"]))} for _ in range(16)
        ]

    def upload(self):
        if self.path.is_file():
            return self.path.read_bytes()
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            archive.add(self.path, self.name)
        return packed.getvalue()

    def rewrite(self, mode, ranges=None):
        inputs = self["input"] + "@" + "x".join(map(str, self["shape"]))
        return client.rewrite(
            self.url,
            self.upload(),
            ranges,
            mode=mode,
            container="graphdef",
            inputs=inputs,
            outputs=",".join(self["outputs"]),
        )

    def run(self, graph_def, fetches=None):
        return evaluate(graph_def, self.feeds, fetches or self["outputs"])

    def float_results(self):
        if self.path.is_file():
            return self.run(tf.GraphDef.FromString(self.upload()))
        with tf.Graph().as_default(), tf.Session() as session:
            loader_impl.load(session, ["serve"], str(self.path))
            return [
                session.run([n + ":0" for n in self["outputs"]], {k + ":0": v for k, v in feed.items()})
                for feed in self.feeds
            ]


def flat(results):
    return [array for result in results for array in result]


def calibrated(model):
    """observe, run, convert: close to float, all int8, and near the converter's own calibration."""
    observed, want = tf.GraphDef.FromString(model.rewrite("observe")), flat(model.float_results())
    close("the observed graph", flat(model.run(observed)), want, 1e-3)
    seen = model.run(observed, ["quantd/names", "quantd/ranges"])
    low, high = np.min([r[:, 0] for _, r in seen], 0), np.max([r[:, 1] for _, r in seen], 0)
    ranges = {name.decode(): [float(a), float(b)] for name, a, b in zip(seen[0][0], low, high)}
    converted = tf.GraphDef.FromString(model.rewrite("convert", ranges))
    graph = Live(converted, model["outputs"])
    assert graph.quantizers() and not graph.variables(), "the result has no quantizers, or is not frozen"
    close("simulated", flat(model.run(converted)), want, model.get("error", 0.15))
    if model.get("integer"):
        ours, floats = run_lite(converted, model.feeds, model["outputs"])
        assert not floats, f"float tensors remain: {floats[:3]}"
        theirs, _ = run_lite(observed, model.feeds, model["outputs"], calibrate=True)
        close("int8", flat(ours), want, 2 * distance(flat(theirs), want) + 0.02)


def weights(model):
    """Weights stored as int8: close to float, and near a quarter of the size."""
    data = model.rewrite("weights")
    close(
        "with int8 weights",
        flat(model.run(tf.GraphDef.FromString(data))),
        flat(model.float_results()),
        model.get("error", 0.15),
    )
    if model.path.is_file():
        limit = 0.3 * model.path.stat().st_size + 400 * len(tf.GraphDef.FromString(model.upload()).node)
        assert len(data) <= limit, f"{len(data)} bytes, limit {limit:.0f}"


def suites(model):
    return [calibrated, weights]
