"""Writes through an index that repeats. Any one of the writes to an element may be the one that stays."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from framework_workers.ops.indexing.conventions import (
    as_vector,
    is_advanced,
    is_mask,
    leading_block,
    optional_subscript,
    torch_style_scatter,
    with_length,
)
from framework_workers.views import Arrays, View


class _Overwritten(View):
    """An element with several writes counts as 0 if it holds a written value, and gets no cotangent."""

    def writes(self) -> tuple[np.ndarray, Any] | None:
        """The flat position of each write, and the values. None where no write can replace another."""
        raise NotImplementedError

    def positions(self) -> np.ndarray:
        return np.arange(self.raw["out"].size).reshape(self.raw["out"].shape)

    def writes_along(
        self, indices: np.ndarray, values: Any, axis: int, broadcast: bool
    ) -> tuple[np.ndarray, Any]:
        positions = self.positions()
        if not broadcast:
            axis %= positions.ndim
            positions = leading_block(positions, with_length(indices.shape, axis, positions.shape[axis]))
        return np.take_along_axis(positions, indices, axis), values

    @cached_property
    def _collisions(self) -> tuple[np.ndarray, Any] | None:
        """A mask of the elements with several writes, and the values."""
        try:
            writes = self.writes()
        except (IndexError, ValueError):  # The framework took an invalid call, or gave a wrong shape.
            return None
        if writes is None:
            return None
        (positions, values), out = writes, self.raw["out"]
        contested = np.bincount(positions.ravel(), minlength=out.size).reshape(out.shape) > 1
        return (contested, values) if contested.any() else None

    def applies(self) -> bool:
        return self._collisions is not None

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        assert self._collisions is not None
        (contested, values), out = self._collisions, outputs["out"]
        if np.size(values) == 1:
            return outputs
        return {"out": np.where(contested & np.isin(out, values), np.zeros_like(out), out)}

    def cotangents(self, drawn: Arrays) -> Arrays:
        assert self._collisions is not None
        return {name: np.where(self._collisions[0], 0, weights) for name, weights in drawn.items()}


class Subscripted(_Overwritten):
    def __init__(self, arguments: dict[str, Any], raw: Arrays, index: str) -> None:
        super().__init__(arguments, raw)
        item = arguments[index]
        self.parts = tuple(item) if isinstance(item, tuple) or "accumulate" in arguments else (item,)

    def writes(self) -> tuple[np.ndarray, Any] | None:
        if self.arguments.get("accumulate") or all(is_mask(p) or not is_advanced(p) for p in self.parts):
            return None
        return self.positions()[self.parts], self.arguments["value"]


class OptionallyIndexed(Subscripted):
    def __init__(self, arguments: dict[str, Any], raw: Arrays) -> None:
        super().__init__(arguments, raw, "indices")
        self.parts = optional_subscript(self.parts)


class PutAlongAxis(_Overwritten):
    def writes(self) -> tuple[np.ndarray, Any] | None:
        if self.arguments["reduce"] != "assign":
            return None
        return self.writes_along(
            *(self.arguments[name] for name in ("indices", "values", "axis", "broadcast"))
        )


class Scattered(_Overwritten):
    def writes(self) -> tuple[np.ndarray, Any] | None:
        index, updates, overwrite, dim = (self.arguments[n] for n in ("index", "updates", "overwrite", "dim"))
        if arguments := torch_style_scatter(index, updates, overwrite, dim):
            assigns = self.arguments["reduce"] in (None, "assign")
            return self.writes_along(*arguments, broadcast=False) if assigns else None
        return (self.positions()[as_vector(index)], updates) if overwrite else None
