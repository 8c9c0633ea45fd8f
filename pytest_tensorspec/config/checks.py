"""The names that `--tscase-check` takes."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum, auto

from framework_workers.spec.errors import unknown
from pytest_tensorspec.config.tables import ConfigError

_ALL, _NONE = "all", "none"


class Check(StrEnum):
    SLOPE = auto()
    FORWARD = auto()
    SECOND = auto()
    LAYOUT = auto()
    VMAP = auto()


DERIVATIVE_CHECKS = (Check.SLOPE, Check.FORWARD, Check.SECOND)


def parse_checks(lists: Iterable[str]) -> tuple[Check, ...]:
    """Each is `NAME[,NAME]`. The checks come in one order, however they were written."""
    names = [name.strip() for each in lists for name in each.split(",")]
    choices = [*(each.value for each in Check), _ALL, _NONE]
    if strangers := [name for name in names if name not in choices]:
        raise ConfigError(f"{unknown('check', strangers[0], choices)} (there are {', '.join(choices)})")
    return tuple(each for each in Check if each in names or _ALL in names)
