"""POST /v1/rewrite and /v1/inspect, and what all routes share."""

import base64
import gzip
import itertools
import json
import socket
import urllib.parse
import zlib
from concurrent.futures import ThreadPoolExecutor

from tests.http import contract, models
from tests.http.models import SAMPLE, SMALL, node, rewritten
from tests.http.served import SharedDaemonCase
from tests.support.daemon import form, run_quantd, wait_until


class Rewriting(SharedDaemonCase):
    def test_the_daemon_and_the_command_line_give_the_same_bytes(self):
        for mode in ("training", "eval"):
            for rules in ("full", "contrib"):
                with self.subTest(mode=mode, rules=rules):
                    reply = self.daemon.post(f"/v1/rewrite?mode={mode}&rules={rules}", SAMPLE)
                    self.assertIn(b"FakeQuantWithMinMaxVars", reply.body)
                    self.assertEqual(reply.body, rewritten(SAMPLE, "--mode", mode, "--rules", rules))

    def test_every_described_choice_gets_a_described_answer(self):
        choices = {
            name: contract.DESCRIPTION["components"]["parameters"][name]["schema"]["enum"]
            for name in ("mode", "container", "encoding")
        }
        archive = models.tar(models.FOLDER / "checkpoint")
        for values in itertools.product(*choices.values()):
            query = urllib.parse.urlencode(dict(zip(choices, values)))
            reply = self.daemon.post(f"/v1/rewrite?{query}", archive, {"Accept": "application/json"})
            if reply.status == 200:
                self.assertEqual(reply.json()["report"]["mode"], values[0])
            else:
                self.assertRegex(query, "mode=convert|mode=tflite|container=(savedmodel|header)", reply.body)
                self.assertIn(reply.json()["code"], ("missing_ranges", "invalid_option"))

    def test_a_body_that_is_wrapped_wrongly_is_told_how(self):
        body, headers = form(model=SMALL)
        for sent, given, status, mention in [
            (zlib.compress(SMALL), {"Content-Encoding": "deflate"}, 415, 'Content-Encoding "deflate"'),
            (gzip.compress(body), {**headers, "Content-Encoding": "gzip"}, 415, "form cannot be gzipped"),
            (gzip.compress(body, 0), headers, 415, "form cannot be gzipped"),
            (body, {"Content-Type": "multipart/form-data"}, 400, "with a boundary"),
            (body, {"Content-Type": "application/octet-stream"}, 400, "the body is a form"),
        ]:
            for route in ("/v1/rewrite", "/v1/inspect", "/v1/jobs"):
                code = "unsupported_format" if status == 415 else "invalid_model"
                self.assert_problem(self.daemon.post(route, sent, given), status, code, mention)
        for sent, given in [
            (gzip.compress(SMALL), {"Content-Encoding": "gzip"}),
            (SMALL, {"Content-Encoding": "identity", "Content-Type": "multipart/form-data"}),
        ]:
            self.assertEqual(self.daemon.post("/v1/rewrite", sent, given).body, rewritten(SMALL))

    def test_a_bare_model_comes_with_its_summary(self):
        reply = self.daemon.post("/v1/rewrite", models.PARTLY_FLOAT)
        self.assertRegex(reply.headers["Quantd-Summary"], "^layers=1, quantized=1, float-ops=1, ")
        self.assertEqual(reply.headers["Content-Disposition"], 'attachment; filename="model.pbtxt"')
        self.assertRegex(reply.headers["Server-Timing"], "^upload;.*queue;.*rewrite;")

    def test_json_holds_the_report_and_the_model(self):
        for model in (SMALL, models.chain(100)):
            both = self.daemon.post("/v1/rewrite", model, {"Accept": "application/json"}).json()
            self.assertEqual(base64.b64decode(both["model"], validate=True), rewritten(model))
            self.assertEqual(both["report"], self.daemon.post("/v1/inspect", model).json())
            self.assertEqual(both["report"], json.loads(run_quantd("inspect", "-", "--json", stdin=model).stdout))

    def test_accept_is_weighed(self):
        for accept, kind in {
            "*/*": "octet-stream",
            "application/json, text/plain, */*": "json",
            "application/json;q=0": "octet-stream",
            "application/json;q=0.5, application/octet-stream": "octet-stream",
        }.items():
            reply = self.daemon.post("/v1/rewrite", SMALL, {"Accept": accept})
            self.assertEqual(reply.headers["Content-Type"], f"application/{kind}", accept)

    def test_the_wrapping_does_not_matter(self):
        for name, (body, headers) in {
            "curl's default": (SAMPLE, {"Content-Type": "application/x-www-form-urlencoded"}),
            "form": form(model=SAMPLE),
            "gzip": (gzip.compress(SAMPLE), {}),
            "chunks": ((SAMPLE[i : i + 999] for i in range(0, len(SAMPLE), 999)), {}),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.daemon.post("/v1/rewrite", body, headers).body, rewritten(SAMPLE))

    def test_a_large_upload_goes_through_the_disk_and_leaves_nothing(self):
        before = sorted(self.daemon.data_dir.rglob("*"))
        model = models.padded(SMALL, 17 << 20) + node("last", "Relu6", "dense1/Relu").encode()
        expected = rewritten(SMALL + node("last", "Relu6", "dense1/Relu").encode())
        for body in (model, iter([model])):
            self.assertEqual(self.daemon.post("/v1/rewrite", body).body, expected)
        self.assertEqual(sorted(self.daemon.data_dir.rglob("*")), before)

    def test_requests_at_once_get_their_own_answers(self):
        asked = [models.chain(1 + i % 3, value=i % 6) for i in range(48)]
        with ThreadPoolExecutor(12) as pool:
            replies = list(pool.map(lambda model: self.daemon.post("/v1/rewrite", model).body, asked))
        self.assertEqual(replies, [rewritten(model) for model in asked])

    def test_bad_models_are_refused_by_name(self):
        for model, status, code, mention in [
            (b"", 400, "invalid_model", "empty"),
            (SAMPLE[:5000], 400, "invalid_model", "byte"),
            (SMALL[:-10], 400, "invalid_model", "line 4"),
            (b"\x89HDF\r\n\x1a\n" + bytes(64), 415, "unsupported_format", "HDF5"),
            (b"\x1c\0\0\0TFL3" + bytes(64), 400, "invalid_model", ".tflite file is damaged"),
            (SMALL + node("y", "Relu", "absent").encode(), 422, "invalid_graph", '"absent"'),
            (SMALL + node("x", "Relu", "dense1/Relu").encode(), 422, "invalid_graph", '"x"'),
            (SMALL + (node("a", "Relu", "b") + node("b", "Relu", "a")).encode(), 422, "invalid_graph", "cycle"),
            (models.TRAINS, 422, "training_ops_found", "Training op found in graph"),
        ]:
            for route in ("rewrite", "inspect"):
                with self.subTest(route=route, code=code, mention=mention):
                    self.assert_problem(self.daemon.post(f"/v1/{route}", model), status, code, mention)

    def test_slips_with_curl_are_named(self):
        curl = {"Content-Type": "application/x-www-form-urlencoded"}
        for body in (b"model.meta", SAMPLE.replace(b"\n", b"")):
            self.assert_problem(self.daemon.post("/v1/rewrite", body, curl), 400, "invalid_model", "--data-binary @")
        self.assertNotIn(b"curl", self.daemon.post("/v1/rewrite", SAMPLE[:5000], curl).body)

    def test_problems_carry_their_particulars(self):
        trains = self.daemon.post("/v1/rewrite", models.TRAINS).json()
        self.assertEqual(trains["nodes"], [{"name": "step", "op": "ApplyGradientDescent"}])
        strict = self.daemon.post("/v1/rewrite?strict", models.PARTLY_FLOAT)
        self.assert_problem(strict, 422, "not_fully_quantized", "erf")
        self.assertEqual([skip["node"] for skip in strict.json()["report"]["skipped"]], ["erf"])

    def test_a_query_is_decoded_as_a_form(self):
        for sent, meant in {"a+b%2Bc%20%c3%A9": "a b+c é", "%2541%26=": "%41&=", "5%": "5%", "%zz%4": "%zz%4"}.items():
            report = self.daemon.post(f"/v1/inspect?&%65xclude={sent}&symmetric", SMALL).json()
            self.assertEqual((report["options"]["exclude"], report["options"]["symmetric"]), (meant, True))

    def test_bad_options_are_refused_before_the_body_is_sent(self):
        for query, mention in {
            "weigth_bits=4": '"weight_bits"',
            "weight_bits=17": "2 to 16",
            "mode=fast": "qdq-training",
            "mode=eval&mode=eval": "twice",
            "scope=a%00b": "NUL",
            "scope=%ff": "UTF-8",
            "rules=contrib&per_channel=true": "per_channel",
        }.items():
            for route in ("rewrite", "inspect", "jobs"):
                with self.subTest(route=route, query=query):
                    client = self.connect(self.daemon).begin("POST", f"/v1/{route}?{query}", 1 << 20)
                    self.assert_problem(client.reply(), 400, "invalid_option", mention)

    def test_a_client_that_sends_its_whole_body_first_still_reads_the_refusal(self):
        self.assert_problem(self.daemon.post("/v1/rewrite?mode=fast", bytes(8 << 20)), 400, "invalid_option")

    def test_bad_forms_are_refused(self):
        body, headers = form(model=SMALL)
        for request, code, mention in [
            ((body[:-20], headers), "invalid_model", "cut short"),
            (form(ranges=b"{}"), "invalid_model", '"model"'),
            (form(model=SMALL, mode=b"eval"), "invalid_option", "query"),
        ]:
            self.assert_problem(self.daemon.post("/v1/rewrite", *request), 400, code, mention)

    def test_any_bytes_in_a_name_stay_text(self):
        model = SMALL + node(r"y\377\"\n<b>", "Relu", r"gone\000\r\nX-Injected: 1").encode()
        reply = self.daemon.post("/v1/rewrite", model)
        self.assert_problem(reply, 422, "invalid_graph", "<b>")
        self.assertTrue(reply.json()["detail"].isprintable())


class Protocol(SharedDaemonCase):
    def test_unknown_routes_and_methods(self):
        self.assert_problem(self.daemon.get("/v1/rewrites"), 404, "not_found", "/v1/openapi.json")
        reply = self.daemon.request("PUT", "/v1/jobs", b"x")
        self.assert_problem(reply, 405, "method_not_allowed")
        self.assertEqual(reply.headers["Allow"], "POST, GET")

    def test_the_target_may_be_a_whole_url(self):
        client = self.connect(self.daemon)
        client.sendall(b"GET http://localhost/v1/jobs?limit=1 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        self.assertEqual(client.recv(12), b"HTTP/1.1 200")

    def test_head_is_get_without_the_body(self):
        length = self.daemon.request("HEAD", "/healthz").headers["Content-Length"]
        self.assertEqual(int(length), len(self.daemon.get("/healthz").body))

    def test_a_request_id_is_kept_only_if_it_is_plain(self):
        for given, kept in {"build-17.a_b": True, 'a"b': False, "a" * 65: False}.items():
            reply = self.daemon.get("/healthz", {"X-Request-Id": given})
            self.assertEqual(reply.headers["X-Request-Id"] == given, kept)

    def test_one_connection_serves_many_requests(self):
        client = self.connect(self.daemon)
        for model, status in [(SMALL, 200), (models.TRAINS, 422), (SMALL, 200)]:
            client.begin("POST", "/v1/rewrite", len(model)).sendall(model)
            self.assertEqual(client.reply().status, status)

    def test_expect_continue(self):
        client = self.connect(self.daemon).begin("POST", "/v1/rewrite", len(SMALL), "Expect: 100-continue\r\n")
        self.assertEqual(client.recv(25, socket.MSG_WAITALL), b"HTTP/1.1 100 Continue\r\n\r\n")
        client.sendall(SMALL)
        self.assertEqual(client.reply().body, rewritten(SMALL))

    def test_what_is_not_http_ends_its_connection_alone(self):
        post = b"POST /v1/rewrite HTTP/1.1\r\nHost: localhost\r\n"
        for sent in [
            b"\x16\x03\x01\x02\x00\x01\r\n\r\n",
            b"GET\r\n\r\n",
            b"GET /healthz HTTP/9.9\r\n\r\n",
            post + b"Content-Length: -5\r\n\r\n",
            post + b"Content-Length: 99999999999999999999999\r\n\r\n",
            post + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n",
        ]:
            with self.subTest(sent):
                client = self.connect(self.daemon)
                client.sendall(sent)
                self.assertRegex(client.recv(12), rb"^(HTTP/1\.. [45]\d\d)?$")
        self.assertEqual(self.daemon.get("/healthz").status, 200)
        wait_until(lambda: self.daemon.metrics()["quantd_http_uploads"] == 0)
