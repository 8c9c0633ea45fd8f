"""Faults that spoil a finished float32 result or gradient, before it is rounded to the input's dtype.

Each changes a matrix in place: the tensor, with its last axis as the columns. `size` is a relative error, and `rng`
chooses the place.
"""

from collections.abc import Callable
from typing import NamedTuple

from accumulators import TAIL

TILE = 16


def _scale(matrix, size, rng):
    matrix *= 1 + size


def _row(matrix, size, rng):
    matrix[rng.randrange(len(matrix))] *= 1 + size


def _tile(matrix, size, rng):
    top, left = (TILE * rng.randrange(length // TILE) for length in matrix.shape)
    matrix[top : top + TILE, left : left + TILE] *= 1 + size


def _element(matrix, size, rng):
    matrix.view(-1)[rng.randrange(matrix.numel())] *= 1 + size


def _zero_smallest(matrix, size, rng):
    smallest = matrix.abs().view(-1).argsort(stable=True)[: int(0.3 * matrix.numel())]
    matrix.view(-1)[smallest] = 0


def _drop_last_elements(matrix, size, rng):
    matrix.view(-1)[-TAIL:] = 0


def _swap_rows(matrix, size, rng):
    row = rng.randrange(len(matrix) - 1)
    matrix[[row, row + 1]] = matrix[[row + 1, row]]


def _as_matrix(tensor):
    return tensor.reshape(-1, tensor.shape[-1] if tensor.ndim else 1)


class Spoiler(NamedTuple):
    change: Callable
    least_rows: int = 1
    least_columns: int = 1

    def fits(self, tensor):
        rows, columns = _as_matrix(tensor).shape
        return rows >= self.least_rows and columns >= self.least_columns

    def spoiled(self, tensor, size, rng):
        matrix = _as_matrix(tensor.detach()).contiguous().clone()
        self.change(matrix, size, rng)
        return matrix.reshape(tensor.shape)


SPOILERS = {
    "scale": Spoiler(_scale),
    "row": Spoiler(_row, least_rows=2),
    "tile": Spoiler(_tile, least_rows=TILE, least_columns=TILE),
    "element": Spoiler(_element, least_columns=2),
    "smallest zeroed": Spoiler(_zero_smallest, least_columns=2),
    "last elements dropped": Spoiler(_drop_last_elements, least_columns=TAIL + 1),
    "rows swapped": Spoiler(_swap_rows, least_rows=2),
}
