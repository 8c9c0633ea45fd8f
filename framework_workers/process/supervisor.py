"""The process that imports a framework once, then forks workers and ends them as the plugin says.

It runs no op itself, because forking after that hangs torch and JAX. It keeps the end of what each worker
prints, and when the plugin's socket closes, for whatever reason, it kills its whole process group.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import signal
import socket
import sys
import traceback
from dataclasses import dataclass
from typing import Any, NoReturn

from framework_workers.execute.allocator import tune_allocator
from framework_workers.process.last_words import signal_in_hand
from framework_workers.process.loading import load_backend
from framework_workers.process.messages import Channel, readable
from framework_workers.process.server import Server
from framework_workers.process.sharing import fork_for_clients

FORK, END = b"f", b"e"
"""A command is one of these and the worker's slot, in one byte."""
_MOST_DESCRIPTORS = 128
_TAIL = 1 << 16
"""It holds a native stack, whose names are long."""
_DYING = b"Fatal Python error: "
_MILLISECONDS_TO_DIE = 2000
_PR_SET_PDEATHSIG = 1


def supervise(descriptor: int) -> NoReturn:
    control = socket.socket(fileno=descriptor)
    control.set_inheritable(False)
    channel = Channel(control)
    try:
        settings = channel.receive()
        sys.path += settings["adapter_paths"]
        # An accelerator's runtime does not survive a fork, and an import may start it.
        if settings["device"].kind == "cpu" and not settings.get("place"):
            gc.disable()  # An import makes little garbage, and looking for it takes a tenth of the time.
            load_backend(settings).preload()
            gc.freeze()
            gc.enable()
        if settings["listener"] is not None:
            channel = fork_for_clients(control, socket.socket(fileno=settings["listener"]))
        channel.send(os.getpid())
        _obey(channel, settings)
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os.killpg(0, signal.SIGKILL)
    os._exit(0)


@dataclass(slots=True)
class _Child:
    pid: int
    output: int
    tail: bytes = b""
    is_silent: bool = False
    """Whether it has closed its output."""

    def read(self) -> None:
        data = os.read(self.output, 1 << 16)
        self.tail, self.is_silent = (self.tail + data)[-_TAIL:], not data

    def end_if_stuck(self) -> None:
        if _DYING in self.tail and (number := signal_in_hand(self.pid)):
            os.kill(self.pid, number)

    def end(self) -> dict[str, Any]:
        os.kill(self.pid, signal.SIGKILL)  # A worker that is already exiting keeps its own status.
        _, status = os.waitpid(self.pid, 0)
        if readable([self.output], 0):
            self.read()
        os.close(self.output)
        return {"status": os.waitstatus_to_exitcode(status), "output": self.tail.decode(errors="replace")}


def _obey(channel: Channel, settings: dict[str, Any]) -> None:
    """Until the plugin closes the socket."""
    control, children = channel.socket, dict[int, _Child]()
    while True:
        talking = {child.output: child for child in children.values() if not child.is_silent}
        may_be_stuck = any(_DYING in child.tail for child in talking.values())
        ready = readable([control.fileno(), *talking], _MILLISECONDS_TO_DIE if may_be_stuck else None)
        for child in () if ready else talking.values():
            child.end_if_stuck()
        for descriptor in filter(talking.__contains__, ready):
            talking[descriptor].read()
        if control.fileno() not in ready:
            continue
        command, descriptors, _, _ = socket.recv_fds(control, 2, _MOST_DESCRIPTORS)
        if not command:
            return
        if command.startswith(FORK):
            children[command[1]] = _fork(control, descriptors, settings)
        else:
            channel.send(children.pop(command[1]).end())


def _fork(control: socket.socket, descriptors: list[int], settings: dict[str, Any]) -> _Child:
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        control.close()
        os.close(reader)
        _become_worker(writer, descriptors, settings)
    for descriptor in (writer, *descriptors):
        os.close(descriptor)
    return _Child(pid, reader)


def _become_worker(output: int, descriptors: list[int], settings: dict[str, Any]) -> NoReturn:
    status = 1
    try:
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        _protect_the_run()
        connection, *arenas = descriptors
        # The socket stays open until the process is gone, so the plugin never ends a worker that is exiting.
        channel = Channel(socket.socket(fileno=os.dup(connection)))
        Server(channel, arenas, settings).serve()
        status = 0
    except SystemExit as error:
        status = error.code if isinstance(error.code, int) else 1
        print(error.code if isinstance(error.code, str) else "", end="", file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)


def _protect_the_run() -> None:
    import resource

    os.nice(5)  # Where cores are few, pytest goes first: it feeds all workers.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    if sys.platform != "linux":
        return
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    tune_allocator()
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")  # When memory runs out, the kernel takes the worker and not pytest.
