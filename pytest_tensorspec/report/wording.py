"""The sentences for what the judge concluded. Nothing reads them back."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import assert_never

from framework_workers.execute.replies import Answer, Exact, Failure, FailureKind, Stage, TensorKind
from pytest_tensorspec.config.sides import ARBITER, REFERENCE, TARGET, Side
from pytest_tensorspec.judge import problems
from pytest_tensorspec.judge.variants import Sign, Symptom
from pytest_tensorspec.judge.verdicts import (
    AlsoCrashed,
    Cause,
    Doubt,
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
    Seen,
    Status,
    TensorVerdict,
    Verdict,
)
from pytest_tensorspec.report.checks import VARIATIONS, check_name, wrong_derivative

_VERBS = {
    FailureKind.ERROR: "raised",
    FailureKind.NO_KERNEL: "cannot run it",
    FailureKind.NO_MAPPING: "cannot run it",
    FailureKind.MEMORY: "is out of memory",
    FailureKind.REFUSED: "refuses it",
    FailureKind.INTERNAL: "met a fault in pytest-tensorspec",
}
"""The message of a crash or a timeout has its own verb."""
_DOUBTS = {
    Doubt.ALL_NAN: "every element is NaN on both sides, so the inputs are outside the op's domain",
    Doubt.ILL_CONDITIONED: "rounding alone could explain any result",
    Doubt.SMALL_SAMPLE: "the sample is too small to judge its distribution, even when it is drawn again",
    Doubt.NAN_OF_UNKNOWN_INPUTS: "a result holds NaN, and the op is not known to have a value for these inputs",
    Doubt.NO_GRADIENT: "neither side gives a gradient",
    Doubt.NO_BACKWARD_IN_REFERENCE: "the reference's backward pass did not run",
    Doubt.NO_ANSWER: "no element has a right value, as at a pole",
    Doubt.NO_ROOM: "the sides differ a little, and the reruns that would tell that from rounding are too large",
    Doubt.NO_CONDITION: "it is not correctly rounded, and the oracle could not find its condition number",
}
_EXACT = {
    Exact.COPIED: "the op only moves or selects these values",
    Exact.WHOLE: "the result is a whole number",
}
_FIGURES = {
    problems.Figure.MEAN: "the mean error is",
    problems.Figure.SCATTER: "the errors scatter by",
    problems.Figure.STRETCH_BIAS: "a stretch of neighbouring elements is biased by",
    problems.Figure.WORST: "the worst element is off by",
}
_CAUSES = {
    Cause.NOT_REPEATABLE: "not repeatable",
    Cause.REJECTED_BY_ALL: "every side rejects it",
    Cause.OVERWRITES: "overwrites its earlier result",
    Cause.BREAKS_DECLARATION: "it breaks its schema or its fake kernel",
    Cause.BAD_OPTION: "a bad option",
    Cause.NO_BACKWARD: "{side} has no backward pass",
    Cause.ABSURD_ALLOCATION: "{side} asks for an absurd amount of memory",
    Cause.NO_KERNEL: "{side} has no kernel",
    Cause.NO_MAPPING: "no mapping to {side}",
    Cause.MISSING_API: "the API is missing from {side}",
    Cause.OUT_OF_MEMORY: "out of memory",
    Cause.DIFFERENT_INPUTS: "different inputs",
    Cause.DIFFERENT_COTANGENTS: "different cotangents",
    Cause.NOTHING_TO_COMPARE: "nothing to compare",
    Cause.NO_THRESHOLD_RULE: "no threshold rule matches",
    Cause.UNPARSED: "the line does not parse",
    Cause.UNKNOWN_OP: "unknown op",
    Cause.UNBOUND_ARGUMENTS: "the arguments do not bind",
    Cause.NO_ROUTE_ON_GPU: "no route on the GPU",
    Cause.LOST_ON_GPU: "while comparing on the GPU",
    Cause.SPOILS_WORKER: "it spoils its worker for later cases",
    Cause.NOT_ALONE: "not in a fresh worker",
    Cause.NO_RESULT: "it got no result",
    Cause.SKIPPED_BY_PYTEST: "skipped by a mark or a fixture",
}
_EVIDENCE = {
    Seen.ANSWER: "exact: {answer}, and rounding explains both sides there",
    Seen.TERMS_CANCEL: "exact: {answer}, and both sides are within the rounding of the terms that cancel there",
    Seen.BOTH_WRONG: "exact: {answer}, so both sides are wrong",
    Seen.NO_ANSWER: "exact: it has no answer for the worst element, or the case is too large for it",
    Seen.ANSWER_IS_UNSTEADY: "exact: the worst element lies at a kink, or moves that much with an ulp of the inputs",
    Seen.ALREADY_FLOAT64: "float64 rerun: the case is already in float64",
    Seen.NO_FLOAT64_RERUN: "float64 rerun: a side cannot run it",
    Seen.DIFFERS_IN_FLOAT64: "float64 rerun: the sides' {tensor} differ there too, so it is not rounding",
    Seen.AGREES_IN_FLOAT64: "float64 rerun: the sides agree there, and it singles out neither",
    Seen.SEVERAL_RIGHT_ANSWERS: "finite differences: they do not apply, as the op has several right answers",
    Seen.NO_FINITE_SLOPE: "finite differences: there is no finite slope at the worst element",
    Seen.BELOW_RESOLUTION: "finite differences: the difference is too small for them to see",
    Seen.KINK: "finite differences: the worst element lies at a kink",
    Seen.SLOPE: "finite differences: the slope at the worst element is {value:.8g}, and that singles out neither side",
    Seen.ARBITER_FAILED: "arbiter {arbiter}: it gave no result ({failure})",
    Seen.ARBITER_AGREES_WITH_BOTH: "arbiter {arbiter}: it agrees with both sides",
    Seen.ARBITER_AGREES_WITH_NEITHER: "arbiter {arbiter}: it agrees with neither side",
    Seen.ARBITER_SHARES_A_FRAMEWORK: (
        "arbiter {arbiter}: it agrees with {agreeing} {subject}, but they share a framework, so that proves nothing"
    ),
    Seen.FORMULA_MAY_OVERFLOW: "arbiter {arbiter}: it is not finite either, but a formula of ours may have overflowed",
    Seen.INPUTS_MAY_OVERFLOW: (
        "arbiter {arbiter}: it is not finite either, but with inputs up to {value:.3g}, "
        "both may have overflowed on the way"
    ),
}
_ACCUSATIONS = {
    Seen.ANSWER: "exact: {answer}, and only {accused} is far from it",
    Seen.RIGHT_IN_A_PIECE: (
        "a piece of the case: the sides agree on the worst element there, and only {accused} gives another value "
        "in the whole, so its fault comes with the size"
    ),
    Seen.OUT_UNWRITTEN: "the call itself: out is to hold the result, and {accused} leaves it as it was",
    Seen.BREAKS_PROMISE: "the call itself: {tensor} is true of every right result, and not of {accused}'s",
    Seen.NOT_THE_INPUTS_SHAPE: "the call itself: a gradient has its input's shape, and {accused}'s has not",
    Seen.AGREES_IN_FLOAT64: "float64 rerun: the sides agree there, and only {accused}'s {tensor} is far from it",
    Seen.SLOPE: "finite differences: the slope at the worst element is {value:.8g}, and only {accused} disagrees",
    Seen.EAGER_DEFINES: "modes of one build: eager defines valid calls, dtypes, shapes, aliasing and exact results",
    Seen.ARBITER_AGREES_WITH_ONE: "arbiter {arbiter}: it agrees with {agreeing} {subject}",
}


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
                return next(_DOUBTS[tensor.doubt] for tensor in verdict.tensors if tensor.doubt)
        return _CAUSES[verdict.cause].format(side=self.name(verdict.side))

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
        if not (first.metrics.max_abs or first.metrics.identical) and first.location and first.location.count:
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
        if failure.kind not in _VERBS:
            return f"{self.name(side)} {message}"
        stage = " in the backward pass" if failure.stage is Stage.BACKWARD else ""
        return f"{self.name(side)} {_VERBS[failure.kind]}{stage}: {message}"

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
                return f"{_EXACT[why]}, so it must be exact"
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
        return (_ACCUSATIONS if evidence.accused else _EVIDENCE)[evidence.seen].format(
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
                f"{tensor.name}: {_DOUBTS[tensor.doubt]}" for tensor in verdict.tensors if tensor.doubt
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
        return {name: _DOUBTS[doubt] for name, doubt in verdict.unjudged.items()}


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
        f"{_FIGURES[problem.figure]} {problem.found:.3g} units{against}, where rounding explains {problem.limit:.3g} "
        f"(a unit is {problem.unit:.2g} of an element's scale)"
    )


def wording_for(target: str, reference: str) -> Wording:
    return Wording({TARGET: target, REFERENCE: reference})
