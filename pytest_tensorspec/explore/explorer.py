"""Explores one case: tries variants, keeps one failure of each cause, and shrinks it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from random import Random

from framework_workers.execute.replies import TensorKind
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.explore.shrinking import shrink
from pytest_tensorspec.explore.space import Point, Space
from pytest_tensorspec.explore.sweeps import sweeps
from pytest_tensorspec.explore.trials import Trial, Trials
from pytest_tensorspec.explore.variants import draw_variant
from pytest_tensorspec.judge.variants import Dismissal, Sign, Symptom, symptom_of
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.runtime.jobs import Job, Result
from pytest_tensorspec.runtime.runner import Runner

_BATCH = 25
_DRAWS_PER_VARIANT = 5
_SWEPT = 4
"""At most one variant in this many comes from a sweep."""
_GIVE_UP = 3
"""Dtypes that a side could not run this often, and never ran, are not tried again."""
_MOST_TIMEOUTS = 2
_WITNESSES = 3
"""How many failures of one cause are tried, until one fails again alone."""


@dataclass(frozen=True, slots=True)
class Finding:
    result: Result
    """Of the shrunk case, run alone."""
    symptom: Symptom
    count: int
    """How many of the calls that were tried failed so."""


@dataclass(frozen=True, slots=True)
class Exploration:
    result: Result
    """Of the case as it is written."""
    findings: tuple[Finding, ...] = ()
    """The gravest first."""
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    """Of the variants."""
    dismissed: Counter[Dismissal] = field(default_factory=Counter)
    """The variants that failed and are no findings, by the reason."""


def explore(runner: Runner, job: Job, count: int) -> Exploration:
    """With a `count` of 0, this only shrinks the case, if it fails."""
    result = runner.run(job)
    if job.entry.case is None or result.column is not None:
        return Exploration(result)
    space = Space(job.entry.case, runner.catalog)
    trials = Trials(runner, job, space)
    failures: dict[Symptom, list[Trial]] = {}
    own = None
    by_history = [result] if result.verdict.replayed else []
    if result.verdict.outcome.fails and result.verdict.outcome is not Outcome.INVALID and not by_history:
        own = trials.run(space.start, job)
        failures |= {own.symptom: [own]} if own.symptom else {}
    outcomes, dismissed = Counter[Outcome](), Counter[Dismissal]()
    for trial in _variants(trials, count, Random(f"{runner.settings.seed}/{job.entry.id}")):
        outcomes[trial.result.verdict.outcome] += 1
        if trial.result.verdict.replayed:
            by_history.append(trial.result)
        elif trial.dismissal:
            dismissed[trial.dismissal] += 1
        elif trial.symptom:
            failures.setdefault(trial.symptom, []).append(trial)
    findings = []
    for symptom, failed in failures.items():
        witnesses = sorted(failed, key=lambda each: (each is not own, each.point.size))[:_WITNESSES]
        if shrunk := next(filter(None, (shrink(trials, each) for each in witnesses)), None):
            findings.append(Finding(shrunk.result, symptom, len(failed)))
        else:
            dismissed[Dismissal.NOT_ALONE] += len(failed)
    findings += _as_findings([*by_history, *runner.take_convictions()])
    findings.sort(key=lambda each: (not own or each.symptom != own.symptom, _mildness(each), -each.count))
    result = replace(result, explaining=tuple(dict.fromkeys([*result.explaining, *trials.explaining])))
    return Exploration(result, tuple(findings), outcomes, dismissed)


def _as_findings(results: list[Result]) -> list[Finding]:
    """Of failures that depend on earlier calls, and so cannot be shrunk: the first of each kind."""
    by_symptom: dict[Symptom, list[Result]] = {}
    for result in results:
        if result.verdict.outcome.fails:
            by_symptom.setdefault(symptom_of(result.verdict, ()), []).append(result)
    return [Finding(alike[0], symptom, len(alike)) for symptom, alike in by_symptom.items()]


def _mildness(finding: Finding) -> tuple[bool, ...]:
    """Orders crashes first, then wrong outputs, wrong gradients, errors, and last differences in small values."""
    outcome, symptom = finding.result.verdict.outcome, finding.symptom
    return (
        symptom.sign is Sign.SMALL_VALUES,
        outcome is Outcome.ERROR,
        outcome is Outcome.MISMATCH,
        symptom.kind is TensorKind.GRADIENT,
    )


def _variants(trials: Trials, count: int, rng: Random) -> Iterator[Trial]:
    space, ran, refused, timeouts = trials.space, set(), Counter[tuple[str, ...]](), 0

    def dtypes(point: Point) -> tuple[str, ...]:
        return tuple(spec.dtype.name for spec in point.tensors)

    def draws() -> Iterator[Point]:
        seen = {render_case(space.case)}
        drawn = (draw_variant(space, rng) for _ in range(count * _DRAWS_PER_VARIANT))
        for point in chain(islice(sweeps(space, rng), count // _SWEPT), drawn):
            if point is None or (refused[dtypes(point)] >= _GIVE_UP and dtypes(point) not in ran):
                continue
            if (text := render_case(space.build(point))) not in seen:
                seen.add(text)
                yield point

    points = islice(draws(), count)
    while timeouts < _MOST_TIMEOUTS and (batch := list(islice(points, _BATCH))):
        for trial in trials.each(batch):
            outcome = trial.result.verdict.outcome
            timeouts += outcome is Outcome.TIMEOUT
            if outcome not in (Outcome.UNSUPPORTED, Outcome.INVALID, Outcome.ERROR):
                ran.add(dtypes(trial.point))
            elif outcome is Outcome.UNSUPPORTED or dtypes(trial.point) != dtypes(space.start):
                refused[dtypes(trial.point)] += 1
            yield trial
