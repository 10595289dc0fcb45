"""Samples beside MLmodel: the device's file, its accuracy, and the reasons for a failure."""

import io
import json
import random
import struct
import zipfile

from tests.http.models import tar
from tests.services.mlflow.registry import MODELS, RegistryCase, files_of, module_files, tags_of
from tests.support.daemon import form
from tests.support.pictures import pack, reds_and_greens

TFLITE = {"quantd.options": "mode=tflite"}
WEIGHTS = {"quantd.options": "mode=weights"}


def npy(seed=0, shape=(20, 4, 4, 2)):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".ljust(117) + "\n"
    source = random.Random(seed)
    values = [source.random() for _ in range(shape[0] * shape[1] * shape[2] * shape[3])]
    return b"\x93NUMPY\x01\x00" + struct.pack(f"<H118s{len(values)}f", 118, header.encode(), *values)


def npz(**arrays):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, array in arrays.items():
            archive.writestr(f"{name}.npy", array)
    return packed.getvalue()


class Samples(RegistryCase):
    def setUp(self):
        super().setUp()
        self.daemon = self.serve("--mlflow-poll", "200ms", "--max-upload", "1MB")

    def register_with(self, files, tags=TFLITE):
        return self.register(self.upload({**module_files(), **files}), tags=tags)

    def redo(self, version, files):
        self.upload(files, version["source"].removeprefix("mlflow-artifacts:/"))
        names = {"name": version["name"], "version": version["version"]}
        self.mlflow.call("DELETE", "mlflow/model-versions/delete-tag", {**names, "key": "quantd.state"})

    def test_the_result_has_the_file_that_a_direct_call_gives(self):
        model = (MODELS / "frozen.pb").read_bytes()
        direct = self.daemon.request("POST", "/v1/rewrite?mode=tflite", *form(model=model, samples=npy()))
        self.assertEqual(direct.body[4:8], b"TFL3")
        for samples in ({"samples.npy": npy()}, {"samples.npz": npz(input=npy())}):
            with self.subTest(*samples):
                result = self.result_of(self.register(self.upload({"frozen.pb": model, **samples}), tags=TFLITE))
                self.assertEqual(self.file_of(result, "model.tflite"), direct.body)
                tags = tags_of(result)
                self.assertEqual(tags["quantd.summary"], direct.headers["Quantd-Summary"])
                self.assertTrue(tags["quantd.summary"].endswith(f", snr-db={tags['quantd.snr_db']}"), tags)

    def test_with_no_mode_samples_make_it_tflite_and_else_it_is_weights(self):
        for files, mode in [
            ({"samples.npy": npy()}, "tflite"),
            ({"samples.npz": npz(x=npy())}, "tflite"),
            ({"ranges.json": b"{}"}, "weights"),
        ]:
            with self.subTest(*files):
                report = json.loads(self.file_of(self.result_of(self.register_with(files, tags={})), "report.json"))
                self.assertEqual(report["mode"], mode)
                self.assertNotIn("option_ignored", [warning["code"] for warning in report["warnings"]])

    def test_validation_samples_are_read_and_can_be_added_later(self):
        version = self.register_with({"samples.npy": npy()}, tags={})
        first = self.result_of(version)
        self.redo(version, {"validation.npy": npy(seed=1, shape=(11, 4, 4, 2))})
        second = self.result_of(version)
        self.assertNotEqual(second["version"], first["version"])
        self.assertEqual(json.loads(self.file_of(second, "report.json"))["accuracy"]["held_out"], 11)

    def test_an_archive_of_pictures_gives_tags_with_the_tasks_accuracy(self):
        other = reds_and_greens(4, seed=1)
        other["a_red/0.png"] = other["b_green/0.png"]
        files = {
            "colours.pbtxt": (MODELS / "colours.pbtxt").read_bytes(),
            "samples.zip": pack(reds_and_greens(), "zip"),
            "validation.tar.gz": pack(other, "tar.gz"),
        }
        tags = tags_of(self.result_of(self.register(self.upload(files), tags={"quantd.options": "pixels=0..1"})))
        self.assertEqual((tags["quantd.float_accuracy"], tags["quantd.accuracy"]), ("0.875", "0.875"))

    def test_mlmodel_names_the_file_and_promises_no_loader(self):
        description = self.file_of(self.result_of(self.register_with({"samples.npy": npy()})), "MLmodel").decode()
        self.assertIn('model: "model.tflite"', description)
        self.assertNotIn("python_function", description)

    def test_convert_takes_samples_too(self):
        version = self.register_with({"samples.npy": npy()}, {"quantd.options": "mode=convert"})
        self.assertIn(b"FakeQuant", self.file_of(self.result_of(version), "tfmodel/saved_model.pb"))

    def test_a_model_that_misses_min_snr_fails_with_the_reason_and_its_report(self):
        version = self.register_with({"samples.npy": npy()}, {"quantd.options": "mode=tflite&min_snr=300"})
        self.assert_failed(version, r"^accuracy_not_met: .*300")
        folder, _, name = self.settled(version)["quantd.report"].rpartition("/")
        (output,) = json.loads(self.file_of({"source": folder}, name))["accuracy"]["outputs"]
        self.assertLess(output["snr_db"], 300)
        self.assertEqual(self.result_count(), 0)

    def test_samples_can_be_added_and_replaced_later(self):
        version = self.register_with({})
        self.assertIn("log_model_artifact", self.settled(version)["quantd.remedy"])
        self.redo(version, {"samples.npy": npy()})
        first = self.result_of(version)
        self.assertEqual(
            set(self.settled(version)), {f"quantd.{tag}" for tag in ("options", "state", "stamp", "result")}
        )

        self.redo(version, {"samples.npy": npy()})
        self.assertEqual(self.result_of(version), first)
        self.redo(version, {"samples.npy": npy(seed=1)})
        self.assertNotEqual(self.file_of(self.result_of(version), "model.tflite"), self.file_of(first, "model.tflite"))

    def test_bad_samples_are_refused_only_by_a_mode_that_reads_them(self):
        for files, pattern in [
            ({"samples.npy": npy(shape=(20, 5, 5, 2))}, "^invalid_samples: .*5"),
            ({"samples.npy": b""}, "^invalid_samples: "),
            ({"samples.npy": npy(), "samples.npz": npz(input=npy())}, "^invalid_samples: .* both"),
            ({"samples.npy": bytes(1_000_001)}, "^too_large: with samples.npy, .*--max-upload"),
        ]:
            with self.subTest(pattern):
                self.assert_failed(self.register_with(files), pattern)
                self.assertNotIn("quantd.snr_db", tags_of(self.result_of(self.register_with(files, tags=WEIGHTS))))


class Onnx(RegistryCase):
    def setUp(self):
        super().setUp()
        self.daemon = self.serve("--mlflow-poll", "200ms")

    def register_with(self, files):
        """A file that is None is left out."""
        flavor = b"flavors:\n  onnx:\n    data: model.onnx\n  python_function:\n    loader_module: mlflow.onnx\n"
        files = {"MLmodel": flavor, **files_of("external"), "samples.npy": npy(shape=(20, 2, 4, 4)), **files}
        return self.register(self.upload({path: data for path, data in files.items() if data is not None}))

    def test_the_flavor_gives_the_file_of_a_direct_call_whatever_lies_beside_it(self):
        parts = form(model=tar(MODELS / "external"), samples=npy(shape=(20, 2, 4, 4)))
        direct = self.daemon.request("POST", "/v1/rewrite", *parts)
        beside = {"extra_files/old.pb": (MODELS / "frozen.pb").read_bytes(), "code/model.json": b"{}"}
        result = self.result_of(self.register_with(beside))
        self.assertEqual(self.file_of(result, "model.tflite"), direct.body)
        self.assertIn("quantd.snr_db", tags_of(result))

    def test_what_is_missing_is_named(self):
        self.assert_failed(self.register_with({"model.data": None}), "^invalid_model: .*model.data")
        self.assert_failed(self.register_with({"model.onnx": None}), "^invalid_model: .*model.onnx")
        self.assertIn("samples.npy", self.settled(self.register_with({"samples.npy": None}))["quantd.remedy"])
