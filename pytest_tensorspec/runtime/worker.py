"""One target's worker: requests go in order, and one that kills or stalls it fails alone."""

from __future__ import annotations

import contextlib
import signal
import socket
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from framework_workers.execute.replies import Failure, FailureKind, Reply
from framework_workers.process.messages import Channel, frame
from framework_workers.spec.operation import Operation
from framework_workers.transport.arena import Arena, nameless_file
from pytest_tensorspec.runtime.supervisor import STARTUP_SECONDS, Supervisor

ARENAS = 32
"""One for each case in flight. With that many queued, a slow case on one side does not idle the others."""
_STARTS = 10
"""A worker that is killed while it starts is started again, since the cause lies outside it."""


class Death(NamedTuple):
    ending: str
    previous_case: str | None


@dataclass(eq=False, slots=True)
class Request:
    message: bytes
    subject: str
    """The id of the case."""
    operation: Operation | None = None
    retry: bool = True
    """Whether it can be put to a fresh worker."""
    runs: int = 1
    """How many times the timeout it may take."""
    reply: Reply | None = None
    survived: Death | None = None
    """The death of the first worker that it was put to."""


class Worker:
    """It outlives its processes: after a death or a timeout, the supervisor forks a fresh one, and the requests
    that are still pending are sent again. The arenas stay, so earlier results remain readable.
    """

    def __init__(self, start: Callable[[], Supervisor], timeout: float) -> None:
        self._start, self.timeout = start, timeout
        self.supervisor = start()
        self.arenas = [Arena(nameless_file("tensorspec-arena")) for _ in range(ARENAS)]
        self.info: dict[str, Any] = {}
        self._channel: Channel | None = None
        self._pending: deque[Request] = deque()
        self._defined: set[str] = set()
        self._previous: str | None = None
        """The case that this process answered last."""

    def connect(self) -> Channel:
        """Raises StartupError where the target cannot run at all."""
        attempts = 0
        while self._channel is None:
            attempts += 1
            ours, theirs = socket.socketpair()
            ours.settimeout(STARTUP_SECONDS)
            with contextlib.suppress(OSError):  # Room for all requests in flight; macOS gives only 8 KB.
                ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
            self._channel = channel = Channel(ours)
            try:
                with theirs:
                    self.supervisor.fork([theirs.fileno(), *(arena.descriptor for arena in self.arenas)])
                info = channel.receive()
                if not self.info and self.supervisor.target.has_our_backend:
                    self._rehearse(channel, info)
                self.info = info
                ours.settimeout(self.timeout)
            except (EOFError, OSError):
                status, output = self._end()
                if status != -signal.SIGKILL or attempts == _STARTS:
                    raise self.supervisor.cannot_start(output[-2000:] or f"it {_ending(status)}") from None
            except BaseException:
                self._channel = None
                channel.close()
                raise
        return self._channel

    def _rehearse(self, channel: Channel, info: dict[str, Any]) -> None:
        """Stop the run once where our own code does not fit this build, and not case by case."""
        channel.send(("rehearse", {}))
        if failure := channel.receive().failure:
            self._end()
            raise self.supervisor.cannot_drive(info["version"], failure)

    def submit(self, request: Request) -> Request:
        self._send(request)
        self._pending.append(request)
        return request

    def _send(self, request: Request) -> None:
        channel, message, operation = self.connect(), request.message, request.operation
        if operation and operation.name not in self._defined:
            self._defined.add(operation.name)
            message = frame(("define", operation)) + message
        with contextlib.suppress(OSError):  # A death shows when the reply is read.
            channel.socket.sendall(message)

    def ask(self, action: str, subject: str, **request: Any) -> Reply:
        """Ask about results that this very process holds."""
        return self.wait(self.submit(Request(frame((action, request)), subject, retry=False)))

    def restart(self) -> None:
        self._end()

    @property
    def is_running(self) -> bool:
        return self._channel is not None

    def has_answered(self, request: Request) -> bool:
        """Take in what has come, without waiting for more."""
        while request.reply is None and self._channel and self._channel.is_readable():
            self._receive()
        return request.reply is not None

    def wait(self, request: Request) -> Reply:
        while request.reply is None:
            self._receive()
        return request.reply

    def _receive(self) -> None:
        request = self._pending[0]
        try:
            channel, timeout = self.connect(), self.timeout * request.runs
            if channel.socket.gettimeout() != timeout:
                channel.socket.settimeout(timeout)
            reply = channel.receive()
        except TimeoutError:
            failure = Failure(
                FailureKind.TIMEOUT,
                f"gave no answer in {self.timeout * request.runs:g} s",
                detail=self._end()[1],
            )
            request.reply = Reply(failure=failure)
        except (EOFError, ValueError):
            self._after_death(request)
        else:
            request.reply, self._previous = reply, request.subject
            if not reply.must_restart:
                self._pending.popleft()
                return
            self._end()
        if request.reply is not None:
            self._pending.popleft()
        for waiting in self._pending:
            self._send(waiting)

    def _after_death(self, request: Request) -> None:
        """Leave the request for a fresh worker if the cause may lie outside it, and otherwise fail it."""
        previous, (status, output) = self._previous, self._end()
        ending = _ending(status)
        if request.retry and not request.survived and (previous or status == -signal.SIGKILL):
            request.survived = Death(ending, previous)
            return
        if request.survived:
            where = "again in a fresh worker"
        else:
            where = "while comparing" if previous else "in a fresh worker"
        request.survived = None
        request.reply = Reply(failure=Failure(FailureKind.CRASH, f"{ending}, {where}", detail=output))

    def _end(self) -> tuple[int, str]:
        ending = self.supervisor.end_worker()
        if self._channel:
            self._channel.close()
        self._channel, self._previous = None, None
        self._defined.clear()
        if ending is None:
            self.supervisor.close()
            self.supervisor = self._start()
        return ending or (-signal.SIGKILL, "")

    def close(self) -> None:
        self.supervisor.close()
        if self._channel:
            self._channel.close()
        for arena in self.arenas:
            arena.close()


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    name = signal.Signals(-status).name if -status in tuple(signal.Signals) else f"signal {-status}"
    return f"died of {name}" + " (as when memory runs out)" * (name == "SIGKILL")
