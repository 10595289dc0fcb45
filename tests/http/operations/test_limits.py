"""Each limit is met, is named in the answer, and leaves the daemon serving."""

import contextlib
import gzip
import select
import socket

from tests.http import models
from tests.http.models import SMALL, rewritten
from tests.http.served import SANITIZED, Case, memory
from tests.support.daemon import wait_until


def is_closed(client):
    try:
        return bool(select.select([client], [], [], 0)[0]) and client.recv(1) == b""
    except ConnectionError:
        return True


class Models(Case):
    def test_the_upload_limit_is_exact(self):
        daemon = self.serve("--max-upload", len(SMALL))
        self.assertEqual(daemon.post("/v1/rewrite", SMALL).status, 200)
        for route in ("/v1/rewrite", "/v1/inspect", "/v1/jobs"):
            declared = self.connect(daemon).begin("POST", route, len(SMALL) + 1).reply()
            for reply in (declared, daemon.post(route, iter([SMALL, b" "]))):
                self.assert_problem(reply, 413, "too_large", f"{len(SMALL)} bytes (--max-upload)")

    def test_the_limits_of_a_rewrite_hold_for_requests_and_jobs(self):
        nested = 'attr { key: "a" value { func { ' * 10 + "} } } " * 10
        for flag, value, model, status, code in [
            ("--max-unpacked", "100KB", gzip.compress(models.padded(SMALL, 200000)), 413, "too_large"),
            ("--max-nodes", "100", models.chain(40), 422, "limit_exceeded"),
            (
                "--max-nesting",
                "20",
                SMALL + f'node {{ name: "n" op: "NoOp" {nested} }}'.encode(),
                422,
                "limit_exceeded",
            ),
            ("--max-memory", "2MB", models.chain(2000), 422, "limit_exceeded"),
            ("--max-time", "1ms", models.slow(), 422, "limit_exceeded"),
        ]:
            with self.subTest(flag):
                daemon = self.serve(flag, value)
                self.assert_problem(daemon.post("/v1/rewrite", model), status, code, "limit")
                self.assertEqual(daemon.wait(daemon.submit(model))["error"]["code"], code)
                if flag != "--max-time":
                    self.assertEqual(daemon.post("/v1/rewrite", SMALL).body, rewritten(SMALL))

    def test_bombs_are_refused_in_little_memory(self):
        daemon = self.serve("--max-unpacked", "32MiB")
        gibibyte = gzip.compress(b" " * (1 << 20)) * 1024
        self.assert_problem(daemon.post("/v1/rewrite", gibibyte), 413, "too_large")
        self.assert_problem(daemon.post("/v1/rewrite", models.doubling_calls(60)), 422, "limit_exceeded", "5000000")
        self.assertEqual(daemon.post("/v1/inspect?mode=eval", models.doubling_calls(3)).status, 200)
        if not SANITIZED:
            self.assertLess(memory(daemon, "VmHWM"), 128 << 20)


class Clients(Case):
    def test_uploads_at_once(self):
        daemon = self.serve("--max-uploads", "2")
        first, second = (self.connect(daemon).begin("POST", "/v1/rewrite", len(SMALL)) for _ in range(2))
        daemon.wait_for_metric("quantd_http_uploads", 2)
        self.assert_problem(daemon.post("/v1/jobs", SMALL), 429, "queue_full", "--max-uploads")
        self.assertEqual(daemon.get("/v1/jobs").status, 200)
        first.close()
        second.sendall(SMALL)
        self.assertEqual(second.reply().status, 200)
        daemon.wait_for_metric("quantd_http_uploads", 0)

    def test_beyond_the_connection_limit_only_probes_are_served(self):
        daemon = self.serve("--max-connections", "3")
        clients = [self.connect(daemon) for _ in range(3)]
        for client in clients:
            self.assertEqual(client.begin("GET", "/v1/jobs").reply().status, 200)
        self.assert_problem(daemon.post("/v1/rewrite", SMALL), 503, "unavailable", "--max-connections")
        self.assertEqual(daemon.get("/healthz").status, 200)
        clients[0].close()
        wait_until(lambda: daemon.post("/v1/rewrite", SMALL).status == 200)

    def test_clients_that_idle_or_drip_are_cut_off(self):
        daemon = self.serve("--client-timeout", "500ms")
        idle, in_headers, in_body = (self.connect(daemon) for _ in range(3))
        in_headers.sendall(b"POST /v1/rewrite HTTP/1.1\r\nX-Slow: ")
        in_body.begin("POST", "/v1/rewrite", 1 << 20)

        def drip():
            for client in (in_headers, in_body):
                with contextlib.suppress(ConnectionError):
                    client.send(b"x")
            return all(is_closed(client) for client in (idle, in_headers, in_body))

        wait_until(drip, "the deadline")
        self.assertEqual(daemon.metrics()["quantd_http_slow_clients_total"], 1)

    def test_a_client_that_does_not_read_is_cut_off(self):
        daemon = self.serve("--client-timeout", "500ms")
        model = SMALL + f'node {{ name: "n" op: "NoOp" device: "{"x" * (12 << 20)}" }}'.encode()
        client = self.connect(daemon)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.begin("POST", "/v1/rewrite", len(model)).sendall(model)
        daemon.wait_for_metric("quantd_http_slow_clients_total", 1)
        daemon.wait_for_metric("quantd_http_uploads", 0)

    def test_waiting_for_the_daemon_is_not_idling(self):
        daemon = self.serve("--client-timeout", "500ms")
        held = self.hold_job(daemon)
        self.assertEqual(daemon.get(f"{held.path}?wait=1.2").json()["state"], "running")
        held.release(SMALL)

    def test_an_end_that_arrives_with_the_last_bytes_frees_the_upload(self):
        daemon = self.serve("--client-timeout", "1h")
        client = self.connect(daemon).begin("POST", "/v1/rewrite", 100)
        daemon.wait_for_metric("quantd_http_uploads", 1)
        client.send(b"some", socket.MSG_MORE)
        client.close()
        daemon.wait_for_metric("quantd_http_uploads", 0)

    def test_a_client_that_leaves_takes_its_long_poll_along(self):
        daemon = self.serve()
        held = self.hold_job(daemon)
        client = self.connect(daemon).begin("GET", f"{held.path}?wait=3600")
        daemon.wait_for_metric("quantd_http_connections", 2)
        client.close()
        daemon.wait_for_metric("quantd_http_connections", 1)
        held.release(SMALL)

    def test_a_client_that_leaves_cancels_its_rewrite_and_is_no_error(self):
        daemon = self.serve("--workers", "1")
        model = models.slow()
        clients = [self.connect(daemon) for _ in range(20)]
        for client in clients:
            client.begin("POST", "/v1/rewrite", len(model)).sendall(model)
        wait_until(lambda: daemon.metrics()["quantd_rewrites_waiting"] >= 15, "a backlog")
        for client in clients:
            client.close()
        daemon.wait_for_metric("quantd_http_uploads", 0)
        daemon.stop()
        rewrites = [line for line in daemon.log("request") if line["path"] == "/v1/rewrite"]
        self.assertEqual((rewrites[-1]["status"], rewrites[-1]["level"]), (499, "info"))
        self.assertLess(rewrites[-1]["bytes_out"], 1000)
