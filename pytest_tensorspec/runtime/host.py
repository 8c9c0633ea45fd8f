"""The measuring half of a `CaseRun`, for results that lie in host memory."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from framework_workers.datagen.storage import decode
from framework_workers.execute import large_metrics, metrics, weighing
from framework_workers.execute.metrics import Location, Metrics, Stored
from framework_workers.execute.replies import Output
from framework_workers.execute.weighing import Budget, Weighed
from framework_workers.spec.pieces import LARGE
from framework_workers.spec.tensors import Element


def _metrics_for(output: Output) -> Any:
    return large_metrics if math.prod(output.shape) > LARGE else metrics


class HostMeasurements(ABC):
    @abstractmethod
    def stored(self, output: Output) -> Stored: ...

    def measure(self, a: Output, b: Output, rtol: float) -> Metrics:
        return _metrics_for(a).measure(self.stored(a), self.stored(b), rtol)

    def weigh(self, a: Output, b: Output, budget: Budget, scale: Output | None = None) -> Weighed:
        return weighing.weigh(self.stored(a), self.stored(b), self.stored(scale) if scale else None, budget)

    def locate(self, a: Output, b: Output, rtol: float, atol: float, scale: Output | None = None) -> Location:
        return _metrics_for(a).locate(
            self.stored(a), self.stored(b), rtol, atol, self.stored(scale) if scale else None
        )

    def locate_bits(self, a: Output, b: Output) -> Location:
        return metrics.locate_bits(self.stored(a), self.stored(b))

    def element(self, output: Output, index: int) -> Element:
        return metrics.element(self.stored(output), index)

    def values(self, output: Output) -> np.ndarray:
        stored = self.stored(output)
        return decode(stored.array, stored.dtype).copy()
