"""Stopwatches and gauges for the benchmarks."""

import contextlib
import os
import re
import socket
import subprocess
import threading
import time
from pathlib import Path

from tests.support.daemon import wait_until


def post(url, path):
    """Seconds for the whole request, by curl's clock."""
    command = ["curl", "-sS", "--fail", "-H", "Expect:", "-X", "POST", "-T", path, "-o", os.devnull]
    return float(subprocess.check_output([*command, "-w", "%{time_total}", url]))


def run(*command):
    """Seconds on the clock, seconds of processor time, and peak megabytes of a command."""
    start = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%U %S %M", *command], capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(done.stderr)
    user, system, kibibytes = map(float, done.stderr.split()[-3:])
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
