"""The client with PyTorch's modules, tensors and loaders. LiteRT runs the files, in a process of its own."""

import collections
import contextlib
import io
import json
import os
import pickle
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import quantd
import torch
from PIL import Image
from quantd import _pytorch, _samples
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from tests.support.daemon import Daemon
from tests.support.docs import code_blocks, run_commands

torch.manual_seed(0)
IMAGES, A, B = torch.rand(30, 3, 8, 8), torch.randn(30, 6), torch.randn(30, 6)
CLASSES = torch.arange(30) % 4


def setUpModule():
    daemon = unittest.enterModuleContext(Daemon())
    unittest.enterModuleContext(mock.patch.dict(os.environ, QUANTD_URL=daemon.url))


def predict(result, x):
    script = "import pickle, sys; r, x = pickle.load(sys.stdin.buffer); pickle.dump(r.predict(x), sys.stdout.buffer)"
    words = [os.environ["QUANTD_LITERT_PYTHON"], "-c", script]
    return pickle.loads(
        subprocess.run(words, input=pickle.dumps((result, x)), stdout=subprocess.PIPE, check=True).stdout
    )


def classifier():
    torch.manual_seed(1)
    stem = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Dropout())
    return nn.Sequential(collections.OrderedDict(stem=stem, flat=nn.Flatten(), head=nn.Linear(16 * 6 * 6, 4)))


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(6, 5)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, speed, angle, scale=None):
        self.calls += 1
        return {"turn": self.layer(speed - 2 * angle), "sum": speed + angle}


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = (nn.Sequential(nn.Conv2d(3, 4, 1, bias=False), nn.BatchNorm2d(4)) for _ in range(2))
        nn.init.constant_(self.right[1].bias, 2)

    def forward(self, x):
        return self.left(x).relu() + self.right(x)


class Masked(nn.Module):
    def forward(self, x, mask=None):
        return nn.functional.avg_pool2d(x, 2) if x.ndim == 4 else x[99]


class Modules(unittest.TestCase):
    def assert_close(self, got, want):
        self.assertEqual(got.shape, want.shape)
        self.assertLess(np.linalg.norm(got - want.detach().numpy()) / want.norm().item(), 0.05)

    def test_the_manual_goes_from_a_module_to_its_file(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        model = classifier().eval()
        want = model(IMAGES)
        names = {"model": model, "x": IMAGES, "loader": DataLoader(TensorDataset(IMAGES, want.argmax(1)), 8)}
        by_client, export = code_blocks("pytorch.md", "python")
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(by_client, names)
        self.assertIn("(1 in float)", printed.getvalue())
        self.assert_close(predict(names["result"], IMAGES.numpy()), want)
        for lines, command in (
            (export, code_blocks("pytorch.md", "sh")[0]),
            (code_blocks("../README.md", "python")[1], code_blocks("../README.md", "sh")[1]),
        ):
            with contextlib.redirect_stdout(io.StringIO()):
                exec(lines, names)
            run_commands(command.strip() + " --report report.json")
            result = quantd.Result(Path("model.tflite").read_bytes(), json.loads(Path("report.json").read_text()))
            self.assert_close(predict(result, IMAGES.numpy()), want)

    def test_a_loader_gives_the_task_and_the_module_stays_as_it_was(self):
        model = classifier().eval()
        want = model(IMAGES)
        labels = want.argmax(1)
        model.train().stem[1].eval()
        modes, means = [each.training for each in model.modules()], model.stem[1].running_mean.tolist()
        loader = DataLoader(TensorDataset(IMAGES, labels), batch_size=8, shuffle=True)
        result = quantd.rewrite(model, samples=loader, min_r2="off", channels_last=True)
        self.assertEqual([each.training for each in model.modules()], modes)
        self.assertEqual(model.stem[1].running_mean.tolist(), means)
        self.assertEqual(result.report["accuracy"]["task"]["float"], 1)
        self.assertIn("(1 in float)", repr(result))
        self.assertEqual(result.report["tflite"]["inputs"][0]["shape"], [1, 8, 8, 3])
        self.assert_close(predict(result, IMAGES.numpy()), want)

    def test_two_convolutions_of_one_tensor_keep_their_own_batch_norms(self):
        model = Branches().eval()
        self.assert_close(predict(quantd.rewrite(model, samples=IMAGES), IMAGES.numpy()), model(IMAGES))

    def test_an_adaptive_pool_with_uneven_windows_is_one_reduction(self):
        model = nn.Sequential(nn.Conv2d(3, 4, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(3)).eval()
        result = quantd.rewrite(model, samples=IMAGES)
        self.assertNotIn("ADD", result.report["tflite"]["operators"])
        self.assert_close(predict(result, IMAGES.numpy()), model(IMAGES))

    def test_options_name_modules(self):
        options = dict(precision={"head": "w4a8"}, exclude="stem.0", inputs={"input": (4, 3, 8, 8)})
        report = quantd.inspect(classifier(), samples=IMAGES.double().requires_grad_(), **options)
        self.assertEqual([each["layer"].partition("/")[0] for each in report["matches"]], ["head"])
        self.assertEqual([each["bits"] for each in report["quantizers"] if each["role"] == "weights"], [4])
        self.assertEqual(report["tflite"]["outputs"][0]["shape"], [4, 4])

    def test_inputs_and_outputs_keep_their_names(self):
        model = Pair()
        result = quantd.rewrite(model, samples={"angle": B, "speed": A, "id": CLASSES})
        self.assertEqual(model.calls, 0)
        got, want = predict(result, [A.numpy(), B.numpy()]), model(A, B)
        self.assertEqual(got.keys(), want.keys())
        for name in want:
            self.assert_close(got[name], want[name])

    def test_a_folder_of_pictures_needs_the_shape(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for number, (image, label) in enumerate(zip(IMAGES, CLASSES)):
            (folder / str(label.item())).mkdir(exist_ok=True)
            Image.fromarray(np.uint8(image.permute(1, 2, 0) * 255)).save(folder / f"{label}/{number}.png")
        options = dict(samples=folder, pixels=(0, 1), min_r2="off")
        self.assertRaisesRegex(ValueError, r"inputs=\{'input'", quantd.rewrite, classifier(), **options)
        accuracy = quantd.inspect(classifier(), inputs="input@1x3x8x8", **options)["accuracy"]
        self.assertEqual((accuracy["samples"], accuracy["task"]["metric"]), (30, "accuracy"))


class Samples(unittest.TestCase):
    def assert_gathers(self, model, forms, **want):
        for number, samples in enumerate(forms):
            with self.subTest(number):
                got = _pytorch.Exporter(model, {}).gather(samples)
                np.testing.assert_equal(got, {name: tensor.numpy() for name, tensor in want.items()})

    def test_one_input(self):
        forms = [IMAGES, IMAGES.numpy(), (IMAGES,), [IMAGES], list(IMAGES), [*IMAGES.split(7)], {"x": IMAGES}]
        self.assert_gathers(Masked(), [*forms, DataLoader(IMAGES, 4), DataLoader(IMAGES, None)], x=IMAGES)

    def test_labels_are_told_from_an_optional_argument(self):
        pairs, records = TensorDataset(IMAGES, CLASSES), [{"x": x, "label": y} for x, y in zip(IMAGES, CLASSES)]
        forms = [pairs, DataLoader(pairs, 8), list(pairs), DataLoader(records, 8)]
        self.assert_gathers(Masked(), forms, x=IMAGES, labels=CLASSES)
        self.assert_gathers(Masked(), [(IMAGES, A), DataLoader(TensorDataset(IMAGES, A), 8)], x=IMAGES, mask=A)
        self.assert_gathers(classifier(), [(IMAGES, A)], input=IMAGES, labels=A)

    def test_several_inputs(self):
        self.assert_gathers(Pair(), [(A, B), [A, B], DataLoader(TensorDataset(A, B), 8)], speed=A, angle=B)
        forms = [((A, B), CLASSES), ({"angle": B, "speed": A}, CLASSES), TensorDataset(A, B, CLASSES)]
        self.assert_gathers(Pair(), forms, speed=A, angle=B, labels=CLASSES)

    def test_a_loader_for_a_model_that_is_no_module(self):
        for size in (8, 10, None):
            arrays, _ = _samples.gather(DataLoader(TensorDataset(A.bfloat16(), CLASSES), size), [], keeps_labels=True)
            np.testing.assert_equal(arrays, {"arr_0": A.bfloat16().float().numpy(), "labels": CLASSES.numpy()})

    def test_items_that_could_be_batches_or_samples_are_refused(self):
        gather = _pytorch.Exporter(nn.LSTM(6, 2, batch_first=True), {}).gather
        self.assertRaisesRegex(ValueError, "torch.cat or torch.stack", gather, list(A.split(10)))
