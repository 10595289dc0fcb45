"""How well a file does a model's task, from 0 to 1. Each takes the file's results and the float model's."""

import numpy as np


def explained(got, want):
    """R squared of the worst column of the last axis."""
    got, want = (np.float64(each).reshape(-1, want.shape[-1]) for each in (got, want))
    return float(np.min(1 - np.mean((got - want) ** 2, 0) / want.var(0)))


def agreement(got, want):
    got = got.reshape(want.shape)
    return float(np.mean(got.argmax(-1) == want.argmax(-1) if want.dtype.kind == "f" else got == want))


def recall(got, want):
    """The first half is normal and the second is not. The alarm is at twice the largest normal score."""
    half = len(want) // 2
    alarm = 2 * want[:half].max()
    return float(np.mean((got.reshape(want.shape) > alarm) == (want > alarm)))
