"""A result as plain data: what crosses xdist, what a line of the log holds, and what every report is made of.

docs/running.md explains the fields. One that has a default is left out of the log while it has that value.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import msgspec

from framework_workers.execute.replies import TensorKind
from pytest_tensorspec.baselines.changes import REGRESSIONS, Change
from pytest_tensorspec.cases.render import plain_id
from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.config.sides import Side
from pytest_tensorspec.judge.verdicts import Cause, Outcome, Status
from pytest_tensorspec.runtime.saved.pairing import Order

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
    max_ulp: float | None = None
    identical: bool | None = None
    problem: str = ""
    severity: Severity | None = None
    differing: int | None = None
    worst: WorstElement | None = None
    bins: tuple[int, ...] = ()
    onset: str = ""
    zero_signs: int = 0
    variation: str = ""
    """Set where `worst` holds the target's varied call against its plain one."""


class Resemblance(_Data, frozen=True):
    """An entry of docs/defects.md."""

    framework: str
    case: str
    what: str
    cause: str = ""
    """The name of a cause that several entries share."""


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


class DumpRecord(_Data, frozen=True):
    """Of a pair of saved tensors, which `tensorspec compare` logs in the place of a case."""

    name: str
    fields: dict[str, str]
    order: Order
    error: float | Literal["inf"] | None = None
    roundoff: float | None = None
    """For floats, the largest relative error of one rounding, at the precision at which they were judged."""
    noise: float | None = None
    """The error of the run given as `--noise`, where the target was held to it."""


class Basis(_Data, frozen=True):
    """What decides a verdict, apart from the case and the seed. A log is resumed only on the same basis."""

    rule: int
    target_build: str = ""
    reference_build: str = ""
    thresholds: tuple[str, ...] = ()
    catalog: str = ""
    known_differences: str = ""
    """These two are checksums."""
    repeat: bool = False
    checks: tuple[str, ...] = ()
    explore: int | None = None
    require_device_compare: bool = False
    min_severity: Severity = Severity.TAIL
    no_grad: bool = False


class RunRecord(_Data, frozen=True):
    """What holds for the whole run. Every line has it, so that it survives any cutting and joining of logs."""

    gated: bool = False
    min_verdicts: float | None = None
    warnings: tuple[str, ...] = ()


class Key(NamedTuple):
    """Equal for two results exactly when they are of one case on the same sides."""

    id: str
    variant: str
    target: str
    reference: str | None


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
    culprit_side: Side | None
    tensors: tuple[TensorRecord, ...]
    dtypes: tuple[str, ...]
    seed: int
    versions: dict[Side, str]
    seconds: float
    variant: str = ""
    basis: Basis | None = None
    run: RunRecord | None = None
    kernel: str = ""
    """For a failure, the name that all forms of its op share."""
    symptom: str = ""
    resembles: Resemblance | None = None
    fails_alike: bool = False
    """Two builds or modes of one framework both crash, hang or raise."""
    unexplained: bool = False
    """A known difference that is still a draft excuses it."""
    column: int | None = None
    severity: Severity | None = None
    cause: str = ""
    cause_kind: Cause | None = None
    side: Side | None = None
    route: str = ""
    route_reason: str = ""
    evidence: tuple[str, ...] = ()
    detail: str = ""
    crash_site: str = ""
    """The native function in which a worker died, where its stack tells."""
    notes: tuple[str, ...] = ()
    crashed_once: tuple[str, ...] = ()
    """Those of the notes that tell of a worker's death which did not decide the outcome."""
    names: dict[Side, str] = msgspec.field(default_factory=dict)
    """What the sides are called, where the target and the reference have one name."""
    partly_eager: bool = False
    sequence: tuple[str, ...] = ()
    failed_as: Outcome | None = None
    """The outcome before a known difference explained it."""
    reruns: int = 0
    unjudged_gradients: dict[str, str] = msgspec.field(default_factory=dict)
    """Why nothing was learnt of each."""
    checks: dict[str, Status] = msgspec.field(default_factory=dict)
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
    dump: DumpRecord | None = None
    test: str = ""
    """Of a result of `tensor_comparator.check`: the node id of the test that asked for it."""
    expected: bool = False
    """It is no pass, but its test did not fail, as under `pytest.raises` or `xfail`."""

    @property
    def name(self) -> str:
        """As in node ids and baselines."""
        return f"{self.id}[{self.target}]"

    @property
    def key(self) -> Key:
        # A line that does not parse is a case of its own wherever it stands.
        case_id = self.id if self.cause_kind is Cause.UNPARSED else plain_id(self.id)
        return Key(case_id, self.variant, self.target, self.reference)

    @property
    def accused(self) -> str | None:
        """The culprit, named so that it cannot be taken for the other side."""
        return self.names.get(self.culprit_side, self.culprit) if self.culprit_side else self.culprit

    @property
    def is_provisional(self) -> bool:
        """The case did not run to its end, so a resumed run takes it up again."""
        return self.cause_kind in (Cause.NO_RESULT, Cause.SKIPPED_BY_PYTEST)

    @property
    def has_verdict(self) -> bool:
        return not (self.outcome.skips or self.outcome is Outcome.INVALID or self.is_provisional)

    def fails_run(self, *, gated: bool) -> bool:
        if self.expected:
            return False
        return (self.regressed or self.cause_kind is Cause.NO_RESULT) if gated else self.outcome.fails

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
