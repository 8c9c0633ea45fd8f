"""What is known of a program's tensors without running it: their shapes, their memory and their possible values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from framework_workers.datagen.storage import decode, encode
from framework_workers.spec import DType

INPUT, COMPUTED = "x", "t"
"""What the names of tensors start with."""
MOST_VALUES = 1 << 16
"""The most possible values that the model keeps for a tensor, or pairs up for an op."""
_LARGEST = 1 << 24
"""No value is larger, so the model's own float64 arithmetic is exact even for a product."""


class Unfit(Exception):
    """A step that would be invalid or undefined where it was drawn. Another is drawn in its place."""


def require(condition: object) -> None:
    if not condition:
        raise Unfit


@dataclass(frozen=True, slots=True)
class Contents:
    """Every value that a tensor's elements can have, whatever the seed of the run."""

    possible: np.ndarray
    """Sorted, as float64."""
    exact: bool = True
    """False once a step has rounded. `possible` is then only an estimate."""
    signed_zeros: bool = True
    """Whether the sign of each zero is defined. After `maximum(0.0, -0.0)`, for one, it is not."""

    @classmethod
    def of(
        cls, values: object, *sources: Contents, exact: bool = True, signed_zeros: bool = True
    ) -> Contents:
        """Of a result, which is no more certain than the `sources` from which it is computed."""
        return cls(
            np.unique(np.asarray(values, np.float64)),
            exact and all(each.exact for each in sources),
            signed_zeros and all(each.signed_zeros for each in sources),
        )

    def __or__(self, other: Contents) -> Contents:
        return Contents.of(np.concatenate([self.possible, other.possible]), self, other)

    def fits(self, dtype: DType) -> bool:
        """Whether the dtype holds every value as it is. Values that are rounded anyway need a wide float."""
        if not (np.abs(self.possible) <= _LARGEST).all():
            return False
        if not self.exact:
            return dtype.kind == "float" and dtype.itemsize >= 4
        if self.possible[0] < dtype.lowest or self.possible[-1] > dtype.highest:
            return False
        return bool((decode(encode(self.possible, dtype), dtype) == self.possible).all())

    def summed(self, terms: int) -> Contents:
        """Of up to so many terms, so that every partial sum is covered, in whichever order they are added."""
        low, high = terms * min(self.possible[0], 0), terms * max(self.possible[-1], 0)
        if not self.exact:
            return Contents.of(np.linspace(low, high, 9), self, signed_zeros=False)
        spacing = 1.0
        while (self.possible % spacing).any():
            spacing /= 2
        require((high - low) / spacing < MOST_VALUES)
        return Contents.of(np.arange(low, high + spacing, spacing), signed_zeros=False)


@dataclass(eq=False, slots=True)
class Memory:
    """What a tensor shares with its views."""

    contents: Contents
    is_row_major: bool = False
    """True where that is certain, which it is only for an input."""
    writable: bool = True


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """A named tensor of the program."""

    name: str
    dtype: DType
    places: np.ndarray
    """For each element, a number that stands for its place in the memory. numpy's views of it model the program's."""
    memory: Memory
    expanded: bool = False
    """Whether it is, or comes from, a view in which elements share a place."""

    def __str__(self) -> str:
        return self.name

    @property
    def is_input(self) -> bool:
        return self.name.startswith(INPUT)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.places.shape

    @property
    def ndim(self) -> int:
        return self.places.ndim

    @property
    def contents(self) -> Contents:
        return self.memory.contents

    def overlaps(self, other: Value) -> bool:
        return self.memory is other.memory and bool(np.isin(self.places, other.places).any())
