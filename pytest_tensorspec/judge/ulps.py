"""The rule for a float or complex result that is held against the oracle. docs/exact.md tells it in words."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from framework_workers.datagen.storage import storage_of
from framework_workers.execute.metrics import Location, Stored, locate, measure
from framework_workers.execute.replies import Output, Probe
from framework_workers.execute.weighing import Weighed, weigh
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT64, widened
from pytest_tensorspec.config.sides import REFERENCE
from pytest_tensorspec.judge import tolerances
from pytest_tensorspec.judge.builtin import BuiltinRule
from pytest_tensorspec.judge.problems import Figure, Misplaced, OverBudget, Problem, TooManyUlps
from pytest_tensorspec.judge.runs import result_of
from pytest_tensorspec.judge.verdicts import Doubt, Step, TensorVerdict

_COTANGENT = 1.0
"""About the size of one. It stands for the terms of a gradient that is zero everywhere."""


def ulp_of(values: np.ndarray, dtype: DType) -> np.ndarray:
    """The gap between neighbouring numbers of the dtype, at the size of each value."""
    exponents = np.where(values == 0, dtype.min_exponent, np.frexp(np.abs(values))[1] - 1)
    return np.ldexp(dtype.eps, np.maximum(exponents, dtype.min_exponent))


def comparable(ours: np.ndarray, right: np.ndarray, scale: np.ndarray, dtype: DType) -> np.ndarray:
    """Our values, with the oracle's own where it has no answer.

    Where the right value is finite, an infinity counts as the largest number, which it may be one rounding from.
    """
    if dtype.kind == "float":
        is_at_the_edge = np.isinf(ours) & np.isfinite(right) & (np.abs(right) > dtype.highest / 2)
        ours = np.where(is_at_the_edge, np.copysign(dtype.highest, ours), ours)
    return np.where(np.isinf(scale), right, ours)


class UlpRule(BuiltinRule):
    """Every element must be within some ulps of the right value, times 1 plus its condition number."""

    def judge(self) -> TensorVerdict:
        right = self._values(self.b)
        self.ulps = tolerances.most_ulps(self.precision, self.terms, is_gradient=self.a.is_gradient)
        self.budget = replace(self.budget, unit=self.precision.eps)
        if not (self.metrics.misplaced or np.isnan(right).any()):
            if self.metrics.max_abs and (verdict := self._as_exact()):
                return verdict
            # The condition numbers cost ten runs, and could only raise this limit.
            least = self.budget.floor + self.budget.unit * self._shared_terms(np.abs(right), if_none=0.0)
            if self.run.measure(self.a, self.b, self.budget.unit).excess <= least:
                return self._passed(Step.ULPS)
        self.scale = result_of(self.run, REFERENCE, self.b, Probe.CONDITION)
        if self.scale is None:
            return TensorVerdict(self.a, Step.ULPS, self.metrics, doubt=Doubt.NO_CONDITION)
        scale = self.run.values(self.scale)
        with np.errstate(all="ignore"):
            verdict = self._by_element(right, scale)
        unanswered = int(np.isinf(scale).sum())
        doubt = Doubt.NO_ANSWER if unanswered == scale.size else verdict.doubt
        return replace(verdict, unanswered=unanswered, doubt=doubt)

    def _values(self, output: Output) -> np.ndarray:
        return self.run.values(output).astype(storage_of(widened(output.dtype)))

    def _by_element(self, right: np.ndarray, scale: np.ndarray) -> TensorVerdict:
        dtype, budget, given = widened(self.a.dtype), self.budget, self._values(self.a)
        ours = Stored(comparable(given, right, scale, self.a.dtype), dtype)
        theirs, sizes = Stored(right, dtype), Stored(self._sizes(scale), FLOAT64)
        worst = locate(ours, theirs, self.ulps * budget.unit, self.ulps * budget.floor, sizes)
        worst = replace(worst, a=given.flat[worst.index].item())
        misplaced = measure(ours, theirs, 0.0).misplaced
        metrics = replace(self.metrics, misplaced=misplaced)
        problem: Problem | None = Misplaced()
        if not misplaced:
            problem = (
                self._too_far(worst, sizes) if worst.count else self._bias(weigh(ours, theirs, sizes, budget))
            )
            if problem is None:
                return replace(self._passed(Step.ULPS), metrics=metrics)
            if at_kinks := self._at_kinks(lambda rest: rest.worst <= self.ulps and not self._bias(rest)):
                return replace(at_kinks, metrics=metrics)
        return TensorVerdict(self.a, Step.ULPS, metrics, problem, worst)

    def _shared_terms(self, sizes: np.ndarray, *, if_none: float) -> float:
        """The size of the terms that cancel in a backward pass which mixes elements.

        A softmax's subtracts one sum from a whole row, so even a zero is left with that sum's rounding. The
        ninth decile stands for such terms, so that a few huge elements excuse nothing.
        """
        if not self.a.is_gradient or self.criteria.traits.elementwise:
            return 0.0
        sizes = sizes[np.isfinite(sizes) & (sizes > self.budget.floor)]
        return float(np.quantile(sizes, 0.9, method="lower")) if sizes.size else if_none

    def _sizes(self, scale: np.ndarray) -> np.ndarray:
        """What each element's ulps are counted in."""
        scale = np.where(np.isinf(scale), 0.0, scale)
        scale = np.maximum(scale, self._shared_terms(scale, if_none=_COTANGENT))
        if not self.criteria.traits.interpolates or self.is_half:
            return scale
        # An interpolation's coordinates are no input, and their rounding grows with the length of an axis.
        longest = max(max(each.shape[1:], default=1) for each in (*self.criteria.inputs, *self.outputs))
        return scale + scale.mean() * longest / self.ulps

    def _too_far(self, worst: Location, sizes: Stored) -> TooManyUlps:
        ulp = ulp_of(np.array(worst.b), self.precision).item()
        allowed = self.ulps * (self.budget.unit * sizes.array.flat[worst.index].item() + self.budget.floor)
        return TooManyUlps(abs(worst.a - worst.b) / ulp, allowed / ulp)

    def _bias(self, found: Weighed) -> OverBudget | None:
        """In half precision, a few ulps are a few percent, and must not all lie on one side."""
        limit = tolerances.BIAS / 2  # An ulp is two roundings.
        if not self.is_half or found.bias <= limit:
            return None
        return OverBudget(Figure.BIAS, found.slope, limit, self.budget.unit)
