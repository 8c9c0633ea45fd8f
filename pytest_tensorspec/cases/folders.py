"""Lists the files below a folder, through links, and accounts for all that it does not list."""

from __future__ import annotations

import re
import stat
from dataclasses import dataclass, field
from pathlib import Path

_PAPERWORK = re.compile(
    r"(readme|licen[cs]e|copying|notice|authors|changelog|cmakelists|(\w+[-_])?requirements)([-_.].*)?",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Listing:
    files: list[Path] = field(default_factory=list)
    """A file to which several links lead is here under each of its names."""
    hidden: list[Path] = field(default_factory=list)
    """Files and folders whose names start with a dot. They are not looked into."""
    unreadable: dict[Path, str] = field(default_factory=dict)
    """Broken links, closed folders, pipes and the like, each with the cause."""


def list_folder(folder: Path) -> Listing:
    """A link that leads back to a folder above itself is not followed."""
    listing = Listing()
    waiting: list[tuple[Path, tuple[Path, ...]]] = [(folder, ())]
    while waiting:
        path, real_parents = waiting.pop()
        try:
            mode = path.stat().st_mode
            if stat.S_ISREG(mode):
                listing.files.append(path)
            elif not stat.S_ISDIR(mode):
                listing.unreadable[path] = "it is not a regular file"
            elif not any(parent.is_relative_to(path.resolve()) for parent in real_parents):
                children = sorted(path.iterdir())
                listing.hidden += [child for child in children if child.name.startswith(".")]
                parents = (*real_parents, path.resolve())
                waiting += [
                    (child, parents) for child in reversed(children) if not child.name.startswith(".")
                ]
        except FileNotFoundError:
            listing.unreadable[path] = "it is a broken link"
        except OSError as error:
            listing.unreadable[path] = error.strerror or str(error)
    return listing


def is_paperwork(path: Path) -> bool:
    """Whether it is named like a README, a licence or a list of requirements."""
    return bool(_PAPERWORK.fullmatch(path.name))
