"""A progress bar: redrawn on a terminal or in a notebook, one closing line in a log."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TextIO, TypeVar

_Item = TypeVar("_Item")
_WIDTH, _SECONDS_BETWEEN_DRAWS = 30, 0.1


def track(items: Iterable[_Item], total: int | None, stream: TextIO) -> Iterator[_Item]:
    live = stream.isatty() or "ipykernel" in sys.modules
    start = "\r" if live else ""
    done, began = 0, time.monotonic()
    drawn = began

    def draw(end: str) -> None:
        bar = f"[{'#' * (_WIDTH * done // total):{_WIDTH}}] {done}/{total}" if total else done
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
