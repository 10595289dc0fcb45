"""The manual page, which the build writes from the program's --help."""

import re
import subprocess
import unittest
from pathlib import Path

from tests.support.daemon import QUANTD, run_quantd

PAGE = Path(QUANTD).with_name("quantd.1")


def squeezed(text):
    return re.sub(r".\x08|\s", "", text)


class Manual(unittest.TestCase):
    def test_it_is_well_formed(self):
        result = subprocess.run(["mandoc", "-Tlint", "-Wwarning", PAGE], capture_output=True, text=True)
        self.assertEqual((result.returncode, result.stdout), (0, ""))

    def test_it_has_every_flag_with_its_help_and_no_other(self):
        page = subprocess.check_output(["mandoc", "-Tascii", "-Owidth=1000", PAGE], text=True)
        commands = set(re.findall(r"^  quantd ([a-z]+) ", run_quantd("--help").stdout.decode(), re.MULTILINE))
        self.assertLessEqual({"serve", "rewrite", "inspect"}, commands)
        flags = set()
        for command in commands:
            entries = re.findall(r"^  -.*(?:\n {3,}.*)*", run_quantd(command, "--help").stdout.decode(), re.MULTILINE)
            for entry in entries:
                self.assertTrue(squeezed(entry) in squeezed(page), f"the page lacks: {entry}")
                flags.add(re.search(r"--[\w-]+", entry)[0])
        self.assertEqual(set(re.findall(r"--[a-z][\w-]+", re.sub(r".\x08", "", page))), flags)
