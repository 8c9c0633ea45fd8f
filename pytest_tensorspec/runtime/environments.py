"""Finds each target's interpreter, and builds a venv for it where there is none."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from framework_workers.spec import TensorspecError
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.runtime.installer import Progress, run_uv, uv_settings

_BESIDE_PADDLE = ("setuptools", "numpy<2.4")
"""Paddle 3.3.1 calls `int()` on one-element arrays, which numpy 2.4 refuses."""
RECIPES = {
    ("paddle", "cpu"): ("paddlepaddle==3.3.1", *_BESIDE_PADDLE),
    ("paddle", "cuda"): ("paddlepaddle-gpu==3.3.1", *_BESIDE_PADDLE),
    ("torch", "cpu"): ("torch==2.13.0", "numpy"),
    ("torch", "cuda"): ("torch==2.13.0", "numpy"),
    ("jax", "cpu"): ("jax==0.10.2", "numpy"),
    ("jax", "cuda"): ("jax[cuda12]==0.10.2", "numpy"),
}
_COMPLETE = "tensorspec-complete"
"""Written last. A venv without it is half built, and is built again."""


class StartupError(TensorspecError):
    """A target cannot run at all. The message gives the cause and the remedy."""


@dataclass(frozen=True, slots=True)
class Interpreter:
    path: str
    origin: str
    venv: Path | None = None
    """The folder, where it is a venv of ours."""


def has_gpu() -> bool:
    return Path("/dev/nvidiactl").exists() or Path("/dev/dxg").exists()


def find_interpreter(target: Target, settings: Settings, progress: Progress) -> Interpreter:
    if target.python:
        return Interpreter(target.python, "named")
    recipe = RECIPES.get((target.framework, target.device.kind))
    if not target.packages and (recipe is None or _importable(target.framework)):
        return Interpreter(sys.executable, "the running interpreter")
    if target.device.kind == "cuda" and not has_gpu():
        raise StartupError(
            f"{target.label} needs a GPU, and this machine has no NVIDIA driver; use device=cpu"
        )
    packages = (*target.packages, "numpy") if target.packages else recipe or ()
    venv = settings.venv_dir / _venv_name(target, packages, settings.root)
    if not _is_complete(venv):
        if not settings.install:
            raise StartupError(
                f"{target.name} has no venv at {venv}, and installing is forbidden; run `tensorspec setup "
                f"{target.label}`, or name an interpreter with {target.name},python=PATH"
            )
        try:
            _build(venv, target, packages, settings, progress)
        except OSError as error:
            raise StartupError(
                f"cannot build {venv}: {error}; TENSORSPEC_VENV_DIR names another folder"
            ) from None
    return Interpreter(
        str(venv / "bin" / "python"), "configured packages" if target.packages else "pinned recipe", venv
    )


def _importable(framework: str) -> bool:
    found = importlib.util.find_spec(framework)
    return found is not None and found.origin is not None  # A bare folder of that name has no origin.


def _venv_name(target: Target, packages: tuple[str, ...], root: Path) -> str:
    """A change of the packages, or of a wheel among them, names another venv."""
    wheels = [
        (str(path), path.stat().st_mtime_ns)
        for each in packages
        if "/" in each and os.path.exists(path := root / each)
    ]
    key = repr((packages, wheels, target.device.kind, sys.base_prefix, sys.version_info[:2]))
    return f"{target.framework}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


def _is_complete(venv: Path) -> bool:
    return (venv / _COMPLETE).exists() and (venv / "bin" / "python").exists()


def _build(
    venv: Path, target: Target, packages: tuple[str, ...], settings: Settings, progress: Progress
) -> None:
    import filelock  # It imports asyncio, which a run that builds nothing can do without.

    venv.parent.mkdir(parents=True, exist_ok=True)
    # uv inherits the descriptor, so the lock is held until uv has ended, even if we are killed.
    with venv.with_name(f"{venv.name}.lock").open("w") as lock:
        if not filelock.lock_descriptor(lock.fileno(), blocking=False):
            progress(f"waiting for another process to build the venv for {target.name}")
            filelock.lock_descriptor(lock.fileno())
        if _is_complete(venv):
            return
        progress(f"building a venv for {target.name} ({' '.join(packages)}) in {venv}")
        shutil.rmtree(venv, ignore_errors=True)
        if failure := _install(venv, target, packages, settings.root, progress, lock.fileno()):
            shutil.rmtree(venv, ignore_errors=True)
            raise StartupError(
                f"uv could not build the venv for {target.name}:\n{failure}\nCheck your pip or uv index "
                f"settings, or name an interpreter that has it with {target.name},python=PATH"
            )
        (venv / _COMPLETE).write_text("\n".join(packages) + "\n")


def _install(
    venv: Path, target: Target, packages: tuple[str, ...], root: Path, progress: Progress, lock: int
) -> str | None:
    """Make the venv and fill it. Return the end of uv's output if that fails."""
    options, env = uv_settings(os.environ)
    create = ["venv", "--quiet", "--no-project", "--python", sys.executable, str(venv)]
    if failure := run_uv(create, env, progress, lock):
        return failure
    install = [
        "pip",
        "install",
        "--python",
        str(venv),
        "--compile-bytecode",
        "--directory",
        str(root),
        *options,
    ]
    impatient = env | {"UV_HTTP_RETRIES": "0", "UV_HTTP_TIMEOUT": "15"}
    for cpu_build in _cpu_builds(target, packages, env):
        if not run_uv([*install, "--dry-run", *cpu_build], impatient, lambda line: None, lock):
            return run_uv([*install, *cpu_build], env, progress, lock)
    return run_uv([*install, "--", *packages], env, progress, lock)


def _cpu_builds(target: Target, packages: tuple[str, ...], env: dict[str, str]) -> list[list[str]]:
    """Where a CPU build may be had: among the user's own sources, then at torch's index.

    On Linux the default torch is a CUDA build of several GB.
    """
    wanted = target.framework == "torch" and not target.packages and target.device.kind == "cpu"
    if not wanted or sys.platform != "linux" or "UV_TORCH_BACKEND" in env:
        return []
    return [["--", f"{packages[0]}+cpu", *packages[1:]], ["--torch-backend", "cpu", "--", *packages]]
