"""Checks one entry of a catalog file, and builds an `Op` from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from framework_workers.ops import lookup
from framework_workers.spec import DTYPES, DType
from framework_workers.spec.errors import unknown
from framework_workers.spec.nests import leaves
from framework_workers.spec.operation import Cancellation, Mapping, MappingKind, Operation, Traits
from framework_workers.spec.signature import Parameter, Signature
from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.catalog.exact import exact_mapping, keeps_places
from pytest_tensorspec.catalog.results import Result, read_results
from pytest_tensorspec.catalog.signatures import parse_parameters
from pytest_tensorspec.catalog.undefined import Undefined, read_undefined
from pytest_tensorspec.config.tables import ConfigError, Types, check_table, strings
from pytest_tensorspec.config.targets import EXACT

_NAME_OR_TABLE = (str, dict)
_PLAIN_TYPES = (bool, int, float, str)
ENTRY_KEYS: dict[str, Types] = {
    "like": str,
    "params": str,
    "method": bool,
    "inplace": bool,
    "also": list,
    "mutates": (str, list),
    "dtypes": list,
    "gradient": bool,
    "constant_outputs": list,
    "elementwise": bool,
    "cancels": (bool, list),
    "exact": bool,
    "interpolates": bool,
    "ties": bool,
    "rounds_early": bool,
    "view": _NAME_OR_TABLE,
    "result": (str, dict, list),
    "temporaries": (str, dict, list),
    "domain": dict,
    "undefined": list,
    "choices": dict,
    "paddle": _NAME_OR_TABLE,
    "torch": _NAME_OR_TABLE,
    "jax": _NAME_OR_TABLE,
    "on": dict,
    "adapter": _NAME_OR_TABLE,
    "formula": _NAME_OR_TABLE,
    "unsupported": str,
}
_CANCELLATION_KEYS: dict[str, Types] = {
    "tensor": str,
    "above": (int, float),
    "below": (int, float),
    "power": int,
}
_UNMAPPED = Mapping(MappingKind.UNSUPPORTED, "")
_MAPPING_KINDS = ("call", "adapter", "formula", "unsupported")
_MAPPING_KEYS: dict[str, Types] = {
    **dict.fromkeys(_MAPPING_KINDS, str),
    **dict.fromkeys(("args", "without", "ignore"), list),
    **dict.fromkeys(("rename", "fixed"), dict),
}


@dataclass(frozen=True, slots=True)
class Op:
    """One name of an entry. docs/catalog.md explains the fields, as the entry's keys."""

    name: str
    signature: Signature | None = None
    """None for a native call that the catalog does not describe."""
    mappings: dict[str, Mapping] = field(default_factory=dict)
    """By the name of a target or a framework. The key `*` is for every other one."""
    built_in: bool = False
    mutates: tuple[str, ...] = ()
    returns_mutated: bool = False
    dtypes: tuple[DType, ...] = ()
    """Those that its kernels take. Empty where the entry does not say."""
    gradient: bool = True
    constant_outputs: tuple[str, ...] = ()
    traits: Traits = field(default_factory=Traits)
    view: str | None = None
    view_options: dict[str, Any] = field(default_factory=dict)
    domain: dict[str, dict[str, Any]] = field(default_factory=dict)
    undefined: tuple[Undefined, ...] = ()
    choices: dict[str, list[Any]] = field(default_factory=dict)
    """`undefined` and `choices` are the entry's own. `Catalog` adds those of the family and of all ops."""
    results: tuple[Result, ...] | None = None
    temporaries: tuple[Result, ...] | None = None
    """These two are None where the entry does not say."""
    defined_as: str = ""
    """The built-in entry that says what it means, as `family:entry`."""

    _operations: dict[tuple[str, str], Operation] = field(default_factory=dict, repr=False, compare=False)
    derived: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """Where other modules keep what they work out once for an op."""

    @property
    def key(self) -> str:
        """Under which a worker knows it."""
        return self.name

    @property
    def meaning(self) -> str:
        """The name of the entry that describes it."""
        return self.name

    def mapping(self, target: str, framework: str) -> Mapping:
        for key in (target, framework):
            if key in self.mappings:
                return self.mappings[key]
        if framework == EXACT and self.defined_as:
            return exact_mapping(self.defined_as, self.mappings.get("*")) or _UNMAPPED
        return self.mappings.get("*", _UNMAPPED)

    @property
    def has_definition(self) -> bool:
        """Whether the oracle may say who is wrong. A user's `formula` may itself be what is wrong."""
        is_stated = bool(self.defined_as) or EXACT in self.mappings
        return is_stated and self.why_unmapped(EXACT, EXACT) is None

    @property
    def is_pointwise(self) -> bool:
        """Whether it is known that each element of the result depends only on the inputs at the same place."""
        return self.traits.elementwise and not self.view and keeps_places(self.defined_as)

    def is_composed(self, target: str, framework: str) -> bool:
        """Whether an adapter or a formula builds the op from others. Ours for Paddle only pass the call on."""
        by_our_code = self.mapping(target, framework).kind in (MappingKind.ADAPTER, MappingKind.FORMULA)
        return by_our_code and not (framework == "paddle" and self.built_in)

    def runs_users_code(self, target: str, framework: str) -> bool:
        """Whether the mapping is neither a framework's own function nor an adapter or formula of ours."""
        mapping = self.mapping(target, framework)
        if self.built_in or mapping.kind in (
            MappingKind.NATIVE,
            MappingKind.DEFINITION,
            MappingKind.UNSUPPORTED,
        ):
            return False
        if mapping.kind is MappingKind.CALL:
            return mapping.name.partition(".")[0] not in ("paddle", "torch", "jax")
        home = lookup.FORMULAS if mapping.kind is MappingKind.FORMULA else lookup.adapters_of(framework)
        return not lookup.locate(home, mapping.name).module.startswith("framework_workers.")

    def takes(self, dtype: DType) -> bool:
        return not self.dtypes or dtype in self.dtypes

    def why_unmapped(self, target: str, framework: str) -> str | None:
        mapping = self.mapping(target, framework)
        if mapping is _UNMAPPED:
            return f"no mapping of {self.name} to {target}"
        return f"no mapping to {target}: {mapping.name}" if mapping.kind is MappingKind.UNSUPPORTED else None

    def operation(self, target: str, framework: str) -> Operation:
        """What the worker of a target is told about this op."""
        if (target, framework) not in self._operations:
            parameters = None if self.signature is None else tuple(self.signature.parameters.values())
            self._operations[target, framework] = Operation(
                self.name,
                self.mapping(target, framework),
                parameters,
                self.mutates,
                self.returns_mutated,
                self.view,
                self.view_options,
                self.constant_outputs,
                self.traits,
            )
        return self._operations[target, framework]


def paddle_call(name: str) -> Mapping:
    """Paddle's own function for an op's name."""
    parts = name.split(".")
    if parts[-2:-1] == ["nn"]:
        parts.insert(-1, "functional")
    return Mapping(MappingKind.NATIVE, ".".join(["paddle", *parts]))


def read_parameters(entry: dict[str, Any], where: str) -> tuple[Parameter, ...]:
    if "params" not in entry:
        raise ConfigError(f"{where} needs params")
    try:
        return parse_parameters(entry["params"])
    except CaseError as error:
        raise ConfigError(f"{where}: params, column {error.column}: {error}") from None


def build_op(
    name: str,
    entry: dict[str, Any],
    where: str,
    *,
    built_in: bool,
    in_paddle: bool,
    inplace: bool,
    signature: Signature | None = None,
) -> Op:
    """A `signature` takes the place of the entry's `params`."""
    signature = signature or Signature(read_parameters(entry, where))
    mappings = _mappings(entry, where)
    if in_paddle:
        mappings.setdefault("paddle", paddle_call(name))
    view = entry.get("view")
    options = {"name": view} if not isinstance(view, dict) else dict(view)
    mutates = next(iter(signature.parameters)) if inplace else entry.get("mutates", [])
    op = Op(
        name,
        signature,
        mappings,
        built_in=built_in,
        mutates=strings(mutates, f"{where}: mutates"),
        returns_mutated=isinstance(mutates, str),
        dtypes=_dtypes(entry, where),
        constant_outputs=strings(entry.get("constant_outputs", []), f"{where}: constant_outputs"),
        view=options.pop("name", None),
        view_options=options,
        undefined=tuple(read_undefined(each, f"{where}: undefined") for each in entry.get("undefined", ())),
        choices=_choices(entry.get("choices", {}), where),
        gradient=entry.get("gradient", True),
        traits=Traits(
            elementwise=entry.get("elementwise", False),
            cancels=_cancellations(entry.get("cancels", False), f"{where}: cancels"),
            exact=entry.get("exact", False if built_in else None),
            ties=entry.get("ties", False),
            interpolates=entry.get("interpolates", False),
            rounds_early=entry.get("rounds_early", False),
        ),
        domain=entry.get("domain", {}),
        results=read_results(entry.get("result"), f"{where}: result"),
        temporaries=read_results(entry.get("temporaries"), f"{where}: temporaries"),
    )
    _check_parameter_names(op, signature, where)
    return op


def _check_parameter_names(op: Op, signature: Signature, where: str) -> None:
    """Every parameter that the entry's other keys name must be in its signature."""
    named = [*op.domain, *op.choices, *op.mutates]
    named += [name for rule in op.undefined for name in (*rule.of, rule.other) if name]
    for mapping in op.mappings.values():
        named += [*(mapping.args or ()), *mapping.rename, *mapping.without, *mapping.ignore]
    if missing := [each for each in named if each not in signature.parameters]:
        raise ConfigError(f"{where} names {missing[0]!r}, which is not among its params")


def _dtypes(entry: dict[str, Any], where: str) -> tuple[DType, ...]:
    names = strings(entry.get("dtypes", []), f"{where}: dtypes")
    if "dtypes" in entry and not names:
        raise ConfigError(f"{where}: dtypes is an empty list; leave it out to allow every dtype")
    if strangers := [name for name in names if name not in DTYPES]:
        raise ConfigError(f"{where}: dtypes: {unknown('dtype', strangers[0], DTYPES)}")
    return tuple(DTYPES[name] for name in names)


def _cancellations(stated: bool | list[Any], where: str) -> tuple[Cancellation, ...]:
    if isinstance(stated, bool):
        return (Cancellation(),) if stated else ()
    for table in stated:
        if "tensor" not in check_table(table, _CANCELLATION_KEYS, where):
            raise ConfigError(f'{where}: each table needs a tensor, as in {{ tensor = "grad.x", above = 0 }}')
    return tuple(Cancellation(**table) for table in stated)


def _choices(table: dict[str, Any], where: str) -> dict[str, list[Any]]:
    for name, values in table.items():
        if not isinstance(values, list) or not all(type(each) in _PLAIN_TYPES for each in leaves(values)):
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
    kinds = [kind for kind in _MAPPING_KINDS if kind in table]
    if len(kinds) != 1:
        raise ConfigError(f"{where} needs exactly one of {', '.join(_MAPPING_KINDS)}")
    lists = {
        key: strings(table[key], f"{where}: {key}") for key in ("args", "without", "ignore") if key in table
    }
    return Mapping(
        MappingKind(kinds[0]),
        table[kinds[0]],
        rename=table.get("rename", {}),
        fixed=table.get("fixed", {}),
        **lists,
    )
