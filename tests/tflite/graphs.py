"""Builds seeded graphs, with samples and TensorFlow's results, for the tests of the executor and of mode=tflite."""

import io
import tarfile
import tempfile
import zlib
from dataclasses import dataclass

import numpy as np
import tensorflow.compat.v1 as tf

from tests.tflite.files import Trial, rows

RUNS = 8
CONFIG = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
CONFIG.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
CONFIG.graph_options.place_pruned_graph = True


@dataclass
class Twin:
    """An output that TensorFlow cannot compute on a CPU, and another way to the same values."""

    sent: tf.Tensor
    reference: tf.Tensor


class Builder:
    def __init__(self, seed):
        self.random, self.samples = np.random.default_rng(zlib.crc32(str(seed).encode())), {}

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def choice(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def flag(self):
        return self.choice(False, True)

    def sizes(self, count, low=1, high=4):
        return [self.between(low, high) for _ in range(count)]

    def shape(self, least=1, most=6):
        rank = self.between(least, most)
        return self.sizes(rank, 2, 8) if rank < 3 else self.sizes(rank, 1 + self.flag(), 3 + (rank < 5))

    def narrower(self, shape):
        """A shape that broadcasts to this one."""
        return [self.choice(size, size, 1) for size in shape][self.choice(0, 0, self.between(0, len(shape))) :]

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def axes(self, rank):
        return [int(axis) - rank * self.flag() for axis in self.random.permutation(rank)[: self.between(1, rank)]]

    def feed(self, values, shape=None):
        name = f"x{len(self.samples)}"
        self.samples[name] = values
        return tf.placeholder(values.dtype, values.shape[1:] if shape is None else shape, name)

    def reals(self, shape=None, low=-2.0, high=3.0, dtype=np.float32):
        return self.feed(
            self.random.uniform(low, high, [RUNS, *(self.shape() if shape is None else shape)]).astype(dtype)
        )

    def integers(self, shape=None, low=-9, high=9, dtype=np.int32):
        shape = self.shape() if shape is None else shape
        return self.feed(self.random.integers(low, high + 1, [RUNS, *shape]).astype(dtype))

    def truths(self, shape=None):
        return self.integers(shape, 0, 1, bool)

    def weights(self, *shape):
        return np.asarray(self.random.normal(size=shape) / np.sqrt(np.prod(shape[:-1])), np.float32)

    def operand(self, shape, low=-2.0, high=3.0):
        """An input or a constant."""
        if self.flag():
            return self.reals(shape, low, high)
        return tf.constant(self.random.uniform(low, high, shape), tf.float32)

    def image(self, channels=None, sides=2):
        return self.reals([self.between(1, 2), *self.sizes(sides, 5, 13 - 2 * sides), channels or self.between(1, 5)])


def with_checkpoint(session):
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=packed, mode="w") as archive:
        tf.train.Saver().save(session, folder + "/model")
        archive.add(folder, "checkpoint")
    return packed.getvalue()


def build_graph(build, seed):
    """Returns the graph, its samples, and by the name of each output the tensor that gives its values."""
    with tf.Graph().as_default() as graph:
        builder, references = Builder(seed), {}
        for i, end in enumerate(tf.nest.flatten(build(builder))):
            tf.identity(end.sent if isinstance(end, Twin) else end, f"y{i}")
            references[f"y{i}"] = end.reference if isinstance(end, Twin) else end
    return graph, builder.samples, references


def make_trial(build, seed, tolerance=1e-4):
    graph, samples, references = build_graph(build, seed)
    with tf.Session(graph=graph, config=CONFIG) as session:
        if tf.global_variables():
            session.run(tf.global_variables_initializer())
        results = [session.run(references, {f"{name}:0": x for name, x in row.items()}) for row in rows(samples)]
        model = with_checkpoint(session) if tf.global_variables() else graph.as_graph_def().SerializeToString()
    want = {name: np.stack([each[name] for each in results]) for name in references}
    trial = Trial(model, samples, want, tolerance, inputs=",".join(samples), outputs=",".join(want))
    trial.graph = graph
    return trial
