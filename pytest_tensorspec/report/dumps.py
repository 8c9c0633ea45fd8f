"""Makes records of the pairs of two dumps, and puts one into words."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import assert_never

import msgspec

from framework_workers.execute.metrics import Metrics
from framework_workers.execute.replies import TensorKind
from pytest_tensorspec.config.sides import REFERENCE, TARGET
from pytest_tensorspec.judge.problems import FailsPredicate
from pytest_tensorspec.judge.verdicts import Cause, Outcome
from pytest_tensorspec.report.recording import shown_path, tensor_record
from pytest_tensorspec.report.records import DumpRecord, Record
from pytest_tensorspec.report.text import tensor_lines
from pytest_tensorspec.report.wording import wording_for
from pytest_tensorspec.runtime.saved.judging import Judged, MayBeMissing, OfTensors, OfText, Unread
from pytest_tensorspec.runtime.saved.noise import TIMES_WORST, Noise, NoNoise, relative_error
from pytest_tensorspec.runtime.saved.pairing import Label, Order, Pair

_WORDING = wording_for("the target", "the baseline")
_ALL_NAN = "every element is NaN on both sides"
_NO_NOISE = {
    NoNoise.ABSENT: "the noise's run has no such tensor",
    NoNoise.EQUAL: "the noise's run equals the baseline here",
    NoNoise.FAR_OFF: "the noise's run is itself far from the baseline here",
}


@dataclass(frozen=True, slots=True)
class DumpRecords:
    baseline: Path
    target: Path
    order: Order

    def of_pair(self, pair: Pair, judged: Judged, seconds: float) -> Record:
        saved = pair.target or pair.baseline
        record = self._blank(pair.label).replace(
            file=str(saved.path) if saved else None, seconds=round(seconds, 6)
        )
        match judged:
            case OfTensors():
                return _with_verdict(record, judged)
            case OfText(is_equal=True):
                return record.replace(reason="text, equal")
            case OfText(only_on=side):
                reason = f"text, only {_WORDING.name(side)} has it" if side else "text, differs"
                return _ended(record, Outcome.MISMATCH, Cause.RESULTS_DIFFER, "text", reason)
            case MayBeMissing(side):
                reason = f"only {_WORDING.name(side)} has it, which is allowed"
                return _ended(
                    record, Outcome.INCONCLUSIVE, Cause.NOTHING_TO_COMPARE, "may be missing", reason
                )
            case Unread(why):
                return _ended(record, Outcome.INVALID, Cause.NOTHING_TO_COMPARE, "not compared", why)
            case _:
                assert_never(judged)

    def of_unread_file(self, sentence: str) -> Record:
        """Nothing is known of its tensors' names."""
        record = self._blank(Label(sentence)).replace(op="a file", case="a file")
        return _ended(record, Outcome.INVALID, Cause.NOTHING_TO_COMPARE, "not compared", sentence)

    def _blank(self, label: Label) -> Record:
        """The `op` is the same in every layer, so that reports group by it."""
        return Record(
            id=f"tensor-{hashlib.sha256(ascii(label).encode()).hexdigest()[:16]}",
            op=re.sub(r"\d+", "N", label.name),
            case=str(label),
            file=None,
            line=None,
            target="target",
            reference="baseline",
            outcome=Outcome.PASSED,
            reason=None,
            culprit=None,
            culprit_side=None,
            tensors=(),
            dtypes=(),
            seed=0,
            versions={TARGET: shown_path(self.target), REFERENCE: shown_path(self.baseline)},
            seconds=0.0,
            dump=DumpRecord(label.name, dict(label.fields), self.order),
        )


def _ended(record: Record, outcome: Outcome, kind: Cause, cause: str, reason: str) -> Record:
    return record.replace(outcome=outcome, cause_kind=kind, cause=cause, reason=reason)


def _with_verdict(record: Record, judged: OfTensors) -> Record:
    verdict, dump = judged.verdict, record.dump
    (tensor,) = verdict.tensors
    assert dump is not None
    kind = TensorKind.GRADIENT if dump.name.startswith("grad.") else TensorKind.OUTPUT
    own, metrics = msgspec.structs.replace(tensor_record(tensor, _WORDING), kind=kind), tensor.metrics
    notes = [_ALL_NAN] if metrics and metrics.all_nan else [_WORDING.cause(verdict)] if tensor.doubt else []
    noise = judged.noise if isinstance(judged.noise, Noise) else None
    if judged.noise in _NO_NOISE and not tensor.passed:
        notes.append(f"{_NO_NOISE[judged.noise]}, so the built-in rule judged it")
    if noise and tensor.passed and judged.precision and noise.dtype.roundoff > judged.precision.roundoff:
        notes.append(f"the noise's run is in {noise.dtype.name}, which is coarser, so it may excuse a fault")
    if metrics:
        dump = msgspec.structs.replace(
            dump,
            error="inf" if metrics.misplaced else relative_error(metrics),
            roundoff=judged.precision.roundoff if judged.precision else None,
            noise=noise.error if noise else None,
        )
    dtypes = tuple(dtype.name for dtype in judged.dtypes)
    record = record.replace(tensors=(own,), dtypes=dtypes, notes=tuple(notes), dump=dump)
    if tensor.passed:
        return record
    cause = _WORDING.cause(verdict).rpartition(": ")[2]
    is_over_noise = noise and metrics and isinstance(tensor.problem, FailsPredicate)
    reason = _over_noise(metrics, noise) if is_over_noise else own.problem
    return _ended(record, Outcome.MISMATCH, Cause.RESULTS_DIFFER, cause, reason)


def _over_noise(metrics: Metrics, noise: Noise) -> str:
    error = relative_error(metrics)
    if (times := error / noise.error) > noise.times_error:
        return (
            f"its error of {error:.2g} is {times:.3g} times the noise, where {noise.times_error} is allowed"
        )
    times = metrics.max_abs / noise.max_abs
    return f"its worst element is off by {times:.3g} times the noise, where {TIMES_WORST} is allowed"


def pair_lines(record: Record) -> list[str]:
    if not record.tensors:
        return [f"{record.case}: {record.reason}"]
    return [
        *tensor_lines(record.tensors[0], "target", "baseline"),
        *(f"  note: {note}" for note in record.notes),
    ]
