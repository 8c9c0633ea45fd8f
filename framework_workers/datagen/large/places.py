"""Rules that go by an element's row and column alone, and so serve matrices of any size."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from framework_workers.datagen.constraints import DiagonallyDominant
from framework_workers.datagen.large.blocks import generator_for, rectangles
from framework_workers.datagen.large.rules import Rule, overwrite
from framework_workers.datagen.storage import encode
from framework_workers.spec import TensorSpec

_LONG_LOOP = 1 << 12
"""numpy is slow along a short axis, so smaller matrices are laid end to end in lines of about this length."""
_LONG_RUN = 1 << 7


class _ByPlace(Rule):
    def __init__(self, stat: str, spec: TensorSpec, key: str) -> None:
        super().__init__(stat, spec, key)
        self.height, self.width = (1, *spec.shape)[-2:]
        self._index = np.min_scalar_type(max(self.height, self.width))
        area = self.height * self.width
        line = np.arange(_LONG_LOOP // area * area)
        self._line_rows = (line % area // self.width).astype(self._index)
        self._line_columns = (line % self.width).astype(self._index)

    def pieces(self, block: np.ndarray, start: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Views that cover the block, each with its elements' rows and columns, which broadcast to it."""
        line_length = self._line_rows.size
        for piece, line, first in rectangles(block, start, line_length or self.width):
            end = first + piece.shape[1]
            if line_length:
                yield piece, self._line_rows[first:end], self._line_columns[first:end]
            else:
                rows = np.arange(line, line + len(piece)) % self.height
                yield piece, rows.astype(self._index)[:, None], np.arange(first, end, dtype=self._index)

    def where(
        self, relation: np.ufunc, block: np.ndarray, start: int, column: int | None = None
    ) -> np.ndarray:
        """Whether each element's column is in that relation to its row, or else to the column that is given."""
        mask = np.empty(block.size, np.bool_)
        for piece, rows, columns in self.pieces(mask, start):
            relation(columns, rows if column is None else self._index.type(column), out=piece)
        return mask

    def diagonal(self, block: np.ndarray, start: int) -> np.ndarray:
        return np.flatnonzero(self.where(np.equal, block, start))

    def overwrite(self, block: np.ndarray, where: np.ndarray, element: np.ndarray) -> None:
        if self.width >= _LONG_RUN and block.itemsize > 2:
            np.copyto(block, element, where=where)
        else:
            overwrite(block, where, element)


class LowerTriangular(_ByPlace):
    def apply(self, block: np.ndarray, start: int) -> None:
        self.overwrite(block, self.where(np.greater, block, start), self.stored(0))


class UpperTriangular(_ByPlace):
    def apply(self, block: np.ndarray, start: int) -> None:
        self.overwrite(block, self.where(np.less, block, start), self.stored(0))


class Causal(_ByPlace):
    def apply(self, block: np.ndarray, start: int) -> None:
        if self.dtype.kind != "bool":
            self.overwrite(block, self.where(np.greater, block, start), self.mask_value)
        elif self.stats.mask_value:
            block &= self.where(np.less, block, start)
            block |= self.where(np.greater, block, start)
        else:
            block &= self.where(np.less, block, start)
            block |= self.where(np.equal, block, start)


class DominantDiagonal(_ByPlace):
    """The other elements were made small when they were drawn."""

    draws = True

    def apply(self, block: np.ndarray, start: int) -> None:
        places = self.diagonal(block, start)
        values = DiagonallyDominant.diagonal(places.shape, generator_for(f"{self.key}/{start}"))
        block[places] = encode(values, self.dtype)


class OnlyColumn(_ByPlace):
    def apply(self, block: np.ndarray, start: int) -> None:
        self.overwrite(block, self.where(np.not_equal, block, start, self.stats.only_column), self.stored(0))


class Step(_ByPlace):
    def apply(self, block: np.ndarray, start: int) -> None:
        step = block.dtype.type(getattr(self.stats, self.stat))
        for piece, rows, columns in self.pieces(block, start):
            piece += (rows if self.stat == "row_step" else columns).astype(block.dtype) * step
