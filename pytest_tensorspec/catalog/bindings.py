"""Reads the families' `torch.toml`, `jax.toml` and `paddle.toml`, which bind a framework's functions to our ops."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pytest_tensorspec.cases.names import op_name
from pytest_tensorspec.catalog.entry import ENTRY_KEYS
from pytest_tensorspec.catalog.families import family_files
from pytest_tensorspec.catalog.paddle_names import COMPAT, KERNEL
from pytest_tensorspec.config.tables import Types, check_table, load_toml

VOCABULARIES = ("torch", "jax")
ATEN = "torch.ops.aten."
DESCRIBING_KEYS = (
    *("mutates", "gradient", "constant_outputs", "view", "domain", "choices", "undefined", "dtypes"),
    *("elementwise", "cancels", "exact", "interpolates", "ties", "rounds_early"),
)
"""Those of an entry's keys that a binding takes from its op, unless it has them itself."""
_KEYS: dict[str, Types] = {
    **dict.fromkeys(("names", "op", "params", "via", "unsupported"), str),
    **dict.fromkeys(("alone", "places"), bool),
    **dict.fromkeys(("fixed", "when"), dict),
    "ignore": list,
    **{key: ENTRY_KEYS[key] for key in DESCRIBING_KEYS},
}
_ATEN_OF_A_MODULE = re.compile(r"^(linalg|fft|special)_")


@dataclass(frozen=True, slots=True)
class Binding:
    """One form of one function. docs/catalog.md explains the keys of `table`, under Bindings."""

    name: str
    op: str | None
    """None where it is to be found by the function's name, and empty where the catalog has no such op."""
    family: str
    table: dict[str, Any]
    in_place: bool = False

    @property
    def vocabulary(self) -> str:
        return framework_of(self.name)

    @property
    def where(self) -> str:
        return f"{self.family}/{self.vocabulary}.toml, {self.name}"

    @property
    def namesakes(self) -> list[str]:
        """The names that its op may have: the ends of its own, longest first."""
        name = self.name.replace("torch.nn.functional.", "torch.nn.")
        parts = name.split(".")[1:]
        in_modules = [f"{each}.{parts[0]}" for each in ("nn", "linalg")] if name.startswith(KERNEL) else []
        return [*(".".join(parts[start:]) for start in range(len(parts))), *in_modules]


def framework_of(name: str) -> str:
    """The framework that has a function of this name. A bare name is Paddle's."""
    first, dot, _ = name.partition(".")
    return first if dot and first in VOCABULARIES else "paddle"


@cache
def stated_bindings(vocabulary: str) -> dict[str, list[Binding]]:
    """By the function's full name: its forms, in the order in which they are tried."""
    bindings: dict[str, list[Binding]] = {}
    for family, ops_file in family_files().items():
        path = ops_file.with_name(f"{vocabulary}.toml")
        for table in load_toml(path)["binding"] if path.exists() else ():
            for word in check_table(table, _KEYS, f"{family}/{path.name}")["names"].split():
                short, has_op, op = word.partition("=")
                name = _full_name(short, vocabulary)
                binding = Binding(name, op if has_op else table.get("op"), family, table)
                bindings.setdefault(name, []).append(binding)
    return bindings


def _full_name(short: str, vocabulary: str) -> str:
    if vocabulary == "paddle":
        return f"{KERNEL}{short}"
    if short.startswith(("F.", "jnp.")):
        return op_name(short)
    return f"torch.ops.{short}" if short.startswith("aten.") else f"{vocabulary}.{short}"


def bindings_of(name: str) -> list[Binding]:
    """A name's own forms, or else those of the function whose method, in-place form or ATen operator it is."""
    if name in COMPAT:
        return bindings_of(COMPAT[name])
    if framework_of(name) == "paddle" and not name.startswith(KERNEL):
        return []
    stated = stated_bindings(framework_of(name))
    if name not in stated and name.startswith(KERNEL) and name.endswith("_"):
        return [replace(each, in_place=True) for each in stated.get(name[:-1], ())]
    if name in stated or not name.startswith("torch."):
        return stated.get(name, [])
    if name.startswith(ATEN) and name.count(".") > ATEN.count("."):
        return bindings_of(name.rpartition(".")[0]) if name.count(".") == ATEN.count(".") + 1 else []
    if name.endswith("_") and not name.endswith("__"):
        return [replace(each, in_place=True) for each in bindings_of(name[:-1])]
    if name.startswith("torch.Tensor.__i"):  # As `__iadd__` is to `__add__`.
        return [replace(each, in_place=True) for each in stated.get(name.replace("__i", "__"), ())]
    if name.startswith(ATEN):
        function = "torch." + _ATEN_OF_A_MODULE.sub(r"\1.", name.removeprefix(ATEN))
    else:
        function = name.replace("torch.Tensor.", "torch.")
    return [each for each in stated.get(function, ()) if not each.table.get("alone")]
