"""Writes op_graphs.tar.xz, with one frozen graph for each case of tests/tflite/op_cases.py.

They seed the fuzzer of mode=tflite, which runs without TensorFlow. Run this with TensorFlow 2.19 after adding a case:

    PYTHONPATH=. python tests/models/make_op_graphs.py
"""

import io
import tarfile
from pathlib import Path

from tests.tflite.graphs import build_graph
from tests.tflite.op_cases import CASES

LARGEST = 12_000  # bytes; larger graphs slow the fuzzer down

if __name__ == "__main__":
    with tarfile.open(Path(__file__).with_name("op_graphs.tar.xz"), "w:xz") as archive:
        for name, case in CASES.items():
            graph = build_graph(case.build, f"{name} 0")[0]
            data = graph.as_graph_def().SerializeToString(deterministic=True)
            if len(data) <= LARGEST and not graph.get_collection("variables"):
                entry = tarfile.TarInfo(f"{name}.pb")
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
