"""What the judge concludes, as data. Reports format it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from framework_workers.metrics import Location, Metrics


class Outcome(StrEnum):
    PASSED = "passed"
    MISMATCH = "mismatch"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    INVALID = "invalid"
    KNOWN = "known"
    UNSUPPORTED = "unsupported"
    INCONCLUSIVE = "inconclusive"

    @property
    def skips(self) -> bool:
        return self in (Outcome.UNSUPPORTED, Outcome.INCONCLUSIVE)

    @property
    def fails(self) -> bool:
        return not self.skips and self not in (Outcome.PASSED, Outcome.KNOWN)


@dataclass(frozen=True, slots=True)
class TensorVerdict:
    name: str
    passed: bool
    rule: str
    """What judged it."""
    dtype: str = ""
    shape: tuple[int, ...] = ()
    metrics: Metrics | None = None
    """None where the values could not be compared."""
    problem: str = ""
    location: Location | None = None
    uninformative: str = ""
    """Why the agreement proves nothing, if it does not."""

    @property
    def max_abs(self) -> float | None:
        return self.metrics.max_abs if self.metrics else None

    @property
    def mean_abs(self) -> float | None:
        return self.metrics.mean_abs if self.metrics else None

    @property
    def rel(self) -> float | None:
        return self.metrics.rel if self.metrics else None


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    reason: str = ""
    tensors: tuple[TensorVerdict, ...] = ()
    culprit: str | None = None
    evidence: tuple[str, ...] = ()
    """What was tried in order to name the culprit, and what it showed."""
    detail: str = ""
    """A traceback, or the end of a worker's output."""
    cause: str = ""
    """A few words that are the same for all cases that fail or skip in the same way."""
    side: str | None = None
    """`target` or `reference`, where one side raised, died or could not run the case."""
    notes: tuple[str, ...] = ()
    route: tuple[str, str] | None = None
    """How results on a GPU were compared, and why so."""

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASSED
