"""Each feature of mode=tflite by the command line, by HTTP and by the client, at a usual size and at ten times that.

python -m tests.bench.features FOLDER    in the environment "onnx", with api/python on PYTHONPATH
"""

import os
import sys
import tarfile
import tempfile
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import quantd
from PIL import Image

from tests.bench import graphs, measure
from tests.bench.tables import row, table
from tests.onnx.files import normal, parse
from tests.support.daemon import QUANTD, Daemon

SAMPLES, SIDE, REPEATS = 100, 96, 2
SCALES = 1, 10


@dataclass
class Work:
    size: str
    model: bytes
    samples: np.ndarray | Path
    options: dict[str, str] = field(default_factory=dict)


def convolutions(blocks: int) -> bytes:
    """A stem, residual blocks of a depthwise and a pointwise convolution, and a classifier."""
    lines = ["stem = Conv <strides=[4,4]> (x, first)", "x0 = Relu (stem)"]
    weights = {"first": normal(64, 3, 4, 4) / 7, "last": normal(64, 10) / 8}
    for i in range(blocks):
        lines += f"a{i} = Conv <group=64, pads=[1,1,1,1]> (x{i}, d{i})", f"b{i} = Relu (a{i})"
        lines += f"c{i} = Conv (b{i}, p{i})", f"x{i + 1} = Add (x{i}, c{i})"
        weights |= {f"d{i}": normal(64, 1, 3, 3, seed=i) / 3, f"p{i}": normal(64, 64, 1, 1, seed=i) / 8 / blocks}
    lines += f"mean = GlobalAveragePool (x{blocks})", "flat = Flatten (mean)", "y = MatMul (flat, last)"
    text = f"g (float[1,3,{SIDE},{SIDE}] x) => (float[1,10] y) {{ {' '.join(lines)} }}"
    return parse(text, **weights).SerializeToString()


def tints(count: int) -> np.ndarray:
    """Noise around a colour that differs from sample to sample, so that the outputs differ too."""
    return normal(count, 3, SIDE, SIDE) + normal(count, 3, 1, 1, seed=1)


def deep(**options: str):
    return lambda scale, _: Work(f"{8 * scale + 2} layers", convolutions(4 * scale), tints(SAMPLES), options)


def arrays(scale: int, _: Path) -> Work:
    return Work(f"{SAMPLES * scale:,} samples", convolutions(4), tints(SAMPLES * scale))


def pictures(scale: int, folder: Path) -> Work:
    random = np.random.RandomState(0)
    grain = Image.fromarray(random.randint(0, 256, (480, 640, 3), np.uint8))
    for i in range(SAMPLES * scale):
        colours = Image.fromarray(random.randint(0, 256, (2, 2, 3), np.uint8)).resize(grain.size)
        Image.blend(colours, grain, 0.1).save(folder / f"{i}.jpg", quality=90)
    return Work(f"{SAMPLES * scale:,} JPEGs of 640 x 480", convolutions(4), folder, {"pixels": "imagenet"})


def recurrent(op: str, gates: int):
    def build(scale: int, _: Path) -> Work:
        steps = 100 * scale
        text = f"g (float[{steps},1,32] x) => (float[{steps},1,1,64] y) {{ y = {op} <hidden_size=64> (x, w, r) }}"
        model = parse(text, w=normal(1, gates * 64, 32) / 6, r=normal(1, gates * 64, 64, seed=1) / 16)
        return Work(f"{steps:,} steps", model.SerializeToString(), normal(SAMPLES, steps, 1, 32))

    return build


def sound(scale: int, _: Path) -> Work:
    count = SAMPLES * scale
    pitches = np.random.RandomState(0).uniform(0.05, 1, (count, 1))
    clips = np.float32(np.sin(pitches * np.arange(16000)) / 4 + normal(count, 16000) / 50)
    model = graphs.keyword_spotter(normal(490, 12).tobytes())
    return Work(f"{count:,} clips of a second", model, clips, {"sample_rate": "16000", "outputs": "output"})


FEATURES = {
    "ONNX": deep(),
    "ONNX, by its samples": arrays,
    "Pictures": pictures,
    "`device=micro`": deep(device="micro"),
    "`device=ethos-u55`": deep(device="ethos-u55"),
    "`container=header`": deep(device="micro", container="header"),
    "An LSTM, fused": recurrent("LSTM", 4),
    "A GRU, as a loop": recurrent("GRU", 3),
    "Sound, through MFCCs": sound,
}


def seconds(action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def three_ways(work: Work, folder: Path, url: str) -> list[str]:
    model, samples, packed = folder / "model", work.samples, folder / "samples.npy"
    model.write_bytes(work.model)
    if isinstance(samples, Path):
        with tarfile.open(packed := folder / "samples.tar", "w") as archive:
            archive.add(samples, "pictures")
    else:
        np.save(samples := packed, work.samples)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in work.options.items()]
    command = QUANTD, "rewrite", model, "--samples", samples, "-o", os.devnull, *flags
    line, _, memory = min(measure.run(*command) for _ in range(REPEATS))
    route = f"{url}/v1/rewrite?{urlencode(work.options)}"
    http = min(measure.post_form(route, model=model, samples=packed) for _ in range(REPEATS))
    client = quantd.Client(url, token="")
    python = min(seconds(lambda: client.rewrite(model, samples=work.samples, **work.options)) for _ in range(REPEATS))
    return [f"{line:.2f} s", f"{memory:.0f} MB", f"{http:.2f} s", f"{python:.2f} s"]


def main(folder: Path) -> None:
    warnings.simplefilter("ignore", quantd.QuantizationWarning)
    table("Feature", "Size", "Command line", "Its peak memory", "HTTP, by curl", "Python client")
    with Daemon() as daemon:
        for label, build in FEATURES.items():
            for scale in SCALES:
                work = build(scale, Path(tempfile.mkdtemp(dir=folder)))
                row(label, work.size, *three_ways(work, folder, daemon.url))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
