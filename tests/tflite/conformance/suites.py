"""Each suite takes a subject and the stock converter's figure for it, asserts, and returns its own figure in dB."""

import keras
import numpy as np
import quantd
from runtime import KERNELS, Lite, decibels, stock
from subjects import feeds

from tests.tflite.files import Trial

MARGIN = 1.5  # dB by which two right roundings of one model differ


def quantize(subject, **options):
    return quantd.rewrite(subject.upload(), mode="tflite", samples=subject.calibration, **subject.options, **options)


def floor(subject, peer):
    return max(
        subject.demands.get("db", 0 if peer else 20), peer - subject.demands.get("margin", MARGIN) if peer else 0
    )


def judged(subject, result, least):
    """The file runs under both kernel sets, is close to float on new samples, and is what its report says."""
    lite, want = Lite(result.model), subject.floats(subject.test)
    assert lite.has_signature and set(lite.outputs) == set(want), (
        f"the signature's outputs are {list(lite.outputs)}, not {list(want)}"
    )
    assert result.report["summary"]["fully_quantized"] != lite.has_floats, "fully_quantized is untrue"
    found = [decibels(each.run(subject.test), want) for each in (lite, Lite(result.model, KERNELS.AUTO))]
    assert min(found) >= least, f"{found[0]:.1f} dB, and {found[1]:.1f} with XNNPACK; at least {least:.1f} wanted"
    claimed = min(each["snr_db"] for each in result.report["accuracy"]["outputs"] if each.get("snr_db") is not None)
    seen = decibels(lite.run(subject.calibration), subject.floats(subject.calibration))
    assert min(seen, found[0]) - 3 <= claimed <= max(seen, found[0]) + 3, (
        f"the report claims {claimed:.1f} dB, where {seen:.1f} is measured"
    )
    return found[0]


def tflite(subject, peer):
    """One request gives an all-integer file, at least as close to float as the stock converter's."""
    result = quantize(subject)
    assert subject.demands.get("floats") or not Lite(result.model).has_floats, "float tensors remain"
    assert result.report["warnings"] or not subject.demands.get("warns"), "there is no warning"
    return judged(subject, result, floor(subject, peer))


def executor(subject, peer):
    """In float, quantd computes what TensorFlow does."""
    samples = {name: array[:4, None] for name, array in subject.calibration.items()}
    want = subject.floats({name: array[:4] for name, array in subject.calibration.items()})
    with Trial(subject.upload(), samples, want, subject.demands.get("tolerance", 1e-4), **subject.options) as trial:
        trial.check_executor()


def refused(subject, peer):
    for mode in ("weights", "observe", "tflite"):
        try:
            quantize(subject) if mode == "tflite" else quantd.rewrite(subject.upload(), mode=mode)
        except quantd.RefusedError as error:
            assert error.code == subject.demands["refused"], f"{mode}: {error.code}"
        else:
            raise AssertionError(f"mode={mode} takes it")


def promise(subject, peer):
    """By way of observe, convert and the stock converter, the report is true and the file is right."""
    samples = [list(feed.values()) for feed in feeds(subject.calibration)]
    try:
        result = quantd.calibrate(subject.model, samples, progress=False, container="graphdef")
    except quantd.RefusedError:
        result = None
    if not result or not result.report["summary"]["fully_quantized"]:
        assert peer is None or not subject.demands.get("converts", True), (
            "it is refused or left in float, and the stock converter takes it"
        )
        return None
    lite = Lite(quantd.to_tflite(result))
    assert not lite.has_floats, "fully_quantized is true, and float tensors remain"
    found, least = decibels(lite.run(subject.test), subject.floats(subject.test)), max(peer - 4, 3) if peer else 3
    assert found >= least, f"{found:.1f} dB; at least {least:.1f} wanted"
    return found


def tuned(subject, peer):
    """On real weights and real samples, it is far closer to float than the stock converter."""
    result = quantize(subject)
    assert not Lite(result.model).has_floats and "int16" not in Lite(result.model).types, "it is not all int8"
    return judged(subject, result, subject.demands["tuned"])


def scarce(subject, peer):
    """From eight samples, tuning leaves room for new ones, though plain extremes measure better on those eight."""
    subject.calibration = {name: array[:8] for name, array in subject.calibration.items()}
    want = subject.floats(subject.test)
    plain, found = (
        decibels(Lite(quantize(subject, tune=tune).model).run(subject.test), want) for tune in (False, True)
    )
    assert found >= plain + subject.demands["scarce"], f"{found:.1f} dB, and {plain:.1f} without tuning"
    return found


def narrow(subject, peer):
    """4-bit weights are packed, and stay usable."""
    result = quantize(subject, weight_bits=4)
    assert len(result.model) < len(quantize(subject, tune=False).model), "it is no smaller than with 8 bits"
    return judged(subject, result, subject.demands["narrow"])


def wide(subject, peer):
    """16-bit activations."""
    result = quantize(subject, activation_bits=16)
    assert "int16" in Lite(result.model).types and not Lite(result.model).has_floats, (
        f"it holds {Lite(result.model).types}"
    )
    return judged(subject, result, floor(subject, peer))


def rescue(subject, peer):
    """Untuned, the report blames the right layer; min_snr is met."""
    if "guilty" in subject.demands:
        worst = quantize(subject, tune=False).report["accuracy"]["worst"][0]
        assert any(name in worst["node"] for name in subject.demands["guilty"]), f"it blames {worst['node']}"
    least = subject.demands.get("min_snr", 25)
    return judged(subject, quantize(subject, min_snr=least), least - 3)


def pack(arrays):
    return arrays if len(arrays) > 1 else arrays[0]


def trains(subject, peer):
    """quantd.prepare gives a Keras model that fits, and whose .tflite computes what it simulates."""
    inputs, test = list(subject.calibration.values()), list(subject.test.values())
    model = quantd.prepare(subject.model, samples=subject.calibration)
    target, before = np.zeros_like(subject.model.predict(pack(inputs), verbose=0)), subject.model.get_weights()
    error = decibels({"y": model.predict(pack(test), verbose=0)}, {"y": subject.model.predict(pack(test), verbose=0)})
    assert 15 < error < 70, f"before training it is {error:.1f} dB from float"
    model.compile(keras.optimizers.Adam(1e-3), "mse")
    losses = model.fit(pack(inputs), target, batch_size=32, epochs=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0], f"the loss does not fall: {losses}"
    assert all(map(np.array_equal, before, subject.model.get_weights())), "the float model was changed"
    lite = Lite(quantd.rewrite(model, mode="tflite").model)
    assert not lite.has_floats, "float tensors remain"
    found = decibels(lite.run(subject.test), {"y": model.predict(pack(test), verbose=0)})
    assert found >= 25, f"the file is {found:.1f} dB from what was simulated"
    return found


def baseline(subject, peer):
    """The stock converter's own calibration, where that gives an all-integer file."""
    lite = Lite(stock(subject))
    assert not lite.has_floats, "float tensors remain"
    return decibels(lite.run(subject.test), subject.floats(subject.test))


def suites(demands, is_built):
    if "refused" in demands:
        return [refused]
    wanted = {
        executor: True,
        tflite: True,
        promise: is_built,
        tuned: "tuned" in demands,
        scarce: "scarce" in demands,
        narrow: "narrow" in demands,
        wide: demands.get("wide"),
        rescue: "guilty" in demands or "min_snr" in demands,
        trains: demands.get("trains"),
        baseline: True,
    }
    return [suite for suite, applies in wanted.items() if applies]
