"""What the tests of the registry share: models in MLflow, and a daemon that watches them."""

import base64
import hmac
import json
import tempfile
import time
import unittest
from pathlib import Path

from tests.services.proxy import Proxy
from tests.services.servers import Mlflow, shared, unique
from tests.support.daemon import ROOT, Daemon, wait_until

SECRET = "s3cret"
MODELS = ROOT / "tests" / "models"
MODULE = "flavors:\n  tensorflow:\n    model_type: tf2-module\n    saved_model_dir: tf2model\n"


def files_of(name, below=""):
    paths = (path for path in (MODELS / name).rglob("*") if path.is_file())
    return {below + str(path.relative_to(MODELS / name)): path.read_bytes() for path in paths}


def module_files():
    return {"MLmodel": MODULE.encode(), **files_of("saved_model", "tf2model/")}


def tags_of(version):
    return {tag["key"]: tag.get("value", "") for tag in version.get("tags", [])}


def event(name, version="1", **tags):
    data = {"name": name, "version": version, "tags": tags}
    return json.dumps({"entity": "model_version", "action": "created", "data": data}).encode()


def signed(body, secret=SECRET, age=0):
    """The headers of a delivery."""
    delivery, timestamp = unique("id"), str(int(time.time()) - age)
    mac = hmac.digest(secret.encode(), f"{delivery}.{timestamp}.".encode() + body, "sha256")
    signature = "v1," + base64.b64encode(mac).decode()
    return {"X-MLflow-Delivery-Id": delivery, "X-MLflow-Timestamp": timestamp, "X-MLflow-Signature": signature}


def deliver(daemon, body, headers=None):
    return daemon.request("POST", "/v1/hooks/mlflow", body, signed(body) if headers is None else headers)


def attempts(daemon, kind):
    """The outcomes of the daemon's attempts at one kind of job."""
    return [line["outcome"] for line in daemon.log("job") if line["kind"] == kind]


class RegistryCase(unittest.TestCase):
    """A test's daemons see only the models whose names begin with self.name."""

    server = Mlflow

    def setUp(self):
        self.mlflow = shared(self.server)
        self.name = unique("model")

    def serve(self, *flags, env=None):
        """It searches once, at its start, unless the flags say otherwise."""
        secret = Path(self.enterContext(tempfile.TemporaryDirectory())) / "secret"
        secret.write_text(SECRET + "\n")
        settings = ["--mlflow-url", self.mlflow.url, "--mlflow-secret-file", secret, "--mlflow-poll", "1h"]
        return self.enterContext(Daemon(*settings, "--mlflow-models", f"{self.name}*", *flags, env=env))

    def serve_behind(self, meddle, *flags, env=None):
        return self.serve("--mlflow-url", self.enterContext(Proxy(self.mlflow, meddle)).url, *flags, env=env)

    def add_webhook(self, daemon):
        events = [{"entity": "MODEL_VERSION", "action": "CREATED"}]
        url = f"{daemon.url}/v1/hooks/mlflow"
        made = self.mlflow.post("webhooks", name=unique("hook"), url=url, secret=SECRET, events=events)
        route = f"webhooks/{made['webhook']['webhook_id']}"
        self.addCleanup(self.mlflow.call, "DELETE", f"mlflow/{route}", {})
        return route

    def upload(self, files, folder=None):
        folder = folder or unique("0/")
        for path, content in files.items():
            self.mlflow.call("PUT", f"mlflow-artifacts/artifacts/{folder}/{path}", content)
        return f"mlflow-artifacts:/{folder}"

    def register(self, source=None, name=None, tags=None, **fields):
        name = name or self.name
        try:
            self.mlflow.post("registered-models/create", name=name)
        except RuntimeError as error:
            self.assertIn("RESOURCE_ALREADY_EXISTS", str(error))
        tags = [{"key": key, "value": value} for key, value in (tags or {}).items()]
        source = source or self.upload(module_files())
        return self.mlflow.post("model-versions/create", name=name, source=source, tags=tags, **fields)["model_version"]

    def read(self, name, version):
        return self.mlflow.get("model-versions/get", name=name, version=version)["model_version"]

    def settled(self, version):
        """The version's tags, once quantd has had its say."""

        def ask():
            now = self.read(version["name"], version["version"])
            tags = tags_of(now)
            if "quantd.state" in tags and tags.get("quantd.stamp") == str(now["creation_timestamp"]):
                return tags
            time.sleep(0.1)

        return wait_until(ask, f"the tags of {version['name']}/{version['version']}")

    def result_of(self, version):
        tags = self.settled(version)
        self.assertEqual(tags["quantd.state"], "succeeded", tags)
        result = self.read(*tags["quantd.result"].rsplit("/", 1))
        self.assertEqual(result["name"], f"{version['name']}-quantized")
        self.assertEqual(tags_of(result)["quantd.source"], f"{version['name']}/{version['version']}")
        return result

    def assert_failed(self, version, pattern):
        tags = self.settled(version)
        self.assertEqual(tags["quantd.state"], "failed", tags)
        self.assertRegex(tags["quantd.error"], pattern)

    def file_of(self, result, path):
        folder = result["source"].removeprefix("mlflow-artifacts:/")
        return self.mlflow.call("GET", f"mlflow-artifacts/artifacts/{folder}/{path}")

    def report_of(self, version):
        return json.loads(self.file_of(self.result_of(version), "report.json"))

    def result_count(self):
        found = self.mlflow.get("model-versions/search", filter=f"name LIKE '{self.name}%-quantized'")
        return len(found.get("model_versions", []))
