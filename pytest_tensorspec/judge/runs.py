"""What the judge may ask about one case. It sees figures, and does not know where the tensors lie."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from framework_workers.execute.metrics import Location, Metrics
from framework_workers.execute.replies import Answer, Output, Probe, Reply
from framework_workers.execute.weighing import Budget, Weighed
from framework_workers.spec.pieces import Part, Piece
from framework_workers.spec.tensors import Element
from pytest_tensorspec.config.sides import Side


class CaseRun(Protocol):
    """One case, as it runs on its sides."""

    @property
    def sides(self) -> Collection[Side]:
        """Those that can be asked."""
        ...

    def reply(self, side: Side, probe: Probe = Probe.PLAIN, **options: Any) -> Reply:
        """What a side gives for the case, run in that way. Asking again costs nothing."""
        ...

    def ask_ahead(self, side: Side, probe: Probe, **options: Any) -> None:
        """Say that a reply will be wanted, so that the side can work while another does."""
        ...

    def measure(self, a: Output, b: Output, rtol: float) -> Metrics: ...

    def weigh(self, a: Output, b: Output, budget: Budget, scale: Output | None = None) -> Weighed: ...

    def locate(
        self, a: Output, b: Output, rtol: float, atol: float, scale: Output | None = None
    ) -> Location: ...

    def locate_bits(self, a: Output, b: Output) -> Location:
        """The elements whose bits differ, of two results that are stored in one dtype."""
        ...

    def element(self, output: Output, index: int) -> Element:
        """One element, in row-major order."""
        ...

    def values(self, output: Output) -> np.ndarray:
        """All of a result, on the host."""
        ...

    def independent(self, first: Side, second: Side) -> bool:
        """False where two sides share a framework, and so may share a fault."""
        ...


class LargeCaseRun(CaseRun, Protocol):
    """Where `Criteria.is_large` is set. Every probe then also takes the option `piece`."""

    def part(self, output: Output, part: Part) -> Output:
        """A part of a result, as a result that is kept on the host."""
        ...

    def scratch(self) -> AbstractContextManager[None]:
        """What is asked for inside this is forgotten afterwards, and its memory is used again."""
        ...

    def copy_of(self, output: Output, part: Part) -> np.ndarray:
        """The same as stored elements, which are not kept."""
        ...


class CaseOracle(Protocol):
    """The oracle, for one case."""

    @property
    def has_the_op(self) -> bool: ...

    def in_piece(self, piece: Piece) -> CaseOracle: ...

    def answer(self, output: Output, index: int, *, nearby: bool) -> Answer | None:
        """One element of the result like `output`, and with `nearby` its spread. None where it has no answer."""
        ...


def result_of(
    run: CaseRun, side: Side, like: Output, probe: Probe = Probe.PLAIN, **options: Any
) -> Output | None:
    """A side's result with the name and shape of `like`, if the probe gives one."""
    for output in run.reply(side, probe, **options).outputs:
        if (output.name, output.shape) == (like.name, like.shape) and output.compare.by_element:
            return output
    return None
