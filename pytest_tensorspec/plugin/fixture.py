"""The object behind the `tensor_comparator` fixture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.thresholds import parse_rule
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.recording import tensor_record
from pytest_tensorspec.report.records import TensorRecord
from pytest_tensorspec.report.text import inert, tensor_lines
from pytest_tensorspec.report.wording import wording_for
from pytest_tensorspec.runtime.arrays import compare_arrays, named

Threshold = float | str | Sequence[float | str] | None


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

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASSED


class TensorComparator:
    """Compares arrays that a test already has."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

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
            rules = tuple(
                map(parse_rule, [threshold] if isinstance(threshold, (str, int, float)) else threshold)
            )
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
