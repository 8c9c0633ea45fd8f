"""The fixed phrases for the judge's labels, from which `wording` makes its sentences."""

from __future__ import annotations

from framework_workers.execute.replies import Exact, FailureKind
from pytest_tensorspec.judge import problems
from pytest_tensorspec.judge.verdicts import Cause, Doubt, Seen

VERBS = {
    FailureKind.ERROR: "raised",
    FailureKind.NO_KERNEL: "cannot run it",
    FailureKind.NO_MAPPING: "cannot run it",
    FailureKind.MEMORY: "is out of memory",
    FailureKind.REFUSED: "refuses it",
    FailureKind.INTERNAL: "met a fault in pytest-tensorspec",
}
"""The message of a crash or a timeout has its own verb."""
DOUBTS = {
    Doubt.ALL_NAN: "every element is NaN on both sides, so the inputs are outside the op's domain",
    Doubt.ILL_CONDITIONED: "rounding alone could explain any result",
    Doubt.SMALL_SAMPLE: "the sample is too small to judge its distribution, even when it is drawn again",
    Doubt.NAN_OF_UNKNOWN_INPUTS: "a result holds NaN, and the op is not known to have a value for these inputs",
    Doubt.NO_GRADIENT: "neither side gives a gradient",
    Doubt.NO_BACKWARD_IN_REFERENCE: "the reference's backward pass did not run",
    Doubt.NO_ANSWER: "no element has a right value, as at a pole",
    Doubt.NO_ROOM: "the sides differ, and the reruns that would tell whether rounding explains it are too large",
    Doubt.OVERFLOWED: "no element is finite on either side, so the result says nothing of the elements that were read",
    Doubt.NO_CONDITION: "it is not correctly rounded, and the oracle could not find its condition number",
}
EXACT = {
    Exact.COPIED: "the op only moves or selects these values",
    Exact.WHOLE: "the result is a whole number",
}
FIGURES = {
    problems.Figure.MEAN: "the mean error is",
    problems.Figure.SCATTER: "the errors scatter by",
    problems.Figure.STRETCH_BIAS: "a stretch of neighbouring elements is biased by",
    problems.Figure.WORST: "the worst element is off by",
}
CAUSES = {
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
EVIDENCE = {
    Seen.ANSWER: "exact: {answer}, and rounding explains both sides there",
    Seen.TERMS_CANCEL: "exact: {answer}, and both sides are within the rounding of the terms that cancel there",
    Seen.BOTH_WRONG: "exact: {answer}, so both sides are wrong",
    Seen.NO_ANSWER: "exact: it has no answer for the worst element, or the case is too large for it",
    Seen.ANSWER_IS_UNSTEADY: "exact: the worst element lies at a kink, or moves that much with an ulp of the inputs",
    Seen.ALREADY_FLOAT64: "float64 rerun: the case is already in float64",
    Seen.NO_FLOAT64_RERUN: "float64 rerun: a side cannot run it",
    Seen.DIFFERS_IN_FLOAT64: "float64 rerun: the sides' {tensor} differ there too, so it is not rounding",
    Seen.AGREES_IN_FLOAT64: "float64 rerun: the sides agree there, and it singles out neither",
    Seen.STEPS_MUST_ROUND: "float64 rerun: the compiled side is nearer to it, but eager mode must round each step",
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
ACCUSATIONS = {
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
    Seen.EAGER_ORDERS_WRITES: "modes of one build: eager defines what a program with writes in place computes",
    Seen.ARBITER_AGREES_WITH_ONE: "arbiter {arbiter}: it agrees with {agreeing} {subject}",
}
