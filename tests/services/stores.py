"""What the tests of the shared stores have in common."""

import unittest
from pathlib import Path

from tests.services.servers import Stores, output
from tests.support.daemon import QUANTD, environment, run_quantd, wait_until


def readiness(daemon, status):
    def ask():
        reply = daemon.request("GET", "/readyz")
        return reply.status == status and reply.json()

    return wait_until(ask, f"/readyz to answer {status}")


class StoreCase(unittest.TestCase):
    """In each method, `changes` are variables that replace those of self.stores."""

    def setUp(self):
        self.stores = Stores()

    def run_program(self, name, **changes):
        path = Path(QUANTD).parent / "tests" / "daemon" / name
        self.assertRegex(output(path, env=environment({**self.stores.env, **changes})), r"\[ +OK \]")
        self.assertGreater(int(self.stores.sql("SELECT count(*) FROM quantd_jobs")), 0)

    def assert_refused(self, status, pattern, **changes):
        done = run_quantd("serve", "--listen", "127.0.0.1:0", env={**self.stores.env, **changes})
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertRegex(done.stderr.decode(), pattern)
        self.assertNotRegex(done.stderr.decode(), "-secret")
