"""What the peers' users would write. Each command is a process of its own, in its peer's environment.

python commands.py COMMAND WORD...

The quantizers take a model, samples and the path of their result, and follow their own manuals for int8 throughout.
Each command imports its own packages, because that is part of its time.
"""

import importlib.metadata
import os
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np


def feeds(samples: str) -> Iterator[dict[str, np.ndarray]]:
    arrays = dict(np.load(samples))
    return (dict(zip(arrays, (row[None] for row in rows))) for rows in zip(*arrays.values()))


def stock(model: str, samples: str, out: str) -> None:
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_saved_model(model, signature_keys=["serving_default"])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (
        feed if len(feed) > 1 else list(feed.values()) for feed in feeds(samples)
    )
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    Path(out).write_bytes(converter.convert())


def litert(model: str, samples: str, out: str) -> None:
    from ai_edge_quantizer import calibrator, quantizer, recipe

    job = quantizer.Quantizer(model)
    job.load_quantization_recipe(recipe.static_wi8_ai8())
    data = {None: list(feeds(samples))}  # The only signature. It goes through the samples twice.
    mode = calibrator.CalibrationMode.CALIBRATION_PROFILER_BASED
    job.quantize(job.calibrate(data, num_threads=os.cpu_count(), mode=mode)).export_model(out)


def onnx2tf(model: str, samples: str, out: str) -> None:
    """It writes several files in every run. The samples are a folder, with a .npy file for each input."""
    from onnx2tf import convert

    convert(
        input_onnx_file_path=model,
        output_folder_path="onnx2tf",
        batch_size=1,
        output_integer_quantized_tflite=True,
        custom_input_op_name_np_data_path=[[path.stem, str(path), 0.0, 1.0] for path in Path(samples).iterdir()],
        verbosity="error",
    )
    shutil.move("onnx2tf/model_full_integer_quant.tflite", out)


def onnxruntime(model: str, samples: str, out: str) -> None:
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    class Reader(CalibrationDataReader):
        rows = feeds(samples)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.rows, None)

    quantize_static(model, out, Reader(), per_channel=True)


def nncf(model: str, samples: str, out: str) -> None:
    import nncf
    import onnx

    loaded, rows = onnx.load(model), list(feeds(samples))
    is_transformer = any(node.op_type == "LayerNormalization" for node in loaded.graph.node)
    kind = nncf.ModelType.TRANSFORMER if is_transformer else None
    onnx.save(nncf.quantize(loaded, nncf.Dataset(rows), subset_size=len(rows), model_type=kind), out)


def onnx_to_onnx(model: str, out: str) -> None:
    """ONNX Runtime's recommended preprocessing. Scales for each channel need opset 13."""
    import onnx
    from onnxruntime.quantization import quant_pre_process

    loaded = onnx.load(model)
    if max(each.version for each in loaded.opset_import if not each.domain) < 13:
        loaded = onnx.version_converter.convert_version(loaded, 13)
    weights = {each.name for each in loaded.graph.initializer}
    for each in [each for each in loaded.graph.input if each.name in weights]:
        loaded.graph.input.remove(each)
    loaded.ir_version = max(loaded.ir_version, 7)
    onnx.save(loaded, out)
    quant_pre_process(out, out, skip_symbolic_shape=True)


def by_onnx2tf(model: str, **options: bool) -> Path:
    from onnx2tf import convert

    source = {"input_onnx_file_path" if model.endswith(".onnx") else "input_tflite_file_path": model}
    convert(**source, output_folder_path="float", batch_size=1, verbosity="error", **options)
    return Path("float")


def onnx_to_tflite(model: str, out: str) -> None:
    shutil.move(by_onnx2tf(model) / "model_float32.tflite", out)


def to_saved_model(model: str, out: str) -> None:
    folder = by_onnx2tf(model, flatbuffer_direct_output_saved_model=True, output_signaturedefs=True)
    shutil.copytree(folder, out, ignore=shutil.ignore_patterns("*.tflite"))


def saved_model_to_tflite(model: str, out: str) -> None:
    import tensorflow as tf

    Path(out).write_bytes(tf.lite.TFLiteConverter.from_saved_model(model, signature_keys=["serving_default"]).convert())


def float_pass(model: str, samples: str) -> None:
    """Prints the milliseconds of ONNX Runtime's fastest run on one thread."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, times = onnxruntime.InferenceSession(model, options), []
    for feed in feeds(samples):
        start = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - start)
    print(min(times) * 1000)


def version(module: str) -> None:
    """Importing the module also compiles it, which no timed run should pay for."""
    importlib.import_module(module)
    package = module.split(".")[0]
    print(getattr(sys.modules[package], "__version__", None) or importlib.metadata.version(package))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
