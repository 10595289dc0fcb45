"""Tables and files that an earlier release wrote."""

import tempfile
import unittest
from pathlib import Path

from tests.http import upgrade
from tests.services.servers import Stores
from tests.support.daemon import Daemon


class Upgrade(unittest.TestCase):
    def test_tables_of_schema_1_open_whole(self):
        stores, folder = Stores(), Path(self.enterContext(tempfile.TemporaryDirectory()))
        answers = upgrade.unpack("postgresql", folder)
        stores.sql((folder / "dump.sql").read_text())
        for file in (folder / "files").iterdir():
            stores.minio.s3("PUT", f"/{stores.name}/some/jobs/{file.name}", "--data-binary", f"@{file}")
        self.assertEqual(stores.sql("SELECT version FROM quantd_schema"), "1")
        with Daemon(*upgrade.FLAGS, env=stores.env) as daemon:
            upgrade.assert_whole(self, daemon, answers)
