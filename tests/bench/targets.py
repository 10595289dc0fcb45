"""Single costs of mode=tflite on pretrained models: a float pass, the search, and the samples' form and number."""

import os
import subprocess
import time
from pathlib import Path

from tests.bench import measure
from tests.bench.peers.models import Model, peer_command, read
from tests.bench.tables import row, table
from tests.support.daemon import QUANTD

UNTUNED = "--tune", "false"
# Each is an expression in NumPy of the samples `x`, or of `levels`, which are those as whole numbers of 0 to 255.
FORMS = {
    "float32": "levels",
    "uint8": "levels.astype('uint8')",
    "float32, Fortran order": "numpy.asfortranarray(levels)",
    "float32, 1,000 samples": "numpy.concatenate([levels] * 10)",
}


def rewrite(model: Model, samples: Path, *flags: object) -> tuple[object, ...]:
    return QUANTD, "rewrite", model.path, "--samples", samples, "-o", os.devnull, *flags


def derive(model: Model, expression: str, path: Path) -> Path:
    script = f"""import numpy, sys
(x,) = numpy.load(sys.argv[1]).values()
levels = numpy.round((x - x.min()) / numpy.ptp(x) * 255)
numpy.save(sys.argv[2], {expression})"""
    measure.output(measure.python("onnx"), "-c", script, model.samples, path)
    return path


def float_passes(folder: Path) -> None:
    """quantd's pass is the time that each further sample adds, so it includes taking each tensor's extremes."""
    table("One float pass, one thread", "ONNX Runtime", "quantd", "Ratio")
    one_core = "taskset", "-c", min(os.sched_getaffinity(0))
    for model in map(Model, ("mobilenetv2", "resnet50")):
        theirs = float(measure.output(*peer_command("onnxruntime", "float_pass", model.path, model.new)))
        few, many = (derive(model, f"x[:{count}]", folder / f"{count}.npy") for count in (4, 100))
        flags = *UNTUNED, "--workers", 1, "--validation", few
        short, long = (
            min(measure.run(*one_core, *rewrite(model, samples, *flags))[0] for _ in range(2))
            for samples in (few, many)
        )
        ours = (long - short) / 96 * 1000
        row(model.name, f"{theirs:.1f} ms", f"{ours:.1f} ms", f"{ours / theirs:.2f}")


def searches(model: Model, folder: Path) -> None:
    def run(*flags: object) -> tuple[float, float, dict]:
        seconds, _, memory = measure.run(*rewrite(model, model.samples, "--report", folder / "report", *flags))
        return seconds, memory, read(folder / "report")["accuracy"]["outputs"][0]

    def show(label: str, seconds: float, memory: float, output: dict) -> None:
        row(label, f"{seconds:.2f} s", f"{memory:.0f} MB", output["snr_db"], output["r2"], f"{seconds / plain[0]:.1f}")

    table(f"The search, on {model.name}", "Time", "Peak memory", "Reported dB", "Reported R²", "Times a plain run")
    plain = run("--min-r2", "off")
    show("`min_r2=off`", *plain)
    # Both aims lie above the plain file, so that each search has work to do.
    for option, aim in ("min_r2", f"{(1 + plain[2]['r2']) / 2:.4f}"), ("min_snr", round(plain[2]["snr_db"] + 6)):
        try:
            show(f"`{option}={aim}`", *run("--" + option.replace("_", "-"), aim))
        except measure.Failure as failure:
            row(f"`{option}={aim}`", failure, "", "", "", "")


def anonymous_peak(command: tuple[object, ...]) -> tuple[float, float]:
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


def sample_forms(model: Model, folder: Path) -> None:
    table(f"Samples for {model.name}, `tune=false`", "Time", "Anonymous memory", "Times float32")
    times = []
    for label, expression in FORMS.items():
        command = rewrite(model, derive(model, expression, folder / "x.npy"), *UNTUNED)
        seconds, memory = min(anonymous_peak(command) for _ in range(2))
        times.append(seconds)
        row(label, f"{seconds:.2f} s", f"{memory:.0f} MB", f"{seconds / times[0]:.2f}")


def targets(folder: Path) -> None:
    float_passes(folder)
    searches(Model("mobilenetv2"), folder)
    sample_forms(Model("mobilenetv2"), folder)
