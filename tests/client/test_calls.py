"""The client against a real daemon."""

import io
import json
import os
import pickle
import subprocess
import sys
import tarfile
import unittest
import warnings
from unittest import mock

import quantd

from tests.support import text_graphs as graphs
from tests.support.daemon import ROOT, Daemon

MODELS = ROOT / "tests/models"
SAMPLE = ROOT / "deploy/sample.meta"


def setUpModule():
    global daemon, client
    daemon = unittest.enterModuleContext(Daemon())
    client = quantd.Client(daemon.url)


class Rewriting(unittest.TestCase):
    def test_gives_the_bytes_and_the_report_of_the_routes(self):
        options = dict(mode="training", symmetric=True, quant_delay=7, scope=None, outputs=["output", "pool"])
        query = "?mode=training&symmetric=true&quant_delay=7&outputs=output,pool"
        result = client.rewrite(SAMPLE, **options)
        self.assertEqual(result.model, daemon.request("POST", "/v1/rewrite" + query, SAMPLE.read_bytes()).body)
        self.assertEqual(result.report, daemon.request("POST", "/v1/inspect" + query, SAMPLE.read_bytes()).json())
        self.assertEqual(client.inspect(SAMPLE, **options), result.report)
        self.assertIn("4 of 4 layers", repr(result))

    def test_takes_a_file_in_any_form(self):
        want, data = client.rewrite(SAMPLE), SAMPLE.read_bytes()
        for model in (str(SAMPLE), data, bytearray(data), io.BytesIO(data)):
            self.assertEqual(client.rewrite(model), want)
        self.assertEqual(client.rewrite(want).model, want.model)

    def test_takes_a_folder_and_a_checkpoint_prefix(self):
        packed = client.rewrite(MODELS / "saved_model", mode="weights").model
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            self.assertIn("saved_model.pb", map(os.path.basename, archive.getnames()))
        self.assertEqual(client.inspect(MODELS / "checkpoint/model", mode="weights")["summary"]["layers"], 2)

    def test_sends_ranges_as_a_dict_or_a_file(self):
        ranges = {"x": (-1, 3), "layer": (0, 6)}
        result = client.rewrite(graphs.ONE_LAYER, mode="convert", ranges=ranges, inputs={"x": (None, 2)})
        found = {each["tensor"]: each["range"] for each in result.report["quantizers"]}
        self.assertEqual(found["layer"], [0, 6])
        path = daemon.folder / "ranges.json"
        path.write_text(json.dumps(ranges))
        self.assertEqual(client.rewrite(graphs.ONE_LAYER, mode="convert", ranges=path, inputs="x@-1x2"), result)

    def test_an_option_stays_one_option(self):
        report = client.inspect(SAMPLE, exclude="a&mode=eval#é +")
        self.assertEqual((report["mode"], report["options"]["exclude"]), ("training", "a&mode=eval#é +"))

    def test_each_warning_of_the_report_is_issued_with_its_remedy_at_the_line_that_called(self):
        for call in (client.rewrite, lambda model, **options: client.wait(client.submit(model, **options))):
            with warnings.catch_warnings(record=True, action="always") as caught:
                report = call(SAMPLE, exclude="logit,pol").report
            self.assertEqual([each.message.code for each in caught], ["unmatched_pattern"] * 2)
            for issued, listed in zip(caught, report["warnings"]):
                self.assertEqual((issued.category, issued.filename), (quantd.QuantizationWarning, __file__))
                self.assertIn(listed["detail"], str(issued.message))
                self.assertIn(f"exclude={listed['remedy']['options']['exclude']!r}", str(issued.message))
                self.assertEqual(pickle.loads(pickle.dumps(issued.message)).remedy, listed["remedy"])

    def test_names_what_is_no_model(self):
        with self.assertRaisesRegex(FileNotFoundError, "nowhere.pb"):
            client.rewrite("nowhere.pb")
        with self.assertRaisesRegex(TypeError, "not int"):
            client.rewrite(3)

    def test_needs_only_the_standard_library(self):
        script = f"import quantd; print(quantd.inspect({str(SAMPLE)!r})['mode'])"
        env = {"PYTHONPATH": ROOT / "api/python", "QUANTD_URL": daemon.url}
        self.assertEqual(subprocess.check_output([sys.executable, "-BS", "-c", script], env=env), b"training\n")


class Jobs(unittest.TestCase):
    def test_a_job_gives_what_rewrite_gives_until_it_is_deleted(self):
        job = client.submit(SAMPLE, mode="training")
        self.assertEqual(client.wait(job.id), client.rewrite(SAMPLE, mode="training"))
        self.assertEqual(client.job(job).summary["layers"], 4)
        client.delete(job)
        self.assertRaises(quantd.NotFoundError, client.wait, job)

    def test_a_job_is_named_after_its_file_unless_it_is_given_a_name(self):
        jobs = [client.submit(SAMPLE), client.submit(SAMPLE, name="kws & é"), client.submit(graphs.ONE_LAYER)]
        self.assertEqual([client.job(job).name for job in jobs], ["sample.meta", "kws & é", None])

    def test_a_failed_job_raises_its_refusal(self):
        with self.assertRaises(quantd.TrainingOpsFoundError) as caught:
            client.wait(client.submit(graphs.ALREADY_TRAINING))
        self.assertEqual(caught.exception.nodes, [{"name": "descend", "op": "ApplyGradientDescent"}])

    def test_a_key_gives_the_same_job_for_a_folder_packed_again(self):
        first, again = (client.submit(MODELS / "saved_model", idempotency_key="k", mode="weights") for _ in range(2))
        self.assertEqual(first.id, again.id)
        self.assertRaises(quantd.IdempotencyKeyReusedError, client.submit, SAMPLE, idempotency_key="k")

    def test_lists_jobs_across_pages(self):
        made = [client.submit(graphs.ONE_LAYER).id for _ in range(120)]
        self.assertEqual([job.id for job in client.jobs()][:120], made[::-1])


class Refusals(unittest.TestCase):
    def test_each_cause_has_its_exception(self):
        not_finite = graphs.graph(graphs.dense("y", "x", "nan"))
        for kind, model, options in [
            (quantd.InvalidOptionError, SAMPLE, dict(wieght_bits=4)),
            (quantd.InvalidModelError, SAMPLE.read_bytes()[:999], {}),
            (quantd.InvalidRangesError, graphs.ONE_LAYER, dict(mode="convert", ranges={"x": [1, 0], "layer": [0, 1]})),
            (quantd.UnsupportedFormatError, b"\x89HDF\r\n\x1a\n" + bytes(99), {}),
            (quantd.TrainingOpsFoundError, graphs.ALREADY_TRAINING, {}),
            (quantd.InvalidGraphError, graphs.graph(graphs.dense("y", "absent")), {}),
            (quantd.UnknownTensorError, SAMPLE, dict(outputs="absent")),
            (quantd.NoOutputsError, b'node { name: "idle" op: "NoOp" }', {}),
            (quantd.InvalidWeightsError, not_finite, dict(mode="convert", ranges={"x": [0, 1], "y": [0, 1]})),
            (quantd.MissingVariablesError, SAMPLE, dict(mode="weights")),
            (quantd.MissingRangesError, graphs.ONE_LAYER, dict(mode="convert")),
            (quantd.NotFullyQuantizedError, graphs.WITH_FLOAT_OP, dict(strict=True)),
        ]:
            with self.subTest(kind.__name__), self.assertRaises(kind):
                client.rewrite(model, **options)

    def test_a_refusal_keeps_its_problem_through_a_pickle(self):
        with self.assertRaises(quantd.QuantdError) as caught:
            client.rewrite(graphs.WITH_FLOAT_OP, strict=True)
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((type(error), error.status), (quantd.NotFullyQuantizedError, 422))
        self.assertEqual(error.report["skipped"][0]["node"], "curve")
        self.assertIn(error.detail, str(error))
        self.assertTrue(error.request_id)

    def test_tokens_and_limits(self):
        flags = ("--max-upload", "100000", "--max-nodes", "100")
        with Daemon(*flags, env={"QUANTD_TOKEN": "a-secret-of-some-length"}) as guarded:
            self.assertRaises(quantd.UnauthorizedError, quantd.Client(guarded.url, token="").rewrite, bytes(20 << 20))
            with mock.patch.dict(os.environ, QUANTD_URL=guarded.url, QUANTD_TOKEN="a-secret-of-some-length\n"):
                self.assertEqual(quantd.wait(quantd.submit(graphs.ONE_LAYER)), quantd.rewrite(graphs.ONE_LAYER))
                self.assertRaises(quantd.TooLargeError, quantd.rewrite, bytes(20 << 20))
                self.assertRaises(quantd.LimitExceededError, quantd.rewrite, SAMPLE)

    def test_https_trusts_only_the_given_certificate(self):
        key, certificate = daemon.folder / "key.pem", daemon.folder / "certificate.pem"
        make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
        with Daemon("--tls-cert", certificate, "--tls-key", key) as secure:
            self.assertEqual(quantd.Client(secure.url, ca_file=certificate).inspect(SAMPLE)["mode"], "training")
            with self.assertRaisesRegex(quantd.UnreachableError, "CERTIFICATE_VERIFY_FAILED"):
                quantd.Client(secure.url).inspect(SAMPLE)
