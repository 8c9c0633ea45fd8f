"""Opens case files of either kind, told by their content."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_tensorspec.cases.entries import Entry
from pytest_tensorspec.cases.model import CaseFileError
from pytest_tensorspec.cases.shipped import located
from pytest_tensorspec.cases.store import MAGIC, PackedFile
from pytest_tensorspec.cases.text_file import TextFile

Source = PackedFile | TextFile
_IN_FOLDERS = (".tscase", ".txt", ".txt.xz", ".txt.gz")
_LFS_POINTER = b"version https://git-lfs"


def case_files(paths: Iterable[Path]) -> list[Path]:
    """The files themselves, and for a folder the case files below it, packed ones first."""
    found: list[Path] = []
    for path in map(located, paths):
        if not path.is_dir():
            found.append(path)
            continue
        inside = [file for file in path.rglob("*") if _is_case_file(file, path)]
        if not inside:
            raise CaseFileError(f"{path} holds no case file ({', '.join(_IN_FOLDERS)})")
        found += sorted(inside, key=lambda file: (file.suffix != ".tscase", file))
    return list(dict.fromkeys(found))


def _is_case_file(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    return not hidden and file.name.lower().endswith(_IN_FOLDERS) and file.is_file()


def _is_packed(start: bytes) -> bool:
    """A packed file that is cut short, or has one wrong byte in its magic number, is still not taken for text."""
    if len(start) < len(MAGIC):
        return bool(start) and MAGIC.startswith(start)
    wrong_bytes = sum(expected != actual for expected, actual in zip(MAGIC, start, strict=False))
    return wrong_bytes <= 1


def open_source(path: Path) -> Source:
    try:
        if path.exists() and not path.is_file():
            raise CaseFileError(f"{path} is not a regular file; a case file is read more than once")
        with path.open("rb") as file:
            start = file.read(len(_LFS_POINTER))
    except OSError as error:
        raise CaseFileError(f"cannot read {path}: {error.strerror}") from None
    if start == _LFS_POINTER:
        raise CaseFileError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull`")
    source = PackedFile(path) if _is_packed(start) else TextFile(path)
    has_cases = bool(source.counts) if isinstance(source, PackedFile) else any(source.lines())
    if not has_cases:
        raise CaseFileError(f"{path} holds no cases")
    return source


def all_entries(source: Source) -> Iterator[Entry]:
    return source.entries({op: range(count) for op, count in source.counts.items()}, lambda _: True)
