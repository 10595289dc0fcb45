"""Models whose file is right only if lowering keeps clear of a trap, in the runtime or in rounding."""

import unittest

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.lite.python import schema_py_generated as schema

from tests.conformance.judge.runtime import first_control_flow
from tests.tflite.files import RefusedError
from tests.tflite.graphs import RUNS, make_trial

WIDTHS = ({"activation_bits": 8}, {"activation_bits": 16})
NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def run(build, **options):
    """Returns the report, and the worst error under any set of kernels. No tensor is raised to rescue the file."""
    with make_trial(build, 0) as trial:
        data, report = trial.rewrite(min_r2="off", **options)
        return report, max(max(trial.errors(each).values()) for each in trial.run_file(data, report))


def parse(build, **options):
    """Returns the file as the schema's objects, and the report."""
    with make_trial(build, 0) as trial:
        data, report = trial.rewrite(min_r2="off", **options)
    return schema.ModelT.InitFromPackedBuf(data), report


def operators(model):
    """For each operator, its name, its version and its first operand and result."""
    graph = model.subgraphs[0]
    for op in graph.operators:
        code = model.operatorCodes[op.opcodeIndex]
        yield NAMES[code.builtinCode], code.version, graph.tensors[op.inputs[0]], graph.tensors[op.outputs[0]]


def convolve(g, x, channels):
    return tf.nn.conv2d(x, g.weights(3, 3, x.shape[-1], channels), 1, "SAME")


class SharedMemory(unittest.TestCase):
    def test_a_norm_after_a_residual_sum(self):
        for groups, axes in ((4, [1, 2, 4]), (8, [1, 2, 4]), (1, [3, 4]), (1, [1, 2, 3, 4])):

            def build(g, groups=groups, axes=axes):
                x = g.reals([1, 6, 6, 8])
                grouped = tf.reshape(x + convolve(g, x, 8), [1, 6, 6, groups, -1])
                mean = tf.reduce_mean(grouped, axes, keepdims=True)
                variance = tf.reduce_mean(tf.square(grouped), axes, keepdims=True) - tf.square(mean)
                return convolve(g, tf.reshape((grouped - mean) * tf.rsqrt(variance + 1e-3), x.shape), 4)

            for options in (*WIDTHS, {"precision": "*:float"}):
                with self.subTest(groups=groups, axes=axes, **options):
                    self.assertLess(run(build, **options)[1], 0.06)


class Masks(unittest.TestCase):
    def test_masks_leave_the_range_to_the_other_values(self):
        hidden = np.float32([0, 0, 1, 0, 1, 0])
        for name, hide in {
            "added": lambda g, x: x + hidden * np.float32(-1e9),
            "subtracted": lambda g, x: x - hidden * np.float32(1e4),
            "selected": lambda g, x: tf.where_v2(g.feed(np.tile(hidden > 0, (RUNS, 1))), -1e9, x),
            "added and selected": lambda g, x: tf.where_v2(hidden > 0, x - 1e9, x),
            "from truth values": lambda g, x: x + (1 - tf.cast(g.feed(np.tile(hidden > 0, (RUNS, 1))), "float")) * -1e4,
            "from floats": lambda g, x: x + (1 - g.feed(np.tile(hidden, (RUNS, 1)))) * -1e9,
        }.items():
            for end in (tf.nn.softmax, lambda x: tf.reduce_max(x, 1)):
                with self.subTest(name, end=end):
                    self.assertLess(run(lambda g, hide=hide, end=end: end(hide(g, g.reals([5, 6]))))[1], 0.03)

    def test_other_large_constants_are_no_masks(self):
        for name, compute in {
            "factor": lambda g, x: x * 32768,
            "negative factor": lambda g, x: x * -32768,
            "factor and sum": lambda g, x: x * -32768 + g.reals(x.shape, -3e4, 3e4),
            "offset": lambda g, x: x * 9000 - 20000,
            "offsets": lambda g, x: x * 9000 + np.float32([20000, 0]),
            "bound": lambda g, x: tf.maximum(x * 9000, -15000),
        }.items():

            def build(g, compute=compute):
                return tf.nn.max_pool2d(compute(g, g.reals([1, 6, 6, 2])), 2, 2, "VALID")

            with self.subTest(name):
                self.assertLess(run(build)[1], 0.03)


class WholeNumbers(unittest.TestCase):
    def test_an_index_is_exact(self):
        for name, index in {
            "floor": lambda g: tf.floor(g.reals([200], 0, 1) * 7),
            "ceiling": lambda g: tf.ceil(g.reals([200], 0, 1) * 7),
            "rounding": lambda g: tf.round(g.reals([200], 0, 1) * 7),
            "cast": lambda g: tf.sigmoid(g.reals([200])) * 7 + 0.5,
            "remainder": lambda g: g.reals([200], 0, 90) % 7,
            "factor for each channel": lambda g: tf.floor(g.reals([50, 2], 0, 1) * np.float32([3, 7])),
            "bucket": lambda g: tf.raw_ops.Bucketize(input=g.reals([200], 0, 9), boundaries=[2, 3, 5]),
            "quotient": lambda g: tf.cast(g.integers([200], 0, 7) * 41, tf.float32) // 41,
        }.items():
            for options in WIDTHS:
                with self.subTest(name, **options):
                    self.assertEqual(run(lambda g, index=index: tf.cast(index(g), tf.int32), **options)[1], 0)

    def test_an_index_and_its_fraction_belong_together(self):
        """They come from a layer, which stays quantized."""

        def build(g):
            x, knots = 7 * tf.sigmoid(convolve(g, g.reals([1, 6, 6, 3]), 3)), np.float32(np.linspace(0, 1, 9) ** 0.5)
            index, part = tf.cast(tf.floor(x), tf.int32), x - tf.floor(x)
            return tf.gather(knots, index) * (1 - part) + tf.gather(knots, index + 1) * part

        report, error = run(build)
        self.assertEqual(report["summary"]["layers_quantized"], 1)
        self.assertLess(error, 0.01)

    def test_a_threshold_on_a_layer_stays_in_integers(self):
        report, error = run(lambda g: tf.cast(tf.sigmoid(convolve(g, g.reals([1, 6, 6, 3]), 3)) > 0.5, tf.int32))
        self.assertTrue(report["summary"]["fully_quantized"])
        self.assertLess(error, 0.02)

    def test_an_input_that_is_computed_in_int32_is_int32(self):
        for dtype, most, compute in (
            ("int32", 18 * 10**8, lambda n: n // 3600 % 24),
            ("int32", 1000, lambda n: (n + 5) // 7),
            ("int64", 10**15, lambda n: n % 86400 // 3600),
            ("int64", 10**15, lambda n: n + 1),
        ):
            with self.subTest(dtype=dtype, most=most):
                report, error = run(lambda g, most=most, compute=compute: compute(g.integers([9], 0, most, np.int64)))
                self.assertEqual((report["tflite"]["inputs"][0]["dtype"], error), (dtype, 0))


class Layers(unittest.TestCase):
    def test_a_dead_unit_keeps_its_bias(self):
        for name, layer in {
            "dense": lambda g, dead: tf.matmul(g.reals([4, 16]), g.weights(16, 4) * dead),
            "conv": lambda g, dead: tf.nn.conv2d(g.reals([1, 5, 5, 3]), g.weights(3, 3, 3, 4) * dead, 1, "SAME"),
        }.items():
            for factor in (0, 1e-9, 1e-6):

                def build(g, layer=layer, factor=factor):
                    return layer(g, np.float32([factor, 1, 1, 1])) + np.float32([2, 1, 0, -0.3])

                with self.subTest(name, factor=factor):
                    narrow, wide = (run(build, **options)[1] for options in WIDTHS)
                    self.assertLess(narrow, 0.02)
                    self.assertLess(wide, narrow)


class KernelSets(unittest.TestCase):
    def check(self, build):
        """On average, each kernel set's results lie within a twentieth of a step of the float ones."""
        with make_trial(build, 0) as trial:
            data, report = trial.rewrite(tune="false")
            for each in trial.run_file(data, report):
                shift = np.mean(each.outputs["y0"] - trial.want["y0"]) / report["tflite"]["outputs"][0]["scale"]
                self.assertLess(abs(shift), 0.05)

    def test_a_mean_over_pixels_is_not_shifted(self):
        for low in (-2.7, -2.0, -1.1, 0):
            with self.subTest(low=low):
                self.check(lambda g, low=low: tf.reduce_mean(g.reals([1, 8, 8, 256], low), [1, 2]))

    def test_a_move_to_a_coarser_grid_is_not_shifted(self):
        for high in (2.3, 3.1, 5.3):

            def build(g, high=high):
                x = g.reals([2000], 0, 1)
                return tf.concat([x, g.reals([50], 0, high)], 0), x

            with self.subTest(high=high):
                self.check(build)


class Runtimes(unittest.TestCase):
    def test_a_relu6_never_rescales(self):
        """TensorFlow Lite Micro's kernel only clamps the codes."""

        def build(g):
            x, y = g.reals([4, 30], -9, 9), g.reals([4, 30], -9, 9)
            return tf.nn.relu6(x), tf.concat([tf.nn.relu6(y), y * 2], 1), x + y

        for options in WIDTHS:
            with self.subTest(**options):
                found = [ends for name, _, *ends in operators(parse(build, **options)[0]) if name == "RELU6"]
                self.assertNotEqual(found, [])
                for ends in found:
                    grids = {(end.quantization.scale[0], end.quantization.zeroPoint[0]) for end in ends}
                    self.assertEqual(len(grids), 1)
                self.assertLess(run(build, **options)[1], 0.02)

    def test_versions_keep_old_runtimes_out(self):
        def dense(g):
            return tf.matmul(g.reals([1, 8]), g.weights(8, 4))

        def conv(g):
            return convolve(g, g.reals([1, 5, 5, 2]), 4)

        def cast(dtype):
            return lambda g: tf.cast(g.integers([4], 0, 9, dtype), tf.int64)

        narrow_and_wide = {"weight_bits": 4, "activation_bits": 16}
        for build, options, name, version, release in (
            (dense, {"per_channel": "false"}, "FULLY_CONNECTED", 4, "2.7.0"),
            (dense, {}, "FULLY_CONNECTED", 10, "2.13.0"),
            (dense, narrow_and_wide, "FULLY_CONNECTED", 11, "2.19.0"),
            (dense, {"weight_bits": 4}, "FULLY_CONNECTED", 11, "2.19.0"),
            (conv, {}, "CONV_2D", 3, "2.7.0"),
            (conv, {"weight_bits": 4}, "CONV_2D", 7, "2.13.0"),
            (conv, narrow_and_wide, "CONV_2D", 8, "2.19.0"),
            (cast(np.uint32), {}, "CAST", 2, "2.7.0"),
            (cast(np.uint16), {}, "CAST", 4, "2.9.0"),
            (lambda g: tf.gather(g.reals([9]), g.integers([4], 0, 8, np.int16)), {}, "GATHER", 6, "2.13.0"),
            (lambda g: tf.gather_nd(g.reals([9]), g.integers([4, 1], 0, 8, np.int16)), {}, "GATHER_ND", 4, "2.13.0"),
        ):
            with self.subTest(name, **options):
                model, report = parse(build, **options)
                self.assertIn((name, version), [each[:2] for each in operators(model)])
                (entry,) = model.metadata
                self.assertEqual(entry.name, b"min_runtime_version")
                self.assertEqual(bytes(model.buffers[entry.buffer].data), release.encode().ljust(16, b"\0"))
                self.assertEqual(report["tflite"]["min_runtime_version"], release)

    def test_a_dense_layer_of_16_bits_has_two_axes(self):
        """With more, TensorFlow Lite before 2.19 gives garbage."""

        def build(g):
            return tf.matmul(g.reals([2, 3, 8]), g.weights(8, 4))

        ends = [ends for name, _, *ends in operators(parse(build, activation_bits=16)[0]) if name == "FULLY_CONNECTED"]
        self.assertEqual([[list(end.shape) for end in each] for each in ends], [[[6, 8], [6, 4]]])
        self.assertLess(run(build, activation_bits=16)[1], 0.01)

    def test_space_to_batch_never_pads(self):
        """TensorFlow Lite Micro's kernel pads with the code 0, whatever the zero point is."""

        def build(g):
            return tf.space_to_batch_nd(g.reals([1, 4, 4, 2]), [2, 2], [[1, 1], [2, 0]])

        (pad, blocks) = operators(parse(build)[0])
        self.assertEqual((pad[0], blocks[0], list(blocks[2].shape)), ("PAD", "SPACE_TO_BATCH_ND", [1, 6, 6, 2]))
        self.assertLess(run(build)[1], 0.01)

    def test_no_product_broadcasts_over_five_axes(self):
        """TensorFlow Lite 2.14 aborts on one."""

        def build(g):
            return g.reals([2, 1, 2, 1, 2]) * g.reals([1, 2, 1, 2, 1])

        ranks = [len(result.shape) for name, _, _, result in operators(parse(build)[0]) if name == "MUL"]
        self.assertLessEqual(max(ranks), 4)
        self.assertLess(run(build)[1], 0.03)

    def test_a_file_that_the_verifier_would_stop_at_is_refused(self):
        """The batch settles the turns: none in TensorFlow, and 100,000 of three ops for quantd.

        Each has a factor of its own, so they stay unrolled.
        """

        def build(g):
            x = g.feed(np.ones([2, 1, 1], np.float32), [None, 1])
            with first_control_flow():
                turns = (tf.shape(x)[0] - 1) * 10**5

                def step(i, y):
                    return i + 1, tf.tanh(y * (1 + tf.cast(i, tf.float32) / 10**5) + x)

                return tf.while_loop(lambda i, _: i < turns, step, (0, x))[1]

        with make_trial(build, 0) as trial:
            np.savez(trial.samples_path, x0=np.float32([[[0.1], [0.5]], [[0.3], [0.9]]]))
            self.assertRaisesRegex(RefusedError, "limit_exceeded.*FlatBuffer tables", trial.rewrite, inputs="x0@2x1")
