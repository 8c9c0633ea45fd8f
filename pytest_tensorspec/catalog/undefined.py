"""Inputs for which the frameworks promise no result. Exploring keeps away from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from framework_workers.spec import DType, TensorSpec
from framework_workers.spec.errors import unknown
from pytest_tensorspec.config.tables import ConfigError, Types, check_table, strings

OUTSIDE_DOMAIN = "outside its domain"
_Specs = Sequence[TensorSpec]
_SHAPE_TESTS: dict[str, Callable[[_Specs, _Specs], bool]] = {
    "empty": lambda specs, written: not all(each.size for each in specs),
    "not contiguous": lambda specs, written: not all(each.layout is None for each in specs),
    "not square": lambda specs, written: any(len(set(each.shape[-2:])) > 1 for each in specs),
    "unequal shapes": lambda specs, written: len({each.shape for each in specs}) > 1,
    "another rank": lambda specs, written: [each.ndim for each in specs] != [each.ndim for each in written],
    "another shape": lambda specs, written: (
        [each.shape for each in specs] != [each.shape for each in written]
    ),
}
"""Conditions on the tensors of a variant. `written` are those of the case that is explored."""
_ValueTest = Callable[[np.ndarray, DType, np.ndarray], np.ndarray]
_VALUE_TESTS: dict[str, _ValueTest] = {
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
"""Conditions on single elements. `other` has the values of the second operand."""
_KINDS = ("float", "int", "bool", "complex")
_KEYS: dict[str, Types] = {
    **dict.fromkeys(("when", "of", "kind"), (str, list)),
    "other": str,
    "gradient": bool,
    "reason": str,
}


@dataclass(frozen=True, slots=True)
class Undefined:
    """One rule: under any of these conditions, an op has no promised result."""

    when: tuple[str, ...]
    reason: str
    of: tuple[str, ...] = ()
    """The parameters that it is about. Empty for all."""
    kind: tuple[str, ...] = ()
    """The kinds of dtype that it is about. Empty for all."""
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
            for name in filter(_VALUE_TESTS.__contains__, self.when):
                found |= _VALUE_TESTS[name](values, dtype, other)
        return found


def read_undefined(table: Any, where: str) -> Undefined:
    check_table(table, _KEYS, where)
    when, of, kind = (strings(table.get(key, []), f"{where}: {key}") for key in ("when", "of", "kind"))
    if not when or not table.get("reason", "").strip():
        raise ConfigError(f"{where} needs a condition under 'when', and a reason")
    for what, given, names in (
        ("condition", when, [*_VALUE_TESTS, *_SHAPE_TESTS, OUTSIDE_DOMAIN]),
        ("kind", kind, _KINDS),
    ):
        if misspelt := [each for each in given if each not in names]:
            raise ConfigError(f"{where}: {unknown(what, misspelt[0], names)}")
    return Undefined(when, table["reason"], of, kind, table.get("other"), table.get("gradient", False))
