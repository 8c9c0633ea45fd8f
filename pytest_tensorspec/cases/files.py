"""Writing a file so that it is either whole or as it was."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO

from framework_workers.spec import TensorspecError


@contextlib.contextmanager
def atomic_write(path: Path) -> Generator[BinaryIO]:
    """Collect the content in a file without a name, and only then put it in the place of `path`.

    So a writer that is killed half-way leaves nothing behind.
    """
    destination = path.resolve()
    partial = destination.with_name(f".{destination.name}.{os.getpid()}.partial")
    try:
        if destination.exists() and not destination.is_file():  # A device or a pipe cannot be replaced.
            with destination.open("wb") as file:
                yield file
            return
        destination.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=destination.parent) as content:
            yield content
            content.seek(0)
            with partial.open("wb") as file:
                shutil.copyfileobj(content, file)
                file.flush()
                os.fsync(file.fileno())
        if destination.exists():
            shutil.copymode(destination, partial)
        partial.replace(destination)
    except OSError as error:
        raise TensorspecError(f"cannot write {path}: {error.strerror or error}; it is unchanged") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
