"""Judges two sides' results, pair by pair."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from framework_workers.messages import Output
from framework_workers.spec import DTYPES, DType
from pytest_tensorspec.judge.bench import Bench
from pytest_tensorspec.judge.builtin import BuiltinRule, Numerics
from pytest_tensorspec.judge.rules import BITWISE, Predicate, Rule, predicate_for
from pytest_tensorspec.judge.verdicts import TensorVerdict

_LARGEST_SAMPLE = 1 << 18
FALSE_ALARM_RATE = 1e-9
"""How often two samples of one distribution are called different."""


@dataclass(frozen=True, slots=True)
class Criteria:
    prefix: str = ""
    """What stands before a tensor's name when rules are matched: the op and a slash."""
    rules: Sequence[Rule] = ()
    elementwise: bool = False
    cancels: bool = False
    ties: bool = False
    input_shapes: Sequence[tuple[int, ...]] = ()
    mixed: DType | None = None
    """The low precision of a side that runs in mixed precision."""
    passes_through: Sequence[DType] = ()
    """Dtypes in which the op may round on the way, beside those of its results."""
    shared_formula: bool = False
    """Whether two sides run one of our formulas."""
    finite_inputs: bool = False
    one_call: bool = True
    """False for tensors that have nothing to do with each other, whatever their names."""


def judge_tensors(
    bench: Bench, ours: Sequence[Output], theirs: Sequence[Output], criteria: Criteria
) -> list[TensorVerdict]:
    """A verdict for each name. A gradient that neither side gave is left out: nothing was compared."""
    first, second = ({output.name: output for output in outputs} for outputs in (ours, theirs))
    results = [output for output in theirs if criteria.one_call and not output.name.startswith("grad.")]
    verdicts = []
    for name in {**first, **second}:
        a, b = first.get(name), second.get(name)
        if all(side is None or side.compare == "absent" for side in (a, b)):
            continue
        if problem := _structural_problem(bench, a, b, criteria):
            shown = a or second[name]
            verdicts.append(
                TensorVerdict(name, False, "structure", shown.dtype, shown.shape, problem=problem)
            )
        elif a is not None and b is not None and a.compare != "none":
            verdicts.append(_judge_pair(bench, a, b, criteria, results))
    return verdicts


def _structural_problem(bench: Bench, a: Output | None, b: Output | None, criteria: Criteria) -> str:
    target, reference = bench.names["target"], bench.names.get("reference", "the second run")
    if a is None or b is None:
        return f"only {reference if a is None else target} has it"
    if (a.compare == "none") != (b.compare == "none"):
        return f"it is None for {target if a.compare == 'none' else reference} alone"
    if a.shape != b.shape:
        return f"shape {a.shape} against {b.shape}"
    both_float = DTYPES[a.dtype].kind == DTYPES[b.dtype].kind == "float"
    if a.dtype != b.dtype and not (
        criteria.mixed and both_float
    ):  # Each framework casts its own list of ops.
        return f"dtype {a.dtype} against {b.dtype}"
    return ""


def _judge_pair(
    bench: Bench, a: Output, b: Output, criteria: Criteria, results: list[Output]
) -> TensorVerdict:
    predicate = predicate_for(criteria.rules, criteria.prefix + a.name)
    if "shape" in (a.compare, b.compare):
        return TensorVerdict(a.name, True, "shape and dtype", a.dtype, a.shape)
    if "sample" in (a.compare, b.compare) and predicate is not BITWISE:
        return _by_distribution(bench, a, b)
    if not DTYPES[a.dtype].inexact:
        return _by_predicate(bench, a, b, _EQUAL)
    if predicate.holds is not None:
        return _by_predicate(bench, a, b, predicate)
    return BuiltinRule(bench, a, b, _numerics(a, b, criteria, results)).judge()


_EQUAL = Predicate("equal", lambda metrics: metrics.max_abs == 0)


def _numerics(a: Output, b: Output, criteria: Criteria, results: list[Output]) -> Numerics:
    is_gradient = a.name.startswith("grad.")
    passed_through = [DTYPES[each.dtype] for each in (a, b, *(results if is_gradient else ()))]
    precisions = [
        dtype
        for dtype in (*passed_through, *criteria.passes_through, criteria.mixed)
        if dtype and dtype.inexact
    ]
    # The gradient of a broadcast input is a sum.
    elementwise = criteria.elementwise and not (
        is_gradient and any(each.shape != a.shape for each in results)
    )
    terms = 1
    if not elementwise:
        shapes = [*criteria.input_shapes, *(each.shape for each in results if criteria.input_shapes)]
        longest = max((max(shape, default=1) for shape in shapes), default=1)
        terms = max(longest, max(map(math.prod, shapes), default=1) // max(math.prod(a.shape), 1))
    precision = min(precisions, key=lambda dtype: dtype.mantissa_bits)
    return Numerics(precision, elementwise, terms, criteria.cancels, criteria.ties)


def _by_predicate(bench: Bench, a: Output, b: Output, predicate: Predicate) -> TensorVerdict:
    metrics = bench.measure(a, b, predicate.rtol)
    assert predicate.holds is not None
    if not metrics.misplaced and predicate.holds(metrics):
        return TensorVerdict(a.name, True, predicate.text, a.dtype, a.shape, metrics)
    problem = "NaNs or infinities stand in different places" if metrics.misplaced else f"not {predicate.text}"
    location = bench.locate(a, b, predicate.rtol, predicate.atol) if math.prod(a.shape) else None
    return TensorVerdict(a.name, False, predicate.text, a.dtype, a.shape, metrics, problem, location)


def _cdf_gap(first: np.ndarray, second: np.ndarray) -> float:
    """Of two samples of one size. NaN counts as the largest value."""
    points = np.concatenate([np.sort(first), np.sort(second)])
    order = points.argsort(kind="stable")  # It only has to merge the halves.
    lead, points = np.cumsum(np.where(order < first.size, 1, -1))[:-1], points[order]
    last_of_equals = (points[:-1] != points[1:]) & (points[:-1] == points[:-1])
    return float(np.abs(lead[last_of_equals]).max(initial=0)) / first.size


def _by_distribution(bench: Bench, a: Output, b: Output) -> TensorVerdict:
    """The two-sample Kolmogorov-Smirnov test, on each part of a complex sample."""
    stride = -(-max(math.prod(a.shape), 1) // _LARGEST_SAMPLE)
    samples = [bench.values(side).reshape(-1)[::stride] for side in (a, b)]
    count = samples[0].size
    parts = (np.real, np.imag) if np.iscomplexobj(samples[0]) else (np.real,)
    gap = max(_cdf_gap(*map(part, samples)) for part in parts) if count else 0.0
    limit = math.sqrt(math.log(2 / FALSE_ALARM_RATE) / max(count, 1))
    problem = f"the distributions differ: their CDFs are {gap:.3g} apart, and chance explains {limit:.3g}"
    return TensorVerdict(
        a.name, gap <= limit, "distribution", a.dtype, a.shape, problem=problem * (gap > limit)
    )
