"""The models to be judged, each with samples to calibrate on, other samples to judge by, and its float results."""

import io
import tarfile
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf


class Subject:
    """`calibration` and `test` map each input's name to an array with the samples on its first axis."""

    def __init__(self, demands, samples):
        self.demands, self.options = demands, {}
        half = min(128, len(next(iter(samples.values()))) // 2)
        self.calibration = {name: array[:half] for name, array in samples.items()}
        self.test = {name: array[half:] for name, array in samples.items()}

    def upload(self):
        if self.path.is_file():
            return self.path.read_bytes()
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.add(self.path, "model")
        return packed.getvalue()

    def floats(self, samples):
        return stacked(self.run(feed) for feed in feeds(samples))


class Exported(Subject):
    """A Keras model or a tf.Module, sent as a SavedModel and known by its signature's names."""

    def __init__(self, model, arrays, demands):
        self.model, self.folder = model, tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name)
        if isinstance(model, keras.Model):
            model.export(self.path, verbose=False)
        else:
            tf.saved_model.save(model, self.path, signatures=getattr(model, "serve", {}))
        names = ["input"]
        if not demands.get("refused"):
            self.loaded = tf.saved_model.load(self.path)
            known = list(self.loaded.signatures["serving_default"].structured_input_signature[1])
            names = known if len(known) == 1 else [each.name for each in model.inputs]
        super().__init__(demands, dict(zip(names, arrays)))

    def run(self, feed):
        results = self.loaded.signatures["serving_default"](
            **{name: tf.constant(array) for name, array in feed.items()}
        )
        return {name: value.numpy() for name, value in results.items()}

    def converter(self):
        return tf.lite.TFLiteConverter.from_saved_model(str(self.path), signature_keys=["serving_default"])


class Published(Subject):
    """A frozen graph or a SavedModel, cut at the tensors that its description names."""

    def __init__(self, path, about, samples):
        super().__init__(about, {about["input"]: samples})
        self.path, self.session = path, tf.compat.v1.Session(graph=tf.Graph())
        self.options = {
            "inputs": about["input"] + "@" + "x".join(map(str, about["shape"])),
            "outputs": ",".join(about["outputs"]),
        }
        with self.session.graph.as_default():
            if path.is_file():
                tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
            else:
                tf.compat.v1.saved_model.load(self.session, ["serve"], str(path))

    def run(self, feed):
        return self.session.run(
            {name: name + ":0" for name in self.demands["outputs"]},
            {name + ":0": array for name, array in feed.items()},
        )

    def converter(self):
        source, ends = [self.demands["input"]], self.demands["outputs"]
        make = tf.compat.v1.lite.TFLiteConverter
        shapes = {source[0]: self.demands["shape"]}
        if self.path.is_file():
            return make.from_frozen_graph(str(self.path), source, ends, shapes)
        return make.from_saved_model(str(self.path), source, shapes, ends)


def feeds(samples):
    return [dict(zip(samples, (array[None] for array in row))) for row in zip(*samples.values())]


def stacked(results):
    results = list(results)
    return {name: np.stack([each[name] for each in results]) for name in results[0]}


def built(build, demands):
    keras.utils.set_random_seed(7)
    return Exported(*build(), demands)


def crops(folder, size, channels, count):
    random, found = np.random.RandomState(0), []
    photos = [tf.io.decode_image(path.read_bytes(), 3).numpy() for path in sorted(folder.iterdir())]
    for i in range(count):
        photo = photos[i % len(photos)]
        side = int(min(photo.shape[:2]) * random.uniform(0.3, 0.9))
        top, left = (random.randint(n - side) for n in photo.shape[:2])
        crop = photo[top : top + side, left : left + side][:, :: random.choice([1, -1])]
        found.append(tf.image.resize(crop, size, antialias=True).numpy().clip(0, 255).round() / 255)
    return np.float32(found if channels == 3 else np.mean(found, -1, keepdims=True))


class OldDepthwise(keras.layers.DepthwiseConv2D):
    """Keras 3 refuses four settings that Keras 2 stored."""

    def __init__(self, groups=1, kernel_initializer=None, kernel_regularizer=None, kernel_constraint=None, **others):
        super().__init__(**others)


def published(path, about):
    shape, (low, high), kind = about["shape"][1:], about.get("values", (0, 1)), about.get("samples")
    if kind == "photos":
        samples = low + (high - low) * crops(path.parent / "photos", shape[:2], shape[2], 256)
    elif kind:
        samples = np.random.RandomState(0).permutation(np.loadtxt(path.parent / kind, delimiter=",", dtype="float32"))[
            :2000, 1:
        ]
    else:
        samples = np.float32(
            np.random.RandomState(0).uniform(low, high, (32 if np.prod(shape) > 10000 else 256, *shape))
        )
    if path.suffix != ".h5":
        return Published(path, about, samples)
    return Exported(
        keras.saving.load_model(path, compile=False, custom_objects={"DepthwiseConv2D": OldDepthwise}), [samples], about
    )
