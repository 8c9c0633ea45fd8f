"""Says what a long case is doing."""

from __future__ import annotations

import time

from pytest_tensorspec.runtime.installer import Progress


class Narrator:
    quiet_seconds = 5.0
    """A case says nothing until it has taken so long, and then no more often."""
    repeat_seconds = 60.0
    """So that a CI system does not take a long step for a hang."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._case_id = self._said = ""
        self._begun = self._said_at = 0.0

    def say(self, case_id: str, doing: str, *, is_long: bool = False) -> None:
        """`is_long` is for a step that will not be able to speak while it lasts."""
        now = time.monotonic()
        if case_id != self._case_id:
            self._case_id, self._said, self._begun, self._said_at = case_id, "", now, now
        pause = self.repeat_seconds if doing == self._said else 0.0 if is_long else self.quiet_seconds
        if now - self._said_at >= pause:
            self._progress(f"{case_id}, after {now - self._begun:.0f} s: {doing}")
            self._said_at, self._said = now, doing
