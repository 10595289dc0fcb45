"""Takes a model the whole way: rewrite, learn ranges, freeze, convert, and run in int8."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import tensorflow.compat.v1 as tf

from tests.conformance.judge.runtime import Model, distance, run_lite
from tests.support.daemon import run_quantd


def export(build, training):
    """`build(training)` fills the default graph from the placeholder `input` and returns its result."""
    with tf.Graph().as_default():
        tf.identity(build(training), name="output")
        return tf.train.export_meta_graph().SerializeToString()


def rewrite(data, **options):
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        done = run_quantd("rewrite", "-", "-o", "-", "--report", report, *flags, stdin=data)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout, json.loads(report.read_text())


@dataclass
class Outcome:
    graph: bytes  # for eval
    report: dict
    float_tensors: list
    error: float  # of int8 against the simulation; None if float tensors remain


def convert(training_graph, eval_graph, values=None, steps=2, **options):
    values = values or Model(training_graph).values()
    model = Model(rewrite(training_graph, mode="training", **options)[0], values)
    for _ in range(steps):
        model.run(0)
    data, report = rewrite(eval_graph, mode="eval", **options)
    final = Model(data, model.values())
    missing = set(final.variables) - set(model.variables)
    assert not missing, f"the training checkpoint lacks {sorted(missing)[:4]}"
    results, floats = run_lite(final.frozen(), [{"input": final.batch(0)}], ["output"])
    return Outcome(data, report, floats, None if floats else distance(results[0][0], final.run(0)))
