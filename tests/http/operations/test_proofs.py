"""The daemon under faults and load. `make proofs` runs these at their full size."""

import contextlib
import http.client
import itertools
import os
import random
import resource
import socket
import struct
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.http import models
from tests.http.models import SMALL, rewritten
from tests.http.served import SANITIZED, Case, RawClient
from tests.support.daemon import Daemon, form, wait_until

LONG = os.environ.get("QUANTD_PROOFS") == "long"
SEED = int(os.environ.get("QUANTD_SEED", "1"))
KILLS, REQUESTS, HANGUPS = (200, 100000, 5000) if LONG else (6, 1000, 100)
CONNECTIONS = 1000
TFLITE_FORM = form(model=models.FROZEN, samples=models.SAMPLES)


def count_descriptors(daemon):
    """Once every other client's connection has ended."""
    daemon.wait_for_metric("quantd_http_uploads", 0)
    daemon.wait_for_metric("quantd_http_connections", 1)
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


class Kills(Case):
    def test_no_accepted_job_is_lost_or_wrong(self):
        chance = random.Random(SEED)
        graphs = [models.SAMPLE, *(models.chain(layers) for layers in (1, 20, 150))]
        inputs = [*(("", model, {}) for model in graphs), ("?mode=tflite", *TFLITE_FORM)]
        expected = [*map(rewritten, graphs), models.tflite()]
        # Chance alone may kill the daemon under one job several times.
        daemon = self.enter(Daemon("--workers", "2", "--max-attempts", KILLS + 1))
        keys = itertools.count()
        accepted, unanswered = {}, []

        def submit(key):
            query, body, headers = inputs[key % len(inputs)]
            reply = daemon.request("POST", f"/v1/jobs{query}", body, {**headers, "Idempotency-Key": str(key)})
            self.assertEqual(reply.status, 202, reply.body)
            accepted[key] = reply.headers["Location"]
            has_accepted.set()

        def submit_until_killed():
            for key in keys:
                try:
                    submit(key)
                except (OSError, http.client.HTTPException):
                    return unanswered.append(key)

        has_accepted = threading.Event()
        with ThreadPoolExecutor(3) as pool:
            for _ in range(KILLS):
                has_accepted.clear()
                clients = [pool.submit(submit_until_killed) for _ in range(3)]
                has_accepted.wait(60)
                time.sleep(chance.uniform(0, 0.08))
                daemon.kill()
                for client in clients:
                    client.result()
                daemon.start()

        # A client that got no answer asks again, and that must not make a second job.
        for key in unanswered:
            submit(key)
        resumed = 0
        for key, path in accepted.items():
            job = daemon.request("GET", f"{path}?wait=100").json()
            self.assertEqual(job.get("state"), "succeeded", job)
            self.assertEqual(daemon.request("GET", f"{path}/model").body, expected[key % len(inputs)])
            self.assertEqual(daemon.request("GET", f"{path}/report").json()["summary"], job["summary"])
            resumed += job["attempts"] > 1
        listed, after = [], ""
        while after is not None:
            page = daemon.request("GET", f"/v1/jobs?limit=1000&after={after}").json()
            listed += [f"/v1/jobs/{job['id']}" for job in page["jobs"]]
            after = page["next"]
        self.assertEqual(sorted(listed), sorted(accepted.values()))
        if LONG:
            self.assertGreater(resumed, 0)
            wait_until(lambda: len(os.listdir(daemon.data_dir / "files")) == 2 * len(accepted), "the sweep")
        print(f"{KILLS} kills, {len(accepted)} jobs, {resumed} of them cut short ... ", end="")

    def test_a_job_is_synced_before_it_is_accepted(self):
        """What survives a power loss is what was synced, which only the system calls show."""
        tried = subprocess.run("strace -o /dev/null true", shell=True, capture_output=True, check=False)
        if tried.returncode != 0:
            self.skipTest(f"strace does not work here: {tried.stderr}")
        trace = Path(self.enter(tempfile.TemporaryDirectory())) / "trace"
        calls = "trace=fsync,fdatasync,/^rename,/^send"
        daemon = self.serve(prefix=["strace", "-Dfy", "-o", trace, "-e", calls], env={"LSAN_OPTIONS": "detect_leaks=0"})
        daemon.submit(SMALL)
        wait_until(lambda: "HTTP/1.1 202" in trace.read_text(), "the trace")
        before = trace.read_text().partition("HTTP/1.1 202")[0]
        steps = [r"fsync\(.*\.input\..*tmp>", r"rename.*\.input\"", r"fsync\(.*/files>", r"sync\(.*jobs\.db-wal>"]
        self.assertRegex(before, r"(?:.*\n)+?.*".join(steps))


class Load(Case):
    def test_a_thousand_connections_at_once(self):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        daemon = self.serve("--client-timeout", "10m")
        before = count_descriptors(daemon)
        clients = [self.connect(daemon).begin("POST", "/v1/rewrite", len(SMALL)) for _ in range(CONNECTIONS)]
        daemon.wait_for_metric("quantd_http_uploads", CONNECTIONS)
        self.assertEqual(daemon.get("/readyz").status, 200)
        for client in clients:
            client.sendall(SMALL)
        for client in clients:
            with client:
                self.assertEqual(client.reply().body, rewritten(SMALL))
        wait_until(lambda: count_descriptors(daemon) <= before, "the descriptors to close")

    def test_clients_that_hang_up_at_any_point_leave_nothing_behind(self):
        chance = random.Random(SEED)
        daemon = self.serve("--client-timeout", "10m")
        before = count_descriptors(daemon)
        large = models.padded(models.chain(100), 600000)
        chunked = (
            b"POST /v1/rewrite HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
        )
        sized = b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
        requests = [chunked % (len(large), large)] + [
            sized % (path, len(model), model)
            for path, model in [(b"/v1/rewrite", large), (b"/v1/jobs", SMALL), (b"/v1/inspect?mode=fast", large)]
        ]
        body, headers = TFLITE_FORM
        target = b"/v1/rewrite?mode=tflite"
        typed = b"\r\nContent-Type: %s\r\nHost:" % headers["Content-Type"].encode()
        requests.append((sized % (target, len(body), body)).replace(b"\r\nHost:", typed, 1))
        for _ in range(HANGUPS):
            request = chance.choice(requests)
            with RawClient(daemon) as client, contextlib.suppress(ConnectionError):
                reset = chance.random() < 0.5
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
                sent = chance.choice([chance.randrange(100), chance.randrange(len(request)), len(request)])
                client.sendall(request[:sent])
                if sent == len(request) and chance.random() < 0.5:
                    client.recv(100)
        wait_until(lambda: count_descriptors(daemon) <= before, "the descriptors to close")
        daemon.wait_for_metric("quantd_memory_held_bytes", 0)
        self.assertEqual(daemon.post("/v1/rewrite", SMALL).body, rewritten(SMALL))

    def test_memory_and_descriptors_stay_flat(self):
        daemon = self.serve("--workers", "2", "--log-level", "error")
        expected = rewritten(models.SAMPLE)

        def send_ten(_):
            with contextlib.closing(daemon.connect()) as connection:

                def ask(status, *request):
                    connection.request(*request)
                    response = connection.getresponse()
                    self.assertEqual(response.status, status, request[:2])
                    return response.headers, response.read()

                self.assertEqual(ask(200, "POST", "/v1/rewrite", models.SAMPLE)[1], expected)
                ask(200, "POST", "/v1/inspect", SMALL)
                ask(422, "POST", "/v1/rewrite", models.TRAINS)
                job = ask(202, "POST", "/v1/jobs?mode=tflite", *TFLITE_FORM)[0]["Location"]
                ask(200, "GET", f"{job}?wait=100")
                self.assertEqual(ask(200, "GET", f"{job}/model")[1], models.tflite())
                ask(200, "GET", "/v1/jobs")
                ask(204, "DELETE", job)
                ask(200, "GET", "/metrics")
                ask(400, "POST", "/v1/rewrite?mode=fast", SMALL)

        def measure_after(requests):
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(send_ten, range(requests // 10)))
            return daemon.metrics()["process_resident_memory_bytes"] / 2**20

        descriptors = count_descriptors(daemon)
        warm = measure_after(REQUESTS // 5)
        after = measure_after(REQUESTS - REQUESTS // 5)
        print(f"{warm:.1f} MiB after {REQUESTS // 5} requests, {after:.1f} after {REQUESTS} ... ", end="")
        wait_until(lambda: count_descriptors(daemon) <= descriptors, "the descriptors to close")
        if not SANITIZED:
            self.assertLess(after - warm, 8)
