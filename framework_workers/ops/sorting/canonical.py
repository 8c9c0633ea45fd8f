"""Views of the indices that sorting and selecting return. `shared.selection` explains how ties are compared."""

from __future__ import annotations

from typing import Any

import numpy as np

from framework_workers.ops.shared.selection import Selection
from framework_workers.views import Arrays


class Order(Selection):
    """`argsort`, unless it is stable."""

    output = "out"

    def applies(self) -> bool:
        return not self.arguments["stable"] and super().applies()


class SortedOrder(Order):
    """A sort that gives the values, and then their order."""

    output = "out.1"


class Top(Selection):
    """`topk`. Results that need not be sorted are put in order, and each cotangent goes to a rank."""

    def _order(self) -> tuple[np.ndarray, int] | None:
        values, (rows, axis) = self.raw["out.0"], self.rows()
        if self.arguments["sorted"] or values.ndim != rows.ndim or values.shape != self.raw["out.1"].shape:
            return None
        return np.argsort(values, axis), axis

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        if order := self._order():
            outputs = {name: np.take_along_axis(each, *order) for name, each in outputs.items()}
        return super().outputs(outputs)

    def cotangents(self, drawn: Arrays) -> Arrays:
        if (order := self._order()) is None:
            return drawn
        ranks, axis = np.argsort(*order), order[1]
        return {name: np.take_along_axis(each, ranks, axis) for name, each in drawn.items()}
