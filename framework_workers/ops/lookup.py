"""Turns the name that a catalog gives to an adapter, formula, view or domain rule into a module and an attribute.

A name has one of three forms:

- `family:function` is ours, in the family's module for that kind of function, such as its `formulas.py`.
- `family.module:function` is ours, in a further module of the family's folder.
- `module.function` is the user's, unless `released_names` has that module for that kind of function.

The kind of function is given as its `home`: one of the patterns below, in which `*` stands for a family, or the
package that a third-party backend names as its `adapters`.
"""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any, NamedTuple

from framework_workers.ops import released_names

_OPS = "framework_workers.ops"


def adapters_of(framework: str) -> str:
    """The home of our adapters for a framework."""
    return f"{_OPS}.*.{framework}"


def translations_from(vocabulary: str) -> str:
    """The home of the translations of a framework's own calls."""
    return f"{_OPS}.*.from_{vocabulary}"


FORMULAS = f"{_OPS}.*.formulas"
VIEWS = f"{_OPS}.*.canonical"
DOMAIN_RULES = "pytest_tensorspec.catalog.domains.*"

_RELEASED = {
    adapters_of("torch"): released_names.TORCH_ADAPTERS,
    adapters_of("jax"): released_names.JAX_ADAPTERS,
    FORMULAS: released_names.FORMULAS,
    VIEWS: released_names.VIEWS,
    DOMAIN_RULES: released_names.DOMAIN_RULES,
}


class Location(NamedTuple):
    module: str
    attribute: str


def locate(home: str, name: str) -> Location:
    """Where a name leads, for one of our own homes. Nothing is imported."""
    if ":" not in name:
        module, _, attribute = name.rpartition(".")
        released = _RELEASED.get(home, {})
        if module not in released:
            # Domain rules run in pytest's process, which never imports a user's adapter modules.
            return Location(home.replace("*", module) if home == DOMAIN_RULES else module, attribute)
        place = released.get(name, released[module])
        name = place if ":" in place else f"{place}:{attribute}"
    place, _, attribute = name.partition(":")
    is_further_module = "." in place and home != DOMAIN_RULES
    return Location(f"{_OPS}.{place}" if is_further_module else home.replace("*", place), attribute)


def load(home: str, name: str) -> Any:
    """Import what a name stands for."""
    module, attribute = locate(home, name) if "*" in home else _locate_for_third_party(home, name)
    return getattr(importlib.import_module(module), attribute)


def _locate_for_third_party(package: str, name: str) -> Location:
    """An adapter of a backend that brings its own: in the backend's package, or else in the user's folders.

    Such a backend may stand in for torch or JAX, and so get the names of the built-in entries. It can provide
    `family:function` in a module named like the family, or like the one that had the function in release 0.1.
    """
    if ":" not in name:
        module, _, attribute = name.rpartition(".")
        return Location(
            f"{package}.{module}" if _import_if_there(f"{package}.{module}") else module, attribute
        )
    family, _, attribute = name.partition(":")
    rows = released_names.TORCH_ADAPTERS | released_names.JAX_ADAPTERS
    released = [row.partition(".")[0] for row, place in rows.items() if place == family]
    for module in (*(f"{package}.{each}" for each in (*released, family)), *released):
        if hasattr(_import_if_there(module), attribute):
            return Location(module, attribute)
    return Location(f"{package}.{family}", attribute)  # Loading it raises an error that says what is missing.


def _import_if_there(module: str) -> ModuleType | None:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if f"{module}.".startswith(f"{error.name}."):
            return None
        raise  # The module is there, but one of its own imports fails.
