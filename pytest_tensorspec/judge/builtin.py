"""The built-in rule for one float or complex result. Each step is tried only if those before it fail."""

from __future__ import annotations

import math

import numpy as np

from framework_workers.execute.metrics import Metrics
from framework_workers.execute.replies import Compare, Conditioning, InputSize, Output, Probe
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT64
from pytest_tensorspec.config.sides import COMPARED, REFERENCE, TARGET, Side
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.problems import BeyondTolerance, Float64Errors, Misplaced
from pytest_tensorspec.judge.runs import CaseRun, result_of
from pytest_tensorspec.judge.tolerances import tolerance_of, underflow_of
from pytest_tensorspec.judge.verdicts import Doubt, Step, TensorVerdict

_ULPS = 8.0
"""An op composed of a few others in its own precision, as JAX's gelu is, rounds that often."""
_JUMP = 0.02
"""The share of its size by which a gradient must change for that to count as a kink."""


def _coarsest_precision(a: Output, b: Output, criteria: Criteria, outputs: list[Output]) -> DType:
    passed_through = [each.dtype for each in (a, b, *(outputs if a.is_gradient else ()))]
    passed_through += [spec.dtype for spec in criteria.inputs if criteria.traits.rounds_early]
    floats = [dtype for dtype in (*passed_through, criteria.mixed) if dtype and dtype.inexact]
    return min(floats, key=lambda dtype: dtype.mantissa_bits)


def _accumulated_terms(a: Output, criteria: Criteria, outputs: list[Output]) -> int:
    shapes = [each.shape for each in (*criteria.inputs, *outputs) if criteria.inputs]
    longest = max((max(shape, default=1) for shape in shapes), default=1)
    return max(longest, max(map(math.prod, shapes), default=1) // max(math.prod(a.shape), 1))


class BuiltinRule:
    def __init__(self, run: CaseRun, a: Output, b: Output, criteria: Criteria, outputs: list[Output]) -> None:
        self.run, self.a, self.b, self.traits = run, a, b, criteria.traits
        self.precision = _coarsest_precision(a, b, criteria, outputs)
        is_summed = a.is_gradient and any(each.shape != a.shape for each in outputs)  # Of a broadcast input.
        self.elementwise = self.traits.elementwise and not is_summed
        self.terms = 1 if self.elementwise else _accumulated_terms(a, criteria, outputs)
        self.tolerance = tolerance_of(self.precision)
        # An elementwise result is held to each element's own size, so a large one hides no other's error.
        self.rtol = self.tolerance.rtol + self.tolerance.atol * self.elementwise
        self.metrics = run.measure(a, b, self.rtol)
        self.atol = self._plain(self.metrics)
        self.in_float64: Float64Errors | None = None

    def _scale(self, metrics: Metrics) -> float:
        return min(metrics.peak, 1.0) if self.elementwise else metrics.peak

    def _plain(self, metrics: Metrics) -> float:
        return self.tolerance.atol * self._scale(metrics) + underflow_of(self.precision)

    def _passed(self, step: Step, doubt: Doubt | None = None) -> TensorVerdict:
        return TensorVerdict(self.a, step, self.metrics, doubt=doubt)

    def judge(self) -> TensorVerdict:
        metrics = self.metrics
        if not metrics.misplaced:
            if metrics.excess <= self.atol:
                return self._passed(Step.DEFAULT)
            if verdict := self._by_float64() or (self.a.is_gradient and self._by_subgradient()):
                return verdict
        location = self.run.locate(self.a, self.b, self.rtol, self.atol)
        problem = Misplaced() if metrics.misplaced else BeyondTolerance(self.atol, self.rtol, self.in_float64)
        return TensorVerdict(self.a, Step.DEFAULT, metrics, problem, location)

    def _by_float64(self) -> TensorVerdict | None:
        """Hold both sides against the reference's float64 rerun, within what rounding can explain."""
        tolerance, eps = self.tolerance, self.precision.eps
        wide = result_of(self.run, REFERENCE, self.b, Probe.WIDE)
        errors = [self.metrics, Metrics()]
        if wide is not None and wide.compare is Compare.VALUE:
            errors = [self.run.measure(side, wide, self.rtol) for side in (self.a, self.b)]
        error, own = (each.excess for each in errors)
        sized = max(errors, key=lambda each: each.peak)
        scale = self._scale(sized)
        far = tolerance.far * scale
        explained = max(self._plain(sized), min(eps * max(_ULPS, math.sqrt(self.terms)) * scale, far))
        residue = 0.0
        if wide is not None:
            # Terms as large as the inputs may cancel, to leave a small result or nothing but rounding.
            inputs = self.run.reply(REFERENCE, Probe.WIDE).figures
            residue = tolerance.k * eps * min(inputs.peak if isinstance(inputs, InputSize) else 0.0, 1.0)
            vanishes = sized.peak == 0 or (own > far and sized.peak <= 1e-3 * residue)
            if self.traits.cancels or (vanishes and not self.elementwise):
                explained = max(explained, residue / 4)
        # A reference that is far from its own rerun is the suspect, and widens nothing.
        budget = max(explained, min(tolerance.k * own, far)) if own <= far else explained
        if max(error, own) <= budget:
            return self._passed(Step.FLOAT64_RERUN if wide else Step.DEFAULT)
        if wide is None:
            return None
        if not self.elementwise:
            budget = max(budget, self._conditioning(max(error, own), tiny=sized.peak <= residue))
        if max(error, own) <= budget:
            return self._passed(
                Step.CONDITIONING, Doubt.ILL_CONDITIONED if budget > tolerance.blind * scale else None
            )
        self.in_float64 = Float64Errors(error, own, budget)
        return None

    def _conditioning(self, needed: float, *, tiny: bool) -> float:
        """The error that the problem itself causes. Both sides must see it, or it is one side's algorithm."""
        eps, k = self.precision.eps, self.tolerance.k
        accumulation = math.sqrt(self.terms) if eps < 1e-4 else 0.0  # Halves are summed in float32.

        def seen_by(side: Side, otherwise: float) -> float:
            figures = self.run.reply(side, Probe.CONDITIONING).figures
            found = figures.by_name.get(self.a.name) if isinstance(figures, Conditioning) else None
            if found is None:
                return otherwise
            return eps * max(max(k, accumulation) * found.gain, k * found.noise / FLOAT64.eps)

        allowance = seen_by(REFERENCE, 0.0)
        # A tiny reference may be pure noise where the target has an exact zero.
        return allowance if tiny or allowance < needed else min(allowance, seen_by(TARGET, allowance))

    def _by_subgradient(self) -> TensorVerdict | None:
        if self.traits.ties:
            first, second = (result_of(self.run, side, self.a, Probe.POOLED) for side in COMPARED)
            if first is None or second is None:
                return None
            pooled = self.run.measure(first, second, self.rtol)
            agree = not pooled.misplaced and pooled.excess <= max(self.atol, self._plain(pooled))
            return self._passed(Step.TIES_POOLED) if agree else None
        # Both sides must see the kink, or it is a fault in one side's backward pass.
        if self._at_kinks(REFERENCE) and self._at_kinks(TARGET) is not False:
            return self._passed(Step.SUBGRADIENT)
        return None

    def _at_kinks(self, side: Side) -> bool | None:
        """Whether the gradients differ only within that side's jumps. None where it cannot tell."""
        bounds = {each.name: each for each in self.run.reply(side, Probe.ENVELOPE, name=self.a.name).outputs}
        if not bounds or bounds["low"].shape[1:] != self.a.shape:
            return None
        low, high = (self.run.values(bounds[name]) for name in ("low", "high"))
        a, b = (
            np.stack([(v := self.run.values(each)).real, v.imag]).astype(float) for each in (self.a, self.b)
        )
        with np.errstate(all="ignore"):
            slack = self.atol + self.rtol * np.abs(b)
            # Only a jump is a kink. Across a steep but smooth stretch the envelope is wide as well.
            valid = high - low > _JUMP * np.maximum(np.abs(low), np.abs(high))
            if side is REFERENCE:
                valid &= (np.minimum(a, b) >= low - slack) & (np.maximum(a, b) <= high + slack)
            return bool(np.all(valid | ~(np.abs(a - b) > slack)))
