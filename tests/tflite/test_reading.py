"""Float .tflite files as input. What quantd imports is held against the stock interpreter."""

import collections
import json
import struct
import tempfile
import unittest
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.lite.python.convert import ConverterError

from tests.support.op_lists import TFLITE as SUPPORTED
from tests.tflite.files import BUILT_IN, XNNPACK, Interpreters, RefusedError, Trial, rows
from tests.tflite.float_files import SMALL_FILE, File, pack, scales, schema, small_file, table, unpack
from tests.tflite.graphs import CONFIG, RUNS, build_graph
from tests.tflite.op_cases import CASES

NAMES = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}


def operators_of(data):
    return {NAMES[code.builtinCode] for code in unpack(data).operatorCodes or []}


def trial_of(data, samples=None, tolerance=1e-4, kernels=BUILT_IN, reference=None):
    lite = tf.lite.Interpreter(model_content=reference or data, experimental_op_resolver_type=kernels)
    if lite.get_signature_list():
        runner = lite.get_signature_runner()
        inputs, outputs = runner.get_input_details(), runner.get_output_details()
        del runner
    else:
        sides = lite.get_input_details(), lite.get_output_details()
        inputs, outputs = ({each["name"].removesuffix(":0"): each for each in side} for side in sides)
    random, want = np.random.default_rng(0), collections.defaultdict(list)
    samples = samples or {
        key: random.uniform(-2, 3, [RUNS, *x["shape"]]).astype(x["dtype"]) for key, x in inputs.items()
    }
    for key, tensor in inputs.items():
        lite.resize_tensor_input(tensor["index"], samples[key].shape[1:])
    lite.allocate_tensors()
    for row in rows(samples):
        for key, tensor in inputs.items():
            lite.set_tensor(tensor["index"], np.asarray(row[key]))
        lite.invoke()
        for key, tensor in outputs.items():
            want[key].append(lite.get_tensor(tensor["index"]))
    return Trial(data, samples, {key: np.stack(each) for key, each in want.items()}, tolerance)


def convert_case(name):
    graph, samples, references = build_graph(CASES[name].build, f"{name} 0")
    ends = ([graph.get_tensor_by_name(f"{key}:0") for key in side] for side in (samples, references))
    with tf.compat.v1.Session(graph=graph, config=CONFIG) as session:
        if tf.compat.v1.global_variables():
            session.run(tf.compat.v1.global_variables_initializer())
        return tf.compat.v1.lite.TFLiteConverter.from_session(session, *ends).convert(), samples


def export(folder, shape, *stack, batch=None, dtype="float32"):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(shape, dtype=dtype), *stack])
    model.export(folder, verbose=False, input_signature=[tf.TensorSpec([batch, *shape], dtype, "x")])
    return tf.lite.TFLiteConverter.from_saved_model(folder)


def one_operator(name, options=None, shape=(1, 4), constants=(), result=None, dtype="float32", **fields):
    f = File()
    inputs = [f.input("x", shape), *(f.constant(each, each.dtype.name) for each in constants)]
    return f.finish(f.add(name, inputs, f.tensor("y", shape if result is None else result, dtype), options, **fields))


def changed(change):
    model = unpack(small_file())
    change(model, model.subgraphs[0])
    return pack(model)


def check(test, data, samples=None, most=0.05, tolerance=1e-4, **keywords):
    """The import computes what the interpreter does, and the quantized file comes near it."""
    with trial_of(data, samples, tolerance, **keywords) as trial:
        trial.check_executor()
        if most is not None:
            run = Interpreters.run(trial.rewrite(validation=trial.samples_path)[0], BUILT_IN, trial.samples)
            test.assertLessEqual(max(trial.errors(run).values()), most)
    return operators_of(data)


def written_operators():
    """Files with the operators and options that the op cases do not lead the converter to."""
    ints = np.int32
    for name in ("HARD_SWISH", "RELU_0_TO_1"):
        yield one_operator(name)
    for by_tanh in (False, True):
        yield one_operator("GELU", table("GeluOptions", approximate=by_tanh))
    yield one_operator("SOFTMAX", table("SoftmaxOptions", beta=0.3))
    yield one_operator("PRELU", shape=[1, 2, 2, 3], constants=[np.float32([[[0.1, -0.5, 2]]])])
    yield one_operator("ADD_N", constants=[np.ones([1, 4], np.float32)] * 2)
    yield one_operator("EXPAND_DIMS", constants=[ints(-1)], result=[1, 4, 1])
    for axes, result in (([], [4]), ([-1], [1, 4])):
        yield one_operator("SQUEEZE", table("SqueezeOptions", squeezeDims=axes), [1, 4, 1], result=result)
    yield one_operator("RESHAPE", table("ReshapeOptions", newShape=[4, 1]), constants=[np.int64([2, 2])], result=[4, 1])
    masks = table("StridedSliceOptions", beginMask=2, shrinkAxisMask=2)
    yield one_operator("STRIDED_SLICE", masks, [3, 4], [ints([1, 2]), ints([3, 3]), ints([1, 1])], [2])
    blocks = [ints([2, 2]), ints([[1, 0], [0, 2]])]
    yield one_operator("SPACE_TO_BATCH_ND", None, [1, 3, 4, 2], blocks, [4, 2, 3, 2])
    yield one_operator("BATCH_TO_SPACE_ND", None, [4, 2, 3, 2], blocks, [1, 3, 4, 2])
    pool = table("Pool2DOptions", strideW=2, strideH=1, filterWidth=3, filterHeight=2, fusedActivationFunction=2)
    yield one_operator("AVERAGE_POOL_2D", pool, [1, 4, 4, 2], result=[1, 4, 2, 2])
    volume = table("Conv3DOptions", strideD=2, strideW=1, strideH=3, dilationWFactor=2, fusedActivationFunction=1)
    weights = np.float32(np.random.default_rng(0).normal(size=[3, 2, 2, 2, 3]))
    yield one_operator("CONV_3D", volume, [1, 4, 6, 5, 2], [weights, np.float32([1, 2, 3])], [1, 2, 2, 5, 3])

    for name, sigma in ("NON_MAX_SUPPRESSION_V4", []), ("NON_MAX_SUPPRESSION_V5", [0]):
        f = File()
        boxes = f.constant([[0, 0, 2, 2], [0, 0, 2, 1], [1, 1, 3, 3]])
        operands = [boxes, f.input("x", [3]), f.constant(3, "int32"), *map(f.constant, [0.5, -1, *sigma])]
        kept = f.add(name, operands, f.tensor("y", [3], "int32"))
        f.graph.operators[-1].outputs += [*(f.tensor("scores", [3]) for _ in sigma), f.tensor("count", [], "int32")]
        yield f.finish(kept)

    f = File()
    x = f.input("x", [4])
    rank = f.add("RANK", [x], f.tensor("rank", [], "int32"))
    steps = f.add("RANGE", [rank, f.constant(4, "int32"), f.constant(2, "int32")], f.tensor("steps", [2], "int32"))
    sizes = f.add("BROADCAST_ARGS", [steps, f.constant([2, 1], "int32")], f.tensor("sizes", [2], "int32"))
    rows = f.add("EMBEDDING_LOOKUP", [sizes, f.weights(5, 4)], f.tensor("rows", [2, 4]))
    less = f.add("LESS", [x, rows], f.tensor("less", [2, 4], "bool"))
    other = f.add("LOGICAL_NOT", [less], f.tensor("other", [2, 4], "bool"))
    yield f.finish(f.add("LOGICAL_OR", [other, f.constant([0, 1, 0, 0], "bool")], f.tensor("y", [2, 4], "bool")))
    yield small_file()


def with_composite(model, graph):
    call = graph.operators[-1]
    call.inputs, call.builtinOptionsType, call.builtinOptions = call.inputs[1:], 0, None
    call.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    call.builtinOptions2 = table("StableHLOCompositeOptions", name="my.tanh", decompositionSubgraphIndex=1)
    model.operatorCodes[call.opcodeIndex].builtinCode = schema.BuiltinOperator.STABLEHLO_COMPOSITE


class Operators(unittest.TestCase):
    def test_each_computes_what_the_interpreter_does(self):
        # The interpreter aborts on the first. In the second the converter turns a quotient that is rounded into a
        # product, so that the last bit of a sum decides.
        left_out, tried, count = {"logic", "quotients_that_decide"}, set(), 0
        # Its suppression repeats a box with no area, and takes equal scores in no fixed order.
        left_out |= {name for name in CASES if name.startswith("suppression")}
        # It gives this slice a constant end, and the suppression an IF on the boxes' values. quantd refuses both.
        left_out |= {"slice_between_lists", "padded_suppression"}
        for name in sorted(CASES.keys() - left_out):
            try:
                data, samples = convert_case(name)
            except ConverterError:
                continue
            with self.subTest(name):
                if operators_of(data) <= SUPPORTED:
                    # The converter's DivNoNan computes NaN and then drops it, and no range can be measured on that.
                    most = None if name == "division_by_zero" else CASES[name].error
                    tried |= check(self, data, samples, most, CASES[name].tolerance)
                    count += 1
        for data in written_operators():
            with self.subTest(operators_of(data)):
                tried |= check(self, data)
        tried |= check(self, changed(with_composite), reference=small_file())
        self.assertGreater(count, 150)
        # test_state.py has the variables.
        self.assertEqual(SUPPORTED - tried, {"CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"})

    def test_a_clamp_to_one_holds_at_every_width(self):
        with trial_of(one_operator("RELU_0_TO_1")) as trial:
            for options in ({}, {"activation_bits": 16}, {"precision": "*:float", "io": "float"}):
                with self.subTest(**options):
                    self.assertLess(max(trial.check_file(**options)[1]), 0.02)

    def test_mediapipes_transposed_convolution(self):
        for padding, result in ((1, [1, 8, 9, 3]), (2, [1, 9, 10, 3])):
            constants = [np.float32(np.random.default_rng(0).normal(size=[3, 3, 4, 2])), np.float32([1, 2, 3])]
            custom = {"custom": "Convolution2DTransposeBias", "customOptions": list(struct.pack("3i", padding, 3, 2))}
            check(self, one_operator("CUSTOM", None, [1, 4, 3, 2], constants, result, **custom), kernels=XNNPACK)

    def test_a_loop_is_unrolled(self):
        with tempfile.TemporaryDirectory() as folder:
            data = export(folder, (5, 3), layers.LSTM(4, return_sequences=True), layers.GRU(4), batch=1).convert()
        self.assertIn("WHILE", check(self, data))


class Weights(unittest.TestCase):
    def test_each_form_of_the_converter(self):
        def prune(shape, dtype):
            kept = np.random.default_rng(0).random([shape[0] // 4, 1, shape[1]]) < 0.2
            return keras.ops.cast(
                (np.random.default_rng(1).normal(size=[len(kept), 4, shape[1]]) * kept).reshape(shape), dtype
            )

        stack = [layers.Embedding(80, 16), layers.Reshape((2, 3, 16)), layers.Conv2D(128, 2, padding="same")]
        stack += [
            layers.DepthwiseConv2D(3, padding="same"),
            layers.Flatten(),
            layers.Dense(8, kernel_initializer=prune),
        ]
        samples = {"x": np.random.default_rng(0).integers(0, 80, [RUNS, 1, 6], np.int32)}
        small, sparse, references = tf.lite.Optimize.DEFAULT, tf.lite.Optimize.EXPERIMENTAL_SPARSITY, {}
        with tempfile.TemporaryDirectory() as folder:
            export(folder, (6,), *stack, dtype="int32")
            # With int8 weights, the interpreter also rounds each layer's operand.
            for optimizations, types, stored, tolerance in (
                ([small], [tf.float16], schema.TensorType.FLOAT16, 1e-4),
                ([small], [], schema.TensorType.INT8, 0.02),
                ([sparse], [], schema.TensorType.FLOAT32, 1e-4),
                ([small, sparse], [tf.float16], schema.TensorType.FLOAT16, 1e-4),
            ):
                with self.subTest(optimizations=optimizations, types=types):
                    converter = tf.lite.TFLiteConverter.from_saved_model(folder)
                    converter.optimizations, converter.target_spec.supported_types = optimizations, types
                    data = converter.convert()
                    forms = {(each.type, each.sparsity is not None) for each in unpack(data).subgraphs[0].tensors}
                    self.assertIn((stored, sparse in optimizations), forms)
                    # The interpreter misreads sparse float16 weights, so their dense form is the reference.
                    reference = references.setdefault(stored, data)
                    check(self, data, samples, tolerance=tolerance, reference=reference)

    def test_int4_with_a_scale_for_each_column(self):
        codes, steps = np.arange(-8, 7).reshape(3, 5), [0.1, 0.2, 0.3, 0.4, 0.5]
        nibbles, f = np.append(codes, 0) & 15, File()
        stored = f.tensor(
            "w", [3, 5], "int4", np.uint8(nibbles[::2] | nibbles[1::2] << 4), quantization=scales(steps, 1, 2)
        )
        inputs = [f.input("x", [3, 5]), f.add("DEQUANTIZE", [stored], f.tensor("real", [3, 5]))]
        reference = one_operator("ADD", shape=[3, 5], constants=[np.float32((codes - 2) * steps)])
        check(self, f.finish(f.add("ADD", inputs, f.tensor("y", [3, 5]))), reference=reference)

    def test_data_after_the_flatbuffer(self):
        model, tail = unpack(small_file()), b""
        for buffer in model.buffers[1:]:
            buffer.offset, buffer.size = 10001 + len(tail), len(buffer.data)
            tail, buffer.data = tail + bytes(buffer.data), None
        check(self, pack(model).ljust(10001, b"\0") + tail, reference=small_file())


def ends_of(report):
    return [[end["name"] for end in report["tflite"][side]] for side in ("inputs", "outputs")]


class Options(unittest.TestCase):
    def setUp(self):
        self.trial = self.enterContext(trial_of(small_file()))

    def test_the_committed_file_is_current(self):
        self.assertEqual(SMALL_FILE.read_bytes(), small_file())

    def test_keys_come_from_the_signature_or_else_from_the_tensors(self):
        self.assertEqual(ends_of(self.trial.rewrite(mode=None)[1]), [["image"], ["scores"]])
        with trial_of(changed(lambda model, _: model.signatureDefs.clear())) as trial:
            self.assertEqual(ends_of(trial.check_file()[0]), [["x"], ["y"]])

    def test_a_signature_is_chosen(self):
        def add_signature(model, _):
            ends = [[table("TensorMap", name=key, tensorIndex=index)] for index, key in enumerate("ab")]
            model.signatureDefs += [
                table("SignatureDef", inputs=ends[0], outputs=ends[1], signatureKey="squash", subgraphIndex=1)
            ]

        with Trial(changed(add_signature), {"a": np.random.default_rng(0).normal(size=[RUNS, 4])}, {}) as trial:
            self.assertEqual(ends_of(trial.rewrite(signature="squash")[1]), [["a"], ["b"]])
            for name in (None, "other"):
                self.assertRaisesRegex(
                    AssertionError, 'invalid_option.*"classify", "squash"', trial.rewrite, signature=name
                )

    def test_inputs_and_outputs_cut_the_model(self):
        report = self.trial.rewrite(outputs="net/act/Relu,scores")[1]
        self.assertEqual(ends_of(report), [["image"], ["net/act/Relu", "scores"]])
        self.assertRaisesRegex(RefusedError, 'unknown_tensor.*"net/flat"', self.trial.rewrite, outputs="net/flot")
        with Trial(small_file(), {"net/flat": np.random.default_rng(0).normal(size=[RUNS, 2, 8])}, {}) as trial:
            report = trial.rewrite(inputs="net/flat@2x8")[1]
        self.assertEqual(report["tflite"]["outputs"][0]["shape"], [2, 4])
        self.assertNotIn("CONV_2D", report["tflite"]["operators"])

    def test_open_sizes_are_the_samples(self):
        with tempfile.TemporaryDirectory() as folder:
            data = export(folder, (None, None, 2), layers.Conv2DTranspose(2, 3, 2), layers.UpSampling2D()).convert()
        check(self, data, {"x": np.float32(np.random.default_rng(0).normal(size=[RUNS, 1, 5, 4, 2]))})

    def test_a_layer_is_named_by_any_node_that_was_fused_into_it(self):
        for options in ({"exclude": "conv"}, {"exclude": "net/act/*"}, {"precision": "head:float"}):
            # With so few samples, the floor could put the other layer in float too.
            report = self.trial.rewrite(min_r2="off", **options)[1]
            self.assertEqual((report["summary"]["layers"], report["summary"]["layers_quantized"]), (2, 1), options)
        codes = [warning["code"] for warning in self.trial.rewrite(exclude="absent")[1]["warnings"]]
        self.assertIn("unmatched_pattern", codes)

    def test_ranges_go_by_keys_and_names(self):
        path = Path(self.trial.folder.name, "ranges.json")
        path.write_text(json.dumps({"image": [0, 25.5], "y:0": [-1, 1]}))
        report = self.trial.rewrite(ranges=path, min_r2="off")[1]
        self.assertAlmostEqual(report["tflite"]["inputs"][0]["scale"], 0.1)


class Refusals(unittest.TestCase):
    def refusal(self, data, **options):
        with Trial(data, {}, {}) as trial, self.assertRaises(RefusedError) as caught:
            trial.rewrite(samples=None, **options)
        return str(caught.exception)

    def test_other_modes_name_this_one(self):
        self.assertRegex(self.refusal(small_file(), mode="weights"), "unsupported_format.*mode=tflite")

    def test_quantized_activations(self):
        with trial_of(small_file()) as trial:
            for io in ("integer", "float"):
                self.assertRegex(self.refusal(trial.rewrite(io=io)[0]), "unsupported_format.*already quantized")

    def test_what_is_not_supported_is_named(self):
        bounds = [np.int32([0, 1]), np.int32([1, 2]), np.int32([1, 1])]
        matrix, one = np.ones([4, 4], np.float32), np.float32([1])
        both = table("ResizeNearestNeighborOptions", alignCorners=True, halfPixelCenters=True)
        for data, words in (
            (one_operator("SVDF"), 'SVDF node "y": that operator is not supported'),
            (one_operator("CUSTOM", custom="ADD"), "custom ADD node"),
            (
                one_operator("ADD", table("AddOptions", fusedActivationFunction=4), constants=[one]),
                "fused_activation_function is 4",
            ),
            (
                one_operator("FULLY_CONNECTED", table("FullyConnectedOptions", weightsFormat=1), constants=[matrix]),
                "weights_format",
            ),
            (one_operator("STRIDED_SLICE", table("StridedSliceOptions", offset=True), constants=bounds), "offset"),
            (one_operator("RESIZE_NEAREST_NEIGHBOR", both, [1, 2, 3, 1], [np.int32([2, 3])]), "both align_corners"),
            (one_operator("TANH", table("SoftmaxOptions", beta=2)), "field 0 of its options"),
            (one_operator("SOFTMAX", table("AddOptions")), "options of another operator"),
            (one_operator("TANH", constants=[one]), "more operands"),
            (one_operator("CAST", dtype="complex64"), "complex64"),
            (one_operator("TANH", dtype="int32"), "not of the type"),
        ):
            with self.subTest(words):
                self.assertRegex(self.refusal(data), f"unsupported_graph.*{words}")

    def test_the_remedy_cuts_an_operator_off(self):
        def break_last(model, graph):
            model.operatorCodes[graph.operators[-1].opcodeIndex].builtinCode = 999

        with trial_of(changed(break_last), reference=small_file()) as trial:
            self.assertRaisesRegex(RefusedError, "(?s)BUILTIN_999.*net/head/MatMul", trial.rewrite)
            self.assertEqual(trial.rewrite(outputs="net/head/MatMul")[1]["summary"]["layers_quantized"], 2)

    def test_a_jax_model_is_told_to_come_as_a_tflite(self):
        graph = """node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
                          attr { key: "shape" value { shape { dim { size: 1 } dim { size: 4 } } } } }
                   node { name: "y" op: "XlaCallModule" input: "x" }"""
        self.assertRegex(self.refusal(graph.encode(), outputs="y"), "XlaCallModule.*float .tflite")

    def test_indices_and_sizes_are_checked(self):
        def sparse(graph):
            return next(each for each in graph.tensors if each.sparsity).sparsity

        for change, words in (
            (lambda m, g: setattr(g.operators[1], "inputs", [0, 99]), "invalid_model.*tensor that does not exist"),
            (lambda m, g: setattr(g.operators[1], "opcodeIndex", 99), "invalid_model.*lacks an item"),
            (lambda m, g: setattr(g.tensors[1], "buffer", 99), "invalid_model.*lacks an item"),
            (lambda m, g: setattr(m.buffers[1], "offset", 2**64 - 1), "invalid_model.*cut short"),
            (lambda m, g: setattr(g.tensors[1], "shape", [2, 2, 2, 3]), "invalid_model.*more or less data"),
            (lambda m, g: setattr(g.tensors[1].quantization, "quantizedDimension", -1), "invalid_model.*one scale"),
            (lambda m, g: setattr(sparse(g).dimMetadata[1].arrayIndices, "values", [1, 0, 2]), "invalid_model.*sparse"),
            (lambda m, g: setattr(sparse(g), "traversalOrder", [0, 1, 1]), "invalid_model.*sparse"),
            (lambda m, g: setattr(g.operators[-1].builtinOptions, "thenSubgraphIndex", 2), "invalid_model.*subgraph"),
            (lambda m, g: setattr(g.operators[1].builtinOptions, "strideW", 0), "unsupported_graph.*stride"),
            (lambda m, g: g.operators.reverse(), "invalid_graph.*before that is computed"),
            (lambda m, g: g.operators.pop(0), "invalid_graph.*is not computed"),
            (lambda m, g: g.operators.append(g.operators[0]), "invalid_graph.*computed twice"),
        ):
            with self.subTest(words):
                self.assertRegex(self.refusal(changed(change)), words)

    def test_a_subgraph_that_calls_itself(self):
        f = File()
        inputs = [f.constant([True], "bool"), f.input("x", [1, 4])]
        self.assertRegex(
            self.refusal(f.finish(f.add("IF", inputs, f.tensor("y", [1, 4]), table("IfOptions")))), "limit_exceeded"
        )
