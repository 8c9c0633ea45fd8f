"""The valid calls around one case: which of its parts may change, and what must hold afterwards."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from framework_workers.datagen import generate
from framework_workers.datagen.layouts import as_laid_out
from framework_workers.datagen.storage import decode, encode
from framework_workers.spec import DType, SpecError, TensorSpec
from framework_workers.spec.dtypes import FLOAT64, INT64
from framework_workers.spec.nests import map_specs, specs_in
from framework_workers.spec.program import Apply
from framework_workers.spec.signature import NO_GRADIENT, Signature
from framework_workers.spec.tensors import NO_STATS
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.domains import constrained, with_domains
from pytest_tensorspec.catalog.programs import ProgramOp, works_in_place
from pytest_tensorspec.catalog.undefined import OUTSIDE_DOMAIN, Undefined
from pytest_tensorspec.explore.layouts import with_shape

LITERAL = 4096
"""The most elements that a call's tensors are written out with. That many always fit on a line."""
_STRUCTURE = frozenset(
    {"positive_definite", "symmetric", "hermitian", "diagonally_dominant", "lower_triangular"}
    | {
        "upper_triangular",
        "normalized",
        "unique",
        "sorted",
        "random_rank",
        "only_column",
        "causal",
        "mask_ratio",
    }
    | {"row_step", "column_step"}
)
"""Stats that tie a tensor's elements to each other."""
_POSITIONS = frozenset({"index", "static", "sizes"})
"""Roles of tensors that hold indices, axes or lengths."""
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
    """Whether the catalog constrains its values in the case as written."""


@dataclass(frozen=True, slots=True)
class Point:
    """One call: a tensor for each slot, and the arguments that hold no tensor."""

    tensors: tuple[TensorSpec, ...]
    options: dict[str, Any]
    rewritten: Case | None = None
    """Of a program that shrinking has changed. It is then what runs, and its tensors need not match the slots."""

    def with_tensor(self, at: int, spec: TensorSpec) -> Point:
        return replace(self, tensors=(*self.tensors[:at], spec, *self.tensors[at + 1 :]))

    def with_option(self, name: str, value: Any) -> Point:
        return replace(self, options=self.options | {name: value})

    @property
    def size(self) -> int:
        return sum(spec.size for spec in self.tensors)

    @property
    def has_float_option(self) -> bool:
        """With one, the tensors keep their kind: what a float does to integers is a convention."""
        return any(type(value) is float for value in self.options.values())


class Breach(NamedTuple):
    """A place where a call has no defined result."""

    rule: Undefined
    at: int | None
    """The tensor's position. None where the rule is about shapes, or about a plain number."""
    elements: np.ndarray
    """A mask of the elements that break the rule."""


class _Operand(NamedTuple):
    at: int | None
    """The tensor's position, or None for a plain number."""
    parameter: str
    dtype: DType
    values: np.ndarray


def bare(spec: TensorSpec) -> TensorSpec:
    """The spec without stats or values."""
    return replace(spec, constraints=NO_STATS[spec.dtype.kind], elements=None)


def is_structured(spec: TensorSpec) -> bool:
    """Whether its stats tie its elements to each other, so that none can be changed alone."""
    return not _STRUCTURE.isdisjoint(spec.constraints.given())


def _is_constrained(spec: TensorSpec) -> bool:
    return spec.elements is not None or bool(spec.constraints.given())


def holding(spec: TensorSpec, values: np.ndarray) -> TensorSpec:
    """The spec with those values, rounded to its dtype. Equal ones are written as one."""
    with np.errstate(all="ignore"):
        stored = encode(np.asarray(values).reshape(-1), spec.dtype)
    if not spec.size:
        return bare(spec)
    if stored.size == spec.size:  # Elements that share a place share a value.
        stored = as_laid_out(stored.reshape(spec.shape), spec.dtype, spec.layout)
    flat = decode(stored, spec.dtype).reshape(-1)
    all_same_bits = flat.tobytes() == flat[:1].tobytes() * flat.size  # `==` would mistake NaN and -0.0.
    if all_same_bits:
        flat = flat[:1]
    return replace(bare(spec), elements=tuple(flat.tolist()))


def values_of(spec: TensorSpec, key: str = "") -> np.ndarray:
    return decode(generate(spec, key), spec.dtype)


def _known_values(spec: TensorSpec) -> np.ndarray:
    """The elements that are written out. For a tensor given by stats, the extremes that they allow."""
    if spec.elements is not None:
        elements = np.array(spec.elements, complex if spec.dtype.kind == "complex" else float)
        return elements.reshape(spec.shape) if elements.size == spec.size else elements
    stats = spec.constraints.given()
    flagged = (("has_nan", math.nan), ("has_inf", math.inf), ("zero_ratio", 0.0))
    bounds = [stats[name] for name in ("min", "max", "low") if name in stats]
    return np.array([*bounds, *(value for name, value in flagged if name in stats)], float)


def _mild(slot: Slot, spec: TensorSpec, in_domain: TensorSpec) -> TensorSpec:
    """`spec` with the author's values, or else the author's stats, or else the catalog's domain."""
    written = slot.written
    if written.elements is not None and (not slot.free or written.shape == spec.shape):
        if written.dtype.kind != spec.dtype.kind or written.shape != spec.shape:
            raise SpecError("values that must stay do not fit")
        return holding(spec, values_of(written))
    if stats := written.constraints.given():
        if written.dtype.kind != spec.dtype.kind:
            raise SpecError("the stats are those of another kind")
        return constrained(bare(spec), stats)
    if slot.has_domain and not slot.free and in_domain.size and not _is_constrained(in_domain):
        raise SpecError("no values are valid for these shapes")
    return in_domain


class Space:
    """The calls around one case. It does not change once it is made.

    `start` is the case itself as a `Point`, and `slots` describes each of its tensors. Throughout this package,
    `at` is a position in `slots` and in a point's `tensors`. To make a variant, change a point's shapes, dtypes
    or options, give it values with `ordinary`, change those, and check it with `is_valid`. `build` then turns
    it into a case.
    """

    def __init__(self, case: Case, catalog: Catalog) -> None:
        """Raises CaseError where the case's op is unknown, or its arguments do not bind."""
        self.case = case = catalog.complete(case)
        self.op = op = catalog.op_of(case)
        self.signature = op.signature or Signature.accepting(case.args, dict(case.kwargs))
        self.rules, self.choices = catalog.undefined(op), catalog.choices(op)
        if isinstance(op, ProgramOp):  # Any of its tensors may reach any parameter of any step.
            rules = (rule for called in op.called.values() for rule in catalog.undefined(called))
            self.rules, self.choices = [replace(rule, of=()) for rule in rules], {}
        self._given = given = self.signature.bind(case.args, dict(case.kwargs))
        options = {name: value for name, value in given.items() if not specs_in(value)}
        self.start = Point(tuple(specs_in(list(given.values()))), options)
        names = [name for name, value in given.items() for _ in specs_in(value)]
        self.slots = list(map(self._slot, names, self.start.tensors, self._in_domains(self.start)))

    def _slot(self, name: str, spec: TensorSpec, ordinary: TensorSpec) -> Slot:
        roles = frozenset(self.signature.parameters[name].roles)
        written = bare(spec) if self.case.imported else spec
        constrained_values = (
            (spec.dtype.kind == "int" and self._may_hold_indices(name))
            or not roles.isdisjoint(_POSITIONS)
            or is_structured(written)
            or is_structured(ordinary)
            or any(OUTSIDE_DOMAIN in rule.when and rule.covers(name, spec.dtype) for rule in self.rules)
        )
        return Slot(name, roles, written, free=not constrained_values, has_domain=_is_constrained(ordinary))

    def _may_hold_indices(self, name: str) -> bool:
        """Whether integers for this parameter may be labels, counts or indices, although no role says so."""
        if self.op.signature is None:  # Nothing is known of a native call's parameters.
            return True
        domain = self.op.domain.get(name, {})
        if "const" in self.signature.parameters[name].roles and "rule" in domain:
            return True
        is_first = name == next(iter(self.signature.parameters))
        return bool(domain) and not self.op.traits.elementwise and not is_first

    def is_data(self, at: int) -> bool:
        """False for a tensor that serves as an axis, a shape or another number."""
        return self.slots[at].roles.isdisjoint({"static", "sizes"})

    def may_be_written(self, at: int) -> bool:
        parameter, case = self.slots[at].parameter, self.case
        calls = case.program.calls if case.program else [Apply(case.op, case.args, case.kwargs)]
        called = self.op.called if isinstance(self.op, ProgramOp) else {case.op: self.op}
        return parameter == "out" or any(works_in_place(call, called.get(call.op)) for call in calls)

    def differentiable(self, at: int, spec: TensorSpec) -> bool:
        slot = self.slots[at]
        allowed = self.op.gradient and NO_GRADIENT.isdisjoint(slot.roles) and slot.parameter != "out"
        dtype_has_gradients = spec.dtype.inexact and spec.dtype.itemsize > 1  # float8 has none.
        return dtype_has_gradients and (allowed or slot.written.need_grad)

    def build(self, point: Point) -> Case:
        """Arguments stay where the case has them, and new options come last."""
        if point.rewritten:
            return point.rewritten
        tensors, case = iter(point.tensors), self.case
        values = {name: map_specs(lambda _: next(tensors), value) for name, value in self._given.items()}
        args, kwargs = self.signature.unbind(values | point.options, case.args, dict(case.kwargs))
        added = [name for name in point.options if name not in self._given]
        kwargs |= {self.signature.parameters[name].keywords[0]: point.options[name] for name in added}
        return Case(case.op, tuple(args), tuple(kwargs.items()), program=case.program)

    def point_of(self, case: Case) -> Point:
        given = self.signature.bind(case.args, dict(case.kwargs))
        options = {name: value for name, value in given.items() if not specs_in(value)}
        return Point(tuple(specs_in([given[name] for name in self._given])), options)

    def _in_domains(self, point: Point) -> tuple[TensorSpec, ...]:
        """The point's tensors with the stats or values that the catalog would give a traced line."""
        stripped = self.build(replace(point, tensors=tuple(map(bare, point.tensors))))
        return self.point_of(with_domains(stripped, self.op)).tensors

    def ordinary(self, point: Point, key: str) -> Point:
        """The point with mild, valid values. Raises SpecError where its stats do not fit its shapes."""
        tensors = []
        for at, (slot, spec, in_domain) in enumerate(
            zip(self.slots, point.tensors, self._in_domains(point), strict=True)
        ):
            mild = _mild(slot, spec, in_domain)
            mild = replace(spec, constraints=mild.constraints, elements=mild.elements)
            if point.size <= LITERAL:
                mild = holding(mild, values_of(mild, f"{key}/{at}"))
            tensors.append(mild)
        return replace(point, tensors=tuple(tensors))

    def written_out(self, point: Point, key: str) -> Point:
        """The point with the very values that workers generate under `key`, if it is small enough."""
        if point.size > LITERAL:
            return point
        case, numbers = self.build(point), iter(range(len(point.tensors)))

        def literal(spec: TensorSpec) -> TensorSpec:
            return holding(spec, values_of(spec, f"{key}/{next(numbers)}"))

        args = map_specs(literal, case.args)
        # Workers number the tensors of keyword arguments in the order of their names.
        given = dict(case.kwargs)
        kwargs = {name: map_specs(literal, given[name]) for name in sorted(given)}
        return self.point_of(Case(case.op, args, tuple((name, kwargs[name]) for name in given)))

    def _operands(self, point: Point) -> Iterator[_Operand]:
        """Each tensor that holds data, then each number that stands for one."""
        for at, (slot, spec) in enumerate(zip(self.slots, point.tensors, strict=True)):
            if slot.free:
                yield _Operand(at, slot.parameter, spec.dtype, _known_values(spec))
        for name, value in point.options.items():
            if type(value) in (int, float) and self.is_operand(name):
                # A number takes the first tensor's dtype, unless it is a float among integers.
                dtype = point.tensors[0].dtype if point.tensors else INT64
                if type(value) is float and not dtype.inexact:
                    dtype = FLOAT64
                yield _Operand(None, name, dtype, np.array(float(value)))

    def is_operand(self, name: str) -> bool:
        return not {"operand", "tensor"}.isdisjoint(self.signature.parameters[name].roles)

    def breaches(self, point: Point) -> Iterator[Breach]:
        """Each rule that the point breaks, with the tensor and which of its elements do."""
        operands = list(self._operands(point))
        by_name = {operand.parameter: operand.values for operand in operands}
        wants_gradient = any(spec.need_grad for spec in point.tensors)
        for rule in self.rules:
            if rule.gradient and not wants_gradient:
                continue
            covered = [
                at
                for at, spec in enumerate(point.tensors)
                if rule.covers(self.slots[at].parameter, spec.dtype)
            ]
            if rule.excludes(
                [point.tensors[at] for at in covered], [self.start.tensors[at] for at in covered]
            ):
                yield Breach(rule, None, _ONE)
            for at, name, dtype, values in operands:
                if not rule.covers(name, dtype):
                    continue
                other = by_name.get(rule.other or "", _ONE)
                if other.shape not in (values.shape, ()):  # The elements do not pair up, so assume the worst.
                    other = np.abs(other).max(initial=0)
                elements = rule.where(values, dtype, other)
                if elements.any():
                    yield Breach(rule, at, elements)

    def is_valid(self, point: Point) -> bool:
        """Whether the call has a defined result, and keeps to the stats that the case's author wrote."""
        if next(self.breaches(point), None) is not None:
            return False
        return all(
            within_stats(slot.written, _known_values(spec)).all()
            for slot, spec in zip(self.slots, point.tensors, strict=True)
            if slot.free
        )

    def reshaped(self, point: Point, shapes: Sequence[tuple[int, ...]]) -> Point:
        """The point with those shapes, and with no stats or values until `ordinary` gives it some."""
        tensors = (with_shape(bare(spec), shape) for spec, shape in zip(point.tensors, shapes, strict=True))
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
        "whole": lambda _: values.real % 1 == 0,
        "all_true": lambda _: values != 0,
        "all_false": lambda _: values == 0,
    }
    for name in stats.keys() & tests.keys():
        with contextlib.suppress(OverflowError), np.errstate(all="ignore"):
            allowed &= tests[name](stats[name])
    return allowed | np.isnan(values) if "has_nan" in stats else allowed
