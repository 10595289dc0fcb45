"""Pictures as samples, against what Pillow makes of the same files."""

import io
import json
import re
import tempfile
import unittest
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tests.onnx.files import Refusal, normal, parse
from tests.support.daemon import run_quantd
from tests.support.pictures import chunk, pack, png, reds_and_greens

BYTES = "--pixels", "0..255"
COLOURS = (Path(__file__).parents[1] / "models/colours.pbtxt").read_bytes()


def place(path, content):
    """Bytes become a file, and a dict a folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        for name, data in content.items():
            place(path / name, data)
    else:
        path.write_bytes(content)
    return path


def convert(model, samples, *flags, validation=None):
    """The file and the report."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = place(folder / "model", model if isinstance(model, bytes) else model.SerializeToString())
        flags += ("--samples", place(folder / "samples", samples))
        if validation:
            flags += ("--validation", place(folder / "validation", validation))
        done = run_quantd("rewrite", model, "-o", "-", "--report", folder / "r", *flags)
        if done.returncode == 1:
            raise Refusal(done.stderr.decode())
        assert done.returncode == 0, (done.returncode, done.stderr)
        return done.stdout, json.loads((folder / "r").read_text())


def npy(array):
    data = io.BytesIO()
    np.save(data, array)
    return data.getvalue()


def photo(width, height, seed=0):
    """Smooth colours with fine grain, which a resize with no antialiasing would let through."""
    source = np.random.RandomState(seed)
    smooth = Image.fromarray(source.randint(40, 216, (3, 4, 3), np.uint8)).resize((width, height), Image.BICUBIC)
    return Image.fromarray(np.uint8(np.clip(smooth + source.normal(0, 12, (height, width, 3)), 0, 255)))


def saved(image, kind="PNG", **settings):
    data = io.BytesIO()
    image.save(data, kind, **settings)
    return data.getvalue()


def by_pillow(data, size=None, mode="RGB"):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert(mode)
    return np.float32(image.resize(size or image.size, Image.BILINEAR))


def distance(data, want, *flags):
    """The largest difference from `want` of what quantd reads: the range of a model that subtracts the two."""
    sizes = ",".join(map(str, want.shape))
    text = f"g (float[1,{sizes}] x) => (float[1,{sizes}] y) {{ d = Sub (x, want) \n a = Abs (d) \n y = Add (a, one) }}"
    model = parse(text, want=np.float32(want), one=np.float32(1))
    report = convert(model, data, "--tune=false", *(flags or BYTES))[1]
    return report["tflite"]["outputs"][0]["scale"] * 255 - 1


def network(shape="n,3,8,8", dtype="float"):
    text = f"""g ({dtype}[{shape}] x) => (float[n,2] y) {{
        f = Cast <to = 1> (x) \n c = Conv (f, k) \n r = Relu (c) \n p = GlobalMaxPool (r) \n y = Flatten (p) }}"""
    return parse(text, k=normal(2, 3, 3, 3))


def warnings(report):
    return {each["code"]: each["detail"] for each in report["warnings"]}


class Pixels(unittest.TestCase):
    def test_each_kind_of_file_gives_pillows_pixels(self):
        image = photo(21, 13)
        clear = image.copy()
        clear.putalpha(photo(21, 13, 1).convert("L"))
        files = {mode: saved(image.convert(mode)) for mode in ("RGB", "L", "1", "P")}
        files |= {mode: saved(clear.convert(mode)) for mode in ("RGBA", "LA")}
        files["4-bit palette"] = saved(image.quantize(16), bits=4, transparency=3)
        files["interlaced"] = png(np.asarray(image), interlaced=True)
        files |= {f"{mode} JPEG": saved(image.convert(mode), "JPEG") for mode in ("RGB", "L", "CMYK")}
        files["progressive"] = saved(image, "JPEG", progressive=True)
        for name, data in files.items():
            with self.subTest(name):
                self.assertLess(distance(data, by_pillow(data)), 1.01 if "CMYK" in name else 0.01)

    def test_16_bits_are_scaled_to_8(self):
        pixels = np.asarray(photo(9, 7), np.uint16)
        self.assertLess(distance(png(pixels * 257, 16), pixels), 0.01)
        self.assertLess(distance(png(pixels[..., :1] * 257, 16), pixels[..., :1]), 0.01)

    def test_the_distance_shows_a_wrong_picture(self):
        data = saved(photo(9, 7))
        self.assertAlmostEqual(distance(data, by_pillow(data) + 3), 3, 2)

    def test_a_picture_is_turned_by_its_exif_tag(self):
        for orientation in range(1, 9):
            exif = Image.Exif()
            exif.endian = "<>"[orientation % 2]
            exif[0x10F], exif[0x112] = "Camera", orientation
            late = png(np.asarray(photo(14, 9)), after=chunk(b"eXIf", exif.tobytes()[6:]))
            for data in saved(photo(14, 9), "JPEG", exif=exif), saved(photo(14, 9), exif=exif), late:
                with self.subTest(orientation=orientation, kind=data[:4]):
                    self.assertLess(distance(data, by_pillow(data, (11, 6))), 1.01)

    def test_it_is_resized_with_antialiasing(self):
        data = saved(photo(101, 67))
        for size in (16, 24), (100, 9), (130, 70), (1, 4):
            with self.subTest(size):
                self.assertLess(distance(data, by_pillow(data, size)), 1.01)

    def test_an_interlaced_file_is_resized_as_a_plain_one_is(self):
        pixels = [np.asarray(photo(width, 19, width)) for width in (1, 3, 8, 37)]
        plain, interlaced = ({f"{i}.png": png(p, interlaced=how) for i, p in enumerate(pixels)} for how in (0, 1))
        self.assertEqual(convert(network(), interlaced, *BYTES), convert(network(), plain, *BYTES))

    def test_a_jpeg_that_is_decoded_smaller_stays_close(self):
        for width in 70, 133, 517:
            data = saved(photo(width, width - 4), "JPEG", quality=90)
            with self.subTest(width):
                self.assertLess(distance(data, by_pillow(data, (16, 16))), 4.01)

    def test_each_layout_and_scale(self):
        data = saved(photo(7, 5))
        rgb, grey = by_pillow(data), by_pillow(data, mode="L")
        standard = (rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        for pixels, want in [
            ("0..1", rgb / 255),
            ("-1..1", rgb / 127.5 - 1),
            ("imagenet", standard),
            ("imagenet", standard.transpose(2, 0, 1)),
            ("0..255", grey),
            ("0..255", grey[None]),
            ("0..255", grey[..., None]),
        ]:
            with self.subTest(pixels, shape=want.shape):
                self.assertLess(distance(data, want, "--pixels", pixels), 1e-3)

    def test_pictures_give_the_file_that_their_array_does(self):
        files = {f"{i:02}.png": saved(photo(8, 8, i)) for i in range(13)}
        array = npy([by_pillow(data).transpose(2, 0, 1) for data in files.values()])
        for model, flags in [
            (network(), ()),
            (network(), ("--channels-last",)),
            (network("n,3,h,w"), ()),
            (network("4,3,8,8"), ()),
            (network(dtype="uint8"), ()),
        ]:
            with self.subTest(model.graph.input[0].type, flags=flags):
                got, want = convert(model, files, *flags, *BYTES), convert(model, array, *flags)
                self.assertEqual((got[0], got[1]["accuracy"]), (want[0], want[1]["accuracy"]))


class Folders(unittest.TestCase):
    def task(self, samples, **more):
        report = convert(COLOURS, samples, *BYTES, **more)[1]
        return report["accuracy"].get("task", {}).get("file", warnings(report).get("labels_unused"))

    def test_every_packing_gives_the_same_result(self):
        files = reds_and_greens()
        want = convert(COLOURS, files, *BYTES)
        self.assertEqual(want[1]["accuracy"]["task"], {"metric": "accuracy", "output": "scores", "float": 1, "file": 1})
        littered = {f"My data/set/{path}".replace("png", "PNG"): data for path, data in reversed(files.items())}
        littered |= dict.fromkeys(["__MACOSX/._0.png", "My data/set/a_red/._0.png", "My data/Thumbs.db"], b"\0\5")
        littered |= dict.fromkeys([".DS_Store", "README.txt", "My data/set/notes/list.csv"], b"1,2")
        littered["My data/set/.thumbnails/0.png"] = files["a_red/0.png"]
        littered["My data/set/a_red/@eaDir/0.png/SYNOPHOTO_THUMB_M.png"] = files["a_red/0.png"]
        self.assertEqual(convert(COLOURS, littered, *BYTES), want)
        for kind in "tar", "tar.gz", "zip", "stored.zip":
            with self.subTest(kind):
                self.assertEqual(convert(COLOURS, pack(littered, kind), *BYTES), want)

    def test_classes_go_by_the_order_of_their_names(self):
        for red, green, accuracy in ("z", "a", 0), ("a", "a-b", 1), ("10", "9", 1), ("Z", "a/deeper", 1):
            files = {p.replace("a_red", red).replace("b_green", green): d for p, d in reds_and_greens().items()}
            self.assertEqual(self.task(files), accuracy, (red, green))

    def test_each_class_has_its_share_of_the_held_out_pictures(self):
        reds = [data for path, data in reds_and_greens(40).items() if "red" in path]
        self.assertEqual(self.task({f"{i // 20}/{i}.png": data for i, data in enumerate(reds)}), 0.5)

    def test_validation_pictures_are_the_ones_that_are_scored(self):
        other = reds_and_greens(4, seed=1)
        other["a_red/0.png"] = other["b_green/0.png"]
        self.assertEqual(self.task(reds_and_greens(), validation=other), 0.875)
        self.assertEqual(self.task(reds_and_greens(), validation=pack(other, "zip")), 0.875)

    def test_folders_that_are_no_classes_give_no_accuracy(self):
        files = reds_and_greens()
        one = files["a_red/0.png"]
        self.assertIsNone(self.task({"top/" + path.replace("/", "-"): data for path, data in files.items()}))
        self.assertIn('3 subfolders, and the output "scores" has 2 classes', self.task({**files, "c/0.png": one}))
        self.assertIn('"stray.png" lies outside', self.task({**files, "stray.png": one}))
        splits = {f"{split}/{path}": data for split in ("train", "val") for path, data in files.items()}
        self.assertIn("splits of a data set", self.task(splits))

    def test_pictures_that_memory_cannot_hold_give_the_same_result(self):
        noise = np.random.RandomState(0).randint(0, 256, (200, 128, 128, 3), np.uint8)
        files = {
            f"{i % 2}/{i}.png": saved(Image.fromarray(x // (1 + i % 3)), compress_level=0) for i, x in enumerate(noise)
        }
        flags = "--inputs", "picture@1x64x64x3", "--workers", "2", "--tune=false", *BYTES
        want = convert(COLOURS, files, *flags)
        self.assertGreater(sum(map(len, files.values())), 9e6)
        for kind in "tar", "zip", "tar.gz":
            with self.subTest(kind):
                self.assertEqual(convert(COLOURS, pack(files, kind), *flags, "--max-memory", "6MB"), want)


class Refusals(unittest.TestCase):
    def assert_refused(self, words, samples, *flags, model=COLOURS):
        with self.assertRaisesRegex(Refusal, words):
            convert(model, samples, *flags)

    def test_pixels_has_no_default(self):
        self.assert_refused(r'invalid_samples: .*"pixels" as in training: 0\.\.1', reds_and_greens())
        self.assert_refused(r"--pixels.0\.\.255", reds_and_greens(), "--pixels", "0..1", model=network(dtype="uint8"))
        self.assertIn("pixels", warnings(convert(network(), npy(normal(8, 3, 8, 8)), *BYTES)[1])["option_ignored"])

    def test_a_picture_that_cannot_be_read_is_named(self):
        image = photo(40, 40)
        plain, jpeg, progressive = saved(image), saved(image, "JPEG"), saved(image, "JPEG", progressive=True)
        for name, data, words in [
            ("cut.png", plain[:-200], "is broken .the file is cut short"),
            ("bit.png", plain[:99] + bytes([plain[99] ^ 1]) + plain[100:], "is broken"),
            ("cut.jpg", jpeg[:-100], "is broken .Premature end"),
            ("hole.jpg", jpeg[:-150] + jpeg[-2:], "is broken .Corrupt JPEG data"),
            ("scans.jpg", progressive[: progressive.rindex(b"\xff\xda")], "is broken"),
            ("head.jpg", jpeg[:30], "is broken"),
            ("empty.jpg", b"", "is an empty file"),
            ("page.jpg", b"<html>Not found</html>", "is neither"),
            ("x.BMP", saved(image, "BMP"), "is neither"),
            ("web.jpg", saved(image, "WEBP"), "is a WebP file"),
            ("no ending", saved(image, "GIF"), "is a GIF file"),
        ]:
            with self.subTest(name):
                files = {**reds_and_greens(), f"a_red/{name}": data}
                self.assert_refused(f'invalid_samples: the picture "a_red/{name}" {words}', files, *BYTES)

    def test_a_huge_picture_is_refused_by_its_header(self):
        jpeg = saved(photo(8, 8), "JPEG").replace(b"\x08\0\x08\0\x08", b"\x08\x4e\x20\x4e\x20", 1)
        for data in png([[(0,)]], size=(20000, 20000)), jpeg:
            self.assert_refused('limit_exceeded: the picture "big" has 20000x20000 pixels', {"big": data}, *BYTES)

    def test_an_input_that_is_no_picture_or_has_no_size(self):
        files = {"a.png": saved(photo(8, 8)), "b.png": saved(photo(9, 8))}
        self.assert_refused("differ in size.* x@1x3x224x224", files, *BYTES, model=network("n,3,h,w"))
        self.assert_refused(
            "no picture of 1 or 3", files, *BYTES, model=parse("g (float[n,5] x) => (float[n,5] y) { y = Relu (x) }")
        )
        self.assert_refused("both pictures and the array", {**files, "labels.npy": npy([0, 1])}, *BYTES)


class Mending(unittest.TestCase):
    """The refusal's line of NumPy, run as it is, gives the file that the plain array does."""

    ROWS = np.round(normal(10, 6), 3).astype(np.float64)

    def assert_mended(self, name, data, shape=(6,)):
        sizes = ",".join(map(str, shape))
        model = parse(f"g (float[n,{sizes}] x) => (float[n,{sizes}] y) {{ y = Mul (x, w) }}", w=normal(*shape))
        with self.assertRaises(Refusal) as refusal:
            convert(model, data)
        (line,) = re.findall(r"numpy\.save\(.*\)", str(refusal.exception))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(data)
            exec(line.replace('"samples.', f'"{folder}/samples.'), {"numpy": np})
            mended = Path(folder, "samples.npy").read_bytes()
        self.assertEqual(convert(model, mended), convert(model, npy(self.ROWS.reshape(-1, *shape))))

    def test_a_table_of_text(self):
        plain = "".join(",".join(map(str, row)) + "\n" for row in self.ROWS)
        numbered = "".join(f"{i},{line}\n" for i, line in enumerate(plain.splitlines()))
        for name, data in {
            "plain": plain.encode(),
            "header": ("Größe,b,c,d,e,f\n" + plain).replace("\n", "\r\n").encode("cp1252"),
            "title": ("Measurements\n\na,b,c,d,e,f\n" + plain).encode(),
            "excel": plain.replace(",", ";").replace(".", ",").encode("utf-8-sig"),
            "unicode text": plain.replace(",", "\t").encode("utf-16"),
            "savetxt": plain.replace(",", "  ").encode(),
            "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', plain).encode(),
            "pandas": (",0,1,2,3,4,5\n" + numbered).encode(),
            "old Mac": plain.replace("\n", "\r").encode(),
            "last comma": plain.replace("\n", ",\n").encode(),
            "class names": plain.replace("\n", ",setosa\n").encode(),
        }.items():
            with self.subTest(name):
                self.assert_mended("samples.csv", data)
        self.assert_mended("samples.csv", plain.encode(), (2, 3))

    def test_a_bad_cell_does_not_cost_its_column_or_its_row(self):
        for table in b"n/a,2,3\n4,5,6\n", b"1,n/a,3\n4,5,6\n":
            with self.assertRaisesRegex(Refusal, 'delimiter=",", encoding'):
                convert(COLOURS, table)

    def test_an_array_for_each_sample(self):
        for arrays in self.ROWS, self.ROWS[:, None]:
            data = io.BytesIO()
            np.savez(data, *arrays)
            self.assert_mended("samples.npz", data.getvalue())
