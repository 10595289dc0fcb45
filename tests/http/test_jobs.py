"""The /v1/jobs routes."""

import datetime
import json
import select
from concurrent.futures import ThreadPoolExecutor

from tests.http import models
from tests.http.models import SAMPLE, SMALL, rewritten
from tests.http.served import Case, SharedDaemonCase
from tests.support.daemon import form, wait_until


class Results(SharedDaemonCase):
    def test_a_job_gives_what_a_request_gives(self):
        path = self.daemon.submit(SAMPLE, "?mode=eval")
        job = self.daemon.wait(path)
        self.assertEqual((job["state"], job["attempts"], job["error"]), ("succeeded", 1, None))
        self.assertEqual(job["options"], {"mode": "eval"})
        times = [job[f"{event}_at"].replace("Z", "+00:00") for event in ("created", "started", "finished")]
        self.assertEqual(times, sorted(times, key=datetime.datetime.fromisoformat))

        direct, model = self.daemon.post("/v1/rewrite?mode=eval", SAMPLE), self.daemon.get(f"{path}/model")
        self.assertEqual(model.body, direct.body)
        for header in ("Quantd-Summary", "Content-Disposition"):
            self.assertEqual(model.headers[header], direct.headers[header])
        report = self.daemon.get(f"{path}/report").json()
        self.assertEqual(report, self.daemon.post("/v1/inspect?mode=eval", SAMPLE).json())
        self.assertEqual(job["summary"], report["summary"])

    def test_a_trained_model_goes_the_same_way(self):
        archive = models.tar(models.FOLDER / "saved_model")
        observed = self.daemon.post("/v1/inspect?mode=observe", archive).json()
        ranges = {each["tensor"]: [-1, 3] for each in observed["quantizers"] if "range" not in each}
        for mode, parts in [("weights", {}), ("observe", {}), ("convert", {"ranges": json.dumps(ranges).encode()})]:
            with self.subTest(mode):
                body, headers = form(model=archive, **parts)
                direct = self.daemon.post(f"/v1/rewrite?mode={mode}", body, headers)
                self.assertEqual(direct.headers.get_filename(), "model.tar.gz")
                path = self.daemon.submit(body, f"?mode={mode}", headers)
                self.daemon.wait(path)
                self.assertEqual(self.daemon.get(f"{path}/model").body, direct.body)
                self.assertEqual(self.daemon.get(f"{path}/report").json()["mode"], mode)
        self.assert_problem(self.daemon.post("/v1/rewrite?mode=convert", archive), 422, "missing_ranges")
        broken = form(model=archive, ranges=b"[")
        self.assert_problem(self.daemon.post("/v1/rewrite?mode=convert", *broken), 400, "invalid_ranges")

    def test_a_failed_job_answers_with_its_problem(self):
        many = "".join(models.node(f"step{i}", "ApplyAdam", "x") for i in range(400)).encode()
        for model in (models.TRAINS, SMALL + many, SAMPLE[:5000]):
            path = self.daemon.submit(model)
            job, direct = self.daemon.wait(path), self.daemon.post("/v1/rewrite", model)
            self.assertEqual((job["state"], job["attempts"], job["summary"]), ("failed", 1, None))
            self.assertEqual(job["error"]["detail"], direct.json()["detail"])
            for part in ("model", "report"):
                reply = self.daemon.get(f"{path}/{part}")
                self.assertEqual((reply.status, reply.json()), (direct.status, direct.json()))

    def test_deleting_removes_the_job_and_its_files(self):
        path = self.daemon.submit(SMALL)
        identity = self.daemon.wait(path)["id"]
        self.assertIn(f"{identity}.model", self.daemon.files())
        self.assertEqual(self.daemon.request("DELETE", path).status, 204)
        self.assertEqual([name for name in self.daemon.files() if identity in name], [])
        for method, ending in [("GET", ""), ("GET", "/model"), ("GET", "/report"), ("DELETE", "")]:
            self.assert_problem(self.daemon.request(method, path + ending), 404, "not_found", identity)

    def test_a_key_names_one_job(self):
        key = {"Idempotency-Key": "nightly build 17"}
        with ThreadPoolExecutor(8) as pool:
            paths = set(pool.map(lambda _: self.daemon.submit(SMALL, "?mode=eval&symmetric=1", key), range(8)))
        body, headers = form(model=SMALL)
        paths.add(self.daemon.submit(body, "?symmetric=1&mode=eval", {**headers, **key}))
        (path,) = paths
        self.assertEqual(self.daemon.wait(path)["attempts"], 1)
        for query, model in [("?mode=eval", SMALL), ("?mode=eval&symmetric=1", SAMPLE)]:
            self.assert_problem(self.daemon.post(f"/v1/jobs{query}", model, key), 422, "idempotency_key_reused")

    def test_a_job_is_named_by_the_query_or_else_by_its_file(self):
        body, headers = form(model=SMALL)
        for query, file_name, name in [
            ("", "réseau; v2.pb".encode(), "réseau; v2.pb"),
            ("", b"latin-\xe9.pb", "latin-?.pb"),
            ("", b"x" * 300, "x" * 255),
            ("", b"", None),
            ("?name=%3Cb%3E%22it%27s%22", b"file", '<b>"it\'s"'),
        ]:
            path = self.daemon.submit(body.replace(b'"file"', b'"%s"' % file_name), query, headers)
            job = self.daemon.wait(path)
            self.assertEqual((job["name"], job["options"], job["state"]), (name, {"mode": "training"}, "succeeded"))

    def test_a_key_tells_samples_apart(self):
        def submit(samples):
            body, headers = form(model=SMALL, samples=samples)
            return self.daemon.post("/v1/jobs?mode=convert", body, {**headers, "Idempotency-Key": "samples"})

        self.assertEqual(submit(b"first").json()["id"], submit(b"first").json()["id"])
        self.assert_problem(submit(b"other"), 422, "idempotency_key_reused")

    def test_bad_requests(self):
        self.assert_problem(self.daemon.post(f"/v1/jobs?name={'n' * 256}", SMALL), 400, "invalid_option", "255")
        self.assert_problem(self.daemon.post("/v1/jobs", b""), 400, "invalid_model", "empty")
        too_long = {"Idempotency-Key": "k" * 256}
        self.assert_problem(self.daemon.post("/v1/jobs", SMALL, too_long), 400, "invalid_option", "255")
        self.assert_problem(self.daemon.get("/v1/jobs/..%2Fjobs.db/model"), 404, "not_found")
        for ending in ("?state=done", "?limit=0", "?limit=1.5", "?after=x", "?page=2", "/a?wait=-1", "/a?wait=nan"):
            self.assert_problem(self.daemon.get(f"/v1/jobs{ending}"), 400, "invalid_option")


class Queue(Case):
    def test_pages_hold_each_job_once_while_jobs_come_and_go(self):
        daemon = self.serve()
        jobs = [daemon.wait(daemon.submit(models.TRAINS if i == 2 else SMALL))["id"] for i in range(6)]
        failed = daemon.get("/v1/jobs?state=failed").json()["jobs"]
        self.assertEqual([job["id"] for job in failed], [jobs[2]])

        seen, after = [], ""
        while after is not None:
            page = daemon.get(f"/v1/jobs?limit=2&after={after}").json()
            self.assertEqual(len(page["jobs"]), 2)
            seen += [job["id"] for job in page["jobs"]]
            after = page["next"]
            daemon.request("DELETE", f"/v1/jobs/{seen[-1]}")
            daemon.submit(SMALL)
        self.assertEqual(seen, jobs[::-1])

    def test_a_long_poll_ends_with_its_time_its_job_or_the_removal(self):
        daemon = self.serve("--workers", "1")
        held = self.hold_job(daemon)
        kept, removed = daemon.submit(SMALL), daemon.submit(SMALL)
        polls = [self.connect(daemon).begin("GET", f"{path}?wait=3600") for path in [kept] * 40 + [removed]]
        self.assertEqual(daemon.get(f"{kept}?wait=0.1").json()["state"], "queued")
        self.assert_problem(daemon.get(f"{kept}/model"), 409, "not_finished", "queued")
        self.assert_problem(daemon.get(f"{held.path}/report"), 409, "not_finished", "running")
        self.assertEqual(select.select(polls, [], [], 0)[0], [])

        daemon.request("DELETE", removed)
        self.assert_problem(polls.pop().reply(), 404, "not_found")
        held.release(SMALL)
        self.assertEqual({poll.reply().json()["state"] for poll in polls}, {"succeeded"})

    def test_a_full_queue_refuses_new_jobs_alone(self):
        daemon = self.serve("--workers", "1", "--max-queued", "2")
        held, key = self.hold_job(daemon), {"Idempotency-Key": "first"}
        first, second = daemon.submit(SMALL, headers=key), daemon.submit(SMALL)
        files = daemon.files()
        for headers in ({}, {"Idempotency-Key": "third"}):
            self.assert_problem(daemon.post("/v1/jobs", SMALL, headers), 429, "queue_full", "--max-queued")
        self.assertEqual(daemon.submit(SMALL, headers=key), first)
        self.assertEqual(daemon.files(), files)
        daemon.wait_for_metric("quantd_jobs_queued", 2)
        daemon.wait_for_metric("quantd_jobs_running", 1)

        held.release(SMALL)
        daemon.wait(second)
        daemon.submit(SMALL)

    def test_a_backlog_starves_no_request_and_can_be_cancelled(self):
        daemon = self.serve("--workers", "1")
        expected = rewritten(SMALL)
        backlog = [daemon.submit(models.slow()) for _ in range(8)]
        daemon.wait_for_metric("quantd_workers_busy", 1)
        self.assertEqual(daemon.post("/v1/rewrite", SMALL).body, expected)
        self.assertEqual(daemon.get("/readyz").status, 200)
        self.assertEqual(daemon.get(backlog[-1]).json()["state"], "queued")

        for path in reversed(backlog):
            self.assertEqual(daemon.request("DELETE", path).status, 204)
        wait_until(lambda: "cancelled" in [line["outcome"] for line in daemon.log("job")], "the cancellation")
        self.assertEqual(daemon.files(), [])

    def test_finished_jobs_expire_and_unfinished_ones_do_not(self):
        daemon = self.serve("--workers", "2", "--keep-jobs", "1ms")
        held = self.hold_job(daemon)
        path = daemon.submit(SMALL)
        wait_until(lambda: daemon.get(path).status == 404, "the expiry")
        self.assertEqual(daemon.get(held.path).json()["state"], "running")
        held.release(SMALL)
        wait_until(lambda: daemon.files() == [], "the sweep")
