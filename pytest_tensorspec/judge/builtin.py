"""The built-in rule for one float or complex result. Each step is tried only if those before it fail."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from framework_workers.messages import Output
from framework_workers.metrics import Metrics
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT64
from pytest_tensorspec.judge.bench import REFERENCE, SIDES, TARGET, Bench, result_of
from pytest_tensorspec.judge.tolerances import tolerance_of, underflow_of
from pytest_tensorspec.judge.verdicts import TensorVerdict

_ULPS = 8.0
"""An op composed of a few others in its own precision, as JAX's gelu is, rounds that often."""
_JUMP = 0.02
"""The share of its size by which a gradient must change for that to count as a kink."""


@dataclass(frozen=True, slots=True)
class Numerics:
    """What is known about how a result was computed."""

    precision: DType
    """The coarsest dtype that it passed through."""
    elementwise: bool = False
    terms: int = 1
    """About how many terms were accumulated into one element."""
    cancels: bool = False
    ties: bool = False


class BuiltinRule:
    def __init__(self, bench: Bench, a: Output, b: Output, numerics: Numerics) -> None:
        self.bench, self.a, self.b, self.numerics = bench, a, b, numerics
        self.tolerance = tolerance_of(numerics.precision)
        # An elementwise result is held to each element's own size, so a large one hides no other's error.
        self.rtol = self.tolerance.rtol + self.tolerance.atol * numerics.elementwise
        self.metrics = bench.measure(a, b, self.rtol)
        self.atol = self._plain(self.metrics)
        self.problem = ""

    def _scale(self, metrics: Metrics) -> float:
        return min(metrics.peak, 1.0) if self.numerics.elementwise else metrics.peak

    def _plain(self, metrics: Metrics) -> float:
        return self.tolerance.atol * self._scale(metrics) + underflow_of(self.numerics.precision)

    def _verdict(self, rule: str, uninformative: str = "") -> TensorVerdict:
        return TensorVerdict(
            self.a.name, True, rule, self.a.dtype, self.a.shape, self.metrics, uninformative=uninformative
        )

    def judge(self) -> TensorVerdict:
        metrics = self.metrics
        if not metrics.misplaced:
            if metrics.excess <= self.atol:
                return self._verdict("default")
            if verdict := self._by_float64() or (self.a.name.startswith("grad.") and self._by_subgradient()):
                return verdict
        location = self.bench.locate(self.a, self.b, self.rtol, self.atol)
        allowed = f"|a - b| <= {self.atol:.3g} + {self.rtol:.3g} * |b|"
        problem = (
            "NaNs or infinities stand in different places"
            if metrics.misplaced
            else f"not {allowed}{self.problem}"
        )
        return TensorVerdict(
            self.a.name, False, "default", self.a.dtype, self.a.shape, metrics, problem, location
        )

    def _by_float64(self) -> TensorVerdict | None:
        """Hold both sides against the reference's float64 rerun, within what rounding can explain."""
        numerics, tolerance, eps = self.numerics, self.tolerance, self.numerics.precision.eps
        wide = result_of(self.bench, REFERENCE, self.b, "wide")
        errors = [self.metrics, Metrics()]
        if wide is not None and wide.compare == "value":
            errors = [self.bench.measure(side, wide, self.rtol) for side in (self.a, self.b)]
        error, own = (each.excess for each in errors)
        sized = max(errors, key=lambda each: each.peak)
        scale = self._scale(sized)
        far = tolerance.far * scale
        explained = max(self._plain(sized), min(eps * max(_ULPS, math.sqrt(numerics.terms)) * scale, far))
        residue = 0.0
        if wide is not None:
            # Terms as large as the inputs may cancel, to leave a small result or nothing but rounding.
            residue = tolerance.k * eps * min(self.bench.run(REFERENCE, "wide").figures["input_peak"], 1.0)
            vanishes = sized.peak == 0 or (own > far and sized.peak <= 1e-3 * residue)
            if numerics.cancels or (vanishes and not numerics.elementwise):
                explained = max(explained, residue / 4)
        # A reference that is far from its own rerun is the suspect, and widens nothing.
        budget = max(explained, min(tolerance.k * own, far)) if own <= far else explained
        if max(error, own) <= budget:
            return self._verdict("default (float64 rerun)" if wide else "default")
        if wide is None:
            return None
        if not numerics.elementwise:
            budget = max(budget, self._conditioning(max(error, own), tiny=sized.peak <= residue))
        if max(error, own) <= budget:
            blind = budget > tolerance.blind * scale
            return self._verdict("default (conditioning)", "rounding alone could explain any result" * blind)
        self.problem = (
            f"; against the reference's float64 rerun the target is off by {error:.3g} "
            f"and the reference by {own:.3g}, where rounding explains {budget:.3g}"
        )
        return None

    def _conditioning(self, needed: float, *, tiny: bool) -> float:
        """The error that the problem itself causes. Both sides must see it, or it is one side's algorithm."""
        eps, k = self.numerics.precision.eps, self.tolerance.k
        accumulation = math.sqrt(self.numerics.terms) if eps < 1e-4 else 0.0  # Halves are summed in float32.

        def seen_by(side: str, otherwise: float) -> float:
            found = self.bench.run(side, "conditioning").figures.get(self.a.name)
            return (
                eps * max(max(k, accumulation) * found[0], k * found[1] / FLOAT64.eps) if found else otherwise
            )

        allowance = seen_by(REFERENCE, 0.0)
        # A tiny reference may be pure noise where the target has an exact zero.
        return allowance if tiny or allowance < needed else min(allowance, seen_by(TARGET, allowance))

    def _by_subgradient(self) -> TensorVerdict | None:
        if self.numerics.ties:
            first, second = (result_of(self.bench, side, self.a, "pooled") for side in SIDES)
            if first is None or second is None:
                return None
            pooled = self.bench.measure(first, second, self.rtol)
            agree = not pooled.misplaced and pooled.excess <= max(self.atol, self._plain(pooled))
            return self._verdict("default (ties pooled)") if agree else None
        # Both sides must see the kink, or it is a fault in one side's backward pass.
        if self._at_kinks(REFERENCE) and self._at_kinks(TARGET) is not False:
            return self._verdict("default (subgradient)")
        return None

    def _at_kinks(self, side: str) -> bool | None:
        """Whether the gradients differ only within that side's jumps. None where it cannot tell."""
        bounds = {each.name: each for each in self.bench.run(side, "envelope", name=self.a.name).outputs}
        if not bounds or bounds["low"].shape[1:] != self.a.shape:
            return None
        low, high = (self.bench.values(bounds[name]) for name in ("low", "high"))
        a, b = (
            np.stack([(v := self.bench.values(each)).real, v.imag]).astype(float) for each in (self.a, self.b)
        )
        with np.errstate(all="ignore"):
            slack = self.atol + self.rtol * np.abs(b)
            # Only a jump is a kink. Across a steep but smooth stretch the envelope is wide as well.
            valid = high - low > _JUMP * np.maximum(np.abs(low), np.abs(high))
            if side == REFERENCE:
                valid &= (np.minimum(a, b) >= low - slack) & (np.maximum(a, b) <= high + slack)
            return bool(np.all(valid | ~(np.abs(a - b) > slack)))
