"""Builds the corpus from files of cases. Needs TensorFlow 1.14, except for cases/modern.py (2.x).

    python make_corpus.py OUT_DIR CASES.py...

For each case: NAME.MODE.meta.gz (the input) and, where it asks for parity and tf.contrib.quantize
accepts it, NAME.MODE.contrib.meta.gz (what that made of it). index.json says what must hold.
"""

import gzip
import json
import runpy
import sys
from pathlib import Path

import tensorflow.compat.v1 as tf

if tf.__version__.startswith("1."):
    import contrib


def write(path, data):
    """Leaves a file that holds the same graph, since protobuf orders a map's entries anew in each run."""
    parse = tf.MetaGraphDef.FromString
    if path.exists() and parse(gzip.decompress(path.read_bytes())) == parse(data):
        return
    with open(path, "wb") as raw, gzip.GzipFile("", "wb", fileobj=raw, mtime=0) as packed:
        packed.write(data)


def main(out, *files):
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    index_path = out / "index.json"
    index = json.loads(index_path.read_text()) if index_path.exists() else {}
    for file in files:
        for name, build in runpy.run_path(file)["CASES"].items():
            references = {}
            for mode in ("training", "eval"):
                with tf.Graph().as_default():
                    expected = build(mode == "training")
                    saver = expected.pop("saver", None)
                    data = (saver or tf.train).export_meta_graph().SerializeToString()
                write(out / f"{name}.{mode}.meta.gz", data)
                if expected.get("parity"):
                    options = {
                        k: v
                        for k, v in expected.get("options", {}).items()
                        if mode == "training" or not k.endswith("_delay")
                    }
                    try:
                        references[mode] = contrib.rewrite(data, {"mode": mode, **options})[0]
                    except Exception as error:
                        print(f"{name}: no parity, tf.contrib.quantize fails in {mode}: {error!r:.100}")
            expected["parity"] = len(references) == 2
            for mode in references if expected["parity"] else ():
                write(out / f"{name}.{mode}.contrib.meta.gz", references[mode])
            index[name] = {"group": Path(file).stem, "saver": bool(saver), **expected}
    index_path.write_text("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in index.items()) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
