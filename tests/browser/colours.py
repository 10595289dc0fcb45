"""An ONNX model that tells red pictures from green ones. Needs the environment `onnx`.

python colours.py save MODEL.onnx              with its weights as external data
python colours.py score MODEL.tflite FOLDER    prints the accuracy of a file made of it, in LiteRT
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

GRAPH = """<ir_version: 10, opset_import: ["": 18]> g (float[n,3,5,5] picture) => (float[n,2] scores) {
    ["/conv/Conv"] c = Conv (picture, kernel)
    r = Relu (c)
    p = GlobalAveragePool (r)
    f = Flatten (p)
    ["/head/Gemm"] scores = Gemm (f, head)
}"""


def save(path):
    model = onnx.parser.parse_model(GRAPH)
    weights = {"kernel": np.eye(3)[..., None, None] * np.ones((3, 3)) / 9, "head": [[1, -1], [-1, 1], [0, 0]]}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.float32(x), name) for name, x in weights.items())
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)


def score(path, folder):
    run = Interpreter(path).get_signature_runner()
    scale, zero = run.get_input_details()["picture"]["quantization"]
    right = []
    for label, subfolder in enumerate(sorted(Path(folder).iterdir())):
        for file in subfolder.iterdir():
            picture = np.asarray(Image.open(file)).transpose(2, 0, 1)[None] / 255
            stored = np.int8(np.clip(np.round(picture / scale) + zero, -128, 127))
            right.append(run(picture=stored)["scores"].argmax() == label)
    print(np.mean(right))


{"save": save, "score": score}[sys.argv[1]](*sys.argv[2:])
