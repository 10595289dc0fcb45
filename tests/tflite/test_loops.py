"""Recurrent layers become the fused LSTM or a WHILE, and their files do not grow with their steps."""

import contextlib
import os
import unittest

import keras
import numpy as np
import tensorflow.compat.v1 as tf
from keras import layers
from tflite_micro.python.tflite_micro import runtime

from tests.conformance.judge.runtime import first_control_flow
from tests.tflite import graphs, test_keras
from tests.tflite.files import BUILT_IN, REFERENCE, XNNPACK, Interpreters, decode, encode, error_of

LSTM, STEPS, FEATURES, UNITS = "UNIDIRECTIONAL_SEQUENCE_LSTM", 10, 3, 4
SEEDS = 8 * int(os.environ.get("QUANTD_ROUNDS", "1"))


def basic_lstm(g, activation=tf.tanh, quantize=lambda x, _: x):
    """As TensorFlow 1's BasicLSTMCell: one product for the data and the state, and a bias added to one gate."""
    kernel, bias = quantize(tf.constant(g.weights(FEATURES + UNITS, 4 * UNITS)), 2), g.weights(4 * UNITS)

    def step(x, h, c):
        i, j, f, o = tf.split(quantize(tf.concat([x, h], 1) @ kernel + bias, 8), 4, 1)
        c = c * tf.sigmoid(f + 1.0) + tf.sigmoid(i) * activation(j)
        return activation(c) * tf.sigmoid(o), c

    return step


def lstm_by_gates(g):
    """As Keras 2 with implementation=1: two products for each gate."""
    gates = [(g.weights(FEATURES, UNITS), g.weights(UNITS, UNITS), g.weights(UNITS)) for _ in range(4)]

    def step(x, h, c):
        i, f, j, o = (x @ w + b + h @ u for w, u, b in gates)
        c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(j)
        return tf.sigmoid(o) * tf.tanh(c), c

    return step


def delayed_rnn(g):
    """Its second state is the first one of a step before."""
    w, u, v = g.weights(FEATURES, UNITS), g.weights(UNITS, UNITS), g.weights(UNITS, UNITS)
    return lambda x, h, before: (tf.tanh(x @ w + h @ u / 2 + before @ v / 2), h)


def run_cell(step, x, start=0.0, is_static=False):
    """Returns all hidden states, and the two last states."""
    states = [tf.fill([x.shape[0], UNITS], start)] * 2
    if is_static:
        hidden = []
        for row in tf.unstack(x, axis=1):
            states = step(row, *states)
            hidden.append(states[0])
        return tf.stack(hidden, 1), *states
    rows = tf.TensorArray(tf.float32, x.shape[1]).unstack(tf.transpose(x, [1, 0, 2]))

    def body(i, hidden, *states):
        states = step(rows.read(i), *states)
        return i + 1, hidden.write(i, states[0]), *states

    _, hidden, *states = tf.while_loop(
        lambda i, *_: i < x.shape[1], body, (0, tf.TensorArray(tf.float32, x.shape[1]), *states)
    )
    return tf.transpose(hidden.stack(), [1, 0, 2]), *states


def cell_trial(cell, results=(0,), steps=STEPS, batch=1, frames=True, **how):
    def build(g):
        step, x = cell(g), g.reals([batch, steps, FEATURES], -2, 2)
        with first_control_flow() if frames else contextlib.nullcontext():
            found = run_cell(step, x, **how)
        return [found[i] for i in results]

    return graphs.make_trial(build, 0)


def forms(report):
    operators = report["tflite"]["operators"]
    return operators.get(LSTM, 0), operators.get("WHILE", 0)


class Checks(unittest.TestCase):
    def check(self, trial, lstms=0, whiles=0, error=0.08, **options):
        """Rolling changes no value, and the file is right and is what the report says."""
        with trial:
            trial.check_executor()
            report, errors = trial.check_file(min_r2="off", **options)
        self.assertEqual(forms(report), (lstms, whiles))
        self.assertLess(max(errors), error)
        return report


class Cells(Checks):
    def test_lstms_are_fused_however_they_are_written(self):
        for cell in (basic_lstm, lstm_by_gates):
            for how in ({}, {"frames": False, "batch": 3}, {"is_static": True, "results": (1,)}):
                with self.subTest(cell.__name__, **how):
                    report = self.check(cell_trial(cell, **how), lstms=1, error=0.025)
                    products = how.get("batch", 1) * STEPS * 4 * UNITS * (FEATURES + UNITS)
                    self.assertEqual(report["tflite"]["multiply_adds"], products)

    def test_a_block_lstm_is_fused(self):
        def build(g):
            x, zeros, unused = g.reals([STEPS, 1, FEATURES], -2, 2), tf.zeros([1, UNITS]), tf.zeros(UNITS)
            weights = {"w": g.weights(FEATURES + UNITS, 4 * UNITS), "b": g.weights(4 * UNITS)}
            rest = {"cs_prev": zeros, "h_prev": zeros, "wci": unused, "wcf": unused, "wco": unused}
            return tf.raw_ops.BlockLSTM(seq_len_max=STEPS, x=x, cell_clip=-1, **weights, **rest).h

        self.check(graphs.make_trial(build, 0), lstms=1, error=0.025)

    def test_what_the_fused_operator_cannot_do_is_a_while(self):
        for name, trial, options in (
            ("another activation", cell_trial(lambda g: basic_lstm(g, tf.nn.relu6)), {}),
            ("the cell is read", cell_trial(basic_lstm, (0, 2)), {}),
            ("other first states", cell_trial(basic_lstm, start=0.5), {}),
            ("another cell", cell_trial(delayed_rnn, batch=2), {}),
            ("4 bits", cell_trial(basic_lstm), {"weight_bits": 4, "error": 0.3}),
            ("16 bits", cell_trial(basic_lstm), {"activation_bits": 16, "error": 0.015}),
            ("float", cell_trial(basic_lstm), {"precision": "*:float", "io": "float", "error": 1e-5}),
        ):
            with self.subTest(name):
                self.check(trial, whiles=1, **options)

    def test_a_while_counts_all_its_steps_and_gives_the_reference_kernels_bytes(self):
        with cell_trial(basic_lstm, (0, 2)) as trial:
            data, report = trial.rewrite(validation=trial.samples_path, min_r2="off")
            self.assertTrue(trial.check_kernels(trial.run_file(data, report)[0], min_r2="off"))
        self.assertEqual(report["tflite"]["multiply_adds"], STEPS * 4 * UNITS * (FEATURES + UNITS))
        self.assertGreater(report["tflite"]["peak_activation_bytes"], 2 * STEPS * (FEATURES + UNITS))

    def test_a_loop_collects_nothing_for_a_slice_of_its_last_step(self):
        def build(g):
            return run_cell(delayed_rnn(g), g.reals([2, STEPS, FEATURES], -2, 2))[0][:, -1]

        report = self.check(graphs.make_trial(build, 0), whiles=1)
        self.assertNotIn("DYNAMIC_UPDATE_SLICE", report["tflite"]["operators"])

    def test_a_few_steps_of_another_cell_stay_unrolled(self):
        self.check(cell_trial(delayed_rnn, steps=4))

    def test_a_loop_with_no_layer(self):
        def build(g):
            x = g.reals([40, 3])
            return tf.scan(lambda mean, row: 0.75 * mean + 0.25 * row, x, tf.zeros(3))

        self.check(graphs.make_trial(build, 0), whiles=1)

    def test_quantizers_in_a_loop_need_no_samples(self):
        def quantize(x, bound):
            return tf.quantization.fake_quant_with_min_max_args(x, -bound, bound)

        def build(g):
            x = quantize(g.reals([1, STEPS, FEATURES], -2, 2), 2)
            return run_cell(basic_lstm(g, quantize=quantize), x)[0]

        with graphs.make_trial(build, 0) as trial:
            data, report = trial.rewrite(samples=None)
            errors = [trial.errors(run)["y0"] for run in trial.run_file(data, report)]
        self.assertEqual(forms(report), (0, 1))
        self.assertTrue(report["summary"]["fully_quantized"])
        self.assertLess(max(errors), 0.25)

    def test_min_snr_raises_a_fused_lstm_and_its_precision_gives_the_same_file(self):
        with cell_trial(basic_lstm) as trial:
            data, report = trial.rewrite(min_snr=44, validation=trial.samples_path)
            self.assertEqual(forms(report), (0, 1))
            self.assertLess(max(trial.errors(run)["y0"] for run in trial.run_file(data, report)), 10 ** (-44 / 20))
            self.assertEqual(trial.rewrite(precision=report["precision"], validation=trial.samples_path)[0], data)

    def test_a_run_leaves_nothing_for_the_next(self):
        for results in ((0,), (0, 2)):
            with cell_trial(basic_lstm, results) as trial:
                data, _ = trial.rewrite()
                for kernels in (REFERENCE, BUILT_IN, XNNPACK):
                    found = Interpreters.run(data, kernels, {"x0": trial.samples["x0"][[0, 1, 0]]}).outputs["y0"]
                    np.testing.assert_array_equal(found[0], found[2])

    def test_the_file_does_not_grow_with_the_steps(self):
        for cell, options in ((basic_lstm, {}), (delayed_rnn, {}), (basic_lstm, {"activation_bits": 16})):
            sizes = []
            for steps in (STEPS, 1000):
                with cell_trial(cell, steps=steps) as trial:
                    sizes.append(len(trial.rewrite(min_r2="off", **options)[0]))
            self.assertAlmostEqual(*sizes, delta=sizes[0] / 10)


def random_cell(g):
    """Returns a step of random ops on up to three states, and their number."""
    count, outside = g.between(1, 3), g.reals([2, UNITS])
    kinds = [
        lambda a, b, w: tf.tanh(a @ w + b),
        lambda a, b, w: tf.sigmoid(a) * b,
        lambda a, b, w: (a - b) / 2 + w[0],
        lambda a, b, w: tf.concat([a, b], 1)[:, 1 : UNITS + 1],
        lambda a, b, w: tf.where_v2(outside > 0, a, b),
        lambda a, b, w: tf.reshape(tf.transpose(tf.maximum(a, b)), [2, UNITS]),
        lambda a, b, w: tf.tanh(tf.concat([a, b], 1) @ tf.concat([w, w[::-1]], 0)),
    ]
    first = count + 2
    plan = [
        (g.choice(*kinds), size - 1, g.between(0, size - 2), tf.constant(g.weights(UNITS, UNITS)))
        for size in range(first, first + g.between(2, 6))
    ]
    nexts = [-1] + [g.between(0, first + len(plan) - 1) for _ in range(count - 1)]

    def step(x, states):
        values = [outside, *states, x + states[0]]
        for kind, a, b, w in plan:
            values.append(kind(values[a], values[b], w))
        return [values[i] for i in nexts], values

    return step, count


def random_recurrences(g):
    """Two in a row, each of which may run backwards. The outputs are sequences, and single values of any step."""
    rows, outputs = tf.unstack(g.reals([2, g.between(9, 13), UNITS]), axis=1), []
    for _ in range(2):
        step, count = random_cell(g)
        states = [g.choice(tf.zeros([2, UNITS]), g.operand([2, UNITS])) for _ in range(count)]
        steps = []
        for x in rows[:: g.choice(1, -1)]:
            states, values = step(x, states)
            steps.append(values)
        role = g.between(count + 1, len(steps[0]) - 1)
        outputs += [tf.stack([values[role] for values in steps], g.between(0, 2)), steps[g.choice(-1, -1, 3)][role]]
        rows = [values[-1] for values in steps]
    return [output for output in outputs if g.flag()] + [rows[-1]]


class Random(unittest.TestCase):
    def test_rolling_changes_no_value(self):
        whiles = 0
        for seed in range(SEEDS):
            with self.subTest(seed), graphs.make_trial(random_recurrences, seed) as trial:
                trial.check_executor()
                report, errors = trial.check_file(precision="*:float", io="float", min_r2="off")
                self.assertLess(max(errors), 1e-4)
                whiles += forms(report)[1]
                trial.check_file(min_r2="off")
        self.assertGreater(whiles, SEEDS)


class Devices(unittest.TestCase):
    def test_micro_runs_both_forms_in_the_arena_of_the_report(self):
        for results, options, most in (((0,), {}, 0.025), ((0, 2), {}, 0.08), ((0,), {"activation_bits": 16}, 0.015)):
            with self.subTest(results, **options), cell_trial(basic_lstm, results) as trial:
                data, report = trial.rewrite(device="micro", validation=trial.samples_path, min_r2="off", **options)
                micro = runtime.Interpreter.from_bytes(data, arena_size=report["tflite"]["arena_bytes"])
                (source,), (result, *_) = (
                    [{**end, "quantization": (end["scale"], end["zero_point"])} for end in report["tflite"][side]]
                    for side in ("inputs", "outputs")
                )
                found = []
                for x in trial.samples["x0"]:
                    micro.set_input(encode(x, source), 0)
                    micro.invoke()
                    found.append(decode(micro.get_output(0), result))
                self.assertLess(error_of(np.stack(found), trial.want["y0"]), most)

    def test_the_npu_gets_the_fused_lstm_or_the_steps_unrolled(self):
        for results, options, lstms in (((0,), {}, 1), ((0, 2), {}, 0), ((0,), {"precision": "*:w8a16"}, 0)):
            with self.subTest(results, **options), cell_trial(basic_lstm, results) as trial:
                data, report = trial.rewrite(device="ethos-u55", validation=trial.samples_path, min_r2="off", **options)
                self.assertEqual(forms(report), (lstms, 0))
                self.assertEqual(report["tflite"]["cpu_operators"], [])
                self.assertLess(max(trial.errors(run)["y0"] for run in trial.run_file(data, report)), 0.08)


class Keras(Checks):
    def test_stacked_lstms_in_both_directions(self):
        def apply(x):
            x = layers.Bidirectional(layers.LSTM(UNITS, return_sequences=True))(x)
            x = layers.LSTM(UNITS, return_sequences=True, go_backwards=True, unroll=True)(x)
            return layers.TimeDistributed(layers.Dense(2))(x)

        report = self.check(test_keras.make_trial((STEPS, FEATURES), apply), lstms=3, error=0.03)
        self.assertEqual(report["tflite"]["operators"]["FULLY_CONNECTED"], 1)
        self.assertTrue(all(match["snr_db"] > 35 for match in report["matches"]))

    def test_grus_of_both_kinds(self):
        def apply(x):
            return layers.GRU(UNITS, reset_after=False)(layers.GRU(UNITS, return_sequences=True)(x))

        self.check(test_keras.make_trial((STEPS, FEATURES), apply), whiles=2)

    def test_a_masked_lstm(self):
        def apply(x):
            x = layers.Masking()(layers.Lambda(lambda x: keras.ops.where(x[..., :1] > 1, 0.0, x))(x))
            return layers.LSTM(UNITS, return_sequences=True)(x)

        report = self.check(test_keras.make_trial((STEPS, FEATURES), apply), whiles=1)
        self.assertEqual(report["tflite"]["operators"]["FULLY_CONNECTED"], 2)
