"""Finds the families of built-in ops. Each is a folder of `framework_workers.ops` that has an `ops.toml`."""

from __future__ import annotations

from pathlib import Path

from framework_workers import ops

FAMILIES_FOLDER = Path(ops.__file__).parent


def family_files() -> dict[str, Path]:
    """Each family's `ops.toml`, by the family's name."""
    return {path.parent.name: path for path in sorted(FAMILIES_FOLDER.glob("*/ops.toml"))}
