"""Keeps XLA's executables between runs, for one build of the compiler on one kind of processor.

A case is still traced and lowered in every run, and JAX makes its key of that result and the compiler's options. Of
the compiler itself JAX's key has only the version, so `_identity` adds all else that may change an executable.
"""

from __future__ import annotations

import hashlib
import importlib
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax
import jaxlib

from framework_workers.backends.code_store import Store

_OF_THE_SESSION = re.compile(
    r"(PYTEST_|TENSORSPEC_|SSH_|TERM|TMUX|XDG_SESSION|VSCODE_).*|_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|STY"
)
"""Variables that differ between terminals and runs. A compiler in development may read any other."""
_OF_A_RELEASE = re.compile(r"(XLA|JAX|PJRT|TF|TSL|LLVM|MLIR|LD|GLIBC|OMP|MKL|ONEDNN|DNNL|XNN|YNN)_.*|NPROC")
"""Variables that a released compiler, or a library under it, may read."""
_OF_THE_PROCESSOR = (
    "vendor_id",
    "cpu family",
    "model",
    "stepping",
    "cache size",
    "flags",
    "Features",
    "CPU ",
)


def _libraries() -> dict[str, tuple[int, ...] | None]:
    """Each shared library of this process. Whatever writes a file changes its ctime, and nothing can set that back."""
    try:
        mappings = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return {}
    paths = {line.split(maxsplit=5)[-1] for line in mappings if ".so" in line}
    return {path: _stamp(path) for path in sorted(paths)}


def _stamp(path: str) -> tuple[int, ...] | None:
    """None for one that was replaced while it was in use, which the kernel lists with ` (deleted)`."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


_AT_IMPORT = _libraries()
"""A worker may be forked hours later, and would still run these."""


def keep_executables(folder: str | None, own_variables: Collection[str]) -> str:
    """Have JAX use that folder, or else no cache at all. Returns the folder, or why there is none.

    `own_variables` are the names in the target's `env`.
    """
    if folder is None:
        _switch_off()
        return "off"
    try:
        # JAX's own store has no check of an entry, no atomic write, and no bound without a further package.
        cache: Any = importlib.import_module("jax._src.compilation_cache")
        if not hasattr(cache, "_cache"):
            raise ValueError("this JAX takes no other store")
        store = cache._cache = Store(Path(folder, "jax"), _identity(own_variables))
    except (OSError, ValueError, ImportError) as error:
        _switch_off()
        return f"off ({error})"
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    _stop_at_a_custom_pass(store)
    return folder


def _switch_off() -> None:
    """Also where the user's variables name a cache, since that would serve any build of the same version."""
    jax.config.update("jax_enable_compilation_cache", False)


def _identity(own_variables: Collection[str]) -> bytes:
    """Raises ValueError where the compiler cannot be told from another."""
    libraries = _libraries()
    if not libraries:
        raise ValueError("this system does not list a process's libraries")
    if None in libraries.values() or any(libraries.get(path) != then for path, then in _AT_IMPORT.items()):
        raise ValueError("a library has changed since it was loaded")
    flags = os.environ.get("XLA_FLAGS", "").strip()
    if flags and (not flags.startswith("--") or re.search("dump|/|_file|_path|_dir", flags)):
        raise ValueError("XLA_FLAGS names a file, or asks for dumps")
    variables = sorted(
        pair for pair in os.environ.items() if pair[0] in own_variables or _may_be_read(pair[0])
    )
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = sorted({line for line in lines if line.startswith(_OF_THE_PROCESSOR)})
    cores = len(os.sched_getaffinity(0))  # XLA divides its loops among them.
    return hashlib.sha256(ascii((jax.__version__, libraries, variables, processor, cores)).encode()).digest()


def _may_be_read(variable: str) -> bool:
    is_release = re.fullmatch(r"[\d.]+", jaxlib.__version__) and "site-packages" in jaxlib.__file__
    return bool(_OF_A_RELEASE.fullmatch(variable) if is_release else not _OF_THE_SESSION.fullmatch(variable))


def _stop_at_a_custom_pass(store: Store) -> None:
    """An adapter can add a compiler pass that is written in Python, and no key tells of that."""
    bindings: Any = getattr(importlib.import_module("jax._src.lib"), "_xla", None)
    if register := getattr(bindings, "register_xla_transform", None):

        def close_and_register(*arguments: Any, **options: Any) -> Any:
            store.close()
            return register(*arguments, **options)

        bindings.register_xla_transform = close_and_register
