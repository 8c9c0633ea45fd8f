"""The directions in which an input is moved to see a derivative."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from framework_workers.datagen import cotangent
from framework_workers.execute.call import Call
from framework_workers.execute.checks.readings import Structure
from framework_workers.execute.inputs import Input
from framework_workers.spec.dtypes import widened
from framework_workers.spec.signature import SPARSE_LAYOUTS

_TINY = 4
"""Up to so many elements are also moved one by one, so that a kink in one does not hide the others."""


class Course(NamedTuple):
    """A kind of direction in one input, of which any number can be drawn."""

    source: Input
    lengths: np.ndarray
    """About how far each element moves in a step of 1."""
    is_hermitian: bool
    moves_zeros: bool

    def draw(self, key: str) -> np.ndarray:
        shape, dtype = self.source.spec.shape, widened(self.source.dtype)
        factors = cotangent(dtype, shape, f"{key}/{self.source.name}")
        # Cotangents have few digits, and two equal factors would leave a tie unbroken.
        factors = factors * (1 + np.arange(factors.size).reshape(shape) * 0.6180339887 % 1 / 64)
        direction = self.lengths * factors
        return (direction + _adjoint(direction)) / 2 if self.is_hermitian else direction


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return np.conj(np.swapaxes(matrices, -1, -2))


def course_of(call: Call, source: Input, structure: Structure, *, moves_zeros: bool) -> Course:
    """Each element moves in proportion to its size, which keeps signs. One that is not finite stays."""
    values = source.values
    is_square = values.ndim >= 2 and values.shape[-1] == values.shape[-2]
    is_hermitian = is_square and (
        structure is Structure.HERMITIAN
        or (structure is Structure.NONE and values.shape[-1] > 1 and np.array_equal(values, _adjoint(values)))
    )
    lengths = np.where(np.isfinite(values), np.abs(values), 0.0)
    is_sparse = any(role in SPARSE_LAYOUTS for role in call.signature.parameters[source.parameter].roles)
    if moves_zeros and not is_sparse and not (is_square and structure is Structure.TRIANGULAR):
        typical = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
        lengths = np.where(values == 0, min(typical, 1.0), lengths)
    return Course(source, lengths, is_hermitian, moves_zeros)


def courses_of(call: Call, source: Input, structure: Structure) -> list[Course]:
    relative, full = (course_of(call, source, structure, moves_zeros=each) for each in (False, True))
    courses = [relative] if np.array_equal(relative.lengths, full.lengths) else [relative, full]
    if 1 < source.spec.size <= _TINY:
        for chosen in np.eye(source.spec.size):
            lengths = full.lengths * chosen.reshape(source.spec.shape)
            courses.append(full._replace(lengths=lengths, moves_zeros=not (relative.lengths * lengths).any()))
    return [each for each in courses if each.lengths.any()]
