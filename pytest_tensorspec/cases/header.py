"""A case file's header: which frameworks its cases are meant for."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from framework_workers.spec.errors import unknown
from pytest_tensorspec.cases.model import CaseFileError

TEXT_VERSION = 1
DIRECTIVE = re.compile(r"\s*#!\s*([A-Za-z_]+)\s*:\s*([^#]*?)\s*(?:#.*)?", re.DOTALL)
_KEYS = ("version", "target", "reference", "arbiter")
_SPEC = re.compile(r"[A-Za-z_][\w-]*(,(device=(cpu|cuda(:\d{1,4})?)|mode=(eager|compiled)))*", re.ASCII)


@dataclass(frozen=True, slots=True)
class Header:
    targets: tuple[str, ...] = ()
    reference: str | None = None
    arbiter: str | None = None

    def with_directive(self, key: str, value: str) -> Header:
        """The header after the line `#! key: value`. Targets add up, and other keys replace their value."""
        if key not in _KEYS:
            raise CaseFileError(unknown("header key", key, _KEYS))
        if key == "version":
            if value != str(TEXT_VERSION):
                raise CaseFileError(
                    f"the file is of version {value[:20]!r} and this release reads {TEXT_VERSION}; "
                    "upgrade pytest-tensorspec"
                )
            return self
        value = "".join(value.split())
        if not _SPEC.fullmatch(value):  # Files come from outside, so they choose no interpreter or package.
            raise CaseFileError(
                f"a header may give only a name, device=cpu|cuda and mode=eager|compiled, not {value[:200]!r}"
            )
        if key == "target":
            return replace(self, targets=tuple(dict.fromkeys((*self.targets, value))))
        return replace(self, **{key: value})

    def directives(self) -> list[tuple[str, str]]:
        pairs = [
            *(("target", each) for each in self.targets),
            ("reference", self.reference),
            ("arbiter", self.arbiter),
        ]
        return [(key, value) for key, value in pairs if value]
