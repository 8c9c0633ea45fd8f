"""What a tensor's values must satisfy: one class for each kind of dtype.

`check` refuses stats that no data can satisfy, so that the generator never has to.
"""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, fields, replace
from functools import cache, lru_cache
from typing import Any, TypeVar

from framework_workers.spec.dtypes import DType, Kind
from framework_workers.spec.errors import SpecError, unknown

FLOAT_REACH = 8.0
"""How far floats go from 0 on a side that has no bound."""
INT_REACH = 100
"""The same for integers."""

_S = TypeVar("_S", bound="Stats")
Shape = tuple[int, ...]


@cache
def stat_types(cls: type[Stats]) -> dict[str, str]:
    """Each stat of a class, in canonical order, with `float`, `int` or `bool` for what it takes."""
    return {field.name: str(field.type).split()[0] for field in fields(cls)}


def _coerced(name: str, wanted: str, value: object) -> object:
    if wanted == "bool":
        if isinstance(value, bool):
            return value
        raise SpecError(f"stat {name} takes True or False, not {value!r}")
    if value is None or (wanted == "int" and type(value) is int):
        return value
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    if wanted == "float" and is_number and abs(value) <= sys.float_info.max:
        return float(value) + 0.0  # -0.0 becomes 0.0, so that both spellings give one id.
    raise SpecError(f"stat {name} takes a {'whole' if wanted == 'int' else 'finite'} number, not {value!r}")


@dataclass(frozen=True, slots=True)
class Stats:
    """A stat that is None or False is not set. A spec makes new stats with `updated`, which checks only
    their names and types, and then holds them against its dtype and shape with `check`."""

    def given(self) -> dict[str, Any]:
        """The stats that are set, in canonical order."""
        return dict(_given(self))

    def updated(self: _S, dtype: DType, changes: dict[str, Any]) -> _S:
        types = stat_types(type(self))
        for name in changes:
            if name not in types:
                owners = [kind for kind, cls in STATS_BY_KIND.items() if name in stat_types(cls)]
                if owners:
                    raise SpecError(
                        f"{name} is a stat of {' and '.join(owners)} tensors; "
                        f"{dtype.name} takes {', '.join(types)}"
                    )
                raise SpecError(unknown(f"{dtype.kind} stat", name, types))
        return replace(self, **{name: _coerced(name, types[name], value) for name, value in changes.items()})

    def check(self, dtype: DType, shape: Shape) -> None:
        raise NotImplementedError

    def _refuse_together(self, name: str, *others: str) -> None:
        """If the stat `name` is set, none of the others may be."""
        if getattr(self, name) is None or getattr(self, name) is False:
            return
        given = self.given()
        for other in others:
            if other in given:
                raise SpecError(f"stats {name} and {other} cannot be combined")

    def _need_matrices(self, shape: Shape, *names: str) -> None:
        for name in names:
            if not getattr(self, name):
                continue
            if len(shape) < 2:
                raise SpecError(f"stat {name} needs matrices, but the shape is {shape}")
            if shape[-1] != shape[-2] and name in ("symmetric", "positive_definite", "hermitian", "causal"):
                raise SpecError(f"stat {name} needs square matrices, but the shape is {shape}")

    def _check_triangles(self, shape: Shape, *ranges: tuple[float, float]) -> None:
        for name in ("lower_triangular", "upper_triangular"):
            self._need_matrices(shape, name)
            self._refuse_together(name, "symmetric", "positive_definite", "hermitian", "nonzero", "positive")
            self._refuse_together(name, "unique", "sorted", "normalized", "has_nan", "has_inf")
            if getattr(self, name) and not all(low <= 0 <= high for low, high in ranges):
                raise SpecError(f"stats contradict each other: {name}, with 0 outside the bounds")

    def _check_mask(self, dtype: DType, shape: Shape) -> None:
        given = self.given()
        _check_ratio("mask_ratio", given.get("mask_ratio"))
        if "causal" in given:
            self._need_matrices(shape, "causal")
        masks, value = "causal" in given or "mask_ratio" in given, given.get("mask_value")
        if value is not None and not (masks and dtype.lowest <= value <= dtype.highest):
            raise SpecError(f"mask_value must lie within {dtype.name}, and needs mask_ratio or causal")
        if masks and value is None and (dtype.kind == "int" or dtype.name == "float8_e4m3fn"):
            raise SpecError(f"{dtype.name} has no infinity, so its mask needs a mask_value")

    def _check_random_rank(self, shape: Shape) -> None:
        self._need_matrices(shape, "random_rank")
        self._refuse_together("random_rank", "positive_definite", "diagonally_dominant", "unique", "sorted")
        self._refuse_together("random_rank", "lower_triangular", "upper_triangular", "normalized")
        self._refuse_together("random_rank", "zero_ratio", "has_nan", "has_inf")


@lru_cache(maxsize=1024)
def _given(stats: Stats) -> tuple[tuple[str, Any], ...]:
    pairs = ((name, getattr(stats, name)) for name in stat_types(type(stats)))
    return tuple((name, value) for name, value in pairs if value is not None and value is not False)


def _check_ratio(name: str, ratio: float | None) -> None:
    if ratio is not None and not 0 <= ratio <= 1:
        raise SpecError(f"stat {name} must lie between 0 and 1, not {ratio}")


@lru_cache(maxsize=1024)
def float_range(dtype: DType, low: float | None, high: float | None, prefix: str = "") -> tuple[float, float]:
    """Bounds that `dtype` holds exactly, inside those given, with a missing one filled in."""
    if low is not None and high is not None and low > high:
        raise SpecError(f"stats contradict each other: {prefix}min={low} is above {prefix}max={high}")
    for name, bound in (("min", low), ("max", high)):
        if bound is not None and abs(bound) > dtype.highest * (1 + dtype.eps / 4):
            raise SpecError(f"{prefix}{name}={bound} is beyond {dtype.name}, which ends at {dtype.highest}")
    if low is None:
        low = -FLOAT_REACH if high is None else min(-FLOAT_REACH, 2 * high)
    if high is None:
        high = max(FLOAT_REACH, 2 * low)
    # The ranks of the dtype's first and last value in the range: `low` is rounded up, and `high` down.
    first = -dtype.ordinal(-max(low, dtype.lowest))
    last = dtype.ordinal(min(high, dtype.highest))
    if first > last and low != high:
        raise SpecError(f"{dtype.name} has no value between {prefix}min={low} and {prefix}max={high}")
    if first > last:  # One value was asked for, so take the nearest, as a literal would.
        first = last = min(first, last, key=lambda rank: abs(dtype.from_ordinal(rank) - low))
    return dtype.from_ordinal(first), dtype.from_ordinal(last)


@dataclass(frozen=True, slots=True)
class FloatStats(Stats):
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    nonzero: bool = False
    positive: bool = False
    positive_definite: bool = False
    symmetric: bool = False
    diagonally_dominant: bool = False
    lower_triangular: bool = False
    upper_triangular: bool = False
    normalized: bool = False
    unique: bool = False
    sorted: bool = False
    zero_ratio: float | None = None
    has_nan: bool = False
    has_inf: bool = False
    random_rank: bool = False
    fixed: bool = False
    flip_chance: float | None = None
    whole: bool = False
    causal: bool = False
    mask_ratio: float | None = None
    mask_value: float | None = None

    @property
    def is_normal(self) -> bool:
        return self.mean is not None or self.std is not None

    def limits(self, dtype: DType, *, open_ended: bool = False) -> tuple[float, float]:
        """Where values lie. `open_ended` lets a side without a bound run to the end of the dtype."""
        low, high = self.min, self.max
        if self.positive:
            least = dtype.smallest_normal if high is None else min(dtype.smallest_normal, high / 2)
            if low is None or low <= 0:
                low = least
        if open_ended:
            low = dtype.lowest if low is None else low
            high = dtype.highest if high is None else high
        return float_range(dtype, low, high)

    def check(self, dtype: DType, shape: Shape) -> None:
        for name in ("positive", "positive_definite"):
            if getattr(self, name) and self.max is not None and self.max <= 0:
                raise SpecError(f"stats contradict each other: {name} with max={self.max}")
        low, high = self.limits(dtype, open_ended=True)
        if (self.positive and low <= 0) or (self.positive_definite and high <= 0):
            raise SpecError(
                f"stats contradict each other: positive, but {dtype.name} rounds max={self.max} to 0"
            )
        if self.nonzero and low == high == 0:
            raise SpecError("stats contradict each other: nonzero, with no value but 0 between min and max")
        if dtype.itemsize == 1 or high < dtype.smallest_normal:  # Elements off the diagonal would underflow.
            self._refuse_together("nonzero", "positive_definite", "diagonally_dominant")
        self._check_moments(dtype, low, high)
        self._check_structure(shape, low, high)
        self._check_triangles(shape, (low, high))
        self._check_random_rank(shape)
        _check_ratio("flip_chance", self.flip_chance)
        _check_ratio("zero_ratio", self.zero_ratio)
        self._refuse_together("zero_ratio", "nonzero", "positive", "unique", "normalized")
        if self.zero_ratio and not low <= 0 <= high:
            raise SpecError("stats contradict each other: zero_ratio, with 0 outside min and max")
        self._check_unique(dtype, math.prod(shape), low, high)
        self._check_specials(dtype, shape)
        self._check_whole()
        self._check_mask(dtype, shape)

    def _check_whole(self) -> None:
        self._refuse_together("whole", "mean", "std", "positive", "unique", "normalized")
        self._refuse_together("whole", "positive_definite", "diagonally_dominant")
        if self.whole and any(bound % 1 for bound in (self.min or 0, self.max or 0)):
            raise SpecError("stat whole needs min and max to be whole numbers")

    def _check_unique(self, dtype: DType, size: int, low: float, high: float) -> None:
        available = dtype.ordinal(high) - dtype.ordinal(low) + 1
        if self.nonzero and low <= 0 <= high:
            available -= 1
        if self.unique and size > available:
            raise SpecError(f"unique needs {size} values, but {dtype.name} has {available} in the range")

    def _check_specials(self, dtype: DType, shape: Shape) -> None:
        if self.has_inf and self.max is not None and (self.min is not None or self.positive):
            raise SpecError("stats contradict each other: has_inf, with a bound on both sides")
        if self.has_inf and dtype.name == "float8_e4m3fn":
            raise SpecError("has_inf: float8_e4m3fn has no infinity")
        if math.prod(shape) < int(self.has_nan) + int(self.has_inf):
            raise SpecError(f"has_nan and has_inf need an element each, but the shape is {shape}")

    def _check_moments(self, dtype: DType, low: float, high: float) -> None:
        if self.std is not None and self.std < 0:
            raise SpecError(f"stat std cannot be negative: {self.std}")
        slack = dtype.eps * abs(self.mean or 0)
        if self.mean is not None and not low - slack <= self.mean <= high + slack:
            raise SpecError(f"stats contradict each other: mean={self.mean} is outside [{low}, {high}]")
        if self.std is not None and self.std > high / 2 - low / 2:
            raise SpecError(f"stats contradict each other: std={self.std} cannot fit in [{low}, {high}]")
        if self.std == 0:
            self._refuse_together("std", "unique")

    def _check_structure(self, shape: Shape, low: float, high: float) -> None:
        matrices = ("positive_definite", "symmetric", "diagonally_dominant")
        self._need_matrices(shape, *matrices)
        for name in matrices:
            self._refuse_together(name, "unique", "sorted", "normalized")
        for name in ("positive_definite", "diagonally_dominant", "normalized"):
            self._refuse_together(name, "mean", "std", "has_nan", "has_inf", "zero_ratio")
        self._refuse_together("diagonally_dominant", "min", "max")
        self._refuse_together("normalized", "unique")
        if self.positive_definite and low == high and shape[-1] > 1:
            raise SpecError("stats contradict each other: a constant matrix is not positive_definite")
        if self.normalized and 0 not in shape:
            length = shape[-1] if shape else 1
            least_sum = (self.min or 0) * length
            largest_sum = (1 if self.max is None else self.max) * length
            if not least_sum <= 1 <= largest_sum:
                raise SpecError(f"stats contradict each other: {length} values in the range cannot sum to 1")


@dataclass(frozen=True, slots=True)
class IntStats(Stats):
    low: int | None = None
    high: int | None = None
    nonzero: bool = False
    unique: bool = False
    sorted: bool = False
    only_column: int | None = None
    fixed: bool = False
    flip_chance: float | None = None
    mask_ratio: float | None = None
    mask_value: int | None = None
    row_step: int | None = None
    column_step: int | None = None

    def limits(self, dtype: DType, size: int) -> tuple[int, int]:
        """The first value and the one past the last."""
        lowest, end = int(dtype.lowest), int(dtype.highest) + 1
        span = max(INT_REACH, 2 * size if self.unique else 0)
        low, high = self.low, self.high
        if low is None:
            low = max(lowest, -span if high is None or high > 0 else high - span)
        if high is None:
            high = min(end, max(low, 0) + span + 1)
        return low, high

    def check(self, dtype: DType, shape: Shape) -> None:
        size = math.prod(shape)
        for name, bound, most in (("low", self.low, dtype.highest), ("high", self.high, dtype.highest + 1)):
            if bound is not None and not dtype.lowest <= bound <= most:
                raise SpecError(f"{name}={bound} is beyond {dtype.name}: {dtype.lowest} to {dtype.highest}")
        low, high = self.limits(dtype, size)
        if low >= high:
            raise SpecError(f"stats contradict each other: low={low} must be below high={high} (excluded)")
        available = high - low
        if self.nonzero and low <= 0 < high:
            available -= 1
        if available == 0:
            raise SpecError("stats contradict each other: nonzero, with no value but 0 from low to high")
        if self.unique and size > available:
            raise SpecError(f"unique needs {size} values, but there are {available} from {low} to {high}")
        _check_ratio("flip_chance", self.flip_chance)
        self._check_only_column(shape, low, high)
        self._check_mask(dtype, shape)
        self._check_steps(dtype, shape, high)

    def _check_steps(self, dtype: DType, shape: Shape, high: int) -> None:
        for name, axis in (("row_step", -2), ("column_step", -1)):
            if (step := getattr(self, name)) is None:
                continue
            self._refuse_together(
                name, "nonzero", "unique", "sorted", "only_column", "flip_chance", "mask_ratio"
            )
            if len(shape) < -axis or step < 0:
                raise SpecError(f"{name} takes a number from 0, and a shape with that axis")
            high += step * max(shape[axis] - 1, 0)
            if max(high - 1, step) > dtype.highest:
                raise SpecError(f"{name}={step} leads beyond {dtype.name}")

    def _check_only_column(self, shape: Shape, low: int, high: int) -> None:
        if self.only_column is None:
            return
        self._refuse_together("only_column", "nonzero", "unique", "sorted")
        if not shape or not 0 <= self.only_column < shape[-1]:
            raise SpecError(f"only_column={self.only_column} is not on the last axis of the shape {shape}")
        if not low <= 0 < high:
            raise SpecError("stats contradict each other: only_column, with 0 outside low and high")


@dataclass(frozen=True, slots=True)
class BoolStats(Stats):
    true_ratio: float | None = None
    all_true: bool = False
    all_false: bool = False
    fixed: bool = False
    flip_chance: float | None = None
    causal: bool = False
    mask_value: bool = False

    def check(self, dtype: DType, shape: Shape) -> None:
        self._check_mask(dtype, shape)
        _check_ratio("flip_chance", self.flip_chance)
        _check_ratio("true_ratio", self.true_ratio)
        if self.all_true and self.all_false:
            raise SpecError("stats contradict each other: all_true with all_false")
        for name, ratio in (("all_true", 1), ("all_false", 0)):
            if getattr(self, name) and self.true_ratio not in (None, ratio):
                raise SpecError(f"stats contradict each other: {name} with true_ratio={self.true_ratio}")


@dataclass(frozen=True, slots=True)
class ComplexStats(Stats):
    real_min: float | None = None
    real_max: float | None = None
    imag_min: float | None = None
    imag_max: float | None = None
    hermitian: bool = False
    diagonally_dominant: bool = False
    lower_triangular: bool = False
    upper_triangular: bool = False
    zero_ratio: float | None = None
    has_nan: bool = False
    has_inf: bool = False
    random_rank: bool = False
    fixed: bool = False
    flip_chance: float | None = None

    def limits(self, dtype: DType) -> tuple[tuple[float, float], tuple[float, float]]:
        """Where the real parts lie, and the imaginary ones."""
        real = float_range(dtype, self.real_min, self.real_max, "real_")
        low, high = float_range(dtype, self.imag_min, self.imag_max, "imag_")
        if (
            self.hermitian and low <= 0 <= high
        ):  # Each imaginary part also appears negated, so its range is symmetric.
            high = min(-low, high)
            low = -high
        return real, (low, high)

    def check(self, dtype: DType, shape: Shape) -> None:
        self._need_matrices(shape, "hermitian", "diagonally_dominant")
        self._refuse_together("diagonally_dominant", "real_min", "real_max", "imag_min", "imag_max")
        real, (low, high) = self.limits(dtype)
        self._check_triangles(shape, real, (low, high))
        if self.hermitian and not low <= 0 <= high:
            raise SpecError("stats contradict each other: hermitian, with 0 outside imag_min and imag_max")
        self._check_random_rank(shape)
        _check_ratio("flip_chance", self.flip_chance)
        _check_ratio("zero_ratio", self.zero_ratio)
        if self.zero_ratio and not (real[0] <= 0 <= real[1] and low <= 0 <= high):
            raise SpecError("stats contradict each other: zero_ratio, with 0 outside the bounds")
        self._check_specials(shape)

    def _check_specials(self, shape: Shape) -> None:
        for name in ("zero_ratio", "has_nan", "has_inf"):
            self._refuse_together(name, "hermitian", "diagonally_dominant")
        self._refuse_together("has_inf", "real_min", "real_max", "imag_min", "imag_max")
        # Where there is room, the NaNs take two elements: one for each part.
        needed = 3 if self.has_nan and self.has_inf else int(self.has_nan or self.has_inf)
        if math.prod(shape) < needed:
            raise SpecError(f"has_nan and has_inf need {needed} of a complex tensor's elements, not {shape}")


STATS_BY_KIND: dict[Kind, type[Stats]] = {
    "float": FloatStats,
    "int": IntStats,
    "bool": BoolStats,
    "complex": ComplexStats,
}
