"""Finds the earlier cases that bring a failure about, by running them again in fresh workers."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from pytest_tensorspec.config.sides import TARGET
from pytest_tensorspec.judge.verdicts import AlsoCrashed, Outcome, Verdict
from pytest_tensorspec.runtime.attempts import Attempts
from pytest_tensorspec.runtime.jobs import Job

_LEAST_REPEATS, _MOST_REPEATS = 32, 256
"""Of the victim by itself."""
_REPEATS_OF_A_SUSPECT = 8
_SECONDS = 60.0
_RUNS_PER_CASE, _SPARE_RUNS = 8, 400
"""A search ends after so many runs or seconds, with the shortest sequence that it has found by then."""


class Found(NamedTuple):
    sequence: Sequence[Job] = ()
    """Run in this order in a fresh worker, they fail as the victim did."""
    guilty: Job | None = None
    """The one case that does the damage, unless that is the victim itself."""


class Search:
    """For a `victim` that had the `outcome` after the `earlier` jobs, and does not have it alone."""

    def __init__(self, attempts: Attempts, victim: Job, outcome: Outcome, earlier: Sequence[Job]) -> None:
        self._attempts, self._victim, self._outcome, self._earlier = attempts, victim, outcome, list(earlier)
        self._runs_left = _RUNS_PER_CASE * len(earlier) + _SPARE_RUNS
        self._deadline = time.monotonic() + _SECONDS

    def find(self) -> Found:
        repeats = min(max(len(self._earlier) + 1, _LEAST_REPEATS), _MOST_REPEATS)
        if sequence := self._failing([self._victim] * repeats, seconds=_SECONDS / 4):
            return Found(sequence)
        sequence = self._shortened(self._failing_tail())
        if not self._repeats(sequence):
            # Whether damage to the heap shows depends on all that the process has done, so more of it may help.
            return self._by_repeating(self._earlier[::-1]) if self._outcome is Outcome.CRASH else Found()
        suspects = list({id(job): job for job in sequence if job is not self._victim}.values())
        if len(suspects) == 1:
            return self._weighed(sequence, suspects[0])
        # The others may only prepare the heap, so that the damage shows.
        found = self._by_repeating(suspects)
        return found if found.guilty else Found(sequence)

    def _weighed(self, sequence: list[Job], suspect: Job) -> Found:
        """For one suspect. It may only prepare the heap on which the victim's own damage shows."""
        by_itself = sequence[-1] is suspect
        if self._outcome is not Outcome.CRASH or by_itself or self._failing([suspect] * _LEAST_REPEATS):
            return Found(sequence, suspect)
        others = [job for job in self._earlier if job.entry.op != suspect.entry.op][-_LEAST_REPEATS:]
        without_it = self._failing([job for other in others for job in (other, self._victim)])
        return Found(without_it) if without_it else Found(sequence, suspect)

    def _repeats(self, sequence: list[Job]) -> bool:
        """A kernel that fails at random must not get another case convicted."""
        return bool(sequence and self._failing(sequence, must_finish=True))

    def _by_repeating(self, suspects: Sequence[Job]) -> Found:
        for suspect in {id(job): job for job in suspects}.values():
            sequence = self._failing([*[suspect] * _REPEATS_OF_A_SUSPECT, self._victim])
            if sequence and (sequence[-1] is suspect or self._repeats(sequence)):
                return Found(sequence, suspect)
        return Found()

    def _failing_tail(self) -> list[Job]:
        """The victim after the last one, two, four and so on of the earlier jobs, until that fails."""
        count = 0
        while count < len(self._earlier):
            count = max(2 * count, 1)
            if sequence := self._failing([*self._earlier[-count:], self._victim]):
                return sequence
        return []

    def _shortened(self, sequence: list[Job]) -> list[Job]:
        """Leave out halves, then quarters and so on, wherever the rest still fails. The last job stays."""
        size = len(sequence) // 2
        while size and len(sequence) > 2:
            end = len(sequence) - 1
            while end > 0:
                start = max(end - size, 0)
                rest = sequence[:start] + sequence[end:]
                sequence = (len(rest) > 1 and self._failing(rest)) or sequence
                end = min(start, len(sequence) - 1)
            size //= 2
        return sequence

    def _failing(
        self, jobs: Sequence[Job], seconds: float = _SECONDS, must_finish: bool = False
    ) -> list[Job]:
        """The jobs up to the one that fails, or none. Damaged memory may crash any of them, not only the victim."""
        deadline = min(self._deadline, time.monotonic() + seconds)

        def must_stop() -> bool:
            return not must_finish and (self._runs_left < 0 or time.monotonic() > deadline)

        if must_stop():
            return []
        self._attempts.pipeline.pool.restart()
        for count, job in enumerate(jobs, 1):
            self._runs_left -= 1
            if must_stop():
                break
            if self._shows_it(job, self._attempts.make(job).ending):
                return list(jobs[:count])
        return []

    def _shows_it(self, job: Job, verdict: Verdict) -> bool:
        if self._outcome is not Outcome.CRASH:
            return job is self._victim and verdict.outcome is self._outcome
        in_a_probe = any(isinstance(note, AlsoCrashed) and note.side is TARGET for note in verdict.notes)
        return verdict.outcome is Outcome.CRASH or in_a_probe
