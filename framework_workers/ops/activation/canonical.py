"""Activations that draw random numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from framework_workers.views import Arrays, Sample, View


class RandomSlopes(View):
    """`rrelu` in training. The slopes are a sample, and are taken out of the result and the gradient.

    What remains is `x` and the cotangent, provided that each slope is within its bounds and that the backward
    pass used the same ones.
    """

    def applies(self) -> bool:
        given = self.arguments
        return (
            given["training"]
            and given["lower"] < given["upper"]
            and self.raw["out"].shape == given["x"].shape
        )

    def _slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the result shows a slope, and each element's slope."""
        x = self.arguments["x"]
        shown = (x < 0) & np.isfinite(x)
        return shown, np.where(shown, self.raw["out"] / np.where(shown, x, 1), 1)

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        shown, slopes = self._slopes()
        allowed = np.clip(slopes, self.arguments["lower"], self.arguments["upper"])
        restored = outputs["out"] + (1 - allowed) * np.where(shown, self.arguments["x"], 0)
        return {"out": restored, "out.slopes": Sample(slopes[shown])}

    def cotangents(self, drawn: Arrays) -> Arrays:
        """At 0 and -inf the result does not show which slope was drawn."""
        return {"out": np.where(self._slopes()[0] | (self.arguments["x"] > 0), drawn["out"], 0)}

    def gradients(self, gradients: Arrays) -> dict[str, Any]:
        missing = (1 - self._slopes()[1]) * self.weights["out"]
        return {
            name: each + missing if each.shape == missing.shape else each for name, each in gradients.items()
        }
