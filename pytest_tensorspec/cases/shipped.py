"""The suites that come with the package, which are named without a path."""

from __future__ import annotations

from pathlib import Path

from framework_workers.spec.errors import nearest
from pytest_tensorspec.cases.model import CaseFileError

_PACKAGE = Path(__file__).parents[1]


def shipped_suites() -> dict[str, Path]:
    """A wheel has them inside the package, and a checkout beside it."""
    folder = _PACKAGE / "suites" if (_PACKAGE / "suites").is_dir() else _PACKAGE.parent / "cases"
    return {path.stem: path for path in sorted(folder.glob("*.tscase"))}


def located(path: Path) -> Path:
    """The path itself, unless there is nothing there and it is the bare name of a shipped suite."""
    if path.exists():
        return path
    suites = shipped_suites()
    if str(path) in suites:
        return suites[str(path)]
    if similar := nearest(path.stem, suites):
        raise CaseFileError(
            f"cannot read {path}: No such file or directory; a shipped suite is named {similar}"
        )
    return path
