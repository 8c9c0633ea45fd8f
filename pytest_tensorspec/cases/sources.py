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
        visible = (
            p for p in path.rglob("*") if not any(part[0] == "." for part in p.relative_to(path).parts)
        )
        inside = [file for file in visible if file.name.lower().endswith(_IN_FOLDERS) and file.is_file()]
        if not inside:
            raise CaseFileError(f"{path} holds no case file ({', '.join(_IN_FOLDERS)})")
        found += sorted(inside, key=lambda file: (file.suffix != ".tscase", file))
    return list(dict.fromkeys(found))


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
    # One wrong byte in the magic number still tells a damaged packed file from text.
    packed = start and sum(ours != theirs for ours, theirs in zip(MAGIC, start, strict=False)) <= (
        len(start) > 7
    )
    source = PackedFile(path) if packed else TextFile(path)
    if not (source.counts if isinstance(source, PackedFile) else next(source.lines(), None)):
        raise CaseFileError(f"{path} holds no cases")
    return source


def all_entries(source: Source) -> Iterator[Entry]:
    return source.entries({op: range(count) for op, count in source.counts.items()}, lambda _: True)
