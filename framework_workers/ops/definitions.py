"""What each op means, as the oracle computes it. A family's `exact.py` registers its ops here, by entry."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class Definition(NamedTuple):
    function: Callable[..., Any] | None
    """None where the entry's `formula` is the definition."""
    options: dict[str, Any]
    """The fields of a `Mapping`, such as `rename`."""


_DEFINITIONS: dict[str, Definition] = {}


def defines(*entries: str, **options: Any) -> Callable[[Function], Function]:
    """The function takes the entries' parameters by name. One that it lacks must keep its default in a case."""

    def register(function: Function) -> Function:
        _DEFINITIONS.update(dict.fromkeys(entries, Definition(function, options)))
        return function

    return register


def by_formula(*entries: str) -> None:
    """For entries whose `formula` says what they mean, and leaves nothing to a framework's own conventions."""
    _DEFINITIONS.update(dict.fromkeys(entries, Definition(None, {})))


def definition_of(name: str) -> Definition | None:
    """The name is `family:entry`."""
    family, _, entry = name.partition(":")
    _import(family)
    return _DEFINITIONS.get(entry)


@cache
def _import(family: str) -> None:
    if importlib.util.find_spec(module := f"framework_workers.ops.{family}.exact"):
        importlib.import_module(module)
