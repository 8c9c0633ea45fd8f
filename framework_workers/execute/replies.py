"""What a worker reports of a call. These are facts: the judge decides what they mean."""

from __future__ import annotations

import re
from dataclasses import dataclass

from framework_workers.execute.checks.readings import Derivatives, NotApplicable, Randomness
from framework_workers.execute.metrics import Location, Metrics
from framework_workers.execute.weighing import Weighed
from framework_workers.spec import DType
from framework_workers.spec.labels import Label
from framework_workers.spec.tensors import Element


class Probe(Label):
    """A way to run a case. `probes/` has the function of each."""

    PLAIN = "plain"
    AGAIN = "again"
    UNVIEWED = "unviewed"
    UNIT_COTANGENTS = "unit cotangents"
    WIDE = "wide"
    SCALES = "scales"
    EXACTNESS = "exactness"
    NARROWING = "narrowing"
    TIES = "ties"
    ENVELOPE = "envelope"
    SAMPLES = "samples"
    OVERWRITING = "overwriting"
    SLOPES = "slopes"
    DERIVATIVES = "derivatives"
    RANDOMNESS = "randomness"
    CONDITION = "condition"
    ANSWER = "answer"
    TIMED = "timed"


class TensorKind(Label):
    OUTPUT = "output"
    GRADIENT = "gradient"
    INPUT = "input"
    """An input that the call changed, as it was afterwards."""


class Compare(Label):
    """What of a result can be compared."""

    VALUE = "value"
    SHAPE = "shape"
    """Its memory is uninitialised, so only its shape and dtype count."""
    SAMPLE = "sample"
    """It holds random draws."""
    ABSENT = "absent"
    """The framework gave no gradient, and zeros stand in for it."""
    NONE = "none"
    """The call returned None in this place."""

    @property
    def has_data(self) -> bool:
        return self not in (Compare.NONE, Compare.SHAPE)

    @property
    def by_element(self) -> bool:
        return self in (Compare.VALUE, Compare.ABSENT)


@dataclass(frozen=True, slots=True)
class Output:
    """One result of a call, and where its bytes lie."""

    name: str
    kind: TensorKind
    dtype: DType
    shape: tuple[int, ...]
    compare: Compare
    stored_as: DType
    """The dtype of the bytes. A view may keep more precision than `dtype` has."""
    undeclared: bool = False
    """For an input: nothing says that the op may change it."""
    offset: int = -1
    """Where the bytes lie in the arena, or -1 while they are still on the device."""
    key: int = -1
    """The worker's name for a result that it holds on the device."""
    exportable: bool = False
    aliases: tuple[str, ...] | None = None
    """The inputs whose memory it shares. None where that was not looked at."""
    is_exact: bool = False
    """Whether it is the oracle's, and so correctly rounded."""
    is_misshapen: bool = False
    """For a gradient: whether its shape is not its input's."""

    @property
    def is_gradient(self) -> bool:
        return self.kind is TensorKind.GRADIENT


class FailureKind(Label):
    CRASH = "crash"
    TIMEOUT = "timeout"
    REFUSED = "refused"
    """A native call's name is not that of a public tensor operation."""
    INTERNAL = "internal"
    """A fault in our own code."""
    MEMORY = "memory"
    NO_MAPPING = "no_mapping"
    """Our mapping, or the user's adapter, declined the call."""
    NO_KERNEL = "unsupported"
    """The framework has no kernel for it. `Backend.classify` gives this value."""
    ERROR = "error"


class Stage(Label):
    FORWARD = "forward"
    BACKWARD = "backward"


@dataclass(frozen=True, slots=True)
class Failure:
    kind: FailureKind
    message: str
    stage: Stage = Stage.FORWARD
    detail: str = ""
    """A traceback, or the end of what the worker printed."""
    is_deliberate: bool = False
    """Whether the exception is of a type with which frameworks decline a bad argument."""
    had_room: bool = False
    """After running out of memory: whether a generous allocation still succeeded."""
    is_missing_api: bool = False

    def quotes(self, word: str) -> bool:
        return bool(word and re.search(rf"(?<![\w`]){re.escape(word)}(?![\w`])", self.message))

    @property
    def gist(self) -> str:
        """The message's first clause, which failures of one kind have in common."""
        return re.split(r"[:,;]", self.message)[0]


@dataclass(frozen=True, slots=True)
class InputSize:
    peak: float
    """The largest finite magnitude in any float input."""


@dataclass(frozen=True, slots=True)
class LargestTerms:
    by_name: dict[str, float]
    """For each result, the largest of its elements, their movements and scales, and the terms that may cancel."""


class Exact(Label):
    """Why a result leaves no room for rounding."""

    COPIED = "copied"
    WHOLE = "whole"


@dataclass(frozen=True, slots=True)
class Exactness:
    by_name: dict[str, Exact]


@dataclass(frozen=True, slots=True)
class Narrowed:
    names: tuple[str, ...]
    """The float64 results that have only float32's precision."""


@dataclass(frozen=True, slots=True)
class Overwritten:
    names: tuple[str, ...]
    """The results of a call that a second call changed."""


@dataclass(frozen=True, slots=True)
class Slopes:
    """One element of a gradient, by finite differences."""

    one_sided: tuple[complex, ...]
    """From the left and from the right. Empty where the op's view changes what the gradient means."""
    resolution: float = 0.0
    """The least slope that rounding lets them see."""


@dataclass(frozen=True, slots=True)
class Answer:
    """One element of a result, by the oracle."""

    value: Element
    spread: float = 0.0
    """How far it moves as the inputs move by an ulp. At a kink, that is half the jump."""
    slope: float | None = None
    """For a gradient that is one slope times one cotangent."""


@dataclass(frozen=True, slots=True)
class Times:
    seconds: float
    yardsticks: dict[str, float]
    """The seconds of fixed pieces of work, timed between the op's calls."""


@dataclass(frozen=True, slots=True)
class Build:
    checksum: int


@dataclass(frozen=True, slots=True)
class Export:
    """How another process reaches a result on the GPU."""

    handle: str
    offset: int
    uuid: str
    copied: bool


@dataclass(frozen=True, slots=True)
class Comparison:
    """What a worker found on the GPU, and what it cost beyond reading both tensors in place."""

    found: Metrics | Location | Weighed | Element
    realigned: bool
    copied_on_import: bool
    unfused_because: str


Figures = (
    InputSize
    | LargestTerms
    | Exactness
    | Narrowed
    | Overwritten
    | Slopes
    | Answer
    | Derivatives
    | Randomness
    | NotApplicable
    | Times
    | Build
    | Export
    | Comparison
)


@dataclass(frozen=True, slots=True)
class Reply:
    """What came of a request. Outputs stand even where the backward pass failed, unless it spoilt the device."""

    outputs: tuple[Output, ...] = ()
    failure: Failure | None = None
    input_digest: int | None = None
    cotangent_digest: int | None = None
    figures: Figures | None = None
    """What was measured, for a request that asks for more than tensors."""
    watched_inputs: bool = False
    """False for a framework whose tensors cannot change."""
    end: int = 0
    """The arena's first free byte."""
    must_restart: bool = False
    overrun: tuple[str, ...] = ()
    """The inputs between or around whose elements the call has written."""
    eager_part: str = ""
    """In compiled mode: why a part of the call ran eagerly."""
