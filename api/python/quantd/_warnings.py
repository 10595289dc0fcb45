"""Issues Python warnings for what a caller who does not read the report must still hear."""

from __future__ import annotations

import inspect
import warnings
from typing import Any

from .errors import QuantizationWarning, _advice

_MOST_FLOAT_OPS = 10


def warn(detail: str, code: str, remedy: dict[str, Any] | None = None) -> None:
    """The warning points at the line that called this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(QuantizationWarning(detail, code, remedy), stacklevel=level)


def warn_of_report(report: dict[str, Any]) -> None:
    for each in report["warnings"]:
        warn(each["detail"], each["code"], each.get("remedy"))


def warn_of_float_ops(report: dict[str, Any]) -> None:
    floats = [skip for skip in report["skipped"] if skip["float"]]
    lines = [
        f"{skip['node']} stays in float: {skip['detail']}{_advice(skip.get('remedy'))}"
        for skip in floats[:_MOST_FLOAT_OPS]
    ]
    if len(floats) > _MOST_FLOAT_OPS:
        lines.append(f"so do {len(floats) - _MOST_FLOAT_OPS} more ops, which quantd.inspect() lists")
    if lines:
        warn("\n".join(lines), "float_ops")
