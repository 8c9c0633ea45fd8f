"""Counts the GPUs that a target's workers will see, before any of them starts."""

from __future__ import annotations

import subprocess
import sys
from typing import NamedTuple

from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.runtime.launching import environment

_ASK = (
    "from framework_workers.transport.cuda_driver import Driver; d = Driver({}); print(d.count, d.card_bytes)"
)
_SECONDS = 60


class Gpus(NamedTuple):
    cards: int
    card_bytes: int


def visible_gpus(target: Target) -> Gpus | None:
    """None where the driver does not answer. It is asked in a process of its own, which has the target's variables."""
    command = [sys.executable, "-c", _ASK.format(target.device.device_id)]
    try:
        asked = subprocess.run(
            command, env=environment(target), capture_output=True, timeout=_SECONDS, check=True
        )
        return Gpus(*map(int, asked.stdout.split()[-2:]))
    except (subprocess.SubprocessError, OSError, ValueError):
        return None
