"""Fused layers whose results are partly random, undefined or packed."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from framework_workers.ops.shared.dropout import kept_factor
from framework_workers.views import Arrays, Sample, View

_LEAST_VISIBLE_SHARE = 1 / 32
"""The share of `y` below which rounding to half precision may hide whether `x` was added."""


class DropoutAdd(View):
    """Puts back what the mask dropped, in the result and the gradient, and compares the mask as a sample."""

    def applies(self) -> bool:
        call = self.arguments
        return call["training"] and 0 < call["p"] < 1 and self.raw["out"].shape == call["x"].shape

    @cached_property
    def _factor(self) -> float:
        return kept_factor(self.arguments["p"], self.arguments["mode"])

    @cached_property
    def _term(self) -> np.ndarray:
        return self.arguments["x"].astype(float) * self._factor

    @cached_property
    def _dropped(self) -> np.ndarray:
        added = self.raw["out"] - self.arguments["y"]
        return np.abs(added) < np.abs(added - self._term)

    @cached_property
    def _visible(self) -> np.ndarray:
        return np.abs(self._term) > _LEAST_VISIBLE_SHARE * np.abs(self.arguments["y"])

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        restored = outputs["out"] + self._dropped * self._term
        return {"out": restored, "out.dropped": Sample(self._dropped[self._visible].astype(float))}

    def gradients(self, gradients: Arrays) -> dict[str, Any]:
        found = gradients.get("grad.x")
        if found is None or found.shape != self._term.shape:
            return gradients
        dropped = np.where(self._visible, self._dropped, found == 0)
        return {**gradients, "grad.x": found + dropped * self.weights["out"] * self._factor}


class PackedLevels(View):
    """Each GPU generation orders the packed weights its own way, so they are compared sorted."""

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        levels = outputs["out.0"].astype(np.uint8)
        if self.arguments["algo"] == "weight_only_int4":
            levels = np.stack([levels >> 4, levels & 15])
        return {**outputs, "out.0": np.sort(levels, axis=None).astype(np.int8)}


class ResidualNorm(View):
    """The statistics are scratch space. With no weight and no bias the op only adds, and writes one result."""

    def _written(self, results: Arrays) -> Arrays:
        only_adds = self.arguments["norm_weight"] is None and self.arguments["norm_bias"] is None
        unwritten = ("out.1", "out.2", "out.3") if only_adds else ("out.2", "out.3")
        return {name: value for name, value in results.items() if name not in unwritten}

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        return self._written(outputs)

    def cotangents(self, drawn: Arrays) -> Arrays:
        return self._written(drawn)


class Permuted(View):
    """Leaves out what the kernel does not write. The probabilities are documented as a column, and traced as flat."""

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        gathers, is_scaled = self.arguments["do_gather"], self.arguments["scale"] is not None
        is_written = {"out.0": gathers, "out.3": gathers and is_scaled}
        written = {name: value for name, value in outputs.items() if is_written.get(name, True)}
        return {**written, "out.2": outputs["out.2"].reshape(-1)}
