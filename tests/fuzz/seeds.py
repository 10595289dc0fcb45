"""The first inputs of each fuzz target, as pairs of a request's line and its payload."""

import gzip
import io
import itertools
import json
import math
import re
import struct
import tarfile
import zipfile

from tests.support.daemon import ROOT, run_quantd
from tests.support.pictures import pack

MODELS = ROOT / "tests/models"
CORPUS = ROOT / "tests/conformance/corpus"
TRAINING = ["mode=training", "mode=eval", "mode=training&rules=contrib&quant_delay=2", "mode=qdq-training"]
FROZEN = ["mode=observe", "mode=convert", "mode=weights"]
RUNNING = [
    "mode=tflite",
    "mode=tflite&weight_bits=4&per_channel=false",
    "mode=tflite&min_snr=60&io=float",
    "mode=tflite&activation_bits=16",
    "mode=tflite&tune=false&symmetric=true",
    "mode=convert",
    "mode=tflite&precision=*:w4a8,*1*:w8a16,*2*:float",
]

EVERY_SPELLING = b"""\xef\xbb\xbf# A comment\r
node: < name: 'in' "put"; op: "Placeholder", attr [{ key: "dtype" value { type: 1 } }] >
node { name: "w\\x41\\101\\u00e9\\n" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 0x2 } dim { size: 02 } }
    float_val: [1e-3, -.5f, 2, 1.] } } } }
node { name: "y" op: "MatMul" input: ["input", "wAA\\303\\251\\n"] attr { key: "transpose_b" value { b: t } }
  attr { key: "_x" value { list { f: [inf, -nan] i: -9223372036854775808 func { name: "f" } } } } }
versions { producer: 27 }
"""


def read(path):
    return (MODELS / path).read_bytes()


def rewritten(path, *flags):
    result = run_quantd("rewrite", MODELS / path, "-o", "-", *flags)
    assert result.returncode == 0, result.stderr
    return result.stdout


def dictionary():
    """The words of the options and of the text format."""
    text = run_quantd("rewrite", "--help").stdout.replace(b"-", b"_") + b"".join(seed for _, seed in text_seeds())
    return sorted(set(re.findall(rb"(?<![\\\w])[A-Za-z_][\w]{2,24}", text)))


def wire_seeds():
    for line in TRAINING + FROZEN + ["mode=eval&encoding=text", "mode=weights&container=savedmodel"]:
        yield line, read("frozen.pb")
        yield line, read("functions.pb")
        yield f"model=checkpoint&payload=.meta&{line}", read("checkpoint/model.meta")
        yield f"model=saved_model&payload=.pb&{line}", read("saved_model/saved_model.pb")
    for case in ("layer_in_while_loop", "keras_batch_norm_under_cond", "with_sharded_saver"):
        yield "mode=training", gzip.decompress((CORPUS / f"{case}.training.meta.gz").read_bytes())


def text_seeds():
    yield "mode=eval", EVERY_SPELLING
    yield "mode=weights", EVERY_SPELLING.decode("utf-8-sig").encode("utf-16")
    yield "mode=eval&encoding=binary", rewritten("frozen.pb", "--mode=weights", "--encoding=text")
    yield "mode=eval", rewritten("checkpoint/model.meta", "--scope=none", "--encoding=text")


def checkpoint_seeds():
    yield "model=checkpoint&payload=.index&mode=weights", read("checkpoint/model.index")
    yield "model=saved_model&payload=.index&mode=observe", read("saved_model/variables/variables.index")


def archive_seeds():
    for folder in ("checkpoint", "saved_model"):
        tarred, zipped = io.BytesIO(), io.BytesIO()
        with tarfile.open(fileobj=tarred, mode="w") as tar, zipfile.ZipFile(zipped, "w") as zip_file:
            for path in sorted(path for path in (MODELS / folder).rglob("*") if path.is_file()):
                entry, data = tarfile.TarInfo(str(path.relative_to(MODELS))), path.read_bytes()
                entry.size = len(data)
                tar.addfile(entry, io.BytesIO(data))
                zip_file.writestr(zipfile.ZipInfo(entry.name), data, zipfile.ZIP_DEFLATED)
        for packed in (tarred.getvalue(), gzip.compress(tarred.getvalue(), mtime=0), zipped.getvalue()):
            yield "mode=weights", packed
    yield "mode=eval", gzip.compress(read("frozen.pb"), mtime=0)


def options_seeds():
    for line in (
        "weight_bits=4&activation_bits=16&symmetric=true&per_channel=false&quant_delay=10&freeze_bn_delay=20",
        "variables=resource&target=tflite&quant_delay=1&precision=*:w4a8,*conv*:w8a16,*dense*:float",
        "mode=eval&rules=contrib&scope=conv&ema_decay=0.9&container=metagraph",
        "mode=qdq-training&bits=7&exclude=conv/*,Mat?ul&strict=true",
        "mode=observe&inputs=Relu6@1x4x4x2,input&outputs=output:0,concat",
        "model=saved_model&mode=weights&signature=serving_default&tags=serve",
        "samples=2&mode=tflite&tune=false&min_snr=30&io=float&precision=conv*:w4a8&inputs=input@1x4x4x2",
    ):
        yield f"model=frozen.pb&{line}", b""


def ranges_seeds():
    report = json.loads(run_quantd("inspect", MODELS / "frozen.pb", "--mode=observe", "--json").stdout)
    names = [quantizer["name"] for quantizer in report["quantizers"] if quantizer["role"] != "weights"]
    ranges = json.dumps({name: [-1.5, 2e1] for name in names}, indent=1)
    yield "model=frozen.pb&payload=ranges&mode=tflite", ranges.encode()
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        yield "model=frozen.pb&payload=ranges&mode=convert", ranges.encode(encoding)
    yield "model=frozen.pb&payload=ranges&mode=convert", f"# comment\r\n\t{ranges}".encode()


def rewrite_seeds():
    for line in TRAINING + FROZEN:
        yield line, read("frozen.pb")
        yield line, read("functions.pb")
        yield f"model=checkpoint&payload=.meta&{line}", read("checkpoint/model.meta")
        yield line, rewritten("frozen.pb", "--mode=weights")
        yield f"{line}&symmetric=true&exclude=concat,MatMull", read("awkward.pb")
    # Each case but the whole networks and most of the matrix of layers, under each training mode in turn.
    index = json.loads((CORPUS / "index.json").read_text())
    for number, (name, case) in enumerate(index.items()):
        if not case.get("large") and (case["group"] != "layers" or number % 4 == 0):
            kind = "eval" if number % len(TRAINING) == 1 else "training"
            yield TRAINING[number % len(TRAINING)], gzip.decompress((CORPUS / f"{name}.{kind}.meta.gz").read_bytes())


def npy(shape, descr="<f4", code="f", fortran_order=False, version=1):
    """`code` is the struct module's for the type that NumPy calls `descr`."""
    header = repr({"descr": descr, "fortran_order": fortran_order, "shape": shape}).encode() + b"\n"
    values = [i % 7 for i in range(math.prod(shape))]
    data = struct.pack(f"{descr[0].replace('|', '=')}{len(values)}{code}", *values)
    return b"\x93NUMPY" + struct.pack("<BxH" if version == 1 else "<BxI", version, len(header)) + header + data


def npz(compression, **arrays):
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as zip_file:
        for name, array in arrays.items():
            zip_file.writestr(zipfile.ZipInfo(f"{name}.npy"), array, compression)
    return zipped.getvalue()


def samples_seeds():
    for model, shape in ("frozen.pb", (2, 4, 4, 2)), ("awkward.pb", (2, 3, 2)):
        for payload in (
            npy(shape),
            npy(shape[1:], "<f2", "e", version=2),
            npy(shape, ">f8", "d", fortran_order=True),
            npy((*shape, 1), "|u1", "B"),
            npy((1, 1, *shape[1:]), "<i8", "q", version=3),
            gzip.compress(npy(shape), mtime=0),
            b',0,1\n0,1.5,"2"\n1,3e0,-4\n',
            npz(zipfile.ZIP_STORED, input=npy(shape), y=npy((2, 2))),
            npz(zipfile.ZIP_STORED, input=npy(shape)),
            npz(zipfile.ZIP_DEFLATED, arr_0=npy(shape), labels=npy((2,), "|b1", "?"), names=npy((2,), "|O", "B")),
        ):
            yield f"model={model}&payload=samples&mode=tflite&tune=false", payload


def pictures_seeds():
    line = "model=colours.pbtxt&payload=samples&tune=false&pixels=0..1"
    with zipfile.ZipFile(MODELS / "pictures.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    for data in files.values():
        yield line, data
        yield f"{line}&inputs=picture@1x23x2x3", data
    for kind in "tar", "tar.gz", "zip":
        yield line, pack(files, kind)


def tflite_seeds():
    for line in RUNNING:
        for model in ("frozen.pb", "functions.pb", "awkward.pb"):
            yield f"samples=4&{line}", read(model)
    with tarfile.open(MODELS / "op_graphs.tar.xz") as graphs:
        for entry, line in zip(graphs, itertools.cycle(RUNNING)):
            yield f"samples=3&{line}", graphs.extractfile(entry).read()


def onnx_seeds():
    lines = itertools.cycle(["tune=false", "tune=false&channels_last=true", "precision=*:float&io=float"])
    yield "model=external&payload=.onnx&samples=2", read("external/model.onnx")
    yield "samples=2&outputs=angles,y", read("control.onnx")
    yield "samples=2", read("control.onnx")
    yield "samples=2", read("recurrent.onnx")
    with tarfile.open(MODELS / "onnx_nodes.tar.xz") as models:
        for entry in models:
            yield f"samples=2&{next(lines)}", models.extractfile(entry).read()
    for path in sorted((ROOT / "tests/onnx/corpus").glob("*_legacy.onnx")):
        if path.stat().st_size < 15000:
            yield f"samples=2&{next(lines)}", path.read_bytes()


def float_tflite_seeds():
    for line in ("tune=false", "precision=*:float&io=float", "tune=false&outputs=net/flat&exclude=conv"):
        yield f"samples=2&{line}", read("float.tflite")
    yield "samples=8&device=micro", read("streaming.tflite")
