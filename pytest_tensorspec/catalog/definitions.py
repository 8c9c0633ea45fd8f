"""Reads a catalog file into its entries, each with what it inherits and the names that it defines."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from framework_workers.spec.errors import unknown
from pytest_tensorspec.catalog.entry import ENTRY_KEYS
from pytest_tensorspec.config.tables import ConfigError, check_table, load_toml, strings

CATALOG_VERSION = 1
NOT_INHERITED = ("also", "like")
_MEANING = frozenset({"params", "formula", "adapter", "unsupported", "paddle", "torch", "jax", "view"})


@cache
def paddle_operations() -> frozenset[str]:
    """The names that a case may call on Paddle, whether or not the catalog describes them."""
    lines = Path(__file__).with_name("paddle_operations.txt").read_text().splitlines()
    return frozenset(name for line in lines if not line.startswith("#") for name in line.split())


@dataclass(frozen=True, eq=False)
class Definition:
    """One entry of a file."""

    name: str
    family: str
    """Empty for a user's entry."""
    where: str
    """The file and the entry, for messages."""
    written: dict[str, Any]
    base: Definition | None
    """The entry that `like` names."""
    table: dict[str, Any]
    """What is written, on top of what is inherited."""

    @property
    def is_template(self) -> bool:
        return self.name.startswith("_")

    @property
    def defined_as(self) -> str:
        """The built-in entry that it means the same as. A user's entry may add mappings to one, and change none."""
        if self.family:
            return f"{self.family}:{self.name}"
        return self.base.defined_as if self.base and _MEANING.isdisjoint(self.written) else ""

    def author_of(self, key: str) -> Definition:
        """The entry in which one of the table's keys is written."""
        author = self
        while key not in author.written and author.base:
            author = author.base
        return author

    @cached_property
    def stated_names(self) -> list[str]:
        return [self.name, *strings(self.table.get("also", []), f"{self.where}: also")]

    @cached_property
    def method_names(self) -> list[str]:
        """What `method` implies, whether or not Paddle has it."""
        names = self.stated_names if self.table.get("method") else []
        return [f"Tensor.{each.rpartition('.')[2]}" for each in names]

    @cached_property
    def inplace_names(self) -> list[str]:
        """What `inplace` implies, whether or not Paddle has it."""
        names = (*self.stated_names, *self.method_names) if self.table.get("inplace") else ()
        return [f"{each}_" for each in names]

    @property
    def names(self) -> list[str]:
        """Those that `method` and `inplace` imply count only where Paddle has them."""
        implied = [each for each in (*self.method_names, *self.inplace_names) if each in paddle_operations()]
        return [] if self.is_template else list(dict.fromkeys([*self.stated_names, *implied]))


def read_definitions(
    path: Path, family: str, earlier: Mapping[str, Definition]
) -> Iterator[tuple[Definition, list[str]]]:
    """Each entry of a file, with the names that it gets. `like` may name an entry above it, or one of `earlier`."""
    tables = load_toml(path)
    if (version := tables.pop("version", CATALOG_VERSION)) != CATALOG_VERSION:
        raise ConfigError(f"{path} is of version {version!r}, and this release reads {CATALOG_VERSION}")
    bases = dict(earlier)
    for name, written in tables.items():
        where = f"{family}/{path.name}, [{name}]" if family else f"{path}, [{name}]"
        like = check_table(written, ENTRY_KEYS, where).get("like")
        if like is not None and like not in bases:
            raise ConfigError(f"{where}: {unknown('earlier entry', like, bases)}")
        base = None if like is None else bases[like]
        inherited = (
            {key: value for key, value in base.table.items() if key not in NOT_INHERITED} if base else {}
        )
        bases[name] = definition = Definition(name, family, where, written, base, inherited | written)
        # An entry of its own wins over an alias.
        yield definition, [each for each in definition.names if each == name or each not in tables]
