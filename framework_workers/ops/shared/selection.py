"""Indices that select among an input's elements, where equal elements make several answers right.

An index counts for the value that it selects: it is replaced by the first index of that value in its row. So
the comparison stays exact, and without ties it compares the indices themselves. An index that is out of range
stays as it is, and one that repeats becomes `INVALID`; neither can equal a right answer.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from framework_workers.ops.shared.axes import along_one_axis
from framework_workers.views import Arrays, View

INVALID = -1


def same_values(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Equality under which NaN equals NaN."""
    same = a == b
    if np.isnan(b).any():
        same |= np.isnan(a) & np.isnan(b)
    return same


def first_equal(rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """For each index into the last axis, the first one that selects the same value."""
    if indices.shape[-1] == 1:
        return np.argmax(same_values(rows, np.take_along_axis(rows, indices, -1)), -1)[..., None]
    order = np.argsort(rows, -1)
    ordered = np.take_along_axis(rows, order, -1)
    starts = np.ones(rows.shape, np.bool_)
    starts[..., 1:] = ~same_values(ordered[..., 1:], ordered[..., :-1])
    of_run = np.minimum.reduceat(order.reshape(-1), np.flatnonzero(starts))
    firsts = np.empty_like(order)
    np.put_along_axis(firsts, order, of_run[np.cumsum(starts) - 1].reshape(rows.shape), -1)
    return np.take_along_axis(firsts, indices, -1)


class Selection(View):
    """Values and indices along one axis, by default the last."""

    output = "out.1"

    def source(self) -> tuple[np.ndarray, Any]:
        """The array that the indices select from, and the axis. The axis None flattens."""
        axis = self.arguments["axis"]
        return self.arguments["x"], -1 if axis is None else axis

    def applies(self) -> bool:
        return self.output in self.raw and self.raw[self.output].size > 0 and self.source()[0].size > 0

    def rows(self) -> tuple[np.ndarray, int]:
        """The source with its axis last, and where that axis was."""
        x, axis = self.source()
        x, axis, _ = along_one_axis(x, axis.item() if isinstance(axis, np.ndarray) else axis)
        return np.moveaxis(x, axis, -1), axis

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        given, (rows, axis) = outputs[self.output], self.rows()
        if given.dtype.kind != "i" or given.size % (rows.size // rows.shape[-1]):
            return outputs
        indices = np.moveaxis(given.reshape(*rows.shape[:axis], -1, *rows.shape[axis:-1]), axis, -1)
        found = np.moveaxis(self.canonical(rows, indices), -1, axis)
        return {**outputs, self.output: found.reshape(given.shape).astype(given.dtype)}

    def canonical(self, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """The indices in the form that all right answers share."""
        inside = (indices >= 0) & (indices < rows.shape[-1])
        firsts = first_equal(rows, np.where(inside, indices, 0))
        return np.where(self.forbidden(indices), INVALID, np.where(inside, firsts, indices))

    def forbidden(self, indices: np.ndarray) -> np.ndarray:
        """Where an index repeats an earlier one of its row."""
        return first_equal(indices, positions := np.indices(indices.shape)[-1]) != positions


class Extreme(Selection):
    """`argmax` and `argmin`."""

    output = "out"
    widens_inputs = False

    def source(self) -> tuple[np.ndarray, Any]:
        return self.arguments["x"], self.arguments["axis"]
