"""What is dropped: models of several files, pictures, and files that are neither."""

import shutil

from tests.browser.page import SAMPLES, TRAINED, OwnDaemonTest
from tests.http.models import npy
from tests.support import text_graphs as graphs
from tests.support.daemon import ROOT
from tests.support.pictures import pack, reds_and_greens

MODELS = ROOT / "tests/models"
COLOURS = MODELS / "colours.pbtxt"


class Pictures(OwnDaemonTest):
    def test_an_onnx_model_and_a_folder_of_pictures_give_a_file_that_runs_with_the_accuracy_shown(self):
        model = self.page.folder / "colours.onnx"
        self.run_in("onnx", "colours.py", "save", model)
        held_out = reds_and_greens(4, seed=1)
        held_out["a_red/0.png"] = held_out["b_green/0.png"]
        photos, validation = self.page.tree(reds_and_greens(16), "photos"), self.page.tree(held_out, "validation")
        self.page.drop(model, self.page.folder / "weights", photos, validation)
        self.assertEqual(self.page.texts(".slot strong, #notice"), ["colours.onnx", "photos", "validation", "", ""])

        self.page.press("Make .tflite")
        self.assertEqual((self.page.focused().get_attribute("name"), self.jobs()), ("pixels", []))
        self.page.choose("pixels", "0..1")
        self.page.press("Make .tflite")
        self.page.wait_for("#task", "Accuracy on your task: 87.5%, against the float model's 87.5%, on 8 held-out")
        file = self.page.download("Download .tflite", "colours.tflite")
        self.assertEqual(float(self.run_in("onnx", "colours.py", "score", file, validation)), 0.875)

        content = file.read_bytes()
        file.unlink()
        self.assertEqual(self.page.curl().returncode, 0)
        self.assertEqual(file.read_bytes(), content)

    def test_pictures_are_chosen_as_a_folder_or_dropped_as_their_classes_or_as_an_archive(self):
        photos = self.page.tree(reds_and_greens(), "photos")
        archives = (self.page.file(pack(reds_and_greens(), kind), f"x.{kind}") for kind in ("zip", "tar", "tar.gz"))
        for picker, *paths in (
            ("#folder", photos),
            ("#samples-folder", photos),
            (None, *photos.iterdir()),
            *((None, archive) for archive in archives),
        ):
            with self.subTest(picker=picker, paths=paths):
                self.page.open(self.daemon.url)
                self.page.drop(COLOURS)
                self.page.find(picker).send_keys(str(*paths)) if picker else self.page.drop(*paths)
                self.page.find("#samples-slot.filled")
                self.page.choose("pixels", "0..255")
                self.page.send()
                self.page.wait_for("#task", "100.0%")

    def test_a_refusal_for_pixels_offers_each_scale_and_arrays_are_sent_without_one(self):
        self.page.drop(COLOURS, self.page.file(pack(reds_and_greens(), "zip"), "photos.zip"))
        self.assertEqual(self.page.texts("#option-pixels :checked"), ["Choose…"])
        self.page.send()
        self.page.find(".problem")
        scales = self.daemon.request("GET", "/v1/openapi.json").json()["components"]["parameters"]["pixels"]
        offered = [text.split(":")[0] for text in self.page.texts(".problem button")]
        self.assertEqual(offered, scales["schema"]["enum"])
        self.page.press("-1..1")
        self.page.wait_for("#task", "100.0%")
        self.assertEqual(self.jobs()[0]["options"], {"mode": "tflite", "pixels": "-1..1"})
        self.page.drop(SAMPLES)
        self.assertNotIn("pixels", self.page.texts("#curl")[0])


class Models(OwnDaemonTest):
    def test_external_data_joins_its_model_in_either_order_but_not_the_next_one(self):
        graph, data = MODELS / "external/model.onnx", MODELS / "external/model.data"
        for first, second in (graph, data), (data, graph):
            self.page.open(self.daemon.url)
            self.page.drop(first, self.page.file(npy(16, 2, 4, 4), "x.npy"))
            self.page.drop(second)
            self.page.send()
            self.page.wait_for("#report", "model.onnx · tflite")
        self.page.drop(graph)
        self.page.send()
        self.page.wait_for(".problem p", "model.data")

    def test_the_result_of_a_float_tflite_does_not_take_its_name(self):
        model = shutil.copy(MODELS / "float.tflite", self.page.folder)
        self.page.drop(model, self.page.file(npy(16, 3, 3, 2), "x.npy"))
        self.page.send()
        self.assertEqual(self.page.download("Download .tflite", "float.quant.tflite").read_bytes()[4:8], b"TFL3")
        self.assertIn("mv float.quant.tflite.part float.quant.tflite", self.page.texts("#curl")[0])

    def test_a_stray_file_is_named_and_replaces_nothing(self):
        self.page.drop(TRAINED, SAMPLES)
        for name, content in ("labels.csv", b"1,2"), ("<b>notes.txt", b"Hello"), ("config.json", b'{"layers": 2}'):
            self.page.drop(self.page.file(content, name))
            self.page.wait_for("#notice", f"Left out: {name}.")
            self.assertEqual(self.page.texts(".slot strong"), ["sample.pb", "sample.npy", "", ""])

    def test_of_two_models_neither_is_taken(self):
        self.page.drop(self.page.file(graphs.ONE_LAYER, "a.pbtxt"), TRAINED, SAMPLES)
        self.page.wait_for("#notice", "Several files could be the model: a.pbtxt, sample.pb.")
        self.assertEqual(self.page.texts(".slot strong"), ["", "sample.npy", "", ""])

    def test_a_model_with_no_ending_is_taken_if_there_is_no_other(self):
        self.page.rewrite(self.page.file(graphs.ONE_LAYER, "frozen"))
        self.page.wait_for("#report", "frozen · training")

    def test_a_file_that_has_gone_is_named(self):
        self.page.fill(graphs.ONE_LAYER)
        (self.page.folder / "model.pbtxt").unlink()
        self.page.send()
        self.page.wait_for(".problem p", "The file model.pbtxt has changed or gone")
