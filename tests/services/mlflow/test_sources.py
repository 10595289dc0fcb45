"""The sources, layouts and options of a model version, and the reasons that one is refused."""

import json

from tests.services.mlflow.registry import MODELS, MODULE, RegistryCase, files_of, module_files, tags_of
from tests.services.proxy import Proxy


class Sources(RegistryCase):
    def setUp(self):
        super().setUp()
        self.add_webhook(self.serve("--max-upload", "1MB"))

    def test_each_kind_of_source(self):
        source = self.upload(module_files())
        path = source.removeprefix("mlflow-artifacts:/")
        run = self.mlflow.post("runs/create", experiment_id="0")["run"]["info"]
        self.upload(module_files(), run["artifact_uri"].removeprefix("mlflow-artifacts:/") + "/model")
        for uri in [
            source + "/",
            f"models:/{self.name}/1",
            f"mlflow-artifacts://127.0.0.1:{self.mlflow.port}/{path}",
            f"{self.mlflow.url}/api/2.0/mlflow-artifacts/artifacts/{path}",
        ]:
            with self.subTest(uri):
                self.assertEqual(self.report_of(self.register(uri))["summary"]["layers"], 2)
        result = self.result_of(self.register(f"runs:/{run['run_id']}/model", run_id=run["run_id"]))
        self.assertEqual(result["run_id"], run["run_id"])
        self.assertRegex(tags_of(result)["quantd.summary"], "^layers=2, quantized=1")

    def test_each_layout(self):
        first = "flavors:\n  tensorflow:\n    saved_model_dir: m\n    meta_graph_tags: [serve]\n"
        first += "    signature_def_key: serving_default\n"
        keras = files_of("saved_model", "data/model/")
        for files, path in [
            ({"MLmodel": first.encode(), **files_of("saved_model", "m/")}, "tfmodel/saved_model.pb"),
            ({"MLmodel": b"flavors: {tensorflow: {model_type: keras, data: data}}", **keras}, "tfmodel/saved_model.pb"),
            (files_of("saved_model"), "tfmodel/saved_model.pb"),
            (files_of("checkpoint"), "model.pb"),
            ({"frozen.pb": (MODELS / "frozen.pb").read_bytes()}, "model.pb"),
        ]:
            with self.subTest(sorted(files)):
                result = self.result_of(self.register(self.upload(files)))
                self.assertIn(b"Cast", self.file_of(result, path))
                self.assertIn(path.split("/")[0].encode(), self.file_of(result, "MLmodel"))

    def test_names_and_paths_stay_text(self):
        source = self.upload(module_files(), f"0/{self.name} é+&=")
        self.result_of(self.register(source, name=self.name + " 'é\"` &version=2#?"))

    def test_a_tag_chooses_the_options(self):
        observed = self.report_of(self.register(tags={"quantd.options": "mode=observe"}))
        ranges = json.dumps({q["tensor"]: [-1, 6] for q in observed["quantizers"] if q["role"] != "weights"})
        source = self.upload({**module_files(), "ranges.json": ranges.encode()})
        report = self.report_of(self.register(source, tags={"quantd.options": "mode=convert&weight_bits=6"}))
        self.assertEqual(report["mode"], "convert")
        self.assertEqual({q["bits"] for q in report["quantizers"] if q["role"] == "weights"}, {6})

    def test_a_refusal_says_why(self):
        for files, pattern in [
            ({}, "^not_found: there is no folder with files"),
            ({"MLmodel": b"flavors: {sklearn: {}}"}, "^unsupported_format: .* this model has sklearn"),
            ({"MLmodel": b"flavors: {keras: {data: data}}", "data/model.keras": b"PK"}, "save_exported_model=True"),
            ({"MLmodel": b"flavors: [\n"}, "^invalid_model: MLmodel cannot be read, near line"),
            ({"MLmodel": b"[" * 1000}, "nested too deeply"),
            ({"MLmodel": MODULE.encode()}, '"tf2model", which has no files'),
            ({"MLmodel": MODULE.replace("tf2model", "../other").encode()}, "plain relative path"),
            ({"MLmodel": MODULE.encode(), "tf2model/saved_model.pb": b"\x12\x7f"}, "^invalid_model: "),
            ({"graph.pb": bytes(1_000_001)}, "^too_large: .*--max-upload"),
        ]:
            with self.subTest(pattern):
                self.assert_failed(self.register(self.upload(files)), pattern)
        source = self.upload(module_files())
        self.assert_failed(self.register(source, tags={"quantd.options": "mod=eval"}), "^invalid_option: .*mode")
        self.assert_failed(self.register(source, tags={"quantd.options": "mode=convert"}), "^missing_ranges: ")
        self.assertEqual(self.result_count(), 0)

    def test_a_remedy_gives_options_that_can_be_pasted(self):
        failed = self.settled(self.register(tags={"quantd.options": "signature=serve"}))
        options = failed["quantd.remedy"].partition("Set in quantd.options: ")[2]
        self.assertEqual(options, "signature=serving_default")
        self.result_of(self.register(tags={"quantd.options": options}))

    def test_a_source_on_another_server_is_not_fetched(self):
        calls = []
        other = self.enterContext(Proxy(self.mlflow, lambda request, forward: calls.append(request.path) or forward()))
        path = self.upload(module_files()).removeprefix("mlflow-artifacts:/")
        for uri in [
            f"{other.url}/api/2.0/mlflow-artifacts/artifacts/{path}",
            f"mlflow-artifacts://127.0.0.1:{other.server_port}/{path}",
        ]:
            self.assert_failed(self.register(uri), "^forbidden: .*calls no other")
        self.assertEqual(calls, [])
