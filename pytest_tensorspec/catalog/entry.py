"""One entry of the catalog."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from framework_workers.spec.nests import leaves
from framework_workers.spec.operation import Mapping, Operation
from framework_workers.spec.signature import Signature
from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.cases.toml_tables import ConfigError, Types, check_table, strings
from pytest_tensorspec.catalog.signatures import parse_parameters
from pytest_tensorspec.catalog.undefined import Undefined, read_undefined

_MAPPING = (str, dict)
_PLAIN = (bool, int, float, str)
ENTRY_KEYS: dict[str, Types] = {
    "like": str,
    "params": str,
    "method": bool,
    "inplace": bool,
    "also": list,
    "mutates": str,
    "gradient": bool,
    "constant_outputs": list,
    "elementwise": bool,
    "cancels": bool,
    "ties": bool,
    "rounds_early": bool,
    "view": _MAPPING,
    "domain": dict,
    "undefined": list,
    "choices": dict,
    "paddle": _MAPPING,
    "torch": _MAPPING,
    "jax": _MAPPING,
    "on": dict,
    "adapter": _MAPPING,
    "formula": _MAPPING,
    "unsupported": str,
}
_KINDS = ("call", "adapter", "formula", "unsupported")
_MAPPING_KEYS: dict[str, Types] = {
    **dict.fromkeys(_KINDS, str),
    **dict.fromkeys(("args", "without", "ignore"), list),
    **dict.fromkeys(("rename", "fixed"), dict),
}


@dataclass(frozen=True, slots=True)
class Op:
    name: str
    signature: Signature | None = None
    """None for a native call that the catalog does not describe."""
    mappings: dict[str, Mapping] = field(default_factory=dict)
    """By the name of a target or a framework. The key `*` is for every other one."""
    mutates: str | None = None
    gradient: bool = True
    constant_outputs: tuple[str, ...] = ()
    elementwise: bool = False
    cancels: bool = False
    ties: bool = False
    rounds_early: bool = False
    view: str | None = None
    view_options: dict[str, Any] = field(default_factory=dict)
    domain: dict[str, dict[str, Any]] = field(default_factory=dict)
    undefined: tuple[Undefined, ...] = ()
    choices: dict[str, list[Any]] = field(default_factory=dict)
    """These two hold the entry's own. `Catalog` adds those that ops share."""

    _operations: dict[tuple[str, str], Operation] = field(default_factory=dict, repr=False, compare=False)

    def mapping(self, target: str, framework: str) -> Mapping:
        for key in (target, framework, "*"):
            if key in self.mappings:
                return self.mappings[key]
        return Mapping("unsupported", f"no mapping of {self.name} to {target}")

    def operation(self, target: str, framework: str) -> Operation:
        if (target, framework) not in self._operations:
            parameters = None if self.signature is None else tuple(self.signature.parameters.values())
            details = parameters, self.mutates, self.view, self.view_options, self.constant_outputs
            self._operations[target, framework] = Operation(
                self.name, self.mapping(target, framework), *details
            )
        return self._operations[target, framework]


def paddle_call(name: str) -> Mapping:
    """Paddle's own function for an op's name."""
    parts = name.split(".")
    if parts[-2:-1] == ["nn"]:
        parts.insert(-1, "functional")
    return Mapping("native", ".".join(["paddle", *parts]))


def build_op(name: str, entry: dict[str, Any], where: str, *, in_paddle: bool, inplace: bool) -> Op:
    if "params" not in entry:
        raise ConfigError(f"{where} needs params")
    try:
        signature = Signature(parse_parameters(entry["params"]))
    except CaseError as error:
        raise ConfigError(f"{where}: params, column {error.column}: {error}") from None
    mappings = _mappings(entry, where)
    if in_paddle:
        mappings.setdefault("paddle", paddle_call(name))
    view = entry.get("view")
    options = {"name": view} if not isinstance(view, dict) else dict(view)
    op = Op(
        name,
        signature,
        mappings,
        mutates=next(iter(signature.parameters)) if inplace else entry.get("mutates"),
        constant_outputs=strings(entry.get("constant_outputs", []), f"{where}: constant_outputs"),
        view=options.pop("name", None),
        view_options=options,
        undefined=tuple(read_undefined(each, f"{where}: undefined") for each in entry.get("undefined", ())),
        choices=_choices(entry.get("choices", {}), where),
        **{
            key: entry[key]
            for key in ("gradient", "elementwise", "cancels", "ties", "rounds_early", "domain")
            if key in entry
        },
    )
    named = [*op.domain, *op.choices, *filter(None, [op.mutates])]
    named += [name for rule in op.undefined for name in (*rule.of, rule.other) if name]
    for mapping in mappings.values():
        named += [*(mapping.args or ()), *mapping.rename, *mapping.without, *mapping.ignore]
    if strangers := [each for each in named if each not in signature.parameters]:
        raise ConfigError(f"{where} names {strangers[0]!r}, which is not among its params")
    return op


def _choices(table: dict[str, Any], where: str) -> dict[str, list[Any]]:
    for name, values in table.items():
        if not isinstance(values, list) or not all(type(each) in _PLAIN for each in leaves(values)):
            raise ConfigError(f"{where}: choices.{name} must be a list of plain values, not {values!r}")
    return table


def _mappings(entry: dict[str, Any], where: str) -> dict[str, Mapping]:
    """The more specific key wins: a name, then `adapter` for torch and JAX, then `formula` or `unsupported`."""
    mappings = {}
    for kind, keys in (("unsupported", ["*"]), ("formula", ["*"]), ("adapter", ["torch", "jax"])):
        if kind in entry:
            table = {"name": entry[kind]} if isinstance(entry[kind], str) else dict(entry[kind])
            table[kind] = table.pop("name", None)
            mappings |= dict.fromkeys(keys, _mapping(table, f"{where}: {kind}"))
    named = {key: entry[key] for key in ("paddle", "torch", "jax") if key in entry} | entry.get("on", {})
    for key, value in named.items():
        mappings[key] = _mapping({"call": value} if isinstance(value, str) else value, f"{where}: {key}")
    return mappings


def _mapping(table: Any, where: str) -> Mapping:
    check_table(table, _MAPPING_KEYS, where)
    kinds = [kind for kind in _KINDS if kind in table]
    if len(kinds) != 1:
        raise ConfigError(f"{where} needs exactly one of {', '.join(_KINDS)}")
    lists = {
        key: strings(table[key], f"{where}: {key}") for key in ("args", "without", "ignore") if key in table
    }
    return Mapping(
        kinds[0], table[kinds[0]], rename=table.get("rename", {}), fixed=table.get("fixed", {}), **lists
    )
