"""Runs a case that has passed once more: to see whether it passes every time, and to time it."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from framework_workers.execute.replies import Failure, Probe, Times
from pytest_tensorspec.baselines.changes import SHORTEST, Timing, combined, loss_pct, lower_quartile
from pytest_tensorspec.config.sides import COMPARED, REFERENCE, TARGET
from pytest_tensorspec.runtime.jobs import Job, Result
from pytest_tensorspec.runtime.runner import Runner
from pytest_tensorspec.runtime.worker_run import WorkerRun

_ROUNDS = 5
_PAUSES = (0.0, 0.0, 0.1, 0.2, 0.4, 0.8, 1.6, 1.6, 1.6, 1.6, 1.6, 1.6, 1.6)
"""Seconds before each further round of an op that seems slower, so that a burst of noise can pass."""
_ROUNDS_IF_CLEAR, _CLEAR_PCT = 8, 15
"""A loss that is this far past the threshold needs only that many rounds."""
_RESTART_EVERY = 3
"""After so many rounds the worker is a fresh one: an op's speed depends on what the heap has been through."""


@dataclass(slots=True)
class Recheck:
    then: Timing | None
    """What the baseline holds."""
    threshold_pct: float
    recording: bool
    """Whether the result is to go into a baseline."""
    rounds: list[Timing] = field(default_factory=list)
    reference_seconds: list[float] = field(default_factory=list)
    failed_again: Result | None = None
    untimed: Failure | None = None
    """Why the target could not be timed."""

    def run(self, runner: Runner, job: Job) -> None:
        for inspect in (None, self._time) if self.recording else (self._time,):
            result = runner.run(job, inspect=inspect)
            if not result.verdict.passed:
                self.failed_again = result
            if self.is_flaky:
                self.rounds.clear()
                return

    @property
    def is_flaky(self) -> bool:
        return self.failed_again is not None

    @property
    def typical(self) -> Timing:
        return combined(self.rounds, lower_quartile)

    @property
    def loss_pct(self) -> float | None:
        return loss_pct(self.then, self.rounds) if self.then and self.rounds else None

    @property
    def slower(self) -> bool:
        return (self.loss_pct or 0.0) > self.threshold_pct

    def _time(self, run: WorkerRun) -> None:
        if any(run.reply(side).failure for side in COMPARED if side in run.sides):
            return
        while self._wants_more() and self._round(run):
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

    def _round(self, run: WorkerRun) -> bool:
        """Time both sides once. False where the target cannot be timed."""
        done = len(self.rounds)
        if self.slower:
            time.sleep(_PAUSES[done - 1])
            if done % _RESTART_EVERY == 0 and run.targets[TARGET].device.kind == "cpu":
                run.workers[TARGET].restart()
        reply = run.reply(TARGET, Probe.TIMED, shortest=SHORTEST, attempt=done)
        if not isinstance(reply.figures, Times):
            self.untimed = reply.failure
            self.rounds.clear()
            return False
        yardsticks = dict(reply.figures.yardsticks)
        if REFERENCE in run.sides:
            of_reference = run.reply(REFERENCE, Probe.TIMED, shortest=SHORTEST, attempt=done).figures
            if isinstance(of_reference, Times):
                self.reference_seconds.append(of_reference.seconds)
                if of_reference.seconds >= SHORTEST and _separate_builds(run):
                    yardsticks[run.targets[REFERENCE].label] = of_reference.seconds
        self.rounds.append(Timing(reply.figures.seconds, yardsticks))
        return True


def _separate_builds(run: WorkerRun) -> bool:
    """A reference that is the target's own build would slow down with it, and hide the change."""
    target, reference = (
        (run.targets[side].framework, run.workers[side].python) for side in (TARGET, REFERENCE)
    )
    return target != reference
