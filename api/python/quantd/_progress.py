"""Progress bars, redrawn in place on a terminal or in a notebook."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TextIO, TypeVar

_Item = TypeVar("_Item")
_WIDTH, _SECONDS_BETWEEN_DRAWS = 30, 0.1


def _is_live(stream: TextIO | None) -> bool:
    return stream is not None and (stream.isatty() or "ipykernel" in sys.modules)


def _bar(fraction: float) -> str:
    return f"[{'#' * int(_WIDTH * fraction):{_WIDTH}}]"


class JobBar:
    """A job's stage and progress. It is wiped when it is closed, and never written to a log."""

    def __init__(self, stream: TextIO, wanted: bool) -> None:
        self._stream, self._length = stream, 0
        self.is_drawn = wanted and _is_live(stream)

    def draw(self, stage: str, fraction: float) -> None:
        if self.is_drawn:
            self._replace_line(f"{_bar(fraction)} {fraction:4.0%} {stage}")

    def close(self) -> None:
        if self._length:
            self._replace_line("")
            self._stream.write("\r")

    def _replace_line(self, line: str) -> None:
        self._stream.write("\r" + line.ljust(self._length))
        self._stream.flush()
        self._length = len(line)


def track(items: Iterable[_Item], total: int | None, stream: TextIO) -> Iterator[_Item]:
    """Counts the samples of a calibration. A log gets one closing line."""
    live = _is_live(stream)
    start = "\r" if live else ""
    done, began = 0, time.monotonic()
    drawn = began

    def draw(end: str) -> None:
        bar = f"{_bar(done / total)} {done}/{total}" if total else done
        stream.write(f"{start}calibrating {bar} samples, {time.monotonic() - began:.1f} s{end}")
        stream.flush()

    try:
        for item in items:
            yield item
            done += 1
            if live and time.monotonic() - drawn >= _SECONDS_BETWEEN_DRAWS:
                drawn = time.monotonic()
                draw("")
    finally:
        draw("\n")
