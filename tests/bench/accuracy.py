"""How close to float quantd ($QUANTD) and the stock converter come, on samples that neither saw.

python accuracy.py PUBLISHED    in TensorFlow's Python, with tests/tflite/conformance and the top folder on PYTHONPATH
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import subjects
from runtime import Lite, decibels, stock

from tests.bench import measure
from tests.bench.tables import row, table
from tests.support.daemon import QUANTD

COLUMNS = {
    "`tune=false`": ["--tune", "false"],
    "Tuned": [],
    "4-bit weights": ["--weight-bits", "4"],
    "16-bit activations": ["--activation-bits", "16"],
}
SAMPLE_COUNTS, DRAWS = (4, 16, 128), 8


def quantize(subject, samples, flags):
    """Returns the file, and the ratio that its report gives for the worst output."""
    ends = [word for name, value in subject.options.items() for word in (f"--{name}", value)]
    with tempfile.TemporaryDirectory() as folder:
        arrays, out, report = (Path(folder, name) for name in ("samples.npz", "out", "report.json"))
        np.savez(arrays, **samples)
        files = "--samples", arrays, "-o", out, "--report", report
        measure.run(QUANTD, "rewrite", subject.path, "--mode", "tflite", *files, *ends, *flags)
        return out.read_bytes(), min(each["snr_db"] for each in json.loads(report.read_text())["accuracy"]["outputs"])


def compare_with_stock(models):
    table("dB from float", "Stock converter", *COLUMNS)
    for name, subject in models.items():
        with contextlib.redirect_stdout(sys.stderr):
            files = [stock(subject), *(quantize(subject, subject.calibration, flags)[0] for flags in COLUMNS.values())]
        wanted = subject.floats(subject.test)
        row(f"`{name}`", *(f"{decibels(Lite(data).run(subject.test), wanted):.1f}" for data in files))


def pick(arrays, indices):
    return {name: array[indices] for name, array in arrays.items()}


def compare_with_report(models):
    """Each draw deals all samples anew, since one split alone can move a figure by several dB."""
    table("dB on new samples (reported)", *(f"{count} samples" for count in SAMPLE_COUNTS))
    for name, subject in models.items():
        samples = {key: np.concatenate([array, subject.test[key]]) for key, array in subject.calibration.items()}
        wanted, figures = subject.floats(samples), np.zeros((len(SAMPLE_COUNTS), 2))
        for draw in range(DRAWS):
            order = np.random.RandomState(draw).permutation(len(next(iter(samples.values()))))
            new = order[max(SAMPLE_COUNTS) :]
            for figure, count in zip(figures, SAMPLE_COUNTS):
                data, reported = quantize(subject, pick(samples, order[:count]), [])
                figure += decibels(Lite(data).run(pick(samples, new)), pick(wanted, new)), reported
        row(f"`{name}`", *(f"{found:.1f} ({reported:.1f})" for found, reported in figures / DRAWS))


def main(published):
    index = json.loads((published / "real_samples.json").read_text())
    with contextlib.redirect_stdout(sys.stderr):
        models = {name: subjects.published(published / name, about) for name, about in index.items()}
    compare_with_stock(models)
    compare_with_report(models)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
