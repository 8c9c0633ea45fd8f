"""Runs a case that has passed once more: to see whether it passes every time, and to time it."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from pytest_tensorspec.judge.baseline import SHORTEST, Timing, loss_pct, lower_quartile, pooled
from pytest_tensorspec.judge.bench import REFERENCE, TARGET
from pytest_tensorspec.runtime.bench import CaseBench
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.runner import Runner

_ROUNDS = 5
_PAUSES = (0.0, 0.0, 0.1, 0.2, 0.4, 0.8, 1.6, 1.6, 1.6, 1.6, 1.6, 1.6, 1.6)
"""Seconds before each further round of an op that seems slower, so that a burst of noise can pass."""
_ROUNDS_IF_CLEAR, _CLEAR_PCT = 8, 15
"""A loss that is this far past the threshold needs only that many rounds."""
_RESTART_EVERY = 3
"""After so many rounds the worker is a fresh one: an op's speed depends on what the heap has been through."""


@dataclass(slots=True)
class Retrial:
    then: Timing | None
    """What the baseline holds."""
    threshold_pct: float
    recording: bool
    """Whether the result is to go into a baseline."""
    rounds: list[Timing] = field(default_factory=list)
    reference_seconds: list[float] = field(default_factory=list)
    flaky: str = ""
    untimed: str = ""

    def run(self, runner: Runner, job: Job) -> None:
        for inspect in (None, self._time) if self.recording else (self._time,):
            verdict = runner.run(job, inspect=inspect).verdict
            if not verdict.passed:
                self.flaky = f"run again, it gave {verdict.outcome}: {verdict.reason}"
            if self.flaky:
                self.rounds.clear()
                return

    @property
    def typical(self) -> Timing:
        return pooled(self.rounds, lower_quartile)

    @property
    def loss_pct(self) -> float | None:
        return loss_pct(self.then, self.rounds) if self.then and self.rounds else None

    @property
    def slower(self) -> bool:
        return (self.loss_pct or 0.0) > self.threshold_pct

    def _time(self, bench: CaseBench) -> None:
        if any(bench.run(side).failure for side in (TARGET, REFERENCE) if side in bench.names):
            return
        while self._wants_more() and self._round(bench):
            pass

    def _wants_more(self) -> bool:
        done = len(self.rounds)
        if not done:
            return True
        best = min(each.seconds for each in self.rounds)
        # One round's yardsticks are too noisy to excuse an op that took longer.
        took_longer = self.then is not None and 100 * (1 - self.then.seconds / best) > self.threshold_pct
        if best >= SHORTEST and done < _ROUNDS and (self.recording or took_longer):
            return True
        clear = (self.loss_pct or 0.0) > self.threshold_pct + _CLEAR_PCT
        return self.slower and done < (_ROUNDS_IF_CLEAR if clear else len(_PAUSES) + 1)

    def _round(self, bench: CaseBench) -> bool:
        done = len(self.rounds)
        if self.slower:
            time.sleep(_PAUSES[done - 1])
            if done % _RESTART_EVERY == 0 and bench.targets[TARGET].device.kind == "cpu":
                bench.workers[TARGET].restart()
        reply = bench.run(TARGET, "timed", shortest=SHORTEST, attempt=done)
        if failure := reply.failure:
            if failure.kind == "crash":
                self.flaky = f"called again and again, it {failure.message}"
            self.untimed = failure.message
            self.rounds.clear()
            return False
        yardsticks = dict(reply.figures["probes"])
        if (
            REFERENCE in bench.names
            and not (other := bench.run(REFERENCE, "timed", shortest=SHORTEST, attempt=done)).failure
        ):
            self.reference_seconds.append(other.figures["seconds"])
            if other.figures["seconds"] >= SHORTEST and _separate_builds(bench):
                yardsticks[bench.targets[REFERENCE].label] = other.figures["seconds"]
        self.rounds.append(Timing(reply.figures["seconds"], yardsticks))
        return True


def _separate_builds(bench: CaseBench) -> bool:
    """A reference that is the target's own build would slow down with it, and hide the change."""
    target, reference = (
        (bench.targets[side].framework, bench.workers[side].supervisor.interpreter.path)
        for side in (TARGET, REFERENCE)
    )
    return target != reference
