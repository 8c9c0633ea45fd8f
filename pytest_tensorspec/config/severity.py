"""How grave a failure is. These are the names that `--tscase-min-severity` takes."""

from __future__ import annotations

from enum import StrEnum, auto

from framework_workers.spec.errors import unknown
from pytest_tensorspec.config.tables import ConfigError


class Severity(StrEnum):
    """From the least to the gravest."""

    TAIL = auto()
    """Only the relative accuracy of a tiny result is lost."""
    PRECISION = auto()
    """The result is right to a narrower dtype's precision only."""
    WRONG = auto()
    CRASH = auto()

    @property
    def rank(self) -> int:
        return list(Severity).index(self)

    @property
    def is_slight(self) -> bool:
        return self in (Severity.TAIL, Severity.PRECISION)


def parse_severity(name: str) -> Severity:
    if name not in (choices := [each.value for each in Severity]):
        raise ConfigError(f"{unknown('severity', name, choices)} (there are {', '.join(choices)})")
    return Severity(name)
