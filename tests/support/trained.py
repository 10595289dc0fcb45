"""Takes trained models through the frozen modes, and runs the results. Only the TensorFlow tests import this."""

import io
import json
import tarfile
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.support.daemon import run_quantd

v1 = tf.compat.v1


def distance(got, want):
    """Relative L2 error between two nests of arrays."""
    got, want = (np.concatenate([np.ravel(part) for part in tf.nest.flatten(nest)]) for nest in (got, want))
    assert got.shape == want.shape, f"{got.size} values where {want.size} were expected"
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def normal(*shape, seed=0):
    return np.float32(np.random.RandomState(seed).normal(size=shape))


def randomize(variables):
    """Stands in for training. The values are far enough from neutral to show a wrong fold."""
    random = np.random.RandomState(1)
    for variable in variables:
        shape = list(variable.shape)
        if not tf.as_dtype(variable.dtype).is_floating:
            continue
        if "gamma" in variable.name or "variance" in variable.name:
            variable.assign(random.uniform(0.6, 1.4, shape))
        else:
            variable.assign(random.normal(0, np.prod(shape[:-1]) ** -0.5 if len(shape) > 1 else 0.2, shape))


@dataclass
class Result:
    path: Path
    report: dict

    def graph_def(self):
        if not self.report.get("signature"):
            return v1.GraphDef.FromString(self.path.read_bytes())
        from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

        return SavedModel.FromString((self.unpack() / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def

    def unpack(self):
        folder = self.path.with_suffix(".unpacked")
        with tarfile.open(fileobj=io.BytesIO(self.path.read_bytes())) as archive:
            archive.extractall(folder, filter="data")
        return folder

    def ops(self):
        return {node.op for node in self.graph_def().node}

    def warnings(self):
        return {warning["code"] for warning in self.report["warnings"]}

    def run(self, samples):
        """A dict of outputs for each dict of inputs: by the signature's keys, or else by tensor names."""
        if self.report.get("signature"):
            return run_saved_model(self.unpack(), samples, self.report["signature"]["name"])
        observed = ["quantd/names", "quantd/ranges"] if self.report["mode"] == "observe" else []
        fetches = {name: tensor_name(name) for name in self.report["outputs"] + observed}
        with tf.Graph().as_default(), v1.Session() as session:
            v1.import_graph_def(self.graph_def(), name="")
            return [session.run(fetches, {tensor_name(k): v for k, v in sample.items()}) for sample in samples]


def tensor_name(name):
    return name if ":" in name else name + ":0"


def run_saved_model(folder, samples, signature="serving_default"):
    model = tf.saved_model.load(str(folder))
    call = model.signatures[signature]
    results = [call(**{key: tf.constant(value) for key, value in sample.items()}) for sample in samples]
    return tf.nest.map_structure(lambda tensor: tensor.numpy(), results)


def take_ranges(results):
    """Takes the observers' outputs out of the results, and returns what mode=convert wants."""
    names = [result.pop("quantd/names") for result in results][0]
    seen = np.array([result.pop("quantd/ranges") for result in results])
    low, high = seen[:, :, 0].min(0), seen[:, :, 1].max(0)
    return {name.decode(): [float(a), float(b)] for name, a, b in zip(names, low, high)}


def run_lite(result, samples):
    """Converts with the report's settings. Returns the first output for each sample, and the float tensors."""
    settings, bindings = result.report["converter"], result.report.get("signature", {}).get("inputs", {})
    feeds = [{bindings[k]["tensor"] if bindings else tensor_name(k): v for k, v in s.items()} for s in samples]
    with tf.Graph().as_default() as graph, v1.Session() as session:
        v1.import_graph_def(result.graph_def(), name="")
        inputs, outputs = (
            [graph.get_tensor_by_name(tensor_name(name)) for name in settings[key]]
            for key in ("input_arrays", "output_arrays")
        )
        for tensor in inputs:
            tensor.set_shape(feeds[0][tensor.name].shape)
        converter = v1.lite.TFLiteConverter.from_session(session, inputs, outputs)
    converter.inference_type = tf.as_dtype(settings["inference_type"])
    statistics = settings["quantized_input_stats"]
    converter.quantized_input_stats = {t.op.name: tuple(statistics.get(t.op.name, (0, 1))) for t in inputs}
    lite = tf.lite.Interpreter(
        model_content=converter.convert(),
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    lite.allocate_tensors()
    values = []
    for feed in feeds:
        for tensor, place in zip(inputs, lite.get_input_details()):
            value, (scale, zero) = feed[tensor.name], place["quantization"]
            stored = np.int8(np.clip(np.round(value / scale + zero), -128, 127)) if scale else value
            lite.set_tensor(place["index"], stored)
        lite.invoke()
        place = lite.get_output_details()[0]
        scale, zero = place["quantization"]
        values.append((np.float32(lite.get_tensor(place["index"])) - zero) * (scale or 1))
    return values, [tensor["name"] for tensor in lite.get_tensor_details() if tensor["dtype"] == np.float32]


class TrainedCase(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def attempt(self, model, mode, ranges=None, **options):
        place = Path(tempfile.mkdtemp(dir=self.folder))
        if ranges is not None:
            options["ranges"] = place / "ranges.json"
            options["ranges"].write_text(json.dumps(ranges))
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        return place, run_quantd(
            "rewrite", model, "-o", place / "model", "--report", place / "report", "--mode", mode, *flags
        )

    def rewrite(self, model, mode, ranges=None, **options):
        place, done = self.attempt(model, mode, ranges, **options)
        self.assertEqual(done.returncode, 0, done.stderr.decode())
        return Result(place / "model", json.loads((place / "report").read_text()))

    def refusal(self, model, mode, ranges=None, **options):
        _, done = self.attempt(model, mode, ranges, **options)
        self.assertEqual(done.returncode, 1, done.stderr.decode())
        return done.stderr.decode()

    def assert_close(self, got, want, limit):
        self.assertLessEqual(distance(got, want), limit)

    def assert_settled(self, result, ranges=None):
        """Rewriting a result changes nothing."""
        again = self.rewrite(result.path, result.report["mode"], ranges)
        first, second = ({node.name: node for node in each.graph_def().node} for each in (result, again))
        self.assertEqual([name for name in first | second if first.get(name) != second.get(name)], [])

    def check_modes(self, model, samples, want, limit=0.06, **options):
        """All three modes give what the model does. Returns the result of mode=convert."""
        observed = self.rewrite(model, "observe", **options)
        results = observed.run(samples)
        ranges = take_ranges(results)
        self.assert_close(results, want, 1e-4)

        converted = self.rewrite(model, "convert", ranges, **options)
        self.assert_close(converted.run(samples), want, limit)
        self.assert_settled(converted, ranges)

        stored = self.rewrite(model, "weights", **options)
        self.assert_close(stored.run(samples), want, limit / 2)
        self.assert_settled(stored)
        return converted

    def check_int8(self, converted, samples, limit=0.06):
        """The report promises an int8 model, and the converter makes one that computes what was simulated."""
        self.assertTrue(converted.report["summary"]["fully_quantized"], converted.report["skipped"])
        values, floats = run_lite(converted, samples)
        self.assertEqual(floats, [])
        self.assert_close(values, converted.run(samples), limit)
