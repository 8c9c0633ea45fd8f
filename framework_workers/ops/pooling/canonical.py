"""Views of max pooling and unpooling, where several input elements have an equal right to be chosen."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from framework_workers.views import Arrays, View


def _planes(array: np.ndarray) -> np.ndarray:
    """One row for each channel of each image."""
    return array.reshape(math.prod(array.shape[:2]), math.prod(array.shape[2:]))


class PoolMask(View):
    """Compares a max pool's mask by the values that it selects, since any of equal maxima may win."""

    def applies(self) -> bool:
        return "out.1" in self.raw

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        x, mask = self.arguments["x"], outputs["out.1"]
        if mask.shape[:2] != x.shape[:2] or mask.dtype.kind != "i":
            return outputs
        planes, positions = _planes(x), _planes(mask)
        if not np.all((positions >= 0) & (positions < planes.shape[1])):
            return outputs
        chosen = np.take_along_axis(planes, positions, 1).reshape(mask.shape)
        return {**outputs, "out.1": np.zeros_like(mask), "out.1.selected": chosen}


class Unpooled(View):
    """Where several elements are sent to one position, any of them may stay. It counts as their largest."""

    def applies(self) -> bool:
        x, indices, out = self.arguments["x"], self.arguments["indices"], self.raw.get("out")
        if out is None or not x.size or x.shape != indices.shape or out.shape[:2] != x.shape[:2]:
            return False
        positions, room = _planes(indices), math.prod(out.shape[2:])
        if positions.min() < 0 or positions.max() >= room:
            return False
        self.targets = (positions + room * np.arange(len(positions))[:, None]).reshape(-1)
        self.contested = (np.bincount(self.targets, minlength=out.size) > 1).reshape(out.shape)
        return bool(self.contested.any())

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        out, sent = outputs["out"].flatten(), self.arguments["x"].reshape(-1)
        valid = np.zeros(out.size, bool)
        valid[self.targets[out[self.targets] == sent]] = True
        rivals = valid[self.targets]
        np.maximum.at(out, self.targets[rivals], sent[rivals])
        return {"out": out.reshape(self.contested.shape)}

    def cotangents(self, drawn: Arrays) -> Arrays:
        return {"out": np.where(self.contested, 0, drawn["out"])}
