"""The built-in rule for one float or complex result. docs/verdict.md tells it in words."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from framework_workers.execute.replies import (
    Exact,
    Exactness,
    InputSize,
    LargestTerms,
    Narrowed,
    Output,
    Probe,
)
from framework_workers.execute.weighing import Weighed
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT32, FLOAT64, coarsest
from pytest_tensorspec.config.sides import REFERENCE, TARGET
from pytest_tensorspec.judge import kinks, tolerances
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.problems import (
    Figure,
    LoneError,
    Misplaced,
    NotExact,
    OverBudget,
    Problem,
    ReferenceFarOff,
)
from pytest_tensorspec.judge.runs import CaseRun, result_of
from pytest_tensorspec.judge.tolerances import CLOSE, budget_for, tolerance_of, worst_limit
from pytest_tensorspec.judge.verdicts import Doubt, Step, TensorVerdict

_TERMS_OF_FINISHED_ARRAYS = 1 << 14
"""Nothing is known of how they were computed."""
_HOPELESS = 64 * tolerances.MOST_WORST
"""Units of a result's largest term. Noise raises a scale to at most 64 times that."""
_GROWTH = {
    Figure.BIAS: (1.5, 1.5),
    Figure.MEAN: (2, 4),
    Figure.SCATTER: (2, 8),
    Figure.STRETCH_BIAS: (1.5, 4),
    Figure.WORST: (3, 4),
}
"""A limit grows to so many times the reference's own figure, up to so many times itself."""


def _precision(a: Output, b: Output, criteria: Criteria, outputs: list[Output]) -> DType:
    """The coarsest dtype that the result has passed through."""
    passed_through = [each.dtype for each in (a, b, *(outputs if a.is_gradient else ()))]
    passed_through += [spec.dtype for spec in criteria.inputs if criteria.traits.rounds_early]
    return coarsest([*passed_through, criteria.mixed or FLOAT64])


def _terms(a: Output, criteria: Criteria, outputs: list[Output]) -> int:
    """At most about how many terms were added into one element, as far as shapes tell."""
    is_summed = a.is_gradient and any(each.shape != a.shape for each in outputs)  # Of a broadcast input.
    if criteria.traits.elementwise and not is_summed:
        return 1
    if criteria.op is None:
        return _TERMS_OF_FINISHED_ARRAYS
    shapes = [each.shape for each in (*criteria.inputs, *outputs)]
    longest = max((max(shape, default=1) for shape in shapes), default=1)
    return max(longest, max(map(math.prod, shapes), default=1) // max(math.prod(a.shape), 1))


class BuiltinRule:
    """Each step costs more than the one before, and is tried only if that fails.

    No step passes what a later one would fail: a budget only grows as the reference is probed further.
    """

    def __init__(
        self,
        run: CaseRun,
        a: Output,
        b: Output,
        criteria: Criteria,
        outputs: list[Output],
        finest: DType = FLOAT64,
    ) -> None:
        """`finest` is the finest precision that the reference keeps inside."""
        self.run, self.a, self.b, self.criteria, self.outputs = run, a, b, criteria, outputs
        self.finest, self.precision = finest, coarsest([finest, _precision(a, b, criteria, outputs)])
        self.is_half = self.precision.mantissa_bits < FLOAT32.mantissa_bits
        self.terms = _terms(a, criteria, outputs)
        self.budget = budget_for(self.precision, self.terms)
        self.metrics = run.measure(a, b, CLOSE * self.budget.unit)
        self.scale: Output | None = None

    def judge(self) -> TensorVerdict:
        metrics = self.metrics
        if metrics.identical:
            return TensorVerdict(self.a, Step.DEFAULT, metrics)
        if metrics.misplaced:
            return self._failed(Misplaced())
        if metrics.max_abs and (verdict := self._as_exact()):
            return verdict
        if metrics.excess <= CLOSE * self.budget.floor:
            return self._passed(Step.DEFAULT)
        return self._by_budget()

    def _as_exact(self) -> TensorVerdict | None:
        """A verdict, where the result is one that admits no rounding at all."""
        stated = self.criteria.traits.exact
        if stated is False or self.criteria.mixed:
            return None
        found = self.run.reply(REFERENCE, Probe.EXACTNESS).figures
        why = found.by_name.get(self.a.name) if isinstance(found, Exactness) else None
        if why is None:
            return None
        worst = self.run.locate(self.a, self.b, 0.0, 0.0)
        is_flushed = self.metrics.max_abs < self.precision.smallest_normal and 0 in (worst.a, worst.b)
        if is_flushed and self.precision.min_exponent <= FLOAT32.min_exponent:  # As XLA does to subnormals.
            return None
        # tanh(20) is a whole number too, and 0.99999994 is a right answer for it.
        if why is Exact.WHOLE and not stated and any(each != round(each.real) for each in (worst.a, worst.b)):
            return None
        at_kinks = self._at_kinks(lambda rest: not rest.worst)
        return at_kinks or TensorVerdict(self.a, Step.EXACT, self.metrics, NotExact(why), worst)

    def _by_budget(self) -> TensorVerdict:
        problem = None
        for thorough in (True,) if self.is_half else (False, True):
            if problem and self._is_beyond_any_budget():
                break
            self.scale = result_of(self.run, REFERENCE, self.b, Probe.SCALES, **self._probing(thorough))
            found = self._over_budget(self.run.weigh(self.a, self.b, self.budget, self.scale))
            if found is None:
                return self._excused(Step.DEFAULT, problem)
            problem = found
        assert problem is not None
        if truth := self._truth():
            found = self._against_float64(truth)
            if found is None:
                return self._excused(Step.FLOAT64_RERUN, problem)
            problem = found
        return self._at_kinks(self._is_within_budget) or self._as_float32() or self._failed(problem)

    def _is_beyond_any_budget(self) -> bool:
        """Whether the sides are too far apart for a thorough probe of the scales to be worth its runs."""
        found = self.run.reply(REFERENCE, Probe.SCALES, **self._probing(False)).figures
        largest = found.by_name.get(self.a.name) if isinstance(found, LargestTerms) else None
        if largest is None or self.metrics.max_abs <= _HOPELESS * self.budget.unit * largest:
            return False
        return self._at_kinks(lambda rest: True) is None

    def _as_float32(self) -> TensorVerdict | None:
        """The verdict at float32's precision, where a user's reference keeps no more of a float64 case."""
        op = self.criteria.op
        if op is None or op.built_in or self.precision.mantissa_bits < FLOAT64.mantissa_bits:
            return None
        found = self.run.reply(REFERENCE, Probe.NARROWING).figures
        if not (isinstance(found, Narrowed) and self.a.name in found.names):
            return None
        verdict = BuiltinRule(self.run, self.a, self.b, self.criteria, self.outputs, FLOAT32).judge()
        return replace(verdict, rule=Step.FLOAT32_REFERENCE)

    def _excused(self, step: Step, earlier: Problem | None) -> TensorVerdict:
        """A pass by that step, after an `earlier` one found a problem, if any did."""
        op, traits = self.criteria.op, self.criteria.traits
        cannot_cancel = op is not None and op.built_in and traits.elementwise and not traits.cancels
        if earlier and cannot_cancel and self._is_blind() and not self.is_half:
            self.scale = None
            return self._failed(earlier)  # The reference has lost what a right formula keeps.
        return self._lone_error() or self._passed(step)

    def _at_kinks(self, is_acceptable: Callable[[Weighed], bool]) -> TensorVerdict | None:
        """A pass, for a gradient whose elements are acceptable wherever the op has a single gradient."""
        if not self.a.is_gradient:
            return None
        step = kinks.excuse(self.run, self.a, self.b, self.scale, self.budget, is_acceptable)
        return None if step is None else TensorVerdict(self.a, step, self.metrics)

    def _truth(self) -> Output | None:
        is_widest = self.precision.mantissa_bits == FLOAT64.mantissa_bits
        return None if is_widest else result_of(self.run, REFERENCE, self.b, Probe.WIDE)

    def _lone_error(self) -> TensorVerdict | None:
        """A kernel that rounds all other elements correctly has no excuse for one that is a few percent off."""
        if not self.is_half or (truth := self._truth()) is None:
            return None
        run, budget = self.run, self.budget
        found = run.weigh(self.a, truth, budget, self.scale)
        is_clean = found.strays <= tolerances.MOST_STRAYS and found.count >= tolerances.LEAST_ELEMENTS
        if not is_clean or found.worst_stray <= tolerances.LONE_ERROR:
            return None
        worst = run.locate(self.a, truth, CLOSE * budget.unit, CLOSE * budget.floor)
        theirs = run.element(self.b, worst.index)
        if abs(worst.a - theirs) <= CLOSE * (budget.unit * abs(theirs) + budget.floor):
            return None  # The reference has it too.
        problem = LoneError(found.worst_stray * budget.unit)
        return TensorVerdict(self.a, Step.DEFAULT, self.metrics, problem, replace(worst, b=theirs))

    def _probing(self, thorough: bool) -> dict[str, object]:
        """The options of the probe for scales. All results of the case share its runs."""
        # The more elements, the likelier that one of them hardly moves in a few directions by chance.
        most = max(math.prod(each.shape) for each in self.run.reply(REFERENCE).outputs)
        return {
            "directions": 0 if self.is_half else 1 if most <= 64 else 2 if most <= 1 << 14 else 3,
            "thorough": thorough,
            "mixed": self.criteria.mixed is not None,
            "finest": self.finest,
        }

    def _is_within_budget(self, found: Weighed) -> bool:
        return self._over_budget(found) is None

    def _over_budget(self, found: Weighed, of_reference: Weighed | None = None) -> OverBudget | None:
        limits = {
            Figure.BIAS: tolerances.BIAS,
            Figure.MEAN: tolerances.MEAN,
            Figure.SCATTER: tolerances.SCATTER if self.is_half else tolerances.MEAN,
            Figure.STRETCH_BIAS: max(
                tolerances.STRETCH_BIAS, tolerances.STRETCH_BIAS_PER_ERROR * found.calm_error
            ),
            Figure.WORST: worst_limit(found, is_gradient=self.a.is_gradient),
        }
        for figure, limit in limits.items():
            if of_reference:
                times_reference, times_limit = _GROWTH[figure]
                limit = min(max(limit, times_reference * _figure(of_reference, figure)), times_limit * limit)
            if not _figure(found, figure) <= limit:
                shown = found.slope if figure is Figure.BIAS else _figure(found, figure)
                return OverBudget(figure, shown, limit, self.budget.unit, against_float64=bool(of_reference))
        return None

    def _against_float64(self, truth: Output) -> Problem | None:
        """Hold the target against the reference's rerun, and allow it errors like the reference's own."""
        run, budget = self.run, self.budget
        of_reference = run.weigh(self.b, truth, budget, self.scale)
        if far_off := self._reference_far_off(truth, of_reference):
            return far_off
        error = of_reference.largest_outlier
        if error:  # The reference's formula cancels, so the target may be off by as much in any element.
            budget = replace(budget, floor=budget.floor + error)
            of_reference = run.weigh(self.b, truth, budget, self.scale)
        if run.measure(self.a, truth, 0.0).misplaced:
            return self._over_budget(run.weigh(self.a, self.b, budget, self.scale))
        return self._over_budget(run.weigh(self.a, truth, budget, self.scale), of_reference)

    def _reference_far_off(self, truth: Output, found: Weighed) -> ReferenceFarOff | None:
        """Such a reference is itself the suspect, and widens no budget."""
        metrics = self.run.measure(self.b, truth, 0.0)
        inputs = self.run.reply(REFERENCE, Probe.WIDE).figures
        # Terms as large as the inputs may cancel, to leave a small result or nothing but rounding.
        terms = min(inputs.peak, 1.0) if isinstance(inputs, InputSize) else 0.0
        far = max(
            tolerance_of(self.precision).far * metrics.peak, tolerances.WORST * self.budget.unit * terms
        )
        _, most_bias = _GROWTH[Figure.BIAS]
        is_biased = not found.largest_outlier and found.bias > most_bias * tolerances.BIAS
        return ReferenceFarOff(metrics.max_abs) if is_biased or found.largest_outlier > far else None

    def _is_blind(self) -> bool:
        """Whether the results are so far apart that an agreement within the budget means nothing."""
        most = tolerance_of(self.precision).blind * self.metrics.peak + CLOSE * self.budget.floor
        return self.metrics.max_abs > most

    def _passed(self, step: Step) -> TensorVerdict:
        doubt = Doubt.ILL_CONDITIONED if self._is_blind() else None
        return TensorVerdict(self.a, step, self.metrics, doubt=doubt, zero_signs=self._zero_signs())

    def _zero_signs(self) -> int:
        if self.run.independent(TARGET, REFERENCE):
            return 0
        return int(self.run.weigh(self.a, self.b, self.budget).zero_signs)

    def _failed(self, problem: Problem) -> TensorVerdict:
        """The elements that are listed as differing are those that decide, or else all that are not close."""
        is_worst = (
            isinstance(problem, OverBudget) and problem.figure is Figure.WORST and not problem.against_float64
        )
        units = (
            problem.limit if is_worst else tolerances.MOST_WORST if isinstance(problem, Misplaced) else CLOSE
        )
        location = self.run.locate(
            self.a, self.b, units * self.budget.unit, units * self.budget.floor, self.scale
        )
        if not location.count:  # A slight bias shows in no element alone.
            location = self.run.locate(self.a, self.b, 0.0, 0.0)
        return TensorVerdict(self.a, Step.DEFAULT, self.metrics, problem, location)


def _figure(found: Weighed, figure: Figure) -> float:
    return getattr(found, figure.name.lower())
