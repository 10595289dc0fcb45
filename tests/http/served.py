"""A daemon whose every reply is checked against the API's description, and a TestCase for it."""

import contextlib
import http.client
import os
import re
import socket
import sqlite3
import threading
import time
import unittest
from pathlib import Path

from tests.http import contract
from tests.support.daemon import PATIENCE, Daemon, Reply, wait_until

SANITIZED = bool(os.environ.get("QUANTD_SANITIZER"))


def memory(daemon, field="RssAnon"):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) << 10


@contextlib.contextmanager
def watch_memory(daemon):
    """Gives a list, which gathers readings of the daemon's anonymous memory."""
    readings, done = [memory(daemon)], threading.Event()

    def watch():
        while not done.wait(0.002):
            readings.append(memory(daemon))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield readings
    finally:
        done.set()
        watcher.join()


class Served(Daemon):
    def request(self, method, path, body=None, headers=None):
        reply = super().request(method, path, body, headers)
        contract.check(method, path, reply)
        return reply

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def post(self, path, body, headers=None):
        return self.request("POST", path, body, headers)

    def submit(self, model, query="", headers=None):
        """Returns the job's path."""
        reply = self.post(f"/v1/jobs{query}", model, headers)
        assert reply.status == 202, reply
        return reply.headers["Location"]

    def wait(self, job):
        return self.get(f"{job}?wait={PATIENCE - 10}").json()

    def wait_for_state(self, job, state):
        wait_until(lambda: self.get(job).json()["state"] == state, f"a {state} job")

    def wait_for_metric(self, name, value):
        wait_until(lambda: self.metrics().get(name) == value, f"{name} to be {value}")

    def files(self):
        return sorted(os.listdir(self.data_dir / "files"))

    def database(self):
        return contextlib.closing(sqlite3.connect(self.data_dir / "jobs.db", PATIENCE, isolation_level=None))


class HeldJob:
    """A job that runs until release(), because its model is a named pipe. It takes up one worker."""

    def __init__(self, daemon):
        identity = os.urandom(16).hex()
        self.path = f"/v1/jobs/{identity}"
        self.pipe = daemon.data_dir / "files" / f"{identity}.input"
        os.mkfifo(self.pipe)
        with daemon.database() as database:
            database.execute(
                "INSERT INTO jobs (id, kind, request_id, fingerprint, options, created_at)"
                " VALUES (?, 'rewrite', 'held', '', '{}', ?)",
                (identity, int(time.time() * 1000)),
            )
        daemon.request("DELETE", daemon.submit(b"wakes the queue"))
        daemon.wait_for_state(self.path, "running")

    def release(self, model):
        self.pipe.write_bytes(model)

    def close(self):
        """Lets the daemon stop after a test that has failed."""
        with contextlib.suppress(OSError):
            os.close(os.open(self.pipe, os.O_WRONLY | os.O_NONBLOCK))


class RawClient(socket.socket):
    """For what http.client will not do: half a request, or a reply that is read later."""

    def __init__(self, daemon):
        super().__init__()
        self.settimeout(PATIENCE)
        self.connect(("127.0.0.1", daemon.port))

    def begin(self, method, path, length=0, headers=""):
        self.asked = method, path
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n{headers}\r\n"
        self.sendall(head.encode())
        return self

    def reply(self):
        with http.client.HTTPResponse(self) as response:
            response.begin()
            reply = Reply(response.status, response.headers, response.read())
        contract.check(*self.asked, reply)
        return reply


class Case(unittest.TestCase):
    def serve(self, *flags, **keywords):
        return self.enter(Served(*flags, **keywords))

    def enter(self, manager):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        return stack.enter_context(manager)

    def hold_job(self, daemon):
        return self.enter(contextlib.closing(HeldJob(daemon)))

    def connect(self, daemon):
        return self.enter(RawClient(daemon))

    def assert_problem(self, reply, status, code, mention=""):
        self.assertEqual(reply.status, status, reply.body[:500])
        self.assertEqual(reply.json()["code"], code)
        self.assertIn(mention, reply.json()["detail"])


class SharedDaemonCase(Case):
    """The tests of one class use one daemon, started with `flags`."""

    flags = ()

    @classmethod
    def setUpClass(cls):
        stack = contextlib.ExitStack()
        cls.addClassCleanup(stack.close)
        cls.daemon = stack.enter_context(Served(*cls.flags))
