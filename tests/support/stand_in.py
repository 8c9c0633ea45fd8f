"""Targets whose GPU is a stand-in for libcuda: see stand_in.c, and adapters/on_stand_in.py."""

import json
import subprocess
from pathlib import Path

from support import FRAMEWORKS, HERE, PYPROJECT, is_running

SMALL_CARD = 64 << 20
TARGETS = {
    **{f"gpu_{framework}": (framework, {}) for framework in FRAMEWORKS},
    **{f"cramped_{framework}": (framework, {"STAND_IN_BYTES": SMALL_CARD}) for framework in FRAMEWORKS},
    "pooled": ("torch", {"STAND_IN_POOLED": 1}),
    "pooled_jax": ("jax", {"STAND_IN_POOLED": 1}),
    "pooled_and_full": ("torch", {"STAND_IN_POOLED": 1, "STAND_IN_FULL": 1, "STAND_IN_CANNOT_COMPARE": 1}),
    "no_ipc": ("torch", {"STAND_IN_NO_IPC": 1}),
    "trapped": ("torch", {"STAND_IN_TRAPS": 1}),
    "blind": ("torch", {"STAND_IN_BLIND": 1}),
    "no_compiler": (
        "torch",
        {"STAND_IN_INDUCTOR": 1, "CXX": "false", "TORCHINDUCTOR_FORCE_DISABLE_CACHES": 1},
    ),
    # The names of support.gpu, as they behave on a real card.
    "cuda_torch": ("torch", {}),
    "cuda_jax": ("jax", {"STAND_IN_POOLED": 1}),
    "expandable": ("torch", {"STAND_IN_POOLED": 1}),
    "spoilt": ("torch", {}),
}


class StandIn:
    def __init__(self, folder, lab):
        """`lab` knows the frameworks' interpreters."""
        self.folder = folder
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", HERE / "stand_in.c"], check=True
        )
        self.env = {"LD_LIBRARY_PATH": str(folder), "STAND_IN_DIR": str(folder), "STAND_IN_GPUS": "2"}
        self.pyproject = PYPROJECT
        for name, (framework, more) in TARGETS.items():
            variables = {**self.env, "STAND_IN_FRAMEWORK": framework, **more}
            env = ", ".join(f"{key} = {json.dumps(value)}" for key, value in variables.items())
            self.pyproject += (
                f'[tool.tensorspec.targets.{name}]\nframework = "{framework}"\ndevice = "cuda"\n'
                f'backend = "on_stand_in:StandInBackend"\nenv = {{ {env} }}\n'
                f"python = {json.dumps(lab.python(framework))}\n"
            )

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def live_allocations(self):
        return [file for file in self.folder.glob("memory-*") if is_running(int(file.name.split("-")[1]))]

    def bytes_in_use(self):
        return sum(file.stat().st_size for file in self.live_allocations())

    def open_handles(self):
        return [
            line
            for line in Path("/proc/locks").read_text().splitlines()
            if "FLOCK" in line and " READ " in line and self._maps(line.split()[4])
        ]

    def _maps(self, pid):
        return is_running(pid) and str(self.folder / "memory-") in Path(f"/proc/{pid}/maps").read_text()
