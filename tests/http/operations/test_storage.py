"""The data folder, across restarts and faults."""

import glob
import os
import resource
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from tests.http import models, upgrade
from tests.http.models import SMALL, rewritten
from tests.http.served import SANITIZED, Case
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

    def test_a_failure_to_expire_jobs_is_logged_with_its_own_cause(self):
        daemon = self.serve()
        daemon.wait(daemon.submit(SMALL))
        daemon.stop()
        with daemon.database() as database:
            database.execute("UPDATE jobs SET finished_at = 1")
            database.execute("CREATE TRIGGER refuse BEFORE DELETE ON jobs BEGIN SELECT RAISE(ABORT, 'kept'); END")
        orphan = daemon.data_dir / "files" / f"{'0' * 32}.input"
        orphan.touch()
        os.utime(orphan, (0, 0))
        daemon.start()
        self.assertIn("kept", wait_until(lambda: daemon.log("cleaning_failed"))[0]["detail"])
        wait_until(lambda: not orphan.exists(), "the sweep")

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
        for path in (held.path, accepted):
            reason = wait_until(lambda path=path: daemon.get(path).json()["last_error"], "a reason")
            self.assertEqual(reason["code"], "storage_full")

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

    def test_a_database_that_has_gone_takes_no_more_jobs(self):
        def replace_folder(folder):
            shutil.copytree(folder.rename(folder.with_name("old")), folder)

        for name, damage in [("jobs.db", Path.unlink), ("jobs.db-wal", Path.unlink), (".", replace_folder)]:
            with self.subTest(name):
                daemon = self.serve()
                damage(daemon.data_dir / name)
                self.assert_problem(daemon.post("/v1/jobs", SMALL), 503, "unavailable", "removed or replaced")
                wait_until(lambda daemon=daemon: daemon.get("/readyz").status == 503, "unreadiness")
                self.assertEqual(daemon.post("/v1/rewrite", SMALL).body, rewritten(SMALL))

    def mount_small_disk(self):
        """Returns its folder, and the prefix of the commands that can see it."""
        folder = self.enter(tempfile.TemporaryDirectory())
        script = f"mount -t tmpfs -o size=2m none {folder} && echo mounted && cat"
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
        holder = self.enter(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        if not holder.stdout.readline():
            self.skipTest("this user cannot mount a file system of its own")
        return folder, ["nsenter", "--preserve-credentials", "--user", "--mount", "--target", str(holder.pid)]

    def test_it_starts_on_a_full_disk_so_that_jobs_can_be_deleted(self):
        folder, inside = self.mount_small_disk()
        daemon = self.serve("--data-dir", folder, prefix=inside)
        path = daemon.submit(SMALL)
        daemon.wait(path)
        for _ in range(2):
            daemon.stop()
            filled = subprocess.run([*inside, "sh", "-c", f"cat /dev/zero >>{folder}/filler"], capture_output=True)
            self.assertIn(b"No space", filled.stderr)
            self.assertEqual(daemon.start().get(f"{path}/model").body, rewritten(SMALL))
        self.assertEqual(daemon.request("DELETE", path).status, 204)

    def test_a_step_of_the_clock_interrupts_no_job(self):
        library = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        if SANITIZED or not library:
            self.skipTest("this needs libfaketime, and no sanitizer")
        offset = Path(self.enter(tempfile.TemporaryDirectory())) / "offset"
        offset.write_text("+0")
        faking = {
            "TIMESTAMP_FILE": str(offset),
            "NO_CACHE": "1",
            "DONT_FAKE_MONOTONIC": "1",
            "FORCE_MONOTONIC_FIX": "0",
        }
        env = {"LD_PRELOAD": library[0], **{f"FAKETIME_{name}": value for name, value in faking.items()}}
        daemon = self.serve("--workers", "2", "--max-attempts", "1", env=env)
        held = self.hold_job(daemon)
        offset.with_name("next").write_text("+1d")
        offset.with_name("next").rename(offset)

        later = daemon.wait(daemon.submit(SMALL))
        self.assertNotEqual(later["created_at"][:10], daemon.get(held.path).json()["created_at"][:10])
        held.release(SMALL)
        job = daemon.wait(held.path)
        self.assertEqual((job["state"], job["attempts"]), ("succeeded", 1))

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
