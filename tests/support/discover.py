"""Runs the unittest files of some folders, and ends with the line that tests/run adds up.

python tests/support/discover.py FOLDER... [-k PATTERN]...
"""

import argparse
import sys
import unittest
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="relative to the top of the checkout")
    parser.add_argument("-k", action="append", default=[], help="only the tests whose name contains this")
    arguments = parser.parse_args()

    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in arguments.k] or None
    runner = unittest.TextTestRunner(sys.stdout, verbosity=2, resultclass=Result)
    files = [path for folder in arguments.folders for path in sorted(folder.glob("test_*.py"))]
    result = runner.run(loader.loadTestsFromNames([".".join(path.with_suffix("").parts) for path in files]))
    failed = len(result.failures) + len(result.errors) + len(result.unexpectedSuccesses)
    print(f"{result.passed} passed, {failed} failed, {len(result.skipped)} skipped")
    return 1 if failed or not (result.passed or result.skipped) else 0


class Result(unittest.TextTestResult):
    passed = 0

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passed += 1


if __name__ == "__main__":
    sys.path.pop(0)  # This folder's modules are imported as tests.support.*, never by their bare names.
    sys.exit(main())
