"""The sentences for what the judge concluded. Nothing reads them back."""

from __future__ import annotations

import cmath
import re
from collections.abc import Iterator, Mapping
from typing import assert_never

from framework_workers.execute.replies import Answer, Failure, Stage, TensorKind
from pytest_tensorspec.config.sides import ARBITER, REFERENCE, TARGET, Side
from pytest_tensorspec.judge import problems
from pytest_tensorspec.judge.variants import Sign, Symptom
from pytest_tensorspec.judge.verdicts import (
    AlsoCrashed,
    Cause,
    Evidence,
    InCheck,
    Killed,
    Note,
    OfTwin,
    Onset,
    PartlyEager,
    RanInFreshWorker,
    RanOpByOp,
    Replayed,
    Status,
    TensorVerdict,
    Verdict,
)
from pytest_tensorspec.report.checks import VARIATIONS, check_name, wrong_derivative
from pytest_tensorspec.report.phrases import ACCUSATIONS, CAUSES, DOUBTS, EVIDENCE, EXACT, FIGURES, VERBS


class Wording:
    """It knows what each side is called."""

    def __init__(self, names: Mapping[Side, str]) -> None:
        self._names = names

    def name(self, side: Side | None) -> str:
        """Without a reference, the target is compared only with itself."""
        return self._names.get(side, "the second run") if side else ""

    def reason(self, verdict: Verdict) -> str:
        reason = verdict.message or self._reason(verdict)
        return f"{verdict.known_reason} ({verdict.failed_as}: {reason})" if verdict.failed_as else reason

    def _reason(self, verdict: Verdict) -> str:
        match verdict.cause:
            case None:
                return ""
            case Cause.NO_REFERENCE:
                return "it ran, with no reference"
            case Cause.RESULTS_DIFFER:
                onset = verdict.failed_tensors[0].onset
                return self._difference(verdict) + (
                    f"; the errors begin at {onset_text(onset)}" if onset else ""
                )
            case Cause.CHECK_FAILED:
                return self._failed_check(verdict)
            case Cause.NOT_REPEATABLE:
                return f"not repeatable, a second run on the same inputs differs: {self._difference(verdict)}"
            case Cause.OVERWRITES:
                return f"a second call, on other inputs, overwrote {', '.join(verdict.subjects)} of the first"
            case Cause.REJECTED_BY_ALL | Cause.BAD_OPTION:
                failures = (
                    self._failure(side, each, each.message) for side, each in verdict.failures.items()
                )
                return f"every side rejects {''.join(verdict.subjects) or 'it'}: {'; '.join(failures)}"
            case Cause.NO_BACKWARD | Cause.ABSURD_ALLOCATION if verdict.failure:
                failure = self._failure(verdict.side, verdict.failure, verdict.failure.message)
                return f"{self.cause(verdict)}, where {self.name(REFERENCE)} runs: {failure}"
            case Cause.DIFFERENT_INPUTS | Cause.DIFFERENT_COTANGENTS:
                return (
                    f"the workers generated {self.cause(verdict)}, so nothing can be compared; "
                    "check their numpy versions"
                )
            case Cause.SPOILS_WORKER if verdict.replayed:
                victim, failed = verdict.replayed.victim, self._reason(verdict.replayed.failed)
                return f"it spoils its worker: {victim} does not fail alone, but after this case: {failed}"
            case Cause.NOT_ALONE if verdict.replayed:
                return f"{self._reason(verdict.replayed.failed)}; {_repetition(verdict.replayed)}"
            case Cause.NOTHING_TO_COMPARE:
                return "the call returned nothing to compare"
            case Cause.NO_ROUTE_ON_GPU if verdict.route:
                return f"comparing on the GPU is required, but {verdict.route.reason}"
            case Cause.LOST_ON_GPU:
                ((side, failure),) = verdict.failures.items()
                return f"results could not be compared on the GPU: {self.name(side)}: {failure.message}"
        if verdict.failure:
            return self._failure(verdict.side, verdict.failure, verdict.failure.message)
        return self.cause(verdict)

    def cause(self, verdict: Verdict) -> str:
        """A few words that are the same for all cases that fail or skip in the same way."""
        match verdict.cause:
            case None | Cause.NO_REFERENCE:
                return ""
            case Cause.RESULTS_DIFFER:
                first = verdict.failed_tensors[0]
                what = (
                    first.rule
                    if first.metrics is None
                    else "missing"
                    if isinstance(first.problem, problems.NoGradient)
                    else "NaN or inf"
                    if first.metrics.misplaced
                    else "values"
                )
                return f"{re.sub(r'[.][0-9]+', '', first.name)}: {what}"
            case Cause.CHECK_FAILED:
                failed = dict.fromkeys(each.check for each in verdict.checks if each.status is Status.FAILED)
                return f"check {', '.join(failed)}"
            case Cause.SIDE_FAILED if verdict.failure:
                return self._failure(verdict.side, verdict.failure, verdict.failure.gist)
            case Cause.UNINFORMATIVE:
                return next(DOUBTS[tensor.doubt] for tensor in verdict.tensors if tensor.doubt)
        return CAUSES[verdict.cause].format(side=self.name(verdict.side))

    def symptom(self, symptom: Symptom, verdict: Verdict) -> str:
        """The cause of a finding, given the verdict of a call that shows it."""
        if symptom.sign is None:
            return self.cause(verdict)
        signs = {
            Sign.NOT_BY_ELEMENT: "".join(symptom.detail),
            Sign.EMPTY_INPUT: "values, for an empty input",
            Sign.NOT_FINITE: f"NaN or inf from {self.name(symptom.side)}",
            Sign.SMALL_VALUES: "small values",
            Sign.LAST_DIGITS: "last digits",
            Sign.VALUES: f"{''.join(symptom.detail)} values",
        }
        return f"{symptom.kind}: {signs[symptom.sign]}"

    def _difference(self, verdict: Verdict) -> str:
        first, *others = verdict.failed_tensors
        more = f" (and {len(others)} more)" if others else ""
        if first.metrics is None or first.metrics.misplaced or isinstance(first.problem, problems.NoGradient):
            return f"{first.name}{more}: {self.problem(first)}"
        worst = first.location
        # The oracle's rule takes such an infinity for the largest number, so it does not count as misplaced.
        if worst and cmath.isinf(worst.a) and cmath.isfinite(worst.b):
            return f"{first.name}{more}: it overflows where the right value is finite"
        if not (first.metrics.max_abs or first.metrics.identical) and worst and worst.count:
            return f"{first.name}{more}: the values are equal, but zeros or NaNs differ in their bits"
        return f"{first.name}{more}: values differ, max_abs {first.metrics.max_abs:.3g}, rel {first.metrics.rel:.3g}"

    def _failed_check(self, verdict: Verdict) -> str:
        first, *others = verdict.failed_tensors
        name = f"{first.name} (and {len(others)} more)" if others else first.name
        if first.variation is None:
            return f"{name}: {self.problem(first)}"
        worst = first.location
        found = f"an element is {worst.a}, and {worst.b} as written" if worst else self.problem(first)
        return f"{name}: {VARIATIONS[first.variation]}, {found}"

    def _failure(self, side: Side | None, failure: Failure, message: str) -> str:
        message = " ".join(message.split())
        if failure.kind not in VERBS:
            return f"{self.name(side)} {message}"
        stage = " in the backward pass" if failure.stage is Stage.BACKWARD else ""
        return f"{self.name(side)} {VERBS[failure.kind]}{stage}: {message}"

    def problem(self, tensor: TensorVerdict) -> str:
        match problem := tensor.problem:
            case None:
                return ""
            case problems.OneSided(side) | problems.NoneAlone(side) if tensor.variation:
                what = "changed it" if tensor.output.kind is TensorKind.INPUT else "has it"
                what = "gives None for it" if isinstance(problem, problems.NoneAlone) else what
                return f"only the {'varied' if side is TARGET else 'plain'} call {what}"
            case problems.WrongDerivative():
                return wrong_derivative(problem)
            case problems.Raised(failure):
                return self._failure(TARGET, failure, failure.message)
            case problems.OneSided(side):
                return f"only {self.name(side)} has it"
            case problems.NoneAlone(side):
                return f"it is None for {self.name(side)} alone"
            case problems.HoldsNaN(count, first):
                return f"{count} element(s) are NaN, the first at {list(first)}, though the inputs are finite and valid"
            case problems.OtherShape(shape):
                return f"shape {tensor.output.shape} against {shape}"
            case problems.OtherDType(dtype):
                return f"dtype {tensor.output.dtype.name} against {dtype.name}"
            case problems.Misplaced():
                return "NaNs or infinities stand in different places"
            case problems.FarApart():
                return "the sides are too far apart for rounding to explain it"
            case problems.FailsPredicate():
                return f"not {tensor.rule}"
            case problems.OtherDistribution(gap, chance):
                return f"the distributions differ: their CDFs are {gap:.3g} apart, and chance explains {chance:.3g}"
            case problems.NotExact(why):
                return f"{EXACT[why]}, so it must be exact"
            case problems.OverBudget():
                return _over_budget(problem)
            case problems.TooManyUlps(found, limit):
                return f"the worst element is off by {found:.3g} ulps, where its condition number allows {limit:.3g}"
            case problems.NoGradient(side):
                return f"it is missing: {self.name(side)} gives no gradient"
            case problems.LoneError(share):
                return f"an element is off by {100 * share:.2g}%, while all the rest are correctly rounded"
            case problems.ReferenceFarOff(error):
                who = "the plain call" if tensor.variation else self.name(REFERENCE)
                return f"{who} is off by {error:.3g} from its own float64 rerun"
            case problems.ChangedInput(sides):
                return (
                    f"{' and '.join(map(self.name, sides))} changed an input that the op should leave alone "
                    "(an entry names those that it may change under `mutates`)"
                )
            case problems.Overrun(sides):
                return f"{' and '.join(map(self.name, sides))} wrote to the memory between or around its elements"
            case problems.OtherAliases(ours, theirs):
                ours, theirs = (", ".join(each) or "no input" for each in (ours, theirs))
                return f"it is shared with {ours} in {self.name(TARGET)}, and with {theirs} in {self.name(REFERENCE)}"
            case problems.UpdatedAlone(side):
                return f"{self.name(side)} changed it, and {self.name(side.other)} did not"
            case _:
                assert_never(problem)

    def evidence(self, evidence: Evidence) -> str:
        return (ACCUSATIONS if evidence.accused else EVIDENCE)[evidence.seen].format(
            accused=self.name(evidence.accused),
            answer=evidence.answer and _right_value(evidence.answer),
            agreeing=self.name(evidence.agreeing),
            arbiter=self.name(ARBITER),
            tensor=evidence.tensor,
            subject=f"on {evidence.tensor}" if evidence.tensor else "that the call is valid",
            value=evidence.value if evidence.value.imag else evidence.value.real,
            failure=evidence.failure and evidence.failure.message.partition("\n")[0],
        )

    def notes(self, verdict: Verdict) -> Iterator[str]:
        if verdict.passed:
            yield from (
                f"{tensor.name}: {DOUBTS[tensor.doubt]}" for tensor in verdict.tensors if tensor.doubt
            )
        for tensor in verdict.tensors:
            if tensor.unanswered and not tensor.doubt:
                yield f"{tensor.name}: {tensor.unanswered} element(s) have no right value, and were not judged"
            if pieces := tensor.pieces:
                where = f"the {pieces.judged} most doubtful of its {pieces.count} pieces"
                yield f"{tensor.name}: reruns show that it differs only by rounding in {where}"
            if tensor.zero_signs:
                yield f"{tensor.name}: {tensor.zero_signs} zero(s) have another sign than in {self.name(REFERENCE)}"
        for each in verdict.checks:
            if each.why:
                yield f"check {check_name(each)} is lacking: {' '.join(each.why.split())[:160]}"
        yield from map(self.note, verdict.notes)

    def note(self, note: Note) -> str:
        match note:
            case InCheck(check, variation):
                how = f", {VARIATIONS[variation]}" if variation else ""
                return f"the plain call ran, and this came in the check {check}{how}"
            case Killed(side, ending):
                return f"{self.name(side)} {ending}, a kill from outside, but ran the case in a fresh worker"
            case AlsoCrashed(side, ending):
                return f"{self.name(side)} {ending} in a further run, made to judge or explain the result"
            case RanInFreshWorker(spoiler):
                return f"it failed in a worker that {spoiler} had spoilt, so this is a fresh worker's result"
            case PartlyEager(side, why):
                return f"{self.name(side)} ran a part of the case eagerly: {why}"
            case OfTwin(text):
                return f"it passes through our mapping, so this is the verdict of the framework's own call: {text}"
            case RanOpByOp(staged):
                return f"JAX ran op by op, because compiled as one function it differs: {self.reason(staged)}"

    def unjudged(self, verdict: Verdict) -> dict[str, str]:
        return {name: DOUBTS[doubt] for name, doubt in verdict.unjudged.items()}


def onset_text(onset: Onset) -> str:
    return f"{'byte' if onset.in_bytes else 'element'} 2^{onset.power}{' of an input' * onset.of_input}"


def _right_value(answer: Answer) -> str:
    words = f"the right value of the worst element is {answer.value}"
    if answer.slope is None:
        return words
    return f"{words} (a slope of {answer.slope}, times the cotangent)"


def _repetition(replayed: Replayed) -> str:
    sequence = replayed.sequence
    if not sequence:
        return (
            f"that did not repeat, alone or after the {replayed.earlier} case(s) that the worker had run, "
            "so it is a matter of chance, or one of those did damage"
        )
    if len(sequence) == 1:
        return "that happens in some fresh workers, and not in others"
    if len(set(sequence)) == 1:
        return f"that repeats when one worker runs the case {len(sequence)} times"
    return f"that repeats only after {len(sequence) - 1} other cases, which the rerun command has"


def _over_budget(problem: problems.OverBudget) -> str:
    against = " against the reference's float64 rerun" if problem.against_float64 else ""
    if problem.figure is problems.Figure.BIAS:
        bias, limit = (f"{100 * abs(units) * problem.unit:.2g}%" for units in (problem.found, problem.limit))
        direction = "large" if problem.found > 0 else "small"
        return f"it is {bias} too {direction} throughout{against}, where rounding explains {limit}"
    return (
        f"{FIGURES[problem.figure]} {problem.found:.3g} units{against}, where rounding explains {problem.limit:.3g} "
        f"(a unit is {problem.unit:.2g} of an element's scale)"
    )


def wording_for(target: str, reference: str) -> Wording:
    return Wording({TARGET: target, REFERENCE: reference})
