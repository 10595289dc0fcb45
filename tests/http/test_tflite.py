"""mode=tflite and samples, through the three routes and the command line."""

import base64
import json
import os
import pty
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from tests.http import models
from tests.http.models import FROZEN, SAMPLES, npy
from tests.http.served import SANITIZED, Case, SharedDaemonCase, memory, watch_memory
from tests.support.daemon import PATIENCE, QUANTD, environment, form, run_quantd, wait_until


class Routes(SharedDaemonCase):
    def test_every_route_and_the_command_line_give_the_same_file(self):
        body, headers = form(model=FROZEN, samples=SAMPLES)
        direct = self.daemon.post("/v1/rewrite?mode=tflite", body, headers)
        self.assertEqual(direct.body[4:8], b"TFL3")
        self.assertEqual(direct.body, models.tflite())
        self.assertEqual(direct.headers.get_filename(), "model.tflite")

        report = self.daemon.post("/v1/inspect?mode=tflite", body, headers).json()
        (output,) = report["accuracy"]["outputs"]
        self.assertGreater(output["snr_db"], 25)
        self.assertAlmostEqual(float(direct.headers["Quantd-Summary"].split("snr-db=")[1]), output["snr_db"], delta=0.1)
        self.assertEqual(report["summary"]["bytes_after"], len(direct.body))
        both = self.daemon.post("/v1/rewrite?mode=tflite", body, {**headers, "Accept": "application/json"}).json()
        self.assertEqual((both["report"], base64.b64decode(both["model"])), (report, direct.body))

        path = self.daemon.submit(body, "?mode=tflite", headers)
        job, model = self.daemon.wait(path), self.daemon.get(f"{path}/model")
        self.assertEqual((job["summary"], job["progress"]), (report["summary"], None))
        self.assertEqual((model.body, self.daemon.get(f"{path}/report").json()), (direct.body, report))
        for header in ("Quantd-Summary", "Content-Disposition", "Content-Type"):
            self.assertEqual(model.headers[header], direct.headers[header])
        wait_until(lambda: f"{job['id']}.samples" not in self.daemon.files(), "the samples to be removed")

    def test_samples_may_lie_at_any_byte_of_a_form(self):
        for length in range(4):
            body, headers = form(model=FROZEN, samples=SAMPLES)
            body = body.replace(b'"file"', b'"%s"' % (b"f" * length), 1)
            self.assertEqual(self.daemon.post("/v1/rewrite?mode=tflite", body, headers).body, models.tflite())

    def test_convert_takes_samples_in_place_of_ranges(self):
        reply = self.daemon.post("/v1/rewrite?mode=convert", *form(model=FROZEN, samples=SAMPLES))
        self.assertIn(b"FakeQuantWithMinMaxVars", reply.body)

    def test_samples_that_do_not_fit_are_refused_on_every_route(self):
        for samples in (npy(8, 5, 5, 2), SAMPLES[:-10], b"1,2,3\n", b""):
            body, headers = form(model=FROZEN, samples=samples)
            for route in ("/v1/rewrite", "/v1/inspect"):
                self.assert_problem(self.daemon.post(f"{route}?mode=tflite", body, headers), 400, "invalid_samples")
            path = self.daemon.submit(body, "?mode=tflite", headers)
            self.assertEqual(self.daemon.wait(path)["state"], "failed")
            self.assert_problem(self.daemon.get(f"{path}/model"), 400, "invalid_samples")

    def test_an_accuracy_that_cannot_be_met_comes_with_the_report(self):
        body, headers = form(model=FROZEN, samples=SAMPLES)
        path = self.daemon.submit(body, "?mode=tflite&min_snr=150", headers)
        self.daemon.wait(path)
        direct = self.daemon.post("/v1/rewrite?mode=tflite&min_snr=150", body, headers)
        for reply in (direct, self.daemon.get(f"{path}/model")):
            self.assert_problem(reply, 422, "accuracy_not_met")
            self.assertLess(reply.json()["report"]["accuracy"]["outputs"][0]["snr_db"], 150)


class Jobs(Case):
    def test_a_job_keeps_its_samples_and_its_name_across_a_kill(self):
        daemon = self.serve("--workers", "1")
        held = self.hold_job(daemon)
        body, headers = form(model=FROZEN, samples=SAMPLES)
        path = daemon.submit(body, "?mode=tflite&name=kept", headers)
        daemon.kill()
        daemon.start()
        held.release(models.SMALL)
        self.assertEqual(daemon.wait(path)["name"], "kept")
        self.assertEqual(daemon.get(f"{path}/model").body, models.tflite())

    def test_a_running_job_reports_its_progress_and_can_be_cancelled(self):
        daemon = self.serve()
        body, headers = form(**models.slow_to_calibrate())
        path = daemon.submit(body, "?mode=tflite", headers)
        fractions = []

        def has_moved_twice():
            job = daemon.get(path).json()
            self.assertIn(job["state"], ("queued", "running"))
            fractions.append(job["progress"]["fraction"] if job["progress"] else 0)
            return len({0, *fractions}) > 2

        wait_until(has_moved_twice, "progress")
        self.assertEqual(fractions, sorted(fractions))
        self.assertEqual(daemon.request("DELETE", path).status, 204)
        self.assertEqual(wait_until(lambda: daemon.log("job"), "the end")[0]["outcome"], "cancelled")

    def test_ten_times_the_samples_take_no_more_memory_to_hold(self):
        if SANITIZED:
            self.skipTest("a sanitizer keeps freed memory")
        # Up to fixed amounts, the library keeps float outputs to measure the error, and activations to tune.
        # With small outputs and no tuning, only a copy of the samples could grow.
        query = "?mode=tflite&tune=false"
        window = "value { list { i: [1, 32, 32, 1] } }"
        settings = f'attr {{ key: "ksize" {window} }} attr {{ key: "strides" {window} }}'
        settings += ' attr { key: "padding" value { s: "VALID" } }'
        model = models.convolutions(1) + f'node {{ name: "y" op: "MaxPool" input: "conv0" {settings} }}'.encode()
        growth = []
        for count in (25, 250):
            daemon = self.serve("--workers", "2")
            body, headers = form(model=model, samples=npy(count, *models.IMAGE))
            at_start = memory(daemon)
            with watch_memory(daemon) as readings:
                self.assertEqual(daemon.post(f"/v1/inspect{query}", body, headers).status, 200)
                self.assertEqual(daemon.wait(daemon.submit(body, query, headers))["state"], "succeeded")
            growth.append(max(readings) - at_start)
        self.assertLess(growth[1] - growth[0], len(body) / 8)


class CommandLine(Case):
    def setUp(self):
        self.folder = Path(self.enter(tempfile.TemporaryDirectory()))

    def arguments(self, model=FROZEN, samples=SAMPLES, mode="tflite"):
        (self.folder / "model").write_bytes(model)
        (self.folder / "x.npy").write_bytes(samples)
        return [self.folder / "model", "--mode", mode, "--samples", self.folder / "x.npy"]

    def test_the_file_does_not_depend_on_the_workers(self):
        for workers in (1, 3):
            done = run_quantd("rewrite", *self.arguments(), "-o", "-", "--workers", workers)
            self.assertEqual(done.stdout, models.tflite())
            self.assertRegex(done.stderr, rb"^layers=2, quantized=2, float-ops=0, warnings=\d+, snr-db=\d+\.\d\n$")

    def test_a_graph_that_is_saved_as_tflite_gets_a_notice(self):
        for mode, has_notice in (("tflite", False), ("convert", True)):
            done = run_quantd("rewrite", *self.arguments(mode=mode), "-o", self.folder / "model.tflite")
            self.assertEqual((done.returncode, b"give --mode tflite" in done.stderr), (0, has_notice))

    def test_the_samples_are_not_overwritten(self):
        done = run_quantd("rewrite", *self.arguments(), "-o", self.folder / "x.npy")
        self.assertEqual((done.returncode, (self.folder / "x.npy").read_bytes()), (2, SAMPLES))

    def test_inspect_prints_the_accuracy_and_what_a_device_needs(self):
        report = json.loads(run_quantd("inspect", *self.arguments(), "--json").stdout)
        table = run_quantd("inspect", *self.arguments()).stdout.decode()
        (output,), worst = report["accuracy"]["outputs"], report["accuracy"]["worst"][0]
        for pattern in [
            rf"output +{output['snr_db']:.1f} dB +{100 * output['agreement']:.1f}%",
            rf"{re.escape(worst['node'])} +{worst['snr_db']:.1f} dB",
            rf"Remedy for {re.escape(worst['node'])}: .*\n +Flags: +--precision ",
            r"input +1x4x4x2 +int8",
            r"Operators .*1 CONV_2D",
            rf"Size +{len(models.tflite())} bytes",
            rf"Peak memory +{report['tflite']['peak_activation_bytes']} bytes",
        ]:
            self.assertRegex(table, pattern)

    def test_the_flags_of_a_remedy_can_be_pasted_into_a_shell(self):
        model = models.SMALL + models.node("it's *odd*", "Relu", "dense1/Relu").encode()
        model += models.node("last", "Lgamma2", "it's *odd*").encode()
        arguments = self.arguments(model, npy(16, 2, 2))
        refused = run_quantd("inspect", *arguments)
        self.assertEqual(refused.returncode, 1)
        self.assertIn(b"Remedy: ", refused.stderr)
        flags = shlex.split(re.search("Flags: (.*)", refused.stderr.decode())[1])
        self.assertEqual(flags, ["--outputs", "it's *odd*"])
        self.assertEqual(run_quantd("inspect", *arguments, *flags).returncode, 0)

    def test_progress_is_drawn_on_a_terminal_and_then_erased(self):
        reader, terminal = pty.openpty()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, terminal)
        command = [QUANTD, "inspect", *self.arguments(**models.slow_to_calibrate()), "--max-time", "1s"]
        done = subprocess.run(command, stderr=terminal, env=environment(), timeout=PATIENCE, check=False)
        self.assertEqual(done.returncode, 1)
        shown = b""
        while not shown.endswith(b"\n"):
            shown += os.read(reader, 4096)
        self.assertRegex(shown, rb"^(\r\[[# ]+\] +\d+% [a-z ]+)+\r +\rquantd: limit_exceeded")
