"""The script that the Compose file runs first, against MinIO and MLflow outside containers."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.services.servers import Minio, Mlflow, free_port, shared, unique
from tests.support.daemon import ROOT


class ComposeSetup(unittest.TestCase):
    def test_it_makes_the_bucket_and_the_webhook_once(self):
        minio, mlflow, bucket = shared(Minio), shared(Mlflow), unique("bucket")
        quantd = f"http://127.0.0.1:{free_port()}"
        env = {
            **minio.keys,
            "PATH": os.environ["PATH"],
            "QUANTD_BLOBS": f"s3://{bucket}/jobs",
            "QUANTD_S3_ENDPOINT": minio.url,
            "QUANTD_MLFLOW_URL": mlflow.url,
        }
        secrets = set()
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(2):
                subprocess.run([ROOT / "deploy/compose/setup", Path(folder, "secret"), quantd], env=env, check=True)
                secrets.add(Path(folder, "secret").read_text())

        hooks = [hook for hook in mlflow.get("webhooks")["webhooks"] if hook["url"] == f"{quantd}/v1/hooks/mlflow"]
        for hook in hooks:
            mlflow.call("DELETE", f"mlflow/webhooks/{hook['webhook_id']}", {})
        self.assertEqual((len(hooks), len(secrets)), (1, 1))
        self.assertIn(f"<Name>{bucket}</Name>", minio.s3("GET", "/"))
