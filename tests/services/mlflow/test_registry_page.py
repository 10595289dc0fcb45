"""The commands and calls for MLflow in docs/team.md, as they are written but for the ports."""

import json
import os
import shlex
import tempfile
import unittest
from pathlib import Path

from tests.services.mlflow.registry import attempts
from tests.services.servers import Mlflow, output, program, shared
from tests.support.daemon import Daemon
from tests.support.docs import code_blocks


class RegistryPage(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        mlflow = shared(Mlflow)
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        start, add_webhook = (
            block.replace("http://127.0.0.1:5000", mlflow.url) for block in code_blocks("team.md", "sh")
        )
        make_secret, serve = start.splitlines()
        output("sh", "-c", make_secret, cwd=folder)
        flags = [folder / word if word == "secret" else word for word in shlex.split(serve)[2:]]
        daemon = cls.enterClassContext(Daemon(*flags, "--mlflow-models", "digits,fusion,plain,unsigned"))
        made = json.loads(output("sh", "-c", add_webhook.replace("http://127.0.0.1:8421", daemon.url), cwd=folder))
        cls.addClassCleanup(mlflow.call, "DELETE", f"mlflow/webhooks/{made['webhook']['webhook_id']}", {})

        # MLflow would load each model again in a process of its own, only to list the packages that it needs.
        env = {**os.environ, "MLFLOW_REQUIREMENTS_INFERENCE_TIMEOUT": "1"}
        script = Path(__file__).with_name("page_examples.py")
        cls.found = json.loads(output(program("python"), script, mlflow.url, cwd=folder, env=env).splitlines()[-1])
        cls.events = attempts(daemon, "mlflow-event")

    def test_a_keras_model_becomes_a_file_that_is_as_accurate_as_its_tag_says(self):
        for name in ("digits", "fusion"):
            with self.subTest(name):
                found = self.found[name]
                (reported,) = found["accuracy"]["outputs"]
                self.assertEqual(found["accuracy"]["samples"], 32)
                self.assertGreater(found["snr_db"], 25)
                # The tag is for new samples and errs low.
                tagged = float(found["tags"]["quantd.snr_db"])
                self.assertTrue(tagged - 0.3 <= found["snr_db"] < tagged + 3, (tagged, found["snr_db"]))
                self.assertAlmostEqual(float(found["tags"]["quantd.snr_db"]), reported["snr_db"], delta=0.06)

    def test_mlflow_loads_and_serves_a_result_with_int8_weights(self):
        self.assertGreater(self.found["plain"]["outputs"], 35)
        self.assertAlmostEqual(self.found["plain"]["served"], self.found["plain"]["outputs"], places=3)

    def test_a_module_with_no_serving_signature_is_refused(self):
        self.assertIn("signature", self.found["unsigned"])

    def test_the_webhook_delivers(self):
        self.assertEqual(self.events, ["succeeded"] * 4)
