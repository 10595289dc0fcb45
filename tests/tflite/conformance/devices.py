"""Runs a file in TensorFlow Lite Micro and through Vela, and reads it for what CMSIS-NN gets wrong."""

import multiprocessing
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from runtime import KERNELS, Lite
from subjects import feeds, stacked
from tensorflow.lite.python import schema_py_generated as schema

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
INT4, INT16 = schema.TensorType.INT4, schema.TensorType.INT16


class Micro(Lite):
    """Takes the names and scales from TensorFlow Lite's interpreter, and computes in Micro's."""

    def __init__(self, data, arena):
        from tflite_micro.python.tflite_micro import runtime

        super().__init__(data, KERNELS.BUILTIN_REF)
        self.micro = runtime.Interpreter.from_bytes(data, arena_size=arena)
        self.places = {
            each["index"]: place
            for side in (self.interpreter.get_input_details(), self.interpreter.get_output_details())
            for place, each in enumerate(side)
        }

    def run(self, samples):
        return stacked(map(self.invoke, feeds(samples)))

    def put(self, tensor, array):
        self.micro.set_input(array, self.places[tensor["index"]])

    def step(self):
        self.micro.invoke()

    def take(self, tensor):
        return np.array(self.micro.get_output(self.places[tensor["index"]]))


def starts(data, arena):
    """In a process of its own, since too small an arena can abort."""
    process = multiprocessing.get_context("fork").Process(target=Micro, args=(data, arena))
    process.start()
    process.join()
    return process.exitcode == 0


def operators(data):
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    for graph in model.subgraphs:
        for each in graph.operators or []:
            code = model.operatorCodes[each.opcodeIndex]
            yield (
                NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)],
                [graph.tensors[i] for i in each.inputs if i >= 0],
                each,
            )


def cmsis_faults(data):
    """Micro's Python package has only the reference kernels, so these are read off the file."""
    for name, inputs, operator in operators(data):
        odd, options = {INT4, INT16} & {each.type for each in inputs[:2]}, operator.builtinOptions
        if name == "TRANSPOSE_CONV" and options.fusedActivationFunction:
            yield "a transposed convolution with a fused activation"
        if name == "TRANSPOSE" and len(inputs[0].shape) > 4:
            yield "a transpose of over four axes"
        if name == "CONV_2D" and odd and inputs[0].shape[3] != inputs[1].shape[3]:
            yield "a grouped convolution of 4 or 16 bits"
        if (
            name == "DEPTHWISE_CONV_2D"
            and INT4 in odd
            and inputs[1].shape[3] % 2
            and options.padding == schema.Padding.SAME
            and max(options.dilationHFactor, options.dilationWFactor) > 1
        ):
            yield "a dilated 4-bit depthwise convolution of an odd depth"
        if name == "FULLY_CONNECTED" and odd and len(inputs[1].quantization.scale) > 1:
            yield "a dense layer of 4 or 16 bits with a scale for each channel"


def left_on_cpu(data):
    """The operators that Vela does not give to an Ethos-U55."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.tflite").write_bytes(data)
        done = subprocess.run(
            [
                sys.executable,
                "-m",
                "ethosu.vela",
                "m.tflite",
                "--accelerator-config",
                "ethos-u55-128",
                "--output-dir",
                ".",
            ],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, "Vela fails: " + (done.stdout + done.stderr)[-160:]
        return sorted({name for name, _, _ in operators(Path(folder, "m_vela.tflite").read_bytes())} - {"CUSTOM"})
