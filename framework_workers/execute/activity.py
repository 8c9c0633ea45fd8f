"""What a worker is doing, and since when. It is kept in shared memory, so telling it costs no message."""

from __future__ import annotations

import mmap
import os
import struct
import time
from enum import IntEnum
from typing import NamedTuple

_LAYOUT = struct.Struct("qdd")


class Activity(IntEnum):
    """Only the forward and the backward pass are the op's own time."""

    WAITING = 0
    INPUTS = 1
    FORWARD = 2
    BACKWARD = 3
    COMPILING = 4
    EXAMINING = 5
    PUBLISHING = 6
    COMPARING = 7

    @property
    def is_the_op(self) -> bool:
        return self in _OF_THE_OP


_OF_THE_OP = (Activity.FORWARD, Activity.BACKWARD)


class Progress(NamedTuple):
    activity: Activity
    seconds: float
    op_seconds: float
    """Of this run of the op, forward and backward."""


class Board:
    """The worker writes on it, and the plugin reads it when a reply is long in coming."""

    def __init__(self) -> None:
        self._memory: mmap.mmap | bytearray = bytearray(_LAYOUT.size)
        self._activity = self._interrupted = Activity.WAITING
        self._since = self._op_seconds = 0.0

    def attach(self, descriptor: int) -> None:
        os.ftruncate(descriptor, _LAYOUT.size)
        self._memory = mmap.mmap(descriptor, _LAYOUT.size)
        self.begin(Activity.WAITING)

    def begin(self, activity: Activity) -> None:
        """A run of the op starts with its inputs."""
        now = time.monotonic()
        if activity is Activity.INPUTS:
            self._op_seconds = 0.0
        elif self._activity in _OF_THE_OP:
            self._op_seconds += now - self._since
        self._activity, self._since = activity, now
        self._memory[:] = _LAYOUT.pack(activity, now, self._op_seconds)

    def compiling(self, has_begun: bool) -> None:
        if has_begun and self._activity is not Activity.COMPILING:
            self._interrupted = self._activity
            self.begin(Activity.COMPILING)
        elif not has_begun and self._activity is Activity.COMPILING:
            self.begin(self._interrupted)

    def read(self) -> Progress:
        while (written := bytes(self._memory)) != bytes(self._memory):  # The worker was writing just then.
            pass
        code, since, op_seconds = _LAYOUT.unpack(written)
        activity, seconds = Activity(code), time.monotonic() - since
        return Progress(activity, seconds, op_seconds + seconds * activity.is_the_op)


BOARD = Board()
"""This process's own."""
