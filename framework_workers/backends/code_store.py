"""A folder of compiled code, of bounded size, that any number of processes may use at once without a lock."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import tempfile
from pathlib import Path

MOST_BYTES = 1 << 29
_SHELVES = 256
"""Each is a subfolder with its share of the bytes, so that making room looks at a few files only."""
_SUFFIX = ".xla"
_DIGEST_BYTES = 32


class Store:
    """An entry is a digest and a value. One that is torn, foreign or unreadable is as good as none."""

    def __init__(self, folder: Path, identity: bytes) -> None:
        """Only entries that were put with the same `identity` are found. Raises OSError for an unfit folder."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_private(folder.stat()):
            raise PermissionError(f"others can write to {folder}, and its files are run as code")
        self._path, self._identity, self._is_open = folder, identity, True

    def close(self) -> None:
        """From now on, nothing is found and nothing is kept."""
        self._is_open = False

    def get(self, key: str) -> bytes | None:
        path = self._path_of(key)
        with contextlib.suppress(OSError), path.open("rb") as file:
            if not (self._is_open and _is_private(os.fstat(file.fileno()))):
                return None
            digest, value = file.read(_DIGEST_BYTES), file.read()
            if digest == _digest(path, value):
                with contextlib.suppress(OSError):  # A folder that is read-only still serves.
                    os.utime(path)
                return value
        return None

    def put(self, key: str, value: bytes) -> None:
        path, room = self._path_of(key), MOST_BYTES // _SHELVES - _DIGEST_BYTES - len(value)
        if not self._is_open or room < 0:
            return
        with contextlib.suppress(OSError):  # As on a full disk. The case is then compiled again next time.
            path.parent.mkdir(mode=0o700, exist_ok=True)
            _evict(path.parent, room)
            descriptor, unfinished = tempfile.mkstemp(_SUFFIX, dir=path.parent)
            with open(descriptor, "wb") as file:
                file.write(_digest(path, value) + value)
            os.replace(unfinished, path)

    def _path_of(self, key: str) -> Path:
        name = hashlib.sha256(self._identity + key.encode()).hexdigest()
        return self._path / name[:2] / f"{name}{_SUFFIX}"


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _digest(path: Path, value: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + value).digest()


def _evict(shelf: Path, room: int) -> None:
    """Keep the most recently used files that fit. Those of other builds and of killed writers go in their turn."""
    files = []
    for entry in os.scandir(shelf):
        with contextlib.suppress(FileNotFoundError):
            status = entry.stat()
            if entry.name.endswith(_SUFFIX):
                files.append((status.st_mtime_ns, status.st_size, entry.path))
    for _, size, path in sorted(files, reverse=True):
        room -= size
        if room < 0:
            Path(path).unlink(missing_ok=True)
