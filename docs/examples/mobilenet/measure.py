"""Runs samples.npy through the observed model, and writes ranges.json."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf

observed = tf.saved_model.load("observed")
results = [observed.signatures["serving_default"](images=image[None]) for image in np.load("samples.npy")]

names = [name.decode() for name in results[0]["quantd/names"].numpy()]
seen = np.array([result["quantd/ranges"] for result in results])  # sample, tensor, (min, max)
lows, highs = seen[:, :, 0].min(axis=0).tolist(), seen[:, :, 1].max(axis=0).tolist()
Path("ranges.json").write_text(json.dumps(dict(zip(names, zip(lows, highs)))))
