"""The two halves of training with quantizers, for a rewrite made between them by any means.

`export` writes training.meta and eval.meta; `train` reads training.quant.meta and eval.quant.meta.
"""

import argparse

import model
import tensorflow.compat.v1 as tf


def export() -> None:
    for mode in ("training", "eval"):
        with tf.Graph().as_default():
            model.build(training=mode == "training")
            tf.train.export_meta_graph(f"{mode}.meta")


def train() -> None:
    with tf.Graph().as_default():
        tf.train.import_meta_graph("training.quant.meta")
        model.train(tf.losses.get_total_loss())
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph("eval.quant.meta")
        model.evaluate(session)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["export", "train"])
    {"export": export, "train": train}[parser.parse_args().step]()
