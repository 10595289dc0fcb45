"""PNG files and archives of them, from the standard library alone."""

import io
import random
import struct
import tarfile
import zipfile
import zlib

# Each pass of an interlaced file: its first column and row, and its steps across and down.
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(rows, depth=8, interlaced=False, size=None, after=b""):
    """`rows` holds pixels of 1 to 4 channels. `size` is what the header says, and `after` follows the pixels."""
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[len(rows[0][0])]
    lines = [
        b"\0" + b"".join(int(value).to_bytes(depth // 8, "big") for pixel in row[x::across] for value in pixel)
        for x, y, across, down in (ADAM7 if interlaced else [(0, 0, 1, 1)])
        for row in rows[y::down]
        if x < len(row)
    ]
    header = struct.pack(">IIBBBBB", *(size or (len(rows[0]), len(rows))), depth, colour_type, 0, 0, interlaced)
    data = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(b"".join(lines))) + after + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + data


def reds_and_greens(count=6, seed=0):
    """The files of two classes, by path, which tests/models/colours.pbtxt tells apart."""
    draw = random.Random(seed).randrange
    return {
        f"{name}/{i}.png": png([[(red + draw(99), 150 - red + draw(99), draw(255)) for _ in range(5)]] * 5)
        for name, red in (("a_red", 150), ("b_green", 0))
        for i in range(count)
    }


def pack(files, kind="tar"):
    """`kind` is tar, tar.gz, zip or stored.zip."""
    packed = io.BytesIO()
    if kind.endswith("zip"):
        with zipfile.ZipFile(packed, "w") as archive:
            for path, data in files.items():
                archive.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED if kind == "zip" else 0)
    else:
        with tarfile.open(fileobj=packed, mode="w:gz" if kind == "tar.gz" else "w") as archive:
            for path, data in files.items():
                entry = tarfile.TarInfo(path)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()
