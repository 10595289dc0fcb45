"""What the report promises of the stock converter, and what `to_tflite` does when it cannot hold."""

import gzip
import unittest
import warnings
from unittest import mock

import keras
import numpy as np
import quantd
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from keras import layers
from tensorflow.python.eager.context import eager_mode

from tests.conformance.judge.runtime import Model, close, evaluate
from tests.support import int8
from tests.support.daemon import ROOT, Daemon

SHAPE = (1, 4, 4, 4)


def setUpModule():
    daemon = unittest.enterModuleContext(Daemon())
    unittest.enterModuleContext(mock.patch.dict("os.environ", QUANTD_URL=daemon.url))


def normal(*shape, seed=0):
    return np.float32(np.random.RandomState(seed).normal(size=shape))


SAMPLES = normal(16, *SHAPE)


def conv(x, name, quantize=lambda kernel: kernel):
    with tf.name_scope(name):
        return tf.nn.conv2d(x, quantize(normal(1, 1, 4, 4, seed=len(name)).clip(-2, 2) / 4), 1, "SAME") + normal(4) / 4


def frozen(build):
    with tf.Graph().as_default() as graph:
        tf.identity(build(tf.placeholder(tf.float32, SHAPE, name="input")), name="output")
    return graph.as_graph_def()


def run_float(graph, samples=SAMPLES):
    return [each[0] for each in evaluate(graph, [{"input": sample} for sample in samples], ["output"])]


def calibrate(model, samples=SAMPLES, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", quantd.QuantizationWarning)
        return quantd.calibrate(model, samples, progress=False, container="graphdef", **options)


class Lite:
    """A file that `to_tflite` had no doubts about."""

    def __init__(self, result, **keywords):
        with warnings.catch_warnings():
            warnings.simplefilter("error", quantd.QuantizationWarning)
            self.interpreter = tf2.lite.Interpreter(
                model_content=quantd.to_tflite(result, **keywords),
                experimental_op_resolver_type=tf2.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            )
        types = {each["index"]: each["dtype"] for each in self.interpreter.get_tensor_details()}
        ops = self.interpreter._get_ops_details()
        self.float_ops = [op["op_name"] for op in ops if types[op["outputs"][0]] == np.float32]

    def run(self, sample):
        (source,), (sink,) = self.interpreter.get_input_details(), self.interpreter.get_output_details()
        self.interpreter.resize_tensor_input(source["index"], sample.shape, strict=True)
        self.interpreter.allocate_tensors()
        scale, zero = source["quantization"]
        stored = np.clip(np.round(sample / scale + zero), -128, 127) if scale else sample
        self.interpreter.set_tensor(source["index"], stored.astype(source["dtype"]))
        self.interpreter.invoke()
        (scale, zero), result = sink["quantization"], np.float32(self.interpreter.get_tensor(sink["index"]))
        return (result - zero) * scale if scale else result


def fake_quant(low, high):
    return lambda kernel: tf.quantization.fake_quant_with_min_max_args(kernel, low, high)


class Graphs(unittest.TestCase):
    def check_whole(self, result, graph):
        self.assertTrue(result.report["summary"]["fully_quantized"], result.report["warnings"])
        lite = Lite(result)
        self.assertEqual(lite.float_ops, [])
        close("int8", list(map(lite.run, SAMPLES)), run_float(graph), 0.06)

    def test_an_excluded_layer_between_quantized_ones_runs_in_float(self):
        graph = frozen(lambda x: conv(conv(conv(x, "a"), "middle"), "end"))
        result = calibrate(graph, exclude="middle/*")
        lite = Lite(result)
        self.assertEqual(lite.float_ops.count("CONV_2D"), 1)
        close("int8", list(map(lite.run, SAMPLES)), run_float(graph), 0.05)
        self.assertEqual(quantd.rewrite(result, mode="convert", exclude="middle/*").model, result.model)

    def test_symmetric_weights_need_no_narrow_range(self):
        graph = frozen(lambda x: conv(x, "a", fake_quant(-0.5, 0.5)))
        self.check_whole(calibrate(graph), graph)

    def test_asymmetric_weights_are_refused_until_the_remedy_is_sent(self):
        graph = frozen(lambda x: conv(x, "a", fake_quant(-0.5, 0.9)))
        result = calibrate(graph)
        self.assertFalse(result.report["summary"]["fully_quantized"])
        self.assertRaisesRegex(ValueError, "(?s)does not run.*symmetrically", quantd.to_tflite, result)
        (warning,) = result.report["warnings"]
        self.check_whole(calibrate(graph, **warning["remedy"]["options"]), graph)

    def test_a_file_with_16_bit_activations_is_refused(self):
        result = calibrate(frozen(lambda x: conv(conv(x, "a"), "end")), activation_bits=16)
        self.assertRaisesRegex(ValueError, "(?s)does not run.*8-bit quantizers only", quantd.to_tflite, result)

    def test_a_file_that_computes_something_else_is_refused(self):
        def build(x):
            narrow = tf.broadcast_to(0.1 * conv(x, "a"), [2, *SHAPE])
            return tf.concat([narrow, conv(x, "wide")[None]], 0)

        with self.assertRaisesRegex(ValueError, "a file that is wrong"):
            quantd.to_tflite(calibrate(frozen(build)))

    def test_a_power_keeps_the_shape_that_its_exponent_gives_it(self):
        with tf.Graph().as_default() as graph:
            power = conv(tf.placeholder(tf.float32, SHAPE, name="input"), "a") ** np.full([1] * 5, 2, "float32")
            tf.identity(power, name="output")
        observed = quantd.rewrite(graph.as_graph_def(), mode="observe")
        self.assertEqual(quantd.to_graph(observed).get_tensor_by_name("output:0").shape, (1, *SHAPE))
        self.assertEqual(observed.report["summary"]["float_ops"], 0)

    def test_a_rank_past_the_kernels_is_seen_without_recorded_shapes(self):
        graph = frozen(lambda x: tf.reshape(conv(x, "a"), [1, 2, 2, 2, 2, 4])[:, 1:])
        self.assertFalse(any("_output_shapes" in node.attr for node in graph.node))
        report = calibrate(graph).report
        self.assertFalse(report["summary"]["fully_quantized"])
        self.assertEqual([skip["op"] for skip in report["skipped"]], ["StridedSlice"])

    def test_a_contrib_checkpoint_becomes_a_file_that_works(self):
        """The graphs are tf.contrib.quantize's own."""
        stem = ROOT / "tests/conformance/corpus/separable_fused_relu6_plain_ref"
        training, final = (
            gzip.decompress(stem.with_suffix(f".{kind}.contrib.meta.gz").read_bytes()) for kind in ("training", "eval")
        )
        trained = Model(training)
        for _ in range(3):
            trained.run(0)
        model = Model(final, trained.values())
        sample, ranges = model.batch(0), {"input": (model.batch(0).min(), model.batch(0).max())}

        broken = quantd.rewrite(model.session, mode="convert", outputs="output")
        self.assertFalse(broken.report["summary"]["fully_quantized"])
        self.assertRaisesRegex(ValueError, "does not run", quantd.to_tflite, broken, input_ranges=ranges)
        result = calibrate(model.session, [sample], outputs="output", symmetric=True)
        self.assertTrue(result.report["summary"]["fully_quantized"], result.report["skipped"])
        lite = Lite(result)
        self.assertEqual(lite.float_ops, [])
        close("int8", lite.run(sample), model.run(0), 0.05)


def changed_since_the_first_release(x):
    """Has each op whose quantizers have since been moved, dropped or added."""
    x = tf.reverse(tf.math.erf(conv(x, "a")), [1], name="flip")
    x = tf.nn.l2_normalize(conv(x, "next"), -1, name="unit")
    return conv(tf.concat([tf.zeros_like(x), tf.reverse(x, [2], name="turn") ** [2.0]], 1), "final")


class FirstRelease(unittest.TestCase):
    """The names are those that version 0.1.0 gave."""

    TENSORS = """
        input a/add flip next/add unit/Square unit/Sum unit/Maximum unit/Rsqrt unit turn pow concat final/add
    """
    SCOPES = """
        a/weights_quant a/act_quant flip/output_quant next/weights_quant next/act_quant unit/Square/output_quant
        unit/Sum/output_quant unit/Maximum/output_quant unit/Rsqrt/output_quant unit/output_quant turn/output_quant
        pow/output_quant concat/output_quant final/weights_quant final/act_quant
    """

    def test_its_ranges_are_enough_to_convert(self):
        ranges = dict.fromkeys(self.TENSORS.split(), (-1, 1))
        result = quantd.rewrite(frozen(changed_since_the_first_release), mode="convert", ranges=ranges)
        self.assertEqual(result.report["summary"]["layers_quantized"], 3)

    def test_its_checkpoints_hold_every_variable_of_the_eval_graph(self):
        _, report = int8.rewrite(frozen(changed_since_the_first_release).SerializeToString(), mode="eval")
        scopes = {variable["name"].rpartition("/")[0] for variable in report["variables"]}
        self.assertIn("flip/output_quant", scopes)
        self.assertLessEqual(scopes, set(self.SCOPES.split()))

    def test_a_sliced_bias_of_no_recorded_shape_keeps_its_own_range(self):
        def build(x):
            product = tf.nn.conv2d(x, normal(1, 1, 4, 4), 1, "SAME")
            return tf.add(product, tf.get_variable("biases", [8], use_resource=False)[4:], name="sum")

        _, report = int8.rewrite(frozen(build).SerializeToString(), mode="eval")
        tensors = [each["tensor"] for each in report["quantizers"] if each["role"] == "activation"]
        self.assertEqual(tensors, ["Conv2D", "sum"])


class Keras(unittest.TestCase):
    def setUp(self):
        self.enterContext(eager_mode())
        keras.utils.set_random_seed(0)

    def test_open_sizes_stay_open_in_an_all_integer_file(self):
        model = keras.Sequential(
            [
                keras.Input((None, 4)),
                layers.Conv1D(8, 3, dilation_rate=2, activation="relu", bias_initializer="glorot_uniform"),
                layers.Dense(4, bias_initializer="glorot_uniform"),
            ]
        )
        samples = normal(32, 1, 12, 4)
        result = calibrate(model, samples)
        self.assertTrue(result.report["summary"]["fully_quantized"], result.report["warnings"])
        lite = Lite(result)
        self.assertEqual(lite.float_ops, [])
        for sample in (samples[0], samples[1, :, :9]):
            close("int8", lite.run(sample), model(sample).numpy(), 0.05)

    def test_a_shape_of_the_caller_replaces_the_reports_batch(self):
        model = keras.Sequential([keras.Input((3, 4), name="x"), layers.Dense(4)])
        samples = normal(32, 3, 4)
        lite = Lite(calibrate(model, samples), input_shapes={"x": (5, 3, 4)})
        close("int8", lite.run(samples[:5]), model(samples[:5]).numpy(), 0.05)

    def test_a_bias_of_equal_values_is_right_in_every_channel(self):
        model = keras.Sequential([keras.Input((2, 2, 4)), layers.Conv2D(4, 1, bias_initializer="ones")])
        model.layers[0].kernel.assign(model.layers[0].kernel * np.float32([1, 0.5, 0.2, 0.1]))
        samples = normal(32, 1, 2, 2, 4)
        close("int8", Lite(calibrate(model, samples)).run(samples[0]), model(samples[0]).numpy(), 0.05)

    def test_tokens_that_come_as_floats_are_not_rounded(self):
        model = keras.Sequential([keras.Input((8,)), layers.Embedding(1000, 4), layers.Flatten(), layers.Dense(3)])
        tokens = np.float32(np.random.RandomState(0).randint(1000, size=(32, 1, 8)))
        result = calibrate(model, tokens)
        self.assertRaisesRegex(ValueError, "holds indices as floats", quantd.to_tflite, result)
        lite = Lite(calibrate(model, np.int32(tokens), **result.report["skipped"][0]["remedy"]["options"]))
        self.assertEqual(lite.float_ops, [])
        close("int8", list(map(lite.run, tokens)), list(model(tokens[:, 0]).numpy()), 0.05)

    def two_inputs(self):
        speed, angle = keras.Input((4,), name="speed"), keras.Input((4,), name="angle")
        return keras.Model([speed, angle], layers.Dense(2)(speed) + layers.Dense(2)(angle))

    def speed_range(self, result):
        return next(each["range"] for each in result.report["quantizers"] if each["tensor"].endswith("speed"))

    def test_a_list_follows_the_order_of_the_keras_model(self):
        result = calibrate(self.two_inputs(), [[np.full(4, 100), np.ones(4)]])
        self.assertEqual(self.speed_range(result), [0, 100])

    def test_an_order_that_nothing_confirms_is_refused(self):
        with tf.Graph().as_default() as graph:
            conv(tf.placeholder(tf.float32, SHAPE) - tf.placeholder(tf.float32, SHAPE), "a")
        with self.assertRaisesRegex(ValueError, "dict by input name"):
            quantd.calibrate(graph, [list(SAMPLES[:2])], progress=False)
