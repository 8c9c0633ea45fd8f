"""A call's input tensors: their names and their data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from framework_workers.datagen import generate
from framework_workers.datagen.layouts import as_laid_out
from framework_workers.datagen.storage import decode, storage_of
from framework_workers.spec import DType, TensorSpec
from framework_workers.spec.dtypes import widened
from framework_workers.spec.layout import Layout
from framework_workers.spec.nests import leaves, map_specs


@dataclass(eq=False, slots=True)
class Input:
    """One tensor of a call. A probe may change its dtype, data and layout."""

    spec: TensorSpec
    dtype: DType
    stored: np.ndarray
    layout: Layout | None = None
    name: str = ""
    parameter: str = ""
    catalog_name: str = ""
    """Its name to the catalog's views and traits. Only in a bound call does that differ from `name`."""

    @property
    def values(self) -> np.ndarray:
        """Its values; those of a float or complex tensor in double precision."""
        return decode(self.stored, self.dtype).astype(storage_of(widened(self.dtype)), copy=False)

    @property
    def gradient_name(self) -> str:
        return f"grad.{self.name}"

    def widen(self, precision: DType) -> None:
        dtype = widened(self.dtype, precision)
        self.stored, self.dtype = decode(self.stored, self.dtype).astype(storage_of(dtype), copy=False), dtype


def materialise(args: Any, kwargs: dict[str, Any], key: str) -> tuple[Any, dict[str, Any], list[Input]]:
    """Put an `Input` in the place of each spec. The order of keywords does not change the data."""
    inputs: list[Input] = []

    def make(spec: TensorSpec) -> Input:
        layout = spec.layout
        stored = as_laid_out(generate(spec, f"{key}/{len(inputs)}"), spec.dtype, layout)
        inputs.append(Input(spec, spec.dtype, stored, layout))
        return inputs[-1]

    args = map_specs(make, args)
    made = {keyword: map_specs(make, kwargs[keyword]) for keyword in sorted(kwargs)}
    return args, {keyword: made[keyword] for keyword in kwargs}, inputs


def name_inputs(parameter: str, value: Any, place: str = "") -> None:
    """Name each input after its parameter: `x`, or `x.0` inside a list."""
    if type(value) is Input:
        value.name = value.catalog_name = parameter + place
        value.parameter = parameter
    elif type(value) in (list, tuple):
        for position, item in enumerate(value):
            name_inputs(parameter, item, f"{place}.{position}")


def name_as_written(args: Any, kwargs: dict[str, Any]) -> None:
    """Rename the inputs of a bound call as those of any native call are named: `arg0`, or by their keyword."""
    for name, value in (*((f"arg{position}", each) for position, each in enumerate(args)), *kwargs.items()):
        kept = [(each, each.parameter, each.catalog_name) for each in leaves(value) if type(each) is Input]
        name_inputs(name, value)
        for each, parameter, catalog_name in kept:
            each.parameter, each.catalog_name = parameter, catalog_name


def renamed_gradient(name: str, names: dict[str, str]) -> str:
    """`grad.x`, or a view's `grad.x.flows`, with the input's name replaced as `names` says."""
    for old, new in names.items():
        if f"{name}.".startswith(f"grad.{old}."):
            return f"grad.{new}{name.removeprefix(f'grad.{old}')}"
    return name
