"""Waits for a worker's reply, and holds each of its activities to that activity's own limit."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from framework_workers.execute.activity import Activity, Board
from framework_workers.execute.replies import Failure, FailureKind
from framework_workers.process.messages import readable
from framework_workers.transport.arena import nameless_file

_COMPILE_SECONDS = 900.0
_LOOK_EVERY = 0.25
"""Seconds between looks at the board of a worker that has not answered."""
_SLOWEST_PACE = 5e6
"""Bytes of a case in a second. Our own work on it is stuck if it takes longer than that."""
_DOING = {
    Activity.WAITING: "waiting",
    Activity.INPUTS: "making the inputs",
    Activity.FORWARD: "running the op",
    Activity.BACKWARD: "running the backward pass",
    Activity.COMPILING: "compiling",
    Activity.EXAMINING: "examining the inputs and results",
    Activity.PUBLISHING: "handing over the results",
    Activity.COMPARING: "comparing",
}


class Watch:
    """The plugin's side of one worker's board."""

    patience = 120.0
    """Seconds that a step of our own may take, in a small case. The timeout is only for the op."""

    def __init__(self) -> None:
        self._board, self.descriptor = Board(), nameless_file("tensorspec-board")
        self._board.attach(self.descriptor)

    def until_readable(
        self, socket: int, timeout: float, size: int, tell: Callable[[str], None]
    ) -> Failure | None:
        """None once the reply begins to come, or else why it is given up. `size` is a large case's, in bytes."""
        begun = time.monotonic()
        while not readable([socket], int(1000 * min(_LOOK_EVERY, timeout))):
            activity, seconds, op_seconds = self._board.read()
            seconds, doing = min(seconds, time.monotonic() - begun), _DOING[activity]
            if activity.is_the_op:
                if op_seconds > timeout:
                    return Failure(FailureKind.TIMEOUT, f"gave no answer in {timeout:g} s")
            elif activity is Activity.COMPILING:
                if seconds > (limit := max(timeout, _COMPILE_SECONDS)):
                    return Failure(FailureKind.TIMEOUT, f"did not finish compiling in {limit:g} s")
            elif seconds > (limit := max(timeout, self.patience) + size / _SLOWEST_PACE):
                # Comparing on a GPU is the framework's work too, but such a timeout has no culprit.
                kind = FailureKind.TIMEOUT if activity is Activity.COMPARING else FailureKind.INTERNAL
                return Failure(kind, f"was still {doing} after {limit:.0f} s")
            tell(doing)
        return None

    def close(self) -> None:
        os.close(self.descriptor)
