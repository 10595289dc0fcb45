"""The manual's reference names all that the code has, and nothing else."""

import json
import re
import unittest

from tests.support.daemon import ROOT, run_quantd
from tests.support.docs import text_of

API = json.loads((ROOT / "api/openapi.json").read_text())


def found_in(files, pattern):
    return {name for path in ROOT.glob(files) for name in re.findall(pattern, path.read_text(), re.S)}


def listed(section):
    """The names that the items of a section's lists have before their colon, less the defaults in brackets."""
    heads = re.findall(r"^- (.*?):\s", text_of("reference.md", section), re.M | re.S)
    return {name for head in heads for name in re.findall(r"(?<!for )`([^`]+)`", re.sub(r"\([^)]*\)", "", head))}


def flags_of(command):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", run_quantd(command, "--help").stdout.decode(), re.M)) - {"--help"}


class Reference(unittest.TestCase):
    options = found_in("lib/options/table.c", r"\bOPTION(?:AL)?\(\s*(\w+), [A-Z]")

    def test_routes(self):
        self.assertEqual(set(re.findall(r"[` ](/[\w/{}.]*)`", text_of("reference.md", "Routes"))), set(API["paths"]))

    def test_options(self):
        self.assertEqual(listed("Options"), self.options)

    def test_flags(self):
        self.assertEqual(listed("Flags"), flags_of("serve"))
        options = {"--" + name.replace("_", "-") for name in self.options}
        others = (flags_of("rewrite") | flags_of("inspect")) - flags_of("serve") - options
        self.assertEqual(set(re.findall(r"`(--[\w-]+)`", text_of("reference.md", "Commands"))) & others, others)

    def test_errors(self):
        cells = re.findall(r"^\| [45]\d\d[^|]*\|([^|]*)", text_of("reference.md", "Errors"), re.M)
        codes = re.findall(r'"code": \{"enum": \[(.*?)\]', json.dumps(API))
        self.assertEqual(set(re.findall(r"\w+", " ".join(cells))), set(re.findall(r"\w+", " ".join(codes))))

    def test_warnings(self):
        library = found_in("lib/**/*.c", r'warn\w*\(\s*[\w>.-]+,\s*"(\w+)"')
        client = found_in("api/python/quantd/*.py", r'(?<!def )\bwarn\((?:(?!warn\().)*?,\s*"([a-z_]+)",?\s*\)')
        self.assertEqual(listed("Warnings"), library | client)

    def test_reasons(self):
        in_files = found_in("lib/report/tflite/entries.c", r'\[QP_BY_\w+\] = \{\s*"(\w+)"')
        skip = r'(?:(?:qp_plan_skip\w*|leave_float)\([^;"]*|reason = |qp_kernel_limit \w+ = \{\s*)"(\w+)"'
        self.assertEqual(listed("Reasons"), in_files | found_in("lib/tensorflow/rewrite/**/*.c", skip))
