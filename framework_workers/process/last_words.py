"""Has a worker print its Python stack and then its native stack as it dies, whatever the framework.

`faulthandler` comes first, and passes the signal on to our handler. That allocates no memory with `malloc`, since
the heap may be what is damaged. It does need the GIL, so the supervisor ends a worker that is stuck in it.
"""

from __future__ import annotations

import ctypes
import faulthandler
import signal
from pathlib import Path

_FATAL = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)
_MOST_FRAMES = 48
_STDERR = 2
_libc = ctypes.PyDLL(None)
_frames = (ctypes.c_void_p * _MOST_FRAMES)()


@ctypes.CFUNCTYPE(None, ctypes.c_int)
def _print_native_stack(number: int) -> None:
    try:
        _libc.backtrace_symbols_fd(_frames, _libc.backtrace(_frames, _MOST_FRAMES), _STDERR)
    finally:
        signal.raise_signal(number)


def print_stacks_on_a_crash() -> None:
    if hasattr(_libc, "sysv_signal"):  # Only glibc has all three functions.
        _libc.backtrace_symbols_fd(_frames, _libc.backtrace(_frames, 0), _STDERR)  # It loads the unwinder.
        for number in _FATAL:
            _libc.sysv_signal(number, _print_native_stack)  # The default action is back once it is called.
    faulthandler.enable()


def signal_in_hand(pid: int) -> int | None:
    """The fatal signal that the process has begun to handle, if there is one. It then no longer catches it."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return None
    caught = int(status.partition("SigCgt:")[2].split()[0], 16)
    uncaught = [number for number in _FATAL if not caught >> (number - 1) & 1]
    return uncaught[0] if len(uncaught) == 1 else None
