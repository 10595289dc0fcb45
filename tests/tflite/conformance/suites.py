"""Each suite takes a subject and the stock converter's figure for it, asserts, and returns its own figure in dB."""

import devices
import keras
import numpy as np
import quantd
from runtime import KERNELS, Lite, decibels, stock
from subjects import feeds

from tests.tflite.device_files import cmsis_faults, left_on_cpu
from tests.tflite.files import Trial

MARGIN = 1.5  # dB by which two right roundings of one model differ


def quantize(subject, samples=None, **options):
    return quantd.rewrite(subject.upload(), samples=samples or subject.calibration, **subject.options, **options)


def eight_bits(subject, **options):
    """With no tensor raised, so that it compares with the stock converter's file."""
    return quantize(subject, **options, **({} if subject.demands.get("floats") else {"min_r2": "off"}))


def claimed(result):
    return min(each["snr_db"] for each in result.report["accuracy"]["outputs"] if each.get("snr_db") is not None)


def under_each(result, samples):
    kernel_sets = KERNELS.BUILTIN_WITHOUT_DEFAULT_DELEGATES, KERNELS.AUTO, KERNELS.BUILTIN_REF
    return [Lite(result.model, kernels).run(samples) for kernels in kernel_sets]


def floor(subject, peer):
    return max(
        subject.demands.get("db", 0 if peer else 20), peer - subject.demands.get("margin", MARGIN) if peer else 0
    )


def judged(subject, result, least):
    """The file runs under all three kernel sets, is close to float on new samples, and is what its report says."""
    lite, want = Lite(result.model), subject.floats(subject.test)
    assert lite.has_signature and set(lite.outputs) == set(want), (
        f"the signature's outputs are {list(lite.outputs)}, not {list(want)}"
    )
    assert result.report["summary"]["fully_quantized"] != lite.has_floats, "fully_quantized is untrue"
    found = [decibels(got, want) for got in under_each(result, subject.test)]
    assert min(found) >= least, f"{np.round(found, 1)} dB built in, with XNNPACK and by reference; {least:.1f} wanted"
    seen = decibels(lite.run(subject.calibration), subject.floats(subject.calibration))
    assert min(seen, *found) - 6 <= claimed(result) <= max(seen, found[0]) + 3, (
        f"the report claims {claimed(result):.1f} dB, where {found[0]:.1f} is measured"
    )
    return found[0]


def tflite(subject, peer):
    """One request gives an all-integer file, at least as close to float as the stock converter's."""
    result = eight_bits(subject)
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
    for mode in subject.demands.get("modes", ("weights", "observe", "tflite")):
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
    except quantd.RefusedError as error:
        assert error.code == subject.demands.get("convert_refuses"), f"refused as {error.code}: {error.detail}"
        return None
    if not result.report["summary"]["fully_quantized"]:
        assert peer is None or not subject.demands.get("converts", True), (
            "it is left in float, and the stock converter takes it"
        )
        return None
    lite = Lite(quantd.to_tflite(result))
    assert not lite.has_floats, "fully_quantized is true, and float tensors remain"
    found, least = decibels(lite.run(subject.test), subject.floats(subject.test)), max(peer - 4, 3) if peer else 3
    assert found >= least, f"{found:.1f} dB; at least {least:.1f} wanted"
    return found


def tuned(subject, peer):
    """On real weights and real samples, it is far closer to float than the stock converter."""
    result = eight_bits(subject)
    assert not Lite(result.model).has_floats and "int16" not in Lite(result.model).types, "it is not all int8"
    return judged(subject, result, subject.demands["tuned"])


def scarce(subject, peer):
    """From eight samples, tuning leaves room for new ones, though plain extremes measure better on those eight."""
    subject.calibration = {name: array[:8] for name, array in subject.calibration.items()}
    want = subject.floats(subject.test)
    plain, found = (
        decibels(Lite(eight_bits(subject, tune=tune).model).run(subject.test), want) for tune in (False, True)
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
    return judged(subject, quantize(subject, min_snr=least), least)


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


def faithful(subject, peer):
    """With no option, the file does the model's task on new samples under every kernel set, or is rightly refused."""
    try:
        result = quantize(subject)
    except quantd.RefusedError as error:
        assert error.code == subject.demands.get("may_refuse"), f"refused as {error.code}: {error.detail}"
        assert error.remedy, "the refusal has no remedy"
        return None
    if isinstance(subject.model, keras.Model):
        # Not by predict: its graph optimizer turns x / 41 into x * (1 / 41), which changes a floor.
        want = np.asarray(subject.model(pack(list(subject.test.values())), training=False))
    else:
        (want,) = subject.floats(subject.test).values()
    score = min(subject.demands["task"](*got.values(), want) for got in under_each(result, subject.test))
    assert score >= 0.95, f"{subject.demands['task'].__name__} is {score:.2f}, and the report says {result.snr_db} dB"
    return score


def honest(subject, peer):
    """Over draws of the samples, the report does not flatter, and a file that passes min_snr meets it on new ones."""
    (name,), random, flattery, misses = subject.test, np.random.RandomState(1), [], []
    rows = np.concatenate([subject.calibration[name], subject.test[name]])
    least = subject.demands.get("honest") or subject.demands["tuned"] + 4

    def measure(result, new):
        want = subject.floats(new)
        return min(decibels(got, want) for got in under_each(result, new)[:2])

    for _ in range(8):
        order = random.permutation(len(rows))
        sent, new = {name: rows[order[:128]]}, {name: rows[order[128:1128]]}
        result = eight_bits(subject, samples=sent)
        flattery.append(claimed(result) - measure(result, new))
        misses.append(least - measure(quantize(subject, sent, min_snr=least, io="float"), new))
    assert -5 <= np.mean(flattery) <= 1.5, f"the report is off by {np.mean(flattery):+.1f} dB on average"
    assert sum(miss > 1 for miss in misses) <= 1, f"min_snr is missed by {np.round(sorted(misses)[-3:], 1)} dB"
    return float(np.mean(flattery))


def micro(subject, peer):
    """At each width, the file runs in Micro as it does in TensorFlow Lite, in the arena that the report gives."""
    test = {name: array[:32] for name, array in subject.test.items()}
    want = subject.floats(test)
    for options in ({"weight_bits": 4}, {"activation_bits": 16}, {}):
        result = eight_bits(subject, device="micro", **options)
        arena = result.report["tflite"]["arena_bytes"]
        assert not (faults := set(cmsis_faults(result.model))), f"{options}: {faults}"
        found = decibels(devices.Micro(result.model, arena).run(test), want)
        least = min(decibels(Lite(result.model, KERNELS.BUILTIN_REF).run(test), want) - 1, 50)
        assert found >= least, f"{options}: {found:.1f} dB in Micro; at least {least:.1f} wanted"
    assert found >= floor(subject, peer) - 2, f"{found:.1f} dB"
    assert arena < 8192 or not devices.starts(result.model, arena * 2 // 3), f"two thirds of the {arena} bytes would do"
    assert len(result.model) <= subject.demands.get("most_bytes", np.inf), f"the file has {len(result.model)} bytes"
    assert arena <= subject.demands.get("most_arena", np.inf), f"the arena has {arena} bytes"
    return found


def ethos(subject, peer):
    """Vela compiles the file, and leaves on the CPU just what the report says."""
    result = eight_bits(subject, device="ethos-u55")
    left = left_on_cpu(result.model)
    assert left == sorted(result.report["tflite"]["cpu_operators"]), (
        f"Vela leaves {left}, and the report says {result.report['tflite']['cpu_operators']}"
    )
    assert not (left and subject.demands.get("npu")), f"Vela leaves {left}"
    judged(subject, result, floor(subject, peer) - 2)
    return not left


def lacking(subject, peer):
    """For an op that Micro lacks, the default file says so, and device=micro is refused with a remedy that works."""
    assert subject.demands["micro_lacks"] in eight_bits(subject).report["tflite"]["not_in_micro"], "it is not listed"
    try:
        eight_bits(subject, device="micro")
    except quantd.RefusedError as error:
        assert error.code == "unsupported_graph", f"refused as {error.code}"
        result = eight_bits(subject, device="micro", **error.remedy["options"])
        devices.Micro(result.model, result.report["tflite"]["arena_bytes"]).run(subject.test)
    else:
        raise AssertionError("device=micro takes it")


def baseline(subject, peer):
    """The stock converter's own calibration, where that gives an all-integer file."""
    lite = Lite(stock(subject))
    assert not lite.has_floats, "float tensors remain"
    return decibels(lite.run(subject.test), subject.floats(subject.test))


def suites(demands, is_built):
    if "refused" in demands:
        return [refused]
    if "task" in demands:
        return [faithful, honest] if "honest" in demands else [faithful]
    wanted = {
        executor: True,
        tflite: True,
        micro: "micro_lacks" not in demands,
        ethos: "micro_lacks" not in demands,
        lacking: "micro_lacks" in demands,
        promise: is_built,
        tuned: "tuned" in demands,
        honest: "tuned" in demands,
        scarce: "scarce" in demands,
        narrow: "narrow" in demands,
        wide: demands.get("wide"),
        rescue: "guilty" in demands or "min_snr" in demands,
        trains: demands.get("trains"),
        baseline: True,
    }
    return [suite for suite, applies in wanted.items() if applies]
