"""Client for quantd, the daemon that quantizes TensorFlow graphs.

    result = quantd.rewrite("saved_model/", mode="weights")
    result.save("small.tar.gz")

TensorFlow is imported only by the calls that take or return its objects.
"""

from .calibration import calibrate
from .client import Client, Job, Result, inspect, rewrite, submit, wait
from .errors import (
    ForbiddenError,
    IdempotencyKeyReusedError,
    InternalError,
    InvalidGraphError,
    InvalidModelError,
    InvalidOptionError,
    InvalidRangesError,
    InvalidWeightsError,
    LimitExceededError,
    MethodNotAllowedError,
    MissingRangesError,
    MissingVariablesError,
    NoOutputsError,
    NotFinishedError,
    NotFoundError,
    NotFullyQuantizedError,
    QuantdError,
    QuantizationWarning,
    QueueFullError,
    RefusedError,
    SaverIncompleteError,
    StorageFullError,
    TooLargeError,
    TrainingOpsFoundError,
    UnauthorizedError,
    UnavailableError,
    UnknownTensorError,
    UnreachableError,
    UnsupportedFormatError,
    UnsupportedGraphError,
)
from .graphs import create_eval_graph, create_training_graph, lookup, to_graph
from .lite import to_tflite

__version__ = "0.1.0"
__all__ = [
    "Client",
    "ForbiddenError",
    "IdempotencyKeyReusedError",
    "InternalError",
    "InvalidGraphError",
    "InvalidModelError",
    "InvalidOptionError",
    "InvalidRangesError",
    "InvalidWeightsError",
    "Job",
    "LimitExceededError",
    "MethodNotAllowedError",
    "MissingRangesError",
    "MissingVariablesError",
    "NoOutputsError",
    "NotFinishedError",
    "NotFoundError",
    "NotFullyQuantizedError",
    "QuantdError",
    "QuantizationWarning",
    "QueueFullError",
    "RefusedError",
    "Result",
    "SaverIncompleteError",
    "StorageFullError",
    "TooLargeError",
    "TrainingOpsFoundError",
    "UnauthorizedError",
    "UnavailableError",
    "UnknownTensorError",
    "UnreachableError",
    "UnsupportedFormatError",
    "UnsupportedGraphError",
    "calibrate",
    "create_eval_graph",
    "create_training_graph",
    "inspect",
    "lookup",
    "rewrite",
    "submit",
    "to_graph",
    "to_tflite",
    "wait",
]
