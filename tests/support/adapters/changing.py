"""An op whose behaviour a test changes between runs, through variables named for each case."""

import ctypes
import os
import time
from pathlib import Path


def steady(x, label, seconds):
    time.sleep(seconds * float(os.environ.get("REFERENCE_PACE", 1)))
    return x


def changing(x, label, seconds):
    how = os.environ.get(f"CHANGE_{label}", "")
    if how.startswith("flaky"):
        mark = Path(f"{label}.ran")
        how = "wrong" if mark.exists() else ""
        mark.touch()
    elif how == "slow at first":
        mark = Path(f"{label}.since")
        mark.touch() if not mark.exists() else None
        how = "slow" if time.time() - mark.stat().st_mtime < 0.8 else ""
    if how == "crash":
        ctypes.string_at(0)
    if how == "skip":
        raise NotImplementedError("no kernel")
    if seconds:
        time.sleep(seconds * (3 if how == "slow" else 1))
    elif how == "slow":
        time.sleep(0.002)
    return x + 1 if how == "wrong" else x
