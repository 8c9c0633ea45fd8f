"""A case file's header: which frameworks its cases are meant for."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass, replace

from framework_workers.spec.errors import unknown
from pytest_tensorspec.cases.model import CaseFileError

TEXT_VERSION = 1
MAX_TARGETS = 64
_KEYS = ("version", "target", "reference", "arbiter")
_SPEC = re.compile(r"[A-Za-z_][\w-]*(,(device=(cpu|cuda(:\d{1,4})?)|mode=(eager|compiled)))*", re.ASCII)
_AS_ASCII = str.maketrans(
    "\N{FULLWIDTH EXCLAMATION MARK}\N{FULLWIDTH COLON}\N{FULLWIDTH EQUALS SIGN}\N{FULLWIDTH COMMA}",
    "!:=,",
    "\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}",
)
_DIRECTIVE = re.compile(
    r"""\s*+\#(?P<mark>\s*+!++)\s*+
        ["'-]*+(?P<key>[A-Za-z_][A-Za-z_-]*+)["']?\s*+
        (?P<separator>[:=]?)(?P<value>[^\#]*+)(?P<comment>.*)""",
    re.VERBOSE | re.DOTALL,
)


def read_directive(line: str) -> tuple[str, str] | None:
    """The key and the value of a line that is meant as `#! key: value`. None for any other line."""
    match = _DIRECTIVE.fullmatch(line.translate(_AS_ASCII))
    if not match or not _is_meant(match):
        return None
    if (second := _DIRECTIVE.fullmatch(match["comment"])) and _is_meant(second):
        raise CaseFileError("each header key needs a line of its own")
    return match["key"].lower(), match["value"].strip().strip("\"'")


def _is_meant(match: re.Match[str]) -> bool:
    """Tells a header from a comment such as `#! slow cases`. The odder its form, the plainer its key must be."""
    key, has_exact_mark = match["key"].lower(), match["mark"] == "!"
    if has_exact_mark and (match["separator"] or key in _KEYS):
        return True
    is_a_pair = bool(match["separator"]) or len(_closed_up(match["value"]).split()) == 1
    return is_a_pair and bool(difflib.get_close_matches(key[:200], _KEYS, cutoff=0.8))


def _closed_up(value: str) -> str:
    """Without spaces around a SPEC's punctuation."""
    return re.sub(r" ?([,=:]) ?", r"\1", " ".join(value.split()))


@dataclass(frozen=True, slots=True)
class Header:
    targets: tuple[str, ...] = ()
    reference: str | None = None
    arbiter: str | None = None

    def with_directive(self, key: str, value: str) -> Header:
        """The header after the line `#! key: value`. Targets add up, and other keys replace their value."""
        if key not in _KEYS:
            raise CaseFileError(unknown("header key", key, _KEYS))
        if not value:
            raise CaseFileError(f"the header key {key} has no value; write `#! {key}: VALUE`")
        if key == "version":
            if value != str(TEXT_VERSION):
                raise CaseFileError(
                    f"the file is of version {value[:20]!r} and this release reads {TEXT_VERSION}; "
                    "upgrade pytest-tensorspec"
                )
            return self
        value = _closed_up(value)
        if not _SPEC.fullmatch(value):  # Files come from outside, so they choose no interpreter or package.
            raise CaseFileError(
                f"a header may give only a name, device=cpu|cuda and mode=eager|compiled, not {value[:200]!r}"
            )
        if key == "target":
            if value not in self.targets and len(self.targets) == MAX_TARGETS:
                raise CaseFileError(f"a header names at most {MAX_TARGETS} targets")
            return replace(self, targets=tuple(dict.fromkeys((*self.targets, value))))
        return replace(self, **{key: value})

    def directives(self) -> list[tuple[str, str]]:
        pairs = [
            *(("target", each) for each in self.targets),
            ("reference", self.reference),
            ("arbiter", self.arbiter),
        ]
        return [(key, value) for key, value in pairs if value]
