"""Loads one pair at a time, and puts it before the judge."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from framework_workers.datagen.storage import storage_of
from framework_workers.execute.metrics import Stored, measure
from framework_workers.spec import DType, TensorspecError
from framework_workers.spec.dtypes import COMPLEX64, FLOAT64, INT64, coarsest
from pytest_tensorspec.config.sides import REFERENCE, TARGET, Side
from pytest_tensorspec.config.thresholds import Rule, predicate_for
from pytest_tensorspec.judge.verdicts import Verdict
from pytest_tensorspec.runtime.arrays import compare_arrays
from pytest_tensorspec.runtime.saved.members import Text
from pytest_tensorspec.runtime.saved.noise import Noise, NoiseGauge, NoNoise
from pytest_tensorspec.runtime.saved.pairing import Pair

_ANY_NAME = re.compile(".*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class OfTensors:
    verdict: Verdict
    dtypes: tuple[DType, ...]
    """The target's and then the baseline's, as far as they are there and differ."""
    precision: DType | None = None
    """The one at which floats were judged."""
    noise: Noise | NoNoise | None = None
    """For floats, where a third run was given."""


@dataclass(frozen=True, slots=True)
class OfText:
    is_equal: bool
    only_on: Side | None = None


@dataclass(frozen=True, slots=True)
class MayBeMissing:
    only_on: Side


@dataclass(frozen=True, slots=True)
class Unread:
    why: str


Judged = OfTensors | OfText | MayBeMissing | Unread


@dataclass(frozen=True, slots=True)
class Terms:
    """What the user has asked of the comparison."""

    rules: Sequence[Rule] = ()
    precision: DType | None = None
    """With one, dtypes may differ, and floats are judged at the coarsest of theirs and this."""
    may_be_missing: Sequence[re.Pattern[str]] = ()

    def rules_for(self, pair: Pair) -> list[Rule]:
        """The one rule that applies, if there are any. Raises `NoRule` if none does."""
        for rule in self.rules:
            if pair.matches(rule.pattern):
                return [Rule(_ANY_NAME, rule.predicate)]
        return [Rule(_ANY_NAME, predicate_for(self.rules, pair.label.name))]


def judge_pair(pair: Pair, terms: Terms, gauge: NoiseGauge | None = None) -> Judged:
    """With a `gauge`, floats are held to the noise of the pair's third tensor."""
    only_on = TARGET if pair.baseline is None else REFERENCE if pair.target is None else None
    if only_on and any(map(pair.matches, terms.may_be_missing)):
        return MayBeMissing(only_on)
    try:
        ours, theirs, sound = (
            side.load() if side else None for side in (pair.target, pair.baseline, pair.noise)
        )
    except TensorspecError as error:
        return Unread(str(error))
    if isinstance(ours, Text) or isinstance(theirs, Text):
        return OfText(isinstance(ours, Text) and isinstance(theirs, Text) and ours == theirs, only_on)
    name = str(pair.label)
    dtypes = tuple(dict.fromkeys(side.dtype for side in (ours, theirs) if side is not None))
    if ours is None or theirs is None:
        of_target, of_baseline = ({} if side is None else {name: side} for side in (ours, theirs))
        return OfTensors(compare_arrays(of_target, of_baseline, ()), dtypes)
    if terms.precision:
        ours, theirs = _in_one_dtype(ours, theirs)
    noise = gauge.measure(sound, theirs) if gauge and theirs.dtype.inexact else None
    rules = [Rule(_ANY_NAME, noise.predicate)] if isinstance(noise, Noise) else terms.rules_for(pair)
    verdict = compare_arrays({name: ours}, {name: theirs}, rules, precision=terms.precision)
    floats = [dtype for dtype in dtypes if dtype.inexact]
    precision = coarsest([*floats, terms.precision or FLOAT64]) if floats else None
    return OfTensors(_with_metrics(verdict, ours, theirs), dtypes, precision, noise)


def _in_one_dtype(ours: Stored, theirs: Stored) -> tuple[Stored, Stored]:
    """The judge takes real floats of two precisions as they are, but not integers or complex numbers."""
    dtypes = ours.dtype, theirs.dtype
    if ours.dtype is theirs.dtype:
        return ours, theirs
    if all(dtype.kind == "complex" for dtype in dtypes):
        shared = COMPLEX64
    elif all(dtype.name.startswith(("int", "uint")) and dtype.highest <= INT64.highest for dtype in dtypes):
        shared = INT64
    else:
        return ours, theirs
    storage = storage_of(shared)
    return Stored(ours.array.astype(storage), shared), Stored(theirs.array.astype(storage), shared)


def _with_metrics(verdict: Verdict, ours: Stored, theirs: Stored) -> Verdict:
    """A pair that fails by its dtypes, or by axes of length 1, still tells how far apart its values are."""
    (tensor,) = verdict.tensors
    if tensor.metrics or ours.array.squeeze().shape != theirs.array.squeeze().shape:
        return verdict
    return replace(verdict, tensors=(replace(tensor, metrics=measure(ours, theirs, 0.0)),))
