"""Known differences: failures whose cause has been established, each with its reason."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion

from framework_workers.spec import DTYPES
from framework_workers.spec.errors import unknown
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.cases.parser import op_name
from pytest_tensorspec.cases.toml_tables import ConfigError, Types, check_table, load_toml, strings
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.judge.verdicts import Outcome, Verdict

VERSION = 1
BESIDE_CASES = "known_differences.toml"
_KEYS: dict[str, Types] = {
    **dict.fromkeys(("op", "dtype", "device", "tensor", "case", "outcome"), (str, list)),
    "versions": dict,
    "reason": str,
}
_CHOICES = {
    "dtype": list(DTYPES),
    "device": ["cpu", "cuda"],
    "outcome": [o.value for o in Outcome if o.fails],
}


@dataclass(frozen=True, slots=True)
class Circumstances:
    """What an entry's conditions are held against."""

    op: str
    case_id: str
    dtypes: frozenset[str]
    device: str
    versions: Sequence[tuple[str, str]]
    """Each side's version, under its NAME and under its framework's."""


@dataclass(frozen=True, slots=True)
class Difference:
    where: str
    ops: tuple[str, ...]
    reason: str
    dtypes: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    tensors: tuple[re.Pattern[str], ...] = ()
    versions: tuple[tuple[str, SpecifierSet], ...] = ()

    def applies(self, to: Circumstances) -> bool:
        return (
            to.op in self.ops
            and (not self.cases or to.case_id in self.cases)
            and (not self.dtypes or not to.dtypes.isdisjoint(self.dtypes))
            and (not self.devices or to.device in self.devices)
            and all(
                any(side == name and _within(version, wanted) for side, version in to.versions)
                for name, wanted in self.versions
            )
        )

    def covers(self, outcome: Outcome, tensor: str | None) -> bool:
        if self.outcomes and outcome not in self.outcomes:
            return False
        return not self.tensors or (
            tensor is not None and any(each.fullmatch(tensor) for each in self.tensors)
        )


def _within(version: str, wanted: SpecifierSet) -> bool:
    try:
        return not wanted or wanted.contains(version, prereleases=True)
    except InvalidVersion:
        return False


def explain(verdict: Verdict, applying: Sequence[Difference]) -> tuple[Verdict, list[Difference]]:
    """Turn a failure into `known` if the entries cover all of it, and say which entries covered a part."""
    if not verdict.outcome.fails:
        return verdict, []
    parts = [tensor.name for tensor in verdict.tensors if not tensor.passed] or [None]
    covering = [[entry for entry in applying if entry.covers(verdict.outcome, part)] for part in parts]
    used = list(dict.fromkeys(entry for entries in covering for entry in entries))
    if not all(covering):
        return verdict, used
    reason = f"{used[0].reason} ({verdict.outcome}: {verdict.reason})"
    return replace(verdict, outcome=Outcome.KNOWN, reason=reason), used


def load_differences(path: Path, catalog: Catalog) -> list[Difference]:
    document = check_table(load_toml(path), {"version": int, "difference": list}, str(path))
    if (version := document.get("version", VERSION)) != VERSION:
        raise ConfigError(
            f"{path} is of version {version}, and this release reads {VERSION}; upgrade pytest-tensorspec"
        )
    tables = enumerate(document.get("difference", []), 1)
    return [_difference(table, f"{path}, difference {number}", catalog) for number, table in tables]


def _difference(table: Any, where: str, catalog: Catalog) -> Difference:
    check_table(table, _KEYS, where)
    lists = {
        key: strings(table.get(key, []), f"{where}: {key}")
        for key in _KEYS
        if key not in ("versions", "reason")
    }
    if not table.get("reason", "").strip():
        raise ConfigError(f"{where} needs a reason")
    if empty := [key for key in lists if key in table and not lists[key]]:
        raise ConfigError(f"{where}: {empty[0]} is an empty list; leave it out to match everything")
    for key, choices in _CHOICES.items():
        if strangers := [value for value in lists[key] if value not in choices]:
            raise ConfigError(f"{where}: {unknown(key, strangers[0], choices)}")
    cases = tuple(_case_id(text, where) for text in lists["case"])
    ops = tuple(map(op_name, lists["op"])) or tuple(dict.fromkeys(each.partition("-")[0] for each in cases))
    if not ops:
        raise ConfigError(f"{where} needs an op or a case")
    if strays := [each for each in cases if each.partition("-")[0] not in ops]:
        raise ConfigError(f"{where}: the case {strays[0]} is not one of its op")
    try:
        for op in ops:
            catalog.op(op)
        tensors = tuple(map(re.compile, lists["tensor"]))
        versions = tuple((name, _specifier(wanted)) for name, wanted in table.get("versions", {}).items())
    except (CaseError, re.error, InvalidSpecifier) as error:
        raise ConfigError(f"{where}: {error}") from None
    conditions = lists["dtype"], lists["device"], lists["outcome"], cases, tensors, versions
    return Difference(where, ops, " ".join(table["reason"].split()), *conditions)


def _specifier(wanted: Any) -> SpecifierSet:
    if not isinstance(wanted, str):
        raise InvalidSpecifier(f'a version is a string such as "<=3.3.1", not {wanted!r}')
    return SpecifierSet("" if wanted == "*" else f"=={wanted}" if wanted[:1].isdigit() else wanted)


def _case_id(text: str, where: str) -> str:
    if re.fullmatch(r"[\w.]+-[0-9a-f]{16}", text):
        return text
    entry = read_entry(text)
    if entry.problem:
        raise ConfigError(f"{where}: case is neither an id nor a case's text: {entry.problem[0]}")
    return entry.id
