"""What an entry says of its results' shapes and dtypes, in the keys `result` and `temporaries`.

A shape is a list of references to arguments, or comes from a `rule`: a function in one of the modules that are named
after a family of ops, or in `common`. A rule takes the call's arguments that it names, with specs for tensors, and
returns a shape, or a list of them for several results. It may raise for an invalid call.

A case may describe tensors of any size, so no rule's time or memory may grow with a tensor's size or with a number
among the arguments.
"""

from __future__ import annotations

import importlib
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from framework_workers.spec.errors import unknown
from pytest_tensorspec.config.tables import ConfigError, Types, check_table, strings

FIRST = "first"
"""Stands for an op's first parameter, so that one template serves ops that name it differently."""
_KEYS: dict[str, Types] = {"shape": (str, list), "rule": str, "dtype": str, "when": (str, list)}
_REFERENCE = re.compile(r"(\w+)(?:\[(?:(-?\d+)|(-?\d+)?:(-?\d+)?)\])?", re.ASCII)


class Lengths(NamedTuple):
    """A part of a tensor's shape, or of the numbers that another argument holds."""

    parameter: str
    part: slice


@dataclass(frozen=True, slots=True)
class Result:
    """One table of `result` or `temporaries`. docs/catalog.md explains the fields, as its keys."""

    shape: tuple[int | Lengths, ...] | None = None
    rule: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    dtype: str | None = None
    when: tuple[str, ...] = ()

    @property
    def whole_argument(self) -> str | None:
        """The parameter whose shape is all of its own."""
        only = self.shape[0] if self.shape and len(self.shape) == 1 else None
        return only.parameter if isinstance(only, Lengths) and only.part == slice(None) else None


def read_results(stated: Any, where: str) -> tuple[Result, ...] | None:
    """From a rule's name, a table, or a list of those."""
    if stated is None:
        return None
    return tuple(_result(each, where) for each in (stated if isinstance(stated, list) else [stated]))


def _result(stated: Any, where: str) -> Result:
    table = {"rule": stated} if isinstance(stated, str) else stated
    options = {}
    if isinstance(table, dict) and isinstance(table.get("rule"), str):
        if "shape" in table:
            raise ConfigError(f"{where} takes either a shape or a rule, not both")
        options = {key: value for key, value in table.items() if key not in _KEYS}
        _check_rule(table["rule"], options, where)
        table = {key: value for key, value in table.items() if key in _KEYS}
    shape = check_table(table, _KEYS, where).get("shape")
    if shape is not None:
        shape = tuple(_lengths(each, where) for each in (shape if isinstance(shape, list) else [shape]))
    when = strings(table.get("when", []), f"{where}: when")
    return Result(shape, table.get("rule"), options, table.get("dtype"), when)


def _lengths(item: Any, where: str) -> int | Lengths:
    if type(item) is int and item >= 0:
        return item
    found = _REFERENCE.fullmatch(item.replace(" ", "")) if isinstance(item, str) else None
    if not found:
        raise ConfigError(
            f'{where}: a shape holds lengths and parameters, as in ["x[:-1]", "n", 2], not {item!r}'
        )
    at, start, stop = (None if each is None else int(each) for each in found.groups()[1:])
    return Lengths(found[1], slice(start, stop) if at is None else slice(at, at + 1 or None))


def _check_rule(name: str, options: dict[str, Any], where: str) -> None:
    try:
        accepted = rule_parameters(name)
    except (ImportError, AttributeError, TypeError, ValueError):
        hint = "" if ":" in name else f'; for the shape of an argument, write {{ shape = "{name}" }}'
        raise ConfigError(f"{where}: there is no rule {name!r}{hint}") from None
    if strangers := sorted(options.keys() - accepted.keys()):
        raise ConfigError(f"{where}: {unknown('key', strangers[0], [*_KEYS, *accepted])}")


def find_rule(name: str) -> Callable[..., Any]:
    family, _, function = name.partition(":")
    return getattr(importlib.import_module(f"{__name__}.{family}"), function)


@cache
def rule_parameters(name: str) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(find_rule(name)).parameters)
