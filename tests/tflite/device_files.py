"""Reads a file for what CMSIS-NN gets wrong, and compiles it with Vela."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

from ethosu.vela import vela
from tensorflow.lite.python import schema_py_generated as schema

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
INT4, INT16 = schema.TensorType.INT4, schema.TensorType.INT16
ACCELERATORS = {"ethos-u55": "ethos-u55-128", "ethos-u85": "ethos-u85-256", "ethos-u65": "ethos-u65-256"}


def operators(data):
    """Yields each one's name, its operands, its first result and itself."""
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    for graph in model.subgraphs:
        for each in graph.operators or []:
            code = model.operatorCodes[each.opcodeIndex]
            inputs, outputs = (
                [] if side is None else [graph.tensors[i] for i in side if i >= 0]
                for side in (each.inputs, each.outputs)
            )
            yield NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)], inputs, next(iter(outputs), None), each


def spreads_whole(options, image, weights, result):
    """Whether a transposed convolution has the size that Keras gives it."""
    is_valid = options.padding == schema.Padding.VALID
    return all(
        result[axis] == image[axis] * stride + is_valid * max(weights[axis] - stride, 0)
        for axis, stride in ((1, options.strideH), (2, options.strideW))
    )


def cmsis_faults(data):
    """Micro's Python package has only the reference kernels, so these are read off the file."""
    for name, inputs, result, operator in operators(data):
        odd, options = {INT4, INT16} & {each.type for each in inputs[:2]}, operator.builtinOptions
        if name == "TRANSPOSE_CONV" and options.fusedActivationFunction:
            yield "a transposed convolution with a fused activation"
        if name == "TRANSPOSE_CONV" and not spreads_whole(options, inputs[2].shape, inputs[1].shape, result.shape):
            yield "a transposed convolution that crops its result"
        if name in ("TRANSPOSE", "PAD", "PADV2") and len(inputs[0].shape) > 4:
            yield "a transpose or a pad of over four axes"
        if name == "SOFTMAX" and INT16 in odd and result.shape[-1] == 1:
            yield "a 16-bit softmax of one number"
        if name == "DEPTHWISE_CONV_2D" and INT4 in odd and inputs[0].shape[3] % 2:
            factors = inputs[0].shape[0], options.depthMultiplier, options.dilationHFactor, options.dilationWFactor
            if max(factors) > 1:
                yield "a 4-bit depthwise convolution of an odd depth, with a batch, a multiplier or dilation"
        if name == "CONV_2D" and odd and inputs[0].shape[3] != inputs[1].shape[3]:
            yield "a grouped convolution of 4 or 16 bits"
        if name == "FULLY_CONNECTED" and odd and len(inputs[1].quantization.scale) > 1:
            yield "a dense layer of 4 or 16 bits with a scale for each channel"


def run_vela(folder, device):
    os.chdir(folder)
    with open("log", "w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.exit(vela.main(["m.tflite", "--accelerator-config", ACCELERATORS[device], "--output-dir", "."]))


def left_on_cpu(data, device="ethos-u55"):
    """The operators that Vela does not give to the NPU."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.tflite").write_bytes(data)
        process = multiprocessing.get_context("fork").Process(target=run_vela, args=(folder, device))
        process.start()
        process.join()
        assert process.exitcode == 0, "Vela fails: " + Path(folder, "log").read_text()[-160:]
        return sorted({name for name, *_ in operators(Path(folder, "m_vela.tflite").read_bytes())} - {"CUSTOM"})
