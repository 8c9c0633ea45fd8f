"""Finds case files, and opens those of either kind, told by their content."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from pytest_tensorspec.cases.entries import Entry
from pytest_tensorspec.cases.folders import is_paperwork, list_folder
from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cases.model import CaseFileError
from pytest_tensorspec.cases.names import UNREADABLE, op_of
from pytest_tensorspec.cases.shipped import located
from pytest_tensorspec.cases.store import MAGIC, PackedFile
from pytest_tensorspec.cases.text_file import TextFile

Source = PackedFile | TextFile
_IN_FOLDERS = (".tscase", ".txt", ".txt.xz", ".txt.gz")
_LFS_POINTER = b"version https://git-lfs"
_LIKE_A_CASE = re.compile(r"\bTensor\b|\w[(\N{FULLWIDTH LEFT PARENTHESIS}]|^\s*+(paddle\.|[\w.]++\s*+[(\[])")
"""Found in a case however badly it is misspelt, and seldom in prose."""


def case_files(paths: Iterable[Path], note: Callable[[str], None] = lambda sentence: None) -> list[Path]:
    """The files themselves, and for a folder the case files below it, packed ones first.

    `note` is told of each file that is left out although it is named like a case file.
    """
    found: dict[str, Path] = {}
    for path in map(located, paths):
        for file in _files_in(path, note) if path.is_dir() else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _files_in(folder: Path, note: Callable[[str], None]) -> list[Path]:
    listing = list_folder(folder)
    for path, cause in listing.unreadable.items():
        if _has_case_suffix(path) or not path.suffix or os.path.isdir(path):
            raise CaseFileError(f"cannot read {path}, which may hold cases: {cause}")
        note(f"{path} is left out: {cause}")
    files: dict[Path, Path] = {}
    # Of several names for one file, the one that passes through no link is kept.
    real_folder = folder.resolve()
    for file in sorted(
        listing.files, key=lambda file: file.resolve() != real_folder / file.relative_to(folder)
    ):
        if _has_case_suffix(file):
            files.setdefault(file.resolve(), file)
        elif {".txt", ".tscase"}.intersection(file.suffixes):
            note(f"{file} is left out: of a folder, only {', '.join(_IN_FOLDERS)} files are read")
    kept = []
    for file in sorted(files.values(), key=lambda file: (file.suffix != ".tscase", file)):
        if why := _why_left_out(file):
            note(f"{file} is left out: {why}")
        else:
            kept.append(file)
    if not kept:
        raise CaseFileError(f"{folder} holds no case file ({', '.join(_IN_FOLDERS)}) that has a case in it")
    return kept


def _has_case_suffix(file: Path) -> bool:
    return file.name.lower().endswith(_IN_FOLDERS)


def _why_left_out(file: Path) -> str | None:
    """Why a file in a folder is not taken for a case file. In doubt it is one, so that its bad lines fail."""
    if file.suffix.lower() == ".tscase" or isinstance(source := _opened(file), PackedFile):
        return None
    lines = (line for _, line in source.lines())
    first = next(lines, None)
    if first is None:
        return "it holds no cases"
    if is_paperwork(file) and not (op_of(first) != UNREADABLE and "Tensor" in first):
        return "by its name and its first line, it is no case file"
    if source.header == Header() and not any(map(_LIKE_A_CASE.search, chain([first], lines))):
        return "none of its lines looks like a case"
    return None


def _is_packed(start: bytes) -> bool:
    """A packed file that is cut short, or has one wrong byte in its magic number, is still not taken for text."""
    if len(start) < len(MAGIC):
        return bool(start) and MAGIC.startswith(start)
    wrong_bytes = sum(expected != actual for expected, actual in zip(MAGIC, start, strict=False))
    return wrong_bytes <= 1


def _opened(path: Path) -> Source:
    try:
        if path.exists() and not path.is_file():
            raise CaseFileError(f"{path} is not a regular file; a case file is read more than once")
        with path.open("rb") as file:
            start = file.read(len(_LFS_POINTER))
    except OSError as error:
        raise CaseFileError(f"cannot read {path}: {error.strerror}") from None
    if start == _LFS_POINTER:
        raise CaseFileError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull`")
    return PackedFile(path) if _is_packed(start) else TextFile(path)


def open_source(path: Path) -> Source:
    source = _opened(path)
    has_cases = bool(source.counts) if isinstance(source, PackedFile) else any(source.lines())
    if not has_cases:
        raise CaseFileError(f"{path} holds no cases")
    return source


def all_entries(source: Source) -> Iterator[Entry]:
    return source.entries({op: range(count) for op, count in source.counts.items()}, lambda _: True)
