"""The files in deploy/ that need an engine, a cluster or systemd to run, checked without one."""

import os
import re
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

import yaml
from kubernetes.client import models

from tests.support.daemon import Daemon

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"
SETTINGS_FILES = [DEPLOY / "Containerfile", DEPLOY / "quantd.service", *DEPLOY.glob("*/*.yaml")]
SCALARS = {"str": str, "int": int, "bool": bool, "object": (str, int)}


def run(*command, **settings):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **settings)


def kubernetes_objects():
    folder = DEPLOY / "kubernetes"
    files = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    return {found["kind"]: found for file in files for found in yaml.safe_load_all((folder / file).read_text())}


def kubernetes_container():
    (container,) = kubernetes_objects()["Deployment"]["spec"]["template"]["spec"]["containers"]
    return container


def compose_services():
    return yaml.safe_load((DEPLOY / "compose/compose.yaml").read_text())["services"]


def build(kind, value):
    """Makes the Kubernetes client's object, which refuses unknown fields, missing ones and wrong types."""
    if kind in SCALARS:
        assert isinstance(value, SCALARS[kind]), f"{value!r} is no {kind}"
        return value
    if match := re.fullmatch(r"list\[(\w+)\]", kind):
        return [build(match[1], item) for item in value]
    if match := re.fullmatch(r"dict\(str, (\w+)\)", kind):
        return {key: build(match[1], item) for key, item in value.items()}
    # Older clients know autoscaling/v2 by the name of its last beta, which has the same fields.
    model = getattr(models, kind, None) or getattr(models, kind.replace("V2", "V2beta2"))
    names = {field: name for name, field in model.attribute_map.items()}
    return model(**{names[field]: build(model.openapi_types[names[field]], item) for field, item in value.items()})


class Manifests(unittest.TestCase):
    def test_systemd_accepts_the_unit_and_rates_it_as_confined(self):
        with tempfile.TemporaryDirectory() as folder:
            unit = Path(folder, "quantd.service")
            unit.write_text((DEPLOY / unit.name).read_text().replace("/usr/local/bin/quantd", os.environ["QUANTD"]))
            for check in (
                ["verify", "--recursive-errors=no", "--man=no"],
                ["security", "--offline=true", "--threshold=15"],
            ):
                result = run("systemd-analyze", *check, unit)
                self.assertEqual(result.returncode, 0, result.stdout)

    def test_compose_accepts_its_file_and_wants_every_secret(self):
        secrets = dict.fromkeys(["QUANTD_TOKEN", "POSTGRES_PASSWORD", "S3_PASSWORD", "MLFLOW_KEY"], "secret")
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        empty = Path(folder.name, "env")  # in place of the user's own .env
        empty.touch()
        command = ["docker-compose", "--env-file", empty, "--file", DEPLOY / "compose/compose.yaml", "config"]
        for left_out in [None, *secrets]:
            given = {name: value for name, value in secrets.items() if name != left_out}
            result = run(*command, env={"PATH": os.environ["PATH"], **given})
            self.assertEqual(result.returncode == 0, left_out is None, f"without {left_out}: {result.stdout}")

    def test_no_two_services_build_one_tag(self):
        built = {name: service for name, service in compose_services().items() if "build" in service}
        tags = {service.get("image", name) for name, service in built.items()}
        self.assertEqual(len(tags), len(built))

    def test_the_memory_limits_are_the_documented_one_and_leave_the_defaults_alone(self):
        (gibibytes,) = re.findall(r"limit\sof\s(\d+)\sGiB", (DEPLOY.parent / "docs/team.md").read_text())
        self.assertEqual(kubernetes_container()["resources"]["limits"]["memory"], f"{gibibytes}Gi")
        self.assertEqual(compose_services()["quantd"]["mem_limit"], f"{gibibytes}g")
        self.assertIn(f"\nMemoryMax={gibibytes}G\n", (DEPLOY / "quantd.service").read_text())
        for file in SETTINGS_FILES:
            self.assertNotRegex(file.read_text(), r"QUANTD_(WORKERS|MAX_\w*MEMORY)", file)
        (one_job,) = re.findall(r"--max-memory .*?(\d+)GiB", run(os.environ["QUANTD"], "serve", "--help").stdout, re.S)[
            :1
        ]
        share_of_rewrites = 3 / 4 * 9 / 10
        self.assertGreaterEqual(int(gibibytes) * share_of_rewrites, int(one_job))

    def test_kubernetes_objects_fit_the_api(self):
        objects = kubernetes_objects()
        self.assertEqual(set(objects), {"Deployment", "Service", "HorizontalPodAutoscaler", "PodDisruptionBudget"})
        for kind, found in objects.items():
            build(found["apiVersion"].split("/")[-1].capitalize() + kind, found)

    def test_the_daemon_serves_what_kubernetes_asks_for(self):
        container = kubernetes_container()
        metric = kubernetes_objects()["HorizontalPodAutoscaler"]["spec"]["metrics"][0]["external"]["metric"]["name"]
        with Daemon() as daemon:
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                self.assertEqual(daemon.request("GET", container[probe]["httpGet"]["path"]).status, 200)
            self.assertIn(f"\n{metric} ", daemon.request("GET", "/metrics").body.decode())

    def test_a_store_that_is_down_holds_back_new_pods_and_takes_none_out_of_service(self):
        closed = self.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        flags = ["--database", f"postgresql://{address}/db", "--blobs", "s3://b", "--s3-endpoint", f"http://{address}"]
        with Daemon(*flags, env={"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}) as daemon:
            for probe, status in [("startupProbe", 503), ("livenessProbe", 200), ("readinessProbe", 200)]:
                self.assertEqual(daemon.request("GET", kubernetes_container()[probe]["httpGet"]["path"]).status, status)

    def test_every_variable_is_a_flag_of_serve(self):
        flags = re.findall(r"--([a-z0-9-]+)", run(os.environ["QUANTD"], "serve", "--help").stdout)
        known = {flag.upper().replace("-", "_") for flag in flags} | {"TOKEN", "FLAG_NAME"}
        for file in SETTINGS_FILES:
            self.assertLessEqual(set(re.findall(r"QUANTD_(\w+)", file.read_text())), known, file)
