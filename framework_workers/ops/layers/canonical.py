"""Dropout, compared as if nothing had been dropped, and its mask by distribution."""

from __future__ import annotations

from typing import Any

import numpy as np

from framework_workers.ops.layers.conventions import (
    SATURATION,
    alpha_affine,
    channel_axes,
    mask_shape,
    upscales,
)
from framework_workers.ops.shared.canonical import sample
from framework_workers.views import Arrays, View


class Dropout(View):
    """Adds to each dropped element what dropping took away, in the output and in the gradient.

    So the scaling is compared exactly, and a gradient must agree with the mask of its own forward pass.
    """

    margin = 0.0
    """An element shows whether it was dropped only if that moves it by more than this."""

    def __init__(self, arguments: dict[str, Any], raw: Arrays, axis: Any = None) -> None:
        super().__init__(arguments, raw)
        self.x, self.axis = arguments["x"], arguments.get("axis", axis)
        self.p = float(np.reshape(arguments["p"], -1)[0])
        self.dropped = self.shows = np.zeros(self.x.shape, np.bool_)

    def applies(self) -> bool:
        fits = "out" in self.raw and self.raw["out"].shape == self.x.shape
        return bool(fits and self.arguments["training"] and 0 < self.p < 1)

    def transform(self) -> tuple[float, float, float]:
        """The slope and the intercept for a kept element, and the result for a dropped one."""
        return 1 / (1 - self.p) if upscales(self.arguments.get("mode", "upscale_in_train")) else 1, 0, 0

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        out, (slope, intercept, blank) = outputs["out"], self.transform()
        with np.errstate(all="ignore"):
            kept = self.x * slope + intercept
            self.shows = np.isfinite(kept) & (np.abs(kept - blank) > self.margin)
            self.dropped = self.shows & (np.abs(out - blank) < np.abs(out - kept)) & np.isfinite(out)
            hidden = ~self.shows & ((np.abs(out - blank) <= 2 * self.margin) | ~np.isfinite(kept))
            restored = np.where(hidden, kept, np.where(self.dropped, out + (kept - blank), out))
        shape = mask_shape(self.x.shape, self.axis)
        shared = tuple(at for at, length in enumerate(shape) if length == 1)
        some_dropped, some_kept = (mask.any(shared) for mask in (self.dropped, self.shows & ~self.dropped))
        return {
            "out": restored,
            "out.mask": sample(some_kept[some_dropped | some_kept]),
            "out.mask_is_shared": ~np.any(some_dropped & some_kept),
        }

    def gradients(self, gradients: Arrays) -> dict[str, Any]:
        gradient = gradients.get("grad.x")
        if gradient is None or gradient.shape != self.x.shape:
            return gradients
        dropped = self.dropped | (~self.shows & (gradient == 0))
        return gradients | {"grad.x": gradient + dropped * self.weights["out"] * self.transform()[0]}


class DropoutWithMask(Dropout):
    """ATen's dropout also returns its mask, which must be the one that it applied."""

    def __init__(self, arguments: dict[str, Any], raw: Arrays) -> None:
        training = arguments["training"] is not False
        super().__init__(arguments | {"training": training}, raw | {"out": raw["out.0"]})

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        viewed, mask = super().outputs({"out": outputs["out.0"]}), outputs["out.1"]
        agrees = mask.shape == self.x.shape and not np.any(self.shows & (mask == self.dropped))
        return {"out.0": viewed.pop("out"), "out.1.is_applied": np.bool_(agrees), **viewed}

    def gradients(self, gradients: Arrays) -> dict[str, Any]:
        self.weights["out"] = self.weights["out.0"]
        return super().gradients(gradients)


class ChannelDropout(Dropout):
    def __init__(self, arguments: dict[str, Any], raw: Arrays) -> None:
        layout = arguments["data_format"]
        super().__init__(arguments, raw, channel_axes(layout, len(layout)))


class AlphaDropout(Dropout):
    margin = 0.1

    def transform(self) -> tuple[float, float, float]:
        slope, intercept = alpha_affine(self.p)
        return slope, intercept, SATURATION * slope + intercept
