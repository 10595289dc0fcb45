"""`fully_quantized` against what the stock converter really does, for each op."""

import unittest

from tests.conformance.judge.runtime import Model, close
from tests.support import int8
from tests.tensorflow.converter import op_cases


def check_int8(test, use):
    graph = int8.export(op_cases.in_the_middle(use), False)
    outcome = int8.convert(graph, graph)
    test.assertTrue(outcome.report["summary"]["fully_quantized"], outcome.report["skipped"])
    test.assertEqual(outcome.float_tensors, [])
    test.assertLess(outcome.error, 0.04)
    original = Model(graph)
    close("without quantizers", Model(outcome.graph, original.values(), quantizers=False).run(), original.run(), 1e-5)
    test.assertEqual(int8.rewrite(outcome.graph, mode="eval")[0], outcome.graph)


def check_float(test, use):
    graph = int8.export(op_cases.in_the_middle(use), False)
    outcome = int8.convert(graph, graph)
    test.assertFalse(outcome.report["summary"]["fully_quantized"])
    test.assertNotEqual(outcome.float_tensors, [])


class Ops(unittest.TestCase):
    pass


for cases, check, verdict in ((op_cases.INT8, check_int8, "is_int8"), (op_cases.FLOAT, check_float, "is_reported")):
    for name, use in cases.items():
        setattr(Ops, f"test_{name}_{verdict}", lambda test, check=check, use=use: check(test, use))
