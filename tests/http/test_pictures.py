"""Pictures and their labels, through the three routes and the command line."""

import tempfile
from pathlib import Path

from tests.http.served import SharedDaemonCase
from tests.support.daemon import ROOT, form, run_quantd
from tests.support.pictures import pack, reds_and_greens

MODEL = ROOT / "tests/models/colours.pbtxt"
SAMPLES = pack(reds_and_greens(), "zip")
OTHERS = reds_and_greens(4, seed=1)
VALIDATION = pack({**OTHERS, "a_red/0.png": OTHERS["b_green/0.png"]}, "tar.gz")
TASK = {"metric": "accuracy", "output": "scores", "float": 0.875, "file": 0.875}


class Pictures(SharedDaemonCase):
    def test_every_route_and_the_command_line_tell_the_tasks_accuracy(self):
        body, headers = form(model=MODEL.read_bytes(), samples=SAMPLES, validation=VALIDATION)
        direct = self.daemon.post("/v1/rewrite?pixels=-1..1", body, headers)
        line = direct.headers["Quantd-Summary"]
        self.assertIn(", float-accuracy=0.875, accuracy=0.875, snr-db=", line)
        self.assertEqual(self.daemon.post("/v1/inspect?pixels=-1..1", body, headers).json()["accuracy"]["task"], TASK)

        path = self.daemon.submit(body, "?pixels=-1..1", headers)
        self.assertEqual(self.daemon.wait(path)["summary"]["task"], TASK)
        model = self.daemon.get(f"{path}/model")
        self.assertEqual((model.body, model.headers["Quantd-Summary"]), (direct.body, line))

        with tempfile.NamedTemporaryFile() as validation:
            Path(validation.name).write_bytes(VALIDATION)
            flags = MODEL, "--samples", "-", "--validation", validation.name, "--pixels", "-1..1"
            done = run_quantd("rewrite", *flags, "-o", "-", stdin=SAMPLES)
            self.assertEqual((done.stdout, done.stderr.decode().splitlines()[-1]), (direct.body, line))
            shown = run_quantd("inspect", *flags, stdin=SAMPLES).stdout.decode()
        self.assertRegex(shown, "Accuracy +87.5% in float, 87.5% in the file")

    def test_with_no_pixels_the_remedy_names_the_choices(self):
        problem = self.daemon.post("/v1/rewrite", *form(model=MODEL.read_bytes(), samples=SAMPLES)).json()
        self.assertEqual(problem["code"], "invalid_samples")
        self.assertIn("0..1, -1..1, 0..255", problem["remedy"]["text"])

    def test_an_empty_folder_is_not_taken_for_no_samples(self):
        with tempfile.TemporaryDirectory() as folder:
            self.assertIn(b"holds no files", run_quantd("inspect", MODEL, "--samples", folder).stderr)
