"""The data folder, across restarts and faults."""

import os
import resource
import shutil
import sqlite3
from contextlib import closing

from tests.http import models, upgrade
from tests.http.models import SMALL, rewritten
from tests.http.served import Case
from tests.support.daemon import run_quantd, wait_until


def limit_file_size(daemon, size):
    """To the daemon, a file that may not grow is a disk that is full."""
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


class Storage(Case):
    def test_unfinished_jobs_resume_after_a_kill(self):
        daemon = self.serve("--workers", "1")
        held, key = self.hold_job(daemon), {"Idempotency-Key": "once"}
        queued = daemon.submit(SMALL, headers=key)
        daemon.kill()
        daemon.start()
        self.assertEqual(daemon.submit(SMALL, headers=key), queued)
        held.release(SMALL)
        self.assertEqual([daemon.wait(path)["attempts"] for path in (held.path, queued)], [2, 1])
        for path in (held.path, queued):
            self.assertEqual(daemon.get(f"{path}/model").body, rewritten(SMALL))

    def test_a_job_that_keeps_killing_the_daemon_fails_and_the_rest_run(self):
        daemon = self.serve("--workers", "1", "--max-attempts", "2")
        held = self.hold_job(daemon)
        behind = daemon.submit(SMALL)
        for _ in range(2):
            daemon.wait_for_state(held.path, "running")
            daemon.kill()
            daemon.start()
        self.assertEqual(daemon.wait(held.path)["state"], "failed")
        self.assert_problem(daemon.get(f"{held.path}/model"), 500, "internal", "died 2 times")
        self.assertEqual(daemon.wait(behind)["state"], "succeeded")

    def test_orphans_go_and_other_files_stay(self):
        daemon = self.serve()
        identity = daemon.wait(daemon.submit(SMALL))["id"]
        daemon.stop()
        for name in (f"{'0' * 32}.input", f"{identity}.model.1234.tmp", f"{identity}.input", "notes.txt"):
            (daemon.data_dir / "files" / name).touch()
        for name in daemon.files():
            os.utime(daemon.data_dir / "files" / name, (0, 0))
        daemon.start()
        wait_until(lambda: len(daemon.files()) <= 3, "the sweep")
        self.assertEqual(daemon.files(), [f"{identity}.model", f"{identity}.report", "notes.txt"])

    def test_a_second_daemon_on_the_folder_is_refused(self):
        daemon = self.serve()
        second = run_quantd("serve", "--listen", "127.0.0.1:0", "--data-dir", daemon.data_dir)
        self.assertEqual(second.returncode, 3)
        self.assertIn(b"in use by another quantd", second.stderr)
        self.assertEqual(daemon.wait(daemon.submit(SMALL))["state"], "succeeded")

    def test_a_newer_or_damaged_database_is_refused_untouched(self):
        daemon = self.serve()
        daemon.stop()
        with daemon.database() as database:
            database.execute("PRAGMA user_version = 99")
        path = daemon.data_dir / "jobs.db"
        for content, mention in [(path.read_bytes(), b"schema version 99"), (b"x" * 4096, b"not a database")]:
            path.write_bytes(content)
            done = run_quantd("serve", "--listen", "127.0.0.1:0", "--data-dir", daemon.data_dir)
            self.assertEqual(done.returncode, 3)
            self.assertIn(mention, done.stderr)
            self.assertEqual(path.read_bytes(), content)

    def test_a_folder_of_schema_1_opens_whole(self):
        daemon = self.serve(*upgrade.FLAGS)
        daemon.stop()
        shutil.rmtree(daemon.data_dir)
        answers = upgrade.unpack("folder", daemon.data_dir)
        upgrade.assert_whole(self, daemon.start(), answers)

    def test_a_full_disk_refuses_new_work_and_loses_none(self):
        daemon = self.serve("--workers", "1")
        finished = daemon.submit(SMALL)
        daemon.wait(finished)
        held = self.hold_job(daemon)
        accepted = daemon.submit(SMALL)
        files = daemon.files()

        # The first size stops the model's file, and the second the database.
        for size in (100, 4096):
            limit_file_size(daemon, size)
            self.assert_problem(daemon.post("/v1/jobs", SMALL), 507, "storage_full")
        self.assert_problem(daemon.post("/v1/rewrite", bytes(17 << 20)), 507, "storage_full")
        self.assertLessEqual(set(daemon.files()), set(files))
        self.assertEqual(daemon.post("/v1/rewrite", SMALL).body, rewritten(SMALL))
        self.assertEqual(daemon.get(f"{finished}/model").body, rewritten(SMALL))
        held.release(SMALL)
        self.assertEqual(daemon.get(f"{accepted}?wait=0.3").json()["state"], "queued")

        held.pipe.unlink()
        held.pipe.write_bytes(SMALL)
        limit_file_size(daemon, resource.RLIM_INFINITY)
        for path in (held.path, accepted):
            daemon.wait(path)
            self.assertEqual(daemon.get(f"{path}/model").body, rewritten(SMALL))

    def test_a_folder_that_has_gone_makes_the_daemon_unready(self):
        daemon = self.serve()
        (daemon.data_dir / "files").rename(daemon.data_dir / "moved")
        wait_until(lambda: daemon.get("/readyz").status == 503, "unreadiness")
        self.assert_problem(daemon.post("/v1/jobs", SMALL), 503, "unavailable", "files")
        self.assertEqual(daemon.get("/healthz").status, 200)
        (daemon.data_dir / "moved").rename(daemon.data_dir / "files")
        wait_until(lambda: daemon.get("/readyz").status == 200, "readiness")

    def test_a_backup_of_a_running_daemon_restores(self):
        daemon, restored = self.serve(), self.serve()
        path = daemon.submit(models.SAMPLE)
        daemon.wait(path)
        restored.stop()
        shutil.rmtree(restored.data_dir)
        restored.data_dir.mkdir()
        with daemon.database() as source, closing(sqlite3.connect(restored.data_dir / "jobs.db")) as copy:
            source.backup(copy)
        shutil.copytree(
            daemon.data_dir / "files", restored.data_dir / "files", ignore=shutil.ignore_patterns("*.input")
        )
        self.assertEqual(restored.start().get(f"{path}/model").body, rewritten(models.SAMPLE))
