"""The op cases and the random graphs in TensorFlow Lite Micro and through Vela.

QUANTD_ROUNDS=2 draws twice as many random graphs, and tries each op at every width and on both NPUs.
"""

import multiprocessing
import unittest
import zlib
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from tflite_micro.python.tflite_micro import runtime

from tests.support.daemon import PATIENCE
from tests.tflite import test_random
from tests.tflite.device_files import ACCELERATORS, cmsis_faults, left_on_cpu
from tests.tflite.files import REFERENCE, Interpreters, RefusedError, decode, encode, error_of, rows
from tests.tflite.graphs import Builder, make_trial
from tests.tflite.op_cases import CASES
from tests.tflite.test_ops import FLOAT, ROUNDS, WIDE

# The operators that cannot be built from Micro's, and the cases whose integers or axes are too many for it.
LACKED = {"TOPK_V2", "POW", "NON_MAX_SUPPRESSION_V4"}
TOO_LARGE = {"integers_past_int32", "wide_unsigned_integers", "six_axes_that_do_not_merge", "tables"}
# Their exponents are constants, so products stand in for POW.
WHOLE_POWERS = {"int64_that_fits_int32", "integer_activations"}


def interpret(data, ends, samples):
    """Returns None if Micro refuses the file."""
    inputs, outputs = (
        {end["name"]: {**end, "quantization": (end["scale"], end["zero_point"])} for end in ends[side]}
        for side in ("inputs", "outputs")
    )
    results = {name: [] for name in outputs}
    try:
        micro = runtime.Interpreter.from_bytes(data, arena_size=ends.get("arena_bytes", 1 << 20))
        for row in rows(samples):
            for name, end in inputs.items():
                micro.set_input(encode(row[name], end), end["index"])
            micro.invoke()
            for name, end in outputs.items():
                results[name].append(decode(np.array(micro.get_output(end["index"])).reshape(end["shape"]), end))
    except RuntimeError:
        return None
    return {name: np.stack(each) for name, each in results.items()}


class Devices(unittest.TestCase):
    def rewrite(self, trial, **options):
        return trial.rewrite(validation=trial.samples_path, **options)

    def check_in_micro(self, trial, data, report):
        """Micro computes what TensorFlow Lite does, or the report says that it cannot. Returns the worst error."""
        self.assertEqual(list(cmsis_faults(data)) if not report["tflite"]["not_in_micro"] else [], [])
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            run = pool.submit(interpret, data, report["tflite"], trial.samples)
            outputs = None if run.exception(PATIENCE) and report["tflite"]["not_in_micro"] else run.result()
        if outputs is None:
            self.assertNotEqual(report["tflite"]["not_in_micro"], [], "Micro refuses the file")
            return None
        errors = {name: error_of(outputs[name], want) for name, want in trial.want.items()}
        for name, expected in trial.errors(Interpreters.run(data, REFERENCE, trial.samples)).items():
            self.assertLessEqual(errors[name], 1.12 * expected + 0.003, f"Micro computes {name} wrongly")
        return max(errors.values())

    def check_device(self, trial, device, **options):
        data, report = self.rewrite(trial, device=device, **options)
        self.assertEqual(report["tflite"]["not_in_micro"], [])
        if device in ACCELERATORS:
            self.assertEqual(sorted(report["tflite"]["cpu_operators"]), left_on_cpu(data, device))
        return report, self.check_in_micro(trial, data, report)


class Ops(Devices):
    def check(self, name, case):
        with make_trial(case.build, f"{name} 0", case.tolerance) as trial:
            plain = FLOAT if case.error is None else {}
            data, report = self.rewrite(trial, **plain)
            self.check_in_micro(trial, data, report)
            if name in TOO_LARGE or (name not in WHOLE_POWERS and LACKED & set(report["tflite"]["not_in_micro"])):
                with self.assertRaisesRegex(RefusedError, "Micro has no operator|outside int32"):
                    self.rewrite(trial, device="micro", **plain)
                return
            turn = slice(zlib.crc32(name.encode()) % 2, None, 2) if ROUNDS == 1 else slice(None)
            tries = [("micro", each) for each in [WIDE, FLOAT][turn]] + [(x, {}) for x in list(ACCELERATORS)[turn]]
            for device, options in tries:
                with self.subTest(device=device, **options):
                    _, error = self.check_device(trial, device, **(plain or options))
                    self.assertLessEqual(error, case.error or 0.05)


for label, each in CASES.items():
    setattr(Ops, f"test_{label}", lambda test, label=label, each=each: test.check(label, each))


class RandomGraphs(Devices):
    def test_plain_graphs(self):
        steps = [
            test_random.layer,
            test_random.function,
            test_random.arithmetic,
            test_random.movement,
            test_random.bypass,
        ]
        for seed in range(test_random.GRAPHS):
            with self.subTest(seed=seed), make_trial(lambda g: test_random.random_graph(g, steps), (seed, 5)) as trial:
                options = test_random.random_options(Builder(seed), trial.graph)
                self.check_in_micro(trial, *self.rewrite(trial, **options))
                self.check_device(trial, "micro", **options)
                self.check_device(trial, list(ACCELERATORS)[seed % len(ACCELERATORS)])


def image(g, channels=3):
    return g.reals([1, 6, 6, channels])


class Patterns(Devices):
    def test_the_default_file_avoids_what_cmsis_nn_gets_wrong(self):
        def build(g):
            cropped = tf.nn.conv2d_transpose(image(g), g.weights(1, 1, 2, 3), [1, 11, 11, 2], 2)
            return [
                tf.concat([tf.nn.relu(cropped), g.reals(cropped.shape)], 3),
                tf.nn.conv2d(image(g, 4), g.weights(3, 3, 2, 6), 1, "SAME"),
                tf.nn.depthwise_conv2d(image(g), g.weights(2, 2, 3, 2), [1] * 4, "VALID"),
                tf.nn.depthwise_conv2d(image(g), g.weights(3, 3, 3, 1), [1] * 4, "SAME", dilations=[2, 2]),
                tf.nn.depthwise_conv2d(g.reals([2, 6, 6, 3]), g.weights(3, 3, 3, 1), [1] * 4, "SAME"),
                tf.transpose(g.reals([2, 3, 2, 3, 2]), [1, 0, 4, 3, 2]),
                tf.pad(g.reals([2] * 5), [[1, 0]] * 5),
                tf.nn.softmax(g.reals([3, 1])),
            ]

        with make_trial(build, 0) as trial:
            for options, most in (({}, 0.03), (WIDE, 0.01), ({"weight_bits": 4}, 0.2)):
                with self.subTest(**options):
                    data, report = self.rewrite(trial, **options)
                    self.assertEqual(report["tflite"]["not_in_micro"], [])
                    self.assertLess(self.check_in_micro(trial, data, report), most)

    def test_not_in_micro_goes_by_types_and_parameters(self):
        for build, options, listed in (
            (lambda g: tf.matmul(g.reals([1, 8]), g.weights(8, 4)), {"weight_bits": 4}, "FULLY_CONNECTED"),
            (lambda g: tf.concat([g.reals([2]) for _ in range(11)], 0), {}, "CONCATENATION"),
            (lambda g: tf.nn.elu(g.reals([8])), WIDE, "GATHER"),
            (lambda g: tf.argmax(g.reals([4, 3]), 1), {}, "ARG_MAX"),
        ):
            with self.subTest(listed), make_trial(build, 0) as trial:
                data, report = self.rewrite(trial, **options)
                self.assertEqual(report["tflite"]["not_in_micro"], [listed])
                self.assertIsNone(self.check_in_micro(trial, data, report))
                self.check_device(trial, "micro", **options)

    def test_min_snr_keeps_within_micro(self):
        def build(g):
            x = tf2.image.resize(tf.nn.conv2d(image(g), g.weights(3, 3, 3, 4), 1, "SAME"), [12, 12])
            x = tf.pad(tf2.nn.gelu(x), [[0, 0], [1, 2], [2, 1], [0, 0]], "REFLECT")
            return tf.reduce_min(x, 1), tf.matmul(tf.reduce_max(x, [1, 2]), g.weights(4, 3))

        with make_trial(build, 0) as trial:
            _, error = self.check_device(trial, "micro", min_snr=48, io="float")
            self.assertLess(error, 10 ** (-48 / 20))

    def test_these_stay_on_the_npu(self):
        def normalize(x, axes):
            x -= tf.reduce_mean(x, axes, keepdims=True)
            return x / tf.sqrt(tf.reduce_mean(x * x, axes, keepdims=True) + 1e-3)

        for name, build in {
            "layer norm": lambda g: normalize(g.reals([2, 5, 16]), [2]),
            "group norm": lambda g: normalize(g.reals([1, 4, 4, 2, 4]), [1, 2, 4]),
            "repeated pixels": lambda g: tf.repeat(tf.repeat(image(g), 2, 1), 2, 2),
            "tile": lambda g: tf.tile(image(g), [1, 3, 1, 2]),
            "flip": lambda g: image(g, 4)[:, ::-1, :, ::2],
            "mask": lambda g: tf2.where(np.tri(6, dtype=bool), g.reals([2, 6, 6]), -4.0),
            "long stride": lambda g: tf.nn.conv2d(image(g), g.weights(5, 5, 3, 2), 4, "SAME"),
            "global maximum": lambda g: tf.reduce_max(image(g), [1, 2]),
        }.items():
            with self.subTest(name), make_trial(build, 0) as trial:
                report, error = self.check_device(trial, "ethos-u55")
                self.assertEqual(report["tflite"]["cpu_operators"], [])
                self.assertLess(error, 0.05)

    def test_the_npu_gets_a_pool_for_a_mean_that_loses_little_by_it(self):
        for low, operator in ((2, "AVERAGE_POOL_2D"), (-3, "MEAN")):
            with make_trial(lambda g, low=low: tf.reduce_mean(g.reals([1, 8, 8, 4], low, 3), [1, 2]), 0) as trial:
                self.assertIn(operator, self.check_device(trial, "ethos-u55")[0]["tflite"]["operators"])

    def test_the_u85_looks_up_bytes_that_are_not_quantized(self):
        def look_up(g):
            places = tf.argmax(g.reals([4, 6]), 1, output_type=tf.int32)
            return tf.gather(np.int8([3, -7, 100, 0, 9, -128]), places)

        with make_trial(look_up, 0) as trial:
            report, _ = self.check_device(trial, "ethos-u85")
        self.assertIn("GATHER", report["tflite"]["operators"].keys() - report["tflite"]["cpu_operators"])

    def test_the_npu_gets_no_4_bit_weights(self):
        with make_trial(lambda g: tf.matmul(g.reals([1, 8]), g.weights(8, 4)), 0) as trial:
            report, _ = self.check_device(trial, "ethos-u55", weight_bits=4)
        self.assertEqual(report["tflite"]["cpu_operators"], [])
        self.assertIn("precision_not_supported", [warning["code"] for warning in report["warnings"]])
