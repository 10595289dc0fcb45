"""The rule of .ci/includes.awk that only lib/run joins formats, whatever the table of layers says."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.support.daemon import ROOT

ROWS = "lib/base\nlib/tensorflow/graph\nlib/tflite\nlib/onnx\nlib/run lib/tensorflow/graph lib/tflite lib/onnx\n"


def check(row, source, header):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "layers").write_text(ROWS + row)
        Path(folder, source).parent.mkdir(parents=True)
        Path(folder, source).write_text(f"#include {header}\n")
        command = ["awk", "-f", ROOT / ".ci/includes.awk", "layers", source]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


class Formats(unittest.TestCase):
    def test_a_format_includes_itself_and_run_includes_any(self):
        for row, source, header in [
            ("", "lib/run/a.c", '"lib/onnx/a.h"'),
            ("", "lib/tflite/read/a.c", '"lib/tflite/write/a.h"'),
            ("lib/tensorflow/new lib/tensorflow/graph", "lib/tensorflow/new/a.c", '"lib/tensorflow/graph/a.h"'),
        ]:
            with self.subTest(source):
                result = check(row, source, header)
                self.assertEqual((result.returncode, result.stdout), (0, ""))

    def test_no_row_lets_another_folder_include_one(self):
        for row, source, header, words in [
            ("lib/new lib/tflite", "lib/new/a.c", '"lib/tflite/write/a.h"', "the format lib/tflite"),
            ("lib/onnx/new lib/tflite", "lib/onnx/new/a.c", '"lib/tflite/a.h"', "the format lib/tflite"),
            ("lib/new lib/onnx", "lib/new/a.c", "<stdio.h>", "the format lib/onnx"),
            ("lib/new", "lib/new/a.c", "<lib/tensorflow/graph/a.h>", "the format lib/tensorflow"),
            ("lib/new lib/run", "lib/new/a.c", '"lib/run/modes.h"', "may not use lib/run"),
            ("lib/new lib/base", "lib/new/a.c", '"lib/base/../onnx/a.h"', "with no dots"),
        ]:
            with self.subTest(header):
                result = check(row, source, header)
                self.assertEqual(result.returncode, 1)
                self.assertIn(words, result.stdout)
