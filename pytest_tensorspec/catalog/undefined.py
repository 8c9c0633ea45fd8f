"""Inputs for which the frameworks promise no result. Exploring keeps away from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from framework_workers.spec import DType, TensorSpec
from framework_workers.spec.errors import unknown
from pytest_tensorspec.cases.toml_tables import ConfigError, Types, check_table, load_toml, strings

OUTSIDE_DOMAIN = "outside its domain"
_Specs = Sequence[TensorSpec]
_SHAPE_TESTS: dict[str, Callable[[_Specs, _Specs], bool]] = {
    "empty": lambda specs, written: not all(each.size for each in specs),
    "not contiguous": lambda specs, written: not all(each.is_contiguous for each in specs),
    "not square": lambda specs, written: any(len(set(each.shape[-2:])) > 1 for each in specs),
    "unequal shapes": lambda specs, written: len({each.shape for each in specs}) > 1,
    "another rank": lambda specs, written: [each.ndim for each in specs] != [each.ndim for each in written],
    "another shape": lambda specs, written: (
        [each.shape for each in specs] != [each.shape for each in written]
    ),
}
_Test = Callable[[np.ndarray, DType, np.ndarray], np.ndarray]
_TESTS: dict[str, _Test] = {
    "any": lambda x, dtype, other: np.ones(x.shape, bool),
    "zero": lambda x, dtype, other: x == 0,
    "negative": lambda x, dtype, other: x.real < 0,
    "nan": lambda x, dtype, other: np.isnan(x),
    "infinite": lambda x, dtype, other: np.isinf(x),
    "lowest": lambda x, dtype, other: (x == dtype.lowest) & (x != 0),
    "large": lambda x, dtype, other: np.isfinite(x) & (abs(x) > 128),
    "huge": lambda x, dtype, other: np.isfinite(x) & (abs(x) > max(dtype.highest**0.25, 16)),
    "tiny": lambda x, dtype, other: (x != 0) & (abs(x) < dtype.smallest_normal**0.25) & dtype.inexact,
    "past the width": lambda x, dtype, other: x.real >= 8 * dtype.itemsize,
    "power overflows": lambda x, dtype, other: abs(other) ** x.real >= dtype.highest,
    "product overflows": lambda x, dtype, other: abs(other * x) >= dtype.highest,
}
_KINDS = ("float", "int", "bool", "complex")
_KEYS: dict[str, Types] = {
    **dict.fromkeys(("when", "of", "kind"), (str, list)),
    "other": str,
    "gradient": bool,
    "reason": str,
}
_SCOPE: dict[str, Types] = {"ops": list, "families": list, "but": list, "elementwise": bool}


@dataclass(frozen=True, slots=True)
class Undefined:
    when: tuple[str, ...]
    reason: str
    of: tuple[str, ...] = ()
    """The parameters that it is about. Empty for all."""
    kind: tuple[str, ...] = ()
    other: str | None = None
    """The second operand of a condition that has two."""
    gradient: bool = False
    """Only the gradient is undefined there."""

    def covers(self, parameter: str, dtype: DType) -> bool:
        return parameter in (self.of or (parameter,)) and dtype.kind in (self.kind or _KINDS)

    def excludes(self, specs: _Specs, written: _Specs) -> bool:
        """Whether the shapes meet a condition. `written` are those of the case that is explored."""
        return any(_SHAPE_TESTS[name](specs, written) for name in self.when if name in _SHAPE_TESTS)

    def where(self, values: np.ndarray, dtype: DType, other: np.ndarray) -> np.ndarray:
        """Which of the values meet a condition."""
        found = np.zeros(values.shape, bool)
        with np.errstate(all="ignore"):
            for name in filter(_TESTS.__contains__, self.when):
                found |= _TESTS[name](values, dtype, other)
        return found


def read_undefined(table: Any, where: str) -> Undefined:
    check_table(table, _KEYS, where)
    when, of, kind = (strings(table.get(key, []), f"{where}: {key}") for key in ("when", "of", "kind"))
    if not when or not table.get("reason", "").strip():
        raise ConfigError(f"{where} needs a condition under 'when', and a reason")
    for what, given, names in (
        ("condition", when, [*_TESTS, *_SHAPE_TESTS, OUTSIDE_DOMAIN]),
        ("kind", kind, _KINDS),
    ):
        if strangers := [each for each in given if each not in names]:
            raise ConfigError(f"{where}: {unknown(what, strangers[0], names)}")
    return Undefined(when, table["reason"], of, kind, table.get("other"), table.get("gradient", False))


@cache
def shared_rules() -> list[tuple[dict[str, Any], Undefined]]:
    """The rules that several ops share, each with the keys that say which."""
    rules = []
    for number, table in enumerate(load_toml(Path(__file__).with_name("undefined.toml"))["undefined"], 1):
        where = f"undefined.toml, rule {number}"
        scope = {key: table.pop(key) for key in _SCOPE if key in check_table(table, _KEYS | _SCOPE, where)}
        rules.append((scope, read_undefined(table, where)))
    return rules


def rules_for(family: str, entry: str, *, elementwise: bool) -> list[Undefined]:
    def applies(scope: dict[str, Any]) -> bool:
        named = [*scope.get("ops", ()), *scope.get("families", ())]
        chosen = not named or entry in scope.get("ops", ()) or family in scope.get("families", ())
        exempt = not {entry, family}.isdisjoint(scope.get("but", ()))
        return chosen and not exempt and scope.get("elementwise", elementwise) == elementwise

    return [rule for scope, rule in shared_rules() if applies(scope)]
