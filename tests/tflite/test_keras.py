"""Keras layers beyond those of tests/tflite/conformance, exported as users do, through mode=tflite."""

import io
import tarfile
import tempfile
import unittest
from pathlib import Path

import keras
import numpy as np
from keras import layers, ops

from tests.tflite.files import RefusedError, Trial

IMAGE, SEQUENCE, VECTOR, VIDEO, TOKENS = (8, 8, 4), (6, 8), (8,), (4, 6, 6, 2), "tokens"


def masked(x):
    return layers.Embedding(20, 8, mask_zero=True, embeddings_initializer="he_normal")(x)


def box_head(x):
    y = layers.Reshape((-1, 7))(layers.Conv2D(14, 3, 2, "same")(x))
    centres, sizes, scores = ops.split(y, [2, 4], -1)
    grid = ops.stack(ops.meshgrid(ops.arange(8.0), ops.arange(4.0)), -1)
    centres, sizes = ops.sigmoid(centres) + ops.reshape(grid, (32, 2)), ops.exp(ops.clip(sizes, -2, 1))
    return [ops.concatenate([centres - sizes / 2, centres + sizes / 2], -1), ops.max(ops.softmax(scores), -1)]


def rotary_embedding(x):
    angles = ops.outer(ops.arange(6.0), 100 ** -(ops.arange(4.0) / 4))
    a, b = ops.split(x, 2, -1)
    return ops.concatenate([a * ops.cos(angles) - b * ops.sin(angles), a * ops.sin(angles) + b * ops.cos(angles)], -1)


def activations(x):
    names = "celu exponential glu hard_shrink hard_sigmoid hard_silu hard_tanh log_sigmoid log_softmax selu silu"
    return [layers.Activation(name)(x) for name in (names + " soft_shrink softplus softsign squareplus").split()]


def augmented(x):
    """The layers that Keras leaves switched on in an export."""
    plain = "RandomFlip RandomPerspective RandomElasticTransform RandomGrayscale RandomErasing RandomGaussianBlur"
    plain += " RandomInvert RandAugment AugMix MixUp CutMix"
    by_factor = "RandomRotation RandomZoom RandomShear RandomContrast RandomBrightness RandomHue RandomSaturation"
    by_factor += " RandomColorDegeneration RandomSharpness Solarization"
    stack = [getattr(layers, name)() for name in plain.split()]
    stack += [getattr(layers, name)(0.1) for name in by_factor.split()]
    stack += [layers.RandomTranslation(0.1, 0.1), layers.RandomPosterization((2, 4))]
    return layers.Conv2D(4, 3)(keras.Sequential([*stack, layers.RandomColorJitter(hue_factor=0.1)])(x))


LAYERS = {
    "augmentation": ((8, 8, 3), augmented),
    "conv_lstm": (VIDEO, lambda x: layers.ConvLSTM2D(3, 3, padding="same")(x)),
    "conv_3d": (VIDEO, lambda x: layers.MaxPooling3D()(layers.Conv3D(4, 3, padding="same", activation="relu")(x))),
    "dilated_conv_3d": (VIDEO, lambda x: layers.Conv3D(4, 2, dilation_rate=2)(x)),
    "grouped_conv_3d": (VIDEO, lambda x: layers.Conv3D(4, 2, groups=2)(x)),
    "transposed_conv_3d": (VIDEO, lambda x: layers.Conv3DTranspose(3, 3, 2, "same")(x)),
    "upsampling_3d": (VIDEO, lambda x: layers.Cropping3D(1)(layers.UpSampling3D()(layers.ZeroPadding3D()(x)))),
    "transposed_conv_1d": (SEQUENCE, lambda x: layers.Conv1DTranspose(3, 3, 2)(layers.UpSampling1D()(x))),
    "separable_conv_1d": (SEQUENCE, lambda x: layers.SeparableConv1D(4, 2, dilation_rate=2)(x)),
    "dilated_transposed_conv": (IMAGE, lambda x: layers.Conv2DTranspose(3, 3, dilation_rate=2)(x)),
    "transposed_conv_with_output_padding": (IMAGE, lambda x: layers.Conv2DTranspose(3, 2, 3)(x)),
    "upsampling": (
        IMAGE,
        lambda x: [layers.UpSampling2D(interpolation=how)(x) for how in ("nearest", "bicubic", "lanczos3", "lanczos5")],
    ),
    "resizing": (
        IMAGE,
        lambda x: [layers.Resizing(5, 3, antialias=True)(x), layers.Resizing(4, 6, crop_to_aspect_ratio=True)(x)],
    ),
    "centre_crop": (IMAGE, lambda x: layers.CenterCrop(4, 6)(x)),
    "box_head": (IMAGE, box_head),
    "additive_attention": (SEQUENCE, lambda x: layers.AdditiveAttention()([x, x], use_causal_mask=True)),
    "grouped_query_attention": (SEQUENCE, lambda x: layers.GroupQueryAttention(4, 4, 2)(x, x)),
    "dot_product_attention": ((6, 2, 4), lambda x: ops.dot_product_attention(x, x, x, is_causal=True)),
    "masked_attention": (TOKENS, lambda x: layers.MultiHeadAttention(2, 4)(y := masked(x), y)),
    "masked_bidirectional_lstm": (
        TOKENS,
        lambda x: layers.Bidirectional(layers.LSTM(4, return_sequences=True))(masked(x)),
    ),
    "masking": (SEQUENCE, lambda x: layers.SimpleRNN(4)(layers.Masking()(x))),
    "rotary_embedding": (SEQUENCE, rotary_embedding),
    "rms_norm": (SEQUENCE, lambda x: [layers.RMSNormalization()(x), layers.LayerNormalization(rms_scaling=True)(x)]),
    "activations": (VECTOR, activations),
    "one_hot": (TOKENS, lambda x: layers.Dense(4)(ops.one_hot(x, 20))),
    "category_encoding": (TOKENS, lambda x: layers.CategoryEncoding(20, "multi_hot")(x)),
    "category_counts": (TOKENS, lambda x: layers.CategoryEncoding(20, "count")(x)),
    "discretization": (VECTOR, lambda x: layers.Discretization([-1.0, 0.0, 1.5])(layers.Dense(8)(x))),
    "matrix_parts": ((5, 5), lambda x: [ops.tril(x), ops.diagonal(x, 0, 1, 2), x + ops.eye(5), ops.trace(x, 0, 1, 2)]),
    "statistics": (SEQUENCE, lambda x: [ops.std(x, 1), ops.logsumexp(x, -1), ops.norm(x, axis=-1), ops.sort(x)]),
    "take_along_axis": (SEQUENCE, lambda x: ops.take_along_axis(x, ops.argmax(x, -1, keepdims=True), -1)),
    "slice_update": (SEQUENCE, lambda x: ops.slice_update(x, [0, 2, 0], layers.Dense(8)(x[:, :1]))),
    "repeat": (VECTOR, lambda x: [layers.RepeatVector(3)(x), ops.repeat(x, 2, -1), ops.diff(x)]),
}


def make_trial(shape, apply):
    keras.utils.set_random_seed(3)
    random = np.random.default_rng(3)
    if shape == TOKENS:
        samples = np.int32(random.integers(1, 20, (16, 1, 6)) * (np.arange(6) < random.integers(2, 7, (16, 1, 1))))
    else:
        samples = np.float32(random.uniform(-2, 2, (16, 1, *shape)))
    x = keras.Input(samples.shape[2:], dtype=samples.dtype.name, name="x")
    model = keras.Model(x, {f"y{i}": y for i, y in enumerate(keras.tree.flatten(apply(x)))})
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=packed, mode="w") as archive:
        model.export(folder, verbose=False)
        archive.add(folder, "model")
    want = {name: np.asarray(y)[:, None] for name, y in model(samples[:, 0], training=False).items()}
    return Trial(packed.getvalue(), {"x": samples}, want)


class Layers(unittest.TestCase):
    def check(self, shape, apply):
        with make_trial(shape, apply) as trial:
            trial.check_executor()
            report, errors = trial.check_file()
        self.assertTrue(report["summary"]["fully_quantized"], report["skipped"])
        self.assertLess(max(errors), 0.1)

    def test_a_range_may_name_an_input_by_its_key(self):
        with make_trial(VECTOR, layers.Dense(2)) as trial:
            ranges = Path(trial.folder.name, "ranges.json")
            ranges.write_text('{"x": [0, 255]}')
            self.assertEqual(trial.rewrite(ranges=ranges, min_r2="off")[1]["tflite"]["inputs"][0]["scale"], 1)
            quantizers = trial.rewrite(mode="convert", ranges=ranges)[1]["quantizers"]
            self.assertEqual([each["range"] for each in quantizers if each["role"] == "input"], [[0, 255]])

    def test_noise_that_is_switched_on_is_removed(self):
        def noisy(x):
            for layer in (layers.GaussianNoise, layers.GaussianDropout, layers.AlphaDropout):
                x = layer(0.5)(x, training=True)
            return x

        with make_trial(VECTOR, noisy) as trial:
            trial.want = {"y0": trial.samples["x"]}
            report, errors = trial.check_file()
        self.assertIn("augmentation_removed", [warning["code"] for warning in report["warnings"]])
        self.assertLess(max(errors), 0.01)

    def test_a_random_layer_that_also_rescales_is_refused_with_a_remedy_that_works(self):
        class Jitter(layers.RandomFlip):
            def call(self, images, training=True):
                return super().call(images, training=training) * 0.5

        model = keras.Sequential([keras.Input(IMAGE), Jitter(name="random_flip"), layers.Conv2D(2, 3)])
        with make_trial(IMAGE, model) as trial:
            self.assertRaisesRegex(RefusedError, "Export the model with training=False", trial.rewrite)
        self.check(IMAGE, keras.Model(model.inputs, model(model.inputs, training=False)))


for name, layer in LAYERS.items():
    setattr(Layers, f"test_{name}", lambda test, layer=layer: test.check(*layer))
