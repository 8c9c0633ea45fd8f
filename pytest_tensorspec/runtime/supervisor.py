"""The plugin's hold on a framework's interpreter: starting it, and having it fork and end workers."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import signal
import socket
import subprocess
from collections.abc import Sequence
from typing import Any

import framework_workers.process.launch
from framework_workers.execute.replies import Failure, FailureKind
from framework_workers.process.messages import Channel
from framework_workers.process.supervisor import END, FORK
from framework_workers.transport.arena import nameless_file
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.targets import BACKENDS, Target, installed_backends
from pytest_tensorspec.runtime.environments import Interpreter, StartupError

STARTUP_SECONDS = 600.0
_KILLED = -signal.SIGKILL, ""
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Supervisor:
    """It starts at once and imports in the background, so that all frameworks import at the same time."""

    def __init__(self, target: Target, interpreter: Interpreter, settings: Settings) -> None:
        self.target, self.interpreter, self._settings = target, interpreter, settings
        self._start()

    def _start(self) -> None:
        target, interpreter = self.target, self.interpreter
        self._ready = False
        self._slots: set[int] = set()
        """Those in which this process has a worker."""
        self._output = nameless_file("tensorspec-output")
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours)
        ours.settimeout(STARTUP_SECONDS)
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [interpreter.path, framework_workers.process.launch.__file__, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=self._output,
                    stderr=self._output,
                    pass_fds=[theirs.fileno()],
                    env=_environment(target),
                    start_new_session=True,  # Ctrl-C reaches pytest alone, which then ends the group.
                )
        except OSError as error:
            ours.close()
            os.close(self._output)
            raise self.cannot_start(error.strerror or str(error)) from None
        with contextlib.suppress(OSError):
            self._channel.send(_worker_settings(target, self._settings))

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
        if self._ready:
            return
        try:
            self._channel.receive()
        except (EOFError, TimeoutError, ValueError) as error:
            with contextlib.suppress(subprocess.TimeoutExpired):
                if self._process.wait(1) == -signal.SIGKILL:
                    raise ConnectionError from None
            silent = (
                "it did not answer in time"
                if isinstance(error, TimeoutError)
                else "it ended without a word; is it Python?"
            )
            size = os.fstat(self._output).st_size
            printed = os.pread(self._output, 2000, max(size - 2000, 0)).decode(errors="replace")
            raise self.cannot_start(printed.strip() or silent) from None
        self._ready = True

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
        self._channel.close()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._output)


def _environment(target: Target) -> dict[str, str]:
    env = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(target.threads))
    env.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    env.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")  # Huge pages: a large tensor faults far less.
    env.setdefault("GLOG_minloglevel", "2")
    if (
        target.place
    ):  # A kernel that the device lacks would otherwise run on the CPU, and pass against itself.
        env.setdefault("FLAGS_enable_api_kernel_fallback", "0")
    return env | {"PYTHONUNBUFFERED": "1"} | dict(target.env)


def _worker_settings(target: Target, settings: Settings) -> dict[str, Any]:
    backend, location = target.backend or BACKENDS.get(target.framework), None
    if backend is None:
        backend = installed_backends()[target.framework]
        found = importlib.util.find_spec(backend.partition(":")[0].partition(".")[0])
        location = found and found.origin
    return {
        "backend": backend,
        "backend_location": location,
        "adapter_paths": list(map(str, settings.import_paths)),
        "torch_library": settings.torch_library,
        "paddle_custom_ops": settings.paddle_custom_ops,
        "turn": None
        if target.device_is_numbered
        else int(re.sub(r"\D", "", os.environ.get("PYTEST_XDIST_WORKER", "")) or 0),
        "staged": target.staged is not False,
        "place": target.place,
        **{key: getattr(target, key) for key in ("device", "mode", "amp", "threads", "compiler", "dynamic")},
    }
