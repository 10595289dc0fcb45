"""quantd with no option beside five other quantizers, whole process against whole process.

BENCH_MODELS, BENCH_PEERS   names, with spaces between them; by default, all
BENCH_LIMIT                 the seconds of processor time after which a peer is stopped; by default, 240

`peers` runs each release of a peer once on each model, and keeps the result beside the model until you delete it.
`race` goes by those results, and times quantd and the fastest peers anew, which is quick enough for a quiet spell.
"""

import json
import os
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.bench import measure
from tests.bench.measure import Failure
from tests.bench.peers.models import PRETRAINED, Model, judge, peer_command, published, read
from tests.bench.tables import row, table
from tests.support.daemon import QUANTD

LIMIT = int(os.environ.get("BENCH_LIMIT") or 240)
NOTE = """
quantd reads each model as it is. The peers get copies that are made once, outside their time: ONNX after ONNX Runtime's
preprocessing, and a SavedModel or float .tflite from onnx2tf, or for TensorFlow's models from the stock converter.
The dB are those of the worst output on new samples, in LiteRT or ONNX Runtime."""


@dataclass
class Peer:
    environment: str
    module: str
    takes: str
    gives: str


PEERS = {
    "onnxruntime": Peer("onnxruntime", "onnxruntime.quantization", ".onnx", ".onnx"),
    "nncf": Peer("nncf", "nncf.onnx.quantization.quantize_model", ".onnx", ".onnx"),
    "litert": Peer("litert-quantizer", "ai_edge_quantizer.quantizer", ".tflite", ".tflite"),
    "stock": Peer("newest", "tensorflow", ".saved", ".tflite"),
    "onnx2tf": Peer("onnx2tf", "onnx2tf.tflite_builder", ".onnx", ".tflite"),
}


@dataclass
class Result:
    seconds: float
    processor_seconds: float
    megabytes: float
    decibels: float
    r2: float
    in_float: list[str]


def chosen(variable: str, known: Iterable[str]) -> list[str]:
    names = os.environ.get(variable, "").split() or list(known)
    if not set(names) <= set(known):
        sys.exit(f"{variable} takes these names: {' '.join(known)}")
    return names


def installed(names: list[str]) -> dict[str, str]:
    """The versions, by name."""
    table("Peer", "Version")
    found = {}
    for name in names:
        try:
            found[name] = measure.output(*peer_command(PEERS[name].environment, "version", PEERS[name].module)).strip()
            row(name, found[name])
        except Failure as failure:
            row(name, f"does not install: {failure}")
    return found


def peer_inputs(name: str, model: Model, scratch: Path) -> tuple[Path, Path]:
    if name == "onnx2tf" and model.path.suffix == ".onnx":
        return model.copy_to(scratch), model.samples_for_lite("")
    path = model.in_format(PEERS[name].takes)
    return path, model.samples if path.suffix == ".onnx" else model.samples_for_lite(".npz")


def run(name: str, model: Model, scratch: Path) -> tuple[tuple[float, float, float], Path]:
    """What measure.run gives, and the file."""
    if name not in PEERS:
        files = "--samples", model.samples, "-o", scratch / "out.tflite", "--report", model.report
        return measure.run(QUANTD, "rewrite", model.path, *files), scratch / "out.tflite"
    out = scratch / f"out{PEERS[name].gives}"
    command = peer_command(PEERS[name].environment, name, *peer_inputs(name, model, scratch), out)
    return measure.run(*command, limit=LIMIT, cwd=scratch), out


def judged(name: str, model: Model) -> Result | str:
    """The result, or why there is none."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            timing, out = run(name, model, Path(scratch))
        except Failure as failure:
            return str(failure)
        try:
            return Result(*timing, **model.score(out))
        except Failure as failure:
            return f"its file does not run: {failure}"


def kept(name: str, version: str, model: Model) -> Result | str:
    path = model.folder / f"{name}-{version}.json"
    if not path.exists():
        path.write_text(json.dumps(judged(name, model), default=asdict))
    found = read(path)
    return found if isinstance(found, str) else Result(**found)


def side_by_side(model: Model, versions: dict[str, str]) -> dict[str, Result]:
    results = {}
    for name in "quantd", *versions:
        found = kept(name, versions[name], model) if name in PEERS else judged(name, model)
        if isinstance(found, str):
            row(model.name, name, "", "", "", "", found)
            continue
        floats = ", ".join(f"{count} {op}" for op, count in Counter(found.in_float).most_common(3))
        costs = f"{found.seconds:.2f} s", f"{found.processor_seconds:.2f} s", f"{found.megabytes:.0f} MB"
        verdict = f"no: {len(found.in_float)} ops ({floats})" if floats else "yes"
        row(model.name, name, *costs, f"{found.decibels:.1f}", verdict)
        results[name] = found
    return results


def leads(ours: Result, peers: dict[str, Result]) -> list[tuple[float, str] | None]:
    """For each column of the summary, quantd's lead over the best peer, and that peer."""
    fastest = min(peers, key=lambda name: peers[name].seconds)
    gains = [(ours.decibels - each.decibels, name) for name, each in peers.items()]
    return [
        (peers[fastest].seconds / ours.seconds, fastest),
        (ours.megabytes / peers[fastest].megabytes, fastest),
        min((gain for gain in gains if not peers[gain[1]].in_float), default=None),
        min(gains),
    ]


def summarize(results: dict[str, dict[str, Result]]) -> None:
    forms = "{:.1f}×", "{:.2f}", "{:+.1f}", "{:+.1f}"
    means = statistics.geometric_mean, statistics.geometric_mean, statistics.mean, statistics.mean
    rows = {
        model: leads(found["quantd"], {name: each for name, each in found.items() if name in PEERS})
        for model, found in results.items()
        if "quantd" in found and len(found) > 1
    }
    heads = "dB over the best all-integer peer", "dB over the best peer"
    table("quantd", "Speed against the fastest peer", "Share of its memory", *heads)
    for model, cells in rows.items():
        row(model, *(f"{form.format(cell[0])} ({cell[1]})" if cell else "" for form, cell in zip(forms, cells)))
    columns = [[cell[0] for cell in column if cell] for column in zip(*rows.values())]
    cells = (form.format(mean(column)) if column else "" for form, mean, column in zip(forms, means, columns))
    row("Mean, geometric for ratios", *cells)


def transposes(model: Model, folder: Path) -> str:
    out = folder / "out.tflite"
    measure.run(QUANTD, "rewrite", model.path, "--samples", model.new, "-o", out, "--channels-last", "--tune", "false")
    return judge("transposes", out).strip()


def check_reports(results: dict[str, dict[str, Result]], folder: Path) -> None:
    table("quantd", "Reported R²", "R² on new samples", "Layers in integers", "Transposes with `channels_last`")
    for name in (name for name in PRETRAINED if "quantd" in results.get(name, {})):
        report = read(Model(name).report)
        reported = min(each["r2"] for each in report["accuracy"]["outputs"])
        layers = "{layers_quantized} of {layers}".format(**report["summary"])
        left = transposes(Model(name), folder) if name.startswith("resnet") else ""
        row(name, f"{reported:.3f}", f"{results[name]['quantd'].r2:.3f}", layers, left)


def chosen_peers() -> dict[str, str]:
    return installed([name for name in chosen("BENCH_PEERS", ["quantd", *PEERS]) if name in PEERS])


def peers(folder: Path) -> None:
    models, versions = chosen("BENCH_MODELS", [*PRETRAINED, *published()]), chosen_peers()
    print(NOTE)
    table("100 samples", "Quantizer", "Time", "Processor time", "Peak memory", "dB", "All integers")
    results = {}
    for name in models:
        try:
            results[name] = side_by_side(Model(name), versions)
        except Failure as failure:
            row(name, "", "", "", "", "", f"the model cannot be had: {failure}")
    summarize(results)
    check_reports(results, folder)


def contenders(model: Model, versions: dict[str, str]) -> list[str]:
    """The two peers that took the least processor time for a file that runs."""
    results = {name: kept(name, version, model) for name, version in versions.items()}
    costs = sorted((each.processor_seconds, name) for name, each in results.items() if isinstance(each, Result))
    return [name for _, name in costs[:2]]


def timed(name: str, model: Model) -> tuple[float, float, float]:
    """The best of three runs."""
    with tempfile.TemporaryDirectory() as scratch:
        return min(run(name, model, Path(tempfile.mkdtemp(dir=scratch)))[0] for _ in range(3))


def race(_: Path) -> None:
    models, versions = chosen("BENCH_MODELS", PRETRAINED), chosen_peers()
    table("100 samples", "quantd", "Peer", "Its time and memory", "quantd's speed", "quantd's share of the memory")
    for model in map(Model, models):
        seconds, _, memory = timed("quantd", model)
        for name in contenders(model, versions):
            theirs, _, their_memory = timed(name, model)
            cells = f"{seconds:.2f} s, {memory:.0f} MB", name, f"{theirs:.2f} s, {their_memory:.0f} MB"
            row(model.name, *cells, f"**{theirs / seconds:.1f}×**", f"{memory / their_memory:.2f}")
