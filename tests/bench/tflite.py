"""mode=tflite beside the stock converter, whole process against whole process."""

import os
import subprocess
import time
from pathlib import Path

from tests.bench import measure
from tests.bench.tables import row, table
from tests.support.daemon import QUANTD

TESTS = Path(__file__).parent.parent
PUBLISHED = TESTS.parent.parent / "shared/conformance/published"
NETWORKS = "MobileNetV2", "ResNet50"


def python():
    return subprocess.check_output([TESTS / "environment", "tf2"], text=True).strip() + "/bin/python"


def peer(*arguments):
    return python(), TESTS / "bench/peer_tflite.py", *arguments


def ours(model, samples, out, *flags):
    return QUANTD, "rewrite", model, "--mode", "tflite", "--samples", samples, "-o", out, *flags


def best(command, repeats=3):
    return min(measure.run(*command) for _ in range(repeats))


def compare(label, theirs, command, repeats=3):
    seconds, _, memory = best(command, repeats)
    ratio = f"**{theirs[0] / seconds:.1f}×**"
    row(label, f"{theirs[0]:.1f} s, {theirs[2]:.0f} MB", f"{seconds:.2f} s, {memory:.0f} MB", ratio)


def conversions(folder):
    table("100 samples", "Stock converter", "quantd", "Ratio")
    for name in NETWORKS:
        model, samples = folder / name, folder / "images100.npy"
        theirs = measure.run(*peer("convert", model, samples, folder / f"{name}.stock"))
        compare(f"{name}, `tune=false`", theirs, ours(model, samples, folder / f"{name}.ours", "--tune", "false"))
        # With random weights an output may hardly vary. The floor then raises tensors, which the peer never does.
        compare(f"{name}, tuned", theirs, ours(model, samples, folder / f"{name}.ours", "--min-r2", "off"), 1)
    model, samples, out = PUBLISHED / "kws_ds_cnn_s.pb", folder / "features.npy", folder / "kws"
    if model.exists():
        theirs = measure.run(*peer("convert", model, samples, out, "Mfcc", "labels_softmax"))
        compare("A keyword spotter, tuned", theirs, ours(model, samples, out, "--inputs", "Mfcc@1x49x10"))


def anonymous_peak(command):
    """Seconds, and the most megabytes that no file backs."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                peak = max(peak, measure.megabytes(process.pid, "RssAnon"))
            except TypeError:  # It has just ended.
                break
            time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, peak


def one_pass(folder, name):
    """Milliseconds for each further sample, which is one float pass with its calibration."""
    samples = folder / "images100.npy"
    command = "taskset", "-c", "0", *ours(folder / name, samples, folder / "out", "--tune", "false")
    few = folder / "few.npy"
    subprocess.run([python(), "-c", f"import numpy as n; n.save('{few}', n.load('{samples}')[:20])"], check=True)
    fewer = [few if word == samples else word for word in command]
    return (best(command, 2)[0] - best(fewer, 2)[0]) / 80 * 1000


def files_and_passes(folder):
    table("One run, one thread", "XNNPACK, float", "quantd, float", "The stock converter's file", "quantd's file")
    for name in NETWORKS:
        paths = [folder / f"{name}.{kind}" for kind in ("float", "stock", "ours")]
        measure.run(*peer("float", folder / name, paths[0]))
        times = [
            float(word) for word in subprocess.check_output(peer("time", *paths), stderr=subprocess.DEVNULL).split()
        ]
        files = (f"{ms:.1f} ms, {path.stat().st_size:,} bytes" for ms, path in zip(times[1:], paths[1:], strict=True))
        ours_ms = one_pass(folder, name)
        row(name, f"{times[0]:.1f} ms", f"{ours_ms:.1f} ms: {ours_ms / times[0]:.2f} times", *files)


def growth(folder):
    def command(count):
        return ours(folder / NETWORKS[0], folder / f"images{count}.npy", folder / "out", "--tune", "false")

    table(f"{NETWORKS[0]}, `tune=false`", "Time", "Anonymous memory")
    runs = ("100 samples, one core", ("taskset", "-c", "0", *command(100))), ("100 samples", command(100))
    for label, words in *runs, ("1,000 samples", command(1000)):
        seconds, memory = min(anonymous_peak(words) for _ in range(2))
        row(label, f"{seconds:.2f} s", f"{memory:.0f} MB")


def tflite(folder):
    measure.run(*peer("make", folder))
    conversions(folder)
    files_and_passes(folder)
    growth(folder)


def accuracy(_):
    print(flush=True)
    command = python(), "-W", "ignore", TESTS / "bench/accuracy.py", PUBLISHED
    environment = {**os.environ, "PYTHONPATH": f"{TESTS / 'tflite/conformance'}:{TESTS.parent}"}
    subprocess.run(command, env=environment, stderr=subprocess.DEVNULL, check=True)
