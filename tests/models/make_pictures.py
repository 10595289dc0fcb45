"""Writes pictures.zip, with a small picture of each kind, for the fuzzer and the tests that inject failures.

Run it from the top of the checkout, with Pillow: python -m tests.models.make_pictures
"""

import io
from pathlib import Path

from PIL import Image

from tests.support.pictures import chunk, pack, png

ROWS = [[(12 * x, 14 * y, 7 * (x + y), 255 - x) for x in range(19)] for y in range(17)]
TURNED = Image.Exif()
TURNED[0x112] = 6


def saved(mode, kind, **settings):
    data = io.BytesIO()
    Image.open(io.BytesIO(png(ROWS))).convert("RGB").convert(mode).save(data, kind, **settings)
    return data.getvalue()


FILES = {
    "a/turned.jpg": saved("RGB", "JPEG", exif=TURNED, optimize=True),
    "a/progressive.jpg": saved("RGB", "JPEG", progressive=True),
    "a/cmyk.jpg": saved("CMYK", "JPEG", optimize=True),
    "a/grey.jpg": saved("L", "JPEG", restart_marker_blocks=2),
    "b/palette.png": saved("P", "PNG", transparency=0),
    "b/bits.png": saved("1", "PNG"),
    "b/interlaced.png": png(ROWS, interlaced=True),
    "b/deep.png": png(
        [[(999 * p[0] % 65536,) for p in row] for row in ROWS], 16, after=chunk(b"eXIf", TURNED.tobytes())
    ),
}
Path(__file__).with_name("pictures.zip").write_bytes(pack(FILES, "zip"))
