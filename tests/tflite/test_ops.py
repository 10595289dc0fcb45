"""Op by op: the float executor against TensorFlow, and the files of mode=tflite against the stock interpreter.

QUANTD_ROUNDS=5 draws five times as many graphs, and tries every option on each.
"""

import os
import unittest

import numpy as np
import tensorflow.compat.v1 as tf

from tests.support.op_lists import TENSORFLOW
from tests.tflite.files import RefusedError
from tests.tflite.graphs import build_graph, make_trial
from tests.tflite.op_cases import CASES

ROUNDS = int(os.environ.get("QUANTD_ROUNDS", "1"))
WIDE, FLOAT = {"activation_bits": 16}, {"precision": "*:float", "io": "float"}
FOR_LAYERS = [{"weight_bits": 4}, {"weight_bits": 4, **WIDE}, {"per_channel": "false"}, {"io": "float"}]


def check_file(test, trial, case, options):
    report, errors = trial.check_file(**options)
    most = case.float_error if options == FLOAT else 0.3 if "weight_bits" in options else case.error
    test.assertLessEqual(max(errors), most, options)
    if "io" not in options and not case.floats:
        test.assertTrue(report["summary"]["fully_quantized"], report["skipped"])
    return report


def check_case(test, name, case):
    for seed in range(case.seeds * ROUNDS):
        with test.subTest(seed=seed), make_trial(case.build, f"{name} {seed}", case.tolerance) as trial:
            trial.check_executor()
            if case.error is None:
                check_file(test, trial, case, FLOAT)
                continue
            has_layers = check_file(test, trial, case, {})["summary"]["layers"] > 0
            others = [WIDE, FLOAT, *FOR_LAYERS * has_layers]
            for options in others if seed == 0 or ROUNDS > 1 else [others[seed % len(others)]]:
                check_file(test, trial, case, options)


class Ops(unittest.TestCase):
    def test_every_translation_has_a_case(self):
        tried = set()
        for name, case in CASES.items():
            graph = build_graph(case.build, f"{name} 0")[0].as_graph_def()
            tried |= {node.op for node in graph.node}
            tried |= {node.op for function in graph.library.function for node in function.node_def}
            tried |= {function.attr["_implements"].s.decode() for function in graph.library.function}
        self.assertEqual(TENSORFLOW - tried, set())

    def test_layers_of_one_width_share_their_zero_points(self):
        def build(g):
            x = g.reals([1, 2])
            return [tf.matmul(x, g.weights(2, 1000)) for _ in range(4)]

        with make_trial(build, 0) as trial:
            data, report = trial.rewrite()
            trial.run_file(data, report)
        # Each channel has two weights, an int32 bias and two float scales. Zero points are int64.
        self.assertLess(len(data), 4 * 1000 * (2 + 4 + 2 * 4) + 1000 * 8 + 3000)

    def test_random_numbers_are_refused(self):
        for draw in (tf.random.normal, lambda shape: tf.random.stateless_uniform(shape, [1, 2])):
            with make_trial(lambda g, draw=draw: g.reals([3]) + draw([3]), 0) as trial:
                self.assertRaisesRegex(RefusedError, "draws random numbers", trial.rewrite)

    def test_int64_is_exact_past_the_bits_of_a_double(self):
        """This is no case of ir_cases.py, since those hand each operator's result on as doubles."""

        def build(g):
            n = g.integers([3, 4], 10**9, 2 * 10**9, np.int64) * 2654435761
            return [each % -97 for each in (n, n * n - n, tf.cast(n, tf.int32), n + np.full([4], 2**60 + 1))]

        with make_trial(build, 0, tolerance=0) as trial:
            trial.check_executor()
            for run in trial.run_file(*trial.rewrite()):
                self.assertEqual(max(trial.errors(run).values()), 0)

    def test_integers_that_the_runtime_cannot_hold_are_refused(self):
        for dtype, most, op, words in (
            (np.int64, 10**12, lambda n: n // 86_400_000, 'invalid_samples.*sample 0, "floordiv" .* outside int32'),
            (np.int64, 10**12, lambda n: tf.argmax(n, 1), "invalid_samples.*outside int32"),
            (np.int64, 9999, lambda n: tf.pow(n, 3), "invalid_samples.*outside int32"),
            (np.int64, 9, lambda n: n // (2**32 + 7), "unsupported_graph.*FloorDiv.*outside int32"),
            (np.uint64, 9, lambda n: n + n, "unsupported_graph: TensorFlow Lite has no operator"),
            (np.uint64, 9, lambda n: tf.cast(n, tf.float32), "unsupported_graph: TensorFlow Lite has no operator"),
        ):

            def build(g, dtype=dtype, most=most, op=op):
                return op(g.integers([3, 4], 1, most, dtype))

            with self.subTest(words), make_trial(build, 0) as trial:
                self.assertRaisesRegex(RefusedError, words, trial.rewrite, validation=trial.samples_path)


for label, each in CASES.items():
    setattr(Ops, f"test_{label}", lambda test, label=label, each=each: check_case(test, label, each))
