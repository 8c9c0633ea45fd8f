"""Makes records of results."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from framework_workers.execute.metrics import Location
from framework_workers.spec.tensors import Element
from pytest_tensorspec.baselines.changes import lower_quartile
from pytest_tensorspec.baselines.recheck import Recheck
from pytest_tensorspec.config.sides import COMPARED
from pytest_tensorspec.explore.explorer import Exploration, Finding
from pytest_tensorspec.judge.verdicts import AlsoCrashed, Killed, PartlyEager, TensorVerdict
from pytest_tensorspec.report.checks import check_name
from pytest_tensorspec.report.defects import resemblance
from pytest_tensorspec.report.records import (
    ExploredRecord,
    Number,
    Record,
    TensorRecord,
    TimingRecord,
    WorstElement,
)
from pytest_tensorspec.report.stacks import Stacks, read_stacks
from pytest_tensorspec.report.symptoms import symptom_of
from pytest_tensorspec.report.wording import Wording, onset_text
from pytest_tensorspec.runtime.jobs import Result

_OF_THE_CASE = ("id", "variant", "op", "case", "file", "line", "known", "known_applying", "seconds")
"""What an explored case's record keeps of its own when a finding gives it the rest."""


def _number(value: Element) -> Number:
    if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value


def _worst(place: Location, shape: Sequence[int]) -> WorstElement:
    index = [place.index // math.prod(shape[axis + 1 :]) % length for axis, length in enumerate(shape)]
    return WorstElement(index, _number(place.a), _number(place.b))


def tensor_record(tensor: TensorVerdict, wording: Wording) -> TensorRecord:
    output, metrics, place = tensor.output, tensor.metrics, tensor.location
    return TensorRecord(
        name=output.name,
        passed=tensor.passed,
        rule=str(tensor.rule),
        max_abs=metrics.max_abs if metrics else None,
        mean_abs=metrics.mean_abs if metrics else None,
        rel=metrics.rel if metrics else None,
        dtype=output.dtype.name,
        shape=output.shape,
        kind=output.kind,
        max_ulp=metrics.max_ulp if metrics and output.dtype.inexact else None,
        identical=metrics.identical if metrics else None,
        problem=wording.problem(tensor),
        severity=None if tensor.passed else tensor.severity,
        differing=place.count if place else None,
        worst=_worst(place, output.shape) if place else None,
        bins=place.bins if place else (),
        onset=onset_text(tensor.onset) if tensor.onset else "",
        zero_signs=tensor.zero_signs,
        variation=tensor.variation.value if tensor.variation else "",
    )


@cache
def shown_path(path: Path) -> str:
    """Relative to the working folder, unless that means climbing far out of it."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("../../") else relative


def rerun_command(result: Result, options: Sequence[str]) -> str:
    """It carries the case's text, so it needs neither the file nor a search."""
    sides = result.job.sides
    words = ["tensorspec", "run", "--backend", sides.target.spec]
    words += ["--reference", sides.reference.spec if sides.reference else "none"]
    words += ["--arbiter", sides.arbiter.spec] if sides.arbiter else []
    texts = _sequence(result) or (result.text,)
    return shlex.join([*words, *options, *(word for text in texts for word in ("--case", text))])


def _sequence(result: Result) -> tuple[str, ...]:
    return result.verdict.replayed.sequence if result.verdict.replayed else ()


def result_record(result: Result, seed: int, rerun_options: Sequence[str]) -> Record:
    job, verdict = result.job, result.verdict
    names = job.sides.distinct_names(result.versions)
    wording = Wording(names)
    failure = verdict.failure or next(iter(verdict.failures.values()), None)
    stacks = read_stacks(failure.detail) if failure else Stacks("")
    record = Record(
        id=job.entry.id,
        op=job.entry.op,
        case=result.text,
        file=shown_path(job.file) if job.file else None,
        line=job.entry.line,
        target=job.sides.target.label,
        reference=job.sides.reference_label,
        outcome=verdict.outcome,
        reason=wording.reason(verdict) or None,
        culprit=Wording(job.sides.names).name(verdict.culprit) or None,
        culprit_side=verdict.culprit,
        names={} if names == job.sides.names else names,
        tensors=tuple(tensor_record(tensor, wording) for tensor in verdict.tensors),
        dtypes=result.dtypes,
        seed=seed,
        versions=result.versions,
        seconds=round(result.seconds, 6),
        variant=result.variant,
        column=result.column,
        severity=verdict.severity,
        cause=wording.cause(verdict),
        cause_kind=verdict.cause,
        side=verdict.side,
        route=verdict.route.route.value if verdict.route else "",
        route_reason=verdict.route.reason if verdict.route else "",
        evidence=tuple(map(wording.evidence, verdict.evidence)),
        detail=stacks.text,
        unexplained=verdict.failed_as is not None and not all(each.explained for each in result.explaining),
        notes=tuple(wording.notes(verdict)),
        crashed_once=tuple(
            wording.note(note) for note in verdict.notes if isinstance(note, Killed | AlsoCrashed)
        ),
        partly_eager=any(isinstance(note, PartlyEager) for note in verdict.notes),
        sequence=_sequence(result),
        failed_as=verdict.failed_as,
        unjudged_gradients=wording.unjudged(verdict),
        checks={check_name(each): each.status for each in verdict.checks},
        known=tuple(each.where for each in result.explaining),
        known_applying=tuple(each.where for each in result.applying),
        rerun=rerun_command(result, rerun_options) if verdict.outcome.fails and not result.column else "",
    )

    return _with_signs(record, result, stacks) if verdict.severity else record


def _with_signs(record: Record, result: Result, stacks: Stacks) -> Record:
    """Adds what tells one bug from another."""
    verdict, targets = result.verdict, result.job.sides.by_side
    compared = [targets[side] for side in COMPARED if side in targets]
    kinds = [(each.kind, each.stage) for each in verdict.failures.values()]
    record = record.replace(
        kernel=result.kernel,
        symptom=symptom_of(verdict, stacks),
        # After another case's damage, a worker may die anywhere.
        crash_site="" if verdict.replayed else stacks.site,
        fails_alike=len(kinds) == 2
        and kinds[0] == kinds[1]
        and len({each.framework for each in compared}) == 1,
    )
    suspects = [targets[verdict.culprit]] if verdict.culprit else compared
    frameworks = [each.framework for each in suspects if each.has_our_backend]
    return record.replace(resembles=resemblance(record, frameworks)) if result.is_built_in else record


def finding_record(finding: Finding, seed: int, rerun_options: Sequence[str]) -> Record:
    result = finding.result
    cause = Wording(result.job.sides.distinct_names(result.versions)).symptom(finding.symptom, result.verdict)
    return result_record(result, seed, rerun_options).replace(
        shrunk=result.text, cause=cause, count=finding.count
    )


def explored_record(own: Record, exploration: Exploration, findings: Sequence[Record]) -> Record:
    """The record of a case and its variants. Its verdict is that of the first finding, if there is one."""
    explored = ExploredRecord(
        variants=exploration.outcomes.total(),
        outcomes={outcome.value: count for outcome, count in exploration.outcomes.items()},
        dismissed={dismissal.value: count for dismissal, count in exploration.dismissed.items()},
        outcome=own.outcome if findings else None,
    )
    if not findings:
        return own.replace(explored=explored, shrunk=own.case if own.rerun else "")
    kept = {name: getattr(own, name) for name in _OF_THE_CASE}
    return findings[0].replace(**kept, count=0, explored=explored, findings=tuple(findings))


def rechecked_record(record: Record, recheck: Recheck, wording: Wording) -> Record:
    """The record of a pass, with its times, or with why it is flaky or could not be timed."""
    flaky = next(iter(record.crashed_once), "")
    if again := recheck.failed_again:
        flaky = f"run again, it gave {again.verdict.outcome}: {wording.reason(again.verdict)}"
    untimed = [f"it could not be timed: {recheck.untimed.message}"] if recheck.untimed else []
    timing = _timing_record(recheck) if recheck.rounds else None
    return record.replace(flaky=flaky, timing=timing, notes=(*record.notes, *untimed))


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.3g}")


def _timing_record(recheck: Recheck) -> TimingRecord:
    typical, of_reference = recheck.typical, recheck.reference_seconds
    return TimingRecord(
        target=_rounded(typical.seconds),
        yardsticks={name: _rounded(seconds) for name, seconds in typical.yardsticks.items()},
        rounds=len(recheck.rounds),
        reference=_rounded(lower_quartile(of_reference)) if of_reference else None,
        baseline=recheck.then.seconds if recheck.then else None,
        loss_pct=round(recheck.loss_pct or 0.0, 1) if recheck.then else None,
    )
