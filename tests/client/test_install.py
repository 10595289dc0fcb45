"""pip installs the client from a wheel and from a git URL, and it then works away from the checkout."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.support.daemon import ROOT, Daemon

OFFLINE = ("--no-index", "--no-build-isolation", "--no-cache-dir")


class Install(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.repository = self.folder / "repository"
        shutil.copytree(ROOT / "api", self.repository / "api", ignore=shutil.ignore_patterns("build", "*.egg-info"))

    def run_command(self, *words, **variables):
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **variables}
        done = subprocess.run(words, cwd=self.folder, env=env, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def check_installs(self, requirement):
        site = self.folder / "site"
        self.run_command(sys.executable, "-m", "pip", "install", *OFFLINE, "--target", site, requirement)
        self.assertTrue((site / "quantd/py.typed").is_file())
        script = "import quantd, sys; print(quantd.__version__, quantd.inspect(sys.argv[1])['summary']['layers'])"
        with Daemon() as daemon:
            words = (sys.executable, "-S", "-c", script, ROOT / "deploy/sample.meta")
            printed = self.run_command(*words, PYTHONPATH=str(site), QUANTD_URL=daemon.url)
            self.assertEqual(printed.split(), [daemon.request("GET", "/healthz").json()["version"], "4"])

    def test_from_a_wheel(self):
        self.run_command(sys.executable, "-m", "pip", "wheel", *OFFLINE, self.repository / "api/python")
        (wheel,) = self.folder.glob("quantd-*-py3-none-any.whl")
        self.check_installs(wheel)

    def test_from_a_git_url(self):
        git = ("git", "-C", self.repository, "-c", "user.name=test", "-c", "user.email=test@localhost")
        for words in (["init"], ["add", "."], ["commit", "-m", "Add the client"]):
            self.run_command(*git, *words)
        self.check_installs(f"git+{self.repository.as_uri()}#subdirectory=api/python")
