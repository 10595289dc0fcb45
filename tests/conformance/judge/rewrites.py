"""Suites over the corpus: modes training, eval and qdq-training. Each takes a Case and asserts."""

import gzip
import tempfile

import numpy as np
import tensorflow.compat.v1 as tf

from . import client
from .runtime import Model, close, distance, run_lite
from .structure import LAYERS, Live, is_quantizer

STEPS = 6


class Case(dict):
    def __init__(self, url, folder, name, expected):
        super().__init__(expected)
        self.url, self.folder, self.name = url, folder, name

    def read(self, kind):
        return gzip.decompress((self.folder / f"{self.name}.{kind}.meta.gz").read_bytes())

    def options(self, mode):
        return {k: v for k, v in self.get("options", {}).items() if mode == "training" or not k.endswith("_delay")}

    def rewrite(self, mode, data=None, **more):
        return client.rewrite(self.url, data or self.read(mode), mode=mode, **self.options(mode), **more)

    def noise(self):
        """One value rounding the other way moves a result by about this much."""
        return 0.15 if "weight_bits" in self.options("eval") else 0.04


def live(data):
    return Live(tf.MetaGraphDef.FromString(data).graph_def)


def rejection(case):
    for mode in ("training", "eval"):
        try:
            case.rewrite(mode)
        except client.Refused as refusal:
            assert (refusal.status, refusal.code) == (422, "training_ops_found"), str(refusal)
        else:
            raise AssertionError(f"mode={mode} accepted a graph that already trains")


def contrib(case):
    """rules=contrib gives tf.contrib.quantize's quantizers, variables, ranges and values."""
    ours = {mode: case.rewrite(mode, rules="contrib") for mode in ("training", "eval")}
    theirs = {mode: case.read(mode + ".contrib") for mode in ours}
    for mode in ours:
        got, want = live(ours[mode]), live(theirs[mode])
        difference = set(got.quantizers().items()) ^ set(want.quantizers().items())
        assert not difference, f"{mode}: quantizers differ: {sorted(difference)[:4]}"
        difference = (got.variables() ^ want.variables()) - set(live(case.read(mode)).all)
        assert not difference, f"{mode}: new variables differ: {sorted(difference)[:4]}"
    if case.get("large"):
        return
    values = Model(case.read("training")).values()
    got, want = Model(ours["training"], values), Model(theirs["training"], values)
    assert set(got.variables) <= set(want.variables), "a tf.contrib.quantize checkpoint lacks some of our variables"
    delay = case.options("training").get("quant_delay", 0)
    for step in range(1, STEPS + 1):
        result, expected = got.run(step), want.run(step)
        close(f"training step {step}", result, expected, 1e-4 if step < delay else case.noise())
    trained, ranges = (
        want.values(),
        [n for n in sorted(live(ours["training"]).variables()) if n.endswith(("/min", "/max"))],
    )
    if ranges:
        close("learned ranges", [got.values()[n] for n in ranges], [trained[n] for n in ranges], case.noise() / 2)
    close("eval", Model(ours["eval"], trained).run(), Model(theirs["eval"], trained).run(), case.noise())


def harmless(case):
    """Where rules=contrib has no result of tf.contrib.quantize to match, it still keeps the function."""
    for mode in ("training", "eval"):
        original = Model(case.read(mode))
        plain = Model(case.rewrite(mode, rules="contrib"), original.values(), quantizers=False)
        close(f"{mode} with quantizers removed", plain.run(), original.run(), 1e-3)


def placement(case):
    """The eval graph has quantizers where they belong, and computes the same without them."""
    data = case.rewrite("eval")
    graph = live(data)
    inputs = graph.data_nodes()
    layers = [graph.layer(name) for name in case.get("weights", [])]
    layers += [node for node in graph.nodes.values() if node.op in LAYERS and case.get("all_weights")]
    assert len(layers) >= case.get("layers", 0), "a layer is still hidden in a function"
    for layer in layers:
        assert all(map(graph.arrives_quantized, graph.weights(layer, inputs))), f"the weights of {layer.name} are float"
    for name in case.get("tensors", []):
        node = graph.all[name]
        assert graph.leaves_quantized(node) or graph.arrives_quantized(node), f"{name} is read as float"
    for name in case.get("untouched", []):
        assert not any(is_quantizer(n) and n.input[0] in (name, name + ":0") for n in graph.all.values()), (
            f"{name} is quantized"
        )
    for prefix in case.get("nodes", []):
        assert any(name.startswith(prefix) for name in graph.quantizers()), f"no {prefix}"
    for node in graph.nodes.values():
        assert not (is_quantizer(node) and is_quantizer(graph.inputs(node)[0])), f"{node.name} quantizes a quantizer"
        if case.get("folded") and node.name in inputs:
            assert not node.op.startswith("FusedBatchNorm") and "batchnorm" not in node.name, (
                f"{node.name} is not folded"
            )
    assert live(case.rewrite("eval", data)).quantizers() == graph.quantizers(), (
        "a second rewrite changes the quantizers"
    )
    original = Model(case.read("eval"))
    close("with quantizers removed", Model(data, original.values(), quantizers=False).run(), original.run(), 1e-3)


def training(case):
    """The training graph trains in stock TensorFlow, and its checkpoint fits the eval graph."""
    data, original = case.rewrite("training"), Model(case.read("training"))
    values = original.values()
    plain = Model(data, values, quantizers=False)
    (got, got_gradients), (want, want_gradients) = (m.run(0, [m.output, m.gradients()]) for m in (plain, original))
    close("with quantizers removed", got, want, 1e-3)
    if want_gradients:
        close("gradients with quantizers removed", got_gradients, want_gradients, 1e-2)
    for model in (plain, original):
        model.run(1, model.graph.get_collection("update_ops"))
    if values:
        close(
            "variables after the update ops",
            [plain.values()[n] for n in values],
            [original.values()[n] for n in values],
            1e-4,
        )
    if "freeze_bn_delay" in case.options("training") and "scope" not in case.options("training"):
        for step in range(STEPS):
            plain.run(step)
        frozen = plain.values()
        plain.run(1, plain.graph.get_collection("update_ops"))
        close(
            "variables once batch norm is frozen",
            [plain.values()[n] for n in values],
            [frozen[n] for n in values],
            1e-6,
        )
        close("output once batch norm is frozen", plain.run(), Model(case.read("eval"), frozen).run(), 1e-3)

    model = Model(data, values)
    gradients = model.gradients()
    for step in range(STEPS):
        result, found = model.run(step, [model.output, gradients])
        assert np.isfinite(result).all() and all(np.isfinite(g).all() for g in found), (
            "training gives values that are not finite"
        )
    if case.get("weights") or case.get("all_weights"):
        assert distance(model.run(1), Model(data, model.values(), quantizers=False).run(1)) > 1e-5, (
            "the quantizers do nothing"
        )
    missing = set(Model(case.rewrite("eval"), values).variables) - set(model.variables)
    assert not missing, f"the training checkpoint lacks {sorted(missing)[:4]}"
    if case.get("saver"):
        saves_and_restores(model, set(model.variables))
        fresh = tf.Session(graph=model.graph)
        fresh.run("init")
        fresh.run(model.output, {model.input: model.batch(0)})


def saves_and_restores(model, names):
    """The graph's own Saver writes the named variables, and restores enough to go on from the same point."""
    with tempfile.TemporaryDirectory() as folder:
        model.saver.save(model.session, folder + "/model", write_meta_graph=False)
        missing = names - {name for name, _ in tf.train.list_variables(folder + "/model")}
        assert not missing, f"the Saver leaves out {sorted(missing)[:4]}"
        restored = tf.Session(graph=model.graph)
        model.saver.restore(restored, folder + "/model")
    close("after a restore", restored.run(model.output, {model.input: model.batch(0)}), model.run(0), 1e-5)


def integer(case):
    """Trained, restored, frozen and converted, the model is all int8 and computes what was simulated."""
    model = Model(case.rewrite("training"), Model(case.read("training")).values())
    for _ in range(STEPS):
        model.run(0)
    final = Model(case.rewrite("eval"), model.values())
    results, floats = run_lite(final.frozen(), [{"input": final.batch(0)}], ["output"])
    assert not floats, f"float tensors remain: {floats[:3]}"
    report = client.inspect(case.url, case.read("eval"), mode="eval", **case.options("eval"))
    assert report["summary"]["fully_quantized"], "the report denies that the model is all int8"
    close("int8 against simulated", results[0][0], final.run(0), 0.08)


def qdq(case):
    """mode=qdq-training covers what do_quantize_training_on_graphdef does, and the Saver keeps the ranges."""

    def signed(node):
        return node.attr["signed_input"].b if "signed_input" in node.attr else True

    def quantizers(graph_def):
        return {
            (n.name, signed(n), n.attr["num_bits"].i or 8) for n in graph_def.node if n.op == "QuantizeAndDequantizeV2"
        }

    meta, original = tf.MetaGraphDef.FromString(case.read("eval")), Model(case.read("eval"))
    source = meta.graph_def.SerializeToString()
    ours = tf.GraphDef.FromString(client.rewrite(case.url, source, mode="qdq-training", bits=7))
    graph = Live(ours)
    for layer in (n for n in graph.nodes.values() if n.op in ("Conv2D", "MatMul")):
        assert all(n.op == "QuantizeAndDequantizeV2" for n in graph.inputs(layer)), f"{layer.name} reads a float"
    meta.graph_def.CopyFrom(ours)
    model = Model(meta.SerializeToString(), original.values())
    results = [model.run(step) for step in range(3)]
    close("against float", results[0], original.run(0), 0.25)
    if case.get("saver"):
        saves_and_restores(model, graph.variables())
    try:
        theirs = tf.train.do_quantize_training_on_graphdef(tf.GraphDef.FromString(source), 7)
    except (NotImplementedError, tf.errors.UnimplementedError):
        return  # TensorFlow gives up after two inputs it does not know.
    if not any(n.op in ("DepthwiseConv2dNative", "ConcatV2") for n in graph.nodes.values()):  # It gets these two wrong.
        assert quantizers(ours) == quantizers(theirs), (
            f"quantizers differ: {sorted(quantizers(ours) ^ quantizers(theirs))[:4]}"
        )
        for node in theirs.node:
            node.attr.pop("_output_shapes", None)  # It leaves them stale.
        meta.graph_def.CopyFrom(theirs)
        reference = Model(meta.SerializeToString(), original.values())
        close("against TensorFlow", results, [reference.run(step) for step in range(3)], 1e-4)


def suites(case):
    """The suites that apply to a case."""
    if case.get("rejected"):
        return [rejection]
    small = not case.get("large")
    wanted = {
        contrib: case.get("parity"),
        harmless: small and not case.get("parity"),
        placement: True,
        training: small,
        integer: small and case.get("integer", True),
        qdq: case["group"] == "core" or case["group"] == "layers" and not case.get("options"),
    }
    return [suite for suite, applies in wanted.items() if applies]
