"""What the client raises: one class for each `code` of the daemon's problems."""

from __future__ import annotations

from typing import Any


class QuantdError(Exception):
    """The base of everything that goes wrong between the client and the daemon."""


class UnreachableError(QuantdError):
    """No daemon answered, or what answered was not quantd."""


class RefusedError(QuantdError):
    """The daemon answered with a problem. Raised as itself for a code newer than this client."""

    def __init__(self, problem: dict[str, Any], request_id: str | None = None) -> None:
        super().__init__(problem, request_id)
        self.problem = problem
        self.request_id = request_id
        self.status: int | None = problem.get("status")
        self.code: str = problem["code"]
        self.detail: str = problem.get("detail", "")
        self.nodes: list[dict[str, str]] = problem.get("nodes", [])
        self.remedy: dict[str, Any] | None = problem.get("remedy")
        self.report: dict[str, Any] | None = problem.get("report")

    def __str__(self) -> str:
        is_said = self.remedy and not self.remedy.get("options") and self.detail.endswith(self.remedy["text"])
        return f"{self.detail} ({self.code}){_advice(None if is_said else self.remedy)}"


class InvalidOptionError(RefusedError):
    """An option is unknown, out of range, or contradicts another."""


class InvalidModelError(RefusedError):
    """The model is truncated or damaged."""


class InvalidRangesError(RefusedError):
    """A range is unknown, reversed or not finite."""


class InvalidSamplesError(RefusedError):
    """The samples are damaged, not finite, or do not fit the model's inputs."""


class UnauthorizedError(RefusedError):
    """The token is missing or wrong."""


class ForbiddenError(RefusedError):
    """The daemon does not answer to this host name."""


class NotFoundError(RefusedError):
    """There is no such job, or it has expired."""


class MethodNotAllowedError(RefusedError):
    """The route does not take this method."""


class NotFinishedError(RefusedError):
    """The job is still queued or running."""


class TooLargeError(RefusedError):
    """The model is larger than the daemon takes."""


class UnsupportedFormatError(RefusedError):
    """The file is not a TensorFlow graph; `detail` says how to get one."""


class TrainingOpsFoundError(RefusedError):
    """The graph already has gradients or an optimizer; `nodes` names them."""


class InvalidGraphError(RefusedError):
    """The graph has a missing input, a duplicate name or a cycle."""


class UnsupportedGraphError(RefusedError):
    """The graph is valid, but this mode cannot rewrite it."""


class UnknownTensorError(RefusedError):
    """`inputs` or `outputs` names a tensor that the graph lacks."""


class NoOutputsError(RefusedError):
    """No output could be guessed: give `outputs`."""


class LimitExceededError(RefusedError):
    """The rewrite needs more nodes, memory or time than the daemon allows."""


class InvalidWeightsError(RefusedError):
    """Some weights are NaN or infinite."""


class SaverIncompleteError(RefusedError):
    """A Saver in the graph has no restore op."""


class MissingVariablesError(RefusedError):
    """The mode needs trained values, and the model has none for some variables."""


class MissingRangesError(RefusedError):
    """`convert` has no range for some tensors."""


class NotFullyQuantizedError(RefusedError):
    """Under `strict`, an op stays in float; `report` says which and why."""


class AccuracyNotMetError(RefusedError):
    """No choice of precisions reaches `min_r2` or `min_snr`; `report` says how close it came."""


class DoesNotFitError(RefusedError):
    """No file is within `max_flash` and `max_ram`; `report` describes the smallest, and `remedy` has its needs."""


class IdempotencyKeyReusedError(RefusedError):
    """The key belongs to a job with another model or other options."""


class QueueFullError(RefusedError):
    """The daemon had no room for the work, through every retry."""


class InternalError(RefusedError):
    """The daemon failed; its log has `request_id`."""


class UnavailableError(RefusedError):
    """The daemon was stopping or its store was down, through every retry."""


class StorageFullError(RefusedError):
    """The daemon's disk is full."""


class QuantizationWarning(UserWarning):
    """A warning of the report, or one of the client's own, such as that ops stay in float."""

    def __init__(self, detail: str, code: str | None = None, remedy: dict[str, Any] | None = None) -> None:
        super().__init__(detail, code, remedy)
        self.detail, self.code, self.remedy = detail, code, remedy

    def __str__(self) -> str:
        return self.detail + (f" ({self.code})" if self.code else "") + _advice(self.remedy)


def _advice(remedy: dict[str, Any] | None) -> str:
    """A remedy as a line to append to a message, with its options as this client's keywords."""
    if not remedy:
        return ""
    keywords = ", ".join(f"{name}={value!r}" for name, value in remedy.get("options", {}).items())
    return f"\n  {remedy['text']}" + (f" ({keywords})" if keywords else "")


def _refusal(problem: dict[str, Any], request_id: str | None = None) -> RefusedError:
    """The exception for a problem: `too_large` gives a TooLargeError."""
    name = problem["code"].title().replace("_", "") + "Error"
    kinds = (kind for kind in RefusedError.__subclasses__() if kind.__name__ == name)
    return next(kinds, RefusedError)(problem, request_id)
