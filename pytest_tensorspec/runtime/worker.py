"""One target's worker: requests go in order, and one that kills or stalls it fails alone."""

from __future__ import annotations

import contextlib
import signal
import socket
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

from framework_workers.execute.replies import Failure, FailureKind, Reply
from framework_workers.process.messages import Channel, frame
from framework_workers.spec.operation import Operation
from framework_workers.transport.arena import Arena, nameless_file
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.supervisor import STARTUP_SECONDS, Supervisor

_TRIES = 10
"""How often a worker that is killed from outside is started again."""
_TRIES_OF_A_REQUEST = 3
"""A request under which so many workers are killed is the cause, as by taking all memory."""
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
"""No fault of a process's own raises these."""
_REMEMBERED = 4096
_COMPILE_SECONDS = 900.0


class Turn(NamedTuple):
    """One run of a job. Turns are numbered in the order in which they were launched."""

    number: int
    job: Job


class History(NamedTuple):
    """The first `length` of the turns that one process has answered. The list itself goes on growing."""

    turns: list[Turn]
    length: int


class Death(NamedTuple):
    ending: str
    is_own: bool
    """False for a kill from outside."""
    output: str
    history: History


@dataclass(eq=False, slots=True)
class Request:
    message: bytes
    turn: Turn | None = None
    operation: Operation | None = None
    retry: bool = True
    """Whether it can be put to a fresh worker."""
    runs: float = 1
    """How many times the timeout it may take."""
    reply: Reply | None = None
    history: History | None = None
    """Of the process that answered it."""
    deaths: tuple[Death, ...] = ()
    """Of the processes that it was put to."""


class Worker:
    """It outlives its processes: after a death or a timeout, the supervisor forks a fresh one, and the requests
    that are still pending are sent again. The arenas stay, so earlier results remain readable.

    `submit` only queues a request. It is sent by `flush`, or as soon as any reply is waited for.
    """

    def __init__(self, supervisor: Supervisor, slot: int, arenas: int, timeout: float) -> None:
        self.supervisor, self._slot, self.timeout = supervisor, slot, timeout
        self.arenas = [Arena(nameless_file("tensorspec-arena")) for _ in range(arenas)]
        self.info: dict[str, Any] = {}
        self._channel: Channel | None = None
        self._starting: Channel | None = None
        """To a process that has not yet said that it is ready."""
        self._pending: deque[Request] = deque()
        self._unsent: list[Request] = []
        self._defined: set[str] = set()
        self._answered: list[Turn] = []
        self._is_compiling = False

    def start(self) -> None:
        """Have a process forked, without waiting for it."""
        if self._channel or self._starting:
            return
        ours, theirs = socket.socketpair()
        ours.settimeout(STARTUP_SECONDS)
        with contextlib.suppress(OSError):  # Room for all requests in flight; macOS gives only 8 KB.
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        with theirs, contextlib.ExitStack() as unless_forked:
            unless_forked.callback(ours.close)
            with contextlib.suppress(OSError):  # The supervisor was killed, which `connect` then sees.
                self.supervisor.fork(
                    self._slot, [theirs.fileno(), *(each.descriptor for each in self.arenas)]
                )
            unless_forked.pop_all()
        self._starting = Channel(ours)

    def connect(self) -> Channel:
        """Raises StartupError where the target cannot run at all."""
        attempts = 0
        while self._channel is None:
            attempts += 1
            self.start()
            channel = self._starting
            assert channel is not None
            try:
                info = _answer(channel)
                if not (self.info or self._slot) and self.supervisor.target.has_our_backend:
                    self._rehearse(channel, info)
            except (EOFError, OSError):
                status, output = self._end()
                if -status not in _FROM_OUTSIDE or attempts == _TRIES:
                    raise self.supervisor.cannot_start(output[-2000:] or f"it {_ending(status)}") from None
            else:
                self.info, self._channel, self._starting = info, channel, None
        return self._channel

    def _rehearse(self, channel: Channel, info: dict[str, Any]) -> None:
        """Stop the run once where our own code does not fit this build, and not case by case."""
        channel.send(("rehearse", {}))
        if failure := _answer(channel).failure:
            self._end()
            raise self.supervisor.cannot_drive(info["version"], failure)

    def submit(self, request: Request) -> Request:
        self.connect()
        self._pending.append(request)
        self._unsent.append(request)
        return request

    def flush(self) -> None:
        """In one write, since each wakes the worker."""
        if not self._unsent:
            return
        channel, messages = self.connect(), []
        for request in self._unsent:
            if request.operation and request.operation.name not in self._defined:
                self._defined.add(request.operation.name)
                messages.append(frame(("define", request.operation)))
            messages.append(request.message)
        self._unsent = []
        with contextlib.suppress(OSError):  # A death shows when the reply is read.
            channel.socket.sendall(b"".join(messages))

    def ask(self, action: str, **request: Any) -> Reply:
        """Ask about results that this very process holds."""
        return self.wait(self.submit(Request(frame((action, request)), retry=False)))

    def restart(self) -> None:
        """The next request goes to a fresh process. Those that are pending are answered first."""
        while self._pending:
            self._receive()
        if self._channel:
            self._end()

    @property
    def python(self) -> str:
        return self.supervisor.interpreter.path

    @property
    def is_running(self) -> bool:
        return self._channel is not None

    def take_in(self) -> None:
        """The replies that have come, without waiting for more."""
        while self._pending and self._channel and self._channel.is_readable():
            self._receive()

    def wait(self, request: Request) -> Reply:
        while request.reply is None:
            self._receive()
        return request.reply

    def _receive(self) -> None:
        self.flush()
        request, channel = self._pending[0], self.connect()
        timeout = max(self.timeout * request.runs, _COMPILE_SECONDS if self._is_compiling else 0)
        try:
            if channel.socket.gettimeout() != timeout:
                channel.socket.settimeout(timeout)
            reply = channel.receive()
        except TimeoutError:
            self._pending.popleft()
            what = "did not finish compiling" if self._is_compiling else "gave no answer"
            failure = Failure(FailureKind.TIMEOUT, f"{what} in {timeout:g} s", detail=self._end()[1])
            request.reply = Reply(failure=failure)
        except (EOFError, ValueError):
            self._after_death(request)
        else:
            self._is_compiling = reply is True
            if isinstance(reply, bool):
                return
            self._pending.popleft()
            request.reply, request.history = reply, self._history()
            self._remember(request.turn)
            if reply.must_restart:
                self._end()

    def _history(self) -> History:
        return History(self._answered, len(self._answered))

    def _remember(self, turn: Turn | None) -> None:
        if len(self._answered) >= 2 * _REMEMBERED:
            self._answered = self._answered[-_REMEMBERED:]
        if turn:
            self._answered.append(turn)

    def _after_death(self, request: Request) -> None:
        """Leave the request for a fresh worker if the cause may lie outside it, and otherwise fail it."""
        history = self._history()
        status, output = self._end()
        death = Death(_ending(status), -status not in _FROM_OUTSIDE, output, history)
        request.deaths += (death,)
        may_lie_outside = history.length if death.is_own else len(request.deaths) < _TRIES_OF_A_REQUEST
        if request.retry and may_lie_outside:
            return
        if len(request.deaths) > 1:
            where = "again in a fresh worker"
        else:
            where = "while comparing" if history.length else "in a fresh worker"
        self._unsent.remove(self._pending.popleft())
        request.reply = Reply(failure=Failure(FailureKind.CRASH, f"{death.ending}, {where}", detail=output))

    def _end(self) -> tuple[int, str]:
        ending = self.supervisor.end_worker(self._slot)
        self._disconnect()
        self._answered, self._unsent, self._is_compiling = [], list(self._pending), False
        self._defined.clear()
        return ending

    def _disconnect(self) -> None:
        if channel := self._channel or self._starting:
            channel.close()
        self._channel = self._starting = None

    def close(self) -> None:
        """The process ends with its supervisor."""
        self._disconnect()
        for arena in self.arenas:
            arena.close()


def _answer(channel: Channel) -> Any:
    """The next message that does more than tell of compiling."""
    while isinstance(message := channel.receive(), bool):
        pass
    return message


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    name = signal.Signals(-status).name if -status in tuple(signal.Signals) else f"signal {-status}"
    return f"died of {name}" + " (as when memory runs out)" * (name == "SIGKILL")
