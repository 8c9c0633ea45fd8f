"""How many results have the reference's very bits, by op."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from framework_workers.execute.replies import TensorKind
from pytest_tensorspec.config.thresholds import BITWISE
from pytest_tensorspec.judge.verdicts import Step
from pytest_tensorspec.report.records import Record, TensorRecord
from pytest_tensorspec.report.text import inert

COLUMNS = ("op", "target", "identical cases", "outputs", "gradients", "max_ulp")
_NOT_BY_ELEMENT = (Step.SHAPE_ONLY, Step.DISTRIBUTION)


@dataclass(slots=True)
class _Share:
    identical: int = 0
    compared: int = 0

    def add(self, tensors: list[TensorRecord]) -> None:
        if tensors:
            self.compared += 1
            self.identical += all(tensor.identical for tensor in tensors)

    def __str__(self) -> str:
        if not self.compared:
            return "-"
        return f"{self.identical} of {self.compared} ({100 * self.identical // self.compared}%)"


class _OfOp:
    def __init__(self) -> None:
        self.cases, self.outputs, self.gradients, self.max_ulp = _Share(), _Share(), _Share(), 0.0


class Identical:
    def __init__(self) -> None:
        self.cases = _Share()
        self.is_asked_for = False
        """Whether a threshold rule of the run is about bits or ulps."""
        self._by_op: defaultdict[tuple[str, str], _OfOp] = defaultdict(_OfOp)

    def add(self, record: Record) -> None:
        """A tensor of another shape or dtype is not identical. Random draws are left out."""
        if record.reference is None or record.basis is None:
            return
        rules = " ".join(record.basis.thresholds)
        self.is_asked_for |= any(word in rules for word in (BITWISE.text, "identical", "max_ulp"))
        tensors = [
            each
            for each in record.tensors
            if each.rule != Step.SIDE_EFFECT
            and not each.variation
            and (each.identical is not None or each.rule == Step.STRUCTURE)
        ]
        if not tensors or any(each.rule in _NOT_BY_ELEMENT for each in record.tensors):
            return
        of_op = self._by_op[record.op, record.target]
        self.cases.add(tensors)
        of_op.cases.add(tensors)
        of_op.outputs.add([each for each in tensors if each.kind is not TensorKind.GRADIENT])
        of_op.gradients.add([each for each in tensors if each.kind is TensorKind.GRADIENT])
        of_op.max_ulp = max(of_op.max_ulp, *(each.max_ulp or 0.0 for each in tensors))

    def rows(self) -> list[tuple[str, ...]]:
        """The smallest share first."""
        ordered = sorted(
            self._by_op.items(), key=lambda each: (each[1].cases.identical / each[1].cases.compared, each[0])
        )
        return [
            (*key, str(op.cases), str(op.outputs), str(op.gradients), f"{op.max_ulp:.3g}")
            for key, op in ordered
        ]

    def table(self, most: int | None) -> Iterator[str]:
        rows = [COLUMNS, *self.rows()[:most]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            yield inert("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
        if len(self._by_op) >= len(rows):
            yield f"  and {len(self._by_op) - len(rows) + 1} more ops; -v lists them all"
