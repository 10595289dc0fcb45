"""The contract's invariants, on random models. QUANTD_RANDOM_GRAPHS sets how many."""

import os
import random
import re
import unittest

import tensorflow.compat.v1 as tf

from tests.conformance.judge.runtime import Model, close
from tests.conformance.judge.structure import Live, is_quantizer
from tests.support import int8
from tests.tensorflow.training import random_graphs

SEEDS = range(int(os.environ.get("QUANTD_RANDOM_GRAPHS", "20")))
OPTIONS = [{}, {"quant_delay": 2, "freeze_bn_delay": 3}, {"symmetric": "true", "per_channel": "false"}]


def disguise(data, seed):
    """The bare graph with other names and in another order, and a way back to the old names."""
    nodes = list(tf.MetaGraphDef.FromString(data).graph_def.node)
    random.Random(seed).shuffle(nodes)
    names = {node.name: f"n{index}" for index, node in enumerate(nodes)}
    for node in nodes:
        node.name = names[node.name]
        node.input[:] = [re.sub(r"[^^:]+", lambda found: names[found[0]], name, count=1) for name in node.input]
        node.attr.pop("_class", None)
    return tf.GraphDef(node=nodes).SerializeToString(), {new: old for old, new in names.items()}


def decisions(report, old_name=lambda name: name):
    quantizers = [q for q in report["quantizers"] if not q["tensor"].endswith("/mul_fold")]
    return (
        {(old_name(match["layer"]), match["pattern"]) for match in report["matches"]},
        sorted((old_name(q["tensor"]), q["role"], q["rule"], q["per_channel"]) for q in quantizers),
        {(old_name(skip["node"]), skip["reason"]) for skip in report["skipped"]},
        [report["summary"][key] for key in ("quantizers", "batch_norms_folded", "fully_quantized")],
    )


class RandomGraphs(unittest.TestCase):
    def check_mode(self, seed, mode, options):
        source = int8.export(random_graphs.model(seed), mode == "training")
        data, report = int8.rewrite(source, mode=mode, **options)
        original = Model(source)
        plain = Model(data, original.values(), quantizers=False)
        close("without quantizers", plain.run(), original.run(), 1e-3)
        if mode == "training":
            close("gradients", *(model.run(0, model.gradients()) for model in (plain, original)), 1e-2)

        graph = Live(tf.MetaGraphDef.FromString(data).graph_def)
        for node in filter(is_quantizer, graph.nodes.values()):
            before = graph.inputs(node)[0]
            while before.op == "Identity":
                before = graph.inputs(before)[0]
            self.assertFalse(is_quantizer(before), node.name)
        self.assertTrue(int8.rewrite(data, mode=mode, **options)[0] == data, "a second rewrite changes the graph")

        disguised, old_names = disguise(source, seed)
        _, other = int8.rewrite(disguised, mode=mode, **options)
        self.assertEqual(decisions(other, old_names.get), decisions(report))
        return source

    def test_invariants(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                options = OPTIONS[seed % len(OPTIONS)]
                training, final = (self.check_mode(seed, mode, options) for mode in ("training", "eval"))
                outcome = int8.convert(training, final, steps=4, **options)
                self.assertEqual(outcome.report["summary"]["fully_quantized"], not outcome.float_tensors)
                if not outcome.float_tensors:
                    self.assertLess(outcome.error, 0.15)
