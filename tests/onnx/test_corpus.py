"""The judge's four suites, on each export of the corpus."""

import functools
import json
import unittest

from tests.onnx import check
from tests.support.daemon import QUANTD

INDEX = json.loads((check.CORPUS / "index.json").read_text())


class Corpus(unittest.TestCase):
    def test_the_mean_is_3_db_over_onnx_runtime(self):
        gains = [judge(check.integer, file) for file in INDEX if "peer_db" in INDEX[file]]
        self.assertGreaterEqual(sum(gains) / len(gains), 3)


@functools.cache
def subject(file):
    return check.Subject(QUANTD, check.CORPUS / file, INDEX[file])


@functools.cache
def judge(suite, file):
    return suite(subject(file))


def add_test(suite, file):
    def test(self):
        judge(suite, file)

    setattr(Corpus, f"test_{suite.__name__}_{file.removesuffix('.onnx')}", test)


for file, about in INDEX.items():
    for suite in check.exact, check.integer, check.default, *[check.layout] * ("transposes" in about):
        add_test(suite, file)
