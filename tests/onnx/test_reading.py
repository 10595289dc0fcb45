"""Files from strangers: external data, damage, and the job's limits."""

import json
import shutil
import tarfile
import tempfile
import unittest
import zipfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from tests.onnx.files import Refusal, assert_exact, draw, normal, parse, rewrite
from tests.support.daemon import ROOT, Daemon, form, run_quantd

DRAWN = {"x": normal(8, 2, 4, 4)}
DENSE = "g (float[1,4] x) => (float[1,4] y) { y = MatMul (x, w) }"


class Folder(unittest.TestCase):
    def setUp(self):
        top = tempfile.TemporaryDirectory()
        self.addCleanup(top.cleanup)
        self.top = Path(top.name)
        self.folder = shutil.copytree(ROOT / "tests/models/external", self.top / "net")
        self.model, self.data = self.folder / "model.onnx", self.folder / "model.data"
        self.want = rewrite(self.model, DRAWN)[0]

    def change(self, **settings):
        model = onnx.load(self.model, load_external_data=False)
        for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
            entry.value = settings.get(entry.key, entry.value)
        self.model.write_bytes(model.SerializeToString())

    def tar(self, *paths):
        with tarfile.open(self.top / "net.tar.gz", "w:gz") as tar:
            for path in paths:
                tar.add(path, path.relative_to(self.top))
        return self.top / "net.tar.gz"

    def assert_refused(self, path, message):
        with self.assertRaises(Refusal) as refusal:
            rewrite(path, DRAWN)
        self.assertIn("invalid_model", str(refusal.exception))
        self.assertIn(message, str(refusal.exception))

    def test_a_folder_and_its_archives_give_the_same_file(self):
        with zipfile.ZipFile(self.top / "net.zip", "w") as archive:
            archive.write(self.model, "unnamed")
            archive.write(self.data, "model.data")
        (self.folder / "input_0.pb").write_bytes(onnx.numpy_helper.from_array(DRAWN["x"]).SerializeToString())
        for path in self.folder, self.tar(self.folder), self.top / "net.zip":
            self.assertEqual(rewrite(path, DRAWN)[0], self.want, path)

    def test_the_daemon_takes_an_archive_and_reads_no_file_of_its_own(self):
        np.savez(self.top / "x.npz", **DRAWN)
        samples = (self.top / "x.npz").read_bytes()
        with Daemon() as daemon:
            whole = daemon.request(
                "POST", "/v1/rewrite", *form(model=self.tar(self.folder).read_bytes(), samples=samples)
            )
            alone = daemon.request("POST", "/v1/rewrite", *form(model=self.model.read_bytes(), samples=samples))
        self.assertEqual((whole.status, whole.body), (200, self.want))
        self.assertEqual(alone.status, 400)
        self.assertIn('"model.data", which is missing', json.loads(alone.body)["detail"])

    def test_data_may_lie_in_a_subfolder(self):
        (self.folder / "weights").mkdir()
        self.data.rename(self.folder / "weights/all")
        self.change(location="./weights/all")
        self.assertEqual(rewrite(self.model, DRAWN)[0], self.want)

    def test_a_missing_file_is_named(self):
        self.data.rename(self.top / "model.data")
        for path in self.model, self.folder, self.tar(self.model):
            self.assert_refused(path, '"model.data", which is missing')

    def test_no_path_leads_out_of_the_folder(self):
        outside = self.data.rename(self.top / "outside")
        for location in "../outside", "a/../../outside", "..\\outside", str(outside), "":
            self.change(location=location)
            for path in self.model, self.tar(self.model, outside):
                self.assert_refused(path, "which is not inside the model's folder")

    def test_no_link_leads_out_of_the_folder(self):
        self.data.symlink_to(self.data.rename(self.top / "net-outside"))
        for path in self.model, self.folder:
            self.assert_refused(path, "which is a link that leads out of the model's folder")
        self.assert_refused(self.tar(self.folder), "links are not followed")

    def test_a_linked_model_may_have_its_data_linked_to_the_same_place(self):
        (self.top / "blobs").mkdir()
        self.model.symlink_to(self.model.rename(self.top / "blobs/1"))
        self.data.symlink_to(self.data.rename(self.top / "blobs/2"))
        self.assertEqual(rewrite(self.model, DRAWN)[0], self.want)

    def test_offsets_and_lengths_are_checked(self):
        original = self.model.read_bytes()
        for settings, message in (
            (dict(offset="400"), 'of "model.data", which has only'),
            (dict(offset="-4"), "no number of bytes"),
            (dict(offset="18446744073709551612"), "no number of bytes"),
            (dict(length="8"), "has 8 bytes of data, and its shape needs 288"),
        ):
            self.model.write_bytes(original)
            self.change(**settings)
            self.assert_refused(self.model, message)

    def test_several_models_are_named(self):
        shutil.copy(self.model, self.folder / "other.onnx")
        self.assert_refused(self.folder, 'several ONNX models: "model.onnx", "other.onnx"')


class Tensors(unittest.TestCase):
    def test_each_field_that_data_may_lie_in(self):
        names = "FLOAT DOUBLE FLOAT16 BFLOAT16 INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 BOOL"
        for name in names.split():
            model = parse("g (float[1,4] x) => (float[1,4] y) { f = Cast <to=1> (c) \n y = Mul (x, f) }")
            values = [1, 0, 100, 3 if name[0] == "U" else -3]
            model.graph.initializer.append(helper.make_tensor("c", getattr(onnx.TensorProto, name), [4], values))
            with self.subTest(name):
                assert_exact(model)

    def test_weights_of_four_bits(self):
        model = parse(DENSE.replace("{", "{ w = DequantizeLinear (codes, step) \n"), 21, step=np.float32(0.5))
        model.graph.initializer.append(helper.make_tensor("codes", onnx.TensorProto.INT4, [4, 4], range(-8, 8)))
        assert_exact(model)


class Damage(unittest.TestCase):
    def assert_refused(self, model, message, *flags):
        with self.assertRaises(Refusal) as refusal:
            rewrite(model, draw(model), *flags)
        self.assertIn(message, str(refusal.exception))

    def test_a_file_that_is_cut_short_anywhere_is_refused(self):
        data = parse(DENSE, w=normal(4, 4)).SerializeToString()
        for size in range(3, data.rindex(b"local") - 5, 3):
            done = run_quantd("inspect", "-", stdin=data[:size])
            self.assertEqual(done.returncode, 1, size)
            self.assertIn(b"invalid_model", done.stderr, size)

    def test_broken_graphs(self):
        for nodes, message in (
            ("y = Add (x, a) \n a = Relu (y)", 'invalid_graph: the graph has a cycle through the node "y"'),
            ("y = Add (x, lost)", 'invalid_graph: the graph reads the tensor "lost", which nothing defines'),
            ("y = Relu (x) \n y = Neg (x)", 'invalid_graph: the graph defines the tensor "y" twice'),
        ):
            self.assert_refused(parse(f"g (float[1,4] x) => (float[1,4] y) {{ {nodes} }}"), message)

    def test_opsets_outside_the_known_ones(self):
        for opset in 6, onnx.defs.onnx_opset_version() + 1:
            self.assert_refused(parse(DENSE, opset, w=normal(4, 4)), f"the model has opset {opset}")

    def test_a_shape_that_claims_more_than_the_data(self):
        model = parse(DENSE, w=normal(4, 4))
        model.graph.initializer[0].dims[1] = 1 << 28
        self.assert_refused(model, 'the tensor "w" has 64 bytes of data')

    def test_a_loop_that_never_ends_meets_the_limit(self):
        text = """g (float[1,4] x) => (float[1,4] y) {
            y = Loop (, yes, x) <body = b (int64 i, bool go, float[1,4] h) => (bool go, float[1,4] h) {}>
        }"""
        self.assert_refused(parse(text, yes=np.bool_(True)), "passes the limit of 1000 nodes", "--max-nodes", "1000")

    def test_a_function_that_calls_itself_meets_the_limit(self):
        text = """g (float[1,4] x) => (float[1,4] y) { y = local.F (x) }
        <domain: "local", opset_import: ["": 18, "local": 1]> F (p) => (q) { q = local.F (p) }"""
        self.assert_refused(parse(text), "the nesting limit")
