"""mode=tflite and samples, through the three routes and the command line."""

import base64
import hashlib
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

VALIDATION = npy(12, 4, 4, 2, seed=1)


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

    def test_a_header_comes_as_c_from_a_call_and_from_a_job(self):
        body, headers = form(model=FROZEN, samples=SAMPLES)
        direct = self.daemon.post("/v1/rewrite?container=header", body, headers)
        path = self.daemon.submit(body, "?container=header", headers)
        self.daemon.wait(path)
        self.assertIn(b"model_data[model_data_size]", direct.body)
        for reply in (direct, self.daemon.get(f"{path}/model")):
            self.assertEqual((reply.headers["Content-Type"], reply.headers.get_filename()), ("text/x-c", "model.h"))
            self.assertEqual(reply.body, direct.body)

    def test_a_file_that_does_not_fit_is_refused_with_the_limit_that_it_needs(self):
        body, headers = form(model=FROZEN, samples=SAMPLES)
        reply = self.daemon.post("/v1/rewrite?max_flash=100", body, headers)
        self.assert_problem(reply, 422, "does_not_fit")
        needed = reply.json()["remedy"]["options"]["max_flash"]
        self.assertEqual(reply.json()["report"]["summary"]["bytes_after"], int(needed))
        self.assertEqual(len(self.daemon.post(f"/v1/rewrite?max_flash={needed}", body, headers).body), int(needed))

    def test_with_no_mode_the_files_choose_it_on_every_route(self):
        for parts, mode, name in [({"samples": SAMPLES}, "tflite", "model.tflite"), ({}, "training", "model.pb")]:
            body, headers = form(model=FROZEN, **parts)
            expected = self.daemon.post(f"/v1/rewrite?mode={mode}", body, headers).body
            report = self.daemon.post("/v1/inspect", body, headers).json()
            self.assertEqual(report["mode"], mode)
            self.assertEqual("frozen_model" in [each["code"] for each in report["warnings"]], mode == "training")
            job = self.daemon.post("/v1/jobs", body, headers)
            self.assertEqual(job.json()["options"], {"mode": mode})
            path = job.headers["Location"]
            self.daemon.wait(path)
            self.assertEqual(self.daemon.get(f"{path}/report").json(), report)
            for reply in (self.daemon.post("/v1/rewrite", body, headers), self.daemon.get(f"{path}/model")):
                self.assertEqual((reply.body, reply.headers.get_filename()), (expected, name))

    def test_options_are_held_against_the_mode_that_the_files_choose(self):
        sampled = form(model=FROZEN, samples=SAMPLES)
        for route, status in [("/v1/rewrite", 200), ("/v1/inspect", 200), ("/v1/jobs", 202)]:
            self.assertEqual(self.daemon.post(f"{route}?weight_bits=5", FROZEN).status, status)
            self.assert_problem(self.daemon.post(f"{route}?weight_bits=5", *sampled), 400, "invalid_option", "4 and 8")
            frozen_only = f"{route}?rules=contrib&precision=*:w8a8"
            self.assertEqual(self.daemon.post(frozen_only, *sampled).status, status)
            self.assert_problem(self.daemon.post(frozen_only, FROZEN), 400, "invalid_option", "precision")

    def test_the_file_is_measured_on_the_validation_samples_on_every_route(self):
        body, headers = form(model=FROZEN, samples=SAMPLES, validation=VALIDATION)
        path = self.daemon.submit(body, "", headers)
        identity = self.daemon.wait(path)["id"]
        for report in [
            self.daemon.post("/v1/rewrite", body, {**headers, "Accept": "application/json"}).json()["report"],
            self.daemon.post("/v1/inspect", body, headers).json(),
            self.daemon.get(f"{path}/report").json(),
        ]:
            self.assertEqual((report["accuracy"]["samples"], report["accuracy"]["held_out"]), (32 + 12, 12))
        wait_until(lambda: f"{identity}.validation" not in self.daemon.files(), "the validation samples to be removed")

    def test_validation_samples_that_do_not_fit_are_refused_by_name(self):
        for validation in (npy(8, 5, 5, 2), VALIDATION[:-10], b""):
            reply = self.daemon.post("/v1/rewrite", *form(model=FROZEN, samples=SAMPLES, validation=validation))
            self.assert_problem(reply, 400, "invalid_samples", "validation")

    def test_the_summary_says_when_nothing_was_held_out(self):
        for count, is_said in ((4, True), (32, False)):
            body, headers = form(model=FROZEN, samples=npy(count, 4, 4, 2))
            path = self.daemon.submit(body, "", headers)
            self.daemon.wait(path)
            for reply in (self.daemon.post("/v1/rewrite", body, headers), self.daemon.get(f"{path}/model")):
                self.assertEqual("held-out=0" in reply.headers["Quantd-Summary"], is_said)

    def test_a_key_covers_the_validation_samples(self):
        def submit(**parts):
            body, headers = form(model=FROZEN, **parts)
            return self.daemon.post("/v1/jobs", body, {**headers, "Idempotency-Key": "validation"})

        first, again = (submit(samples=b"ab", validation=b"c").json()["id"] for _ in range(2))
        self.assertEqual(first, again)
        for parts in (
            {"samples": b"ab", "validation": b"d"},
            {"samples": b"a", "validation": b"bc"},
            {"samples": b"abc"},
        ):
            self.assert_problem(submit(**parts), 422, "idempotency_key_reused")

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

    def test_a_job_keeps_its_validation_samples_across_a_kill(self):
        daemon = self.serve("--workers", "1")
        held = self.hold_job(daemon)
        body, headers = form(model=FROZEN, samples=SAMPLES, validation=VALIDATION)
        path = daemon.submit(body, "", headers)
        daemon.kill()
        daemon.start()
        self.assertEqual((daemon.data_dir / "files" / f"{Path(path).name}.validation").read_bytes(), VALIDATION)
        held.release(models.SMALL)
        daemon.wait(path)
        self.assertEqual(daemon.get(f"{path}/report").json(), daemon.post("/v1/inspect", body, headers).json())

    def test_a_job_that_an_earlier_release_queued_with_samples_and_no_mode_is_training(self):
        daemon = self.serve()
        daemon.stop()
        identity = "a" * 32
        fingerprint = hashlib.sha256(b"{}%d 0 " % len(FROZEN) + FROZEN + SAMPLES).hexdigest()
        for ending, content in (("input", FROZEN), ("samples", SAMPLES)):
            (daemon.data_dir / "files" / f"{identity}.{ending}").write_bytes(content)
        with daemon.database() as database:
            database.execute(
                "INSERT INTO jobs (id, kind, request_id, key, fingerprint, options, created_at)"
                " VALUES (?, 'rewrite', 'old', 'old', ?, '{}', 1)",
                (identity, fingerprint),
            )
        daemon.start()
        body, headers = form(model=FROZEN, samples=SAMPLES)
        path = daemon.submit(body, "", {**headers, "Idempotency-Key": "old"})
        job = daemon.wait(path)
        self.assertEqual((job["id"], job["options"]), (identity, {"mode": "training"}))
        self.assertEqual(daemon.get(f"{path}/model").body, models.rewritten(FROZEN, "--mode", "training"))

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
            self.assertRegex(
                done.stderr, rb"(?m)^layers=2, quantized=2, float-ops=0, warnings=\d+, .*snr-db=\d+\.\d\n\Z"
            )

    def test_samples_make_the_mode_tflite(self):
        model, _, _, *samples = self.arguments()
        self.assertEqual(run_quantd("rewrite", model, *samples, "-o", "-").stdout, models.tflite())

    def test_a_file_named_tflite_never_gets_a_graph(self):
        good = self.folder / "model.tflite"
        (self.folder / "latest").symlink_to(good)
        self.assertEqual(run_quantd("rewrite", *self.arguments(), "-o", good).returncode, 0)
        for output in (good, self.folder / "latest", self.folder / "NEW.TFLITE"):
            for words, status, mention in [
                ([self.folder / "model"], 1, b"missing_ranges"),
                (self.arguments(mode="convert"), 2, b"leave out --mode"),
            ]:
                done = run_quantd("rewrite", *words, "-o", output)
                self.assertEqual(done.returncode, status, done.stderr)
                self.assertIn(mention, done.stderr)
        self.assertEqual(good.read_bytes(), models.tflite())
        self.assertFalse((self.folder / "NEW.TFLITE").exists())

    def test_validation_gives_the_report_that_the_daemon_gives(self):
        daemon = self.serve()
        for mode in ("tflite", "convert"):
            done = run_quantd("inspect", *self.arguments(mode=mode), "--json", "--validation", "-", stdin=VALIDATION)
            direct = daemon.post(
                f"/v1/inspect?mode={mode}", *form(model=FROZEN, samples=SAMPLES, validation=VALIDATION)
            )
            self.assertEqual(json.loads(done.stdout), direct.json())

    def test_the_samples_are_not_overwritten(self):
        done = run_quantd("rewrite", *self.arguments(), "-o", self.folder / "x.npy")
        self.assertEqual((done.returncode, (self.folder / "x.npy").read_bytes()), (2, SAMPLES))

    def test_inspect_prints_the_accuracy_and_what_a_device_needs(self):
        report = json.loads(run_quantd("inspect", *self.arguments(), "--json").stdout)
        table = run_quantd("inspect", *self.arguments()).stdout.decode()
        (output,), worst = report["accuracy"]["outputs"], report["accuracy"]["worst"][0]
        for pattern in [
            rf"on {report['accuracy']['held_out']} held-out samples",
            rf"output +{output['snr_db']:.1f} dB +{output['r2']:.4f} +{100 * output['agreement']:.1f}%",
            rf"{re.escape(worst['node'])} +{worst['snr_db']:.1f} dB",
            rf"Remedy for {re.escape(worst['node'])}: .*\n +Flags: +--precision ",
            r"input +1x4x4x2 +int8",
            r"Operators .*1 CONV_2D",
            rf"Size +{len(models.tflite())} bytes",
            rf"Peak memory +{report['tflite']['peak_activation_bytes']} bytes",
        ]:
            self.assertRegex(table, pattern)

    def test_both_commands_say_when_nothing_was_held_out(self):
        arguments = self.arguments(samples=npy(4, 4, 4, 2))
        shown = run_quantd("rewrite", *arguments, "-o", "-").stderr.decode()
        self.assertRegex(shown, r"warning \(nothing_held_out\): .*\nquantd: +Remedy: .*\n.*, held-out=0, snr-db=")
        self.assertRegex(run_quantd("inspect", *arguments).stdout.decode(), "on 4 samples .* none is held out")

    def test_inspect_prints_the_figures_against_a_models_own_quantizers(self):
        arguments = self.arguments(run_quantd("rewrite", *self.arguments(mode="convert"), "-o", "-").stdout)
        (output,) = json.loads(run_quantd("inspect", *arguments, "--json").stdout)["accuracy"]["outputs"]
        figures = rf"{output['simulation_snr_db']:.1f} dB +{output['simulation_r2']:.4f}\n"
        table = run_quantd("inspect", *arguments).stdout.decode()
        self.assertRegex(table, f"SNR TO SIMULATION +R2 TO SIMULATION\n.*{figures}")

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
