"""What stays refused says why, and following its remedy gives a file."""

import re
import shlex
import unittest

import numpy as np
import tensorflow.compat.v1 as tf

from tests.conformance.judge.runtime import first_control_flow
from tests.tflite.files import RefusedError, Trial, error_of, rows
from tests.tflite.graphs import CONFIG, RUNS, build_graph


def layer(g, x):
    return tf.matmul(x, g.weights(4, 4))


def halve_until_small(x):
    return tf.while_loop(lambda y: tf.reduce_max(y) > 0.1, lambda y: y / 2, [x], return_same_structure=True)[0]


def halve_in_frames(x):
    with first_control_flow():
        return halve_until_small(x)


def two_largest(x):
    """There are always two, but quantd cannot know that."""
    return tf.boolean_mask(x, x[:, 0] >= tf.math.top_k(x[:, 0], 2).values[1])


SIZE, LOOP = "size of its .* depends on the values", "depends on the inputs' values"
# By name: the words of the refusal, and a function from rows of four numbers to such rows.
CULPRITS = {
    "mask": (SIZE, two_largest),
    "unique": (SIZE, lambda x: tf.reshape(tf.unique(tf.reshape(x, [-1])).y, [-1, 4])),
    "suppression": (SIZE, lambda x: tf.gather(x, tf.image.non_max_suppression(x, x[:, 0], 1))),
    "segments": (SIZE, lambda x: tf.math.segment_sum(x, tf.sort(tf.argsort(x[:, 0])) // 2)),
    "rest": (SIZE, lambda x: x[tf.argmax(x[:, 0]) // 9 :]),
    "loop": (LOOP, halve_until_small),
    "frames": (LOOP, halve_in_frames),
    "complex": ("not supported on complex", lambda x: tf.abs(tf.tanh(tf.signal.fft(tf.complex(x, x))) + 2j)),
    "text": ("strings", lambda x: tf.strings.to_number(tf.as_string(x))),
}


def flags_of(refusal):
    words = shlex.split(re.search(r"Flags: (.*)", str(refusal))[1])
    return {name.removeprefix("--"): value for name, value in zip(words[::2], words[1::2])}


class Remedies(unittest.TestCase):
    def follow(self, build, words, side, layers=1):
        """The new inputs' samples come from TensorFlow, as the application would compute them."""
        graph, samples, _ = build_graph(build, 0)
        model = graph.as_graph_def().SerializeToString()
        numbers = {name: array for name, array in samples.items() if array.dtype.kind != "O"}
        with Trial(model, numbers or {"x": np.ones([RUNS, 4])}, {}, outputs="y0") as trial:
            with self.assertRaisesRegex(RefusedError, f"unsupported_graph.*{words}") as refusal:
                trial.rewrite()
            remedy = flags_of(refusal.exception)
            self.assertEqual(list(remedy), [side])

        def compute(names):
            wanted = {name: name if ":" in name else name + ":0" for name in names.split(",")}
            with tf.Session(graph=graph, config=CONFIG) as session:
                runs = [session.run(wanted, {f"{name}:0": x for name, x in row.items()}) for row in rows(samples)]
            return {name: np.stack([run[name] for run in runs]) for name in wanted}

        options = {"outputs": "y0", **remedy}
        fed = compute(remedy["inputs"]) if side == "inputs" else samples
        with Trial(model, fed, compute(options["outputs"]), **options) as trial:
            data, report = trial.rewrite(validation=trial.samples_path)
            run = trial.run_file(data, report)[0]
        self.assertEqual(report["summary"]["layers_quantized"], layers)
        for name, want in trial.want.items():
            self.assertLess(error_of(run.outputs[name].ravel(), want.ravel()), 0.05)

    def test_the_model_ends_before_them(self):
        for name, (words, culprit) in CULPRITS.items():
            with self.subTest(name):
                self.follow(lambda g, culprit=culprit: culprit(layer(g, g.reals([6, 4]))), words, "outputs")

    def test_the_model_starts_after_them(self):
        for name, (words, culprit) in CULPRITS.items():
            with self.subTest(name):
                self.follow(lambda g, culprit=culprit: layer(g, culprit(g.reals([6, 4]))), words, "inputs")

    def test_the_model_starts_after_the_reader_of_a_constant_that_is_refused(self):
        self.follow(lambda g: layer(g, g.reals([6, 4]) * tf.strings.to_number("2")), "strings", "inputs")

    def test_a_model_that_takes_words_starts_at_their_numbers(self):
        def build(g):
            words = g.feed(g.random.choice(["a", "b", "c"], [RUNS, 6]).astype(object))
            table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), 0)
            with tf.control_dependencies([table.initializer]):
                return layer(g, tf.gather(g.weights(3, 4), table.lookup(words)))

        self.follow(build, "strings", "inputs", layers=2)  # an embedding is a layer too

    def test_a_model_that_samples_from_its_result_ends_before_that(self):
        for draw in lambda x: tf.random.categorical(x, 1), lambda x: x + tf.random.normal([6, 4]):
            with self.subTest(draw):
                self.follow(lambda g, draw=draw: draw(layer(g, g.reals([6, 4]))), "random numbers", "outputs")
