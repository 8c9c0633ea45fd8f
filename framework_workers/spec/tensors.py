"""Tensor specs, and the `Tensor` factory that makes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from framework_workers.spec.dtypes import DTYPES, DType
from framework_workers.spec.errors import SpecError, unknown
from framework_workers.spec.layout import Layout, row_major
from framework_workers.spec.stats import STATS_BY_KIND, Stats

MAX_RANK = 32
MAX_DIMENSION = 2**63 - 1
Element = bool | int | float | complex

_STATES = ("need_grad", "is_contiguous", "strides", "offset")
NO_STATS = {kind: cls() for kind, cls in STATS_BY_KIND.items()}


@dataclass(frozen=True, slots=True)
class TensorSpec:
    """A tensor's dtype and shape, and what its values must satisfy. Make one with `Tensor`."""

    dtype: DType
    shape: tuple[int, ...]
    constraints: Stats
    elements: tuple[Element, ...] | None = None
    """Every element in row-major order, or one that fills the tensor."""
    need_grad: bool = False
    is_contiguous: bool = True
    """False asks for every second element of the last axis. Other layouts have `strides` or an `offset`."""
    strides: tuple[int, ...] | None = None
    offset: int = 0
    """These two count elements."""

    @classmethod
    def of(cls, dtype: DType, shape: Sequence[int]) -> TensorSpec:
        if not isinstance(shape, (tuple, list)):
            raise SpecError(f"a shape is a tuple such as (2, 3) or (4,), not {shape!r}")
        if len(shape) > MAX_RANK:
            raise SpecError(f"a tensor has at most {MAX_RANK} dimensions, not {len(shape)}")
        for length in shape:
            if type(length) is not int or not 0 <= length <= MAX_DIMENSION:
                raise SpecError(f"a dimension is a whole number from 0 to 2**63 - 1, not {length!r}")
        return cls(dtype, tuple(shape), NO_STATS[dtype.kind])

    @classmethod
    def written(cls, dtype: DType, /, *lengths: Any, **options: Any) -> TensorSpec:
        """From the arguments of `Tensor.DTYPE`: a shape, or as torch takes them, its lengths and `requires_grad`."""
        state = {name: options.pop(name) for name in ("requires_grad", "need_grad") if name in options}
        if lengths and not options and all(type(each) is int for each in lengths):
            shape = lengths
        elif len(lengths) + len(options) == 1 and set(options) <= {"shape"}:
            shape = lengths[0] if lengths else options["shape"]
        else:
            raise SpecError(f"Tensor.{dtype.name} takes one shape, as in Tensor.{dtype.name}((2, 3))")
        spec = cls.of(dtype, shape)
        return spec.with_state(**state) if state else spec

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def layout(self) -> Layout | None:
        """None for a tensor that has its memory to itself, in row-major order."""
        if self.is_contiguous and self.strides is None and not self.offset:
            return None
        strides = self.strides or row_major(self.shape, 1 if self.is_contiguous else 2)
        return Layout(self.shape, strides, self.offset)

    def with_stats(self, /, **stats: Any) -> TensorSpec:
        constraints = self.constraints.updated(self.dtype, stats)
        if self.elements is not None and constraints.given():
            raise SpecError("a tensor takes either stats or values, not both")
        constraints.check(self.dtype, self.shape)
        state = self.need_grad, self.is_contiguous, self.strides, self.offset
        return TensorSpec(self.dtype, self.shape, constraints, self.elements, *state)

    def with_state(self, /, **state: Any) -> TensorSpec:
        if "requires_grad" in state and "need_grad" not in state:  # torch's word for it.
            state["need_grad"] = state.pop("requires_grad")
        for name, value in state.items():
            if name not in _STATES:
                raise SpecError(unknown("state", name, _STATES))
            if name in ("need_grad", "is_contiguous") and not isinstance(value, bool):
                raise SpecError(f"state {name} takes True or False, not {value!r}")
        if state.get("need_grad") and not self.dtype.inexact:
            raise SpecError(f"need_grad needs a float or complex tensor, not {self.dtype.name}")
        if state.get("strides") is not None:
            state["strides"] = _strides(state["strides"], self.shape)
        if not _is_count(state.get("offset", 0)):
            raise SpecError(f"offset takes a number of elements from 0, not {state['offset']!r}")
        spec = replace(self, **state)
        if spec.strides is not None and not spec.is_contiguous:
            raise SpecError("a tensor takes either strides or is_contiguous=False, not both")
        return spec

    def with_values(self, values: Element | Sequence[Any]) -> TensorSpec:
        if self.constraints.given():
            raise SpecError("a tensor takes either stats or values, not both")
        if not isinstance(values, (tuple, list)):
            return replace(self, elements=(_element(self.dtype, values),))
        if any(isinstance(value, (tuple, list)) for value in values):
            values = _flattened(values, self.shape)
        if len(values) != self.size:
            raise SpecError(f"shape {self.shape} needs {self.size} values, but {len(values)} are given")
        return replace(self, elements=tuple(_element(self.dtype, value) for value in values))

    stats = with_stats
    state = with_state
    values = with_values


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value <= MAX_DIMENSION


def _strides(given: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    if not (isinstance(given, (tuple, list)) and len(given) == len(shape) and all(map(_is_count, given))):
        raise SpecError(f"strides takes a number of elements from 0 for each axis of {shape}, not {given!r}")
    return tuple(given)


def _flattened(values: Any, shape: tuple[int, ...]) -> list[Any]:
    if not shape:
        return [values]
    if not isinstance(values, (tuple, list)) or len(values) != shape[0]:
        raise SpecError(
            "nested values must have the tensor's shape; a flat list in row-major order also does"
        )
    return [element for row in values for element in _flattened(row, shape[1:])]


def _element(dtype: DType, value: Any) -> Element:
    """The value as the Python type of the dtype's kind. Raises SpecError if the dtype cannot hold it."""
    if dtype.kind == "bool":
        if isinstance(value, int) and value in (0, 1):
            return bool(value)
    elif dtype.kind == "int":
        if type(value) is int and dtype.lowest <= value <= dtype.highest:
            return value
    elif isinstance(value, (int, float, complex)) and not isinstance(value, bool):
        # A literal just above the highest value still rounds to it.
        limit = min(dtype.highest * (1 + dtype.eps / 4), DTYPES["float64"].highest)
        overflows = any(limit < abs(part) < math.inf for part in (value.real, value.imag))
        if not overflows and dtype.kind == "complex":
            return complex(value)
        if not overflows and not isinstance(value, complex):
            if math.isnan(value):
                return math.nan  # Always the same object, so that equal specs compare equal.
            if math.isfinite(value) or dtype.name != "float8_e4m3fn":  # That dtype has no infinity.
                return float(value)
    raise SpecError(f"{dtype.name} cannot hold the value {value!r}")


class _TensorFactory:
    """`Tensor.float32((2, 3))`, and the same for every dtype."""

    def __getattr__(self, name: str) -> Callable[..., TensorSpec]:
        if name not in DTYPES:
            raise AttributeError(unknown("dtype", name, DTYPES))

        def make(*lengths: Any, **options: Any) -> TensorSpec:
            return TensorSpec.written(DTYPES[name], *lengths, **options)

        make.__name__ = name  # pytest then calls a test's parameter so.
        return make

    def __dir__(self) -> list[str]:
        return list(DTYPES)


Tensor = _TensorFactory()
