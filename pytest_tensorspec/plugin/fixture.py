"""The object behind the `tensor_comparator` fixture."""

from __future__ import annotations

import bdb
import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import TracebackType
from typing import Any

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.config.checks import parse_checks
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import REFERENCE, TARGET
from pytest_tensorspec.config.thresholds import Rule, parse_rule
from pytest_tensorspec.judge.verdicts import Outcome, Status
from pytest_tensorspec.kernels.arguments import Arguments, as_op_name, name_of
from pytest_tensorspec.kernels.checking import Comparand, ready
from pytest_tensorspec.plugin.checking import Checking
from pytest_tensorspec.report.changes import regression_text
from pytest_tensorspec.report.recording import tensor_record
from pytest_tensorspec.report.records import Record, TensorRecord, TimingRecord
from pytest_tensorspec.report.text import failure_text, inert, tensor_lines
from pytest_tensorspec.report.wording import wording_for
from pytest_tensorspec.runtime.arrays import compare_arrays, named

Threshold = float | str | Sequence[float | str] | None
_OUR_PACKAGES = ("framework_workers.", "pytest_tensorspec.")
_INTERRUPTIONS = (bdb.BdbQuit, pytest.exit.Exception)


@dataclass(frozen=True, slots=True)
class Comparison:
    """What the fixture's methods return."""

    outcome: Outcome
    reason: str
    cause: str
    tensors: tuple[TensorRecord, ...]
    culprit: str | None = None
    evidence: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    checks: Mapping[str, Status] = field(default_factory=dict, hash=False)
    unjudged_gradients: Mapping[str, str] = field(default_factory=dict, hash=False)
    timing: TimingRecord | None = None

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASSED


class TensorComparator:
    """Checks a kernel against its reference, or compares arrays that a test already has."""

    def __init__(self, settings: Settings, run: Checking | None = None) -> None:
        self._settings, self._run = settings, run

    def check(
        self,
        kernel: Callable[..., Any],
        reference: Callable[..., Any] | None,
        *arguments: Any,
        framework: str = "torch",
        device: str = "cpu",
        explore: int = 0,
        kwargs: Mapping[str, Any] | None = None,
        name: str | None = None,
        checks: str | Sequence[str] | None = None,
        repeat: bool | None = None,
        threshold: Threshold = None,
        time: bool = False,
        mutates: str | Sequence[str] | None = None,
        dtypes: Sequence[str] | None = None,
        entry: Mapping[str, Any] | None = None,
    ) -> Comparison:
        """Run both callables on the same generated inputs, and raise AssertionError unless the verdict passes.

        Tensor specs among `arguments` and `kwargs` become the framework's tensors, and the rest are passed as they
        are. `explore` tries up to so many variants too, and shrinks what fails. `checks`, `repeat` and `threshold`
        stand in for the run's own options of those names. `mutates`, `dtypes` and the keys of `entry` mean what they
        do in a catalog's entry. With `time`, the verdict's `timing` has the seconds of a call on each side.
        """
        __tracebackhide__ = True
        run, settings = self._run, self._settings_with(checks, repeat, threshold)
        functions = {TARGET: kernel} | ({} if reference is None else {REFERENCE: reference})
        if not all(map(callable, functions.values())) or (reference is None and not settings.checks):
            raise TensorspecError(
                f"check takes two callables, not a {type(kernel).__name__} and a {type(reference).__name__}; "
                "the reference may be None only where there are checks"
            )
        if type(explore) is not int or explore < 0:
            raise TensorspecError(f"explore takes a number of variants from 0, not {explore!r}")
        of_test = run.item.name.partition("[")[0].removeprefix("test_") if run else "kernel"
        name = name or next(filter(None, map(name_of, functions.values())), of_test)
        keys = {"mutates": mutates, "dtypes": dtypes, **(entry or {})}
        what = Comparand(
            as_op_name(name),
            functions,
            Arguments(list(functions.values()), arguments, kwargs or {}),
            framework,
            str(device),
            {
                key: list(each) if type(each) is tuple else each
                for key, each in keys.items()
                if each is not None
            },
        )
        with ready(what, settings, _place_in(run.item.path if run else None), _INTERRUPTIONS) as check:
            record = check.record(explore or (run.variants if run else None))
            record = run.assessed(record, check) if run else record.replace(rerun="")
            if time and record.outcome is Outcome.PASSED and record.timing is None:
                record = check.timed(record)
        failure = _failure(record, check.error, gated=bool(run and run.is_gated))
        if run:
            run.add(record, failure)
        if failure:
            raise failure
        return _comparison(record)

    def _settings_with(
        self, checks: str | Sequence[str] | None, repeat: bool | None, threshold: Threshold
    ) -> Settings:
        settings = self._settings
        return replace(
            settings,
            checks=settings.checks
            if checks is None
            else parse_checks([checks] if isinstance(checks, str) else checks),
            repeat=settings.repeat if repeat is None else repeat,
            rules=settings.rules if threshold is None else _rules(threshold),
        )

    def compare(
        self,
        actual: Any,
        expected: Any,
        *,
        name: str = "out",
        op: str | None = None,
        threshold: Threshold = None,
        elementwise: bool = False,
        exact: Any = None,
    ) -> Comparison:
        """Judge numpy, torch, Paddle or JAX arrays, or dicts, lists and tuples of them.

        `threshold` takes rules as `--tscase-threshold` does, matched against the tensor's name. Without it,
        the run's own rules apply if `op` is given, to `OP/NAME`, and otherwise the built-in rule does.
        `exact` is `expected` computed in float64, for the built-in rule's third step.
        """
        rules = self._settings.rules if op else ()
        if threshold is not None:
            rules = _rules(threshold)
        ours, theirs = dict(named(name, actual)), dict(named(name, expected))
        wide = None if exact is None else dict(named(name, exact))
        prefix = f"{op}/" if op else ""
        verdict = compare_arrays(ours, theirs, rules, prefix=prefix, wide=wide, elementwise=elementwise)
        wording = wording_for("actual", "expected")
        return Comparison(
            verdict.outcome,
            wording.reason(verdict),
            wording.cause(verdict),
            tuple(tensor_record(tensor, wording) for tensor in verdict.tensors),
            notes=tuple(wording.notes(verdict)),
        )

    def assert_close(self, actual: Any, expected: Any, **options: Any) -> Comparison:
        """As `compare`, but raise AssertionError unless something was compared and all of it agreed."""
        __tracebackhide__ = True
        verdict = self.compare(actual, expected, **options)
        if not verdict.passed:
            failed = (tensor for tensor in verdict.tensors if not tensor.passed)
            lines = [line for tensor in failed for line in tensor_lines(tensor, "actual", "expected")]
            raise AssertionError(inert("\n".join([f"{verdict.outcome}: {verdict.reason}", *lines])))
        return verdict

    __call__ = assert_close


def _rules(threshold: float | str | Sequence[float | str]) -> tuple[Rule, ...]:
    return tuple(map(parse_rule, [threshold] if isinstance(threshold, (str, int, float)) else threshold))


def _place_in(file: Path | None) -> tuple[Path | None, int | None]:
    """The test's file, and the line in it from which the check was called."""
    frames = traceback.walk_stack(inspect.currentframe())
    return file, next((line for frame, line in frames if frame.f_code.co_filename == str(file)), None)


def _failure(record: Record, error: Exception | None, *, gated: bool) -> AssertionError | None:
    """Where a side raised, the traceback goes on to that line, so that `--pdb` stops there."""
    if gated and record.regressed:
        describe = regression_text
    elif record.outcome is not Outcome.PASSED:
        describe = failure_text
    else:
        return None
    frames = _without_our_frames(error.__traceback__) if error else None
    return AssertionError(describe(record.replace(detail="") if error else record)).with_traceback(frames)


def _without_our_frames(frames: TracebackType | None) -> TracebackType | None:
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(_OUR_PACKAGES):
        frames = frames.tb_next
    return frames


def _comparison(record: Record) -> Comparison:
    return Comparison(
        record.outcome,
        record.reason or "",
        record.cause,
        record.tensors,
        notes=record.notes,
        checks=record.checks,
        unjudged_gradients=record.unjudged_gradients,
        timing=record.timing,
    )
