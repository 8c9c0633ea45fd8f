"""How a result stands against its entry in a baseline."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from pytest_tensorspec.judge.verdicts import Outcome

SHORTEST = 0.0005
"""Seconds. Below this, a time shows more of the interpreter and the machine than of the op."""
_FASTER_MACHINE_MARGIN = 1.25
"""A machine that runs the yardsticks faster need not run the op faster by as much."""


class Change(StrEnum):
    NEW_RUNTIME_FAILURE = "new_runtime_failure"
    NEW_CORRECTNESS_FAILURE = "new_correctness_failure"
    SLOWER = "slower"
    IMPROVED = "improved"
    SAME = "same"
    UNTRACKED = "untracked"


REGRESSIONS = frozenset({Change.NEW_RUNTIME_FAILURE, Change.NEW_CORRECTNESS_FAILURE, Change.SLOWER})


@dataclass(frozen=True, slots=True)
class Timing:
    seconds: float
    yardsticks: dict[str, float] = field(default_factory=dict)
    """Seconds of other work that was timed alongside, and that a change to the target leaves alone."""


@dataclass(frozen=True, slots=True)
class Tracked:
    outcome: Outcome
    timing: Timing | None = None
    variant: str = ""
    """Tells a traced line from the bare call, which has the same id."""
    was_compared: bool = True
    """False for a case that only ran, with no reference."""


def combined(rounds: Sequence[Timing], choose: Callable[[Iterable[float]], float]) -> Timing:
    """One timing for several rounds, with `choose` applied to each figure."""
    names = dict.fromkeys(name for each in rounds for name in each.yardsticks)
    return Timing(
        choose(each.seconds for each in rounds),
        {name: choose(r.yardsticks[name] for r in rounds if name in r.yardsticks) for name in names},
    )


def lower_quartile(times: Iterable[float]) -> float:
    """Noise only adds time, but the very best round may be luck that no later run repeats."""
    ordered = sorted(times)
    return ordered[(len(ordered) - 1) // 4]


def drift(then: Timing, now: Timing) -> float:
    """How much longer the machine takes now, by the yardstick that excuses the most."""
    shared = then.yardsticks.keys() & now.yardsticks.keys()
    if shared - {"arithmetic", "memory"}:  # The reference shows the memory's pace with less noise.
        shared.discard("memory")
    most = max((now.yardsticks[name] / then.yardsticks[name] for name in shared), default=1.0)
    return most if most > 1 else min(1.0, most * _FASTER_MACHINE_MARGIN)


def loss_pct(then: Timing, rounds: Sequence[Timing]) -> float:
    """The percentage of throughput lost: the best round, against the machine's typical pace meanwhile."""
    best = min(each.seconds for each in rounds)
    allowed = then.seconds * drift(then, combined(rounds, statistics.median))
    # A slower machine may excuse a slowdown, but is never reported as a speed-up.
    measured_gain = min(1 - then.seconds / best, 0.0)
    return 100 * max(1 - allowed / best, measured_gain)


def classify(
    tracked: Tracked | None,
    outcome: Outcome,
    *,
    differs: bool,
    slower: bool = False,
    is_compared: bool = True,
) -> Change:
    """`differs` says that some tensor disagreed, which tells what kind of failure a known one is."""
    if tracked is None:
        return Change.UNTRACKED
    if tracked.outcome is not Outcome.PASSED:
        return Change.IMPROVED if outcome is Outcome.PASSED else Change.SAME
    if outcome is Outcome.PASSED and (is_compared or not tracked.was_compared):
        return Change.SLOWER if slower else Change.SAME
    wrong = outcome is Outcome.MISMATCH or (outcome is Outcome.KNOWN and differs)
    return Change.NEW_CORRECTNESS_FAILURE if wrong else Change.NEW_RUNTIME_FAILURE
