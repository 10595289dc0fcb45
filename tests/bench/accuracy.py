"""How close to float quantd ($QUANTD) and the stock converter come, on samples that neither saw.

python accuracy.py PUBLISHED    in TensorFlow's Python, with tests/lite and the top folder on PYTHONPATH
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


def quantize(subject, folder, flags):
    np.savez(folder / "samples.npz", **subject.calibration)
    ends = [word for name, value in subject.options.items() for word in (f"--{name}", value)]
    files = "--samples", folder / "samples.npz", "-o", folder / "out"
    measure.run(QUANTD, "rewrite", subject.path, "--mode", "tflite", *files, *ends, *flags)
    return (folder / "out").read_bytes()


def main(published):
    table("dB from float", "Stock converter", *COLUMNS)
    for name, about in json.loads((published / "real_samples.json").read_text()).items():
        with contextlib.redirect_stdout(sys.stderr), tempfile.TemporaryDirectory() as folder:
            subject = subjects.published(published / name, about)
            files = [stock(subject), *(quantize(subject, Path(folder), flags) for flags in COLUMNS.values())]
        wanted = subject.floats(subject.test)
        row(f"`{name}`", *(f"{decibels(Lite(data).run(subject.test), wanted):.1f}" for data in files))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
