"""From a model of quantd.prepare to a .tflite file, and the client's samples in mode=tflite."""

import contextlib
import io
import re
import runpy
import sys
from unittest import mock

import keras
import numpy as np
import quantd
import tensorflow as tf
from keras import layers

from tests.client.training.prepared import Case, decibels, normal
from tests.support.daemon import ROOT, run_quantd
from tests.support.docs import code_blocks

ROWS = normal(64, 32)


def network(*middle):
    return keras.Sequential([layers.Input((32,)), layers.Dense(64, name="first"), *middle, layers.Dense(4)])


def run(result, **arrays):
    """The file's only output, for real inputs by name."""
    runner = tf.lite.Interpreter(model_content=result.model).get_signature_runner("serving_default")
    sources, (end,) = runner.get_input_details(), runner.get_output_details().values()

    def rounded(name, row):
        scale, zero = sources[name]["quantization"]
        return np.int8(np.clip(np.round(row / scale) + zero, -128, 127))[None]

    rows = ({name: rounded(name, array[i]) for name, array in arrays.items()} for i in range(len(ROWS)))
    scale, zero = end["quantization"]
    return (np.float32([next(iter(runner(**row).values()))[0] for row in rows]) - zero) * scale


class Files(Case):
    def assert_estimates(self, result, measured):
        """The report's ratio is an estimate for new samples, which errs low."""
        self.assertTrue(measured - 3 < result.snr_db <= measured, (result.snr_db, measured))

    def test_the_file_computes_what_was_trained_and_an_export_gives_the_same_one(self):
        model = network(layers.BatchNormalization(), layers.ReLU())
        quantized = self.prepare(model, ROWS, weight_bits=4)
        quantized(ROWS, training=True)
        result = quantd.rewrite(quantized)
        self.assertGreater(decibels(run(result, **{model.inputs[0].name: ROWS}), quantized(ROWS)), 30)
        self.assertEqual({each["bits"] for each in result.report["quantizers"] if each["role"] == "weights"}, {4})
        quantized.export(self.folder, verbose=False)
        self.assertEqual(run_quantd("rewrite", self.folder, "--mode", "tflite", "-o", "-").stdout, result.model)

    def test_the_figures_are_against_float_and_against_the_simulation(self):
        model, new = network(layers.BatchNormalization(), layers.ReLU()), normal(64, 32, seed=1)
        quantized = self.prepare(model, ROWS, weight_bits=4)
        result = quantd.rewrite(quantized, samples=ROWS, validation=new)
        got, (output,) = run(result, **{model.inputs[0].name: new}), result.report["accuracy"]["outputs"]
        self.assert_estimates(result, decibels(got, model(new)))
        self.assertGreater(output["simulation_snr_db"], result.snr_db + 10)
        self.assertIn(f"{result.snr_db:.1f} dB from float", repr(result))
        self.assertIn(f"{output['simulation_snr_db']:.1f} dB from the simulation", repr(result))

    def test_a_layer_that_was_trained_in_float_stays_in_float(self):
        def quantized_layers(model, **options):
            return quantd.inspect(model, **options)["summary"]["layers_quantized"]

        model = keras.Sequential([*network(layers.Dense(8, name="second")).layers], name="net")
        model.build((None, 32))
        for options, count in [
            (dict(scope="net_1/first_1"), 1),
            (dict(precision="*first*:float"), 2),
            (dict(exclude="net*/first*"), 2),
        ]:
            with self.subTest(options):
                quantized = self.prepare(model, ROWS, **options)
                self.assertRegex(self.warned, "stays in float")
                self.assertEqual(quantized_layers(quantized, samples=ROWS), count)
        self.assertEqual(quantized_layers(quantized), 2)
        self.assertEqual(quantized_layers(quantized, samples=ROWS, exclude="*second*"), 1)

    def test_the_widths_of_training_hold_with_and_without_samples(self):
        def widths(**options):
            return [each["bits"] for each in quantd.inspect(quantized, **options)["quantizers"]]

        quantized = self.prepare(network(layers.ELU()), ROWS, weight_bits=4, precision="*first*:w8a16")
        self.assertEqual(set(widths()), {4, 8, 16})
        self.assertEqual(widths(samples=ROWS), widths())

    def test_ranges_that_were_never_learned_give_no_file_and_no_result(self):
        self.prepare(network()).save(self.folder / "new.keras")
        quantized = quantd.load_model(self.folder / "new.keras")
        quantized.compile("sgd", "mse")
        calls = [
            lambda: quantd.rewrite(quantized),
            lambda: quantd.rewrite(quantized, samples=ROWS),
            lambda: quantized.export(self.folder / "export", verbose=False),
            lambda: quantized(ROWS),
            lambda: quantized.predict(ROWS, verbose=0),
            lambda: quantized.evaluate(ROWS, ROWS[:, :4], verbose=0),
        ]
        for call in calls:
            self.assertRaisesRegex(ValueError, "have not learned their ranges", call)
        quantized.fit(ROWS, ROWS[:, :4], validation_split=0.2, verbose=0)
        for call in calls:
            call()

    def test_prepare_warns_of_what_the_file_will_be(self):
        quantized = self.prepare(network(layers.ELU()), ROWS, strict=True)
        self.assertEqual(self.warned, "")
        self.assertTrue(quantd.inspect(quantized, mode="tflite")["summary"]["fully_quantized"])
        self.prepare(network(layers.Lambda(lambda x: tf.math.lgamma(x + 9))))
        self.assertIn('mode="tflite" will refuse', self.warned)

    def test_padding_with_the_lowest_float_gets_no_range(self):
        pad = layers.Lambda(lambda x: tf.pad(x, [[0, 0], [1, 1], [0, 0]], constant_values=tf.float32.min))
        model = network(layers.Reshape((8, 8)), pad, layers.MaxPooling1D(3, 2), layers.Flatten())
        result = quantd.rewrite(self.prepare(model, ROWS), mode="tflite")
        self.assertGreater(decibels(run(result, **{model.inputs[0].name: ROWS}), model(ROWS)), 25)

    def test_a_float_model_takes_a_list_in_its_own_order_in_every_call(self):
        speed, angle = layers.Input((32,), name="speed"), layers.Input((32,), name="angle")
        model = keras.Model([speed, angle], layers.Dense(4)(speed * 0.01) + layers.Dense(4)(angle))
        samples = [100 * ROWS, ROWS[::-1]]
        result = quantd.rewrite(model, samples=samples, validation=samples)
        measured = decibels(run(result, speed=samples[0], angle=samples[1]), model(samples))
        self.assertGreater(measured, 30)
        self.assert_estimates(result, measured)
        dataset = tf.data.Dataset.from_tensor_slices(tuple(samples)).batch(24)
        self.assertEqual(quantd.wait(quantd.submit(model, samples=dataset, validation=dataset)).model, result.model)
        with self.assertRaisesRegex(quantd.InvalidSamplesError, "angle"):
            quantd.inspect(model, mode="tflite", samples={"speed": ROWS, "angle": ROWS[:, :5]})


class Docs(Case):
    def setUp(self):
        super().setUp()
        self.enterContext(contextlib.chdir(self.folder))

    def test_the_first_lines_of_the_page(self):
        (lines,) = code_blocks("training.md", "python", "In Keras 3")
        model = network()
        model.compile("adam", "mse")
        with contextlib.redirect_stdout(io.StringIO()):
            exec(lines, {"model": model, "x": ROWS, "y": ROWS[:, :4]})
        types = {each["dtype"] for each in tf.lite.Interpreter("model.tflite").get_tensor_details()}
        self.assertEqual(types, {np.int8, np.int32})

    def test_fashion_mnist_with_4_bit_weights_is_within_half_a_point_of_float(self):
        _, command = code_blocks("benchmarks.md", "sh", "Training")
        script = ROOT / command.split()[1]
        self.enterContext(mock.patch.multiple(sys, argv=[str(script)], path=[str(script.parent), *sys.path]))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_path(str(script), run_name="__main__")
        accuracy = {name: float(value) for name, value in re.findall(r"(\w+) +(\S+)%", printed.getvalue())}
        self.assertGreater(accuracy["float"], 88)
        self.assertGreater(accuracy["file"], accuracy["float"] - 0.5)
        self.assertAlmostEqual(accuracy["file"], accuracy["tuned"], delta=0.3)
