"""The daemon's routes as methods. Needs no TensorFlow."""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import os
import re
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from . import _litert, _model_files, _progress, _upload, _warnings
from ._tensorflow import KerasInput
from ._transport import Reply, Transport
from .errors import InvalidSamplesError, _refusal

_LONGEST_POLL, _POLL_WHILE_DRAWING = 30.0, 0.25
_PAIRED_BY = {"precision": ":", "states": "="}  # the options that take a mapping, besides `inputs`
_FIGURES = {
    "snr_db": "{:.1f} dB from float",
    "r2": "r2 {:.3f}",
    "agreement": "agreement {:.1%}",
    "simulation_snr_db": "{:.1f} dB from the simulation",
    "simulation_r2": "simulation r2 {:.3f}",
}


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    """A rewritten model and its report. It can be given to any call as a model."""

    model: bytes
    report: dict[str, Any]
    _inputs: Sequence[KerasInput] = dataclasses.field(default=(), compare=False)

    @property
    def snr_db(self) -> float | None:
        """The worst output's signal-to-noise ratio against the float model, if the daemon measured any."""
        return self._worst("snr_db")

    @property
    def r2(self) -> float | None:
        """The worst output's R squared against the float model, if the daemon measured any."""
        return self._worst("r2")

    def predict(self, x: Any) -> Any:
        """Runs the .tflite file in LiteRT, on real values with any number of samples along the first axis.

        Several inputs are a dict by name, or a list in the model's order. Returns an array of real values, or for
        several outputs a dict by name. For a model with state, `x` is one sequence, from the first state.
        """
        self._require_tflite("it cannot predict")
        return _litert.predict(self.model, self.report, self._inputs, x)

    def save(self, path: str | Path) -> None:
        """Writes the model. A path that ends in .tflite takes only a TensorFlow Lite file, and .h only a header."""
        suffix = Path(path).suffix.lower()
        if suffix == ".tflite":
            self._require_tflite(f"it was not saved as {path}")
        if suffix == ".h" and self.report["options"].get("container") != "header":
            raise ValueError(
                f'this result is not a C header, so it was not saved as {path}: call rewrite with container="header"'
            )
        Path(path).write_bytes(self.model)

    def __bytes__(self) -> bytes:
        return self.model

    def __repr__(self) -> str:
        summary = self.report["summary"]
        parts = [
            f"{self.report['mode']}, {len(self.model)} bytes",
            f"{summary['layers_quantized']} of {summary['layers']} layers quantized",
            f"{summary['float_ops']} float ops",
            *self._describe_accuracy(),
        ]
        return f"<quantd.Result: {', '.join(parts)}>"

    def _require_tflite(self, consequence: str) -> None:
        if self.model[4:8] != b"TFL3":
            raise ValueError(
                f'this result of mode="{self.report["mode"]}" is not a TensorFlow Lite file, so {consequence}: '
                "call rewrite(model, samples=...) with no other mode and no container"
            )

    def _worst(self, figure: str) -> float | None:
        outputs = (self.report.get("accuracy") or {}).get("outputs", [])
        return min((each[figure] for each in outputs if each.get(figure) is not None), default=None)

    def _describe_accuracy(self) -> Iterator[str]:
        for figure, text in _FIGURES.items():
            value = self._worst(figure)
            if value is not None:
                yield text.format(value)
        task = (self.report.get("accuracy") or {}).get("task")
        if task:
            yield f"{task['metric']} {task['file']:.4g} ({task['float']:.4g} in float)"
        held_out = (self.report.get("accuracy") or {}).get("held_out")
        if held_out:
            yield f"on {held_out} held-out sample{'s' * (held_out > 1)}"
        elif held_out == 0:
            yield "with no sample held out, so new samples may do worse"


@dataclasses.dataclass(frozen=True)
class Job:
    """A job as it was when it was fetched. Times are RFC 3339."""

    id: str
    state: str
    options: dict[str, Any]
    attempts: int
    created_at: str
    started_at: str | None
    finished_at: str | None
    summary: dict[str, Any] | None
    error: dict[str, Any] | None
    name: str | None
    progress: dict[str, Any] | None


class Client:
    """One daemon. A client holds no connection, and threads may share it.

    `url` and `token` default to QUANTD_URL (else http://127.0.0.1:8421) and QUANTD_TOKEN.
    `timeout` is how many seconds the daemon may stay silent. A lost connection, a full queue and
    an unavailable daemon are tried again `retries` times. `ca_file` has the certificates to trust.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        timeout: float = 360,
        retries: int = 5,
        ca_file: str | None = None,
    ) -> None:
        url = url or os.environ.get("QUANTD_URL") or "http://127.0.0.1:8421"
        token = os.environ.get("QUANTD_TOKEN", "") if token is None else token
        self._transport = Transport(url, token.strip(), timeout, retries, ca_file)

    def rewrite(self, model: object, **options: Any) -> Result:
        """Rewrites a model, and issues the report's warnings.

        The keywords are the daemon's options, `samples`, `labels`, `validation` and `ranges`. With samples and no
        mode, the result is a .tflite file.
        """
        result = self._rewrite_silently(model, options)
        _warnings.warn_of_report(result.report)
        return result

    def inspect(self, model: object, **options: Any) -> dict[str, Any]:
        """The report that `rewrite` would give."""
        return self._post("/v1/inspect", model, options)[0].json("summary")

    def submit(self, model: object, *, idempotency_key: str | None = None, **options: Any) -> Job:
        """Queues a rewrite, and returns once the daemon has stored it.

        Retries never make a second job. With a key of your own, nor does running again.
        `name` labels the job in lists; for a path, it defaults to the file's name.
        """
        if isinstance(model, (str, os.PathLike)) and Path(model).name.isprintable():
            options.setdefault("name", Path(model).name or None)
        key = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        return _job(self._post("/v1/jobs", model, options, key)[0].json("state"))

    def wait(self, job: Job | str, timeout: float | None = None, *, progress: bool = True) -> Result:
        """The job's result. Issues its warnings. Raises its refusal, or NotFinishedError after `timeout` seconds.

        With `progress`, it draws the job's progress if standard error is a terminal or a notebook.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        with contextlib.closing(_progress.JobBar(sys.stderr, progress)) as bar:
            longest = min(_POLL_WHILE_DRAWING if bar.is_drawn else _LONGEST_POLL, self._transport.timeout / 2)
            while True:
                seconds = max(min(deadline - time.monotonic(), longest), 0)
                job = _job(self._get(f"{_path(job)}?wait={seconds:.3f}").json("state"))
                if job.state not in ("queued", "running") or time.monotonic() >= deadline:
                    break
                now = job.progress or {"stage": job.state, "fraction": 0}
                bar.draw(now["stage"], now["fraction"])
        if job.state == "failed" and job.error:
            raise _refusal(job.error)
        report = self._get(_path(job) + "/report").json("summary")
        result = Result(self._get(_path(job) + "/model").body, report)
        _warnings.warn_of_report(report)
        return result

    def job(self, job: Job | str) -> Job:
        """The job as it is now."""
        return _job(self._get(_path(job)).json("state"))

    def jobs(self, state: str | None = None) -> Iterator[Job]:
        """Every job, or those in one state, newest first."""
        after = None
        while True:
            page = self._get("/v1/jobs?" + _query({"state": state, "after": after})).json("jobs")
            yield from map(_job, page["jobs"])
            after = page.get("next")
            if not after:
                return

    def delete(self, job: Job | str) -> None:
        """Cancels the job if need be, and removes it with its files."""
        self._transport.send("DELETE", _path(job))

    def _rewrite_silently(self, model: object, options: dict[str, Any]) -> Result:
        reply, inputs = self._post("/v1/rewrite", model, options)
        body = reply.json("model")
        return Result(base64.b64decode(body["model"]), body["report"], inputs)

    def _get(self, target: str) -> Reply:
        return self._transport.send("GET", target)

    def _post(
        self, path: str, model: object, options: dict[str, Any], more: dict[str, str] | None = None
    ) -> tuple[Reply, Sequence[KerasInput]]:
        """Also returns the model's inputs in their own order, if that is known."""
        headers, model = {"Accept": "application/json", **(more or {})}, _model_files.load(model)
        options = model._complete_options(options) if hasattr(model, "_complete_options") else options
        query = _query({name: value for name, value in options.items() if name not in _upload.PARTS})
        with _upload.prepare(model, options, _given_shapes(options.get("inputs")), path == "/v1/jobs") as form:
            refusals: list[InvalidSamplesError] = []
            while True:
                try:
                    return self._transport.send("POST", f"{path}?{query}", form.upload(), headers), form.inputs
                except InvalidSamplesError as error:
                    if form.drop_labels(error.detail):
                        continue
                    refusals.append(error)
                if not form.take_as_batches(refusals[-1].detail):
                    raise refusals[0 if form.fits_neither_way(refusals[-1].detail) else -1]


def rewrite(model: object, **options: Any) -> Result:
    """`Client().rewrite`."""
    return Client().rewrite(model, **options)


def inspect(model: object, **options: Any) -> dict[str, Any]:
    """`Client().inspect`."""
    return Client().inspect(model, **options)


def submit(model: object, *, idempotency_key: str | None = None, **options: Any) -> Job:
    """`Client().submit`."""
    return Client().submit(model, idempotency_key=idempotency_key, **options)


def wait(job: Job | str, timeout: float | None = None, *, progress: bool = True) -> Result:
    """`Client().wait`."""
    return Client().wait(job, timeout, progress=progress)


def _job(fields: dict[str, Any]) -> Job:
    known: dict[str, Any] = {each.name: fields.get(each.name) for each in dataclasses.fields(Job)}
    return Job(**known)


def _path(job: Job | str) -> str:
    return "/v1/jobs/" + quote(job.id if isinstance(job, Job) else job, safe="")


def _query(options: dict[str, Any]) -> str:
    return urlencode({name: _option_text(name, value) for name, value in options.items() if value is not None})


def _option_text(name: str, value: Any) -> str:
    if name in _PAIRED_BY and isinstance(value, Mapping):
        return ",".join(_text(key) + _PAIRED_BY[name] + _text(each) for key, each in value.items())
    if name == "pixels" and isinstance(value, (list, tuple)):
        return "..".join(f"{end:g}" for end in value)
    return _text(value)


def _given_shapes(inputs: Any) -> dict[str, tuple[int, ...]]:
    """The shapes in the option `inputs`, with 1 for an open size."""
    found = re.findall(r"([^,@]+)@(-?\d+(?:x-?\d+)*)", _text(inputs))
    return {name.strip(): tuple(abs(int(size)) for size in sizes.split("x")) for name, sizes in found}


def _text(value: Any) -> str:
    """An option as the daemon spells it. A mapping gives inputs their shapes."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        return ",".join(f"{_text(name)}@{_shape(shape)}" for name, shape in value.items())
    if isinstance(value, (list, tuple)):
        return ",".join(map(_text, value))
    if isinstance(value, (set, frozenset)):
        return ",".join(sorted(map(_text, value)))
    return str(value.name if hasattr(value, "graph") else value)


def _shape(sizes: Sequence[int | None]) -> str:
    return "x".join("-1" if size is None else str(size) for size in sizes)
