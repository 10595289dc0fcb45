"""Judges the .tflite files that a running quantd gives, through its Python client.

Half of a model's samples calibrate, and the other half judge. The suite `baseline`, which runs only by name, writes
the stock converter's figures to stock.json.
"""

import argparse
import collections
import json
import multiprocessing
import os
import runpy
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ.update(
    TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", TF_NUM_INTEROP_THREADS="1", TF_NUM_INTRAOP_THREADS="1"
)
import builders
import subjects
import suites

from tests.support.daemon import serving

HERE, MAKERS, SOURCES = Path(__file__).resolve().parent, {}, {}
CASE_FILES = "cases.py", "firmware.py", "tasks.py", "traps.py", "breadth.py"
DEVICE_SUITES = "micro", "ethos"
# Other people's trained models, which the project does not ship.
PUBLISHED = HERE.parents[3] / "shared/conformance/published"


def attempt(label, suite, peer):
    os.dup2(2, 1)  # The converter prints.
    try:
        return True, suite(MAKERS[label](), peer)
    except Exception as error:
        return False, f"{type(error).__name__}: {' '.join(str(error).split())[:240]}"


def apart(*arguments):
    """In a process of its own, since a wrong file can abort the interpreter."""
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            return pool.submit(attempt, *arguments).result()
    except RuntimeError:
        return False, "the process died"


def gather(arguments):
    for path in arguments.cases or [HERE / name for name in CASE_FILES]:
        runpy.run_path(str(path))
        for name in builders.CASES:
            SOURCES.setdefault(f"keras/{name}", path.name)
    found = {f"keras/{name}": (partial(subjects.built, *case), case[1]) for name, case in builders.CASES.items()}
    indexes = {"noise": "index.json", "real": "real_samples.json"}
    if not arguments.published.is_dir():
        print(f"skipped: there is no {arguments.published}", flush=True)
        indexes = {}
    for group, index in indexes.items():
        for name, about in json.loads((arguments.published / index).read_text()).items():
            found[f"{group}/{name}"] = partial(subjects.published, arguments.published / name, about), about
    MAKERS.update({label: make for label, (make, _) in found.items()})
    patterns = arguments.k or [""]
    return {label: demands for label, (_, demands) in found.items() if any(each in label for each in patterns)}


def runs_by_default(suite, source):
    """`source` is the name of the case's file, or None for a published model."""
    if suite in DEVICE_SUITES:
        return source in ("cases.py", "firmware.py")
    if source == "breadth.py":
        return suite == "tflite"
    return suite != "baseline" and source != "firmware.py"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help='of the daemon, or "start" to start $QUANTD')
    parser.add_argument(
        "suites", nargs="*", help="default: those that suit each case; baseline rewrites the stock converter's figures"
    )
    parser.add_argument("-k", action="append", help="only the cases whose 'group/name' contains one of these")
    parser.add_argument("--cases", type=Path, action="append", help="a file of cases; may be repeated")
    parser.add_argument("--published", type=Path, default=PUBLISHED)
    parser.add_argument("--stock", type=Path, default=HERE / "stock.json")
    return parser.parse_args()


def check(arguments):
    peers = json.loads(arguments.stock.read_text()) if arguments.stock.exists() else {}
    passed, failed, gains = collections.Counter(), collections.Counter(), collections.defaultdict(list)
    on_npu = 0
    for label, demands in gather(arguments).items():
        for suite in suites.suites(demands, label.startswith("keras/")):
            name = suite.__name__
            if name not in arguments.suites and (arguments.suites or not runs_by_default(name, SOURCES.get(label))):
                continue
            holds, figure = apart(label, suite, peers.get(label))
            (passed if holds else failed)[name] += 1
            if not holds:
                print(f"FAIL {name} {label}: {figure}", flush=True)
            if name == "baseline":
                peers[label] = round(figure, 1) if holds else None
                arguments.stock.write_text(json.dumps(peers, indent=0, sort_keys=True) + "\n")
            elif name == "ethos":
                on_npu += holds and figure
            elif holds and name in ("tflite", "tuned") and peers.get(label):
                gains[name].append(figure - peers[label])
    over = {name: f" ({sum(each) / len(each):+.1f} dB on stock)" for name, each in gains.items()}
    over["ethos"] = f" ({on_npu} wholly on the NPU)"
    print(
        "  ".join(
            f"{name} {passed[name]}/{passed[name] + failed[name]}{over.get(name, '')}" for name in passed + failed
        )
    )
    print(f"{sum(passed.values())} passed, {sum(failed.values())} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    given = parse_arguments()
    with serving(given.url) as os.environ["QUANTD_URL"]:
        status = check(given)
    sys.exit(status)
