"""Models whose plain files fail, go wrong or are far too large on a microcontroller."""

import numpy as np
from builders import CASES, case, normal, token_ids, trained, uniform
from keras import layers as L
from keras import ops


def small(name, shape, compute, dtype="float32", draw=None, **demands):
    def build():
        source = L.Input(shape, dtype=dtype)
        return trained(source, compute(source)), [draw() if draw else normal(*shape)]

    CASES[name] = build, demands


small("relu6_beside_its_input", (16,), lambda x: L.ReLU(6)(x) + x)
small(
    "transposed_relu_then_join",
    (8, 8, 8),
    lambda x: L.Concatenate()([L.Conv2DTranspose(4, 2, 2, activation="relu")(L.MaxPooling2D()(x)), x]),
)
small("transpose_of_five_axes", (2, 3, 2, 3, 2), lambda x: L.Permute((2, 1, 5, 4, 3))(x))
small("two_groups", (8, 8, 8), lambda x: L.Conv2D(8, 3, groups=2)(x), npu=True)
small("dilated_odd_depthwise", (8, 8, 5), lambda x: L.DepthwiseConv2D(3, dilation_rate=2, padding="same")(x), npu=True)
small("join_of_twelve", (8,), lambda x: L.Concatenate()([L.Dense(2)(x) for _ in range(12)]), npu=True)
small("plain_embedding", (4,), lambda x: L.Embedding(20, 8)(x), "int32", lambda: token_ids(4, 20))
small("gelu_and_unit_clip", (16,), lambda x: ops.clip(L.Dense(8)(ops.gelu(x)), -1, 1))
small(
    "camera_bytes",
    (8, 8, 1),
    lambda x: L.Conv2D(4, 3)(L.Rescaling(1 / 255)(x)),
    "uint8",
    lambda: np.uint8(uniform(8, 8, 1, high=255)),
)
small("doubled_image", (8, 8, 8), lambda x: L.Conv2D(4, 3)(L.UpSampling2D()(x)), npu=True)
small("layer_norm_between_layers", (6, 16), lambda x: L.Dense(4)(L.LayerNormalization()(L.Dense(16)(x))), npu=True)
small("global_maximum", (8, 8, 8), lambda x: L.Dense(3)(L.GlobalMaxPooling2D()(L.Conv2D(8, 3)(x))), npu=True)


@case(npu=True, db=35, most_bytes=32_000, most_arena=16_000)
def lstm_keyword_spotter():
    """Unrolled, it takes 435 KB of flash and 351 KB of RAM."""
    frames = L.Input((49, 10))
    return trained(frames, L.Dense(12)(L.LSTM(64)(frames))), [normal(49, 10)]


@case(db=30, most_bytes=60_000, most_arena=32_000)
def gru_keyword_spotter():
    """Unrolled, it takes 407 KB of flash and 328 KB of RAM."""
    frames = L.Input((49, 10))
    return trained(frames, L.Dense(12)(L.GRU(64)(frames))), [normal(49, 10)]
