"""What the judge concludes, as data. `report/wording.py` puts it into words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from framework_workers.execute.checks.readings import Mode, Variation
from framework_workers.execute.metrics import Location, Metrics
from framework_workers.execute.replies import Answer, Failure, Output, TensorKind
from pytest_tensorspec.config.checks import Check
from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.config.sides import Side
from pytest_tensorspec.judge.problems import Problem


class Outcome(StrEnum):
    PASSED = "passed"
    MISMATCH = "mismatch"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    INVALID = "invalid"
    KNOWN = "known"
    UNSUPPORTED = "unsupported"
    INCONCLUSIVE = "inconclusive"

    @property
    def skips(self) -> bool:
        return self in (Outcome.UNSUPPORTED, Outcome.INCONCLUSIVE)

    @property
    def fails(self) -> bool:
        return not self.skips and self not in (Outcome.PASSED, Outcome.KNOWN)


class Cause(StrEnum):
    """Why a case has its outcome. A case that passed against a reference has none."""

    RESULTS_DIFFER = auto()
    NOT_REPEATABLE = auto()
    OVERWRITES = auto()
    CHECK_FAILED = auto()
    BREAKS_DECLARATION = auto()
    """A `torch.library` op does not keep to its schema or its fake kernel."""
    SIDE_FAILED = auto()
    """It raised, died, hung or refused the call."""
    REJECTED_BY_ALL = auto()
    BAD_OPTION = auto()
    NO_BACKWARD = auto()
    ABSURD_ALLOCATION = auto()
    NO_KERNEL = auto()
    NO_MAPPING = auto()
    MISSING_API = auto()
    OUT_OF_MEMORY = auto()
    DIFFERENT_INPUTS = auto()
    DIFFERENT_COTANGENTS = auto()
    NOTHING_TO_COMPARE = auto()
    UNINFORMATIVE = auto()
    """Every output has a `Doubt`, or a sample is too small."""
    NO_THRESHOLD_RULE = auto()
    UNPARSED = auto()
    UNKNOWN_OP = auto()
    UNBOUND_ARGUMENTS = auto()
    NO_ROUTE_ON_GPU = auto()
    LOST_ON_GPU = auto()
    NO_REFERENCE = auto()
    SPOILS_WORKER = auto()
    """After it, a case fails that does not fail alone."""
    NOT_ALONE = auto()
    """It failed, but not in a fresh worker, and no one other case is to blame."""
    NO_RESULT = auto()
    """The pytest process that ran it died, or something else ended its item."""
    SKIPPED_BY_PYTEST = auto()


class Step(StrEnum):
    """What judged a tensor, where no rule of the user's did. The values are the log's `rule`."""

    STRUCTURE = "structure"
    SHAPE_ONLY = "shape and dtype"
    DISTRIBUTION = "distribution"
    EQUAL = "equal"
    EXACT = "exact"
    SIDE_EFFECT = "side effect"
    NO_NAN = "no NaN"
    ULPS = "ulps"
    DEFAULT = "default"
    FLOAT64_RERUN = "default (float64 rerun)"
    FLOAT32_REFERENCE = "default (float32 reference)"
    TIES_POOLED = "default (ties pooled)"
    SUBGRADIENT = "default (subgradient)"


class Doubt(Enum):
    """Why an agreement proves nothing."""

    ALL_NAN = auto()
    NAN_OF_UNKNOWN_INPUTS = auto()
    ILL_CONDITIONED = auto()
    SMALL_SAMPLE = auto()
    NO_GRADIENT = auto()
    NO_BACKWARD_IN_REFERENCE = auto()
    NO_ANSWER = auto()
    NO_CONDITION = auto()
    NO_ROOM = auto()
    OVERFLOWED = auto()


class Onset(NamedTuple):
    """A result's errors begin where it, or an input, reaches `2 ** power` elements or bytes."""

    power: int
    in_bytes: bool
    of_input: bool


class InPieces(NamedTuple):
    """How many pieces of a large result were rerun, and how many it has."""

    judged: int
    count: int


@dataclass(frozen=True, slots=True)
class TensorVerdict:
    output: Output
    """The target's, or the reference's where the target has none."""
    rule: Step | str
    """What judged it: a step of ours, or the text of the user's predicate."""
    metrics: Metrics | None = None
    """None where the values could not be compared."""
    problem: Problem | None = None
    location: Location | None = None
    doubt: Doubt | None = None
    zero_signs: int = 0
    """Between two modes or builds of one framework: how many zeros have different signs."""
    unanswered: int = 0
    """Against the oracle: how many elements have no right value."""
    variation: Variation | None = None
    """Set where a variation of the target's call was held against its plain call."""
    severity: Severity = Severity.WRONG
    """Of its problem, if it has one."""
    onset: Onset | None = None
    pieces: InPieces | None = None

    @property
    def passed(self) -> bool:
        return self.problem is None

    @property
    def name(self) -> str:
        return self.output.name


class Status(StrEnum):
    """What came of a check."""

    PASSED = "passed"
    FAILED = "failed"
    LACKING = "lacking"
    """The framework lacks the mode for this op."""
    ABSTAINED = "abstained"
    NOT_APPLICABLE = "not applicable"


@dataclass(frozen=True, slots=True)
class Checked:
    check: Check
    status: Status
    mode: Mode | None = None
    """For a check that has several."""
    why: str = ""
    """The exception by which the framework showed that it lacks the mode."""


class Seen(Enum):
    """What came of one attempt to name the culprit."""

    ANSWER = auto()
    """The oracle gave the right value."""
    BOTH_WRONG = auto()
    TERMS_CANCEL = auto()
    NO_ANSWER = auto()
    ANSWER_IS_UNSTEADY = auto()
    RIGHT_IN_A_PIECE = auto()
    """The sides agree on a piece of a large case, and one of them gives something else in the whole."""
    OUT_UNWRITTEN = auto()
    BREAKS_PROMISE = auto()
    NOT_THE_INPUTS_SHAPE = auto()
    ALREADY_FLOAT64 = auto()
    NO_FLOAT64_RERUN = auto()
    DIFFERS_IN_FLOAT64 = auto()
    AGREES_IN_FLOAT64 = auto()
    STEPS_MUST_ROUND = auto()
    SEVERAL_RIGHT_ANSWERS = auto()
    NO_FINITE_SLOPE = auto()
    KINK = auto()
    BELOW_RESOLUTION = auto()
    SLOPE = auto()
    ARBITER_FAILED = auto()
    ARBITER_AGREES_WITH_BOTH = auto()
    ARBITER_AGREES_WITH_NEITHER = auto()
    ARBITER_AGREES_WITH_ONE = auto()
    ARBITER_SHARES_A_FRAMEWORK = auto()
    EAGER_DEFINES = auto()
    EAGER_ORDERS_WRITES = auto()
    FORMULA_MAY_OVERFLOW = auto()
    INPUTS_MAY_OVERFLOW = auto()


@dataclass(frozen=True, slots=True)
class Evidence:
    seen: Seen
    accused: Side | None = None
    tensor: str | None = None
    """What it is about. None for whether the call is valid."""
    agreeing: Side | None = None
    """The side that the arbiter agrees with."""
    value: complex = 0
    """The slope, or the largest input."""
    answer: Answer | None = None
    failure: Failure | None = None


@dataclass(frozen=True, slots=True)
class Killed:
    """A side's worker was killed from outside, and a fresh one then ran the case."""

    side: Side
    ending: str


@dataclass(frozen=True, slots=True)
class AlsoCrashed:
    """A crash that does not decide the outcome: the arbiter's, or one while a failure was being explained."""

    side: Side
    ending: str


@dataclass(frozen=True, slots=True)
class RanOpByOp:
    """JAX differed while it was staged, and does not op by op."""

    staged: Verdict


@dataclass(frozen=True, slots=True)
class RanInFreshWorker:
    """The case failed at first, in a worker that another case had spoilt."""

    spoiler: str


@dataclass(frozen=True, slots=True)
class Replayed:
    """What came of running a worker's earlier cases again, for a failure that a fresh worker does not have."""

    victim: str
    """The id of the case that failed."""
    failed: Verdict
    sequence: tuple[str, ...]
    """The texts of cases that fail so when one worker runs them in this order. Empty where none were found."""
    earlier: int
    """How many cases the worker had run before."""


@dataclass(frozen=True, slots=True)
class PartlyEager:
    """A side in compiled mode could not make one graph of the case."""

    side: Side
    why: str


@dataclass(frozen=True, slots=True)
class OfTwin:
    """The case passed through our mapping, and the verdict is that of the framework's own call."""

    text: str


@dataclass(frozen=True, slots=True)
class InCheck:
    """The plain call ran, and the target crashed or hung in this check."""

    check: Check
    variation: Variation | None = None


Note = InCheck | Killed | AlsoCrashed | RanInFreshWorker | RanOpByOp | PartlyEager | OfTwin


class Route(StrEnum):
    """How results on a GPU were brought together. The cheapest comes first."""

    SMALL_COPY = "small-copy"
    ZERO_COPY = "zero-copy"
    DEVICE_COPY = "device-copy"
    HOST = "host"


class RouteTaken(NamedTuple):
    route: Route
    reason: str


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    cause: Cause | None = None
    tensors: tuple[TensorVerdict, ...] = ()
    unjudged: Mapping[str, Doubt] = field(default_factory=dict)
    """The gradients of which nothing was learnt, by name."""
    failures: Mapping[Side, Failure] = field(default_factory=dict)
    side: Side | None = None
    """The side that decided the outcome by raising, dying or being unable to run the case."""
    culprit: Side | None = None
    evidence: tuple[Evidence, ...] = ()
    notes: tuple[Note, ...] = ()
    checks: tuple[Checked, ...] = ()
    replayed: Replayed | None = None
    route: RouteTaken | None = None
    subjects: tuple[str, ...] = ()
    """What the cause is about: the bad option, or the results that were overwritten."""
    message: str = ""
    """For a cause that lies outside the judge, such as a line that does not parse: the error's own text."""
    known_reason: str = ""
    """Of the known difference that explains the failure."""
    failed_as: Outcome | None = None
    """The outcome before a known difference explained it."""

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASSED

    @property
    def severity(self) -> Severity | None:
        """Of a failure, even one that a known difference explains."""
        outcome = self.failed_as or self.outcome
        if outcome in (Outcome.CRASH, Outcome.TIMEOUT):
            return Severity.CRASH
        if outcome is Outcome.MISMATCH and self.failed_tensors:
            return max((each.severity for each in self.failed_tensors), key=lambda each: each.rank)
        return Severity.WRONG if outcome.fails else None

    @property
    def failure(self) -> Failure | None:
        return self.failures.get(self.side) if self.side else None

    @property
    def failed_tensors(self) -> list[TensorVerdict]:
        return [tensor for tensor in self.tensors if not tensor.passed]

    @property
    def first_failed(self) -> TensorVerdict:
        """A wrong output spoils its gradients, so outputs come first."""
        return min(self.failed_tensors, key=lambda tensor: tensor.output.kind is not TensorKind.OUTPUT)
