"""Runs models in TensorFlow and TensorFlow Lite."""

import contextlib
import zlib

import numpy as np
import tensorflow.compat.v1 as tf

from . import structure

tf.logging.set_verbosity("ERROR")


@contextlib.contextmanager
def first_control_flow():
    """TensorFlow 2 differentiates the TensorArrays of a 1.x loop only with this switch."""
    was_enabled = tf.control_flow_v2_enabled()
    tf.disable_control_flow_v2()
    try:
        yield
    finally:
        if was_enabled:
            tf.enable_control_flow_v2()


def distance(got, want):
    """Relative L2 error over one array or a list of arrays."""
    got, want = (np.concatenate([np.ravel(a) for a in x]) if isinstance(x, list) else np.ravel(x) for x in (got, want))
    assert got.shape == want.shape, f"{got.size} values where {want.size} were expected"
    assert np.isfinite(got).all(), "values are not finite"
    return float(np.linalg.norm(got - want) / (np.linalg.norm(want) + 1e-12))


def close(what, got, want, limit):
    error = distance(got, want)
    assert error <= limit, f"{what}: relative error {error:.2g}, limit {limit:.2g}"


def seeded_value(variable):
    """A value that depends on the variable's name alone, far enough from neutral to show a wrong fold."""
    name, shape = variable.op.name, variable.shape.as_list()
    random = np.random.RandomState(zlib.crc32(name.encode()))
    if name.endswith(("gamma", "variance")):
        return random.uniform(0.6, 1.4, shape)
    return random.normal(0, np.prod(shape[:-1]) ** -0.5 if len(shape) > 1 else 0.2, shape)


class Model:
    """A MetaGraphDef with tensors 'input' and 'output', in a session with initialised variables."""

    def __init__(self, data, values=None, quantizers=True):
        self.meta = tf.MetaGraphDef.FromString(data)
        if not quantizers:
            structure.without_quantizers(self.meta.graph_def)
        self.graph = tf.Graph()
        with self.graph.as_default():
            self.saver = tf.train.import_meta_graph(structure.with_channels_last(self.meta))
            self.variables = {v.op.name: v for v in tf.global_variables()}
            self.session = tf.Session()
        if values is None:
            values = {name: seeded_value(v) for name, v in self.variables.items() if v.dtype.is_floating}
        self.session.run(
            [v.initializer for v in self.variables.values()],
            {v.initializer.inputs[1]: values[name] for name, v in self.variables.items() if name in values},
        )
        self.input, self.output = (self.graph.get_tensor_by_name(n) for n in ("input:0", "output:0"))

    def batch(self, step):
        return np.float32(np.random.RandomState(step).normal(0, 1 + step / 4, self.input.shape.as_list()))

    def run(self, step=0, fetches=None):
        return self.session.run(self.output if fetches is None else fetches, {self.input: self.batch(step)})

    def values(self):
        return self.session.run(self.variables)

    def gradients(self):
        """Of a fixed linear loss, by each trainable variable."""
        with self.graph.as_default(), first_control_flow():
            mix = tf.reshape(tf.sin(tf.cast(tf.range(tf.size(self.output)), tf.float32) * 1.7), tf.shape(self.output))
            trainable = sorted(tf.trainable_variables(), key=lambda v: v.op.name)
            found = tf.gradients(tf.reduce_sum(self.output * mix), trainable) if trainable else []
            missing = [v.op.name for v, g in zip(trainable, found) if g is None]
            assert not missing, f"no gradient for {missing}"
            return [tf.convert_to_tensor(g) for g in found]

    def frozen(self):
        return tf.graph_util.convert_variables_to_constants(self.session, self.meta.graph_def, ["output"])


def evaluate(graph_def, feeds, fetches):
    """One list of results for each feed."""
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return [
            session.run([name + ":0" for name in fetches], {k + ":0": v for k, v in feed.items()}) for feed in feeds
        ]


def run_lite(graph_def, feeds, outputs, calibrate=False):
    """Converts to int8 with the stock converter and runs it. Returns results and the names of float tensors.

    The ranges are the graph's own, unless calibrate asks the converter to measure them on the feeds.
    """
    ((name, first),) = feeds[0].items()
    with tf.Graph().as_default() as graph, tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        source = graph.get_tensor_by_name(name + ":0")
        source.set_shape(first.shape)
        converter = tf.lite.TFLiteConverter.from_session(
            session, [source], [graph.get_tensor_by_name(n + ":0") for n in outputs]
        )
    if calibrate:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([feed[name]] for feed in feeds)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    else:
        low, high = min(0, *(f[name].min() for f in feeds)), max(f[name].max() for f in feeds)
        converter.inference_type = tf.int8
        converter.quantized_input_stats = {name: (float(-128 - low * 255 / (high - low)), float(255 / (high - low)))}
    lite = tf.lite.Interpreter(
        model_content=converter.convert(),
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    floats = [t["name"] for t in lite.get_tensor_details() if t["dtype"] == np.float32]
    if floats:
        return None, floats
    lite.allocate_tensors()
    source, results = lite.get_input_details()[0], []
    for feed in feeds:
        scale, zero = source["quantization"]
        lite.set_tensor(source["index"], np.int8(np.clip(np.round(feed[name] / scale + zero), -128, 127)))
        lite.invoke()
        results.append(
            [
                (np.float32(lite.get_tensor(o["index"])) - o["quantization"][1]) * o["quantization"][0]
                for o in lite.get_output_details()
            ]
        )
    return results, floats
