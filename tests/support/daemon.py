"""Starts the daemon under test ($QUANTD) on a free loopback port, and talks to it.

with Daemon("--workers", "1") as daemon:
    reply = daemon.request("POST", "/v1/rewrite?mode=eval", model)
"""

import contextlib
import http.client
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
QUANTD = os.path.abspath(os.environ.get("QUANTD") or ROOT / "build" / "quantd")
PATIENCE = 120  # seconds before a wait counts as a hang


def environment(extra=None):
    """This process's variables, less the user's own settings for quantd."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("QUANTD_")}
    return {**kept, **(extra or {})}


def run_quantd(*words, stdin=b"", env=None, **keywords):
    """Runs a command of quantd to its end; stdout and stderr are bytes."""
    return subprocess.run(
        [QUANTD, *map(str, words)],
        input=stdin,
        env=environment(env),
        capture_output=True,
        timeout=PATIENCE,
        check=False,
        **keywords,
    )


def wait_until(condition, what="the condition"):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return value


def form(**parts):
    """A multipart body and its headers: daemon.request("POST", path, *form(model=..., ranges=...))."""
    boundary = os.urandom(16).hex()
    head = '--{}\r\nContent-Disposition: form-data; name="{}"; filename="file"\r\n\r\n'
    body = b"".join(head.format(boundary, name).encode() + data + b"\r\n" for name, data in parts.items())
    headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
    return body + f"--{boundary}--\r\n".encode(), headers


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Daemon:
    """`flags` follow the defaults, and so override them. `prefix` is a command that runs quantd.

    Leaving the `with` block stops the daemon, and fails unless it exits with 0: that is how a
    sanitizer's finding reaches the test. start() after stop() or kill() keeps the data folder.
    """

    def __init__(self, *flags, env=None, prefix=(), tls=None, with_data_dir=True):
        self.folder = Path(tempfile.mkdtemp(prefix="quantd-test-"))
        self.data_dir = self.folder / "data"
        self.flags = ["--data-dir", str(self.data_dir)] if with_data_dir else []
        self.flags += map(str, flags)
        self.env, self.prefix, self.tls = env, list(prefix), tls
        self.process = self.url = self.port = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            shutil.rmtree(self.folder)
            raise

    def __exit__(self, *_):
        self.close()

    def start(self):
        command = [*self.prefix, QUANTD, "serve", "--listen", "127.0.0.1:0", *self.flags]
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log, env=environment(self.env))
        wait_until(lambda: self.log("listening") or self.process.poll() is not None, "the daemon")
        if not self.log("listening"):
            raise RuntimeError(f"quantd did not start:\n{self.log_text()}")
        self.url = self.log("listening")[0]["url"]
        self.port = urllib.parse.urlsplit(self.url).port
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.kill()
        if status != 0:
            raise RuntimeError(f"quantd ended with {status}:\n{self.log_text()[-8000:]}")

    def kill(self):
        process, self.process = self.process, None
        if process:
            process.kill()
            process.wait()

    def close(self):
        try:
            if self.process:
                self.stop()
        finally:
            shutil.rmtree(self.folder)

    def log_text(self):
        """What the latest start has written so far."""
        return (self.folder / "log").read_text(errors="replace")

    def log(self, event=None):
        whole_lines = self.log_text().split("\n")[:-1]
        lines = [json.loads(line) for line in whole_lines if line.startswith("{")]
        return [line for line in lines if event in (None, line["event"])]

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def request(self, method, path, body=None, headers=None):
        connection = self.connect()
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def metrics(self, headers=None):
        """Each sample's value, by its name and labels as they are written."""
        lines = self.request("GET", "/metrics", headers=headers).body.decode().splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}


@contextlib.contextmanager
def serving(url):
    """Yields `url`, or for "start" the address of a new daemon that ends with the block."""
    if url != "start":
        yield url
        return
    with Daemon() as daemon:
        yield daemon.url
