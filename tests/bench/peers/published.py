"""Gives published models a folder each, as tests/models/pretrained.py does for the pretrained ones.

python -m tests.bench.peers.published FOLDER PATH

ONNX and .tflite files need the environment "onnx". TensorFlow's need "tf2", and become SavedModels.
"""

import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np

SAMPLES, NEW = 100, 32


def copy(folder: Path, path: Path) -> list[dict[str, np.ndarray]]:
    entry = json.loads(path.with_name("index.json").read_text())[path.name]
    draw = runpy.run_path(str(path.parents[1] / "samples.py"))["draw"]
    shutil.copyfile(path, folder / f"model{path.suffix}")
    drawn = draw(entry, "calibration", SAMPLES), draw(entry, "judging", NEW)
    return [{name: array[:, 0] for name, array in part.items()} for part in drawn]


def export(folder: Path, path: Path) -> list[dict[str, np.ndarray]]:
    sys.path.append(str(Path(__file__).parents[2] / "tflite/conformance"))
    import subjects
    import tensorflow as tf

    about = json.loads(path.with_name("real_samples.json").read_text())[path.name]
    subject = subjects.published(path, about)

    def serve(x: tf.Tensor) -> object:
        if path.suffix == ".h5":
            return subject.model(x)
        graph = tf.compat.v1.graph_util.extract_sub_graph(subject.session.graph_def, about["outputs"])
        return tf.import_graph_def(graph, {about["input"]: x}, [f"{name}:0" for name in about["outputs"]])

    module = tf.Module()
    module.weights = [each.value for each in subject.model.variables] if path.suffix == ".h5" else []
    signature = tf.function(serve).get_concrete_function(tf.TensorSpec(about["shape"], name="x"))
    tf.saved_model.save(module, str(folder / "model.saved"), signature)
    (samples,), (new,) = subject.calibration.values(), subject.test.values()
    samples, new = (each.reshape(-1, *about["shape"][1:]) for each in (samples, new))
    np.savez(folder / "outputs.npz", **subject.floats(subject.test))
    return [{"x": samples[:SAMPLES]}, {"x": new}]


if __name__ == "__main__":
    target, source = map(Path, sys.argv[1:])
    target.mkdir(parents=True, exist_ok=True)
    parts = (copy if source.suffix in (".onnx", ".tflite") else export)(target, source)
    for part, arrays in zip(("samples", "new"), parts):
        np.savez(target / f"{part}.npz", **arrays)
