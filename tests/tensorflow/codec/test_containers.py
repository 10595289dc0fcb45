"""Every container as TensorFlow and the usual tools write it, and the results as TensorFlow reads them."""

import gzip
import io
import json
import shutil
import subprocess
import tarfile
import tempfile
import unittest
import zipfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from google.protobuf import descriptor_pb2, descriptor_pool, text_format
from tensorflow.core.protobuf import saved_model_pb2

from tests.support.daemon import ROOT, run_quantd

MODELS = ROOT / "tests/models"
WEIGHTS = np.float32(np.random.RandomState(0).normal(size=(64, 64)))
SAMPLE = np.float32(np.random.RandomState(1).normal(size=(2, 64)))


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, model, *flags, mode="weights"):
        path, stdin = ("-", model) if isinstance(model, bytes) else (model, b"")
        report = self.folder / "report.json"
        return run_quantd("rewrite", path, "-o", "-", "--report", report, "--mode", mode, *flags, stdin=stdin)

    def rewrite(self, model, *flags, **keywords):
        done = self.call(model, *flags, **keywords)
        self.assertEqual(done.returncode, 0, done.stderr.decode())
        return done.stdout

    def refusal(self, model, *flags, **keywords):
        done = self.call(model, *flags, **keywords)
        self.assertIn(done.returncode, (1, 2), done.stderr.decode())
        return done.stderr.decode()

    def warnings(self):
        return {each["code"] for each in json.loads((self.folder / "report.json").read_text())["warnings"]}

    def unpack(self, packed):
        folder = tempfile.mkdtemp(dir=self.folder)
        with tarfile.open(fileobj=io.BytesIO(packed), mode="r:gz") as archive:
            archive.extractall(folder, filter="data")
        return folder

    def load(self, model, *flags, **keywords):
        return tf.saved_model.load(self.unpack(self.rewrite(model, *flags, **keywords)))

    def assert_near(self, found, expected):
        """As near as int8 weights allow."""
        self.assertLess(np.linalg.norm(found - expected), 0.03 * np.linalg.norm(expected))


def run_frozen(graph_def, names):
    with tf.Graph().as_default(), tf1.Session() as session:
        tf.import_graph_def(tf1.GraphDef.FromString(graph_def), name="")
        return session.run([f"{name}:0" for name in names])


class Text(Case):
    def test_our_messages_have_every_field_of_tensorflows(self):
        command = ["protoc", "--include_imports", "-o", self.folder / "set", "proto/meta_graph.proto"]
        subprocess.run(command, cwd=ROOT, check=True)
        pool = descriptor_pool.DescriptorPool()
        for file in descriptor_pb2.FileDescriptorSet.FromString((self.folder / "set").read_bytes()).file:
            pool.Add(file)

        def outline(field):
            values = field.enum_type.values if field.enum_type else []
            return {(field.number, field.type, field.label), *((value.name, value.number) for value in values)}

        pairs = [(saved_model_pb2.SavedModel.DESCRIPTOR, pool.FindMessageTypeByName("tensorflow.SavedModel"))]
        for theirs, ours in pairs:
            for field in theirs.fields:
                own = ours.fields_by_name.get(field.name)
                self.assertIsNotNone(own, field.full_name)
                self.assertEqual(outline(field) - outline(own), set(), field.full_name)
                if field.message_type and (field.message_type, own.message_type) not in pairs:
                    pairs.append((field.message_type, own.message_type))

    def test_text_in_and_out_is_what_protobuf_reads_and_writes(self):
        flags = dict(mode="eval")
        for path, message in (("frozen.pb", tf1.GraphDef), ("checkpoint/model.meta", tf1.MetaGraphDef)):
            with self.subTest(path):
                binary = (MODELS / path).read_bytes()
                expected = message.FromString(self.rewrite(binary, **flags))
                written = self.rewrite(binary, "--encoding", "text", **flags)
                self.assertEqual(text_format.Parse(written, message()), expected)
                text = text_format.MessageToString(message.FromString(binary))
                terse = text_format.MessageToString(
                    message.FromString(binary),
                    as_one_line=True,
                    use_short_repeated_primitives=True,
                    pointy_brackets=True,
                )
                windows = text.replace("\n", "\r\n")
                for saved in (text.encode(), terse.encode(), windows.encode("utf-8-sig"), windows.encode("utf-16")):
                    self.assertEqual(self.rewrite(saved, **flags), self.rewrite(text.encode(), **flags))
                read = self.rewrite(text.encode(), "--encoding", "binary", **flags)
                self.assertEqual(message.FromString(read), expected)

    def test_a_saved_model_in_text_comes_back_in_text(self):
        folder = shutil.copytree(MODELS / "saved_model", self.folder / "model")
        message = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
        (folder / "saved_model.pb").unlink()
        (folder / "saved_model.pbtxt").write_text(text_format.MessageToString(message))
        result = self.unpack(self.rewrite(folder))
        self.assertTrue(Path(result, "saved_model.pbtxt").exists())
        x = tf.ones([1, 4, 4, 2])
        found, expected = (tf.saved_model.load(str(each)) for each in (result, MODELS / "saved_model"))
        self.assert_near(*(model.signatures["serving_default"](input=x)["output"] for model in (found, expected)))


class Checkpoints(Case):
    def save(self, values, shards=None, devices=1, **keywords):
        """Saves a graph whose output out_N is the Nth value, read from a variable."""
        (self.folder / "run").mkdir()
        config = tf1.ConfigProto(device_count={"CPU": devices})
        with tf.Graph().as_default(), tf1.Session(config=config) as session:
            for i, value in enumerate(values):
                parts = tf1.fixed_size_partitioner(*shards[i]) if shards else None
                with tf.device(f"/cpu:{i % devices}"):
                    if parts:
                        variable = tf1.get_variable(f"v{i}", initializer=tf.constant(value), partitioner=parts)
                    else:
                        variable = tf1.Variable(value, name=f"v{i}", use_resource=i % 2)
                tf.identity(tf.convert_to_tensor(variable), name=f"out_{i}")
            session.run(tf1.global_variables_initializer())
            return tf1.train.Saver(**keywords).save(session, str(self.folder / "run/model"))

    def assert_values(self, model, values):
        names = [f"out_{i}" for i in range(len(values))]
        for found, expected in zip(run_frozen(self.rewrite(model, "--outputs", ",".join(names)), names), values):
            np.testing.assert_array_equal(found, expected, strict=True)

    def test_every_type_in_three_shards(self):
        types = (np.float16, np.float32, np.float64, np.int8, np.uint8, np.int32, np.int64, np.bool_)
        values = [np.arange(6).reshape(2, 3).astype(each) for each in types]
        values += [np.float32(7), np.zeros((0, 3), np.float32), np.array([b"", b"a\0b", b"x" * 300], object)]
        prefix = self.save(values, devices=3, sharded=True)
        self.assertTrue(Path(f"{prefix}.data-00002-of-00003").exists())
        self.assert_values(prefix, values)

    def test_partitions_along_any_axis_at_any_offset(self):
        # A slice's key spells its start in one to four bytes.
        shapes = [(7, 5, 3), (7, 5, 3), (7, 200, 3), (20_000,), (2_200_000,)]
        values = [np.arange(np.prod(shape), dtype=np.int32).reshape(shape) for shape in shapes]
        self.assert_values(self.save(values, [(3, 0), (2, 2), (5, 1), (3, 0), (2, 0)]), values)

    def test_an_index_of_several_blocks(self):
        prefix = self.save([np.float32(1)])
        names = ["v0"] + [f"{i:04}{'a' * 200}" for i in range(2000)]
        tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=[""] * 2001, tensors=[2.0] * 2001)
        self.assertGreater(Path(f"{prefix}.index").stat().st_size, 256 << 10)
        self.assert_values(prefix, [np.float32(2)])

    def test_a_training_folder_gives_its_latest_checkpoint(self):
        with tf.Graph().as_default(), tf1.Session() as session:
            variable = tf1.Variable(0.0)
            tf.identity(variable, name="out_0")
            saver = tf1.train.Saver()
            for step in (20, 30, 10):
                variable.load(step, session)
                saver.save(session, str(self.folder / "run/model.ckpt"), step)
            tf.io.write_graph(session.graph, str(self.folder / "run"), "graph.pbtxt")
        self.assert_values(self.folder / "run", [np.float32(10)])
        self.assertIn("checkpoint_chosen", self.warnings())
        for ending in ("", ".", ".index", ".meta", ".data-00000-of-00001"):
            self.assert_values(self.folder / f"run/model.ckpt-20{ending}", [np.float32(20)])
        (self.folder / "run/checkpoint").unlink()
        self.assert_values(self.folder / "run", [np.float32(30)])

    def test_the_old_format_and_object_checkpoints_get_advice(self):
        self.save([WEIGHTS], write_version=tf1.train.SaverDef.V1)
        self.assertIn("V1", self.refusal(self.folder / "run", "--outputs", "out_0"))
        tf.train.Checkpoint(w=tf.Variable(1.0)).save(str(self.folder / "objects/ckpt"))
        self.assertIn("export a SavedModel", self.refusal(self.folder / "objects"))

    def test_a_checkpoint_becomes_a_saved_model_or_a_meta_graph(self):
        loaded = self.load(MODELS / "checkpoint/model", "--container", "savedmodel")
        x = np.ones([1, 4, 4, 2], np.float32)
        with tf.Graph().as_default(), tf1.Session() as session:
            tf.import_graph_def(tf1.GraphDef.FromString((MODELS / "frozen.pb").read_bytes()), name="")
            expected = session.run("output:0", {"input:0": x})
        self.assert_near(loaded.signatures["serving_default"](input=tf.constant(x))["output"], expected)
        meta = tf1.MetaGraphDef.FromString(self.rewrite(MODELS / "checkpoint", mode="eval"))
        self.assertIn("FakeQuantWithMinMaxVars", {node.op for node in meta.graph_def.node})


class Archives(Case):
    def test_every_packing_gives_the_same_bytes(self):
        expected = self.rewrite(MODELS / "saved_model")
        top = shutil.copytree(MODELS / "saved_model", self.folder / "my modèle/1")
        (top / "._saved_model.pb").write_bytes(b"\0\5\26\7Mac OS X")
        for form in ("gnu", "posix", "ustar", "oldgnu"):
            for flag in ("-c", "-cz"):
                with self.subTest(form=form, flag=flag):
                    command = ["tar", flag, f"--format={form}", "-C", self.folder, "./my modèle"]
                    self.assertEqual(self.rewrite(subprocess.check_output(command)), expected)
        for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self.subTest(method=method):
                with zipfile.ZipFile(self.folder / "model.zip", "w", method) as archive:
                    for file in filter(Path.is_file, top.rglob("*")):
                        with archive.open(str(file.relative_to(self.folder)), "w", force_zip64=True) as entry:
                            entry.write(file.read_bytes())
                self.assertEqual(self.rewrite(self.folder / "model.zip"), expected)
                self.assertEqual(self.rewrite(gzip.compress((self.folder / "model.zip").read_bytes())), expected)

    def test_hard_links_and_sparse_files(self):
        with tf.Graph().as_default(), tf1.Session() as session:
            value = np.zeros(100_000, np.int32)
            value[50_000] = 1
            tf.identity(tf1.Variable(value), name="out")
            session.run(tf1.global_variables_initializer())
            tf1.train.Saver().save(session, str(self.folder / "run/model"))
        with (self.folder / "run/model.data-00000-of-00001").open("wb") as data:
            data.truncate(400_000)
            data.seek(200_000)
            data.write(b"\1")
        (self.folder / "backup").hardlink_to(self.folder / "run/model.index")
        packed = subprocess.check_output(["tar", "-cS", "-C", self.folder, "backup", "run"])
        np.testing.assert_array_equal(run_frozen(self.rewrite(packed, "--outputs", "out"), ["out"])[0], value)


class Lookup(tf.Module):
    def __init__(self, folder):
        (folder / "words.txt").write_bytes(b"zero\r\none\r\ntw\xc3\xb6")
        (folder / "ranks.csv").write_text("a,-5,low\nb,7,\nnot read\n")
        line = tf.lookup.TextFileIndex
        words = tf.lookup.TextFileInitializer(
            str(folder / "words.txt"), tf.string, line.WHOLE_LINE, tf.int64, line.LINE_NUMBER, value_index_offset=1
        )
        ranks = tf.lookup.TextFileInitializer(str(folder / "ranks.csv"), tf.int64, 1, tf.string, 2, 2, ",")
        self.words, self.ranks = tf.lookup.StaticHashTable(words, 0), tf.lookup.StaticHashTable(ranks, "?")
        self.file, self.weights = tf.saved_model.Asset(str(folder / "words.txt")), tf.Variable(WEIGHTS)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "words")], autograph=False)
    def embed(self, words):
        return {
            "vectors": tf.one_hot(self.words.lookup(words), 64) @ self.weights,
            "ranks": self.ranks.lookup(tf.constant([7, -5, 0], tf.int64)),
            "text": tf.io.read_file(self.file),
        }

    @tf.function(input_signature=[tf.TensorSpec([None, 64], name="features")], autograph=False)
    def score(self, features):
        return {"scores": features @ self.weights}

    @tf.function(input_signature=[], autograph=False)
    def locate(self):
        return {"length": tf.strings.length(self.file)}


class SavedModels(Case):
    def save_lookup(self):
        module = Lookup(self.folder)
        signatures = {name: getattr(module, name) for name in ("embed", "score", "locate")}
        tf.saved_model.save(module, str(self.folder / "model"), signatures)
        return module, self.folder / "model"

    def test_keras_keeps_its_signature_and_its_other_files_get_advice(self):
        x = keras.Input([64], name="features")
        y = keras.layers.BatchNormalization()(keras.layers.Dense(64)(x))
        model = keras.Model(x, {"scores": keras.layers.Dense(32)(y)})
        model.export(str(self.folder / "model"), verbose=False)
        loaded = self.load(self.folder / "model")
        serve = loaded.signatures["serving_default"]
        self.assertEqual(serve.structured_input_signature[1]["features"].shape.as_list(), [None, 64])
        self.assert_near(serve(features=tf.constant(SAMPLE))["scores"], model(SAMPLE)["scores"])

        for name, words in (("model.keras", "a .keras model"), ("model.h5", "HDF5")):
            model.save(self.folder / name)
            self.assertIn(words, self.refusal(self.folder / name))
        lite = tf.lite.TFLiteConverter.from_saved_model(self.unpack(self.rewrite(self.folder / "model"))).convert()
        self.assertIn("TFLite", self.refusal(lite))

    def test_assets_become_constants_in_the_signature_that_is_asked_for(self):
        module, folder = self.save_lookup()
        self.assertIn('one of "embed", "locate", "score"', self.refusal(folder))
        loaded = self.load(folder, "--signature", "embed")
        shutil.rmtree(folder)
        self.assertEqual(list(loaded.signatures), ["embed"])
        words = tf.constant(["twö", "zero", "other"])
        for _ in range(2):
            found = loaded.signatures["embed"](words=words)
            self.assert_near(found["vectors"], WEIGHTS[[3, 1, 0]])
            self.assertEqual(list(found["ranks"].numpy()), [b"", b"low", b"?"])
            self.assertEqual(found["text"].numpy(), module.embed(words)["text"].numpy())

    def test_an_asset_that_cannot_be_kept_is_named_if_the_outputs_need_it(self):
        _, folder = self.save_lookup()
        self.assertRegex(self.refusal(folder, "--signature", "locate"), "assets/words.txt.*needs its path")
        (folder / "assets/ranks.csv").write_text("a,five,low\n")
        self.assertRegex(self.refusal(folder, "--signature", "embed"), "assets/ranks.csv.*no integer")
        shutil.rmtree(folder / "assets")
        self.assertRegex(self.refusal(folder, "--signature", "embed"), "assets/.*missing")
        loaded = self.load(folder, "--signature", "score")
        self.assert_near(loaded.signatures["score"](features=tf.constant(SAMPLE))["scores"], SAMPLE @ WEIGHTS)

    def test_a_1x_model_with_two_tags_and_a_vocabulary(self):
        (self.folder / "words.txt").write_text("zero\none\n")
        builder = tf1.saved_model.Builder(str(self.folder / "model"))
        with tf.Graph().as_default(), tf1.Session() as session:
            words = tf1.placeholder(tf.string, [None])
            filler = tf1.lookup.TextFileInitializer(str(self.folder / "words.txt"), tf.string, -2, tf.int64, -1)
            y = tf.one_hot(tf1.lookup.StaticHashTable(filler, 9).lookup(words), 64) @ tf1.Variable(WEIGHTS)
            session.run(tf1.global_variables_initializer())

            def parts(output):
                signature = tf1.saved_model.predict_signature_def({"words": words}, {"vectors": output})
                assets = tf1.get_collection(tf1.GraphKeys.ASSET_FILEPATHS)
                return dict(signature_def_map={"embed": signature}, assets_collection=assets, main_op=init)

            init = tf1.tables_initializer()
            builder.add_meta_graph_and_variables(session, ["serve"], **parts(y))
            tf1.get_default_graph().clear_collection("saved_model_main_op")
            builder.add_meta_graph(["serve", "negated"], **parts(-y))
        builder.save()

        embed = self.load(self.folder / "model").signatures["embed"]
        self.assert_near(embed(words=tf.constant(["one", "two"]))["vectors"], WEIGHTS[[1, 9]])
        result = self.unpack(self.rewrite(self.folder / "model", "--tags", "negated,serve"))
        with tf.Graph().as_default(), tf1.Session() as session:
            signature = tf1.saved_model.load(session, ["serve", "negated"], result).signature_def["embed"]
            found = session.run(signature.outputs["vectors"].name, {signature.inputs["words"].name: ["one"]})
        self.assert_near(found, -WEIGHTS[[1]])

    def test_a_table_from_1_14_becomes_one_that_it_can_fill_twice(self):
        with tf.Graph().as_default() as graph:
            table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64, name="table")
            tf.raw_ops.InitializeTableV2(table_handle=table, keys=["a", "b"], values=np.int64([4, 5]))
            tf.raw_ops.LookupTableFindV2(table_handle=table, keys=["b", "c"], default_value=np.int64(0), name="ids")
        graph_def = graph.as_graph_def()
        for producer, op in ((graph_def.versions.producer, "HashTableV2"), (38, "MutableHashTableV2")):
            graph_def.versions.producer = producer
            result = self.rewrite(graph_def.SerializeToString(), "--outputs", "ids")
            self.assertIn(op, [node.op for node in tf1.GraphDef.FromString(result).node])
            self.assertEqual(list(run_frozen(result, ["ids"])[0]), [5, 0])

    def test_a_result_is_rewritten_to_itself(self):
        once = self.rewrite(MODELS / "saved_model")
        self.assertEqual(self.rewrite(once), once)
