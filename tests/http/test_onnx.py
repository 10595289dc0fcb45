"""ONNX and .tflite models need no mode on any route, and external data comes in the model's archive."""

import base64
import gzip
import io
import tarfile

from tests.http import models
from tests.http.served import SharedDaemonCase
from tests.support.daemon import form

EXTERNAL = models.FOLDER / "external"
SAMPLES = models.npy(16, 2, 4, 4)
RANGES = b'{"x": [0, 1], "c": [-8, 8], "y": [-50, 50]}'


def with_padding(size):
    """The model and its data, beside a file that takes this much memory to unpack."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.add(EXTERNAL, "model")
        entry = tarfile.TarInfo("model/padding")
        entry.size = size
        archive.addfile(entry, io.BytesIO(bytes(size)))
    return gzip.compress(packed.getvalue(), 1)


class Routes(SharedDaemonCase):
    def assert_routes_agree(self, query, body, headers):
        """Returns the job as it was when it was accepted."""
        direct = self.daemon.post(f"/v1/rewrite{query}", body, {**headers, "Accept": "application/json"})
        self.assertEqual(direct.status, 200, direct.body)
        file, report = base64.b64decode(direct.json()["model"]), direct.json()["report"]
        self.assertEqual((file[4:8], report["mode"]), (b"TFL3", "tflite"))
        self.assertEqual(self.daemon.post(f"/v1/inspect{query}", body, headers).json(), report)
        accepted = self.daemon.post(f"/v1/jobs{query}", body, headers)
        self.assertEqual(accepted.status, 202, accepted.body)
        path = accepted.headers["Location"]
        self.assertEqual(self.daemon.wait(path)["options"]["mode"], "tflite")
        self.assertEqual(self.daemon.get(f"{path}/model").body, file)
        self.assertEqual(self.daemon.get(f"{path}/report").json(), report)
        return accepted.json()

    def test_external_data_in_an_archive(self):
        self.assert_routes_agree("", *form(model=models.tar(EXTERNAL), samples=SAMPLES))

    def test_with_no_samples_the_model_chooses_the_mode_that_its_options_are_held_against(self):
        for model in (models.tar(EXTERNAL), with_padding(1000)):
            job = self.assert_routes_agree("?rules=contrib&precision=*:w8a8", *form(model=model, ranges=RANGES))
            self.assertEqual(job["options"]["mode"], "tflite")
            for route in ("/v1/rewrite", "/v1/inspect", "/v1/jobs"):
                self.assert_problem(self.daemon.post(f"{route}?weight_bits=5", model), 400, "invalid_option", "4 and 8")

    def test_a_tflite_file_with_no_samples(self):
        parts = form(model=(models.FOLDER / "float.tflite").read_bytes(), ranges=b'{"x": [0, 1]}')
        job = self.assert_routes_agree("?precision=*:float", *parts)
        self.assertEqual(job["options"]["mode"], "tflite")

    def test_the_run_chooses_the_mode_of_a_model_that_is_too_large_to_unpack_at_once(self):
        self.assert_routes_agree("?rules=contrib&precision=*:w8a8", *form(model=with_padding(20 << 20), ranges=RANGES))

    def test_a_missing_data_file_is_named(self):
        body, headers = form(model=(EXTERNAL / "model.onnx").read_bytes(), samples=SAMPLES)
        path = self.daemon.submit(body, "", headers)
        self.daemon.wait(path)
        replies = [self.daemon.post(route, body, headers) for route in ("/v1/rewrite", "/v1/inspect")]
        for reply in (*replies, self.daemon.get(f"{path}/model")):
            self.assert_problem(reply, 400, "invalid_model", "model.data")
