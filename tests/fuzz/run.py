"""Runs the fuzz targets, after the inputs that once broke the library. `tests/part fuzz` builds and calls it.

By default each target runs a fixed number of inputs from a fixed seed. With --seconds it runs that long
from a random seed, and keeps what it learned in build/fuzz/TARGET for the next time.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.fuzz import seeds
from tests.support.daemon import QUANTD, ROOT

FUZZER = Path(QUANTD).parent / "tests/fuzz/fuzzer"
FINDS = Path(__file__).with_name("finds")
OUTPUT = ROOT / "build/fuzz"

# name: its seeds, its mutator, and the inputs of a short run
TARGETS = {
    "wire": (seeds.wire_seeds, "fields", 1000),
    "text": (seeds.text_seeds, "bytes", 1500),
    "checkpoint": (seeds.checkpoint_seeds, "table", 1000),
    "archive": (seeds.archive_seeds, "bytes", 500),
    "options": (seeds.options_seeds, "libfuzzer", 2000),
    "ranges": (seeds.ranges_seeds, "bytes", 1000),
    "rewrite": (seeds.rewrite_seeds, "graph", 1000),
    "samples": (seeds.samples_seeds, "bytes", 500),
    "pictures": (seeds.pictures_seeds, "picture", 2000),
    "onnx": (seeds.onnx_seeds, "fields", 2000),
    "float_tflite": (seeds.float_tflite_seeds, "libfuzzer", 2000),
    "tflite": (seeds.tflite_seeds, "graph", 1000),
}


def call_fuzzer(name, *arguments):
    limits = ["-timeout=120", "-rss_limit_mb=2560", "-max_len=200000", "-len_control=0", "-print_final_stats=1"]
    command = [FUZZER, *limits, f"-artifact_prefix={OUTPUT}/{name}-", *arguments]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
    if result.returncode:
        lines = [line for line in result.stderr.splitlines() if not re.match(r"#\d+\t|INFO|stat::", line)]
        print("\n".join(lines[-80:]), f"\nFAIL {name}", flush=True)
    else:
        totals = re.findall(r"^#(\d+)\s+DONE\s+cov: (\d+)", result.stderr, re.MULTILINE)
        print(f"ok   {name}", *(f"{inputs} inputs, {edges} edges" for inputs, edges in totals), flush=True)
    return result.returncode == 0


def fuzz(name, seconds, folder):
    make_seeds, mutator, runs = TARGETS[name]
    paths = []
    for number, (line, payload) in enumerate(make_seeds()):
        paths.append(folder / f"{name}-{number}")
        paths[-1].write_bytes(line.encode() + b"\n" + payload)
    flags = [f"--mutator={mutator}", f"-dict={folder}/words", "-seed_inputs=" + ",".join(map(str, paths))]
    if seconds:
        (OUTPUT / name).mkdir(exist_ok=True)
        flags += [f"-max_total_time={seconds}", "-entropic_scale_per_exec_time=1"]
        return call_fuzzer(name, *flags, OUTPUT / name)
    # Comparisons see addresses, which differ from run to run.
    return call_fuzzer(name, *flags, f"-runs={runs}", "-seed=1", "-use_cmp=0")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=" ".join(TARGETS))
    parser.add_argument("--seconds", type=int, help="for each target")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}")

    OUTPUT.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("ASAN_OPTIONS", "quarantine_size_mb=32:malloc_context_size=8")
    results = [call_fuzzer(find.name, find) for find in sorted(FINDS.iterdir())]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "words").write_bytes(b"".join(b'"%s"\n' % word for word in seeds.dictionary()))
        results += [fuzz(name, arguments.seconds, Path(folder)) for name in arguments.targets or TARGETS]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
