"""quantd.prepare keeps what each kind of Keras model does."""

import os
import subprocess
import sys

import keras
import numpy as np
import quantd
import tensorflow as tf
from keras import layers, ops

from tests.client.training.prepared import Case, decibels, gradients, normal

ROWS, SIGNALS = normal(32, 4), normal(32, 3, 4)
NEVER = 10**9  # a delay that keeps the quantizers off


class Steps(layers.Layer):
    """Runs `forward(x, first, second)` with two dense layers."""

    def __init__(self, forward):
        super().__init__()
        self.forward, self.first, self.second = forward, layers.Dense(4, "tanh"), layers.Dense(4, "relu")

    def build(self, shape):
        self.first.build(shape), self.second.build(shape)

    def compute_output_shape(self, shape):
        return shape

    def call(self, x):
        return self.forward(x, self.first, self.second)


def chain(samples, *stack):
    return keras.Sequential([layers.Input(samples.shape[1:]), *stack])


def check_grouped_convolutions():
    signals = normal(8, 6, 8)
    stack = [
        layers.Conv1D(8, 3, groups=2, activation="relu"),
        layers.Conv1D(8, 1, groups=4),
        layers.BatchNormalization(),
    ]
    model = chain(signals, *stack)
    assert quantd.to_tflite(quantd.calibrate(model, signals))[4:8] == b"TFL3"
    quantized = quantd.prepare(model, signals, quant_delay=NEVER)
    assert 25 < decibels(quantized(signals), model(signals)) < 60
    assert quantd.inspect(quantized)["summary"]["layers_quantized"] == 2
    assert decibels(gradients(quantized, signals), gradients(model, signals)) > 70


@tf.custom_gradient
def rounded(x):
    return tf.round(x), lambda upstream: upstream


@tf.custom_gradient
def spikes(x):
    """Its gradient reads an argument, a result, and a value that the forward pass has no use for."""
    fired, slope = tf.round(tf.sigmoid(x)), tf.math.lgamma(tf.abs(x) + 3)
    return fired, lambda upstream: upstream * (x + fired) / slope


class CustomGradients(Case):
    def model(self, function):
        return chain(ROWS, layers.Dense(8), layers.Lambda(lambda x: function(x), output_shape=(8,)), layers.Dense(2))

    def test_they_are_the_float_models_also_after_saving(self):
        for function in (rounded, spikes):
            with self.subTest(function.__name__):
                model = self.model(function)
                quantized = self.prepare(model, ROWS, quant_delay=NEVER)
                quantized.save(self.folder / "model.keras")
                self.assertEqual(quantd.rewrite(quantized).model[4:8], b"TFL3")
                want = gradients(model, ROWS)
                self.assertTrue(np.any(want[0]))
                for each in (quantized, quantd.load_model(self.folder / "model.keras")):
                    self.assertGreater(decibels(gradients(each, ROWS), want), 80)

    def test_one_on_weights_trains_with_the_quantizers_on(self):
        class Binary(layers.Dense):
            def call(self, x):
                return x @ rounded(self.kernel * 4) + self.bias

        model = chain(ROWS, Binary(4))
        quantized = self.prepare(model, ROWS / 20)
        self.assertGreater(decibels(gradients(quantized, ROWS / 20), gradients(model, ROWS / 20)), 20)

    def test_one_inside_a_function_is_refused_unless_it_is_that_of_silu(self):
        self.assertRaisesRegex(ValueError, "inside a loop", self.prepare, self.model(tf.function(rounded)))
        model = self.model(tf.function(tf.nn.silu))
        quantized = self.prepare(model, quant_delay=NEVER)
        self.assertGreater(decibels(gradients(quantized, ROWS), gradients(model, ROWS)), 80)


class ControlFlow(Case):
    def check(self, samples, *stack):
        """With its quantizers off, the model has the float model's gradients; with them, nearly its results."""
        model = chain(samples, *stack)
        quantized = self.prepare(model, np.concatenate([samples, -samples]), quant_delay=NEVER)
        self.assertNotIn("in_function", [each["reason"] for each in quantized.report["skipped"]])
        self.assertTrue(18 < decibels(quantized(samples), model(samples)) < 60)
        for batch in (samples, -samples):
            self.assertGreater(decibels(gradients(quantized, batch), gradients(model, batch)), 80)

    def test_recurrent_layers_with_a_mask_and_dropout(self):
        masked = SIGNALS * np.float32([1, 1, 0])[:, None]
        self.check(masked, layers.Masking(), layers.LSTM(3, return_sequences=True, dropout=0.2), layers.SimpleRNN(2))

    def test_a_cond(self):
        self.check(ROWS, Steps(lambda x, f, g: ops.cond(x[0, 0] > 0, lambda: f(x), lambda: g(f(x)))))

    def test_a_switch_inside_loops(self):
        def forward(x, first, second):
            def inner(i, y):
                return tf.switch_case(tf.cast(i, "int32"), [lambda: first(y), lambda: second(y), lambda: y * 2])

            return ops.fori_loop(0, 2, lambda _, y: ops.fori_loop(0, 3, inner, y), x)

        self.check(ROWS, Steps(forward))

    def test_a_loop_with_no_layer_in_it(self):
        self.check(ROWS, Steps(lambda x, f, g: g(ops.fori_loop(0, 3, lambda _, y: y * 0.8 + 0.1, f(x)))))


class Models(Case):
    def test_frozen_layers_regularizers_and_constraints(self):
        frozen = [layers.Dense(4, trainable=False, name="fixed"), layers.BatchNormalization(trainable=False)]
        rules = dict(kernel_regularizer="l2", activity_regularizer="l1", bias_constraint="non_neg")
        model = chain(
            ROWS, layers.Normalization(mean=[1, 2, 3, 4], variance=[1] * 4), *frozen, layers.Dense(2, **rules)
        )
        quantized = self.prepare(model, ROWS, quant_delay=NEVER)
        for each in (model, quantized):
            each.compile("sgd", "mse")
        want, got = (
            each.fit(ROWS, -np.ones((32, 2)), epochs=3, verbose=0).history["loss"] for each in (model, quantized)
        )
        np.testing.assert_allclose(got, want, rtol=1e-4)
        for part in ("trainable_weights", "non_trainable_weights"):
            for original, copy in zip(getattr(model, part), getattr(quantized, part)):
                np.testing.assert_allclose(copy.numpy(), original.numpy(), atol=1e-5)

    def test_named_inputs_and_outputs(self):
        inputs = {"speed": layers.Input((4,), name="speed"), "word": layers.Input((), dtype="int32", name="word")}
        hidden = layers.Dense(4)(inputs["speed"]) + layers.Embedding(9, 4)(inputs["word"])
        model = keras.Model(
            inputs, [layers.Dense(1, name="size")(hidden), layers.Dense(3, "softmax", name="kind")(hidden)]
        )
        samples = {"word": np.arange(32) % 9, "speed": ROWS * 5}
        quantized = self.prepare(model, samples)
        self.assertGreater(decibels(quantized(samples), model(samples)), 30)
        quantized.compile("adam", {"kind": "sparse_categorical_crossentropy", "size": "mse"})
        history = quantized.fit(samples, {"kind": np.zeros(32), "size": ROWS[:, 0]}, epochs=3, verbose=0).history
        self.assertLess(history["kind_loss"][-1], history["kind_loss"][0])

    def test_a_subclassed_model_with_a_loss_of_its_own(self):
        class Pair(keras.Model):
            def __init__(self):
                super().__init__()
                self.shared = layers.Dense(3, "silu")

            def call(self, pair):
                left, right = map(self.shared, pair)
                self.add_loss(ops.mean(ops.square(left - right)))
                return left + right

        model, samples = Pair(), [ROWS, 3 * ROWS[::-1]]
        model(samples)
        quantized = self.prepare(model, samples, quant_delay=NEVER)
        self.assertEqual(self.warned, "")
        self.assertGreater(decibels(quantized(samples), model(samples)), 30)
        self.assertGreater(decibels(gradients(quantized, samples), gradients(model, samples)), 80)

    def test_a_sequential_takes_other_batches_than_its_first(self):
        model = keras.Sequential([layers.Dense(3)])
        model(ROWS[:1])
        self.assertGreater(decibels(self.prepare(model, ROWS)(ROWS), model(ROWS)), 35)

    def test_the_loss_leaves_out_masked_steps(self):
        tokens = np.int32([[1, 2, 0, 0], [3, 0, 0, 0]])
        model = keras.Sequential(
            [layers.Input((4,), dtype="int32"), layers.Embedding(4, 3, mask_zero=True), layers.Dense(1)]
        )
        quantized = self.prepare(model, tokens)
        quantized.compile("sgd", "mse")
        self.assertLess(quantized.evaluate(tokens, 100.0 * (tokens == 0)[..., None], verbose=0), 1)

    def test_mixed_precision_is_quantized_and_stays_mixed_in_the_float_model(self):
        model = chain(ROWS, layers.Dense(4, "relu", dtype="mixed_float16"), layers.Dense(2))
        self.assertEqual(self.prepare(model, ROWS, strict=True).report["summary"]["layers_quantized"], 2)
        self.assertEqual(model.layers[0].compute_dtype, "float16")

    def test_a_variance_that_rounds_to_zero_does_not_blow_up_a_layer_norm(self):
        rows = ROWS * np.float32([[0.05]] + [[1]] * 31)
        model = chain(rows, layers.LayerNormalization(epsilon=1e-9))
        self.assertGreater(decibels(self.prepare(model, rows)(rows)[1:], model(rows)[1:]), 15)

    def test_a_training_step_of_its_own_is_refused_and_the_advice_works(self):
        class OwnStep(keras.Sequential):
            def train_step(self, data):
                return super().train_step(data)

        model, x = OwnStep([layers.Input((4,)), layers.Dense(4)]), layers.Input((4,))
        self.assertRaisesRegex(ValueError, "its own train_step", self.prepare, model)
        self.assertGreater(decibels(self.prepare(keras.Model(x, model(x)), ROWS)(ROWS), model(ROWS)), 30)

    def test_grouped_convolutions_work_without_onednn(self):
        script = f"from {__name__} import check_grouped_convolutions as check; check()"
        env = {**os.environ, "TF_ENABLE_ONEDNN_OPTS": "0"}
        done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_warns_of_a_model_that_quantizers_ruin(self):
        self.prepare(
            chain(ROWS, layers.Rescaling(1, 1e4), layers.Rescaling(1, -1e4 + 20), layers.Rescaling(1, -20)), ROWS
        )
        self.assertIn("larger than the output itself", self.warned)


class Agreement(Case):
    def check(self, samples, *stack, agrees):
        """Training on larger values than the samples must bring every range of inference along."""
        model = chain(samples, *stack)
        quantized = self.prepare(model, samples / 100)
        self.assertEqual("other arithmetic in training" not in self.warned, agrees, self.warned)
        quantized(samples, training=True)
        self.assertGreater(decibels(quantized(samples), model(samples, training=False)), 20)

    def test_a_gru_with_dropout(self):
        self.check(SIGNALS, layers.GRU(3, dropout=0.1, recurrent_dropout=0.1), agrees=True)

    def test_augmentation_before_the_first_layer(self):
        stack = [layers.RandomFlip(), layers.RandomRotation(0.1), layers.Rescaling(0.5), layers.Conv2D(2, 1)]
        self.check(normal(32, 6, 6, 2), *stack, agrees=True)

    def test_noise_before_a_batch_norm(self):
        self.check(ROWS, layers.Dense(4), layers.GaussianNoise(0.1), layers.BatchNormalization(), agrees=False)

    def test_ops_that_take_the_names_of_others_in_training(self):
        class Doubling(layers.Layer):
            def call(self, x, training=False):
                return (x * 0.01 * 100 if training else x) * 2

        self.check(ROWS, layers.Dense(4), Doubling(), agrees=False)
