"""The real models, and their copies in the formats that the peers take. All are kept in $BENCH_CACHE."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from tests.bench import measure
from tests.bench.measure import Failure
from tests.support.daemon import ROOT

CONFORMANCE = Path(os.environ.get("BENCH_CONFORMANCE") or ROOT.parent / "shared/conformance").resolve()
CACHE = Path(os.environ.get("BENCH_CACHE") or Path.home() / ".cache/quantd/bench").resolve()
PRETRAINED = "mobilenetv2", "resnet18", "resnet50", "minilm", "dinov2"
FAITHFUL_DB = 40
# From a source's suffix to a peer's: the environment and the command that convert.
CONVERSIONS = {
    (".onnx", ".onnx"): ("onnxruntime", "onnx_to_onnx"),
    (".onnx", ".tflite"): ("onnx2tf", "onnx_to_tflite"),
    (".onnx", ".saved"): ("onnx2tf", "to_saved_model"),
    (".tflite", ".saved"): ("onnx2tf", "to_saved_model"),
    (".saved", ".tflite"): ("newest", "saved_model_to_tflite"),
}
FORMATS = {".onnx": "ONNX", ".tflite": "float .tflite", ".saved": "SavedModel"}


def peer_command(environment: str, *words: object) -> tuple[object, ...]:
    """NNCF and ONNX Runtime would send statistics of their use, and onnx2tf runs programs of its environment."""
    python = measure.python(environment)
    settings = "NNCF_CI=1", "ORT_DISABLE_TELEMETRY=1", f"PATH={python.parent}:{os.environ['PATH']}"
    return "env", "-u", "PYTHONDONTWRITEBYTECODE", *settings, python, Path(__file__).with_name("commands.py"), *words


def judge(*words: object) -> str:
    return measure.output(measure.python("onnx"), "-B", "-m", "tests.bench.peers.judge", *words, cwd=ROOT)


def published() -> dict[str, Path]:
    """The published models whose samples are photographs or recordings, and that keep no state."""
    if not CONFORMANCE.exists():
        return {}
    paths = [CONFORMANCE / "published" / name for name in read(CONFORMANCE / "published/real_samples.json")]
    for name, entry in read(CONFORMANCE / "imports/published/index.json").items():
        if all(each["draw"] == "photos" for each in entry["inputs"]):
            paths.append(CONFORMANCE / "imports/published" / name)
    return {path.stem: path for path in paths}


def read(path: Path) -> dict:
    return json.loads(path.read_text())


class Model:
    def __init__(self, name: str):
        self.name, self.folder = name, CACHE / name
        self.samples, self.new = self.folder / "samples.npz", self.folder / "new.npz"
        self.report = self.folder / "report.json"
        if not (self.new.exists() and self.sources()):
            self.make()
        (self.path,) = self.sources()

    def sources(self) -> list[Path]:
        return [path for suffix in FORMATS if (path := self.folder / f"model{suffix}").exists()]

    def make(self) -> None:
        if self.name in PRETRAINED:
            environment, words = "torch", ("tests.models.pretrained", CACHE, self.name)
        else:
            path = published()[self.name]
            environment = "onnx" if path.suffix in FORMATS else "tf2"
            words = "tests.bench.peers.published", self.folder, path
        measure.output(measure.python(environment), "-B", "-m", *words, cwd=ROOT)

    def score(self, path: Path) -> dict:
        return json.loads(judge("score", self.folder, path))

    def copy_to(self, folder: Path) -> Path:
        """onnx2tf overwrites the model that it is given."""
        for path in self.folder.glob("model.*"):
            (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / path.name)
        return folder / self.path.name

    def in_format(self, suffix: str) -> Path:
        """The model as a peer takes it. A conversion that fails is not tried again until its note is deleted."""
        conversion = CONVERSIONS.get((self.path.suffix, suffix))
        if not conversion and self.path.suffix == suffix:
            return self.path
        if not conversion:
            raise Failure(f"takes no {FORMATS[self.path.suffix]}")
        path, note = self.folder / f"converted{suffix}", self.folder / f"converted{suffix}.failed"
        if not path.exists() and not note.exists():
            command = peer_command(*conversion)
            with tempfile.TemporaryDirectory() as scratch:
                out = Path(scratch, path.name)
                try:
                    measure.output(*command, self.copy_to(Path(scratch)), out, cwd=scratch)
                    if suffix == ".tflite" and (found := self.score(out)["decibels"]) < FAITHFUL_DB:
                        raise Failure(f"the copy is only {found:.0f} dB from the source")
                    shutil.move(out, path)
                except Failure as failure:
                    note.write_text(f"no {FORMATS[suffix]} could be made for it: {failure}")
        if note.exists():
            raise Failure(note.read_text())
        return path

    def samples_for_lite(self, suffix: str) -> Path:
        """The samples with the names and layout of the float .tflite, as an .npz or, with no suffix, a folder."""
        path = self.folder / "lite_samples"
        if not path.exists():
            judge("lay_out", self.folder, self.in_format(".tflite"), path)
        return path.with_suffix(suffix)
