"""What the judge knows of a case before it looks at any result."""

from __future__ import annotations

import cmath
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from framework_workers.spec import DTYPES, DType, TensorSpec
from framework_workers.spec.nests import leaves
from framework_workers.spec.operation import MappingKind, Traits
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.paddle_names import KERNEL
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.config.sides import COMPARED, REFERENCE, TARGET, Side
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.config.thresholds import Rule
from pytest_tensorspec.judge.checks.plan import CheckPlan, plan_checks
from pytest_tensorspec.judge.runs import CaseOracle

_SPECIAL_VALUES = frozenset({"has_nan", "has_inf"})


class Validity(Enum):
    """Whether the op is known to have a result for the case's inputs."""

    VALID = auto()
    """They are finite, and the catalog chose them."""
    UNKNOWN = auto()
    """They are finite and nobody chose them, and the catalog does not describe the op."""
    AS_WRITTEN = auto()
    """The case's author chose them, and may have meant them to give NaN."""


@dataclass(frozen=True, slots=True)
class Criteria:
    prefix: str = ""
    """What stands before a tensor's name when rules are matched: the op and a slash."""
    rules: Sequence[Rule] = ()
    traits: Traits = field(default_factory=Traits)
    inputs: Sequence[TensorSpec] = ()
    op: Op | None = None
    """None for finished arrays, which have nothing to do with each other."""
    mixed: DType | None = None
    """The low precision of a side that runs in mixed precision."""
    shared_formula: bool = False
    """Whether two sides run one of our formulas."""
    asks_for_nan: bool = True
    """Whether the case chose its inputs by value, so that NaN everywhere is an answer and no accident."""
    validity: Validity = Validity.AS_WRITTEN
    """Only where there is no reference."""
    repeat: bool = False
    """Whether the target must give the same bits a second time."""
    native_sides: Collection[Side] = ()
    """Those that call the framework's own function, with no mapping between."""
    compiled_side: Side | None = None
    """Where the sides are the eager and the compiled mode of one build."""
    checks: CheckPlan | None = None
    oracle: CaseOracle | None = None
    min_severity: Severity = Severity.TAIL
    is_large: bool = False
    """Whether the run is a `LargeCaseRun`."""

    @property
    def finite_inputs(self) -> bool:
        return all(
            not _has_special_values(spec) and all(map(cmath.isfinite, spec.elements or ()))
            for spec in self.inputs
        )


def criteria_for(
    case: Case, op: Op, targets: Mapping[Side, Target], settings: Settings, oracle: CaseOracle | None = None
) -> Criteria:
    inputs = case.tensors
    mappings = {side: op.mapping(target.name, target.framework).kind for side, target in targets.items()}
    return Criteria(
        prefix=f"{op.name}/",
        rules=settings.rules,
        traits=op.traits,
        inputs=inputs,
        mixed=next((DTYPES[target.amp] for target in targets.values() if target.amp), None),
        shared_formula=sum(kind is MappingKind.FORMULA for kind in mappings.values()) > 1,
        asks_for_nan=not inputs or any(map(_is_chosen_by_value, leaves((case.args, case.kwargs)))),
        validity=Validity.AS_WRITTEN if REFERENCE in targets else _validity(case, op),
        repeat=settings.repeat,
        checks=plan_checks(case, op, settings.checks) if settings.checks else None,
        op=op,
        oracle=oracle,
        min_severity=settings.min_severity,
        compiled_side=_compiled_side(op, targets),
        native_sides=[side for side, kind in mappings.items() if kind is MappingKind.NATIVE],
    )


def _validity(case: Case, op: Op) -> Validity:
    numbers = [each for each in leaves((case.args, case.kwargs)) if isinstance(each, float | complex)]
    numbers += [each for spec in case.tensors for each in spec.elements or ()]
    is_empty = any(spec.size == 0 for spec in case.tensors)  # The mean of nothing is NaN.
    if is_empty or any(map(_has_special_values, case.tensors)) or not all(map(cmath.isfinite, numbers)):
        return Validity.AS_WRITTEN
    is_plain = all(spec.elements is None and not spec.constraints.given() for spec in case.tensors)
    if case.imported or (is_plain and op.name.startswith(KERNEL) and not op.domain):
        return Validity.VALID if op.signature else Validity.UNKNOWN
    return Validity.VALID if is_plain and op.built_in and not op.domain else Validity.AS_WRITTEN


def _compiled_side(op: Op, targets: Mapping[Side, Target]) -> Side | None:
    target, reference = map(targets.get, COMPARED)
    if not (target and reference) or target.mode == reference.mode:
        return None
    ours, theirs = (
        (
            each.framework,
            each.python,
            each.packages,
            each.device,
            each.amp,
            op.operation(each.name, each.framework),
        )
        for each in (target, reference)
    )
    return None if ours != theirs else TARGET if target.mode == "compiled" else REFERENCE


def _has_special_values(spec: TensorSpec) -> bool:
    return not _SPECIAL_VALUES.isdisjoint(spec.constraints.given())


def _is_chosen_by_value(argument: object) -> bool:
    if not isinstance(argument, TensorSpec):
        return argument != argument  # A NaN.
    if argument.elements is not None:
        return argument.dtype.inexact
    return argument.size == 0 or _has_special_values(argument)
