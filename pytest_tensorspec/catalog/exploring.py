"""Reads a family's `exploring.toml`: which of its ops have undefined inputs, and which option values to try."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from framework_workers.spec.errors import unknown
from pytest_tensorspec.catalog.families import FAMILIES_FOLDER
from pytest_tensorspec.catalog.undefined import Undefined, read_undefined
from pytest_tensorspec.config.tables import ConfigError, Types, check_table, load_toml

_HERE = Path(__file__).parent
_FILE_KEYS: dict[str, Types] = {
    **dict.fromkeys(("groups", "subject_to", "exempt_from", "choices"), dict),
    "undefined": list,
}
_SCOPE_KEYS: dict[str, Types] = {"all": bool, "groups": list, "ops": list, "but": list}


class SharedRule(NamedTuple):
    """A rule of `undefined.toml`."""

    rule: Undefined
    opt_in: bool
    """It holds only for the ops that a family makes `subject_to` it."""
    elementwise: bool | None
    """It holds only for elementwise ops, or only for the others. None for both."""


class Scope(NamedTuple):
    """Some of a family's entries. An entry stands for its aliases, methods and in-place forms too."""

    everything: bool = False
    in_groups: frozenset[str] = frozenset()
    named: frozenset[str] = frozenset()
    excepted: frozenset[str] = frozenset()

    def covers(self, entry: str, *, built_in: bool) -> bool:
        """A user's entry that replaces one of ours is in no family or group, so only its name can select it."""
        as_member = built_in and (self.everything or entry in self.in_groups)
        return (as_member or entry in self.named) and entry not in self.excepted


class Exploring(NamedTuple):
    """What one family adds to the rules and the choices that all ops share."""

    groups: dict[str, list[str]]
    subject_to: dict[str, Scope]
    exempt_from: dict[str, Scope]
    own_rules: list[tuple[Scope, Undefined]]
    own_choices: dict[str, dict[str, list[Any]]]
    """By the name of a group or an entry, and then by parameter."""

    def undefined(self, entry: str, *, built_in: bool, elementwise: bool) -> list[Undefined]:
        """The shared rules that hold for an entry, and then the family's own."""
        rules = []
        for name, shared in shared_rules().items():
            opted_in = self.subject_to.get(name, Scope()).covers(entry, built_in=built_in)
            exempt = self.exempt_from.get(name, Scope()).covers(entry, built_in=built_in)
            if (opted_in or not shared.opt_in) and not exempt and shared.elementwise in (None, elementwise):
                rules.append(shared.rule)
        return rules + [rule for scope, rule in self.own_rules if scope.covers(entry, built_in=built_in)]

    def choices(self, entry: str, *, built_in: bool) -> dict[str, list[Any]]:
        """The values to try, by parameter. An empty list is for an option that must stay as the case has it."""
        choices = dict(shared_choices())
        groups = [name for name, members in self.groups.items() if built_in and entry in members]
        for name in (*groups, entry):
            choices |= self.own_choices.get(name, {})
        return choices


@cache
def shared_rules() -> dict[str, SharedRule]:
    rules = {}
    for name, table in load_toml(_HERE / "undefined.toml").items():
        opt_in, elementwise = table.pop("opt_in", False), table.pop("elementwise", None)
        rules[name] = SharedRule(read_undefined(table, f"undefined.toml, [{name}]"), opt_in, elementwise)
    return rules


@cache
def shared_choices() -> dict[str, list[Any]]:
    tables = load_toml(_HERE / "choices.toml")
    return tables["parameters"] | {name: [] for name in tables["fixed"]["parameters"]}


@cache
def exploring_for(family: str | None) -> Exploring:
    """An op of no family, or of one without the file, gets only what all ops share."""
    path = FAMILIES_FOLDER / family / "exploring.toml" if family else None
    where = f"{family}/exploring.toml"
    tables = check_table(load_toml(path) if path and path.exists() else {}, _FILE_KEYS, where)
    groups = tables.get("groups", {})

    def scopes_by_rule(key: str) -> dict[str, Scope]:
        scopes = {}
        for name, table in tables.get(key, {}).items():
            if name not in shared_rules():
                raise ConfigError(f"{where}: {key}: {unknown('shared rule', name, shared_rules())}")
            scopes[name] = _read_scope(table, groups, f"{where}: {key}.{name}")
        return scopes

    own_rules = []
    for number, table in enumerate(tables.get("undefined", ()), 1):
        scope = {key: table.pop(key) for key in _SCOPE_KEYS if key in table}
        place = f"{where}, rule {number}"
        own_rules.append((_read_scope(scope, groups, place), read_undefined(table, place)))
    return Exploring(
        groups,
        scopes_by_rule("subject_to"),
        scopes_by_rule("exempt_from"),
        own_rules,
        tables.get("choices", {}),
    )


def _read_scope(table: Any, groups: dict[str, list[str]], where: str) -> Scope:
    check_table(table, _SCOPE_KEYS, where)
    if not table.keys() & {"all", "groups", "ops"}:
        raise ConfigError(f"{where} needs all, groups or ops")
    if undeclared := [name for name in table.get("groups", ()) if name not in groups]:
        raise ConfigError(f"{where}: {unknown('group', undeclared[0], groups)}")
    return Scope(
        everything=table.get("all", False),
        in_groups=frozenset(entry for name in table.get("groups", ()) for entry in groups[name]),
        named=frozenset(table.get("ops", ())),
        excepted=frozenset(table.get("but", ())),
    )
