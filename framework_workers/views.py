"""Views: how to compare an op that has more than one right answer.

A view turns one side's results into quantities that every right answer shares. It runs in the worker, in
numpy and in double precision, so the framework under test has no part in it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, slots=True)
class ShapeOnly:
    """Stands for a result of which only the shape and dtype count."""


@dataclass(frozen=True, slots=True)
class Sample:
    """Independent random draws, to be compared with the other side's by distribution."""

    values: np.ndarray


PROMISES = (".in_support", ".flows")
"""A boolean of a view whose name ends so is true of every right result."""


class View:
    """The view that changes nothing. Options in the catalog become keyword arguments of `__init__`.

    A returned array that keeps a result's name keeps its dtype too. A new name, such as `out.1.selected`,
    takes the precision of the first float result. A view must cope with a wrong shape: return such a result
    unchanged, and the comparison reports it.
    """

    widens_inputs: ClassVar[bool] = True
    """A view that only tests inputs for equality can spare their copy in double precision."""

    def __init__(self, arguments: dict[str, Any], raw: Arrays) -> None:
        self.arguments = arguments
        """Every parameter's value, with arrays in the place of tensors."""
        self.raw = raw
        """The outputs as the framework gave them."""
        self.weights: Arrays = {}
        """The cotangents as drawn, once there is a backward pass."""

    def applies(self) -> bool:
        """False where these arguments leave only one right answer."""
        return True

    @property
    def keeps_gradients(self) -> bool:
        """Whether the gradients are compared as they are, for the cotangents as drawn."""
        return type(self).cotangents is View.cotangents and type(self).gradients is View.gradients

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        return outputs

    def cotangents(self, drawn: Arrays) -> Arrays:
        """What to differentiate with. An output that is left out gets no cotangent."""
        return drawn

    def gradients(self, gradients: Arrays) -> dict[str, Any]:
        return gradients

    def direction(self, step: np.ndarray) -> np.ndarray | None:
        """The change of an input along which the slope is that element of the viewed gradient which `step` marks."""
        return step if type(self).gradients is View.gradients else None
