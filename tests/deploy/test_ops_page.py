"""The manual's table of ops."""

import unittest

from tests.support.op_lists import ONNX, PAGE, TENSORFLOW, TFLITE, current_page


class OpsPage(unittest.TestCase):
    def test_the_table_is_the_one_that_the_code_gives(self):
        self.assertGreater(min(map(len, (TENSORFLOW, ONNX, TFLITE))), 100)
        self.assertEqual(PAGE.read_text(), current_page(), "run python3 -m tests.support.op_lists")
