"""What each op's parameters are, which inputs are valid for it, and how each framework computes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from framework_workers.spec.errors import unknown
from framework_workers.spec.operation import Mapping, MappingKind
from framework_workers.spec.signature import BindError
from pytest_tensorspec.cases.model import Case, CaseError, UnknownOp
from pytest_tensorspec.catalog.domains import check_domains, with_domains
from pytest_tensorspec.catalog.entry import ENTRY_KEYS, Op, build_op, paddle_call
from pytest_tensorspec.catalog.exploring import exploring_for
from pytest_tensorspec.catalog.families import family_files
from pytest_tensorspec.catalog.undefined import Undefined
from pytest_tensorspec.config.tables import ConfigError, check_table, load_toml, strings

CATALOG_VERSION = 1
_HERE = Path(__file__).parent
_NOT_INHERITED = ("also", "like")


@cache
def paddle_operations() -> frozenset[str]:
    """The names that a case may call on Paddle, whether or not the catalog describes them."""
    lines = (_HERE / "paddle_operations.txt").read_text().splitlines()
    return frozenset(name for line in lines if not line.startswith("#") for name in line.split())


class Origin(NamedTuple):
    """Where an op is defined."""

    family: str
    """Empty for a user's entry."""
    entry: str


class _Entry(NamedTuple):
    """What one of an op's names stands for."""

    table: dict[str, Any]
    where: str
    """The file and the entry, for messages."""
    origin: Origin
    inplace: bool


class Catalog:
    """The built-in families, then the user's files, whose entries add to ours or replace them."""

    def __init__(self, user_files: Sequence[Path] = ()) -> None:
        self._entries: dict[str, _Entry] = {}
        self._ops: dict[str, Op] = {}
        for family, path in family_files().items():
            for name, entry in _read_file(path, family, {}):
                if name in self._entries:
                    raise ConfigError(
                        f"{entry.where} defines {name} again, after {self._entries[name].where}"
                    )
                self._entries[name] = entry
        self._family_of_entry = {each.origin.entry: each.origin.family for each in self._entries.values()}
        """Of the built-in entries, including those that a user's entry replaces."""
        for path in user_files:
            for name, entry in _read_file(path, "", self._entries):
                self._entries[name] = entry
                self._ops.pop(name, None)
                check_domains(self.op(name), entry.where)  # A user's entry is checked before any case runs.

    def names(self) -> list[str]:
        return sorted(self._entries)

    def op(self, name: str) -> Op:
        """Raises CaseError for a name that is no op."""
        if name not in self._ops:
            self._ops[name] = self._build(name)
        return self._ops[name]

    def _build(self, name: str) -> Op:
        in_paddle = name in paddle_operations()
        if name in self._entries:
            entry = self._entries[name]
            built_in = bool(entry.origin.family)
            return build_op(
                name, entry.table, entry.where, built_in=built_in, in_paddle=in_paddle, inplace=entry.inplace
            )
        if in_paddle:
            return Op(name, mappings={"paddle": paddle_call(name)})
        framework, dot, _ = name.partition(".")
        if dot and framework in ("torch", "jax"):  # The worker decides whether it may be called.
            elsewhere = Mapping(
                MappingKind.UNSUPPORTED, f"{name} is a native call, so every side must be {framework}"
            )
            return Op(name, mappings={framework: Mapping(MappingKind.NATIVE, name), "*": elsewhere})
        raise UnknownOp(unknown("op", name, {*self._entries, *paddle_operations()}))

    def origin(self, name: str) -> Origin:
        """The family and the entry that define an op. Both are empty for a native call."""
        return self._entries[name].origin if name in self._entries else Origin("", "")

    def undefined(self, op: Op) -> list[Undefined]:
        """The rules for inputs that exploring avoids: the entry's own, those that ops share, and its family's."""
        family, entry = self.origin(op.name)
        exploring = exploring_for(self._family_of_entry.get(entry))
        shared = exploring.undefined(entry, built_in=bool(family), elementwise=op.traits.elementwise)
        return [*op.undefined, *shared]

    def choices(self, op: Op) -> dict[str, list[Any]]:
        """The values that exploring tries, by parameter. The entry's own win over all others."""
        family, entry = self.origin(op.name)
        return (
            exploring_for(self._family_of_entry.get(entry)).choices(entry, built_in=bool(family)) | op.choices
        )

    def check(self, case: Case) -> Op:
        """The case's op. Raises CaseError where there is none, or the arguments do not bind."""
        op = self.op(case.op)
        if op.signature is not None:
            try:
                op.signature.bind(case.args, dict(case.kwargs))
            except BindError as error:
                raise CaseError(f"{case.op} {error}", len(case.op) + 1) from None
        return op

    def complete(self, case: Case) -> Case:
        """The checked case. A traced one gets its op's input domains, so that its text decides its data."""
        op = self.check(case)
        return with_domains(case, op) if case.traced else case


def _read_file(path: Path, family: str, earlier: dict[str, _Entry]) -> Iterator[tuple[str, _Entry]]:
    """Each name that a file defines, with its entry. `like` may name an entry above it, or one of `earlier`."""
    tables = load_toml(path)
    if (version := tables.pop("version", CATALOG_VERSION)) != CATALOG_VERSION:
        raise ConfigError(f"{path} is of version {version!r}, and this release reads {CATALOG_VERSION}")
    entries = {name: found.table for name, found in earlier.items()}
    for name, table in tables.items():
        where = f"{family}/{path.name}, [{name}]" if family else f"{path}, [{name}]"
        entry = check_table(table, ENTRY_KEYS, where)
        if "like" in entry:
            if entry["like"] not in entries:
                raise ConfigError(f"{where}: {unknown('earlier entry', entry['like'], entries)}")
            entry = {k: v for k, v in entries[entry["like"]].items() if k not in _NOT_INHERITED} | entry
        entries[name] = entry
        if not name.startswith("_"):
            for spelling, inplace in _spellings(name, entry, where).items():
                if spelling == name or spelling not in tables:  # An entry of its own wins over an alias.
                    yield spelling, _Entry(entry, where, Origin(family, name), inplace)


def _spellings(name: str, entry: dict[str, Any], where: str) -> dict[str, bool]:
    """An entry's names, each with whether it is an in-place form.

    Those that `method` and `inplace` imply count only where Paddle has them.
    """
    names = [name, *strings(entry.get("also", []), f"{where}: also")]
    methods = [f"Tensor.{each.rpartition('.')[2]}" for each in names] if entry.get("method") else []
    inplace = [f"{each}_" for each in (*names, *methods)] if entry.get("inplace") else []
    implied = {each: each in inplace for each in (*methods, *inplace) if each in paddle_operations()}
    return dict.fromkeys(names, False) | implied
