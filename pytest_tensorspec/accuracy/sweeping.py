"""Holds a function's values and slopes against the oracle's, and finds the worst."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT64
from pytest_tensorspec.accuracy import points as inputs
from pytest_tensorspec.accuracy.functions import GRADIENT, VALUE, CannotRun, Function
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.judge import tolerances
from pytest_tensorspec.judge.ulps import comparable, ulp_of
from pytest_tensorspec.runtime.pool import ORACLE, Pool

_AT_ONCE = 4096
"""Points in one request to the oracle, well within its limit of work."""
_ROUNDS, _REFINED = 2, 6
"""So often, the neighbours of so many of the worst points are added."""
_STEP = 2.0**-40
"""The relative distance at which the oracle's values give the condition number."""
_WHOLE_VECTORS = 64
_JUMP = 1e-3
"""Slopes to the left and right that differ by this share show a kink."""
_ONE_SIDED = 16
"""So does a slope that changes this many times more to one side than to the other."""


class Worst(NamedTuple):
    ulps: float
    """Infinite where a NaN or an infinity stands in the place of a number."""
    point: float
    found: float
    right: float
    length: int = 1
    """Of a tensor that shows it. A loop over whole vectors may have a fault that the last few elements lack."""


@dataclass(frozen=True, slots=True)
class Sweep:
    """Of one quantity of one function, on one target and in one dtype."""

    function: Function
    target: Target
    dtype: DType
    quantity: str
    points: np.ndarray
    errors: np.ndarray
    """In ulps, at each point."""
    raw: Worst
    conditioned: Worst
    """By the error in ulps over 1 plus the condition number."""
    subnormal: Worst | None
    """The same among subnormal inputs, which some kernels take for zero by design."""

    @property
    def limit(self) -> float:
        """Beyond this, a case against the oracle fails."""
        return tolerances.most_ulps(self.dtype, 1, is_gradient=self.quantity == GRADIENT)

    def line(self, worst: Worst) -> str:
        return self.function.line(worst.point, self.dtype, self.quantity, worst.length)


class Gap(NamedTuple):
    """What could not be swept."""

    function: Function
    target: Target
    dtype: DType
    why: str


class _NoTruth(Exception):
    """It holds for every target and dtype, so the function is not tried again."""


class _Truth:
    """The oracle's values in double precision. They are kept, since targets and dtypes share most points."""

    def __init__(self, function: Function, pool: Pool) -> None:
        self._function, self._pool = function, pool
        self._points = np.empty(0)
        """Sorted, and with them the values of each quantity."""
        self._known = {VALUE: np.empty(0), GRADIENT: np.empty(0)}

    def at(self, points: np.ndarray, quantity: str) -> np.ndarray:
        """NaN where there is no right value."""
        new = np.setdiff1d(points, self._points)
        for start in range(0, len(new), _AT_ONCE):
            some = new[start : start + _AT_ONCE]
            try:
                found = self._function.evaluate(self._pool, ORACLE, some, FLOAT64)
            except CannotRun as why:
                raise _NoTruth(f"exact has no right values: {why}") from None
            places = np.searchsorted(self._points, some)
            self._points = np.insert(self._points, places, some)
            for name, known in self._known.items():
                self._known[name] = np.insert(known, places, found.get(name, np.nan))
        return self._known[quantity][np.searchsorted(self._points, points)]


class _Errors:
    """Of one quantity, at the points that have a right value."""

    def __init__(
        self, truth: _Truth, quantity: str, dtype: DType, points: np.ndarray, found: np.ndarray
    ) -> None:
        right = truth.at(points, quantity)
        has_value = ~np.isnan(right)
        if quantity == GRADIENT:
            has_value &= np.isfinite(inputs.rounded(truth.at(points, VALUE), dtype))
        self._truth, self._quantity, self._dtype = truth, quantity, dtype
        self.points, self.found, self.right = points[has_value], found[has_value], right[has_value]
        self.ulps = _ulps(self.found, self.right, dtype)
        self._conditioned = np.full(self.points.shape, np.nan)

    def worst(self, among: np.ndarray) -> tuple[Worst, Worst] | None:
        """In ulps, and in ulps over 1 + k. The second is at most the first, so few points need their k."""
        # Of equal errors, that at the most ordinary input comes first.
        order = np.lexsort((np.abs(np.frexp(self.points)[1]), -self.ulps))
        order = order[among[order]]
        best, done, count = -1.0, 0, 32
        while done < len(order) and self.ulps[order[done]] > best:
            self._condition(order[done : done + count])
            done, count = done + count, min(2 * count, _AT_ONCE)
            best = self._conditioned[order[:done]].max()
        if not done:
            return None
        seen = order[:done]
        places = [(by, seen[by[seen].argmax()]) for by in (self.ulps, self._conditioned)]
        raw, conditioned = (
            Worst(*(each[at].item() for each in (by, self.points, self.found, self.right)))
            for by, at in places
        )
        return raw, conditioned

    def suspects(self) -> np.ndarray:
        """The points around which an error may be larger still."""
        return self.points[np.argsort(-np.nan_to_num(self._conditioned), kind="stable")[:_REFINED]]

    def _on_both_sides(self, points: np.ndarray, share: float) -> list[np.ndarray]:
        step = np.where(points == 0, _STEP, np.abs(points) * share)
        return [self._truth.at(np.nan_to_num(points + way * step), self._quantity) for way in (-1, 1)]

    def _is_within_a_jump(self, found: np.ndarray, left: np.ndarray, further: np.ndarray) -> np.ndarray:
        low, high = np.minimum(left, further), np.maximum(left, further)
        size = np.maximum(np.maximum(np.abs(low), np.abs(high)), 1.0)
        slack = size * max(self._dtype.eps, 4 * _STEP)
        return (high - low > _JUMP * size) & (low - slack <= found) & (found <= high + slack)

    def _is_beside_a_kink(self, points: np.ndarray, found: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether the slope jumps within two ulps, on one side only, and the kernel's lies within that jump."""
        left, further = self._on_both_sides(points, 2 * self._dtype.eps)
        changes = np.abs([left - right, further - right])
        return (changes.max(0) > _ONE_SIDED * changes.min(0)) & self._is_within_a_jump(found, left, further)

    def _condition(self, places: np.ndarray) -> None:
        points, found, right = self.points[places], self.found[places], self.right[places]
        left, further = self._on_both_sides(points, _STEP)
        if self._quantity == GRADIENT:
            self.ulps[places[self._is_within_a_jump(found, left, further)]] = 0.0
            self.ulps[places[self._is_beside_a_kink(points, found, right)]] = 0.0
        # The shorter movement counts, since a jump lies on only one side.
        movement = np.fmin(np.abs(left - right), np.abs(further - right))
        condition = np.where(points == 0, 0.0, movement / _STEP / np.abs(right))
        self._conditioned[places] = self.ulps[places] / (1 + np.where(np.isfinite(condition), condition, 0.0))


def _ulps(found: np.ndarray, right: np.ndarray, dtype: DType) -> np.ndarray:
    """No ulp is smaller than what a kernel may lose to underflow."""
    as_stored = inputs.rounded(right, dtype)
    found = comparable(found, as_stored, np.zeros(right.shape), dtype)
    ulp = np.maximum(ulp_of(right, dtype), tolerances.underflow_of(dtype))
    errors = np.where(np.isinf(as_stored) & (found == as_stored), 0.0, np.abs(found - right) / ulp)
    return np.where(np.isnan(errors), np.inf, errors)


def sweep(
    function: Function, targets: Sequence[Target], dtypes: Sequence[DType], pool: Pool, seed: int
) -> Iterator[Sweep | Gap]:
    truth = _Truth(function, pool)
    waiting = [(target, dtype) for dtype in dtypes for target in targets]
    for done, (target, dtype) in enumerate(waiting):
        try:
            with np.errstate(all="ignore"):
                found = _sweep_one(function, target, dtype, pool, truth, np.random.default_rng(seed))
        except CannotRun as why:
            yield Gap(function, target, dtype, str(why))
        except _NoTruth as why:
            yield from (Gap(function, *each, str(why)) for each in waiting[done:])
            return
        else:
            yield from found
            if all(each.quantity != GRADIENT for each in found):
                yield Gap(function, target, dtype, "there is no gradient to compare")


def _sweep_one(
    function: Function, target: Target, dtype: DType, pool: Pool, truth: _Truth, random: np.random.Generator
) -> list[Sweep]:
    points = inputs.first_points(dtype, random)
    found = function.evaluate(pool, target, points, dtype)
    for rounds_left in range(0 if dtype.itemsize == 2 else _ROUNDS, -1, -1):
        errors = {quantity: _Errors(truth, quantity, dtype, points, each) for quantity, each in found.items()}
        sweeps = [_summed_up(function, target, dtype, quantity, each) for quantity, each in errors.items()]
        if rounds_left:
            more = inputs.around(np.concatenate([each.suspects() for each in errors.values()]), dtype, random)
            at_more = function.evaluate(pool, target, more, dtype)
            points = np.concatenate([points, more])
            found = {quantity: np.concatenate([each, at_more[quantity]]) for quantity, each in found.items()}
    return [_repeatable(each, pool) for each in sweeps if each]


def _repeatable(sweep: Sweep, pool: Pool) -> Sweep:
    """With a longer tensor in its worst line, if one element alone gives another result."""
    worst = sweep.conditioned
    alone = sweep.function.evaluate(pool, sweep.target, np.array([worst.point]), sweep.dtype)
    if np.array_equal(alone[sweep.quantity], [worst.found], equal_nan=True):
        return sweep
    return replace(sweep, conditioned=worst._replace(length=_WHOLE_VECTORS))


def _summed_up(
    function: Function, target: Target, dtype: DType, quantity: str, errors: _Errors
) -> Sweep | None:
    is_normal = (np.abs(errors.points) >= dtype.smallest_normal) | (errors.points == 0)
    worst, among_subnormal = errors.worst(is_normal), errors.worst(~is_normal)
    if worst is None:
        return None
    shown = errors.points[is_normal], errors.ulps[is_normal]
    return Sweep(function, target, dtype, quantity, *shown, *worst, among_subnormal and among_subnormal[1])
