"""One target's worker: requests go in order, and one that kills or stalls it fails alone."""

from __future__ import annotations

import contextlib
import signal
import socket
from collections import deque
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from framework_workers.execute.replies import Failure, FailureKind, Reply
from framework_workers.process.messages import Channel, frame
from framework_workers.spec.operation import Operation
from framework_workers.transport.arena import Arena, nameless_file
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.narrating import Narrator
from pytest_tensorspec.runtime.supervisor import STARTUP_SECONDS, Supervisor
from pytest_tensorspec.runtime.watching import Watch

_TRIES = 10
"""How often a worker that is killed from outside is started again."""
_TRIES_OF_A_REQUEST = 3
"""A request under which so many workers are killed is the cause, as by taking all memory."""
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
"""No fault of a process's own raises these."""
_REMEMBERED = 4096
_FILLS_MEMORY = 1 << 30
"""Bytes. Where a larger case has its worker killed twice, the machine's memory has run out."""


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
    size: int = 0
    """For a large case, the bytes of its inputs and results."""
    is_of_a_piece: bool = False
    purpose: str = ""
    """Of a further run, in a few words."""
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

    def __init__(
        self,
        supervisor: Supervisor,
        slot: int,
        arenas: int,
        timeout: float,
        shared_inputs: int,
        narrator: Narrator,
    ) -> None:
        self.supervisor, self._slot, self.timeout = supervisor, slot, timeout
        self._shared_inputs, self._narrator = shared_inputs, narrator
        self.watch = Watch()
        self.arenas = [Arena(nameless_file("tensorspec-arena")) for _ in range(arenas)]
        self.info: dict[str, Any] = {}
        self._channel: Channel | None = None
        self._starting: Channel | None = None
        """To a process that has not yet said that it is ready."""
        self._pending: deque[Request] = deque()
        self._unsent: list[Request] = []
        self._defined: set[str] = set()
        self._held_bytes = 0
        """The size of the last case that it has answered."""
        self._answered: list[Turn] = []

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
                files = [
                    self.watch.descriptor,
                    self._shared_inputs,
                    *(each.descriptor for each in self.arenas),
                ]
                self.supervisor.fork(self._slot, [theirs.fileno(), *files])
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
                info = channel.receive()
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
        if failure := channel.receive().failure:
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
        return self.wait(self.submit(Request(frame((action, request)), retry=False, size=self._held_bytes)))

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
        if not channel.is_readable() and (overrun := self._await_reply(request, channel)):
            self._pending.popleft()
            request.reply = Reply(failure=replace(overrun, detail=self._end()[1]))
            return
        try:
            reply = channel.receive()
        except (EOFError, ValueError, TimeoutError):
            self._after_death(request)
        else:
            self._pending.popleft()
            request.reply, request.history, self._held_bytes = reply, self._history(), request.size
            self._remember(request.turn)
            if reply.must_restart:
                self._end()

    def _await_reply(self, request: Request, channel: Channel) -> Failure | None:
        def tell(doing: str) -> None:
            if request.turn:
                purpose = f" ({request.purpose})" if request.purpose else ""
                self._narrator.say(
                    request.turn.job.entry.id, f"{self.supervisor.target.name} is {doing}{purpose}"
                )

        return self.watch.until_readable(
            channel.socket.fileno(), self.timeout * request.runs, request.size, tell
        )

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
        if status == -signal.SIGKILL and request.size > _FILLS_MEMORY and len(request.deaths) > 1:
            self._unsent.remove(self._pending.popleft())
            request.reply, request.deaths = (
                Reply(failure=Failure(FailureKind.MEMORY, f"it {death.ending}")),
                (),
            )
            return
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
        self._answered, self._unsent = [], list(self._pending)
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
        self.watch.close()


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    name = signal.Signals(-status).name if -status in tuple(signal.Signals) else f"signal {-status}"
    return f"died of {name}" + " (as when memory runs out)" * (name == "SIGKILL")
