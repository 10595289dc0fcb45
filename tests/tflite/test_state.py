"""Streaming models, whose state is a variable or an output that is fed back, over a whole sequence."""

import functools
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tflite_micro.python.tflite_micro import runtime

from tests.support.daemon import PATIENCE, run_quantd
from tests.tflite.files import BUILT_IN, REFERENCE, XNNPACK, RefusedError, decode, encode, error_of
from tests.tflite.float_files import pack, schema, streaming_file, unpack

tf1 = tf.compat.v1
FOLDER = tempfile.TemporaryDirectory()
STEPS, FRAME = 96, (1, 1, 4)
MICRO = "micro"
NAMES = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}


def tearDownModule():
    FOLDER.cleanup()


def frames(seed=0):
    return np.float32(np.random.default_rng(seed).uniform(-1, 1, (STEPS, *FRAME)))


def weights(*shape):
    return np.float32(np.random.default_rng(shape).normal(size=shape) / np.sqrt(np.prod(shape[:-1])))


def ring_buffers(m):
    """As in kws_streaming. The second buffer does not start empty."""
    m.first, m.second = tf.Variable(tf.zeros((1, 3, 4))), tf.Variable(tf.fill((1, 6, 8), 0.5))

    def stream(buffer, x):
        memory = tf.concat([buffer[:, 1:], x], 1)
        with tf.control_dependencies([buffer.assign(memory)]):
            return tf.nn.conv1d(memory, weights(*memory.shape[1:], 8), 1, "VALID")

    return lambda x: stream(m.second, tf.nn.relu(stream(m.first, x), name="hidden"))


def delay_line(m):
    """One variable takes another's old value, and one is read again after it is assigned."""
    m.newer, m.older, m.scratch = (tf.Variable(tf.fill(FRAME, first)) for first in (0.25, -0.5, 9.0))

    def step(x):
        oldest = m.older.read_value()
        m.older.assign(m.newer)
        m.newer.assign(x)
        m.scratch.assign(oldest * 0.5)
        return m.scratch + m.older - m.newer

    return step


def scalars(m):
    """An integer that alternates, and a moving average."""
    m.count, m.average = tf.Variable(1), tf.Variable(0.3)

    def step(x):
        m.count.assign_add(1)
        m.count.assign(3 - m.count)
        m.average.assign_sub(0.25 * (m.average - tf.reduce_mean(x)))
        return x * m.average + tf.cast(m.count, tf.float32)

    return step


def read_in_a_loop(m):
    m.last = tf.Variable(tf.zeros(FRAME))

    def step(x):
        y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * 0.5 + m.last), [0, x])[1]
        m.last.assign(x)
        return y

    return step


def assigned_in_parts(m):
    m.rows = tf.Variable(tf.zeros((3, 4)))

    def step(x):
        m.rows.scatter_nd_update([[2]], m.rows[1:2])
        m.rows.scatter_nd_update([[1]], x[0])
        return m.rows + x

    return step


def assigned_to_slices(m):
    m.rows, m.ring, m.at = tf.Variable(tf.ones((1, 3, 4))), tf.Variable(tf.zeros((3, 4))), tf.Variable(0)

    def step(x):
        m.rows[:, :-1].assign(m.rows[:, 1:])
        m.rows[:, -1].assign(x[0])
        m.rows[..., 0, ::-2].assign(x[0, :, :2])
        m.ring[m.at].assign(x[0, 0])
        m.at.assign((m.at + 1) % 3)
        return m.rows + m.ring

    return step


def scattered_by_rows(m):
    m.rows, m.at = tf.Variable(tf.zeros((3, 4))), tf.Variable([0])

    def step(x):
        m.rows.scatter_update(tf.IndexedSlices(x[0], m.at))
        m.at.assign((m.at + 1) % 3)
        m.rows.scatter_add(tf.IndexedSlices(x[0, 0], 1))
        m.rows.scatter_sub(tf.IndexedSlices(0.25, [0, 0]))
        m.rows.scatter_max(tf.IndexedSlices(-x[0], m.at))
        return m.rows + x

    return step


def running_sum(m):
    m.total = tf.Variable(tf.zeros(FRAME))
    return lambda x: m.total.assign_add(tf.abs(x)) @ weights(4, 4)


def recurrent(kind):
    def build(m):
        keras.utils.set_random_seed(0)
        layer = kind(8, stateful=True)
        layer.build((1, 12, 4))
        m.held = [each.value for each in (*layer.weights, *layer.states)]
        return lambda x: layer(x * np.float32(np.linspace(-1, 1, 12))[:, None])

    return build


def assigned_in_a_cond(m):
    m.peak = tf.Variable(tf.zeros(FRAME))
    return lambda x: tf.cond(x[0, 0, 0] > 0, lambda: m.peak.assign(x) + x, lambda: m.peak - x)


MODELS = {
    "ring_buffers": ring_buffers,
    "delay_line": delay_line,
    "scalars": scalars,
    "read_in_a_loop": read_in_a_loop,
    "assigned_in_parts": assigned_in_parts,
    "assigned_to_slices": assigned_to_slices,
    "scattered_by_rows": scattered_by_rows,
    "running_sum": running_sum,
    "lstm": recurrent(layers.LSTM),
    "gru": recurrent(layers.GRU),
    "assigned_in_a_cond": assigned_in_a_cond,
}
VARIABLE_COUNTS = {"ring_buffers": 2, "delay_line": 2, "scalars": 2, "read_in_a_loop": 1, "lstm": 2, "gru": 1}


@functools.cache
def saved(name):
    """The SavedModel's path, and what TensorFlow computes from a sequence that quantd is not sent."""
    module, path = tf.Module(), Path(FOLDER.name, name)
    step = MODELS[name](module)
    serve = tf.function(lambda x: {"y": step(x)}, input_signature=[tf.TensorSpec(FRAME)], autograph=False)
    tf.saved_model.save(module, str(path), serve.get_concrete_function())
    return path, np.stack([serve(x)["y"] for x in frames(1)])


def written(name, data):
    Path(FOLDER.name, name).write_bytes(data)
    return Path(FOLDER.name, name)


def rewrite(model, samples=None, validation=None, **options):
    report = Path(FOLDER.name, "report.json")
    for name, arrays in (("samples", samples or {"x": frames()}), ("validation", validation)):
        if arrays:
            options[name] = Path(FOLDER.name, name + ".npz")
            np.savez(options[name], **arrays)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    done = run_quantd("rewrite", model, "-o", "-", "--report", report, *flags)
    if done.returncode:
        raise RefusedError(done.stderr.decode())
    return done.stdout, json.loads(report.read_text())


def stream(data, kernels, sequence, states=()):
    """The first output that is no state, for each frame. Those in `states` are fed back as their codes."""
    lite = tf.lite.Interpreter(
        model_content=data, experimental_op_resolver_type=BUILT_IN if kernels == MICRO else kernels
    )
    inputs, outputs = ({x["name"]: x for x in side} for side in (lite.get_input_details(), lite.get_output_details()))
    if kernels == MICRO:
        micro = runtime.Interpreter.from_bytes(data, arena_size=1 << 20)
        put = lambda name, codes: micro.set_input(codes, list(inputs).index(name))  # noqa: E731
        take = lambda name: np.array(micro.get_output(list(outputs).index(name)))  # noqa: E731
    else:
        lite.allocate_tensors()
        put = lambda name, codes: lite.set_tensor(inputs[name]["index"], codes)  # noqa: E731
        take = lambda name: lite.get_tensor(outputs[name]["index"])  # noqa: E731
    states = dict(states)
    (frame,), (result,) = set(inputs) - set(states), set(outputs) - set(states.values())
    feed, results = {name: encode(np.zeros(inputs[name]["shape"]), inputs[name]) for name in states}, []
    for x in sequence:
        for name, codes in {frame: encode(x, inputs[frame]), **feed}.items():
            put(name, codes)
        (micro if kernels == MICRO else lite).invoke()
        feed = {name: take(output) for name, output in states.items()}
        results.append(decode(take(result), outputs[result]))
    return np.stack(results)


def operators_of(data):
    model = unpack(data)
    codes = [NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in model.operatorCodes]
    return [codes[op.opcodeIndex] for op in model.subgraphs[0].operators]


def compile_in_vela(data, npu):
    vela = [Path(sys.executable).with_name("vela"), written("npu.tflite", data), "--output-dir", FOLDER.name]
    subprocess.run([*vela, f"--accelerator-config=ethos-{npu}"], capture_output=True, timeout=PATIENCE, check=True)
    return Path(FOLDER.name, "npu_vela.tflite").read_bytes()


ALL_FLOAT = {"precision": "*:float", "io": "float"}


class Variables(unittest.TestCase):
    def check(self, model, want, most, kernel_sets=(REFERENCE, BUILT_IN, XNNPACK, MICRO), **options):
        data, report = rewrite(model, **options)
        for kernels in kernel_sets:
            self.assertLess(error_of(stream(data, kernels, frames(1)), want), most, f"{kernels} with {options}")
        return data, report

    def test_each_model_follows_tensorflow(self):
        for name, count in VARIABLE_COUNTS.items():
            with self.subTest(name):
                self.check(*saved(name), 1e-5, (REFERENCE, XNNPACK), **ALL_FLOAT)
                self.check(*saved(name), 0.02, device="micro", activation_bits=16)
                data, report = self.check(*saved(name), 0.06, device="micro")
                self.assertTrue(report["summary"]["fully_quantized"])
                self.assertLessEqual({warning["code"] for warning in report["warnings"]}, {"no_layers"})
                self.assertEqual([state["output"] for state in report["tflite"]["states"]], [None] * count)
                self.assertEqual(operators_of(data).count("ASSIGN_VARIABLE"), count)
                for section, side, key in (
                    ("tflite", "inputs", "x"),
                    ("tflite", "outputs", "y"),
                    ("accuracy", "outputs", "y"),
                ):
                    self.assertEqual([end["name"] for end in report[section][side]], [key])

    def test_float_files_follow_tensorflow(self):
        for name in ("ring_buffers", "delay_line", "scalars", "lstm"):
            with self.subTest(name):
                path, want = saved(name)
                model = written("float.tflite", tf.lite.TFLiteConverter.from_saved_model(str(path)).convert())
                self.check(model, want, 1e-5, (BUILT_IN,), **ALL_FLOAT)
                _, report = self.check(model, want, 0.06, (BUILT_IN,))
                self.assertEqual(len(report["tflite"]["states"]), VARIABLE_COUNTS[name])

    def test_a_variable_that_no_run_assigns_is_a_constant(self):
        data = streaming_file()
        _, report = self.check(written("streaming.tflite", data), stream(data, BUILT_IN, frames(1)), 0.03)
        self.assertEqual([state["name"] for state in report["tflite"]["states"]], ["last"])

    def test_reference_variables_follow_tensorflow(self):
        with tf.Graph().as_default(), tf1.Session() as session:
            x = tf1.placeholder(tf.float32, FRAME, "x")
            h = tf1.get_variable("h", initializer=tf.fill(FRAME, 0.5), use_resource=False)
            with tf.control_dependencies([tf1.assign(h, tf.tanh(h @ weights(4, 4) + x))]):
                y = tf.add(h.read_value(), x, "y")
            session.run(h.initializer)
            prefix = tf1.train.Saver().save(session, str(Path(FOLDER.name, "checkpoint/model")))
            want = np.stack([session.run(y, {x: each}) for each in frames(1)])
        self.check(prefix, want, 1e-5, (BUILT_IN,), outputs="y", **ALL_FLOAT)

    def test_a_model_that_is_cut_short_keeps_the_state_before_the_cut(self):
        path, _ = saved("ring_buffers")
        padded = np.concatenate([np.zeros((2, *FRAME), "float32"), frames(1)])[:, 0, 0]
        want = np.maximum([np.einsum("tc,tcn", padded[i : i + 3], weights(3, 4, 8)) for i in range(STEPS)], 0)
        hidden = next(each["tensor"] for each in rewrite(path)[1]["quantizers"] if "hidden" in each["tensor"])
        _, report = self.check(path, want[:, None, None], 0.03, (BUILT_IN,), outputs=hidden)
        self.assertEqual([state["shape"] for state in report["tflite"]["states"]], [[1, 3, 4]])

    def test_a_ring_buffer_keeps_its_codes(self):
        data, report = rewrite(saved("ring_buffers")[0], io="float")
        self.assertEqual([state["dtype"] for state in report["tflite"]["states"]], ["int8"] * 2)
        self.assertEqual(operators_of(data).count("QUANTIZE"), 1)
        self.assertNotIn("MUL", operators_of(data))

    def test_the_report_foresees_what_vela_leaves_on_the_cpu(self):
        for name, device in (("ring_buffers", "u55-128"), ("ring_buffers", "u85-256"), ("delay_line", "u85-256")):
            data, report = rewrite(saved(name)[0], device="ethos-" + device[:3])
            left = set(operators_of(compile_in_vela(data, device))) - {"CUSTOM"}
            self.assertEqual(left, set(report["tflite"]["cpu_operators"]))

    def test_vela_keeps_each_read_before_its_assignment(self):
        for name, count in (("ring_buffers", 3), ("delay_line", 4)):
            data, _ = rewrite(saved(name)[0], device="ethos-u55")
            compiled = compile_in_vela(data, "u55-128")
            names, uses = operators_of(compiled), {}
            self.assertEqual(set(names), {"CUSTOM", "CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"})
            self.assertLess(names.index("CALL_ONCE"), names.index("ASSIGN_VARIABLE"))
            for operator, op in zip(names, unpack(compiled).subgraphs[0].operators):
                if operator.endswith("_VARIABLE"):
                    uses.setdefault(op.inputs[0], []).append(operator)
            self.assertEqual(list(uses.values()), [["READ_VARIABLE", "ASSIGN_VARIABLE"]] * count)

    def test_the_u55_does_not_wait_for_call_once(self):
        """Vela moves that operator behind the first reads, so Micro must get the first values without it."""
        for name, options in (("delay_line", {}), ("delay_line", {"activation_bits": 16}), ("scalars", {})):
            with self.subTest(name, **options):
                data, _ = self.check(*saved(name), 0.06, device="ethos-u55", **options)
                model = unpack(data)
                del model.subgraphs[0].operators[operators_of(data).index("CALL_ONCE")]
                late = stream(pack(model), MICRO, frames(1))
                np.testing.assert_array_equal(late, stream(data, MICRO, frames(1)))

    def test_a_keras_model_that_tensorflow_saved_keeps_its_state(self):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([layers.Input(FRAME[1:], 1), layers.GRU(8, stateful=True), layers.Dense(3)])
        model(frames()[0])
        path = Path(FOLDER.name, "keras")
        tf.saved_model.save(model, str(path))
        self.check(path, np.stack([model(x) for x in frames(1)]), 1e-5, (BUILT_IN,), **ALL_FLOAT)

    def test_a_variable_may_be_assigned_in_parts(self):
        self.check(*saved("assigned_in_parts"), 0.02, (REFERENCE, XNNPACK))
        for name in ("assigned_to_slices", "scattered_by_rows"):
            with self.subTest(name):
                self.check(*saved(name), 1e-5, (BUILT_IN,), **ALL_FLOAT)
                self.check(*saved(name), 0.03, device="micro")

    def test_a_state_that_keeps_growing_is_warned_of(self):
        _, report = rewrite(saved("running_sum")[0], tune=False)
        self.assertIn("growing_state", [warning["code"] for warning in report["warnings"]])

    def test_an_assignment_in_a_cond_is_refused(self):
        with self.assertRaisesRegex(RefusedError, "unsupported_graph.*assigns inside a loop or a cond"):
            rewrite(saved("assigned_in_a_cond")[0])

    def test_the_graph_modes_refuse_state(self):
        with self.assertRaisesRegex(RefusedError, "unsupported_graph.*which each run changes"):
            rewrite(saved("ring_buffers")[0], mode="convert")


STATES = {"h_in": "h_out", "c_in": "c_out"}
OPTION = "h_in=h_out,c_in=c_out"


@functools.cache
def cell():
    """A frozen graph whose second state has a long memory, and what it computes from each of two sequences."""
    with tf.Graph().as_default() as graph, tf1.Session() as session:
        h, x = tf1.placeholder(tf.float32, (None, 8), "h_in"), tf1.placeholder(tf.float32, FRAME, "x")
        c = tf1.placeholder(tf.float32, (None, 8), "c_in")
        c_out = tf.add(0.9 * c, tf.tanh(x[0] @ weights(4, 8) + 0.3 * h), "c_out")
        h_out = tf.tanh(0.5 * c_out, "h_out")
        y = tf.matmul(h_out, weights(8, 3), name="y")
        wanted = []
        for seed in (0, 1):
            runs = [(None, np.zeros((1, 8)), np.zeros((1, 8)))]
            for each in frames(seed):
                runs.append(session.run([y, h_out, c_out], {x: each, h: runs[-1][1], c: runs[-1][2]}))
            wanted.append(np.stack([run[0] for run in runs[1:]]))
    return written("cell.pb", graph.as_graph_def().SerializeToString()), wanted


def rewrite_cell(**options):
    return rewrite(cell()[0], **{"outputs": "y,h_out,c_out", "states": OPTION, **options})


class FedBack(unittest.TestCase):
    def test_the_ends_of_a_state_share_a_scale_at_every_precision(self):
        choices = [{}, {"tune": False}, {"activation_bits": 16}, {"io": "float"}, {"min_snr": 60}]
        choices += [{"precision": rule} for rule in ("c_out:w8a16", "mul:w8a16", "h_out:float", "@c_out:float")]
        for options in choices:
            with self.subTest(options):
                data, report = rewrite_cell(**options)
                ends = {end.pop("name"): end for end in report["tflite"]["inputs"] + report["tflite"]["outputs"]}
                self.assertEqual({state["name"]: state["output"] for state in report["tflite"]["states"]}, STATES)
                for state, output in STATES.items():
                    for key in ("dtype", "scale", "zero_point"):
                        self.assertEqual(ends[state][key], ends[output][key])
                for kernels in (REFERENCE, XNNPACK):
                    self.assertLess(error_of(stream(data, kernels, frames(1), STATES), cell()[1][1]), 0.12)

    def test_the_file_is_measured_with_its_own_state(self):
        data, report = rewrite_cell(validation={"x": frames(1)})
        found = max(error_of(stream(data, each, frames(1), STATES), cell()[1][1]) for each in (REFERENCE, XNNPACK))
        claimed = 10 ** (-report["accuracy"]["outputs"][0]["snr_db"] / 20)
        self.assertTrue(found <= claimed <= 1.4 * found, f"{claimed} is claimed, and {found} found")

    def test_the_end_of_the_sequence_is_held_out(self):
        changed = frames()
        changed[-STEPS // 4 :] *= 3
        (first, report), (second, _) = (rewrite_cell(samples={"x": x}, tune=False) for x in (frames(), changed))
        self.assertEqual(report["accuracy"]["held_out"], STEPS // 4)
        self.assertEqual(first, second)

    def test_samples_of_a_state_are_not_used(self):
        self.assertEqual(rewrite_cell(samples={"x": frames(), "c_in": np.ones((5, 8))})[0], rewrite_cell()[0])

    def test_the_remedy_for_missing_samples_pairs_the_states(self):
        with self.assertRaisesRegex(RefusedError, f"invalid_samples(.|\n)*--states '{OPTION}'"):
            rewrite_cell(states="")
        with self.assertRaisesRegex(RefusedError, "invalid_samples: no array fits the input .h_in., which wants"):
            rewrite_cell(states="", outputs="y")

    def test_wrong_pairs_are_refused(self):
        for states, message in (
            ("h_in", "invalid_option.*not a pair"),
            ("h=h_out", 'unknown_tensor.*"h" as an input.*"h_in"'),
            ("h_in=h,c_in=c_out", 'unknown_tensor.*"h" as an output.*"h_out"'),
            ("h_in=h_out,h_in=c_out", 'invalid_option.*input "h_in" twice'),
            ("h_in=h_out,c_in=h_out", 'invalid_option.*output "h_out" twice'),
            ("h_in=y,c_in=c_out", 'invalid_option.*"y" is float32 .*3.*cannot feed the input "h_in"'),
            (OPTION + ",x=y", "invalid_option.*every input"),
        ):
            with self.subTest(states), self.assertRaisesRegex(RefusedError, message):
                rewrite_cell(states=states)
