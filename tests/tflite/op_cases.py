"""A small graph for each TensorFlow op that quantd runs. A case draws its shapes and attributes from its Builder."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from tensorflow.compiler.tf2xla.python import xla

from tests.conformance.judge.runtime import first_control_flow
from tests.tflite.graphs import RUNS, Twin

raw = tf.raw_ops
CASES = {}


@dataclass
class Case:
    build: object
    seeds: int = 2  # how many graphs are drawn
    error: float = 0.05  # the most that an int8 file may have, in parts of the signal; None tries only float
    floats: bool = False  # whether the file may keep float tensors
    float_error: float = 1e-4  # the same for a file that is kept in float
    tolerance: float = 1e-4  # of the float executor


def case(build=None, name=None, **demands):
    if build is None:
        return partial(case, name=name, **demands)
    CASES[name or build.__name__] = Case(build, **demands)
    return build


def each(names, **demands):
    """One case for each op. The builder gets the op as its second argument."""

    def register(build):
        for name in names.split():
            op = getattr(raw, name)
            case(lambda g, op=op: build(g, op), f"{build.__name__}_{name}", **demands)
        return build

    return register


# Elementwise ops


@each("Neg Square Tanh Sigmoid Abs Exp Expm1 Sin Cos Atan", seeds=1)
def unary(g, op):
    return op(x=g.reals())


@each("Erf Erfc", seeds=1, float_error=2e-3)
def without_float_kernel(g, op):
    return op(x=g.reals())


@each("Sqrt Rsqrt Log Log1p Reciprocal Inv Tan", seeds=1)
def positive(g, op):
    return op(x=g.reals(low=0.3, high=1.3))


def steps(g, op):
    return op(x=g.reals([6, 40], -8, 8)), op(x=tf.cast(g.integers([40]), tf.float32) / 2)


each("Sign", seeds=1, error=0.2)(steps)
each("Floor Ceil Round Rint", seeds=1, error=0.005, floats=True)(steps)


@each("Relu Relu6 Elu Selu Softplus Softsign", seeds=1)
def activation(g, op):
    return op(features=g.reals(low=-5, high=8))


@case(seeds=4)
def leaky_relu(g):
    return tf.nn.leaky_relu(g.reals(), g.choice(0.01, 0.2, 1.5, -0.5))


@case(seeds=4)
def prelu(g):
    x = g.reals(g.shape(2, 5))
    return tf.nn.relu(x) - g.weights(*g.narrower(x.shape[1:-1]), x.shape[-1]) * tf.nn.relu(-x)


@case(seeds=1)
def written_out_activations(g):
    x = g.reals([4, 80], -6, 6)
    return (
        x * tf.nn.relu6(x + 3) / 6,
        tf2.nn.gelu(x),
        tf2.nn.gelu(x, approximate=True),
        x * tf.sigmoid(x),
        x * tf.tanh(tf.nn.softplus(x)),
        tf.clip_by_value(x, -1, 1),
        tf.maximum(x, 0.1 * x),
    )


@case(seeds=1, error=0.2)
def functions_that_resemble_activations(g):
    """Each differs from a known activation only at one value, or in a short stretch."""
    x, n = g.reals([4, 200], -8, 8), tf.cast(g.integers([4, 50], 0, 7), tf.float32)
    return (
        tf.where(tf.abs(x - 5) < 0.3, tf.zeros_like(x), tf.nn.relu(x)),
        tf.minimum(tf.nn.relu(x), 5.9),
        tf.where(tf.equal(n, 0), tf.ones_like(n), n),
        tf.where(tf.equal(n, 7), tf.zeros_like(n), n),
    )


@case(seeds=1, error=None)
def epsilons_clips_and_narrow_bands(g):
    """Each is within a hair of a known activation, and the samples lie where it is not."""
    tiny, large = g.reals([50], -1e-9, 1e-9), g.reals([50], 9, 12)
    near = g.feed(np.float32(g.random.choice([0, 2.5, 2.50001, 6], [RUNS, 50])))
    return (
        tf.clip_by_value(tf.tanh(large), -0.9999999, 0.9999999) - 1,
        tf.log(tf.maximum(tf.sigmoid(-4 * large), 1e-7)),
        tf.log(tf.sigmoid(-4 * large) + 1e-7),
        tf.maximum(tiny, 1e-12) + tf.minimum(tiny, 0) * 1e-9,
        tf.nn.relu(tiny + 1e-10),
        tf.minimum(tf.nn.relu(large * 1e7), 1e8),
        tf.where(tf.abs(near * 2 - 5) < 1e-6, 0 * near, tf.nn.relu(near)),
        tf.where(near < 6, tf.nn.relu(near), tf.where(near > 6, near, -near)),
    )


@case(seeds=1, error=None)
def small_results(g):
    tiny, x = g.reals([50], -1e-7, 1e-7), g.reals([50], -30, -18)
    folded = tf.nn.softplus(-20.0), tf.expm1(1e-7), tf.log1p(1e-9), tf.erfc(5.0)
    return tf.log1p(tiny), tf.expm1(tiny), tf.nn.softplus(x), [x * each for each in folded]


@case(seeds=1, error=0.1, float_error=0.01)
def tail_of_erfc(g):
    return tf.log(tf.erfc(g.reals([50], 3, 8)))


@case(seeds=1, error=None)
def quotients_that_decide(g):
    """41 * (1 / 41) is less than 1."""
    a = g.feed(np.float32(g.random.integers(1, 9, [RUNS, 4, 41]) * 41))
    b = g.feed(np.float32(g.random.choice([41, 82], [RUNS, 4, 41])))
    ones, whole = tf.minimum(a, 1), np.float32(g.random.integers(-2, 3, [41, 8]))
    clipped = tf.minimum(tf.abs(tf.matmul(a, g.weights(41, 8))), 41)
    quotients = (
        *(a / b, a / 41, tf.div_no_nan(a, b - 41), a * 0.1 * 10, (a / 410 + 0.7) + 0.3, clipped / 41),
        *(tf.matmul(a, whole) / 41, tf.reduce_sum(a / 41, 1), tf.reduce_mean(ones * a[:, :1] / 41, 1)),
    )
    decisions = tf.floor, tf.ceil, lambda x: tf.round(x + 0.5), lambda x: tf.cast(x, tf.int32), lambda x: x >= 1
    rivals = tf.stack([a / b, a / 41 / (b / 41)], -1)
    return [decide(x) for x in quotients for decide in decisions], tf.argmax(rivals, -1), a / 82 // 0.1, a % 0.1


@case(seeds=1, error=None)
def epsilons_of_norms(g):
    """The lengths of the samples span the epsilons."""
    x = g.feed(np.float32(g.random.normal(size=[RUNS, 2, 12]) * np.geomspace(1e-11, 1, RUNS)[:, None, None]))
    squares = tf.reduce_sum(x * x, -1, keepdims=True)
    return (
        [tf.math.l2_normalize(x * (i + 1), -1, each) for i, each in enumerate((1e-20, 1e-12, 1e-8))],
        [norm(x * (i + 4)) for i, norm in enumerate(OTHER_NORMS)],
        x * tf.rsqrt(squares + 1e-12),
    )


OTHER_NORMS = (
    lambda x: x / tf.norm(x, axis=-1, keepdims=True),
    lambda x: x / tf.maximum(tf.norm(x, axis=-1, keepdims=True), 1e-12),
    lambda x: x * tf.minimum(tf.rsqrt(tf.reduce_sum(x * x, -1, keepdims=True)), 1e7),
    lambda x: x / (tf.norm(x, axis=-1, keepdims=True) + 1e-8),
    lambda x: x / tf.minimum(tf.norm(x, axis=-1, keepdims=True), 1e-3),
)


@case(seeds=1)
def bounds_far_above_tiny_values(g):
    x = g.reals([4, 6], -1e-9, 2e-9)
    a, b = tf.matmul(x, g.weights(6, 3)), tf.matmul(x, g.weights(6, 3))
    return tf.nn.relu6(x), tf.nn.relu6(a), tf.clip_by_value(x, -1, 1), tf.clip_by_value(b, -1, 1)


@case(seeds=1)
def sum_far_below_its_range(g):
    x, y = g.reals([4, 32], -3, 0), g.reals([4, 32], -3, 0)
    return tf.nn.relu(x + y)


@case(seeds=1)
def tiny_epsilon(g):
    return tf.rsqrt(tf.cast(g.integers([4, 50], 0, 3), tf.float32) + 1e-12)


@case(seeds=1, error=0.01)
def function_of_large_integers(g):
    return tf.log1p(tf.cast(g.integers([4, 50], 0, 300), tf.float32))


def pair(g, low=-2.0, high=3.0):
    shape = g.shape()
    sides = g.reals(g.choice(shape, g.narrower(shape)), low, high), g.operand(g.narrower(shape), low, high)
    return dict(zip(g.choice("xy", "yx"), sides))


@each("Add AddV2 Sub Mul Maximum Minimum SquaredDifference", seeds=4)
def binary(g, op):
    return op(**pair(g))


@each("RealDiv Div DivNoNan")
def division(g, op):
    return op(**pair(g, 0.5, 2))


@each("Pow FloorDiv FloorMod", floats=True, error=0.3)
def without_int8_kernel(g, op):
    return op(**pair(g, 0.5, 3))


@each("Less LessEqual Greater GreaterEqual")
def comparison(g, op):
    return op(**pair(g))


@each("Equal NotEqual")
def equality(g, op):
    return op(x=tf.nn.relu(g.reals(low=-20)), y=0.0)


@case(seeds=1)
def division_by_zero(g):
    return raw.DivNoNan(x=g.reals([3, 4]), y=np.float32([0, 1, -2, 0]))


@each("IsNan IsInf IsFinite", seeds=1)
def classification(g, op):
    x = g.reals()
    return op(x=x), tf.where(op(x=x), -x, x)


@each("Add Sub Mul FloorDiv FloorMod Div Maximum Minimum Less GreaterEqual Equal", seeds=3, error=0)
def integer_binary(g, op):
    shape, dtype = g.shape(), g.choice(np.int32, np.int64, np.int16)
    return op(x=g.integers(shape, -50, 50, dtype), y=g.integers(g.narrower(shape), *g.choice((1, 9), (-9, -1)), dtype))


@each("Neg Abs Sign Square", error=0)
def integer_unary(g, op):
    return op(x=g.integers(dtype=g.choice(np.int32, np.int64)))


@case(seeds=1, error=0)
def integer_activations(g):
    return tf.nn.relu(g.integers()), tf.nn.relu6(g.integers()), tf.pow(g.integers(), 3)


@case(seeds=1, error=0)
def integers_past_int32(g):
    times = g.integers([3, 4], -(10**12), 10**12, np.int64)
    a, b = (g.integers([3, 4], 0, 2**32 - 1, np.uint32) for _ in range(2))
    return tf.nn.relu(times), times % 86_400_000, tf.maximum(a, b), a < b, a + b


@case(seeds=1)
def hashes(g):
    """Before they wrap around, their products have more bits than a double holds."""
    ids = g.integers([3, 4], 10**9, 2 * 10**9), tf.constant([2 * 10**9 - 1, 1999999997])
    return [tf.gather(g.weights(97, 4), each * 1103515245 % 97) for each in ids]


@case(seeds=1, error=0)
def int64_that_fits_int32(g):
    n = g.integers([3, 4], -999, 999, np.int64)
    return n // 7, tf.pow(n, 3), tf.argmax(n, 1)


@case(seeds=1)
def wide_unsigned_integers(g):
    """The runtime only casts and reshapes these types."""
    ends = []
    for dtype in (np.uint16, np.uint32):
        x = g.integers([3, 4], 0, np.iinfo(dtype).max, dtype)
        ends += [tf.transpose(x), x[1:, ::2], tf.gather(x, [2, 0]), tf.broadcast_to(x, [2, 3, 4])]
    return ends, tf.cast(g.integers([3, 4], 0, 99, np.uint32), tf.float32)


@case(seeds=4, error=0)
def logic(g):
    shape = g.shape()
    a, b = g.truths(shape), g.truths(g.narrower(shape))
    return tf.logical_and(a, b), tf.logical_or(a, b), tf.logical_not(a), tf.equal(a, b), tf.not_equal(a, b)


@case(seeds=4)
def select(g):
    shape = g.shape()
    rows = raw.Select(condition=g.truths(g.choice(shape, shape[:1])), x=g.reals(shape), y=g.operand(shape))
    return rows, raw.SelectV2(condition=g.truths(g.narrower(shape)), t=g.operand(g.narrower(shape)), e=g.reals(shape))


@case
def clip_and_sums(g):
    x = g.reals(g.shape(3, 5))
    bias = g.weights(x.shape[-1])
    return (
        raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=2.0),
        tf.add_n([x, g.reals(x.shape), g.operand(x.shape)]),
        tf.nn.bias_add(x, bias),
        raw.BiasAddV1(value=x, bias=bias),
        raw.BiasAdd(value=x, bias=g.weights(x.shape[1]), data_format="NCHW"),
    )


@case(seeds=1, floats=True)
def casts_to_float(g):
    kinds = [(0, 255, np.uint8), (-128, 127, np.int8), (-900, 900, np.int16), (0, 60000, np.uint16), (0, 1, bool)]
    kinds += [(-50, 50, np.int32), (0, 3000, np.int64), (0, 10**6, np.int32)]
    return [tf.cast(g.integers([3, 5], *kind), tf.float32) * 0.5 for kind in kinds]


@case(seeds=1, error=0, floats=True)
def casts_to_integers(g):
    x, n = g.reals([3, 9], -100, 100), g.integers([3, 9], -300, 300)
    ends = [tf.cast(x, dtype) for dtype in (tf.int32, tf.int64, tf.int16)] + [tf.cast(g.reals([9], 0, 255), tf.uint8)]
    return ends + [tf.cast(n, dtype) for dtype in (tf.int64, tf.uint8, tf.int8, tf.int16, tf.bool)]


@case(seeds=1)
def cast_to_bool(g):
    return tf.cast(tf.nn.relu(g.reals([4, 30])), tf.bool)


@case(tolerance=0.02, float_error=0.02)
def half_precision(g):
    dtype = g.choice(tf.float16, tf.bfloat16)
    y = tf.matmul(tf.cast(g.reals([3, 8]), dtype), tf.cast(g.weights(8, 5), dtype))
    return tf.cast(tf.tanh(y), tf.float32), g.reals([3, 4], dtype=np.float16) * np.float16(1.5)


@case(seeds=1)
def double_precision(g):
    return tf.matmul(g.reals([3, 8], dtype=np.float64), np.float64(g.weights(8, 5)))


@case(seeds=1)
def sign_bit(g):
    bits = tf.bitwise.bitwise_and(tf.bitcast(g.reals([4, 30]), tf.int32), np.int32(-(2**31)))
    return tf.less(bits, 0)


# Images


def padding(g, may_be_explicit=True):
    kind = g.choice("SAME", "VALID", *["EXPLICIT"] * may_be_explicit)
    return {"padding": kind, **({"explicit_paddings": [0, 0, *g.sizes(4, 0, 1), 0, 0]} if kind == "EXPLICIT" else {})}


def sliding(g, sides=2, same_strides=False):
    """Strides or dilations, as TensorFlow's kernels take only one of them."""
    steps, ones = [1, *(g.sizes(1, 1, 2) * sides if same_strides else g.sizes(sides, 1, 2)), 1], [1] * (sides + 2)
    return dict(zip(("strides", "dilations"), g.choice((steps, ones), (ones, steps))))


def channels_first(items):
    return [items[0], items[-1], *items[1:-1]]


def in_either_format(g, op, x, **attrs):
    """`op` takes the image and the attributes."""
    reference, rank = op(x, **attrs), len(x.shape)
    if g.flag():
        return reference
    moved = {name: channels_first(value) if isinstance(value, list) else value for name, value in attrs.items()}
    if "explicit_paddings" in attrs:
        moved["explicit_paddings"] = [0, 0, *attrs["explicit_paddings"][:-2]]
    order = channels_first(list(range(rank)))
    sent = op(tf.transpose(x, order), data_format="NCHW" if rank == 4 else "NCDHW", **moved)
    return Twin(sent, tf.transpose(reference, order))


@case(seeds=8)
def conv(g):
    groups, inputs = g.choice(1, 1, 2, 3), g.between(1, 4)
    kernel = g.weights(*g.sizes(2, 1, 3), inputs, groups * g.between(1, 3))

    def op(x, **attrs):
        return raw.Conv2D(input=x, filter=kernel, **attrs)

    return in_either_format(g, op, g.image(groups * inputs), **sliding(g), **padding(g))


@case(seeds=6)
def depthwise_conv(g):
    x = g.image()
    kernel = g.weights(*g.sizes(2, 1, 3), x.shape[3], g.between(1, 3))

    def op(x, **attrs):
        return raw.DepthwiseConv2dNative(input=x, filter=kernel, **attrs)

    return in_either_format(g, op, x, strides=sliding(g, same_strides=True)["strides"], **padding(g))


@case(seeds=1)
def windows_that_skip_an_edge(g):
    x = g.reals([1, 6, 8, 3])
    return (
        tf.nn.conv2d(x, g.weights(3, 1, 3, 4), 2, "SAME"),
        tf.nn.depthwise_conv2d(x, g.weights(1, 3, 3, 1), [1, 2, 2, 1], "SAME"),
        tf.nn.max_pool2d(x, [3, 1], 2, "SAME"),
    )


@case(seeds=4)
def conv_by_space_to_batch(g):
    x, rates, kind = g.image(3), g.sizes(2, 1, 2), g.choice("SAME", "VALID")
    return (
        tf.nn.atrous_conv2d(x, g.weights(3, 2, 3, 4), 2, kind),
        tf.nn.depthwise_conv2d(x, g.weights(2, 3, 3, 2), [1] * 4, kind, dilations=rates),
        tf.nn.convolution(x[:, 0], g.weights(2, 3, 4), kind, dilation_rate=[3]),
    )


@case(seeds=4)
def layer_with_all_that_folds(g):
    x = tf.pad(g.image(3), [[0, 0], g.sizes(2, 0, 1), g.sizes(2, 0, 1), [0, 0]]) * 0.5
    y = tf.nn.conv2d(x, g.weights(3, 3, 3, 4), g.between(1, 2), "VALID") + g.weights(4)
    return g.choice(tf.nn.relu, tf.nn.relu6, lambda y: tf.clip_by_value(y, -1, 1))(y * g.weights(4) - g.weights(4))


def dilated(kernel, dilations):
    """The same layer with no dilation, which TensorFlow runs on any CPU."""
    spread = np.zeros([*(np.subtract(kernel.shape[:-2], 1) * dilations[1:-1] + 1), *kernel.shape[-2:]], np.float32)
    spread[tuple(slice(None, None, step) for step in dilations[1:-1])] = kernel
    return spread


def transposed(g, sides, forward, backward):
    shape = [g.between(1, 2), *g.sizes(sides, 5, 7), g.between(1, 4)]
    attrs, kernel = {**sliding(g, sides), **padding(g, sides == 2)}, g.weights(*g.sizes(sides, 1, 3), shape[-1], 3)
    x = g.reals(forward(input=tf.zeros(shape), filter=kernel, **attrs).shape)

    def op(x, **attrs):
        sizes = channels_first(shape) if "data_format" in attrs else shape
        weights = kernel if "data_format" in attrs else dilated(kernel, attrs.pop("dilations"))
        return backward(input_sizes=sizes, filter=weights, out_backprop=x, **attrs)

    return in_either_format(g, op, x, **attrs)


@case(seeds=12)
def transposed_conv(g):
    return transposed(g, 2, raw.Conv2D, raw.Conv2DBackpropInput)


@case(seeds=1)
def transposed_conv_with_gaps(g):
    x = g.reals([1, 3, 4, 2])
    return [tf.nn.conv2d_transpose(x, g.weights(*size, 3, 2), [1, 9, 12, 3], 3) for size in ((1, 1), (2, 4), (3, 2))]


@case(seeds=6)
def transposed_conv_3d(g):
    return transposed(g, 3, raw.Conv3D, raw.Conv3DBackpropInputV2)


@case(seeds=4)
def conv_3d(g):
    x = g.image(sides=3)
    kernel = g.weights(*g.sizes(3, 1, 3), x.shape[4], g.between(1, 4))

    def op(x, **attrs):
        weights = kernel if "data_format" in attrs else dilated(kernel, attrs.pop("dilations"))
        return raw.Conv3D(input=x, filter=weights, **attrs)

    return in_either_format(g, op, x, **sliding(g, 3), **padding(g, False))


@case(seeds=3)
def patches(g):
    attrs = sliding(g)
    return tf.image.extract_patches(
        g.image(), [1, *g.sizes(2, 1, 3), 1], attrs["strides"], attrs["dilations"], g.choice("SAME", "VALID")
    )


def pool(g, op, sides, may_be_explicit=False):
    window = {"ksize": [1, *g.sizes(sides, 2, 4), 1], "strides": [1, *g.sizes(sides, 1, 3), 1]}
    return in_either_format(g, op, g.image(sides=sides), **window, **padding(g, may_be_explicit))


@case(seeds=6)
def max_pool(g):
    return pool(g, lambda x, **attrs: raw.MaxPool(input=x, **attrs), 2, True)


@case(seeds=4)
def average_pool(g):
    return pool(g, lambda x, **attrs: raw.AvgPool(value=x, **attrs), 2)


@each("MaxPool3D AvgPool3D")
def pool_3d(g, op):
    return pool(g, lambda x, **attrs: op(input=x, **attrs), 3)


@case(seeds=1)
def pool_of_everything_or_of_channels(g):
    x = g.image(6)
    whole = tf.nn.avg_pool2d(x, list(x.shape[1:3]), 1, "VALID")
    return whole, raw.MaxPool(input=x, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID")


@each("ResizeBilinear ResizeNearestNeighbor ResizeBicubic", seeds=8)
def resize(g, op):
    x = g.image()
    size = g.choice(g.sizes(2, 1, 20), [2 * x.shape[1], 2 * x.shape[2]], [8 * x.shape[1], 8 * x.shape[2]])
    return op(images=x, size=size, **g.choice({}, {"align_corners": True}, {"half_pixel_centers": True}))


@case(seeds=3)
def resize_by_area(g):
    return raw.ResizeArea(images=g.image(), size=g.sizes(2, 2, 12), align_corners=g.flag())


@case
def resize_with_kernels(g):
    x, size, antialias = g.image(), g.sizes(2, 2, 12), g.flag()
    place = {"scale": g.random.uniform(0.4, 2, 2), "translation": g.random.uniform(-1, 0.4, 2), "antialias": antialias}
    kinds = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic"
    return [raw.ScaleAndTranslate(images=x, size=size, kernel_type=kind, **place) for kind in kinds.split()]


@case(seeds=1)
def resize_of_bytes(g):
    x = g.integers([1, 5, 6, 3], 0, 255, np.uint8)
    return tf2.image.resize(x, [8, 9]), tf2.image.resize(x, [8, 9], "nearest")


@case(seeds=6)
def blocks(g):
    sides = g.between(1, 3)
    x, block = g.image(sides=sides), g.sizes(sides, 1, 3)
    pads = [[1, -(size + 1) % b] for size, b in zip(x.shape[1:], block)]
    spread = g.reals([int(np.prod(block)), *g.sizes(sides + 1, 3, 4)])
    return tf.space_to_batch_nd(x, block, pads), tf.batch_to_space_nd(spread, block, [g.sizes(2, 0, 1)] * sides)


@each("DepthToSpace SpaceToDepth", seeds=3)
def depth_and_space(g, op):
    b = g.between(2, 3)
    x = g.reals([g.between(1, 2), b * 2, b * 3, b * b * g.between(1, 2)])
    return in_either_format(g, lambda x, **attrs: op(input=x, **attrs), x, block_size=b)


# Matrices


@case(seeds=6)
def matmul(g):
    (rows, inner, columns), a, b = g.sizes(3, 1, 9), g.flag(), g.flag()
    shapes = [rows, inner][:: -1 if a else 1], [inner, columns][:: -1 if b else 1]
    makers = g.choice((g.reals, g.operand), (g.operand, g.reals))
    return tf.matmul(*(make(shape) for make, shape in zip(makers, shapes)), a, b)


@each("BatchMatMul BatchMatMulV2 BatchMatMulV3", seeds=5)
def batch(g, op):
    (rows, inner, columns), a, b, batch = g.sizes(3, 1, 6), g.flag(), g.flag(), g.sizes(g.between(1, 4), 1, 3)
    batches = [batch if op is raw.BatchMatMul else g.narrower(batch) for _ in range(2)]
    make_x, make_y = g.choice((g.reals, g.operand), (g.operand, g.reals))
    x = make_x(batches[0] + [rows, inner][:: -1 if a else 1])
    y = make_y(batches[1] + [inner, columns][:: -1 if b else 1])
    return op(x=x, y=y, adj_x=a, adj_y=b, **({"Tout": tf.float32} if op is raw.BatchMatMulV3 else {}))


@case(seeds=1)
def long_products(g):
    """Their sums pass what a float holds exactly."""
    x = g.reals([2, 3000], 0, 1)
    return tf.matmul(x, np.abs(g.weights(3000, 3))), tf.matmul(x, g.reals([3000, 2], 0, 1))


def einsum(g, equation):
    sizes = {label: g.sizes(1, 2, 4) for label in "abcdef"} | {".": g.sizes(g.between(0, 2), 1, 3)}
    terms = equation.replace("...", ".").split("->")[0].split(",")
    shapes = [[size for label in term for size in sizes[label]] for term in terms]
    return raw.Einsum(inputs=[g.reals(shapes[0]), *map(g.operand, shapes[1:])], equation=equation)


for text in [
    "ab,bc->ac",
    "ab,cb->ca",
    "abc,cde->abde",
    "abcd,cde->abe",
    "aecd,abcd->acbe",
    "acbe,aecd->abcd",
    "...a,ab->...b",
    "a,b->ab",
    "a,a->",
    "ab,ab->a",
    "ab,ab->ab",
    "...ab,...bc->...ac",
    "a...b,b->a...",
    "abc,cd->d",
    "abc->cab",
    "abc->b",
    "...a->...",
    "ab,c->ac",
]:
    case(partial(einsum, equation=text), f"einsum_{text}")


@case
def tensordot(g):
    x = g.feed(np.float32(g.random.normal(size=[RUNS, 1, 3, 4, 5])), [None, 3, 4, 5])
    return tf.tensordot(x, g.weights(5, 3, 6), tf.constant([[3, 1], [0, 1]]))


# Reductions


@each("Sum Mean Max Min", seeds=6)
def reduction(g, op):
    x = g.reals(low=-1)
    return op(input=x, axis=g.axes(len(x.shape)), keep_dims=g.flag())


@case(seeds=3)
def mean_of_images(g):
    return tf.reduce_mean(g.reals([g.between(1, 2), *g.sizes(2, 2, 20), g.between(1, 20)]), [1, 2], g.flag())


@case(floats=True)
def product(g):
    x = g.reals(low=0.7, high=1.3)
    return tf.reduce_prod(x, g.axis(len(x.shape)), g.flag())


@each("Sum Mean Max Min Prod", error=0)
def integer_reduction(g, op):
    x = g.integers(dtype=g.choice(np.int32, np.int64))
    return op(input=x, axis=g.choice(g.axes(len(x.shape))[:1], g.axes(len(x.shape))[: 1 if op is raw.Prod else 6]))


@each("Any All", error=0)
def truth_reduction(g, op):
    x = g.truths()
    return op(input=x, axis=g.axes(len(x.shape))[:2], keep_dims=g.flag())


@each("ArgMax ArgMin", seeds=4, error=0.15)
def arg(g, op):
    x = g.choice(g.reals, g.reals, g.integers)(g.shape(2))
    return op(input=x, dimension=g.axis(len(x.shape)), output_type=g.choice(tf.int32, tf.int64))


@case(seeds=1, error=0)
def arg_max_as_int16(g):
    return tf.argmax(g.integers([3, 9]), 1, output_type=tf.int16)


@case(seeds=6)
def cumsum(g):
    x = g.choice(g.reals, g.reals, g.integers)()
    return tf.cumsum(x, g.axis(len(x.shape)), g.flag(), g.flag())


@case(seeds=1, error=None)
def exclusive_cumsum_before_a_large_value(g):
    return [tf.cumsum(tf.pad(g.reals([size]), [[0, 1]], constant_values=1e9), exclusive=True) for size in (9, 1100)]


@case(seeds=4, error=0.15)
def top_k(g):
    return list(tf.math.top_k(g.choice(g.reals, g.reals, g.integers)([*g.shape(0, 4), 7]), g.between(1, 7)))


@case(seeds=1, error=0.15)
def top_k_with_one_result_read(g):
    def top(x=None):
        return tf.math.top_k(g.reals([3, 7]) if x is None else x, 3)

    folded, narrow = top(g.weights(3, 7)), top(g.integers([3, 7], dtype=np.int16))
    return top().values * 2, top().indices + 1, top().values + folded.values, folded.indices, narrow.indices


@each("Softmax LogSoftmax", seeds=4)
def rows(g, op):
    return op(logits=g.reals([*g.shape(1, 4), g.between(2, 12)]))


@case(seeds=4)
def l2_normalize(g):
    x = g.reals([*g.shape(1, 4), 12])
    return tf.math.l2_normalize(x, -1), tf.math.l2_normalize(x, [0, -1])


@case(seeds=1, floats=True)
def l2_normalize_under_its_epsilon(g):
    """The int8 kernel has no epsilon, and would give these vectors the length 1."""
    return tf.math.l2_normalize(g.reals([4, 12], -1e-8, 1e-8), -1)


@each("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def batch_norm(g, op):
    stored = {name: np.abs(g.weights(4)) + 0.5 for name in ("scale", "offset", "mean", "variance")}
    return in_either_format(g, lambda x, **attrs: op(x=x, is_training=False, **stored, **attrs)[0], g.image(4))


@case(error=0.1)
def norms_of_the_data(g):
    x = g.image(8)
    mean, variance = tf.nn.moments(x, g.choice([3], [1, 2]), keepdims=True)
    as_batch = tf.nn.fused_batch_norm(x, tf.ones(8), tf.zeros(8), is_training=True)[0]
    return as_batch, tf.nn.batch_normalization(x, mean, variance, g.weights(8), g.weights(8), 1e-3)


@case
def first_batch_norm(g):
    tf.import_graph_def(tf.GraphDef(versions={"producer": 8}))  # Later versions refuse the op.
    stored = {name: np.abs(g.weights(4)) + 0.5 for name in ("m", "v", "beta", "gamma")}
    return raw.BatchNormWithGlobalNormalization(
        t=g.image(4), variance_epsilon=0.01, scale_after_normalization=g.flag(), **stored
    )


@case
def local_response_norm(g):
    return tf.nn.lrn(g.image(8), g.between(1, 4), 1.5, 0.1, g.choice(0.5, 0.75))


# Moving elements


def anything(g, shape=None):
    """Mostly real numbers."""
    dtype = g.choice(None, None, None, None, np.int32, np.int64, np.uint8, bool)
    return g.integers(shape, 0, 1 if dtype is bool else 99, dtype) if dtype else g.reals(shape)


@case(seeds=4)
def reshapes(g):
    x = anything(g)
    wider = tf.expand_dims(x, axis := g.axis(len(x.shape) + 1))
    return tf.reshape(x, [-1, x.shape[0]]), wider, tf.squeeze(wider, [axis]), tf.squeeze(x)


@case(seeds=6)
def transpose(g):
    x = anything(g, g.shape(2, 6))
    return tf.transpose(x, g.random.permutation(len(x.shape)))


@case(seeds=1)
def six_axes_that_do_not_merge(g):
    x = g.reals([2, 3, 2, 3, 2, 3])
    return (
        tf.transpose(x),
        tf.reverse(x, list(range(6))),
        tf.pad(x, [[1, 0]] * 6, constant_values=1.0),
        tf.stack([x, -x], 3),
        tf.reduce_mean(x, [0, 2, 4]),
        tf.matmul(x[:, :1, :, :1], x[:1, :, :1], transpose_b=True),
    )


@case(seeds=6)
def repeats(g):
    shape = g.shape()
    x = anything(g, g.narrower(shape))
    return tf.broadcast_to(x, shape), tf.tile(x, np.int32(g.sizes(len(x.shape), 1, 2))), tf.fill(shape, anything(g, []))


@case
def constants_of_a_shape(g):
    x = g.reals()
    return x + raw.OnesLike(x=x), tf.concat([x, raw.ZerosLike(x=x)], 0), raw.ZerosLike(x=x)


@case(seeds=1)
def constant_outputs(g):
    return tf.matmul(g.reals([2, 4]), g.weights(4, 3)), tf.constant(g.weights(5, 4)), tf.range(1, 7)


@case(seeds=10)
def pad(g):
    x = anything(g)
    pads = [g.sizes(2, 0, 2) for _ in x.shape]
    return tf.pad(x, pads), raw.PadV2(input=x, paddings=pads, constant_values=tf.ones([], x.dtype))


@case(seeds=6)
def mirror_pad(g):
    x, mode = g.choice(g.reals, g.reals, g.integers)(g.shape(1, 5)), g.choice("REFLECT", "SYMMETRIC")
    return tf.pad(x, [g.sizes(2, 0, size - (mode == "REFLECT")) for size in x.shape], mode)


@case(seeds=6)
def joins(g):
    x = anything(g)
    axis, other = g.between(0, len(x.shape) - 1), g.operand(x.shape, 0, 9) if x.dtype.is_floating else x
    joined = tf.concat([x, other, x], axis - len(x.shape) * g.flag())
    return joined, raw.Concat(concat_dim=axis, values=[other, x]), tf.stack([x, other], g.axis(len(x.shape) + 1))


@case(seeds=6)
def slices(g):
    x = anything(g)
    starts = [g.between(0, size - 1) for size in x.shape]
    return tf.slice(x, starts, [g.choice(-1, g.between(1, size - start)) for size, start in zip(x.shape, starts)])


def strided(g, x):
    """With every mask. Draws again while the result is empty."""

    def bound(size):
        return g.choice(None, g.between(-size - 1, size + 1))

    items = [
        g.between(-size, size - 1)
        if g.between(0, 3) == 0
        else slice(bound(size), bound(size), g.choice(1, 1, 2, -1, -2))
        for size in x.shape
    ]
    first, end = sorted(g.sizes(2, 0, len(items)))
    items = g.choice(items, items[: end or 1], [*items[:first], ..., *items[end:]])
    if g.flag():
        items.insert(g.between(0, len(items)), None)
    return x[tuple(items)] if np.empty(x.shape)[tuple(items)].size else strided(g, x)


@case(seeds=12)
def strided_slice(g):
    x = anything(g)
    return [strided(g, x) for _ in range(4)]


@case(seeds=8)
def update_slice(g):
    """Some starts are out of range, and are moved so that the update fits."""
    x = anything(g)
    shape = [g.between(1, size) for size in x.shape]
    update = g.operand(shape, -4, 1) if x.dtype.is_floating else g.integers(shape, 0, 1, x.dtype.as_numpy_dtype)
    starts = g.integers([len(shape)], -1, 4, g.choice(np.int32, np.int64))
    return [xla.dynamic_update_slice(x, update, at) for at in (starts, np.int32(g.sizes(len(shape), 0, 2)))]


@case(seeds=1)
def update_of_a_constant_or_of_all_or_nothing(g):
    x, starts = g.reals([3, 4]), g.integers([2], 0, 2)
    pairs = (tf.zeros([5, 6]), x), (x, g.reals([3, 4])), (x, tf.zeros([0, 4]))
    return [xla.dynamic_update_slice(whole, update, starts) for whole, update in pairs]


@case(seeds=1)
def empty_parts(g):
    x = g.reals([3, 4])
    return tf.concat([x[:, 2:2], x, x[:, 3:1]], 1), x + tf.reduce_sum(x[:0], 0)


@case(seeds=4)
def reverse_and_roll(g):
    x = g.reals()
    axes = g.axes(len(x.shape))
    return tf.reverse(x, axes), tf.roll(x, g.sizes(len(axes), -5, 5), axes)


@case()
def roll_by_an_input(g):
    return tf.roll(g.reals([3, 5, 2]), g.integers([2]), [1, 0])


@case(seeds=3)
def splits(g):
    shape = g.shape(1, 5)
    shape[axis := g.axis(len(shape))] = 4
    x = anything(g, shape)
    return tf.split(x, 2, axis), tf.split(x, [1, -1, 1], axis), tf.unstack(x, axis=axis)


@case(seeds=10)
def gather(g):
    shape = g.shape(1, 4)
    table, axis = g.choice(partial(anything, g), g.operand)(shape), g.between(0, len(shape) - 1)
    batch, dtype = g.between(0, axis), g.choice(np.int32, np.int64)
    indices = g.integers(shape[:batch] + g.shape(0, 2), 0, shape[axis] - 1, dtype)
    return (
        tf.gather(table, indices, axis=axis, batch_dims=batch),
        raw.Gather(params=table, indices=g.integers([3], 0, shape[0] - 1)),
        tf.gather(g.reals(shape), g.choice(0, [0, shape[axis] - 1]), axis=axis),
    )


@case(seeds=6)
def gather_nd(g):
    table = g.choice(partial(anything, g), g.operand)(g.sizes(3, 3, 4))
    return tf.gather_nd(table, g.integers([*g.shape(0, 2), g.between(1, 3)], 0, 2, g.choice(np.int32, np.int64)))


@case(seeds=1)
def lookups_in_a_variable(g):
    table = tf.Variable(g.weights(9, 4), use_resource=True)
    size = tf.cast(raw.VariableShape(input=table.handle)[0], tf.float32)
    return table.sparse_read(g.integers([2, 3], 0, 8)) * size, table.gather_nd(g.integers([5, 2], 0, 3))


# Shapes and indices


def with_open_batch(g, shape):
    return g.feed(np.float32(g.random.uniform(-2, 3, [RUNS, 1, *shape])), [None, *shape])


@case
def shape_arithmetic(g):
    x = with_open_batch(g, g.sizes(3, 2, 4))
    shape, _ = raw.ShapeN(input=[x, x])
    order = tf.math.invert_permutation(tf.roll(tf.range(raw.Rank(input=x)), shape[0], 0))
    wide = tf.broadcast_dynamic_shape(tf.shape(x), [2, 1, 1, 1])
    ramp = raw.LinSpace(start=-1.0, stop=2.0, num=shape[3]) + tf.range(0.5, tf.cast(shape[3], tf.float32))
    half = tf.reshape(x, [raw.Size(input=x) // shape[1], -1])[: (shape[2] - 7) % 3 + 1]
    return tf.transpose(x, order), tf.broadcast_to(x, wide), x * ramp, half


@case(seeds=6)
def one_hot(g):
    indices = g.integers(g.shape(0, 4), -1, 5, g.choice(np.int32, np.int64))
    values = g.choice((1.0, 0.0), (0.9, -0.1), (1, 0), (True, False))
    return tf.one_hot(indices, 5, *values, axis=g.between(-1, len(indices.shape)))


@case(seeds=1)
def one_hot_of_bytes(g):
    return tf.one_hot(g.integers([6], 0, 255, np.uint8), 300)


@case(seeds=3)
def band(g):
    return tf.linalg.band_part(g.reals([*g.shape(0, 2), *g.sizes(2, 3, 5)]), g.between(-1, 2), g.between(-1, 2))


@case(seeds=3)
def diagonals(g):
    batch = g.shape(0, 2)
    x = g.reals([*batch, *g.sizes(2, 3, 5)])
    return (
        tf.linalg.diag_part(x, k=g.between(-2, 2)),
        tf.linalg.diag(g.reals([*batch, 4]), padding_value=0.5),
        tf.linalg.set_diag(x, g.reals([*batch, min(x.shape[-2:])])),
    )


@case(seeds=3)
def counts(g):
    indices, size = g.integers([*g.shape(0, 1), 9], 0, 6), {"minlength": 5, "maxlength": 5, "axis": -1}
    return (
        tf2.math.bincount(indices, **size),
        tf2.math.bincount(indices, dtype=tf.float32, binary_output=True, **size),
        tf2.math.bincount(indices, g.reals(indices.shape), **size),
    )


@case(error=0, floats=True)
def buckets(g):
    return raw.Bucketize(input=g.reals([4, 20]), boundaries=[-1.0, 0.0, 0.5])


# Spectra


def both_parts(z):
    return tf.math.real(z), tf.math.imag(z)


@case(seeds=3)
def transform_of_reals(g):
    x = g.reals([*g.sizes(g.between(0, 2)), 12])
    return both_parts(tf.signal.rfft(x, [g.choice(7, 12, 16)]))


@case(seeds=3, error=0.08)
def long_transforms(g):
    """These take two stages."""
    size, length = g.choice((400, 512), (640, 1024), (750, 750), (525, 525))
    spectrum = tf.signal.rfft(g.reals([2, size]), [length])
    return *both_parts(spectrum), tf.signal.irfft(spectrum, [length])[:, :size]


@each("FFT IFFT")
def complex_transform(g, op):
    shape = [2, g.choice(6, 9, 300)]
    return both_parts(op(input=tf.complex(g.reals(shape), g.reals(shape))))


@case(error=0.08)
def transforms_of_planes(g):
    lengths = g.choice([6, 8], [7, 5])
    z = tf.complex(g.reals([2, 4, 5]), g.reals([2, 4, 5]))
    spectrum = tf.signal.rfft2d(g.reals([2, 6, 8]), lengths)
    return (
        *both_parts(tf.signal.fft2d(z)),
        *both_parts(tf.signal.ifft2d(z)),
        *both_parts(spectrum),
        tf.signal.irfft2d(spectrum, lengths),
    )


@case(seeds=1, error=0.08)
def cosine_transforms(g):
    x = g.reals([3, 20])
    return tf.signal.mfccs_from_log_mel_spectrograms(x)[:, :13], tf.signal.idct(x, norm="ortho")


@case(seeds=1, error=0.08)
def complex_arithmetic(g):
    size, phase = (tf.cast(g.reals([3, 4], 1, 2), tf.complex64) for _ in range(2))
    z = size * tf.exp(1j * phase)
    listed = np.complex64(g.weights(4) + 1j * g.weights(4))
    repeated = tf.constant([1 + 1j, 2 - 1j], tf.complex64, [4])
    return [part for y in (z * listed, z / repeated, z / size, tf.exp(z)) for part in both_parts(y)]


@case(error=0.15)
def short_time_spectrum(g):
    spectrum = tf.signal.stft(g.reals([2, 100]), 20, g.choice(10, 7), 32)
    return tf.abs(tf.transpose(spectrum, [0, 2, 1])[:, 1:])


@case(seeds=1, error=0.1)
def masked_spectrum(g):
    spectrum = tf.signal.stft(g.reals([1, 64]), 16, 8)
    mask = tf.cast(g.reals(spectrum.shape.as_list(), 0, 1), tf.complex64)
    return tf.signal.inverse_stft(spectrum * mask - tf.math.conj(spectrum), 16, 8)


@case(seeds=3, error=0.15)
def spectrogram(g):
    x = g.reals([100, g.between(1, 2)])
    size, stride = g.choice((16, 8), (20, 7), (12, 30), (100, 5))
    return raw.AudioSpectrogram(input=x, window_size=size, stride=stride, magnitude_squared=g.flag())


@case(seeds=3, error=0.1)
def cepstrum(g):
    return raw.Mfcc(
        spectrogram=g.reals([1, 3, g.choice(129, 257)], 0.1, 4),
        sample_rate=g.choice(8000, 16000),
        lower_frequency_limit=g.choice(20, 125),
        filterbank_channel_count=g.choice(12, 20),
        dct_coefficient_count=g.choice(5, 12),
    )


# Angles


@each("Asin Acos Atanh", seeds=1)
def within_one(g, op):
    return op(x=g.reals([5, 8], -0.95, 0.95))


@each("Sinh Cosh Asinh", seeds=1)
def hyperbolic(g, op):
    return op(x=g.reals())


@case(seeds=1)
def area_cosine(g):
    return tf.acosh(g.reals(low=1.0))


@case(seeds=1, error=0.2)
def angles_of_points(g):
    """A point that is rounded onto the negative x axis is a whole turn off."""
    return tf.atan2(g.reals([6, 1], 0.1), g.reals([20])), tf.math.angle(
        tf.complex(g.reals([40]), g.reals([40], -3, -0.1))
    )


@case(seeds=1, error=0.1)
def angles_on_the_axes(g):
    return tf.atan2(*(tf.cast(g.integers([40], -1, 1), tf.float32) for _ in range(2)))


# Products, powers and bytes


@case(seeds=3)
def products_of_reals(g):
    x = g.reals([3, g.choice(4, 5, 7), 2], 0.6, 1.4)
    return tf.reduce_prod(x, g.choice([1], [0, 2], [1, 2]), keepdims=g.flag())


@case(seeds=3)
def powers_by_channel(g):
    exponents = np.float32(g.random.uniform(0.3, 2, g.choice([6], [4, 1], [4, 6])))
    whole, mixed = tf.pow(g.reals([9, 3], -2, 2), [1.0, 2.0, 3.0]), tf.pow(g.reals([9, 3], 0, 2), [0.0, 1.5, 2.0])
    return tf.pow(g.reals([2, 4, 6], 0), exponents), whole, mixed


@case(seeds=1)
def categories_that_were_cast_to_floats(g):
    columns = tf.cast(g.integers([5, 3], 0, 3), tf.float32)
    return tf.one_hot(tf.cast(tf.reshape(columns[:, 1:], [-1]), tf.int64), 4)


@case(seeds=1)
def factors_for_very_many_channels(g):
    """As a depthwise convolution in float, this would never return."""
    return g.reals([1, 5000]) * np.float32(g.random.uniform(0.5, 2, 5000))


# Slices at an offset


@case(seeds=3)
def slices_at_offsets(g):
    x, at = g.reals([3, 12, 4]), g.integers([2], 0, 2, g.choice(np.int32, np.int64))
    i, j = at[0], at[1]
    begin = tf.stack([tf.zeros_like(i), i, j])
    return (
        x[:, i : i + 4],
        x[j, i * 3 : (i + 1) * 3 : 2, 1:],
        x[..., i + 5 : i : -2, -1 - j],
        x[:, i - 6 : i - 3],
        tf.slice(x, begin, tf.constant([-1, 5, 2], at.dtype)),
    )


@case()
def slice_between_lists(g):
    at = g.integers([2], 0, 2, g.choice(np.int32, np.int64))
    return tf.strided_slice(g.reals([12, 4]), at, at + [3, 2])


@case(seeds=1)
def clamped_slice(g):
    x, at = g.reals([6, 3]), g.integers([2], -2, 7)
    start = tf.clip_by_value(at, 0, [4, 0])
    return Twin(xla.dynamic_slice(x, at, [2, 3]), tf.slice(x, start, [2, 3]))


@case(seeds=4)
def reversed_sequences(g):
    shape = g.sizes(3)
    batch, steps = map(int, g.random.permutation(3)[:2])
    shape[steps] = 5
    return tf.reverse_sequence(g.reals(shape), g.integers([shape[batch]], 0, 5, np.int64), steps, batch)


@case(seeds=1)
def assignments_to_slices(g):
    x, at = g.reals([4, 5, 3]), g.integers([1], 0, 3)

    def assign(value, begin, end, strides, **masks):
        return raw.TensorStridedSliceUpdate(input=x, begin=begin, end=end, strides=strides, value=value, **masks)

    return (
        assign(g.reals([2, 3, 3]), [1, 2], [3, 0], [1, 1], end_mask=2),
        assign(g.reals([4, 5, 2]), [0, 0], [0, 0], [1, -2], ellipsis_mask=1, begin_mask=2, end_mask=2),
        assign(g.reals([3]), [0, -1], [0, 0], [1, 1], new_axis_mask=1, shrink_axis_mask=2),
        assign(g.reals([5, 3]), at, at + 1, [1], shrink_axis_mask=1),
    )


# Scatters and segments


def places(g, count, high):
    """An input, and constants with repeats, without them, and in a row."""
    constants = g.random.integers(0, high + 1, [count, 2]), [[2, 0], [0, 3], [1, 1]], [[1, 1], [1, 2], [1, 3]]
    return g.integers([count, 2], 0, high), *(np.int32(each) for each in constants)


@case(seeds=1)
def scatter_into_zeros(g):
    return [tf.scatter_nd(at, g.reals([at.shape[0], 2]), [4, 5, 2]) for at in places(g, 12, 3)]


@each("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin", seeds=1)
def scatter(g, op):
    x = g.reals([4, 5, 2])
    return [op(tensor=x, indices=at, updates=g.reals([at.shape[0], 2])) for at in places(g, 12, 3)]


def segments(g, op):
    """No segment is empty, and some rows are dropped."""
    ids = g.feed(np.int32([g.random.permutation([0, 0, 0, 1, 2, 2, 3, -1]).reshape(2, 4) for _ in range(RUNS)]))
    return [op(data=x, segment_ids=ids, num_segments=4) for x in (g.reals([2, 4, 3]), g.integers([2, 4]))]


each("UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin", seeds=1)(segments)
each("UnsortedSegmentProd", seeds=1, floats=True)(segments)


@case(seeds=1)
def mean_of_segments(g):
    return tf.math.unsorted_segment_mean(g.reals([9, 3]), g.integers([9], 0, 5, np.int64), 6)


@each("SegmentSum SegmentMean SegmentMax SegmentMin", seeds=1)
def sorted_segments(g, op):
    return op(data=g.reals([6, 3]), segment_ids=[0, 0, 2, 3, 3, 3])


@each("SparseSegmentSum SparseSegmentMean", seeds=1)
def bags(g, op):
    return op(data=g.weights(9, 4), indices=g.integers([5], 0, 8), segment_ids=[0, 0, 1, 1, 1])


@each("SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments", seeds=1)
def counted_bags(g, op):
    ids = g.feed(np.sort(g.random.integers(0, 4, [RUNS, 5])).astype(np.int32))
    return op(data=g.weights(9, 4), indices=g.integers([5], 0, 8), segment_ids=ids, num_segments=4)


# Tables


def look_up(g, keys, values, table, fill):
    """Half of what is looked up is a key, and the rest lies next to one or far from all."""
    asked = g.random.choice(keys, [RUNS, 3, 8]) + g.random.choice([0, 0, 0, 1, -1, 10**9], [RUNS, 3, 8])
    handle = table(key_dtype=keys.dtype, value_dtype=values.dtype, shared_name=f"table{len(g.samples)}")
    x = g.feed(asked.astype(keys.dtype))
    with tf.control_dependencies([fill(table_handle=handle, keys=keys, values=values)]):
        return raw.LookupTableFindV2(table_handle=handle, keys=x, default_value=values.dtype.type(-1))


@case(seeds=1)
def tables(g):
    def keys(count, spread, dtype):
        return ((g.random.permutation(2 * count)[:count] - count // 2) * spread).astype(dtype)

    return [
        look_up(g, keys(20, 3, np.int64), np.arange(20), raw.HashTableV2, raw.InitializeTableV2),
        look_up(g, keys(37, 1000, np.int32), g.weights(37), raw.HashTableV2, raw.LookupTableImportV2),
        look_up(g, keys(64, 10**12, np.int64), np.arange(64), raw.MutableHashTableV2, raw.LookupTableImportV2),
        look_up(g, np.int64([5]), np.int64([7]), raw.HashTableV2, raw.InitializeTableV2),
    ]


# Boxes. Their corners and scores are whole numbers, so that quantizing them changes no choice. Many scores are equal.


def whole(g, shape, high):
    return tf.cast(g.integers(shape, 0, high), tf.float32)


@each("NonMaxSuppressionV4 NonMaxSuppressionV5", seeds=4, floats=True)
def suppression(g, op):
    return op(
        boxes=whole(g, [14, 4], 4),
        scores=whole(g, [14], 5),
        max_output_size=g.choice(5, 20),
        iou_threshold=g.choice(0.0, 0.25, 0.5, 1.0),
        score_threshold=g.choice(-np.inf, 2.0),
        pad_to_max_output_size=True,
        **({"soft_nms_sigma": 0.0} if op is raw.NonMaxSuppressionV5 else {}),
    )


@case(seeds=6, floats=True)
def padded_suppression(g):
    """Some boxes are upside down, and some have no positive coordinate."""
    batch = g.choice([], [2])
    return tf2.image.non_max_suppression_padded(
        whole(g, [*batch, 14, 4], 4) - 1,
        whole(g, [*batch, 14], 5),
        g.choice(7, 20),
        g.choice(0.25, 0.5),
        g.choice(-np.inf, 1.5),
        pad_to_max_output_size=True,
        sorted_input=g.flag(),
        canonicalized_coordinates=g.flag(),
        tile_size=8,
    )


@case(seeds=4, floats=True)
def suppression_of_classes(g):
    """TensorFlow puts equal scores in no fixed order here, so all differ."""
    batch = g.between(1, 2)
    scores = g.feed(np.int32([g.random.permutation(batch * 30).reshape(batch, 10, 3) for _ in range(RUNS)]))
    return tf.image.combined_non_max_suppression(
        whole(g, [batch, 10, g.choice(1, 3), 4], 4),
        tf.cast(scores, tf.float32),
        max_output_size_per_class=g.choice(2, 12),
        max_total_size=g.choice(5, 40),
        iou_threshold=0.25,
        score_threshold=g.choice(-np.inf, 20.0),
        pad_per_class=g.flag(),
        clip_boxes=g.flag(),
    )[:]


def crop(g, boxes):
    size, method = g.choice([3, 4], [1, 2], [5, 5]), g.choice("bilinear", "bilinear", "nearest")
    return tf.image.crop_and_resize(g.reals([2, 7, 6, 3]), boxes, [1, 0, 1], size, method, g.choice(0, 1.5))


@case(seeds=4)
def fixed_crops(g):
    return crop(g, [[0, 0, 1, 1], [0.7, 0.2, 0.1, 0.9], [-0.2, 0.4, 0.8, 1.3]])


@case(floats=True)
def crops_of_given_boxes(g):
    return crop(g, g.reals([3, 4], -0.1, 1.1))


# Quantizers


@case(seeds=3, error=0.1, float_error=0.1)
def fake_quantizers(g):
    attrs = {"num_bits": g.choice(6, 8, 8, 16), "narrow_range": g.flag()}
    x = tf.fake_quant_with_min_max_args(g.reals([4, 6]), -1.7, 2.6, **attrs)
    kernel = g.weights(6, 5)
    kernel = tf.fake_quant_with_min_max_vars_per_channel(kernel, kernel.min(0), kernel.max(0), narrow_range=True)
    return x, tf.fake_quant_with_min_max_vars(tf.matmul(x, kernel), -3.0, 4.0, **attrs)


@each("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4", float_error=0.02)
def qdq(g, op):
    attrs = {"num_bits": 8, "signed_input": g.flag(), "narrow_range": g.flag()}
    low = -1.5 if attrs["signed_input"] else 0.0
    kernel = op(input=np.abs(g.weights(6, 5)), input_min=0.0, input_max=0.0, range_given=False, **attrs)
    return tf.matmul(op(input=g.reals([4, 6]), input_min=low, input_max=2.5, range_given=True, **attrs), kernel)


@case(seeds=1)
def ties_in_quantized_weights(g):
    ties, x = np.float32([0.5, 1.5, 2.5, -0.5, -1.5, 4.5, 7, -8]), g.reals([8])
    quantize = partial(tf.quantization.quantize_and_dequantize_v2, ties, -8.0, 7.0, num_bits=4, range_given=True)
    return [x * quantize(round_mode=mode) for mode in ("HALF_TO_EVEN", "HALF_UP")]


# Control flow. Each is built with functions, and with the frames of TensorFlow 1.x.


def control_flow(build):
    def with_frames(g):
        with first_control_flow():
            return build(g)

    case(with_frames, build.__name__ + "_in_frames", seeds=1, error=0.1)
    return case(build, seeds=1, error=0.1)


@control_flow
def recurrence(g):
    x, kernel = tf.transpose(with_open_batch(g, [5, 3]), [1, 0, 2]), g.weights(3, 3)

    def step(state, row):
        return tf.tanh(tf.matmul(state, kernel) + row)

    return tf.scan(step, x, tf.zeros_like(x[0])), tf.foldr(step, x), tf.scan(step, x, reverse=True)


@control_flow
def nested_loops(g):
    def outer(i, x):
        return i + 1, tf.while_loop(lambda j, _: j <= i, lambda j, y: (j + 1, tf.sin(y) + 0.5), (0, x))[1]

    x = g.reals([2, 3, 4])
    return tf.while_loop(lambda i, _: i < 3, outer, (0, x))[1], tf.map_fn(lambda a: tf.map_fn(tf.nn.softmax, a), x)


@control_flow
def conds_on_shapes(g):
    x = with_open_batch(g, [4])
    batch = tf.shape(x)[0]

    def step(i, y):
        return (i + 1, tf.cond(tf.equal(i % 2, 0), lambda: y * 0.5, lambda: y + x))

    def loop():
        return tf.while_loop(lambda i, _: i < 4, step, (0, x))[1]

    return (
        tf.cond(batch > 1, loop, lambda: -x),
        tf.cond(batch < 2, loop, lambda: -x),
        tf.switch_case(batch, [lambda: x, lambda: x * 3, lambda: x + 1]),
    )


@control_flow
def loops_that_grow_or_never_run(g):
    x = with_open_batch(g, [4])

    def grow(i, y):
        return (i + 1, tf.concat([y, y[-1:] * 0.5], 0))

    shapes = (tf.TensorShape([]), tf.TensorShape([None, 4]))
    return [tf.while_loop(lambda i, _, n=n: i < n, grow, (0, x), shapes)[1] for n in (3, tf.shape(x)[0] - 1)]


@control_flow
def tensor_arrays(g):
    x = g.reals([4, 3])
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False)
    array = tf.while_loop(lambda i, _: i < 4, lambda i, a: (i + 1, a.write(i, x[3 - i] * 2)), (0, array))[1]
    return array.stack() * tf.cast(array.size(), tf.float32), array.gather([2, 0]), array.read(1)


@control_flow
def unwritten_element(g):
    return g.reals([2, 3]) + tf.TensorArray(tf.float32, 3, element_shape=[2, 3]).read(1)


@case(seeds=1)
def scatter_into_part_of_an_array(g):
    x = g.reals([2, 4])
    handle, flow = raw.TensorArrayV3(size=3, dtype=tf.float32)
    flow = raw.TensorArrayWriteV3(handle=handle, index=2, value=x[0] * 2, flow_in=flow)
    flow = raw.TensorArrayScatterV3(handle=handle, indices=g.choice([0, 1], [1, 0]), value=x, flow_in=flow)
    every = tf.range(raw.TensorArraySizeV3(handle=handle, flow_in=flow))
    return raw.TensorArrayGatherV3(handle=handle, indices=every, flow_in=flow, dtype=tf.float32)


@case(seeds=1)
def pushed_list(g):
    x = g.reals([4, 3])
    items = raw.EmptyTensorList(element_shape=[3], max_num_elements=-1, element_dtype=tf.float32)
    for row in (x[2], x[0] + 1):
        items = raw.TensorListPushBack(input_handle=items, tensor=row)
    return raw.TensorListStack(input_handle=items, element_shape=[3], element_dtype=tf.float32)


def lstm_block(g, op, x, **attributes):
    peepholes = {name: g.weights(4) for name in ("wci", "wcf", "wco")}
    states = {"cs_prev": g.reals([2, 4]), "h_prev": g.reals([2, 4])}
    settings = {"use_peephole": g.choice(False, True), "cell_clip": g.choice(-1.0, 0.75)}
    return list(op(x=x, w=g.weights(7, 16), b=g.weights(16), **states, **peepholes, **settings, **attributes))


@case(seeds=4)
def lstm_block_cell(g):
    return lstm_block(g, raw.LSTMBlockCell, g.reals([2, 3]), forget_bias=g.choice(0.0, 1.0))


for version in (raw.BlockLSTM, raw.BlockLSTMV2):
    case(lambda g, op=version: lstm_block(g, op, g.reals([3, 2, 3]), seq_len_max=3), name=version.__name__)


@case
def gru_block_cell(g):
    weights = {"w_ru": g.weights(7, 8), "w_c": g.weights(7, 4), "b_ru": g.weights(8), "b_c": g.weights(4)}
    return list(raw.GRUBlockCell(x=g.reals([2, 3]), h_prev=g.reals([2, 4]), **weights))
