"""What the judge may ask for. It sees figures, and does not know where the tensors lie."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from framework_workers.messages import Output, Reply
from framework_workers.metrics import Location, Metrics

TARGET, REFERENCE, ARBITER = "target", "reference", "arbiter"
SIDES = (TARGET, REFERENCE)


class Bench(Protocol):
    names: dict[str, str]
    """The NAME of each side that there is."""

    def run(self, side: str, study: str = "plain", **options: Any) -> Reply:
        """Run one of `framework_workers.studies`. Asking again costs nothing."""
        ...

    def measure(self, a: Output, b: Output, rtol: float) -> Metrics: ...

    def locate(self, a: Output, b: Output, rtol: float, atol: float) -> Location: ...

    def values(self, output: Output) -> np.ndarray:
        """All of a result, on the host."""
        ...

    def independent(self, first: str, second: str) -> bool:
        """False where two sides share a framework, and so may share a fault."""
        ...


def result_of(bench: Bench, side: str, like: Output, study: str = "plain") -> Output | None:
    """A side's result with the name and shape of `like`, if the study gives one."""
    outputs = bench.run(side, study).outputs
    return next(
        (
            o
            for o in outputs
            if (o.name, o.shape) == (like.name, like.shape) and o.compare in ("value", "absent")
        ),
        None,
    )
