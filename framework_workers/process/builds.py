"""Tells builds apart that give the same version. Nothing here depends on where or when one was installed."""

from __future__ import annotations

import importlib.util
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

_SOURCES = (".py", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h")
_LIBRARIES = (".so", ".dylib")
_HEAD = 4096
"""A library's first page holds its build id and the sizes of its parts. Reading all of it would take seconds."""
_NOT_RUN = ("__pycache__", "include")


def checksum_of_code(packages: Iterable[str]) -> int:
    """Of the sources and libraries in those top-level packages or modules. One that is not there adds nothing."""
    checksum = 0
    for path in _files(packages):
        is_library = path.suffix in _LIBRARIES or ".so" in path.suffixes
        if (is_library or path.suffix in _SOURCES) and path.is_file():
            with path.open("rb") as file:
                content = file.read(_HEAD if is_library else -1)
            checksum = zlib.crc32(f"{path.name} {path.stat().st_size}".encode() + content, checksum)
    return checksum


def _files(packages: Iterable[str]) -> Iterator[Path]:
    for spec in filter(None, map(importlib.util.find_spec, packages)):
        if spec.submodule_search_locations is None and spec.origin:
            yield Path(spec.origin)
        for location in spec.submodule_search_locations or ():
            for folder, inner, names in os.walk(location):
                inner[:] = sorted(name for name in inner if name not in _NOT_RUN)
                yield from (Path(folder, name) for name in sorted(names))
