"""The plugin's hold on a framework's interpreter: starting it, and having it fork and end workers."""

from __future__ import annotations

import contextlib
import signal
import socket
import subprocess
from collections.abc import Sequence

from framework_workers.execute.replies import Failure, FailureKind
from framework_workers.process.supervisor import END, FORK
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.runtime.environments import Interpreter, StartupError
from pytest_tensorspec.runtime.launching import Launch, Started, kill_group

STARTUP_SECONDS = 600.0
_KILLED = -signal.SIGKILL, ""


class Supervisor:
    """It starts at once and imports in the background, so that all frameworks import at the same time.

    Where xdist's controller has imported the framework for all, the supervisor is forked from that.
    """

    def __init__(self, target: Target, interpreter: Interpreter, settings: Settings) -> None:
        self.target, self.interpreter, self._settings = target, interpreter, settings
        self._start()

    def _start(self, *, may_share: bool = True) -> None:
        launch = Launch(self.target, self.interpreter, self._settings)
        self._pid: int | None = None
        """Known once it is ready."""
        self._slots: set[int] = set()
        """Those in which this process has a worker."""
        self._own: Started | None = None
        if may_share and (channel := launch.join_shared()):
            self._channel = channel
        else:
            try:
                self._own = launch.start()
            except OSError as error:
                raise self.cannot_start(error.strerror or str(error)) from None
            self._channel = self._own.channel
        self._channel.socket.settimeout(STARTUP_SECONDS)

    def cannot_start(self, cause: str) -> StartupError:
        target, venv = self.target, self.interpreter.venv
        if target.place and "has no place" in cause:
            remedy = "Name an interpreter that has Paddle's plugin for that device, with python=PATH."
        elif "no device cuda" in cause:
            remedy = "Use a machine and a build that have that device, or device=cpu."
        elif venv:
            remedy = f"If the venv is damaged, delete {venv}; it is then built again."
        else:
            remedy = (
                f"It must be Python 3.10 or newer, with {target.framework} and numpy. Install them there, "
                f"or name another interpreter with {target.name},python=PATH."
            )
        return StartupError(
            f"cannot start {target.label} with {self.interpreter.path}: {cause.strip()}\n{remedy}"
        )

    def cannot_drive(self, version: str, failure: Failure) -> StartupError:
        label, framework = self.target.label, self.target.framework
        if failure.kind is FailureKind.MEMORY:
            return StartupError(
                f"cannot start {label}: there is no room for even one tensor: {failure.message}"
            )
        return StartupError(
            f"pytest-tensorspec cannot drive {framework} {version} in {self.interpreter.path}. A call that only "
            f"passes a tensor through and differentiates that failed, so no case has run on {label}:\n"
            f"{failure.detail}{failure.message}\n"
            f"This is no verdict on {framework}. Unless that build is broken, the fault is pytest-tensorspec's: "
            "upgrade it, or use a version that its manual lists as tested."
        )

    def fork(self, slot: int, descriptors: Sequence[int]) -> None:
        """Start a worker. Raises OSError where the supervisor was killed, which is then started again."""
        try:
            self._wait_until_ready()
            socket.send_fds(self._channel.socket, [FORK + bytes([slot])], descriptors)
        except OSError:
            self._restart()
            raise
        self._slots.add(slot)

    def _wait_until_ready(self) -> None:
        while self._pid is None:
            try:
                self._pid = self._channel.receive()
            except TimeoutError:
                printed = self._own.last_output() if self._own else ""
                raise self.cannot_start(printed or "it did not answer in time") from None
            except (EOFError, ValueError):
                if self._own:
                    raise self._why_it_ended(self._own) from None
                self.close()
                self._start(may_share=False)  # A process of our own tells why, if it fails too.

    def _why_it_ended(self, own: Started) -> Exception:
        with contextlib.suppress(subprocess.TimeoutExpired):
            if own.process.wait(1) == -signal.SIGKILL:
                return ConnectionError()
        return self.cannot_start(own.last_output() or "it ended without a word; is it Python?")

    def end_worker(self, slot: int) -> tuple[int, str]:
        """Its exit status and the end of its output. A worker whose supervisor has died was killed with it."""
        if slot not in self._slots:
            return _KILLED
        self._slots.remove(slot)
        try:
            self._channel.socket.send(END + bytes([slot]))
            ending = self._channel.receive()
        except (EOFError, OSError):
            self._restart()
            return _KILLED
        return ending["status"], ending["output"]

    def _restart(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        if self._own:
            self._own.close()
            return
        if self._pid:
            kill_group(self._pid)
        self._channel.close()
