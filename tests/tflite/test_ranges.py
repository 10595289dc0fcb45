"""Where the ranges of mode=convert and mode=tflite come from, and what those modes refuse."""

import gzip
import json
import re
import shlex
import unittest
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from tests.conformance.judge.runtime import Model, evaluate, first_control_flow
from tests.support import int8
from tests.support.daemon import ROOT
from tests.tflite.files import RefusedError, Trial, rows
from tests.tflite.graphs import make_trial, with_checkpoint
from tests.tflite.op_cases import CASES

CORPUS = ROOT / "tests/conformance/corpus"


def network(g):
    x = tf.nn.relu(tf.nn.conv2d(g.reals([1, 8, 8, 3]), g.weights(3, 3, 3, 8), 1, "SAME") + g.weights(8))
    x += tf.nn.relu6(tf.nn.conv2d(x, g.weights(1, 1, 8, 8), 1, "SAME"))
    x = tf.concat([tf.nn.max_pool2d(x, 2, 2, "VALID"), tf.nn.avg_pool2d(tf.tanh(x), 2, 2, "VALID")], 3)
    return tf.matmul(tf.reduce_mean(x, [1, 2]), g.weights(16, 5)) + g.weights(5)


MODELS = [network, CASES["recurrence"].build, CASES["recurrence_in_frames"].build]


def observe(trial):
    """Runs the result of mode=observe in TensorFlow, and returns the path of its ranges."""
    graph = tf.GraphDef.FromString(trial.rewrite(mode="observe", samples=None)[0])
    names, seen = zip(*evaluate(graph, rows(trial.samples), ["quantd/names", "quantd/ranges"]))
    lows, highs = np.array(seen)[:, :, 0].min(0).tolist(), np.array(seen)[:, :, 1].max(0).tolist()
    path = Path(trial.folder.name, "ranges.json")
    path.write_text(json.dumps({name.decode(): pair for name, *pair in zip(names[0], lows, highs)}))
    return path


def check_without_samples(test, trial, most, floats=(), **options):
    data, report = trial.rewrite(samples=None, **options)
    test.assertNotIn("accuracy", report)
    test.assertEqual([each["node"].rpartition("/")[0] for each in report["skipped"]], list(floats))
    for run in trial.run_file(data, report):
        test.assertLess(max(trial.errors(run).values()), most)


class Measured(unittest.TestCase):
    def test_convert_measures_the_ranges_that_observe_does(self):
        for build in MODELS:
            with self.subTest(build.__name__), make_trial(build, 0) as trial:
                got, want = (
                    {each["name"]: each["range"] for each in report["quantizers"] if each["role"] != "weights"}
                    for _, report in (
                        trial.rewrite(mode="convert"),
                        trial.rewrite(mode="convert", samples=None, ranges=observe(trial)),
                    )
                )
                self.assertGreater(len(want), 1)
                self.assertEqual(list(got), list(want))
                np.testing.assert_allclose(list(got.values()), list(want.values()), 1e-4, 1e-5)

    def test_a_ranges_file_is_enough_for_a_file(self):
        for build in MODELS:
            with self.subTest(build.__name__), make_trial(build, 0) as trial:
                check_without_samples(self, trial, 0.05, ranges=observe(trial))


def from_corpus(name):
    return gzip.decompress((CORPUS / f"{name}.meta.gz").read_bytes())


class Trained(unittest.TestCase):
    def check(self, name, training, evaluation, rules):
        """The file of an eval graph and its checkpoint computes what that graph simulates."""
        trained = Model(training, Model(from_corpus(f"{name}.training")).values())
        for _ in range(30):
            trained.run()
        model = Model(evaluation, trained.values())
        with model.graph.as_default():
            packed = with_checkpoint(model.session)
        x = model.batch(0)
        with Trial(packed, {"input": x[None]}, {"output": model.run()[None]}, outputs="output") as trial:
            ranges = Path(trial.folder.name, "ranges.json")
            ranges.write_text(json.dumps({"input": [float(x.min()), float(x.max())]}))
            # tf.contrib.quantize leaves a last layer's result without a range, which then takes samples.
            floats = ["net/head"] if rules == "contrib" else []
            check_without_samples(self, trial, 0.06, floats, ranges=ranges)
            report, errors = trial.check_file()
            self.assertTrue(report["summary"]["fully_quantized"], report["skipped"])
            self.assertLess(max(errors), 0.06)

    def test_our_eval_graphs(self):
        for rules, name in (
            ("full", "conv_fused_relu6_post_ref"),
            ("full", "concat_of_branches"),
            ("full", "looped_lstm"),
            ("contrib", "dense_bias_relu6_pre_ref"),
        ):
            with self.subTest(rules=rules, name=name):
                training = int8.rewrite(from_corpus(f"{name}.training"), mode="training", rules=rules, ema_decay=0.5)
                evaluation = int8.rewrite(from_corpus(f"{name}.eval"), mode="eval", rules=rules)
                self.check(name, training[0], evaluation[0], rules)

    def test_the_eval_graphs_of_tf_contrib_quantize(self):
        for name in ("atrous_fused_relu6_pre_ref", "depthwise_fused_relu6_post_ref"):
            with self.subTest(name):
                graphs = (from_corpus(f"{name}.{kind}.contrib") for kind in ("training", "eval"))
                self.check(name, *graphs, "contrib")


def remedy_of(test, trial, pattern, **options):
    """The options that the refusal proposes."""
    with test.assertRaisesRegex(RefusedError, pattern) as refusal:
        trial.rewrite(**options)
    words = shlex.split(re.search(r"Flags: (.*)", str(refusal.exception))[1])
    return {name.removeprefix("--"): value for name, value in zip(words[::2], words[1::2])}


class Refusals(unittest.TestCase):
    def test_a_model_is_ended_before_an_op_that_the_runtime_lacks(self):
        with make_trial(lambda g: tf.lgamma(network(g)), 0) as trial:
            remedy = remedy_of(self, trial, "unsupported_graph.*Lgamma")
            self.assertTrue(trial.rewrite(**remedy)[1]["summary"]["fully_quantized"])

    def test_a_model_is_started_after_one(self):
        def build(g):
            return tf.matmul(tf.lgamma(g.reals([1, 9], 1)), g.weights(9, 4))

        with make_trial(build, 0) as trial:
            remedy = remedy_of(self, trial, "unsupported_graph.*Lgamma")
            np.savez(trial.samples_path, tf.lgamma(trial.samples["x0"]))
            self.assertTrue(trial.rewrite(**remedy)[1]["summary"]["fully_quantized"])

    def test_a_loop_is_cut_off_whole(self):
        def build(g):
            x = network(g)
            with first_control_flow():

                def step(i, y, z):
                    return (i + 1, tf.lgamma(y), z + y)

                return tf.while_loop(lambda i, *_: i < 3, step, (0, x, x))[1:]

        with make_trial(build, 0) as trial:
            remedy = remedy_of(self, trial, "unsupported_graph.*Lgamma")
            self.assertTrue(trial.rewrite(**remedy)[1]["summary"]["fully_quantized"])

    def test_convert_proposes_observe(self):
        with make_trial(lambda g: tf.matmul(tf.lgamma(network(g)), g.weights(5, 2)), 0) as trial:
            remedy = remedy_of(self, trial, "unsupported_graph.*Lgamma", mode="convert")
            self.assertEqual(trial.rewrite(**remedy)[1]["mode"], "observe")

    def test_a_loop_that_is_too_long_to_unroll(self):
        """The batch settles the turns: none in TensorFlow, and 10^9 or 10^4 for quantd."""

        def build(g):
            x = g.feed(np.ones([2, 1, 1], np.float32), [None, 1])
            with first_control_flow():
                turns = (tf.shape(x)[0] - 1) * 10**4
                return tf.while_loop(lambda i, _: i < turns, lambda i, y: (i + 1, tf.tanh(y)), (0, x))[1]

        with make_trial(build, 0) as trial:
            for options in ({"inputs": "x0@100000x1"}, {"inputs": "x0@2x1", "max_nodes": 1000}):
                self.assertRaisesRegex(RefusedError, "limit_exceeded.*export one step", trial.rewrite, **options)
