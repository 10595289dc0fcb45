"""The ONNX standard's own node tests, in float, for every op that quantd translates."""

import collections
import unittest
import warnings

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

from tests.onnx.check import run_lite
from tests.onnx.files import BUILT_IN, IN_FLOAT, Refusal, rewrite
from tests.support.op_lists import ONNX as OPS

# The tests feed every operand. These are the ones that a real model has as constants, by their positions.
ALL_BUT_THE_FIRST = """Conv ConvTranspose Reshape Expand Tile Squeeze Unsqueeze Slice Split SplitToSequence Pad Resize
    Upsample TopK CumSum Trilu Dropout QuantizeLinear DequantizeLinear DFT STFT Col2Im AffineGrid"""
CONSTANT = {
    **dict.fromkeys(["Range", "ConstantOfShape", "If", "HannWindow", "HammingWindow", "BlackmanWindow"], range(3)),
    "MelWeightMatrix": range(5),
    "NonMaxSuppression": range(2, 5),
    **dict.fromkeys(["Loop"], range(2)),
    **dict.fromkeys(["OneHot"], [1]),
    **dict.fromkeys(["LSTM", "GRU", "RNN"], [1, 2, 3, 4, 7]),
    **dict.fromkeys([op for op in OPS if op in ALL_BUT_THE_FIRST.split() or op.startswith("Reduce")], range(1, 5)),
}
TYPES = {"float16", "float32", "float64", "bool"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}

# What is refused, by words of the message, and in how many tests.
REFUSED = {
    "TensorFlow Lite has no operator": 14,  # for uint64
    '"nonpad_kv_seqlen"': 11,
    '"reduction" is "mean"': 4,
    '"mode" is "max"': 1,  # RoiAlign
    "as in training. Call": 2,
    "dropout does in training": 4,
    "multiplies integers, or an empty tensor": 4,
    '"tf_crop_and_resize"': 4,
    "a number of axes that is not supported": 4,  # GridSample on volumes
    '"mode" is "cubic"': 3,
    "a scale for each channel or block of an activation": 3,
    "the model has opset 1,": 3,
    "computes NaN or infinity": 3,
    'its result "z"': 2,  # MaxPool's indices
    "not a batch of images of real numbers": 1,
    "its equation repeats a label": 1,
    "its slice reaches outside its operand": 1,  # Pad cuts off more than there is
}

# These give a file that misses the test's tolerance.
DIFFERENT = {
    "test_erf",  # TensorFlow Lite has no operator for it, so it is a table of 16 bits.
    "test_quantizelinear_int16",  # Its 16-bit tensors have no zero point, so the grid moves.
    # The test counts a window's overhang. ONNX Runtime and PyTorch do not.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}
PASSED = 974


def ops_of(graph):
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}".lstrip(".")
        for attribute in node.attribute:
            yield from ops_of(attribute.g)


def as_array(value):
    value = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
    is_tensor = isinstance(value, (np.ndarray, np.generic)) and value.dtype.name in TYPES
    return np.asarray(value) if is_tensor else None


def cases():
    """Those of the claimed ops whose ends are tensors of plain numbers. An expanded test repeats another."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = load_model_tests(kind="node")
    for case in found:
        inputs, outputs = ([as_array(value) for value in side] for side in case.data_sets[0])
        is_plain = all(array is not None for array in inputs + outputs)
        if is_plain and "_expanded" not in case.name and set(ops_of(case.model.graph)) <= OPS:
            yield case, inputs, outputs


def with_constants(original, inputs):
    """Samples must be finite and not empty, so other inputs become constants too. A model needs one input."""
    model = onnx.ModelProto.FromString(original.SerializeToString())
    graph = model.graph
    fixed = {name for n in graph.node for i, name in enumerate(n.input) if i in CONSTANT.get(n.op_type, ())}
    drawn, kept = {"spare": np.float32([[1]])}, [helper.make_tensor_value_info("spare", 1, [1])]
    for info, array in zip(original.graph.input, inputs):
        if info.name in fixed or not array.size or not np.all(np.abs(np.float64(array)) < 1e38):
            graph.initializer.append(numpy_helper.from_array(array, info.name))
        else:
            drawn[info.name] = array[None]
            kept.append(info)
    graph.ClearField("input")
    graph.input.extend(kept)
    return model, drawn


def judge(case, inputs, outputs):
    model, drawn = with_constants(case.model, inputs)
    got = run_lite(rewrite(model, drawn, *IN_FLOAT)[0], drawn, BUILT_IN)
    for info, want in zip(model.graph.output, outputs):
        if case.model.graph.node[0].op_type == "NonMaxSuppression":
            want = np.pad(want, [(0, len(got[info.name][0]) - len(want)), (0, 0)], constant_values=-1)
        assert got[info.name][0].shape == want.shape, f"{info.name} has the shape {got[info.name][0].shape}"
        # The file computes in float32, and the expected values were rounded to their own type at every step.
        slack = 2e-3 if want.dtype == np.float16 else 1e-6
        largest = np.abs(np.float64(want[np.isfinite(want)])).max(initial=0)
        np.testing.assert_allclose(
            np.float64(got[info.name][0]), np.float64(want), rtol=case.rtol, atol=max(case.atol, slack * largest)
        )


class Standard(unittest.TestCase):
    maxDiff = None

    def test_each_node_test_passes_or_is_refused_for_a_known_reason(self):
        passed, refused, different = 0, collections.Counter(), {}
        for case, inputs, outputs in cases():
            try:
                judge(case, inputs, outputs)
                passed += 1
            except Refusal as refusal:
                refused[next((words for words in REFUSED if words in str(refusal)), f"{case.name}: {refusal}")] += 1
            except AssertionError as error:
                different[case.name] = str(error)
        print(f"{len(OPS)} ops: {passed} tests pass, {refused.total()} are refused, {len(different)} differ")
        self.assertEqual(different.keys(), DIFFERENT, different)
        self.assertEqual(dict(refused), REFUSED)
        self.assertEqual(passed, PASSED)
