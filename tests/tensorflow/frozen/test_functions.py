"""SavedModels made of tf.functions: calls, conds and loops, through observe, convert and weights."""

import numpy as np
import tensorflow as tf

from tests.support.trained import TrainedCase, normal, run_saved_model, take_ranges

WIDTH = 32
X = tf.TensorSpec([None, WIDTH], name="x")
SAMPLES = [{"x": normal(2, WIDTH, seed=seed) + seed % 2 - 0.5} for seed in range(4)]


class Functions(TrainedCase):
    def setUp(self):
        super().setUp()
        self.module = tf.Module()
        self.module.kernels = [tf.Variable(normal(WIDTH, WIDTH, seed=seed) / WIDTH**0.5) for seed in range(3)]

    def dense(self, x, number):
        return tf.tanh(x @ self.module.kernels[number])

    def save(self, forward, *more_inputs):
        function = tf.function(lambda *inputs: {"y": forward(*inputs)}, input_signature=[X, *more_inputs])
        tf.saved_model.save(self.module, str(self.folder / "model"), function)
        return self.folder / "model"

    def check(self, forward, layers):
        folder = self.save(forward)
        converted = self.check_modes(folder, SAMPLES, run_saved_model(folder, SAMPLES))
        self.assertEqual(converted.report["summary"]["layers_quantized"], layers)
        self.assertFalse(converted.ops() & {"VarHandleOp", "StatefulPartitionedCall", "PartitionedCall"})
        return converted

    def test_calls_are_inlined(self):
        pair = tf.function(lambda x: (self.dense(x, 0), self.dense(x, 1)))
        block = tf.function(lambda x: tf.add(*pair(x)))
        self.check_int8(self.check(lambda x: block(block(x)), 4), SAMPLES)

    def test_inputs_of_different_ranges_are_joined(self):
        def forward(x, wide):
            return self.dense(tf.concat([tf.split(x, 2, 1)[0], wide], 1), 0)

        folder = self.save(forward, tf.TensorSpec([None, WIDTH // 2], name="wide"))
        samples = [{"x": sample["x"] / 4, "wide": normal(2, WIDTH // 2)} for sample in SAMPLES]
        self.check_int8(self.check_modes(folder, samples, run_saved_model(folder, samples)), samples, 0.02)

    def test_both_branches_of_a_cond_are_quantized(self):
        self.check(lambda x: tf.cond(tf.reduce_mean(x) > 0, lambda: self.dense(x, 0), lambda: self.dense(x, 1)), 2)

    def test_a_branch_that_no_sample_takes_is_named(self):
        folder = self.save(lambda x: tf.cond(tf.reduce_mean(x) > 9, lambda: self.dense(x, 0), lambda: self.dense(x, 1)))
        ranges = take_ranges(self.rewrite(folder, "observe").run(SAMPLES))
        self.assertRegex(self.refusal(folder, "convert", ranges), 'invalid_ranges: .*/then/.*" is empty: no sample')

    def test_each_case_of_a_switch_is_quantized(self):
        def forward(x):
            index = tf.cast(tf.reduce_mean(x) > 0, tf.int32) * 7 + tf.cast(x[0, 0] > 0, tf.int32)
            return tf.switch_case(index, [lambda n=n: self.dense(x, n) for n in range(3)])

        samples = [
            {"x": np.float32(np.c_[[[first], [first]], normal(2, WIDTH - 1) + rest])}
            for first in (-1, 1)
            for rest in (-1, 1)
        ]
        folder = self.save(forward)
        converted = self.check_modes(folder, samples, run_saved_model(folder, samples))
        self.assertEqual(converted.report["summary"]["layers_quantized"], 3)

    def test_loops_and_conds_inside_each_other(self):
        def inner(y):
            return tf.while_loop(lambda j, _: j < 2, lambda j, z: (j + 1, self.dense(z, 0) + z), (0, y))[1]

        def step(i, y):
            return i + 1, tf.cond(i % 2 == 0, lambda: inner(y), lambda: self.dense(y, 1))

        self.check(lambda x: self.dense(tf.while_loop(lambda i, _: i < 3, step, (0, x))[1], 2), 3)

    def test_a_range_covers_every_turn_of_a_loop(self):
        self.module.kernels[0].assign(2 * np.eye(WIDTH))
        folder = self.save(
            lambda x: tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y @ self.module.kernels[0] * -1), (0, x))[
                1
            ]
        )
        ranges = take_ranges(self.rewrite(folder, "observe").run([{"x": np.ones([1, WIDTH], np.float32)}]))
        self.assertEqual([pair for name, pair in ranges.items() if name.endswith("matmul")], [[-4, 8]])

    def test_a_loop_with_no_layer_may_read_a_variable(self):
        self.module.shift = tf.Variable(normal(WIDTH))
        self.check(lambda x: self.dense(tf.map_fn(lambda row: row + self.module.shift, x), 0), 1)

    def test_a_training_argument_is_fixed_at_false(self):
        def forward(x, training):
            y = self.dense(x, 0)
            return self.dense(tf.cond(training, lambda: tf.nn.dropout(y, 0.5), lambda: y), 1)

        folder = self.save(forward, tf.TensorSpec([], tf.bool, name="training"))
        testing, training = ([{**sample, "training": flag} for sample in SAMPLES] for flag in (False, True))
        converted = self.check_modes(folder, training, run_saved_model(folder, testing))
        self.assertIn("learning_phase", converted.warnings())

    def test_counters_and_assertions_are_dropped(self):
        self.module.calls = tf.Variable(0)

        def forward(x):
            self.module.calls.assign_add(1)
            tf.debugging.assert_less(tf.reduce_max(x), 99.0)
            return self.dense(x, 0)

        converted = self.check(forward, 1)
        self.assertIn("updates_dropped", converted.warnings())
        self.check_int8(converted, SAMPLES)

    def test_a_model_that_reads_its_own_state_is_refused(self):
        self.module.state = tf.Variable(tf.zeros([WIDTH]), name="state")

        def forward(x):
            self.module.state.assign_add(tf.reduce_mean(x, 0))
            return self.dense(x + self.module.state, 0)

        self.assertRegex(self.refusal(self.save(forward), "weights"), 'unsupported_graph: .*variable "state"')

    def test_a_table_works_with_no_init_op(self):
        self.module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [3, 5]), 0)
        folder = self.save(
            lambda x, word: self.dense(x + tf.gather(self.module.kernels[1], self.module.table.lookup(word)), 0),
            tf.TensorSpec([None], tf.string, name="word"),
        )
        samples = [{**sample, "word": ["b", "c"]} for sample in SAMPLES]
        self.check_modes(folder, samples, run_saved_model(folder, samples))

    def test_the_chosen_signature_keeps_its_name_and_keys(self):
        signatures = {
            f"head_{n}": tf.function(
                lambda x, n=n: {"y": self.dense(x, n), "best": tf.argmax(x, 1)}, input_signature=[X]
            )
            for n in range(2)
        }
        tf.saved_model.save(self.module, str(self.folder / "model"), signatures)
        want = run_saved_model(self.folder / "model", SAMPLES, "head_1")
        stored = self.rewrite(self.folder / "model", "weights", signature="head_1")
        got = run_saved_model(stored.unpack(), SAMPLES, "head_1")
        np.testing.assert_equal(*([each["best"] for each in results] for results in (got, want)))
        self.assert_close(*([each["y"] for each in results] for results in (got, want)), 0.02)
        self.assertEqual(stored.report["signature"]["outputs"]["best"]["dtype"], "int64")
