"""Models that invite a wrong file with a good report."""

import numpy as np
import tensorflow as tf
from builders import COUNT, Apply, block, case, classify, normal, pictures, sounds, trained, uniform
from keras import layers as L
from keras import ops


@case(wide=True, db=28)
def group_norm_after_bypass():
    """A residual block followed by a group norm and a convolution."""
    image = L.Input((8, 8, 16))
    x = L.GroupNormalization(4)(image + L.Conv2D(16, 3, padding="same")(image))
    return trained(image, L.Conv2D(4, 1)(x)), [normal(8, 8, 16)]


@case(db=24)
def diffusion_block():
    """A denoiser's block with sinusoidal features of the step, group norm and swish."""
    image, step = L.Input((4, 4, 4), name="image"), L.Input((1,), name="step")
    angles = step * np.float32(np.geomspace(1, 30, 4))
    shift = L.Dense(8)(ops.concatenate([ops.sin(angles), ops.cos(angles)], -1))
    x = L.Conv2D(8, 3, padding="same")(image) + shift[:, None, None]
    return trained([image, step], L.Conv2D(4, 1)(ops.silu(L.GroupNormalization(2)(x)))), [normal(4, 4, 4), uniform(1)]


def warp(image, flow):
    size = image.shape[1]
    grid = np.float32(np.stack(np.mgrid[:size, :size], -1))
    places = tf.clip_by_value(grid + flow, 0, size - 1.001)
    low = tf.floor(places)
    part, low = places - low, tf.cast(low, tf.int32)

    def corner(down, right):
        return tf.gather_nd(image, low + [down, right], batch_dims=1)

    top, bottom = (corner(down, 0) * (1 - part[..., 1:]) + corner(down, 1) * part[..., 1:] for down in (0, 1))
    return top * (1 - part[..., :1]) + bottom * part[..., :1]


@case(floats=True, db=35)
def flow_warp():
    """Bilinear grid sampling of an image by a predicted flow."""
    image = L.Input((8, 8, 3), batch_size=1)
    return trained(image, Apply(warp)(image, L.Conv2D(2, 3, padding="same")(block(image)))), [pictures()]


@case(floats=True, db=40)
def tone_curve_lookup():
    """A tone curve of eight knots, read at each pixel's value with linear interpolation."""
    knots = np.float32(np.linspace(0, 1, 9) ** 0.5)

    def curve(x):
        low = tf.floor(x * 7)
        index, part = tf.cast(low, tf.int32), x * 7 - low
        return tf.gather(knots, index) * (1 - part) + tf.gather(knots, index + 1) * part

    image = L.Input((6, 6, 3))
    return trained(image, Apply(curve)(L.Conv2D(3, 1, activation="sigmoid")(image))), [normal(6, 6, 3)]


@case(floats=True, db=27)
def rounded_level_embedding():
    """A reading rounded to a whole level, which picks an embedding."""
    reading = L.Input((4,))
    level = Apply(lambda x: tf.cast(tf.round(x * 7), tf.int32))(reading)
    return trained(reading, classify(L.Embedding(8, 4)(level))), [
        np.float32(np.random.randint(0, 8, (COUNT, 4)) + uniform(4, low=0, high=0.3)) / 7
    ]


@case(floats=True, db=25)
def generator_with_batch_statistics():
    """A generator whose batch norm is called with training=True, to go by its own image's statistics."""
    image = L.Input((8, 8, 3))
    x = L.LeakyReLU(0.2)(L.BatchNormalization()(L.Conv2D(8, 4, 2, "same", use_bias=False)(image), training=True))
    return trained(image, L.Conv2DTranspose(3, 4, 2, "same", activation="tanh")(x)), [uniform(8, 8, 3, low=-1)]


@case(trains=True)
def grouped_convolution_with_bias():
    """A convolution in two groups with a bias and a ReLU, to be trained with quantizers."""
    image = L.Input((6, 6, 8))
    return trained(image, L.Conv2D(4, 1)(L.Conv2D(8, 3, groups=2, activation="relu")(image))), [normal(6, 6, 8)]


@case(floats=True, db=15)
def stft_spectrogram_layer():
    """Keras' STFTSpectrogram layer, which is made of convolutions, in its default log mode."""
    wave = L.Input((256, 1))
    x = L.STFTSpectrogram(frame_length=64, frame_step=32, fft_length=64, window=None)(wave)
    return trained(wave, classify(L.Conv1D(4, 3, activation="relu")(x))), [sounds()[..., None]]
