"""The Compose file's S3 server and its setup script, outside containers."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import yaml

from tests.services.jobs import finished, graph, submit
from tests.services.servers import Mlflow, Server, Stores, free_port, installed, shared
from tests.support.daemon import ROOT, Daemon

S3_SERVICE = yaml.safe_load((ROOT / "deploy/compose/compose.yaml").read_text())["services"]["s3"]


class SeaweedFs(Server):
    """With the Compose file's command, but on free ports of loopback."""

    env = dict.fromkeys(S3_SERVICE["environment"], "s3-secret")

    def command(self):
        flags = [f"-dir={self.folder}", "-s3.ip.bind=127.0.0.1", f"-s3.port={self.port}"]
        flags += [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
        flags += [f"-{part}.port.grpc={free_port()}" for part in ("master", "volume", "filer", "s3")]
        flags += [f"-{part}.localSocket={self.folder}/{part}.socket" for part in ("filer", "s3")]
        return [installed("seaweedfs") / "bin" / "weed", *S3_SERVICE["command"], *flags]

    def is_ready(self):
        """The setup script must wait for it."""
        return True


class Compose(unittest.TestCase):
    def test_the_tested_server_has_the_version_of_the_image(self):
        version = S3_SERVICE["image"].rpartition(":")[2]
        self.assertIn(f"seaweedfs={version}\n", (ROOT / "tests/environments").read_text())

    def test_the_setup_makes_the_webhook_once_and_a_bucket_that_holds_jobs(self):
        s3, mlflow = SeaweedFs().start(), shared(Mlflow)
        self.addCleanup(s3.crash)
        quantd = f"http://127.0.0.1:{free_port()}"
        stores = {**Stores().env, **s3.env, "QUANTD_S3_ENDPOINT": s3.url}
        env = {**stores, "PATH": os.environ["PATH"], "QUANTD_MLFLOW_URL": mlflow.url}
        secrets = set()
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(2):
                subprocess.run([ROOT / "deploy/compose/setup", Path(folder, "secret"), quantd], env=env, check=True)
                secrets.add(Path(folder, "secret").read_text())

        hooks = [hook for hook in mlflow.get("webhooks")["webhooks"] if hook["url"] == f"{quantd}/v1/hooks/mlflow"]
        for hook in hooks:
            mlflow.call("DELETE", f"mlflow/webhooks/{hook['webhook_id']}", {})
        self.assertEqual((len(hooks), len(secrets)), (1, 1))

        self.assertEqual(s3.request("GET", "/").status, 403)
        with Daemon(env=stores) as daemon:
            job = finished(daemon, submit(daemon, graph(1)).json()["id"])
            expected = daemon.request("POST", "/v1/rewrite", graph(1)).body
            self.assertEqual(daemon.request("GET", f"/v1/jobs/{job['id']}/model").body, expected)
            self.assertEqual(daemon.log("cleaning_failed"), [])
