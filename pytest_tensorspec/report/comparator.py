"""The object behind the `tensor_comparator` fixture."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from pytest_tensorspec.judge.rules import parse_rule
from pytest_tensorspec.judge.verdicts import Verdict
from pytest_tensorspec.report.records import tensor_record
from pytest_tensorspec.report.text import inert, tensor_lines
from pytest_tensorspec.runtime.arrays import compare_arrays, named
from pytest_tensorspec.runtime.installer import Progress
from pytest_tensorspec.runtime.runner import Runner
from pytest_tensorspec.runtime.settings import Settings

Threshold = float | str | Sequence[float | str] | None


class TensorComparator:
    """Compares arrays that a test already has, and runs the cases of case files."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings, self._progress = settings, progress

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self._settings, self._progress)

    def _close(self) -> None:
        if "_runner" in vars(self):
            self._runner.close()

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
    ) -> Verdict:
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
        return compare_arrays(
            ours, theirs, rules, prefix=f"{op}/" if op else "", wide=wide, elementwise=elementwise
        )

    def assert_close(self, actual: Any, expected: Any, **options: Any) -> Verdict:
        """As `compare`, but raise AssertionError unless something was compared and all of it agreed."""
        __tracebackhide__ = True
        verdict = self.compare(actual, expected, **options)
        if not verdict.passed:
            failed = (tensor_record(tensor) for tensor in verdict.tensors if not tensor.passed)
            lines = [line for tensor in failed for line in tensor_lines(tensor, "actual", "expected")]
            raise AssertionError(inert("\n".join([f"{verdict.outcome}: {verdict.reason}", *lines])))
        return verdict

    __call__ = assert_close
