"""How rewrites share the workers: none is refused for their number, and quick calls pass long ones."""

import gzip
import select

from tests.http import models
from tests.http.models import SMALL, rewritten
from tests.http.served import Case
from tests.support.daemon import form, wait_until


class Workers(Case):
    def begin_request(self, daemon, body, query="", headers=None):
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
        client = self.connect(daemon).begin("POST", f"/v1/rewrite{query}", len(body), lines)
        client.sendall(body)
        return client

    def begin_long_job(self, daemon):
        body, headers = form(**models.slow_to_calibrate())
        path = daemon.submit(body, "?mode=tflite", headers)
        wait_until(lambda: (daemon.get(path).json()["progress"] or {}).get("stage") == "calibrating", "the job")
        return path

    def assert_still_at_work(self, daemon, job, *clients):
        self.assertEqual(daemon.get(job).json()["state"], "running")
        self.assertEqual(select.select(clients, [], [], 0)[0], [])

    def test_a_quick_call_passes_long_ones_and_a_slower_one_keeps_its_place(self):
        daemon = self.serve("--workers", "2")
        job = self.begin_long_job(daemon)
        body, headers = form(**models.slow_to_calibrate())
        long = self.begin_request(daemon, body, "?mode=tflite", headers)
        daemon.wait_for_metric("quantd_workers_busy", 2)
        slower = self.begin_request(daemon, models.slow())
        daemon.wait_for_metric("quantd_rewrites_waiting", 1)

        self.assertEqual(daemon.post("/v1/rewrite", SMALL).body, rewritten(SMALL))
        self.assert_problem(daemon.post("/v1/inspect", b"no model"), 400, "invalid_model")
        self.assert_still_at_work(daemon, job, long, slower)
        long.close()
        daemon.request("DELETE", job)
        self.assertEqual(slower.reply().body, rewritten(models.slow()))
        daemon.wait_for_metric("quantd_memory_held_bytes", 0)

    def test_a_quick_call_passes_one_that_waits_for_memory(self):
        daemon = self.serve("--workers", "2", "--max-total-memory", "48MiB")
        job = self.begin_long_job(daemon)
        model = gzip.compress(models.chain(650), 1)  # fits alone, and not beside the job
        waiting = self.begin_request(daemon, model)
        daemon.wait_for_metric("quantd_rewrites_waiting_for_memory", 1)

        self.assertEqual(daemon.post("/v1/rewrite", SMALL).body, rewritten(SMALL))
        self.assert_still_at_work(daemon, job, waiting)
        daemon.request("DELETE", job)
        self.assertEqual(waiting.reply().body, rewritten(model))

    def test_what_fits_the_budget_with_one_worker_fits_with_many(self):
        model = models.convolutions(2).replace(b"size: 32", b"size: 128")
        body, headers = form(model=model, samples=models.npy(12, 128, 128, models.IMAGE[-1]))
        results = []
        for workers in (1, 12):
            daemon = self.serve("--workers", workers, "--max-total-memory", "32MiB")
            reply = daemon.post("/v1/rewrite?mode=tflite", body, headers)
            self.assertEqual(reply.status, 200, reply.body[:500])
            results.append(reply.body)
        self.assertEqual(*results)
