"""What an operator sees: the description, the metrics, the log, settings, and stopping."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.http import contract, models
from tests.http.models import SMALL, rewritten
from tests.http.served import Case
from tests.support.daemon import PATIENCE, QUANTD, environment, run_quantd, wait_until


class Observing(Case):
    def run_validator(self, *command, given=None):
        if not shutil.which(command[0]) and not os.environ.get("CI"):
            self.skipTest(f"there is no {command[0]}")
        done = subprocess.run(command, input=given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        self.assertEqual(done.returncode, 0, done.stdout)

    def serve_some(self):
        daemon = self.serve("--workers", "3")
        daemon.post("/v1/rewrite?mode=eval", SMALL, {"X-Request-Id": "good"})
        daemon.post("/v1/rewrite", models.TRAINS, {"X-Request-Id": "refused"})
        daemon.get('/a"b\\c', {"X-Request-Id": "lost"})
        for name, model in [("succeeds", SMALL), ("fails", models.TRAINS)]:
            daemon.wait(daemon.submit(model, headers={"X-Request-Id": name}))
        wait_until(lambda: len(daemon.log("job")) == 2 and len(daemon.log("request")) == 7, "the log")
        return daemon

    def test_the_description_is_served_and_valid(self):
        self.assertEqual(self.serve().get("/v1/openapi.json").body, contract.PATH.read_bytes())
        self.run_validator("openapi-spec-validator", contract.PATH)

    def test_promtool_accepts_the_metrics(self):
        self.run_validator("promtool", "check", "metrics", given=self.serve_some().get("/metrics").body)

    def test_the_metrics_count_what_happened(self):
        metrics = self.serve_some().metrics()
        rewrite = 'method="POST",route="/v1/rewrite"'
        expected = {
            f'quantd_http_requests_total{{{rewrite},status="200"}}': 1,
            f'quantd_http_requests_total{{{rewrite},status="422"}}': 1,
            'quantd_http_requests_total{method="GET",route="/v1/jobs/{id}",status="200"}': 2,
            'quantd_http_requests_total{method="other",route="other",status="404"}': 1,
            f"quantd_http_request_duration_seconds_count{{{rewrite}}}": 2,
            f'quantd_http_request_duration_seconds_bucket{{{rewrite},le="300"}}': 2,
            'quantd_refusals_total{code="training_ops_found"}': 1,
            'quantd_job_attempts_total{kind="rewrite",outcome="succeeded"}': 1,
            'quantd_job_attempts_total{kind="rewrite",outcome="failed"}': 1,
            'quantd_job_duration_seconds_count{kind="rewrite"}': 2,
            'quantd_job_wait_seconds_count{kind="rewrite"}': 2,
            "quantd_workers": 3,
            "quantd_workers_busy": 0,
            "quantd_ready": 1,
        }
        self.assertEqual({name: metrics.get(name) for name in expected}, expected)

    def test_each_request_and_job_has_one_line(self):
        daemon = self.serve_some()
        requests = {line["request_id"]: line for line in daemon.log("request")}
        self.assertEqual(len(requests), 7)
        good = requests["good"]
        self.assertEqual((good["path"], good["status"], good["bytes_in"]), ("/v1/rewrite", 200, len(SMALL)))
        self.assertEqual(good["bytes_out"], len(rewritten(SMALL, "--mode", "eval")))
        self.assertEqual(requests["refused"]["code"], "training_ops_found")
        self.assertEqual(requests["lost"]["path"], '/a"b\\c')
        outcomes = {line["request_id"]: line["outcome"] for line in daemon.log("job")}
        self.assertEqual(outcomes, {"succeeds": "succeeded", "fails": "failed"})
        self.assertEqual(len(daemon.log()), len(daemon.log_text().splitlines()))

    def test_a_log_that_nobody_reads_stalls_nothing(self):
        daemon = self.serve()
        daemon.stop()
        command = [QUANTD, "serve", "--listen", "127.0.0.1:0", *daemon.flags]
        daemon.process = subprocess.Popen(command, stderr=subprocess.PIPE, env=environment())
        with daemon.process.stderr as log:
            daemon.port = json.loads(log.readline())["port"]
            client = daemon.connect()
            for _ in range(2500):
                client.request("GET", "/" + "x" * 1000)
                client.getresponse().read()
            client.close()
            self.assertGreater(daemon.metrics()["quantd_log_lines_dropped_total"], 0)
        self.assertEqual(daemon.post("/v1/rewrite", SMALL).status, 200)


class Starting(Case):
    def test_a_flag_overrides_its_variable(self):
        env = {"QUANTD_WORKERS": "5", "QUANTD_MAX_UPLOAD": "10", "QUANTD_LOG_LEVEL": "warning"}
        daemon = self.serve("--workers", "3", env=env)
        self.assertEqual(daemon.metrics()["quantd_workers"], 3)
        self.assertEqual(daemon.post("/v1/rewrite", SMALL).status, 413)
        daemon.stop()
        self.assertEqual(daemon.log("request"), [])

    def test_wrong_settings_are_named(self):
        for flags, env, mention in [
            (["--max-uplod", "1"], {}, b"did you mean --max-upload?"),
            (["--keep-jobs", "soon"], {}, b"--keep-jobs takes a time"),
            (["--listen", "127.0.0.1:99999"], {}, b"--listen takes HOST:PORT"),
            (["--log-level", "loud"], {}, b"--log-level takes"),
            ([], {"QUANTD_WORKERS": "0"}, b"QUANTD_WORKERS takes"),
        ]:
            done = run_quantd("serve", "--listen", "127.0.0.1:0", *flags, env=env)
            self.assertEqual(done.returncode, 2)
            self.assertIn(mention, done.stderr)

    def test_a_port_in_use_is_named(self):
        address = f"127.0.0.1:{self.serve().port}"
        done = run_quantd("serve", "--listen", address)
        self.assertEqual(done.returncode, 3)
        self.assertIn(f"cannot listen on {address}".encode(), done.stderr)

    def test_the_default_folder_lasts_as_long_as_the_port(self):
        home = Path(self.enter(tempfile.TemporaryDirectory()))
        daemon = self.serve(env={"XDG_STATE_HOME": str(home), "TMPDIR": str(home)}, with_data_dir=False)
        daemon.submit(SMALL)
        daemon.stop()
        self.assertEqual(os.listdir(home), [])

        daemon.flags += ["--listen", f"127.0.0.1:{daemon.port}"]
        path = daemon.start().submit(SMALL)
        daemon.stop()
        self.assertEqual(daemon.start().wait(path)["state"], "succeeded")
        self.assertTrue((home / "quantd" / str(daemon.port) / "jobs.db").exists())

    def test_with_no_home_jobs_are_not_kept_where_a_reboot_clears_them(self):
        volatile = Path(self.enter(tempfile.TemporaryDirectory()))
        env = {"XDG_STATE_HOME": "/dev/null", "TMPDIR": str(volatile)}
        daemon = self.serve(env=env, with_data_dir=False)
        daemon.stop()
        lasting = Path(f"/var/tmp/quantd-{os.geteuid()}-{daemon.port}")
        self.assertFalse(lasting.exists())
        self.addCleanup(shutil.rmtree, lasting)
        daemon.flags += ["--listen", f"127.0.0.1:{daemon.port}"]
        path = daemon.start().submit(SMALL)
        daemon.stop()
        self.assertEqual(os.listdir(volatile), [])
        self.assertEqual(daemon.start().wait(path)["state"], "succeeded")
        daemon.stop()


class Stopping(Case):
    def test_sigterm_turns_unready_and_finishes_what_has_begun(self):
        daemon = self.serve("--workers", "1", "--shutdown-timeout", "1h")
        held = self.hold_job(daemon)
        queued = daemon.submit(SMALL)
        poll = self.connect(daemon).begin("GET", f"{queued}?wait=3600")
        upload = self.connect(daemon).begin("POST", "/v1/rewrite", len(SMALL))
        daemon.wait_for_metric("quantd_http_uploads", 1)
        daemon.process.send_signal(signal.SIGTERM)

        self.assertEqual(poll.reply().json()["state"], "queued")
        self.assert_problem(daemon.get("/readyz"), 503, "unavailable", "stopping")
        self.assert_problem(daemon.post("/v1/jobs", SMALL), 503, "unavailable", "stopping")
        self.assertEqual(daemon.get("/healthz").status, 200)
        upload.sendall(SMALL)
        self.assertEqual(upload.reply().body, rewritten(SMALL))
        held.release(SMALL)
        self.assertEqual(daemon.process.wait(PATIENCE), 0)
        self.assertEqual([line["outcome"] for line in daemon.log("job")], ["succeeded"])
        self.assertEqual(daemon.start().wait(queued)["state"], "succeeded")

    def test_what_outlasts_the_timeout_is_requeued_and_not_held_against_the_job(self):
        daemon = self.serve("--workers", "1", "--shutdown-timeout", "1ms", "--max-attempts", "1")
        held = self.hold_job(daemon)
        stalled = self.connect(daemon).begin("POST", "/v1/rewrite", 100)
        daemon.wait_for_metric("quantd_http_uploads", 1)
        daemon.process.send_signal(signal.SIGTERM)
        self.assertEqual(stalled.recv(1), b"")
        held.release(SMALL)
        self.assertEqual(daemon.process.wait(PATIENCE), 0)
        self.assertEqual([line["outcome"] for line in daemon.log("job")], ["requeued"])

        daemon.start()
        held.release(SMALL)
        self.assertEqual(daemon.wait(held.path)["state"], "succeeded")

    def test_it_serves_and_stops_with_standard_streams_closed(self):
        daemon = self.serve()
        daemon.stop()

        def answers():
            with contextlib.suppress(ConnectionError):
                return daemon.get("/readyz").status == 200

        for closing in ("<&- 2>/dev/null", "2>&-", "<&- >&- 2>&-"):
            command = [QUANTD, "serve", "--listen", f"127.0.0.1:{daemon.port}", *daemon.flags]
            daemon.process = subprocess.Popen(["sh", "-c", f'exec "$@" {closing}', "sh", *command], env=environment())
            wait_until(answers, "the daemon")
            self.assertEqual(daemon.wait(daemon.submit(SMALL))["state"], "succeeded")
            daemon.stop()

    def test_a_second_signal_does_not_wait(self):
        daemon = self.serve("--shutdown-timeout", "1h", "--client-timeout", "1h")
        self.connect(daemon).begin("POST", "/v1/rewrite", 100)
        daemon.wait_for_metric("quantd_http_uploads", 1)
        daemon.process.send_signal(signal.SIGINT)
        daemon.wait_for_metric("quantd_ready", 0)
        daemon.stop()
        self.assertIn(499, [line["status"] for line in daemon.log("request")])
