"""What an exception from a framework amounts to."""

from __future__ import annotations

import re
import traceback

from framework_workers.backends import Backend, Refused, UnknownName
from framework_workers.execute.replies import Failure, FailureKind, Stage
from framework_workers.spec import Unsupported
from framework_workers.spec.errors import MissingApi
from framework_workers.transport.cuda_driver import CudaError

_MESSAGE_LENGTH = 2000
_DELIBERATE = re.compile(r"\b(ValueError|TypeError|AssertionError)\b|\((InvalidArgument|OutOfRange)\)")
"""How Python, and Paddle's C++, decline a bad argument."""


def failure_of(error: Exception, stage: Stage, backend: Backend) -> Failure:
    if isinstance(error, CudaError):  # Of our own copy to the GPU.
        raise error
    if isinstance(error, Refused):
        return Failure(FailureKind.REFUSED, str(error), stage, is_missing_api=isinstance(error, UnknownName))
    if isinstance(error, Unsupported):
        return Failure(
            FailureKind.NO_MAPPING, str(error), stage, is_missing_api=isinstance(error, MissingApi)
        )
    kind = FailureKind.MEMORY if isinstance(error, MemoryError) else FailureKind(backend.classify(error))
    message = f"{type(error).__name__}: {str(error).strip()}"[:_MESSAGE_LENGTH]
    if explanation := backend.explain(error):
        message = f"{explanation} ({message})"
    frames = traceback.format_tb(error.__traceback__)[-3:] if kind is FailureKind.ERROR else []
    return Failure(kind, message, stage, "".join(frames), is_deliberate=bool(_DELIBERATE.search(message)))
