"""Writes what a daemon of schema 1 leaves in each store when it is killed, and what it had answered.

    QUANTD=BINARY_OF_0.1.0 python3 -m tests.http.schema1.make

Each archive holds answers.json and files/, with jobs.db and its log or with PostgreSQL's dump.sql.
"""

import base64
import json
import shutil
import tempfile
from pathlib import Path

from tests.http import models
from tests.http.upgrade import FOLDER, KEYED, QUEUED
from tests.services.servers import Stores, output
from tests.support.daemon import Daemon, wait_until


def fill_and_kill(daemon):
    """Returns the answers, and the id of a long job that only kept the others waiting."""

    def submit(query, model, headers=None):
        return daemon.request("POST", f"/v1/jobs{query}", model, headers).json()["id"]

    many = "".join(models.node(f"step{i}", "ApplyAdam", "x") for i in range(400)).encode()
    ended = [submit(*KEYED), submit("", models.TRAINS), submit("", models.SMALL + many)]
    jobs = [daemon.request("GET", f"/v1/jobs/{each}?wait=60").json() for each in ended]
    paths = [f"/v1/jobs/{each}/{part}" for each in ended for part in ("model", "report")]
    bodies = {path: base64.b64encode(daemon.request("GET", path).body).decode() for path in paths}
    long = submit("", models.doubling_calls(19))
    wait_until(lambda: daemon.request("GET", f"/v1/jobs/{long}").json()["state"] == "running")
    queued = submit(*QUEUED)
    daemon.kill()
    return {"ended": jobs, "bodies": bodies, "queued": queued, "long": long}


def pack(name, folder, answers):
    (folder / "answers.json").write_text(json.dumps(answers))
    shutil.make_archive(FOLDER / name, "gztar", folder)


with Daemon("--workers", "1") as daemon:
    pack("folder", daemon.data_dir, fill_and_kill(daemon))

stores = Stores()
with Daemon("--workers", "1", env=stores.env) as daemon, tempfile.TemporaryDirectory() as temporary:
    answers, folder = fill_and_kill(daemon), Path(temporary)
    dump = output(stores.postgres.bin / "pg_dump", "--inserts", "--no-owner", stores.env["QUANTD_DATABASE"])
    (folder / "dump.sql").write_text("".join(line for line in dump.splitlines(True) if not line.startswith("\\")))
    for key in stores.minio.s3("GET", f"/{stores.name}?list-type=2").split("<Key>")[1:]:
        key = key.partition("<")[0]
        stores.minio.s3("GET", f"/{stores.name}/{key}", "--create-dirs", "-o", folder / "files" / Path(key).name)
    pack("postgresql", folder, answers)
