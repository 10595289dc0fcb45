"""The result of mode=weights is called as the SavedModel that it was made of."""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from keras import layers

from tests.tensorflow.codec import test_containers as containers

DRAW = np.random.RandomState(0)


def size_of(folder):
    return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


class Endpoints(containers.Case):
    def export(self, inputs, outputs):
        model = keras.Model(inputs, outputs)
        model.export(self.folder / "export", verbose=False)
        return model, self.folder / "export"

    def export_convolutions(self):
        keras.utils.set_random_seed(0)
        picture = keras.Input((8, 8, 3), name="picture")
        x = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(128, 3)(picture)))
        return self.export(picture, layers.Dense(4)(layers.Flatten()(layers.Conv2D(128, 3)(x))))

    def test_every_loader_calls_a_keras_export(self):
        model, export = self.export_convolutions()
        x = np.float32(DRAW.normal(size=(3, 8, 8, 3)))
        packed = self.rewrite(export)
        result, want = self.unpack(packed), model(x).numpy()
        loaded = tf.saved_model.load(result)
        self.assert_near(loaded.serve(x), want)
        self.assert_near(loaded.signatures["serving_default"](picture=tf.constant(x))["output_0"], want)
        outer = keras.Sequential([keras.Input((8, 8, 3)), layers.TFSMLayer(result)])
        self.assertEqual(outer.output_shape, (None, 4))
        self.assert_near(outer.predict(x, verbose=0), want)
        with tf.Graph().as_default(), tf1.Session() as session:
            signature = tf1.saved_model.load(session, ["serve"], result).signature_def["serving_default"]
            feeds = {signature.inputs["picture"].name: x}
            self.assert_near(session.run(signature.outputs["output_0"].name, feeds), want)
        lite = tf.lite.Interpreter(model_content=tf.lite.TFLiteConverter.from_saved_model(result).convert())
        self.assert_near(lite.get_signature_runner()(picture=x)["output_0"], want)

        self.assertLess(size_of(result), 0.3 * 4 * model.count_params())
        self.assert_near(self.load(packed).serve(x), want)
        self.assert_near(self.load(export, "--encoding", "text").serve(x), want)
        self.assertFalse(hasattr(self.load(export, "--inputs", "picture@1x8x8x3"), "serve"))

    def test_lists_keep_their_order_around_a_loop(self):
        keras.utils.set_random_seed(0)
        words, others = keras.Input((5,), dtype="int32", name="z"), keras.Input((8,), name="a")
        unread = keras.Input((8,), name="m")
        state = layers.LSTM(128)(layers.Embedding(50, 64)(words))
        scores = [layers.Dense(3)(state), *(layers.Dense(8)(others) for _ in range(11))]
        model, export = self.export([words, others, unread], scores)
        x = [np.int32(DRAW.randint(50, size=(2, 5))), *np.float32(DRAW.normal(size=(2, 2, 8)))]
        result = self.unpack(self.rewrite(export))
        original, loaded = (tf.saved_model.load(str(each)) for each in (export, result))
        tf.nest.map_structure(self.assert_near, loaded.serve(x), original.serve(x))
        named = dict(zip("zam", map(tf.constant, x), strict=True))
        tf.nest.map_structure(
            self.assert_near, *(each.signatures["serving_default"](**named) for each in (loaded, original))
        )
        self.assertLess(size_of(result), 0.7 * 4 * model.count_params())

    def test_a_module_stays_callable(self):
        module = tf.Module()
        module.weights = tf.Variable(containers.WEIGHTS)
        specs = [tf.TensorSpec([None, 64]), tf.TensorSpec([None, 64])]
        module.__call__ = tf.function(lambda x, unread: x @ module.weights, input_signature=specs)
        tf.saved_model.save(module, str(self.folder / "module"), module.__call__)
        x = containers.SAMPLE
        self.assert_near(self.load(self.folder / "module")(x, 0 * x), x @ containers.WEIGHTS)

    def test_sizes_are_those_of_the_files_however_they_are_packed(self):
        export = shutil.copytree(containers.MODELS / "saved_model", self.folder / "export")
        for model in export, *(shutil.make_archive(export, kind, export) for kind in ("tar", "gztar")):
            result = self.unpack(self.rewrite(model))
            summary = json.loads((self.folder / "report.json").read_text())["summary"]
            self.assertEqual((summary["bytes_before"], summary["bytes_after"]), (size_of(export), size_of(result)))
