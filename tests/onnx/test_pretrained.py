"""A pretrained transformer, exported by PyTorch with its defaults, and judged on new sentences."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx

from tests.onnx.check import run_lite, run_onnx
from tests.support.daemon import run_quantd

ROOT = Path(__file__).parents[2]
NO_HUB = 77


class SentenceEncoder(unittest.TestCase):
    def test_with_no_option_it_keeps_its_task_in_integers(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "minilm"
        python = subprocess.check_output([ROOT / "tests/environment", "torch"], text=True).strip() + "/bin/python"
        done = subprocess.run([python, "-m", "tests.models.pretrained", folder.parent, "minilm"], capture_output=True)
        if done.returncode == NO_HUB:
            self.skipTest(done.stderr.decode().splitlines()[-1])
        self.assertEqual(done.returncode, 0, done.stderr)

        files = "--samples", folder / "samples.npz", "--report", folder / "report.json"
        done = run_quantd("rewrite", folder / "model.onnx", "-o", "-", *files)
        self.assertEqual(done.returncode, 0, done.stderr)
        report = json.loads((folder / "report.json").read_text())
        self.assertTrue(report["summary"]["fully_quantized"])

        new = {name: array[:16, None] for name, array in np.load(folder / "new.npz").items()}
        want = run_onnx(onnx.load(folder / "model.onnx").SerializeToString(), new)["y"]
        r2 = 1 - np.mean((run_lite(done.stdout, new)["y"] - want) ** 2) / np.mean(want.var(axis=0))
        self.assertGreater(r2, 0.98)
        self.assertAlmostEqual(r2, report["accuracy"]["outputs"][0]["r2"], delta=0.01)
