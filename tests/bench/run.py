"""Measures quantd ($QUANTD) and its peers side by side, and prints tables in Markdown.

python -m tests.bench.run [peers|race|targets|features|accuracy|networks|scaling|constants|weights|clients|kernels]...
"""

import gzip
import http.client
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.bench import graphs, measure
from tests.bench.peers.compare import peers, race
from tests.bench.peers.models import CONFORMANCE
from tests.bench.tables import row, table
from tests.bench.targets import targets
from tests.support.daemon import QUANTD, Daemon

TESTS = Path(__file__).parent.parent
CORPUS = TESTS / "conformance/corpus"
NETWORKS = [("slim_resnet_v2_152", "training")] + [
    (name, mode)
    for name in ("slim_inception_v3", "slim_resnet_v1_50", "keras_mobilenet_v2")
    for mode in ("training", "eval")
]
SIZES = 100_000, 1_000_000
SHAPES = graphs.chain, graphs.fan_out, graphs.concat, graphs.saver, graphs.collisions
MODES = "training", "eval", "convert"


def old_python():
    return measure.python("tf1")


def unpack(folder, name, mode):
    path = folder / "model.meta"
    path.write_bytes(gzip.decompress((CORPUS / f"{name}.{mode}.meta.gz").read_bytes()))
    return path


def networks(folder):
    table("Network", "Mode", "tf.contrib.quantize", "`rules=full`", "`rules=contrib`")
    for name, mode in NETWORKS:
        path, route = unpack(folder, name, mode), f"/v1/rewrite?mode={mode}"
        with measure.server(old_python(), TESTS / "conformance/contrib.py") as (url, peer):
            theirs = measure.post(url + route, path)
            cells = [f"{theirs:.1f} s, {measure.megabytes(peer.pid, 'VmHWM'):.0f} MB"]
        for rules in "full", "contrib":
            with Daemon() as daemon:
                ours = statistics.median(measure.post(f"{daemon.url}{route}&rules={rules}", path) for _ in range(31))
                memory = measure.megabytes(daemon.process.pid, "VmHWM")
            cells.append(f"{ours * 1000:.1f} ms, {memory:.0f} MB: **{theirs / ours:.0f}×**")
        row(name, mode, *cells)


def rewrite_file(folder, path, mode, repeats):
    command = [QUANTD, "rewrite", path, "-o", os.devnull, "--max-memory", "16GiB", "--mode"]
    if mode == "convert":
        report = json.loads(subprocess.check_output([QUANTD, "inspect", path, "--json", "--mode", "observe"]))
        ranges = {each["tensor"]: [-1, 1] for each in report["quantizers"] if each["role"] != "weights"}
        (folder / "ranges.json").write_text(json.dumps(ranges))
        command[2:2] = ["--ranges", folder / "ranges.json"]
    return min(measure.run(*command, mode)[1:] for _ in range(repeats))


def scaling(folder):
    """For each mode, the graph whose processor time grows most."""
    rows = {mode: [] for mode in MODES}
    paths = [folder / f"{size}.pb" for size in SIZES]
    for build in SHAPES:
        for path, size in zip(paths, SIZES, strict=True):
            path.write_bytes(build(size))
        for mode in MODES[: 2 if build is graphs.saver else None]:  # Its variables have no values to freeze.
            small, large = (rewrite_file(folder, path, mode, 2) for path in paths)
            rows[mode].append((large[0] / small[0], build.__name__, small, large))
    table("Mode", "Graph", *(f"{size:,} nodes" for size in SIZES), "Time grows")
    for mode, found in rows.items():
        growth, name, *runs = max(found)
        row(f"`{mode}`", name, *(f"{seconds:.2f} s, {memory:.0f} MB" for seconds, memory in runs), f"{growth:.1f}×")


def constants(folder):
    path = folder / "heavy.pb"
    path.write_bytes(graphs.heavy(500))
    with measure.server(sys.executable, TESTS / "bench/echo.py") as (url, _):
        bare = min(measure.post(url + "/echo", path) for _ in range(5))
    with (
        Daemon() as daemon,
        measure.sampling(lambda: measure.megabytes(daemon.process.pid, "RssAnon"), 0.005) as memory,
    ):
        ours = min(measure.post(daemon.url + "/v1/rewrite?mode=eval", path) for _ in range(5))
    table("500 MB of constants", "Bare upload and download", "`eval`", "Ratio", "Anonymous memory")
    row("by curl", f"{bare:.2f} s", f"{ours:.2f} s", f"{ours / bare:.2f}", f"{max(memory):.0f} MB")


def weights(folder):
    path, out = folder / "heavy.pb", folder / "small.pb"
    path.write_bytes(graphs.heavy(256))
    command = [old_python(), TESTS / "bench/peer_weights.py", path, out]
    theirs = min(float(subprocess.check_output(command, stderr=subprocess.DEVNULL)) for _ in range(3))
    ours = min(measure.run(QUANTD, "rewrite", path, "-o", out, "--mode", "weights")[0] for _ in range(5))
    table("256 MB of weights", "`quantize_weights`", "`mode=weights`", "Ratio")
    row("file to file", f"{theirs:.2f} s", f"{ours:.3f} s", f"**{theirs / ours:.1f}×**")


def clients(folder):
    path, script = folder / "small.pb", folder / "post.lua"
    script.write_text(f"wrk.method = 'POST'\nwrk.body = io.open('{path}', 'rb'):read('*a')\n")
    sample = (TESTS.parent / "deploy/sample.meta").read_bytes()
    table("64 clients send", "Route", "1 worker", "2 workers", "Ratio", "`/healthz` p99")
    for label, data in ("171 nodes", sample), ("1,000 nodes", graphs.chain(1000)):
        path.write_bytes(data)
        for route in "/v1/rewrite", "/v1/inspect":
            (one, _), (two, latency) = (load(script, route, workers) for workers in (1, 2))
            row(label, f"`{route}`", f"{one:.0f}/s", f"{two:.0f}/s", f"{two / one:.2f}", f"{latency * 1000:.1f} ms")


def load(script, route, workers):
    with Daemon("--workers", workers) as daemon:
        connection = http.client.HTTPConnection("127.0.0.1", daemon.port)

        def probe():
            start = time.perf_counter()
            connection.request("GET", "/healthz")
            connection.getresponse().read()
            return time.perf_counter() - start

        with measure.sampling(probe, 0.01) as latencies:
            text = subprocess.check_output(["wrk", "-t1", "-c64", "-d5s", "-s", script, daemon.url + route], text=True)
        connection.close()
    if "Non-2xx" in text:
        raise RuntimeError(text)
    return float(re.search(r"Requests/sec:\s*(\S+)", text)[1]), statistics.quantiles(latencies, n=100)[98]


def features(folder):
    print(flush=True)
    environment = {**os.environ, "PYTHONPATH": str(TESTS.parent / "api/python")}
    subprocess.run([measure.python("onnx"), "-m", "tests.bench.features", folder], env=environment, check=True)


def accuracy(_):
    print(flush=True)
    command = measure.python("tf2"), "-W", "ignore", TESTS / "bench/accuracy.py", CONFORMANCE / "published"
    environment = {**os.environ, "PYTHONPATH": f"{TESTS / 'tflite/conformance'}:{TESTS.parent}"}
    subprocess.run(command, env=environment, stderr=subprocess.DEVNULL, check=True)


def kernels(_):
    print(flush=True)
    subprocess.run([Path(QUANTD).parent / "tests/bench/kernels"], check=True)


if __name__ == "__main__":
    every_part = peers, race, targets, features, accuracy, networks, scaling, constants, weights, clients, kernels
    parts = {part.__name__: part for part in every_part}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{os.cpu_count()} cores of {processor[1] if processor else 'an unknown processor'}")
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
