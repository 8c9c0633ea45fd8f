"""Views of the indices of running extremes and medians. `shared.selection` explains how ties are compared."""

from __future__ import annotations

from typing import Any

import numpy as np

from framework_workers.ops.reduction.conventions import median_arguments
from framework_workers.ops.shared.selection import INVALID, Extreme, Selection


class Running(Extreme):
    """`cummax` and `cummin`, whose indices repeat, but never point ahead."""

    output = "out.1"

    def forbidden(self, indices: np.ndarray) -> np.ndarray:
        return indices > np.arange(indices.shape[-1])


class Median(Selection):
    def source(self) -> tuple[np.ndarray, Any]:
        x, axis, _ = median_arguments(
            *(self.arguments[name] for name in ("x", "axis", "mode", "input", "dim"))
        )
        return x, axis


class NanMedian(Selection):
    def canonical(self, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """A row of NaNs has no median, and so no index."""
        return np.where(np.isnan(rows).all(-1, keepdims=True), INVALID, super().canonical(rows, indices))
