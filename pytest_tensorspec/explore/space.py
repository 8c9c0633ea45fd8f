"""The valid calls around one case: which of its parts may change, and what must hold afterwards."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from framework_workers.datagen import generate
from framework_workers.datagen.storage import decode, encode
from framework_workers.spec import DType, SpecError, TensorSpec
from framework_workers.spec.dtypes import FLOAT64, INT64
from framework_workers.spec.nests import map_specs, specs_in
from framework_workers.spec.signature import NO_GRADIENT, Signature
from framework_workers.spec.tensors import NO_STATS
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.domains import constrained, with_domains
from pytest_tensorspec.catalog.undefined import OUTSIDE_DOMAIN, Undefined

LITERAL = 4096
"""The most elements that a call's tensors are written out with. That many always fit on a line."""
_STRUCTURE = frozenset(
    {"positive_definite", "symmetric", "hermitian", "diagonally_dominant", "lower_triangular"}
    | {"upper_triangular", "normalized", "unique", "sorted"}
)
_POSITIONS = frozenset({"index", "static", "sizes"})
_ONE = np.ones(())


@dataclass(frozen=True, slots=True)
class Slot:
    """The place of one tensor in the call."""

    parameter: str
    roles: frozenset[str]
    written: TensorSpec
    """What the case's author wrote, without anything that the catalog added."""
    free: bool
    """Whether its values may be chosen. If not, they always come from its stats or its domain."""
    has_domain: bool


@dataclass(frozen=True, slots=True)
class Point:
    """One call: a tensor for each slot, and the arguments that hold no tensor."""

    tensors: tuple[TensorSpec, ...]
    options: dict[str, Any]

    def with_tensor(self, at: int, spec: TensorSpec) -> Point:
        return replace(self, tensors=(*self.tensors[:at], spec, *self.tensors[at + 1 :]))

    def with_option(self, name: str, value: Any) -> Point:
        return replace(self, options=self.options | {name: value})

    @property
    def size(self) -> int:
        return sum(spec.size for spec in self.tensors)


def bare(spec: TensorSpec) -> TensorSpec:
    return replace(spec, constraints=NO_STATS[spec.dtype.kind], elements=None)


def is_structured(spec: TensorSpec) -> bool:
    """Whether its stats tie its elements to each other, so that none can be changed alone."""
    return not _STRUCTURE.isdisjoint(spec.constraints.given())


def _is_constrained(spec: TensorSpec) -> bool:
    return spec.elements is not None or bool(spec.constraints.given())


def holding(spec: TensorSpec, values: np.ndarray) -> TensorSpec:
    """The spec with those values, rounded to its dtype. Equal ones are written as one."""
    with np.errstate(all="ignore"):
        flat = decode(encode(np.asarray(values).reshape(-1), spec.dtype), spec.dtype)
    if not spec.size:
        return bare(spec)
    if flat.tobytes() == flat[:1].tobytes() * flat.size:
        flat = flat[:1]
    return replace(bare(spec), elements=tuple(flat.tolist()))


def values_of(spec: TensorSpec, key: str = "") -> np.ndarray:
    return decode(generate(spec, key), spec.dtype)


def _witnesses(spec: TensorSpec) -> np.ndarray:
    """The elements that are written out. For a tensor given by stats, the extremes that they allow."""
    if spec.elements is not None:
        found = np.array(spec.elements, complex if spec.dtype.kind == "complex" else float)
        return found.reshape(spec.shape) if found.size == spec.size else found
    stats = spec.constraints.given()
    flagged = (("has_nan", math.nan), ("has_inf", math.inf), ("zero_ratio", 0.0))
    bounds = [stats[name] for name in ("min", "max", "low") if name in stats]
    return np.array([*bounds, *(value for name, value in flagged if name in stats)], float)


class Space:
    def __init__(self, case: Case, catalog: Catalog) -> None:
        """Raises CaseError where the case's op is unknown, or its arguments do not bind."""
        self.case = case = catalog.complete(case)
        self.op = op = catalog.op(case.op)
        self.signature = op.signature or Signature.accepting(case.args, dict(case.kwargs))
        self.rules, self.choices = catalog.undefined(op), catalog.choices(op)
        self._given = given = self.signature.bind(case.args, dict(case.kwargs))
        options = {name: value for name, value in given.items() if not specs_in(value)}
        self.start = Point(tuple(specs_in(list(given.values()))), options)
        names = [name for name, value in given.items() for _ in specs_in(value)]
        self.slots = list(map(self._slot, names, self.start.tensors, self._in_domains(self.start)))

    def _slot(self, name: str, spec: TensorSpec, ordinary: TensorSpec) -> Slot:
        roles, domain = frozenset(self.signature.parameters[name].roles), self.op.domain.get(name, {})
        written = bare(spec) if self.case.imported else spec
        counts = spec.dtype.kind == "int" and (
            self.op.signature is None  # Nothing says whether it is an index.
            or ("const" in roles and "rule" in domain)
            or (
                bool(domain)
                and not self.op.traits.elementwise
                and name != next(iter(self.signature.parameters))
            )
        )
        bound = (
            counts
            or not roles.isdisjoint(_POSITIONS)
            or any(map(is_structured, (written, ordinary)))
            or any(OUTSIDE_DOMAIN in rule.when and rule.covers(name, spec.dtype) for rule in self.rules)
        )
        return Slot(name, roles, written, not bound, _is_constrained(ordinary))

    def is_data(self, at: int) -> bool:
        """False for a tensor that serves as an axis, a shape or another number."""
        return self.slots[at].roles.isdisjoint({"static", "sizes"})

    def differentiable(self, at: int, spec: TensorSpec) -> bool:
        slot = self.slots[at]
        allowed = self.op.gradient and NO_GRADIENT.isdisjoint(slot.roles) and slot.parameter != "out"
        return spec.dtype.inexact and spec.dtype.itemsize > 1 and (allowed or slot.written.need_grad)

    def build(self, point: Point) -> Case:
        """Arguments stay where the case has them, and new options come last."""
        tensors, case = iter(point.tensors), self.case
        values = {name: map_specs(lambda _: next(tensors), value) for name, value in self._given.items()}
        args, kwargs = self.signature.unbind(values | point.options, case.args, dict(case.kwargs))
        kwargs |= {name: value for name, value in point.options.items() if name not in self._given}
        return Case(case.op, tuple(args), tuple(kwargs.items()))

    def point_of(self, case: Case) -> Point:
        given = self.signature.bind(case.args, dict(case.kwargs))
        options = {name: value for name, value in given.items() if not specs_in(value)}
        return Point(tuple(specs_in([given[name] for name in self._given])), options)

    def _in_domains(self, point: Point) -> tuple[TensorSpec, ...]:
        stripped = self.build(replace(point, tensors=tuple(map(bare, point.tensors))))
        return self.point_of(with_domains(stripped, self.op)).tensors

    def ordinary(self, point: Point, key: str) -> Point:
        """The point with mild, valid values. Raises SpecError where its stats do not fit its shapes."""
        tensors = []
        for at, (slot, spec, mild) in enumerate(
            zip(self.slots, point.tensors, self._in_domains(point), strict=True)
        ):
            written = slot.written
            if written.elements is not None and (not slot.free or written.shape == spec.shape):
                if written.dtype.kind != spec.dtype.kind or written.shape != spec.shape:
                    raise SpecError("values that must stay do not fit")
                mild = holding(spec, values_of(written))
            elif stats := written.constraints.given():
                if written.dtype.kind != spec.dtype.kind:
                    raise SpecError("the stats are those of another kind")
                mild = constrained(bare(spec), stats)
            elif slot.has_domain and not slot.free and mild.size and not _is_constrained(mild):
                raise SpecError("no values are valid for these shapes")
            mild = replace(mild, need_grad=spec.need_grad, is_contiguous=spec.is_contiguous)
            tensors.append(holding(mild, values_of(mild, f"{key}/{at}")) if point.size <= LITERAL else mild)
        return replace(point, tensors=tuple(tensors))

    def written_out(self, point: Point, key: str) -> Point:
        """The point with the very values that workers generate under `key`, if it is small enough."""
        if point.size > LITERAL:
            return point
        case, numbers = self.build(point), iter(range(len(point.tensors)))

        def literal(spec: TensorSpec) -> TensorSpec:
            return holding(spec, values_of(spec, f"{key}/{next(numbers)}"))

        args = map_specs(literal, case.args)
        kwargs = {name: map_specs(literal, value) for name, value in sorted(case.kwargs, key=lambda p: p[0])}
        return self.point_of(Case(case.op, args, tuple((name, kwargs[name]) for name, _ in case.kwargs)))

    def _operands(self, point: Point) -> Iterator[tuple[int | None, str, DType, np.ndarray]]:
        """Each tensor that holds data, then each number that stands for one."""
        for at, (slot, spec) in enumerate(zip(self.slots, point.tensors, strict=True)):
            if slot.free:
                yield at, slot.parameter, spec.dtype, _witnesses(spec)
        for name, value in point.options.items():
            if type(value) in (int, float) and self.is_operand(name):
                beside = point.tensors[0].dtype if point.tensors else INT64
                dtype = beside if type(value) is int or beside.inexact else FLOAT64
                yield None, name, dtype, np.array(float(value))

    def is_operand(self, name: str) -> bool:
        return not {"operand", "tensor"}.isdisjoint(self.signature.parameters[name].roles)

    def breaches(self, point: Point) -> Iterator[tuple[Undefined, int | None, np.ndarray]]:
        """Each rule that the point breaks, with the tensor and which of its elements do."""
        operands = list(self._operands(point))
        by_name = {name: values for _, name, _, values in operands}
        wants_gradient = any(spec.need_grad for spec in point.tensors)
        for rule in self.rules:
            if rule.gradient and not wants_gradient:
                continue
            covered = [
                at
                for at, spec in enumerate(point.tensors)
                if rule.covers(self.slots[at].parameter, spec.dtype)
            ]
            if rule.excludes(*([each.tensors[at] for at in covered] for each in (point, self.start))):
                yield rule, None, _ONE
            for at, name, dtype, values in operands:
                if rule.covers(name, dtype):
                    other = by_name.get(rule.other or "", _ONE)
                    if other.shape not in (values.shape, ()):
                        other = np.abs(other).max(initial=0)
                    if (found := rule.where(values, dtype, other)).any():
                        yield rule, at, found

    def is_valid(self, point: Point) -> bool:
        return next(self.breaches(point), None) is None and all(
            within_stats(slot.written, _witnesses(spec)).all()
            for slot, spec in zip(self.slots, point.tensors, strict=True)
            if slot.free
        )

    def reshaped(self, point: Point, shapes: Sequence[tuple[int, ...]]) -> Point:
        """Without values. `ordinary` gives it some."""
        tensors = (replace(bare(spec), shape=s) for spec, s in zip(point.tensors, shapes, strict=True))
        return replace(point, tensors=tuple(tensors))


def within_stats(spec: TensorSpec, values: np.ndarray) -> np.ndarray:
    """Which of the values the spec's bounds allow."""
    stats, allowed = spec.constraints.given(), np.ones(values.shape, bool)
    tests = {
        "min": lambda bound: values.real >= bound,
        "max": lambda bound: values.real <= bound,
        "real_min": lambda bound: values.real >= bound,
        "real_max": lambda bound: values.real <= bound,
        "imag_min": lambda bound: values.imag >= bound,
        "imag_max": lambda bound: values.imag <= bound,
        "low": lambda bound: values.real >= bound,
        "high": lambda bound: values.real < bound,
        "positive": lambda _: values.real > 0,
        "nonzero": lambda _: values != 0,
        "all_true": lambda _: values != 0,
        "all_false": lambda _: values == 0,
    }
    for name in stats.keys() & tests.keys():
        with contextlib.suppress(OverflowError), np.errstate(all="ignore"):
            allowed &= tests[name](stats[name])
    return allowed | np.isnan(values) if "has_nan" in stats else allowed
