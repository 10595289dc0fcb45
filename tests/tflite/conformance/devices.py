"""Runs a file in TensorFlow Lite Micro."""

import multiprocessing

import numpy as np
from runtime import KERNELS, Lite
from subjects import feeds, stacked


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
