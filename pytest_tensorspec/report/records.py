"""A result as plain data: what crosses xdist, what a line of the log holds, and what every report is made of.

docs/running.md explains the fields. One that has a default is left out of the log while it has that value.
"""

from __future__ import annotations

from typing import Any

import msgspec

from framework_workers.execute.replies import TensorKind
from pytest_tensorspec.baselines.changes import REGRESSIONS, Change
from pytest_tensorspec.config.sides import Side
from pytest_tensorspec.judge.verdicts import Cause, Outcome

LOG_VERSION = 1
Number = bool | int | float | str
"""Strict JSON has no NaN, infinity or complex number, so those are held as their text."""


class _Data(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class WorstElement(_Data, frozen=True):
    index: list[int]
    target: Number
    reference: Number


class TensorRecord(_Data, frozen=True):
    name: str
    passed: bool
    rule: str
    max_abs: float | None
    mean_abs: float | None
    rel: float | None
    dtype: str
    shape: tuple[int, ...]
    kind: TensorKind
    problem: str = ""
    differing: int | None = None
    worst: WorstElement | None = None
    bins: tuple[int, ...] = ()
    zero_signs: int = 0


class TimingRecord(_Data, frozen=True):
    target: float
    yardsticks: dict[str, float]
    rounds: int
    reference: float | None = None
    baseline: float | None = None
    loss_pct: float | None = None


class ExploredRecord(_Data, frozen=True):
    variants: int
    outcomes: dict[str, int]
    dismissed: dict[str, int]
    outcome: Outcome | None = None
    """Of the case as it is written, where a finding has taken its place."""


class Record(_Data, frozen=True):
    id: str
    op: str
    case: str
    file: str | None
    line: int | None
    target: str
    reference: str | None
    outcome: Outcome
    reason: str | None
    culprit: str | None
    tensors: tuple[TensorRecord, ...]
    dtypes: tuple[str, ...]
    seed: int
    versions: dict[Side, str]
    seconds: float
    column: int | None = None
    cause: str = ""
    cause_kind: Cause | None = None
    side: Side | None = None
    route: str = ""
    route_reason: str = ""
    evidence: tuple[str, ...] = ()
    detail: str = ""
    notes: tuple[str, ...] = ()
    crashed_once: tuple[str, ...] = ()
    """Those of the notes that tell of a crash which did not repeat."""
    unjudged_gradients: dict[str, str] = msgspec.field(default_factory=dict)
    """Why nothing was learnt of each."""
    known: tuple[str, ...] = ()
    known_applying: tuple[str, ...] = ()
    rerun: str = ""
    duplicates: int = 0
    duplicate_lines: tuple[int, ...] | None = None
    baseline: Change | None = None
    timing: TimingRecord | None = None
    flaky: str = ""
    explored: ExploredRecord | None = None
    findings: tuple[Record, ...] = ()
    shrunk: str = ""
    count: int = 0
    """Of a finding: how many of the calls that were tried failed so."""
    script: str = ""
    no_script: str = ""

    @property
    def name(self) -> str:
        """As in node ids and baselines."""
        return f"{self.id}[{self.target}]"

    @property
    def key(self) -> tuple[str, str, str | None]:
        """As `Job.key`."""
        return self.id, self.target, self.reference

    @property
    def regressed(self) -> bool:
        return self.baseline in REGRESSIONS

    @property
    def failed_tensors(self) -> list[TensorRecord]:
        return [tensor for tensor in self.tensors if not tensor.passed]

    @property
    def labels(self) -> dict[Side, str]:
        """Of the sides that were compared."""
        return {Side.TARGET: self.target} | ({Side.REFERENCE: self.reference} if self.reference else {})

    @property
    def versions_by_label(self) -> dict[str, str]:
        return {label: self.versions[side] for side, label in self.labels.items() if side in self.versions}

    def replace(self, **changes: Any) -> Record:
        return msgspec.structs.replace(self, **changes)

    def as_json(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)


def record_from_json(fields: dict[str, Any]) -> Record:
    """Raises `msgspec.ValidationError`, which names the field at fault."""
    return msgspec.convert(fields, Record)
