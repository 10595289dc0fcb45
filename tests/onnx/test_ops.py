"""What the standard's node tests leave out, against ONNX Runtime: older opsets, odd settings, and control flow."""

import itertools
import unittest

import numpy as np

from tests.onnx.check import run_lite, run_onnx
from tests.onnx.files import BUILT_IN, IN_FLOAT, Refusal, assert_exact, draw, normal, operators, parse, rewrite


def one_node(node, shape, opset=18, **weights):
    return parse(f"g (float{shape} x) => (float[] y) {{ y = {node} }}", opset, **weights)


class Windows(unittest.TestCase):
    def test_transposed_convolutions(self):
        settings = [(2, 1, 1, 1), (1, 2, 3, 0), (3, 1, 0, 2), (2, 2, 5, 1)]
        for axes, groups, (stride, dilation, pad, extra) in itertools.product((1, 2, 3), (1, 2, 4), settings):
            node = (
                f"ConvTranspose <group={groups}, strides={[stride] * axes}, dilations={[dilation] * axes}, "
                f"pads={[pad] * axes + [1] * axes}, output_padding={[extra] * axes}> (x, w, b)"
            )
            with self.subTest(node):
                weights = dict(w=normal(4, 3, *[3, 2, 3][:axes]), b=normal(3 * groups))
                assert_exact(one_node(node, [2, 4, *[5, 6, 4][:axes]], **weights))

    def test_pools(self):
        ops = "MaxPool <", "AveragePool <count_include_pad=0, ", "AveragePool <count_include_pad=1, "
        settings = [(3, 2, 1), (2, 2, 0), (3, 1, 1), (1, 2, 0), (4, 3, 2)]
        for op, axes, ceils, (size, stride, pad) in itertools.product(ops, (1, 2, 3), (0, 1), settings):
            node = f"{op}kernel_shape={[size] * axes}, strides={[stride] * axes}, pads={[pad] * 2 * axes}, "
            node += f"ceil_mode={ceils}> (x)"
            with self.subTest(node):
                assert_exact(one_node(node, [1, 2, *[6, 7, 5][:axes]], 22))

    def test_a_pool_without_padding_may_round_up(self):
        for op in "MaxPool", "AveragePool":
            node = f'{op} <kernel_shape=[2, 2], strides=[2, 2], auto_pad="VALID", ceil_mode=1> (x)'
            assert_exact(one_node(node, [1, 2, 5, 6], 22))

    def test_blocks_are_summed_into_an_image(self):
        """Against NumPy, since ONNX Runtime gives garbage for several channels unless there are two axes."""
        settings = [(1, 1, 0), (2, 1, 1), (3, 1, 0), (2, 2, 3)]
        for axes, (stride, dilation, pad) in itertools.product((1, 2, 3), settings):
            image, block = np.int64([7, 8, 5][:axes]), np.int64([3, 2, 2][:axes])
            places = (image + pad + 1 - dilation * (block - 1) - 1) // stride + 1
            node = f"Col2Im <strides={[stride] * axes}, dilations={[dilation] * axes}, "
            node += f"pads={[pad] * axes + [1] * axes}> (x, image, block)"
            model = one_node(node, [2, 3 * int(block.prod()), int(places.prod())], image=image, block=block)
            drawn = draw(model)
            blocks, padded = drawn["x"].reshape(4, 2, 3, *block, *places), np.zeros((4, 2, 3, *image + pad + 1))
            for tap in np.ndindex(*block):
                reached = np.ix_(*[at * dilation + stride * np.arange(count) for at, count in zip(tap, places)])
                padded[(..., *reached)] += blocks[(slice(None),) * 3 + tap]
            with self.subTest(node):
                got = run_lite(rewrite(model, drawn, *IN_FLOAT)[0], drawn, BUILT_IN)["y"]
                np.testing.assert_allclose(got, padded[(..., *[slice(pad, -1)] * axes)], atol=1e-5)

    def test_resizes(self):
        modes = ["nearest", "linear"]
        coordinates = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
        for mode, rule, scale in itertools.product(modes, coordinates, (2, 1.5, 1.1, 0.5, 0.2)):
            node = f'Resize <mode="{mode}", coordinate_transformation_mode="{rule}"> (x, , scales)'
            with self.subTest(node, scale=scale):
                assert_exact(one_node(node, [1, 2, 7, 6], scales=np.float32([1, 1, scale, scale])))

    def test_the_usual_resizes_are_one_operator_in_either_layout(self):
        for scales in [1, 1, 2, 2], [1, 2, 2, 1]:
            model = one_node('Resize <mode="linear"> (x, , s)', [1, 4, 4, 4], s=np.float32(scales))
            self.assertEqual(operators(assert_exact(model)).count("RESIZE_BILINEAR"), 1)


class Grids(unittest.TestCase):
    def test_affine_grids(self):
        for size, aligns in itertools.product(([2, 3, 4, 5], [2, 1, 3, 2, 4]), (0, 1)):
            node, axes = f"AffineGrid <align_corners={aligns}> (x, size)", len(size) - 2
            with self.subTest(node, size=size):
                assert_exact(one_node(node, [2, axes, axes + 1], 20, size=np.int64(size)))


class OldOpsets(unittest.TestCase):
    def test_attributes_that_later_became_operands(self):
        for opset, node in (
            (9, "Slice <starts=[1, 0], ends=[9, -1], axes=[1, 3]> (x)"),
            (10, "Clip <min=-0.5, max=0.25> (x)"),
            (10, "Pad <pads=[0, 1, 2, -1, 0, 0, 1, 1], value=3.0> (x)"),
            (11, "Squeeze <axes=[0]> (x)"),
            (11, "ReduceSum <axes=[1, -1]> (x)"),
            (17, "ReduceMean <axes=[2], keepdims=0> (x)"),
            (7, 'Upsample <mode="linear", scales=[1.0, 1.0, 2.0, 3.0]> (x)'),
            (12, "Softmax <axis=2> (x)"),
            (12, "LogSoftmax (x)"),
        ):
            with self.subTest(node):
                assert_exact(one_node(node, [1, 3, 4, 5], opset))

    def test_the_first_resize_rounds_up_when_it_shrinks(self):
        for scale in 1.5, 0.6:
            assert_exact(one_node("Resize (x, s)", [1, 2, 7, 9], 10, s=np.float32([1, 1, scale, scale])))


class Recurrence(unittest.TestCase):
    def test_directions_and_gates(self):
        kinds = [("LSTM", 4, "clip=0.5"), ("GRU", 3, "linear_before_reset=0"), ("RNN", 1, "clip=1.0")]
        for (op, gates, setting), direction in itertools.product(kinds, ["reverse", "bidirectional"]):
            count = 1 + (direction == "bidirectional")
            shapes = dict(w=(count, gates * 4, 3), r=(count, gates * 4, 4), b=(count, gates * 8), h=(count, 2, 4))
            node = f'{op} <hidden_size=4, direction="{direction}", {setting}> (x, w, r, b, , h)'
            with self.subTest(node):
                assert_exact(one_node(node, [5, 2, 3], **{name: normal(*shape) for name, shape in shapes.items()}))

    def test_files_do_not_grow_with_the_steps(self):
        forms = [("LSTM", 4, "UNIDIRECTIONAL_SEQUENCE_LSTM"), ("GRU", 3, "WHILE"), ("RNN", 1, "WHILE")]
        for (op, gates, form), batch in itertools.product(forms, [1, 2]):
            shapes = dict(w=(2, gates * 4, 3), r=(2, gates * 4, 4), b=(2, gates * 8))
            weights = {name: normal(*shape) / 3 for name, shape in shapes.items()}
            node, sizes = f'{op} <hidden_size=4, direction="bidirectional"> (x, w, r, b)', []
            for steps in (10, 200):
                with self.subTest(op, batch=batch, steps=steps):
                    model = one_node(node, [steps, batch, 3], **weights)
                    drawn = draw(model, 16)
                    assert_exact(model)
                    data, report = rewrite(model, drawn, "--min-r2", "off")
                    self.assertEqual(report["tflite"]["operators"][form], 2)
                    (got,), (want,) = (
                        run_lite(data, drawn, BUILT_IN).values(),
                        run_onnx(model.SerializeToString(), drawn).values(),
                    )
                    self.assertLess(np.linalg.norm(got - want) / np.linalg.norm(want), 0.06)
                    sizes.append(len(data))
            self.assertAlmostEqual(*sizes, delta=256)


class Control(unittest.TestCase):
    def test_a_loop_over_data_is_unrolled(self):
        text = """g (float[1,4] x) => (float[1,4] y, float[3,1,4] all) {
            y, all = Loop (steps, , x) <body = b (int64 i, bool go, float[1,4] h) => (bool on, float[1,4] next, float[1,4] seen) {
                on = Identity (go)
                product = MatMul (h, w)
                next = Add (product, x)
                seen = Tanh (next)
            }>
        }"""  # noqa: E501
        assert_exact(parse(text, steps=np.int64(3), w=normal(4, 4)))

    COUNTED = """g (float[1,4] x) => (float[1,4] y) {{
        y = Loop (steps, , x) <body = b (int64 i, bool go, float[1,4] h) => (bool on, float[1,4] next) {{
            {}
            next = Add (h, x)
        }}>
    }}"""

    def test_the_body_may_end_a_loop_that_has_no_condition(self):
        assert_exact(parse(self.COUNTED.format("on = Less (i, one)"), steps=np.int64(5), one=np.int64(1)))
        on_data = "sum = ReduceSum <keepdims=0> (h) on = Less (sum, one)"
        model = parse(self.COUNTED.format(on_data), steps=np.int64(5), one=np.float32(1))
        with self.assertRaisesRegex(Refusal, "its condition depends on the values of the inputs"):
            rewrite(model, draw(model))

    def test_parts_of_a_given_size_of_one_may_lose_their_axis(self):
        nodes = "parts = SplitToSequence <axis=1, keepdims=0> (x, one) y = SequenceAt (parts, one)"
        assert_exact(parse(f"g (float[2,3,4] x) => (float[] y) {{ {nodes} }}", one=np.int64(1)))

    BRANCHES = """g (float[1,4] x) => (float[1,4] y) {{
        size = {}
        wide = Greater (size, two)
        y = If (wide) <then_branch = a () => (float[1,4] t) {{ t = Tanh (x) }},
                       else_branch = b () => (float[1,4] e) {{ e = Hardmax (x) }}>
    }}"""

    def test_a_branch_that_shapes_rule_out_may_hold_any_op(self):
        assert_exact(parse(self.BRANCHES.format("Size (x)"), two=np.int64(2)))

    def test_a_branch_on_data_is_refused(self):
        model = parse(self.BRANCHES.format("ReduceSum (x)"), two=np.float32(2))
        with self.assertRaisesRegex(Refusal, 'If node "y": its condition depends on the values of the inputs'):
            rewrite(model, draw(model))

    def test_functions_are_inlined_with_their_callers_attributes(self):
        text = """g (float[1,4] x) => (float[1,4] y) {
            a = local.Leak <slope=0.5> (x)
            y = local.Leak (a)
        }
        <domain: "local", opset_import: ["": 18]>
        Leak <slope: float = 0.25> (p) => (q) { q = LeakyRelu <alpha: float = @slope> (p) }"""
        assert_exact(parse(text))

    def test_nodes_may_come_in_any_order(self):
        assert_exact(parse("g (float[1,4] x) => (float[1,4] y) { y = Relu (a) \n a = Neg (x) }"))

    def test_assignments_to_slices_and_to_scattered_places(self):
        for indices in [[0, 1], [0, 2], [1, 1], [1, 2]], [[2, 0], [0, -1], [1, 1], [0, 0]]:
            model = parse(
                "g (float[3,4,2] x, float[4,2] u) => (float[3,4,2] y) { y = ScatterND (x, i, u) }", i=np.int64(indices)
            )
            assert_exact(model)


class Refusals(unittest.TestCase):
    def test_a_bias_of_another_layer_is_named(self):
        model = one_node("Conv (x, w, b)", [1, 2, 4, 4], w=normal(3, 2, 1, 1), b=normal(6))
        with self.assertRaisesRegex(Refusal, "(?s)3 output channels, but its bias has 6 values.*optimize=False"):
            rewrite(model, draw(model))

    def test_settings_that_leave_a_cell_undefined(self):
        for name, setting in ("clip", "0.0"), ("activations", '["Relu"]'):
            node = f'RNN <direction="bidirectional", {name}={setting}> (x, w, w)'
            model = one_node(node, [3, 1, 4], w=normal(2, 4, 4))
            with self.subTest(node), self.assertRaisesRegex(Refusal, f'its attribute "{name}"'):
                rewrite(model, draw(model))

    def test_what_is_not_supported_is_named(self):
        for node, message in (
            ("Hardmax (x)", 'the Hardmax node "y": that op is not supported'),
            ("local.Relu (x)", 'the local.Relu node "y": that op is not supported'),
            ("Relu <leak=0.1> (x)", 'its attribute "leak" is not supported'),
            ("Relu (x, x)", 'its operand "x", at position 1, is not supported'),
            ("LeakyRelu <alpha=1> (x)", 'its attribute "alpha" has the wrong type'),
            ('Gelu <approximate="sigmoid"> (x)', 'its attribute "approximate" is "sigmoid"'),
            ("Conv (x, x)", "an operand that must be constant"),
            ("MaxPool <kernel_shape=[2, 2], strides=[0, 1]> (x)", 'its attribute "strides"'),
            ("Transpose <perm=[0, 1, 1, 2]> (x)", "does not name each axis once"),
            ("Shrink <lambd=-0.5> (x)", 'its attribute "lambd"'),
            ("Pad (x)", 'its attribute "pads" is missing'),
            ("Slice <starts=[0, 1], ends=[3, 3], axes=[3, -1]> (x)", "it names an axis twice"),
        ):
            model = one_node(node, [1, 2, 4, 4], 20)
            with self.subTest(node), self.assertRaises(Refusal) as refusal:
                rewrite(model, draw(model))
            self.assertIn(message, str(refusal.exception))
