"""Runs a .tflite in the stock interpreter, and makes one with the stock converter."""

import numpy as np
import tensorflow as tf
from subjects import feeds, stacked

KERNELS = tf.lite.experimental.OpResolverType


class Lite:
    def __init__(self, data, kernels=KERNELS.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
        self.interpreter = tf.lite.Interpreter(model_content=data, experimental_op_resolver_type=kernels)
        self.types = {np.dtype(tensor["dtype"]).name for tensor in self.interpreter.get_tensor_details()}
        self.has_floats = bool(self.types & {"float32", "float16"})
        self.has_signature = "serving_default" in self.interpreter.get_signature_list()
        if self.has_signature:
            runner = self.interpreter.get_signature_runner("serving_default")
            self.inputs, self.outputs = runner.get_input_details(), runner.get_output_details()
            del runner
        else:
            self.inputs, self.outputs = (
                {each["name"]: each for each in side}
                for side in (self.interpreter.get_input_details(), self.interpreter.get_output_details())
            )

    def run(self, samples):
        """Takes and gives real values, by name."""
        rows = feeds(samples)
        for name, array in rows[0].items():
            if tuple(self.input(name)["shape"]) != array.shape:
                self.interpreter.resize_tensor_input(self.input(name)["index"], array.shape, strict=True)
        self.interpreter.allocate_tensors()
        return stacked(map(self.invoke, rows))

    def input(self, name):
        if len(self.inputs) == 1:
            return next(iter(self.inputs.values()))
        return self.inputs.get(name) or self.inputs["serving_default_" + name]

    def invoke(self, feed):
        for name, array in feed.items():
            tensor = self.input(name)
            scale, zero = tensor["quantization"]
            if scale:
                bounds = np.iinfo(tensor["dtype"])
                array = np.clip(np.round(array / scale + zero), bounds.min, bounds.max)
            self.put(tensor, array.astype(tensor["dtype"]))
        self.step()
        return {name: self.real(tensor) for name, tensor in self.outputs.items()}

    def put(self, tensor, array):
        self.interpreter.set_tensor(tensor["index"], array)

    def step(self):
        self.interpreter.invoke()

    def take(self, tensor):
        return self.interpreter.get_tensor(tensor["index"])

    def real(self, tensor):
        (scale, zero), array = tensor["quantization"], self.take(tensor)
        return (np.float32(array) - zero) * scale if scale else array


def decibels(got, want):
    """Signal to noise of the worst output that is not an index. Outputs are paired by name, else by the best fit."""

    def one(a, b):
        return float(
            10 * np.log10(np.sum(np.float64(b) ** 2) / (np.sum((np.float64(a).reshape(b.shape) - b) ** 2) + 1e-30))
        )

    return min(
        one(got[name], array)
        if name in got
        else max(one(each, array) for each in got.values() if each.size == array.size)
        for name, array in want.items()
        if array.dtype.kind == "f" or array.dtype == np.uint8
    )


def stock(subject):
    converter = subject.converter()
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (
        feed if len(feed) > 1 else list(feed.values()) for feed in feeds(subject.calibration)
    )
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()
