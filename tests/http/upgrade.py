"""Checks a daemon that has opened one of the stores in schema1/."""

import base64
import json
import shutil
from pathlib import Path

from tests.http.models import SMALL, rewritten
from tests.support.daemon import form

FOLDER = Path(__file__).with_name("schema1")
FLAGS = ("--keep-jobs", "100000d")

KEYED = "?mode=eval", SMALL, {"Idempotency-Key": "before the upgrade"}
QUEUED = "?mode=convert", *form(model=SMALL, ranges=b'{"x": [-1, 1], "dense1/Relu": [0, 3]}')


def unpack(name, folder):
    """Returns what the daemon that wrote the store had answered."""
    shutil.unpack_archive(FOLDER / f"{name}.tar.gz", folder)
    return json.loads((folder / "answers.json").read_text())


def assert_whole(case, daemon, answers):
    case.assertEqual(daemon.request("DELETE", f"/v1/jobs/{answers['long']}").status, 204)
    for job in answers["ended"]:
        now = daemon.request("GET", f"/v1/jobs/{job['id']}").json()
        options = {"mode": "training", **job["options"]}
        case.assertEqual(now, {**job, "options": options, "name": None, "progress": None, "last_error": None})
    for path, body in answers["bodies"].items():
        case.assertEqual(daemon.request("GET", path).body, base64.b64decode(body), path)
    repeated = daemon.request("POST", f"/v1/jobs{KEYED[0]}", *KEYED[1:])
    case.assertEqual(repeated.json()["id"], answers["ended"][0]["id"])

    queued = f"/v1/jobs/{answers['queued']}"
    case.assertEqual(daemon.request("GET", f"{queued}?wait=100").json()["state"], "succeeded")
    direct = daemon.request("POST", f"/v1/rewrite{QUEUED[0]}", *QUEUED[1:])
    case.assertEqual(daemon.request("GET", f"{queued}/model").body, direct.body)

    new = daemon.request("POST", "/v1/jobs?name=new", SMALL).headers["Location"]
    case.assertEqual(daemon.request("GET", f"{new}?wait=100").json()["name"], "new")
    case.assertEqual(daemon.request("GET", f"{new}/model").body, rewritten(SMALL))
    case.assertEqual(len(daemon.request("GET", "/v1/jobs").json()["jobs"]), len(answers["ended"]) + 2)
