"""The words for what `--tscase-check` found, and its counts over a run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping

from framework_workers.execute.checks.readings import FIRST_ORDER, Variation
from pytest_tensorspec.judge.problems import WrongDerivative
from pytest_tensorspec.judge.verdicts import Checked, Status

VARIATIONS = {
    Variation.CONTIGUOUS: "with contiguous inputs",
    Variation.REVERSED: "with the inputs' axes reversed in memory",
    Variation.FIRST_REVERSED: "with the first input's axes reversed in memory",
    Variation.OTHERS_REVERSED: "with the axes of all inputs but the first reversed in memory",
    Variation.PADDED: "with padded rows and an offset",
    Variation.CHANNELS_LAST: "with channels-last inputs",
    Variation.STEP_OF_TWO: "with a step of 2 between elements",
    Variation.ZERO_STRIDES: "with stride 0 on axes of length 1",
    Variation.COTANGENTS: "with cotangents that are not contiguous",
    Variation.BATCH_IN_FRONT: "under vmap over a first axis",
    Variation.BATCH_BEHIND: "under vmap over a last axis",
    Variation.FIRST_BATCHED: "under vmap over the first input alone",
    Variation.OTHERS_BATCHED: "under vmap over all inputs but the first",
}


def check_name(checked: Checked) -> str:
    return f"{checked.check} ({checked.mode})" if checked.mode else checked.check.value


def wrong_derivative(problem: WrongDerivative) -> str:
    what = "derivative" if problem.mode in FIRST_ORDER else "second derivative"
    agreeing = f"; it is right in {' and in '.join(problem.right)} mode" if problem.right else ""
    return (
        f"{problem.mode} mode gives the directional {what} {problem.found:.8g}, "
        f"but finite differences give {problem.slope:.8g} (within {problem.limit:.2g}){agreeing}"
    )


def listed(checks: Mapping[str, Status]) -> str:
    return ", ".join(f"{name} {status}" for name, status in checks.items())


class CheckCounts:
    def __init__(self) -> None:
        self._counts: defaultdict[str, Counter[Status]] = defaultdict(Counter)

    def add(self, checks: Mapping[str, Status]) -> None:
        for name, status in checks.items():
            self._counts[name][status] += 1

    def lines(self) -> list[str]:
        return [
            f"check {name}: " + ", ".join(f"{counts[each]} {each}" for each in Status if counts[each])
            for name, counts in sorted(self._counts.items())
        ]
