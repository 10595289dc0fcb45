"""Tensors keep ONNX's axes and lie in any order. The results must be right, and the transposes few."""

import math
import random
import unittest

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.onnx.files import assert_exact, normal, operators, parse
from tests.support.daemon import ROOT


class Chain:
    """A random graph of the ops that care about the order in which a tensor lies."""

    def __init__(self, seed):
        self.random, self.nodes, self.weights = random.Random(seed), [], []
        self.shape = [self.random.choice([1, 2]), 12, *self.random.sample([1, 2, 4, 6], 2)]
        self.input = helper.make_tensor_value_info("x", 1, self.shape)
        self.name, self.earlier = "x", []
        moves = [self.reshape, self.transpose] * 3 + [self.conv, self.dense, self.add, self.concat, self.slice] * 2
        self.conv()
        for _ in range(10):
            self.earlier.append((self.name, list(self.shape)))
            self.random.choice([*moves, self.reduce, self.softmax, self.pad, self.gather, self.expand, self.norm])()

    def model(self):
        graph = helper.make_graph(
            self.nodes, "g", [self.input], [helper.make_tensor_value_info(self.name, 1, self.shape)], self.weights
        )
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])

    def apply(self, op, *operands, **attributes):
        names = [x if isinstance(x, str) else self.constant(np.asarray(x)) for x in operands]
        self.name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [self.name], **attributes))
        return self.name

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(array, f"c{len(self.weights)}"))
        return self.weights[-1].name

    def axis(self):
        return self.random.randrange(len(self.shape))

    def normal(self, *shape):
        return normal(*shape, seed=len(self.weights))

    def reshape(self):
        if self.random.random() < 0.5:
            first = self.axis()
            end = self.random.randint(first + 1, len(self.shape))
        else:
            first, end = 0, len(self.shape)
        left, sizes = math.prod(self.shape[first:end]), []
        for _ in range(self.random.randint(0, min(3, 5 - len(self.shape) + end - first))):
            sizes.append(self.random.choice([d for d in range(1, left + 1) if left % d == 0]))
            left //= sizes[-1]
        self.shape[first:end] = [*sizes, left]
        self.apply("Reshape", self.name, self.shape)

    def transpose(self):
        order = self.random.sample(range(len(self.shape)), len(self.shape))
        self.shape = [self.shape[axis] for axis in order]
        self.apply("Transpose", self.name, perm=order)

    def conv(self):
        axes = len(self.shape) - 2
        if 1 <= axes <= 3:
            groups = self.random.choice([1, 1, 2 - self.shape[1] % 2])
            weights = self.normal(6, self.shape[1] // groups, *[3] * axes) / self.shape[1] ** 0.5
            self.apply("Conv", self.name, np.float32(weights), self.normal(6), pads=[1] * 2 * axes, group=groups)
            self.shape[1] = 6

    def dense(self):
        if len(self.shape) > 1 and self.random.random() < 0.3:
            self.apply("MatMul", self.normal(4, self.shape[-2]), self.name)
            self.shape[-2] = 4
        else:
            self.apply("MatMul", self.name, self.normal(self.shape[-1], 4))
            self.shape[-1] = 4

    def other(self):
        """A tensor of this shape that may lie in another order."""
        own, alike = self.name, [name for name, shape in self.earlier if math.prod(shape) == math.prod(self.shape)]
        other = self.apply("Reshape", self.random.choice(alike), self.shape)
        self.name = own
        return other

    def add(self):
        shape = [self.random.choice([1, size]) for size in self.shape[self.axis() :]]
        operands = [self.name, self.random.choice([self.normal(*shape), self.other()])]
        self.apply(self.random.choice(["Add", "Mul", "Max"]), *operands[:: self.random.choice([1, -1])])

    def concat(self):
        axis = self.axis()
        self.apply("Concat", self.name, self.other(), axis=axis)
        self.shape[axis] *= 2

    def slice(self):
        axis, step = self.axis(), self.random.choice([1, 1, 2, -1])
        size = self.shape[axis]
        start, end = (size - 1, -size - 1) if step < 0 else (self.random.choice([0, size // 2, size // 3]), size)
        self.apply("Slice", self.name, [start], [end], [axis], [step])
        self.shape[axis] = len(range(size)[start:end:step])

    def reduce(self):
        axis, keeps = self.axis(), len(self.shape) == 1 or self.random.random() < 0.5
        self.apply(self.random.choice(["ReduceMean", "ReduceMax"]), self.name, [axis], keepdims=int(keeps))
        self.shape[axis : axis + 1] = [1] * keeps

    def norm(self):
        self.apply("Sub", self.name, self.apply("ReduceMax", self.name, [self.axis()]))

    def softmax(self):
        self.apply("Softmax", self.apply("Tanh", self.name), axis=self.axis())

    def pad(self):
        axis = self.axis()
        self.apply("Pad", self.name, [2, 1], "", [axis], mode=self.random.choice(["constant", "edge"]))
        self.shape[axis] += 3

    def gather(self):
        axis = self.axis()
        self.apply("Gather", self.name, [self.random.randrange(-1, self.shape[axis]) for _ in range(2)], axis=axis)
        self.shape[axis] = 2

    def expand(self):
        self.shape = [3 if size == 1 else size for size in self.shape]
        self.apply("Expand", self.name, self.shape)


class Layout(unittest.TestCase):
    def test_random_chains_are_exact(self):
        for seed in range(200):
            with self.subTest(seed=seed):
                assert_exact(Chain(seed).model())

    def count_transposes(self, nodes, **weights):
        """Of a convolution's result `c`, beyond the one that its operand takes."""
        model = parse(
            f"g (float[1,3,4,5] x) => (float[] y) {{ c = Conv (x, k) \n {nodes} }}", k=normal(6, 3, 1, 1), **weights
        )
        return operators(assert_exact(model)).count("TRANSPOSE") - 1

    def test_a_flatten_folds_into_the_dense_layer(self):
        self.assertEqual(
            self.count_transposes("f = Flatten (c) \n r = Relu (f) \n y = Gemm (r, w)", w=normal(120, 2)), 0
        )

    def test_a_channel_shuffle_folds_into_the_convolution(self):
        nodes = """a = Reshape (c, split)
            b = Transpose <perm=[0, 2, 1, 3, 4]> (a)
            s = Reshape (b, joined)
            y = Conv (s, w)"""
        shapes = dict(split=np.int64([1, 2, 3, 4, 5]), joined=np.int64([1, 6, 4, 5]))
        self.assertEqual(self.count_transposes(nodes, w=normal(2, 6, 4, 5), **shapes), 0)

    def count_left(self, nodes, **weights):
        """Of the transposes that a shuffle of 12 channels in 3 groups, `shuffle(a)`, leaves in the file."""
        text = f"""g (float[2,12,4,5] x) => (float[] y) {{ {nodes} }}
        <domain: "local", opset_import: ["": 18]>
        shuffle (a) => (s) {{
            split = Constant <value_ints=[2, 3, 4, 4, 5]> ()
            joined = Constant <value_ints=[2, 12, 4, 5]> ()
            b = Reshape (a, split)
            c = Transpose <perm=[0, 2, 1, 3, 4]> (b)
            s = Reshape (c, joined)
        }}"""
        weights = {name: normal(*shape, seed=seed) for seed, (name, shape) in enumerate(weights.items())}
        return operators(assert_exact(parse(text, **weights))).count("TRANSPOSE") - 2

    def test_a_shuffle_folds_into_the_layer_before_it(self):
        nodes = """c = Conv (x, k, bias)
            r = PRelu (c, slope)
            s = local.shuffle (r)
            j = Concat <axis=1> (s, x)
            y = Conv <group=12> (j, w)"""
        self.assertLessEqual(self.count_left(nodes, k=(12, 12, 1, 1), bias=(12,), slope=(12, 1, 1), w=(12, 2, 1, 1)), 0)

    def test_a_shuffle_folds_through_a_depthwise_layer_into_a_grouped_one(self):
        nodes = """c = Conv <group=3> (x, k)
            s = local.shuffle (c)
            d = Conv <group=12, pads=[1, 1, 1, 1], strides=[2, 2]> (s, taps, bias)
            y = Conv <group=3> (d, w)"""
        self.assertEqual(self.count_left(nodes, k=(12, 4, 1, 1), taps=(12, 1, 3, 3), bias=(12,), w=(6, 4, 1, 1)), 0)

    def test_a_shuffle_that_something_else_reads_stays(self):
        nodes = "c = Conv <group=3> (x, k) \n s = local.shuffle (c) \n d = Conv (s, w) \n y = Add (d, s)"
        self.assertEqual(self.count_left(nodes, k=(12, 4, 1, 1), w=(12, 12, 1, 1)), 1)

    def test_a_pixel_shuffle_after_a_convolution_takes_one_transpose(self):
        nodes = """c = Conv (x, k, bias)
            s = DepthToSpace <blocksize=2, mode="CRD"> (c)
            large = Resize (x, "", factors)
            sum = Add (s, large)
            y = Conv (sum, w)"""
        weights = dict(k=normal(12, 3, 1, 1), bias=normal(12), w=normal(2, 3, 8, 10), factors=np.float32([1, 1, 2, 2]))
        found = operators(assert_exact(parse(f"g (float[1,3,4,5] x) => (float[] y) {{ {nodes} }}", **weights)))
        self.assertEqual(found.count("TRANSPOSE"), 2)  # The other is that of the input.
        self.assertNotIn("RESHAPE RESHAPE", " ".join(found))

    def test_only_the_sum_of_every_slice_becomes_a_reduction(self):
        for rows, additions in ([1, 0, 2, 3], 0), ([0, 0, 2, 3], 3), ([1, 2, 3], 2), ([0, 1, 2, 1, 3], 4):
            nodes = [f"t{i} = Gather <axis=1> (x, r{row})" for i, row in enumerate(rows)]
            nodes.append(f"y = Sum ({', '.join(f't{i}' for i in range(len(rows)))})")
            places = {f"r{row}": np.int64(row) for row in rows}
            model = parse(f"g (float[2,4,3] x) => (float[] y) {{ {' '.join(nodes)} }}", **places)
            self.assertEqual(operators(assert_exact(model)).count("ADD"), additions, rows)

    def test_a_shufflenet_has_no_transpose_but_that_of_its_input(self):
        for exporter in ("legacy", "dynamo"):
            model = onnx.load(ROOT / f"tests/onnx/corpus/shufflenet_{exporter}.onnx")
            self.assertEqual(operators(assert_exact(model)).count("TRANSPOSE"), 1)
