"""The measuring half of a `CaseRun`, for results that lie in host memory."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from framework_workers.datagen.storage import decode
from framework_workers.execute import metrics
from framework_workers.execute.metrics import Location, Metrics, Stored
from framework_workers.execute.replies import Output


class HostMeasurements(ABC):
    @abstractmethod
    def stored(self, output: Output) -> Stored: ...

    def measure(self, a: Output, b: Output, rtol: float) -> Metrics:
        return metrics.measure(self.stored(a), self.stored(b), rtol)

    def locate(self, a: Output, b: Output, rtol: float, atol: float) -> Location:
        return metrics.locate(self.stored(a), self.stored(b), rtol, atol)

    def values(self, output: Output) -> np.ndarray:
        stored = self.stored(output)
        return decode(stored.array, stored.dtype).copy()
