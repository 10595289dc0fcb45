"""The Python client with TensorFlow's objects, and the docs that use it."""

import contextlib
import gc
import io
import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import quantd
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.python.eager.context import eager_mode

from tests.support.daemon import QUANTD, ROOT, Daemon
from tests.support.docs import code_blocks

FROZEN = ROOT / "tests/models/frozen.pb"
SAMPLES = np.float32(np.random.RandomState(0).uniform(0, 1, [20, 4, 4, 2]))


def setUpModule():
    global daemon
    daemon = unittest.enterModuleContext(Daemon())
    unittest.enterModuleContext(mock.patch.dict(os.environ, QUANTD_URL=daemon.url))


class Case(unittest.TestCase):
    """Runs as a user's script does: eagerly, in a folder of its own."""

    def setUp(self):
        self.enterContext(eager_mode())
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        self.printed = self.enterContext(contextlib.redirect_stdout(io.StringIO()))
        self.progress = self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def run_int8(self, model, *arrays):
        """Checks that no tensor is float, and runs each example of the arrays."""
        resolver = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        lite = tf.lite.Interpreter(model_content=model, experimental_op_resolver_type=resolver)
        self.assertEqual([each["name"] for each in lite.get_tensor_details() if each["dtype"] == np.float32], [])
        lite.allocate_tensors()
        (output,), results = lite.get_output_details(), []
        for example in zip(*arrays, strict=True):
            for source, value in zip(lite.get_input_details(), example, strict=True):
                scale, zero = source["quantization"]
                lite.set_tensor(source["index"], np.int8(np.clip(np.round(value[None] / scale + zero), -128, 127)))
            lite.invoke()
            scale, zero = output["quantization"]
            results.append((np.float32(lite.get_tensor(output["index"])[0]) - zero) * scale)
        return np.array(results)

    def assert_close(self, got, want):
        self.assertLess(np.linalg.norm(got - want) / np.linalg.norm(want), 0.05)


class Files(Case):
    def test_samples_give_a_tflite_file_and_only_that_is_saved_as_one(self):
        result = quantd.rewrite(FROZEN, samples=SAMPLES)
        result.save("model.tflite")
        self.assertEqual(self.run_int8(Path("model.tflite").read_bytes(), SAMPLES).shape[0], 20)
        for other in (quantd.rewrite(FROZEN), quantd.rewrite(FROZEN, mode="convert", samples=SAMPLES)):
            self.assertRaisesRegex(ValueError, r"call rewrite\(model, samples=", other.save, "model.tflite")
        self.assertEqual(Path("model.tflite").read_bytes(), result.model)

    def test_only_a_header_is_saved_as_one(self):
        quantd.rewrite(FROZEN, samples=SAMPLES, container="header").save("model.h")
        self.assertIn("model_data[model_data_size]", Path("model.h").read_text())
        self.assertRaisesRegex(
            ValueError, 'container="header"', quantd.rewrite(FROZEN, samples=SAMPLES).save, "model.h"
        )

    def test_a_file_that_does_not_fit_has_an_error_of_its_own(self):
        self.assertRaises(quantd.DoesNotFitError, quantd.rewrite, FROZEN, samples=SAMPLES, max_ram=1)

    def test_batches_give_the_file_of_their_samples(self):
        want = quantd.rewrite(FROZEN, samples=SAMPLES).model
        dataset = tf.data.Dataset.from_tensor_slices(SAMPLES).batch(5, drop_remainder=True)
        named = [{"input": each} for each in np.split(SAMPLES, 2)]
        for samples in (list(SAMPLES), np.split(SAMPLES, 4), iter(np.split(SAMPLES, [8, 16])), dataset, named):
            self.assertEqual(quantd.rewrite(io.BytesIO(FROZEN.read_bytes()), samples=samples).model, want)

    def test_validation_samples_are_the_ones_that_are_measured(self):
        beyond = 3 * SAMPLES[:12]
        result = quantd.rewrite(FROZEN, samples=SAMPLES, validation=beyond, min_r2="off")
        self.assertIn("on 12 held-out samples", repr(result))
        self.assertLess(result.snr_db, quantd.rewrite(FROZEN, samples=SAMPLES).snr_db - 10)
        np.save("beyond.npy", beyond)
        for validation in ("beyond.npy", np.split(beyond, 2), (beyond, np.arange(12))):
            again = quantd.rewrite(FROZEN, samples=np.split(SAMPLES, 2), validation=validation, min_r2="off")
            has_labels = isinstance(validation, tuple)
            self.assertEqual(bool(again.report["accuracy"].pop("task", None)), has_labels)
            again.report["summary"].pop("task", None)
            self.assertEqual(again, result)

    def test_a_printed_result_says_how_it_was_measured(self):
        result = quantd.rewrite(FROZEN, samples=SAMPLES)
        (output,) = result.report["accuracy"]["outputs"]
        self.assertEqual((result.snr_db, result.r2), (output["snr_db"], output["r2"]))
        self.assertIn(f"{output['snr_db']:.1f} dB from float, r2 {output['r2']:.3f}", repr(result))
        self.assertIn("no sample held out", repr(quantd.rewrite(FROZEN, samples=SAMPLES[:4])))
        self.assertNotIn("held", repr(quantd.rewrite(FROZEN, mode="weights")))

    def test_the_refusal_of_a_list_names_what_is_wrong_with_it(self):
        for samples, message in [
            (list(SAMPLES[:, :3]), "holds 20x3x4x2"),
            (list(SAMPLES * np.nan), "holds -?nan"),
            (np.split(SAMPLES * np.nan, 2), "holds -?nan"),
        ]:
            self.assertRaisesRegex(quantd.InvalidSamplesError, message, quantd.rewrite, FROZEN, samples=samples)


class Calibration(Case):
    def test_a_keras_model_becomes_all_int8(self):
        layers = tf.keras.layers
        tf.keras.utils.set_random_seed(0)
        stack = [layers.Conv2D(8, 3), layers.BatchNormalization(), layers.ReLU(), layers.Flatten(), layers.Dense(5)]
        model = tf.keras.Sequential([layers.Input([4, 4, 2]), *stack])
        result = quantd.calibrate(model, tf.data.Dataset.from_tensor_slices(SAMPLES).batch(5))
        self.assertRegex(self.progress.getvalue(), r"\[#+\] 4/4 samples")
        with warnings.catch_warnings(record=True, action="always") as caught:
            file = quantd.to_tflite(result)
        self.assertNotIn("Interpreter is deprecated", " ".join(str(each.message) for each in caught))
        self.assert_close(self.run_int8(file, SAMPLES), model(SAMPLES))

    def test_a_stateful_keras_model_keeps_its_state(self):
        layers, frames = tf.keras.layers, SAMPLES[:, 0]
        tf.keras.utils.set_random_seed(0)
        model = tf.keras.Sequential([layers.Input([4, 2], 1), layers.GRU(4, stateful=True), layers.Dense(3)])
        file = quantd.rewrite(model, samples=frames).model
        self.assert_close(self.run_int8(file, frames), np.concatenate([model(each[None]) for each in frames]))

    def test_a_module_with_two_inputs_takes_samples_by_signature_key(self):
        module = tf.Module()
        module.weights = tf.Variable(SAMPLES.reshape(-1, 2)[:2])
        specs = [tf.TensorSpec([None, 2], name=name) for name in "ab"]
        module.serve = tf.function(lambda a, b: a @ module.weights + b, input_signature=specs, autograph=False)
        a, b = SAMPLES[:, 0, 0], SAMPLES[:, 1, 1] * 3
        result = quantd.calibrate(module, ({"b": y, "a": x} for x, y in zip(a, b, strict=True)))
        self.assert_close(self.run_int8(quantd.to_tflite(result), a, b), module.serve(a, b))

    def test_every_spelling_of_samples_gives_the_same_model(self):
        want = quantd.calibrate(FROZEN, SAMPLES, progress=False)
        self.assertEqual(self.progress.getvalue(), "")
        for samples in (
            SAMPLES.tolist(),
            [{"input:0": each} for each in SAMPLES],
            lambda: ([each[None]] for each in SAMPLES),
            {"input": SAMPLES},
        ):
            self.assertEqual(quantd.calibrate(FROZEN, samples).model, want.model)

    def test_every_container_converts_alike(self):
        def converted(**options):
            return self.run_int8(quantd.to_tflite(quantd.calibrate(FROZEN, SAMPLES, **options)), SAMPLES)

        want = converted()
        for options in (dict(encoding="text"), dict(container="metagraph"), dict(container="savedmodel")):
            np.testing.assert_array_equal(converted(**options), want)

    def test_bad_samples_are_named(self):
        for samples, message in [
            ([], "no samples"),
            ([SAMPLES[0], SAMPLES[1] * np.nan], "sample 2 .* NaN"),
            ([(SAMPLES, np.zeros(20))], "no labels"),
            ([{"image": SAMPLES}], "'image' is not among the inputs"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                quantd.calibrate(FROZEN, samples)

    def test_to_tflite_takes_only_a_converted_model(self):
        with self.assertRaisesRegex(ValueError, 'mode="weights"'):
            quantd.to_tflite(quantd.rewrite(FROZEN, mode="weights"))


class Graphs(Case):
    def layer(self, x):
        self.weights = tf1.get_variable("weights", [2, 2])
        return tf.nn.relu(x @ self.weights, name="y")

    def test_the_new_graph_keeps_variables_seed_and_py_funcs(self):
        with tf.Graph().as_default() as source:
            tf1.set_random_seed(7)
            x = tf.ensure_shape(tf1.py_func(lambda: np.ones([1, 2], np.float32), [], tf.float32), [1, 2])
            y, step = self.layer(x), tf1.train.get_or_create_global_step()
        before = source.as_graph_def()
        graph = quantd.create_training_graph(source, inputs=[x], outputs=[y])
        self.assertEqual(source.as_graph_def(), before)
        y, self.weights, step = quantd.lookup(graph, y, self.weights, step)
        del source, x
        gc.collect()
        with tf1.Session(graph=graph) as session:
            train = tf1.train.GradientDescentOptimizer(0.1).minimize(y, step, [self.weights])
            session.run(tf1.global_variables_initializer())
            session.run(train)
            self.assertEqual((session.run(tf1.train.get_global_step()), graph.seed), (1, 7))
            self.assertRaises(quantd.TrainingOpsFoundError, quantd.create_training_graph)

    def test_a_float_op_is_never_silent(self):
        with tf.Graph().as_default():
            tf.math.erf(self.layer(tf1.placeholder(tf.float32, [1, 2])), name="curve")
            with self.assertWarnsRegex(quantd.QuantizationWarning, "curve stays in float") as caught:
                quantd.create_eval_graph()
        self.assertEqual(caught.filename, __file__)

    def test_to_tflite_asks_for_a_range_that_training_does_not_learn(self):
        with tf.Graph().as_default():
            self.layer(tf1.placeholder(tf.float32, [None, 2], name="x"))
            graph = quantd.create_eval_graph()
        with tf1.Session(graph=graph) as session:
            session.run(tf1.global_variables_initializer())
            result = quantd.rewrite(session, mode="convert")
        self.assertRaisesRegex(ValueError, "input_ranges={'x'", quantd.to_tflite, result)
        model = quantd.to_tflite(result, input_ranges={"x": (-1, 4.1)}, input_shapes={"x": (3, 2)})
        (source,) = tf.lite.Interpreter(model_content=model).get_input_details()
        np.testing.assert_allclose([*source["quantization"], *source["shape"]], [0.02, -78, 3, 2], 1e-5)


class Docs(Case):
    def follow(self, blocks, folder=ROOT):
        """Runs a page's commands, whose scripts are in `folder`. Any op left in float is a failure."""
        self.enterContext(mock.patch.object(sys, "path", [str(folder), *sys.path]))
        self.enterContext(warnings.catch_warnings(action="error", category=quantd.QuantizationWarning))
        for line in "".join(blocks).splitlines():
            program, *words = line.split()
            if program == "python":  # In this process, which has TensorFlow loaded.
                with mock.patch.object(sys, "argv", words):
                    runpy.run_path(str(folder / words[0]), run_name="__main__")
            else:
                command = re.sub(r"^quantd", lambda _: str(QUANTD), line.replace("localhost:8421", daemon.url))
                subprocess.run(command, shell=True, check=True, capture_output=True)

    def test_the_readme_goes_from_a_keras_model_to_its_file_and_rewrites_a_graph(self):
        Path("deploy").symlink_to(ROOT / "deploy")
        model = tf.keras.Sequential([tf.keras.Input(SAMPLES.shape[1:]), tf.keras.layers.Conv2D(3, 2)])
        exec(code_blocks("../README.md", "python")[0], {"model": model, "x": SAMPLES, "np": np})
        from_keras, _, for_training = code_blocks("../README.md", "sh")
        self.follow([from_keras, for_training])
        self.assert_close(self.run_int8(Path("model.tflite").read_bytes(), SAMPLES), model(SAMPLES))
        nodes = tf1.MetaGraphDef.FromString(Path("training.meta").read_bytes()).graph_def.node
        self.assertIn("FakeQuantWithMinMaxVars", {node.op for node in nodes})

    def test_the_page_on_tflite_files(self):
        Path("deploy").symlink_to(ROOT / "deploy")
        self.follow(code_blocks("tflite.md", "sh", "Making the file"))
        by_curl, names = Path("model.tflite").read_bytes(), {}
        exec("\n".join(code_blocks("tflite.md", "python")), names)
        self.assertEqual(names["result"].model, by_curl)
        self.assert_close(names["scores"], self.run_int8(by_curl, names["x"]))
        self.assert_close(
            names["source"]["scale"] * (np.float32(names["codes"]) - names["source"]["zero_point"]), names["x"]
        )

    def test_the_page_on_accuracy(self):
        Path("deploy").symlink_to(ROOT / "deploy")
        self.follow(code_blocks("tflite.md", "sh", "When accuracy drops"))
        report = json.loads(Path("report.json").read_text())
        self.assertGreaterEqual(report["accuracy"]["outputs"][0]["snr_db"], 45)
        self.assertEqual(report["precision"], "logits/MatMul:w8a16")

    def test_the_pages_on_the_client_and_the_stock_converter(self):
        for folder in ("deploy", "tests"):
            Path(folder).symlink_to(ROOT / folder)
        exec("\n".join(code_blocks("reference.md", "python") + code_blocks("stock-converter.md", "python")), {})
        self.assertRegex(self.printed.getvalue(), r"(?s)^True \[\].*invalid_option .*weight_bits")
        self.assertEqual(self.run_int8(Path("model.tflite").read_bytes(), np.load("deploy/sample.npy")).shape, (64, 10))
        self.assertEqual(sorted(path.name for path in Path().glob("s*")), ["sample.quant.meta", "small.tar.gz"])

    def test_the_page_on_moving_from_contrib(self):
        self.follow(code_blocks("training.md", "sh"), ROOT / "docs/examples/from_contrib")
        accuracies = [float(each) for each in re.findall(r"accuracy (\S+)", self.printed.getvalue())]
        self.assertEqual([each > 0.9 for each in accuracies], [True, True], self.printed.getvalue())
        feed = sys.modules.pop("model").batch(seed=2000, size=200)
        logits = self.run_int8(Path("model.tflite").read_bytes(), feed["images:0"])
        self.assertGreater(np.mean(logits.argmax(1) == feed["labels:0"]), 0.9)
        frozen = tf1.GraphDef.FromString(Path("frozen.pb").read_bytes())
        self.assertEqual([node.name for node in frozen.node if "Var" in node.op and "Quant" not in node.op], [])

    def test_fashion_mnist_in_int8_is_within_half_a_point_of_float(self):
        self.follow(code_blocks("benchmarks.md", "sh", "Training")[:1])
        accuracy = {name: float(value) for name, value in re.findall(r"(\w+) +(\S+)%", self.printed.getvalue())}
        self.assertGreater(accuracy["float"], 88)
        self.assertAlmostEqual(accuracy["simulated"], accuracy["float"], delta=0.5)
        self.assertAlmostEqual(accuracy["int8"], accuracy["float"], delta=0.5)
        blank = np.zeros([1, 28, 28, 1])
        self.assertEqual(self.run_int8(Path("fashion_mnist.tflite").read_bytes(), blank).shape, (1, 10))
