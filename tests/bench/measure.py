"""Stopwatches and gauges for the benchmarks."""

import contextlib
import functools
import os
import re
import signal
import socket
import subprocess
import tempfile
import textwrap
import threading
import time
from pathlib import Path

from tests.support.daemon import ROOT, wait_until


def curl(url, *words):
    """Seconds for the whole request, by curl's clock."""
    command = ["curl", "-sS", "--fail", "-H", "Expect:", *words, "-o", os.devnull]
    return float(subprocess.check_output([*command, "-w", "%{time_total}", url]))


def post(url, path):
    return curl(url, "-X", "POST", "-T", path)


def post_form(url, **paths):
    return curl(url, *(word for name, path in paths.items() for word in ("-F", f"{name}=@{path}")))


class Failure(Exception):
    """A program failed. The message is its reason, short enough for a table."""


def finish(command, limit=None, cwd=None):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, cwd=cwd)
    if limit and done.returncode == 128 + signal.SIGXCPU:
        raise Failure(f"stopped after {limit} s of processor time")
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        # Of a chain of exceptions, the first is the cause.
        errors = [match[1] for line in lines if (match := re.match(r"(?:\w+\.)*(\w*(?:Error|Exception): .*)", line))]
        raise Failure(textwrap.shorten((errors[0] if errors else lines[-1]).replace("|", "/"), 160))
    return done.stdout


def output(*command, cwd=None):
    return finish(command, cwd=cwd)


@functools.cache
def python(environment):
    """The interpreter of a row of tests/environments, which is installed if need be."""
    return Path(output(ROOT / "tests/environment", environment).strip(), "bin/python")


def run(*command, limit=None, cwd=None):
    """Seconds on the clock, seconds of processor time, and peak megabytes of a command.

    `limit` is in seconds of processor time, which other work on the machine does not use up.
    """
    with tempfile.NamedTemporaryFile("r") as usage:
        limits = ("prlimit", "--core=0", f"--cpu={limit}:{limit + 10}") if limit else ()
        gauges = "/usr/bin/time", "-f", "%U %S %M", "-o", usage.name, *limits
        start = time.perf_counter()
        finish([*gauges, *command], limit, cwd)
        seconds = time.perf_counter() - start
        user, system, kibibytes = map(float, usage.read().split())
    return seconds, user + system, kibibytes * 1024 / 1e6


def megabytes(pid, gauge):
    return int(re.search(gauge + r":\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


@contextlib.contextmanager
def sampling(read, interval):
    """Gives a list that grows by read() at each interval, while the block runs."""
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(interval):
            samples.append(read())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


@contextlib.contextmanager
def server(*command):
    """Runs a command with a free port as its last word; gives its URL and process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([*command, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(is_listening, command[-1])
            yield f"http://127.0.0.1:{port}", process
        finally:
            process.kill()
