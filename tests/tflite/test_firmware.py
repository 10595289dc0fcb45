"""What firmware relies on: the order of the ends, the arena and its plan, max_flash and max_ram, and the header."""

import functools
import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.lite.python import schema_py_generated as schema
from tflite_micro.python.tflite_micro import runtime

from tests.support.daemon import PATIENCE, ROOT, run_quantd
from tests.support.docs import code_blocks, run_commands

FOLDER = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
ODD_NAMES = ["a*/b", "why??/", "line\\\nbreak", 'quote"', "größe", "a_b", "a-b", "a_b_1", "count", "9", "%s%n"]


def listed():
    inputs = [keras.Input((size,), name=name) for name, size in (("zeta", 4), ("Alpha", 5), ("mid", 6))]
    joined = layers.Concatenate()(inputs)
    return keras.Model(inputs, [layers.Dense(size)(joined) for size in range(1, 13)])


def mobile():
    """Micro's own planner takes a sixth more than the peak for these first layers of a MobileNet."""
    x = image = keras.Input((48, 48, 3))
    x = layers.Conv2D(8, 3, 2, "same", activation="relu")(x)
    for width, stride in ((16, 1), (32, 2)):
        x = layers.Conv2D(width, 1, activation="relu")(layers.DepthwiseConv2D(1, stride)(x))
    x = layers.Conv2DTranspose(2, 2)(x + layers.Conv2D(32, 3, padding="same")(x))
    return keras.Model(image, layers.Dense(3, activation="softmax")(layers.Flatten()(x)))


def branches():
    """Three layers of one size, of which the middle one matters a hundred times less than the others."""
    x = keras.Input((64,))
    parts = [layers.Dense(64, name=name)(x) * gain for name, gain in (("first", 1), ("faint", 0.01), ("last", 1))]
    return keras.Model(x, layers.Add()(parts))


def large_and_small():
    """The large layer loses less for each byte that it saves, and the small one less in all."""
    x = keras.Input((64,))
    large = layers.Dense(64, name="large")(layers.Concatenate()([x] * 8))
    return keras.Model(x, large + 0.6 * layers.Dense(64, name="small")(x))


def uneven():
    """In int8, its one large column leaves nothing of the others."""
    x = keras.Input((64,))
    y = layers.Dense(64, activation="relu", name="wide")(layers.Dense(64, name="front")(x))
    joined = layers.Concatenate()([1e4 + y[:, :1], y])
    return keras.Model(x, [joined, layers.Dense(64, name="side")(x)])


def oddly_named():
    x = keras.Input((8,), name="x")
    return keras.Model(x, {name: layers.Dense(2)(x) for name in ODD_NAMES})


def looped():
    x = keras.Input((6, 4))
    return keras.Model(x, layers.GRU(5)(layers.LSTM(8, return_sequences=True)(x)))


class Echo(layers.Layer):
    def build(self, shape):
        self.last = self.add_weight((1, shape[-1]), "zeros", trainable=False)

    def call(self, x):
        y = x + 0.5 * self.last
        self.last.assign(keras.ops.reshape(y, self.last.shape))
        return y

    def compute_output_shape(self, shape):
        return shape


def streaming():
    x = keras.Input((4,))
    return keras.Model(x, Echo()(layers.Dense(8)(x)))


@functools.cache
def saved(build):
    keras.utils.set_random_seed(1)
    model, path = build(), FOLDER / build.__name__
    model.export(path, verbose=False)
    np.savez(f"{path}.npz", **{x.name: np.random.randn(32, *x.shape[1:]) for x in model.inputs})
    return path


class Result:
    def __init__(self, build, name="result.tflite", **options):
        self.path, report = FOLDER / name, FOLDER / "report.json"
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        report.unlink(missing_ok=True)
        model = saved(build)
        done = run_quantd("rewrite", model, f"--samples={model}.npz", "-o", self.path, "--report", report, *flags)
        self.status, self.message = done.returncode, done.stderr.decode()
        self.report = json.loads(report.read_text()) if report.exists() else None
        self.file = self.report and self.report["tflite"]
        self.data = None if self.status else self.path.read_bytes()

    def remedy(self):
        return {name.replace("-", "_"): value for name, value in re.findall(r"--(max-\w+)[ =](\d+)", self.message)}


def plan_of(data):
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    entries = [each for each in model.metadata if each.name == b"OfflineMemoryAllocation"]
    return model, [model.buffers[each.buffer].data.view(np.int32) for each in entries]


def run_in_micro(data, arena, inputs):
    micro = runtime.Interpreter.from_bytes(data, arena_size=arena)
    for index, array in enumerate(inputs):
        micro.set_input(array, index)
    micro.invoke()
    return micro


class Order(unittest.TestCase):
    def check(self, result, inputs, outputs):
        lite = tf.lite.Interpreter(model_content=result.data)
        sides = {"inputs": (lite.get_input_details(), inputs), "outputs": (lite.get_output_details(), outputs)}
        for side, (details, sizes) in sides.items():
            self.assertEqual([each["shape"][1] for each in details], sizes)
            self.assertEqual([(each["index"], each["shape"][1]) for each in result.file[side]], list(enumerate(sizes)))

    def test_is_that_of_the_keras_model(self):
        self.check(Result(listed), [4, 5, 6], list(range(1, 13)))

    def test_is_that_of_the_options_for_the_side_that_they_name(self):
        self.check(Result(listed, outputs="output_9,output_1"), [4, 5, 6], [10, 2])
        self.check(Result(listed, inputs="mid,zeta,Alpha"), [6, 4, 5], list(range(1, 13)))


class Arena(unittest.TestCase):
    def test_the_plan_stays_at_the_peak_and_changes_no_output(self):
        result = Result(mobile, device="micro")
        model, (plan,) = plan_of(result.data)
        tensors = model.subgraphs[0].tensors
        self.assertEqual(list(plan[:3]), [1, 1, len(tensors)])
        end = max(offset + np.prod(each.shape) for offset, each in zip(plan[3:], tensors) if offset >= 0)
        self.assertLessEqual(end, result.file["peak_activation_bytes"] + 128)

        image = np.random.RandomState(0).randint(-128, 128, (1, 48, 48, 3), np.int8)
        unplanned = result.data.replace(b"OfflineMemoryAllocation", b"OfflineMemoryAllocatioX")
        np.testing.assert_array_equal(
            run_in_micro(result.data, result.file["arena_bytes"], [image]).get_output(0),
            run_in_micro(unplanned, 10**6, [image]).get_output(0),
        )

    def test_a_file_for_the_npu_leaves_the_plan_to_vela(self):
        result = Result(mobile, device="ethos-u55")
        runtime.Interpreter.from_bytes(result.data, arena_size=result.file["arena_bytes"])
        vela = [sys.executable, "-m", "ethosu.vela", result.path, "--accelerator-config=ethos-u55-128"]
        subprocess.run([*vela, f"--output-dir={FOLDER}"], check=True, capture_output=True, timeout=PATIENCE)
        model, (plan,) = plan_of((FOLDER / "result_vela.tflite").read_bytes())
        self.assertEqual(plan[2], sum(len(graph.tensors) for graph in model.subgraphs))


class Limits(unittest.TestCase):
    def check_refusal(self, build, **options):
        """Returns what the remedy gives."""
        refused = Result(build, **options)
        self.assertEqual(refused.status, 1)
        self.assertIn("does_not_fit", refused.message)
        result = Result(build, **{**options, **refused.remedy()})
        self.assertEqual(result.status, 0, result.message)
        self.assertEqual(len(result.data), refused.report["summary"]["bytes_after"])
        return result

    def test_a_file_that_fits_stays_as_it_is(self):
        whole = Result(branches, device="micro")
        fitted = Result(branches, device="micro", max_flash=len(whole.data), max_ram=whole.file["arena_bytes"])
        self.assertEqual(fitted.data, whole.data)

    def test_the_layer_that_loses_least_goes_to_4_bits(self):
        for device in ("litert", "micro"):
            most = len(Result(branches, device=device).data) - 1000
            result = Result(branches, device=device, max_flash=most)
            self.assertLessEqual(len(result.data), most)
            self.assertRegex(result.report["precision"], r"^[^,]*faint[^,]*:w4a8$")
            self.assertEqual(Result(branches, device=device, precision=result.report["precision"]).data, result.data)

    def test_a_small_excess_costs_a_small_layer(self):
        whole = len(Result(large_and_small).data)
        for excess, layer in ((1000, "small"), (5000, "large")):
            precision = Result(large_and_small, max_flash=whole - excess).report["precision"]
            self.assertRegex(precision, f"^[^,]*/{layer}[^,]*$")

    def test_the_remedy_is_the_smallest_file(self):
        self.assertEqual(self.check_refusal(branches, max_flash=1000).report["precision"].count("w4a8"), 3)
        self.check_refusal(branches, max_ram=100)
        self.check_refusal(branches, device="micro", max_flash=1000, max_ram=1000)

    def test_min_snr_is_not_given_up(self):
        result = self.check_refusal(branches, max_flash=1000, min_snr=30)
        self.assertEqual(result.report["precision"].count("w4a8"), 1)
        self.assertGreaterEqual(result.report["accuracy"]["outputs"][0]["snr_db"], 30)

    def test_a_file_that_the_floor_raised_fits_too(self):
        whole = Result(uneven)
        self.assertIn("raised", [each["code"] for each in whole.report["warnings"]])
        result = Result(uneven, max_flash=len(whole.data) - 1000)
        self.assertLessEqual(len(result.data), len(whole.data) - 1000)
        self.assertGreaterEqual(min(each["r2"] for each in result.report["accuracy"]["outputs"]), 0.9)

    def test_the_npu_and_chosen_layers_get_no_4_bits(self):
        self.assertEqual(self.check_refusal(branches, device="ethos-u55", max_flash=1000).report["precision"], "")
        self.assertNotIn("w4a8", self.check_refusal(branches, precision="*:w8a8", max_flash=1000).report["precision"])

    def test_4_bits_are_not_taken_where_they_would_pass_max_ram(self):
        whole = Result(large_and_small, device="micro")
        limits = {"max_flash": len(whole.data) - 5000, "max_ram": whole.file["arena_bytes"] + 8000}
        precision = self.check_refusal(large_and_small, device="micro", **limits).report["precision"]
        self.assertRegex(precision, "^[^,]*/small[^,]*$")


# It is C and C++, and writes all that the header holds to files.
PROGRAM = """
#include <stdio.h>
#include <string.h>
#include "model.h"
#include "model.h"

static void save(const char *side, const char *part, int index, const void *data, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "%s%d.%s", side, index, part);
    FILE *file = fopen(path, "wb");
    fwrite(data, 1, size, file);
    fclose(file);
}

static void save_side(const char *side, const struct model_tensor *t, int count)
{
    for (; count > 0; count--, t++) {
        const float numbers[] = { t->scale, (float)t->zero_point, t->test_tolerance };
        save(side, "name", t->index, t->name, strlen(t->name));
        save(side, "shape", t->index, t->shape, t->rank * sizeof *t->shape);
        save(side, "numbers", t->index, numbers, sizeof numbers);
        save(side, "data", t->index, t->test_data, t->bytes);
    }
}

int main(void)
{
    save("model", "tflite", 0, model_data, model_data_size);
    save_side("inputs", model_inputs, model_input_count);
    save_side("outputs", model_outputs, model_output_count);
    printf("%d %d %d", model_arena_size, model_operator_count, (int)((uintptr_t)model_data % 16));
#ifdef __cplusplus
    struct { METHODS } resolver;
    return !model_add_operators(resolver);
#endif
}
"""


class Docs(unittest.TestCase):
    def test_the_page_on_microcontrollers(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "deploy").symlink_to(ROOT / "deploy")
        run_commands("".join(code_blocks("microcontrollers.md", "sh")), Path(sys.executable).parent, cwd=folder)
        (setup,) = code_blocks("microcontrollers.md", "cpp")
        self.assertIn("".join(setup.split()), re.sub(r"[\s*]", "", (folder / "model.h").read_text()))
        self.assertLessEqual((folder / "small.tflite").stat().st_size, 9000)
        self.assertIn(b"ethos-u", (folder / "output/npu_vela.tflite").read_bytes())


class Header(unittest.TestCase):
    def check(self, build, **options):
        result = Result(build, "model.h", **options)
        self.assertEqual(result.status, 0, result.message)
        methods = re.findall(r"resolver\.(\w+)\(", result.data.decode("ascii"))
        self.assertEqual({each[3:].upper() for each in methods}, {x.replace("_", "") for x in result.file["operators"]})
        (FOLDER / "main.c").write_text(
            PROGRAM.replace("METHODS", "".join(f"int {x}() {{ return 0; }}" for x in methods))
        )
        for compiler in (["cc", "-std=c99"], ["clang++", "-xc++", "-std=c++11"]):
            strictly = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-trigraphs"]
            subprocess.run([*compiler, *strictly, "main.c", "-o", "main"], cwd=FOLDER, check=True)
            printed = subprocess.check_output(["./main"], cwd=FOLDER, text=True)
            self.assertEqual(printed, f"{result.file['arena_bytes']} {len(methods)} 0")

        data = (FOLDER / "model0.tflite").read_bytes()
        self.assertEqual(data, Result(build, device="micro", **options).data)
        inputs, outputs = ([self.read(side, end) for end in result.file[side]] for side in ("inputs", "outputs"))
        micro = run_in_micro(data, result.file["arena_bytes"], [array for array, _ in inputs])
        for index, (array, tolerance) in enumerate(outputs):
            np.testing.assert_allclose(np.float64(micro.get_output(index)), array, rtol=0, atol=tolerance)
            self.assertLess(tolerance, np.abs(np.float64(array)).max())

    def read(self, side, end):
        stem = FOLDER / f"{side}{end['index']}"
        scale, zero_point, tolerance = np.fromfile(f"{stem}.numbers", np.float32)
        self.assertEqual(Path(f"{stem}.name").read_bytes().decode().replace("\n", "\\x0a"), end["name"])
        self.assertEqual(list(np.fromfile(f"{stem}.shape", np.int32)), end["shape"])
        self.assertEqual((scale, zero_point), (np.float32(end["scale"] or 0), end["zero_point"] or 0))
        return np.fromfile(f"{stem}.data", end["dtype"]).reshape(end["shape"]), tolerance

    def test_its_test_vector_holds_in_micro(self):
        self.check(mobile)
        self.check(branches, io="float")
        self.check(branches, activation_bits=16)
        self.check(looped)

    def test_it_counts_the_variables(self):
        self.check(streaming)
        self.assertIn("model_variable_count = 1\n", (FOLDER / "model.h").read_text())

    def test_names_stay_text(self):
        self.check(oddly_named)
        names = {(FOLDER / f"outputs{index}.name").read_text("utf-8") for index in range(len(ODD_NAMES))}
        self.assertEqual(names, set(ODD_NAMES))

    def test_the_name_and_the_options_must_agree(self):
        for name, options in (
            ("model.h", {"mode": "eval"}),
            ("model.h", {"container": "graphdef"}),
            ("model.h", {"device": "litert"}),
            ("model.tflite", {"container": "header"}),
            ("model.txt", {"container": "header", "mode": "weights"}),
        ):
            self.assertEqual(Result(branches, name, **options).status, 2, options)
