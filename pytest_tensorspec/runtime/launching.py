"""Starts a framework's interpreter, for this process alone or for all of xdist's workers on this host."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import os
import re
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

import framework_workers.process.launch
from framework_workers.process.messages import Channel
from framework_workers.process.sharing import is_same_user
from framework_workers.transport.arena import nameless_file
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.targets import BACKENDS, Target, installed_backends
from pytest_tensorspec.runtime.environments import Interpreter

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass(frozen=True, slots=True)
class Started:
    process: subprocess.Popen[bytes]
    channel: Channel
    output: int
    """The descriptor of a file that holds what it has printed."""

    def last_output(self) -> str:
        size = os.fstat(self.output).st_size
        return os.pread(self.output, 2000, max(size - 2000, 0)).decode(errors="replace").strip()

    def close(self) -> None:
        self.channel.close()
        kill_group(self.process.pid)
        self.process.wait()
        os.close(self.output)


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


class Launch:
    """All that a target's supervisor is started with."""

    def __init__(self, target: Target, interpreter: Interpreter, settings: Settings) -> None:
        self._python, self._env = interpreter.path, environment(target)
        self._settings = _worker_settings(target, settings)
        # On an accelerator each worker imports anew, and a user's backend may ask which xdist worker it serves.
        may_share = target.has_our_backend and target.device.kind == "cpu" and not target.place
        self._sharing = settings.sharing if may_share and sys.platform == "linux" else None

    def start(self, listener: socket.socket | None = None) -> Started:
        """With a `listener`, the process forks a supervisor for each client. Raises OSError."""
        output = nameless_file("tensorspec-output")
        ours, theirs = socket.socketpair()
        listening = [listener.fileno()] if listener else []
        try:
            with theirs:
                process = subprocess.Popen(
                    [self._python, framework_workers.process.launch.__file__, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[theirs.fileno(), *listening],
                    env=self._env,
                    start_new_session=True,  # Ctrl-C reaches pytest alone, which then ends the group.
                )
        except OSError:
            ours.close()
            os.close(output)
            raise
        channel = Channel(ours)
        with contextlib.suppress(OSError):
            channel.send(self._settings | {"listener": listener and listener.fileno()})
        return Started(process, channel, output)

    def start_shared(self) -> Started | None:
        """None where it cannot be shared or already is. Each of xdist's workers reports any fault itself."""
        if self._sharing:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
                listener.bind(self._address())
                listener.listen(socket.SOMAXCONN)
                return self.start(listener)
        return None

    def join_shared(self) -> Channel | None:
        """To a supervisor that is forked from a shared import, if one was started just as ours would be."""
        if not self._sharing:
            return None
        channel = Channel(socket.socket(socket.AF_UNIX))
        with contextlib.suppress(OSError):
            channel.socket.connect(self._address())
            if is_same_user(channel.socket):
                channel.send({name: value for name, value in self._env.items() if _may_differ(name)})
                return channel
        channel.close()
        return None

    def _address(self) -> str:
        """An xdist worker that has given itself other variables or cores finds nobody there."""
        variables = sorted(pair for pair in self._env.items() if not _may_differ(pair[0]))
        settings = self._settings | {"turn": None}
        place = os.getcwd(), sorted(os.sched_getaffinity(0))
        launch = ascii((self._sharing, self._python, variables, settings, place))
        return f"\0tensorspec-{hashlib.sha256(launch.encode()).hexdigest()}"


def _may_differ(variable: str) -> bool:
    """Between xdist's controller and its workers. Importing readline, as pytest does, sets the terminal's size."""
    return variable.startswith("PYTEST_") or variable in ("COLUMNS", "LINES")


def environment(target: Target) -> dict[str, str]:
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
        "own_variables": [name for name, _ in target.env],
        "compile_cache": str(settings.compile_cache)
        if settings.compile_cache and target.has_our_backend
        else None,
        **{key: getattr(target, key) for key in ("device", "mode", "amp", "threads", "compiler", "dynamic")},
    }
