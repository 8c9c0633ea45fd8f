"""A view of `grid_sample`, for samples that fall on the edge between two pixels."""

from __future__ import annotations

from typing import Any

import numpy as np

from framework_workers.views import Arrays, View


class GridEdges(View):
    """Leaves out the few samples that the rounding of their position can move into another pixel.

    There, a nearest sample jumps, and so does a bilinear sample's gradient by the grid. A position exactly on
    the edge is still compared.
    """

    _ROUNDING = 4 * 2.0**-23

    def applies(self) -> bool:
        x, grid, out = self.arguments["x"], self.arguments["grid"], self.raw.get("out")
        if out is None or grid.shape[-1] != x.ndim - 2 or out.shape != (*x.shape[:2], *grid.shape[1:-1]):
            return False
        self.is_nearest = self.arguments["mode"] == "nearest" or self.arguments.get("sampling") == 1
        lengths, aligned = np.array(x.shape[:1:-1]), bool(self.arguments["align_corners"])
        offsets = (grid.astype(float) + 1) * (lengths - aligned) / 2
        offsets += 0.5 * (aligned == self.is_nearest)
        gaps = np.abs(offsets - np.rint(offsets))
        self.doubtful = np.any(
            (gaps > 0) & (gaps < self._ROUNDING * np.maximum(lengths, np.abs(offsets))), -1
        )
        return bool(self.doubtful.any())

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        return {"out": np.where(self.doubtful[:, None], 0, outputs["out"])} if self.is_nearest else outputs

    def cotangents(self, drawn: Arrays) -> Arrays:
        return self.outputs(drawn)

    def gradients(self, gradients: Arrays) -> dict[str, Any]:
        slopes = gradients.get("grad.grid")
        if slopes is None or slopes.shape[:-1] != self.doubtful.shape:
            return gradients
        return {**gradients, "grad.grid": np.where(self.doubtful[..., None], 0, slopes)}
