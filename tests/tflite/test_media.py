"""Models that decode a WAV file take samples of sound, and pictures stay uint8."""

import unittest

import numpy as np
import tensorflow.compat.v1 as tf

from tests.tflite.files import RefusedError, Trial
from tests.tflite.graphs import CONFIG, RUNS, Builder, make_trial


def spotter(length, rate):
    """Its results come from WAV files, and its samples are what those hold."""
    g = Builder(0)
    sounds = np.float32(g.random.integers(-9000, 9000, [RUNS, 1, length]) / 32768)
    with tf.Graph().as_default() as graph, tf.Session(config=CONFIG) as session:
        audio, hertz = tf.audio.decode_wav(tf.placeholder(tf.string, [], "wav"), 1, length)
        power = tf.raw_ops.AudioSpectrogram(input=audio, window_size=256, stride=length // 4, magnitude_squared=True)
        features = tf.raw_ops.Mfcc(spectrogram=power, sample_rate=hertz, filterbank_channel_count=13)
        y = tf.matmul(tf.reshape(features, [1, -1]), g.weights(52, 3), name="y")
        model = graph.as_graph_def().SerializeToString()
        want = [session.run(y, {"wav:0": session.run(tf.audio.encode_wav(x.T, rate))}) for x in sounds]
    return Trial(model, {"wav": sounds}, {"y": np.stack(want)}, outputs="y")


class Sound(unittest.TestCase):
    def check(self, trial, **options):
        report, errors = trial.check_file(precision="*:float", io="float", **options)
        self.assertLess(max(errors), 1e-4)
        return {warning["code"] for warning in report["warnings"]}

    def test_a_clip_of_16000_samples_is_taken_for_a_second(self):
        with spotter(16000, 16000) as trial:
            self.assertIn("sample_rate_assumed", self.check(trial))

    def test_any_other_needs_its_rate(self):
        with spotter(2000, 8000) as trial:
            self.assertRaisesRegex(RefusedError, "unsupported_graph.*sample_rate", trial.rewrite)
            self.assertNotIn("sample_rate_assumed", self.check(trial, sample_rate=8000))

    def test_the_layers_after_a_logarithm_of_power_stay_in_integers(self):
        def build(g):
            loudness = 10 ** g.random.uniform(-4, 0, [RUNS, 1, 1])
            x = g.feed(np.float32(g.random.normal(size=[RUNS, 12, 16]) * loudness))
            x = tf.reshape(tf.transpose(tf.square(x)), [4, 48])
            return tf.matmul(tf.log(tf.matmul(x, np.abs(g.weights(48, 8))) + 1e-10), g.weights(8, 3), name="last")

        with make_trial(build, 0) as trial:
            report, errors = trial.check_file(min_r2=0.9)
        self.assertLess(max(errors), 0.1)
        self.assertIn(":float", report["precision"])
        self.assertNotIn("*:float", report["precision"])


class Bytes(unittest.TestCase):
    def test_a_picture_that_is_cast_to_uint8_needs_no_floats(self):
        def build(g):
            x = tf.sigmoid(tf.matmul(g.reals([30, 4]), g.weights(4, 3))) * 255
            moved = tf.round(tf.transpose(x) * 0.9)
            return tf.transpose(tf.cast(x, tf.uint8)), tf.cast(tf.round(x), tf.uint8), tf.cast(moved, tf.uint8)

        with make_trial(build, 0) as trial:
            for options, most in ({}, 3), ({"precision": "*:float", "io": "float"}, 0):
                data, report = trial.rewrite(validation=trial.samples_path, **options)
                self.assertEqual(report["summary"]["fully_quantized"], not options)
                for run in trial.run_file(data, report):
                    for name, want in trial.want.items():
                        self.assertEqual(run.ends["outputs"][name][1:], ("uint8", 1, 0))
                        self.assertLessEqual(np.abs(run.outputs[name] - want).max(), most)
