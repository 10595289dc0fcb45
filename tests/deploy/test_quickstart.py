"""deploy/quickstart, as a newcomer runs it."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

QUICKSTART = Path(__file__).resolve().parents[2] / "deploy/quickstart"


class Quickstart(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, *flags):
        command = [QUICKSTART, *flags, "--data-dir", self.folder / "data"]
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.terminate)
        return process

    def test_once_prints_the_file_and_its_accuracy_and_little_else(self):
        process = self.start("--once")
        output = process.stdout.read()
        self.assertEqual(process.wait(), 0, output)
        self.assertLess(len(output.splitlines()), 20, output)
        result = self.folder / re.search(r"File: +(.*sample.tflite)", output)[1]
        self.assertEqual(result.read_bytes()[4:8], b"TFL3")
        self.assertGreater(float(re.search(r"Accuracy: +([0-9.]+) dB", output)[1]), 25)
        self.assertIn("curl --fail-with-body", output)

    def test_the_printed_command_works_until_ctrl_c(self):
        process = self.start("--listen", "127.0.0.1:0")
        command = next(line for line in process.stdout if line.lstrip().startswith("curl "))
        subprocess.run(command, shell=True, check=True, cwd=self.folder, capture_output=True)
        self.assertEqual((self.folder / "model.tflite").read_bytes()[4:8], b"TFL3")

        os.killpg(process.pid, signal.SIGINT)
        self.assertEqual(process.wait(60), 0)
        with self.assertRaises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(re.search(r":(\d+)/v1", command)[1])))

    def test_a_taken_port_is_explained(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            process = self.start("--listen", f"127.0.0.1:{taken.getsockname()[1]}")
            output = process.stdout.read()
        self.assertEqual(process.wait(), 1)
        self.assertIn("If its port is taken", output)

    def test_a_build_that_fails_shows_its_output(self):
        deploy = shutil.copytree(QUICKSTART.parent, self.folder / "deploy")
        (deploy / "build").write_text("#!/bin/sh\necho 'main.c:1: error'; exit 2\n")
        ended = subprocess.run([deploy / "quickstart", "--once"], capture_output=True, text=True, check=False)
        self.assertEqual(ended.returncode, 1)
        self.assertIn("main.c:1: error", ended.stderr)
