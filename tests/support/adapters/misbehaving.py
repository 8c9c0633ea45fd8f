"""Real faults, in a real worker."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from framework_workers.spec import Unsupported

_corrupted = _spoilt = False
_calls = Counter()


def behave(x, how, path):
    if how == "rejected by all":
        raise ValueError("no")
    if how == "no kernel":
        Path(path).touch()
    return x


def _first_time(path):
    is_first = not Path(path).exists()
    Path(path).touch()
    return is_first


def misbehave(x, how, path):
    global _corrupted, _spoilt
    _calls[how] += 1
    _spoilt |= how == "spoil"
    if (_spoilt and how != "spoil") or (how == "wrong once" and _first_time(path)):
        return x + 1
    if how == "killed once" and _first_time(path):
        subprocess.run(["kill", str(os.getpid())])
        time.sleep(600)
    if how == "kill pytest once" and _first_time(path):
        os.kill(
            int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1]), signal.SIGKILL
        )
        time.sleep(600)
    segfaults = {
        "segfault": True,
        "segfault every second call": _calls[how] % 2 == 0,
        "segfault after two others": _calls["first"] and _calls["second"],
        "segfault once": how == "segfault once" and _first_time(path),
    }
    if _corrupted or segfaults.get(how):
        print("last words", flush=True)
        ctypes.string_at(0)
    if how == "corrupt":
        _corrupted = True
    elif how == "segfault in a thread":  # Of C's own, while this one keeps the GIL.
        libc, thread = ctypes.PyDLL(None), ctypes.c_ulong()
        libc.pthread_create(ctypes.byref(thread), None, libc.strlen, None)
        libc.pthread_join(thread, None)
    elif how == "abort":
        os.abort()
    elif how == "exit":
        os._exit(7)
    elif how == "sys.exit":
        sys.exit(3)
    elif how == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    elif how == "hang" or (how == "hang once" and not Path(path).exists()):
        if path:
            Path(path).write_text(str(os.getpid()))
        print("about to hang", flush=True)
        time.sleep(600)
    elif how == "slow":
        time.sleep(0.01)
    elif how in ("flood", "flood and hang"):
        for _ in range(200 if how == "flood" else 10**9):
            os.write(1, b"x" * (1 << 20))
    elif how in ("raise", "rejected by all"):
        raise ValueError(path or "it went wrong")
    elif how == "no kernel":
        raise Unsupported("it has no kernel")
    elif how == "out of memory":
        bytearray(1 << 60)
    elif how == "wrong":
        x = x.copy()
        x.flat[1] += 1
    return x


def is_contiguous(x):
    return x.is_contiguous()


def imported_modules(xp):
    return " ".join(sorted({name.partition(".")[0] for name in sys.modules}))


def raises(xp, message):
    raise RuntimeError(message)
