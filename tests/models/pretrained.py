"""Exports pretrained models from Hugging Face as their users would, with samples and new inputs to judge them on.

    python -m tests.models.pretrained FOLDER NAME...

FOLDER/NAME gets model.onnx with its data, samples.npz and new.npz. It needs the environment "torch".
The photographs are scikit-image's, and the sentences are from Python's manual. None of them is in both files.
Exit status 77 means that a model cannot be downloaded.
"""

import pydoc_data.topics
import re
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import skimage.data
import timm
import torch
import transformers
from PIL import Image

SAMPLES, NEW = 100, 32
SIDE, TOKENS = 224, 32
PHOTOGRAPHS = {
    "samples": ("astronaut", "coffee", "rocket", "camera", "brick", "immunohistochemistry", "grass"),
    "new": ("chelsea", "stereo_motorcycle", "coins", "retina"),
}


def crops(part, count):
    """Random squares of the photographs, scaled as for ImageNet."""
    rng = np.random.RandomState(0)
    photographs = [getattr(skimage.data, name)() for name in PHOTOGRAPHS[part]]
    photographs = [Image.fromarray(each[0] if isinstance(each, tuple) else each).convert("RGB") for each in photographs]
    squares = []
    for i in range(count):
        photograph = photographs[i % len(photographs)]
        side = int(min(photograph.size) * rng.uniform(0.4, 1))
        x, y = (rng.randint(size - side + 1) for size in photograph.size)
        squares.append(np.asarray(photograph.resize((SIDE, SIDE), Image.BICUBIC, (x, y, x + side, y + side))))
    pixels = (np.stack(squares) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return {"pixels": np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)}


def sentences(part, count):
    text = " ".join(" ".join(pydoc_data.topics.topics.values()).split())
    plain = sorted(set(re.findall(r"(?<=\. )[A-Z][a-z][A-Za-z ,]{25,160}\.", text)))
    np.random.RandomState(0).shuffle(plain)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS["minilm"][0])
    chosen = plain[:count] if part == "samples" else plain[-count:]
    tokens = tokenizer(chosen, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="np")
    return {name: tokens[name] for name in ("input_ids", "attention_mask")}


class Features(torch.nn.Module):
    """An image's embedding."""

    def __init__(self, name):
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(name)

    def forward(self, pixels):
        return self.model(pixels).pooler_output


class SentenceEmbedding(Features):
    """The mean over the tokens, at unit length, as the model's card describes."""

    def forward(self, input_ids, attention_mask):
        states, kept = self.model(input_ids, attention_mask).last_hidden_state, attention_mask.unsqueeze(-1).float()
        return torch.nn.functional.normalize((states * kept).sum(1) / kept.sum(1).clamp(min=1e-9))


def classifier(name):
    return timm.create_model(f"hf_hub:{name}", pretrained=True)


MODELS = {
    "mobilenetv2": ("timm/mobilenetv2_100.ra_in1k", classifier, crops),
    "resnet18": ("timm/resnet18.a1_in1k", classifier, crops),
    "resnet50": ("timm/resnet50.a1_in1k", classifier, crops),
    "dinov2": ("facebook/dinov2-small", Features, crops),
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", SentenceEmbedding, sentences),
}


def export(folder, name, load, draw):
    folder.mkdir(parents=True, exist_ok=True)
    samples = draw("samples", SAMPLES)
    np.savez(folder / "samples.npz", **samples)
    np.savez(folder / "new.npz", **draw("new", NEW))
    example = tuple(torch.from_numpy(array[:1]) for array in samples.values())
    names = {"input_names": list(samples), "output_names": ["y"]}
    # With ONNX Script 0.5, the newer exporter gives two convolutions of one tensor the same folded bias.
    dynamo = load is not classifier
    torch.onnx.export(load(name).eval(), example, folder / "model.onnx", dynamo=dynamo, verbose=False, **names)


if __name__ == "__main__":
    for each in sys.argv[2:]:
        try:
            huggingface_hub.hf_hub_download(MODELS[each][0], "config.json")
        except OSError as error:
            print(f"Hugging Face does not serve {MODELS[each][0]}: {type(error).__name__}", file=sys.stderr)
            sys.exit(77)
        export(Path(sys.argv[1]) / each, *MODELS[each])
