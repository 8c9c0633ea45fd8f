"""A call's input tensors: their names and their data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from framework_workers.datagen import generate
from framework_workers.datagen.layouts import as_laid_out
from framework_workers.datagen.sources import LARGEST_SMALL, Source
from framework_workers.datagen.storage import decode, storage_of
from framework_workers.execute.loading import part_of, start_of, whole_of
from framework_workers.spec import DType, TensorSpec
from framework_workers.spec.dtypes import widened
from framework_workers.spec.layout import Layout
from framework_workers.spec.nests import leaves, map_specs, specs_in
from framework_workers.spec.pieces import Part


class Input:
    """One tensor of a call. A probe may change its dtype, data and layout."""

    __slots__ = ("_stored", "catalog_name", "dtype", "layout", "name", "parameter", "source", "spec")

    def __init__(
        self,
        spec: TensorSpec,
        dtype: DType,
        stored: np.ndarray | None,
        layout: Layout | None = None,
        name: str = "",
        parameter: str = "",
        source: Source | None = None,
    ) -> None:
        self.spec, self.dtype, self._stored, self.layout = spec, dtype, stored, layout
        self.name, self.parameter = name, parameter
        self.catalog_name = ""
        """Its name to the catalog's views and traits. Only in a bound call does that differ from `name`."""
        self.source = source
        """Of a large tensor, for as long as no probe has changed its data."""

    @property
    def stored(self) -> np.ndarray:
        if self._stored is None:
            assert self.source is not None
            self._stored = whole_of(self.source, self.dtype, self.spec.shape)
        return self._stored

    @stored.setter
    def stored(self, stored: np.ndarray) -> None:
        if stored is not self._stored:
            self._stored, self.source = stored, None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.spec.shape if self._stored is None else self._stored.shape

    @property
    def values(self) -> np.ndarray:
        """Its values; those of a float or complex tensor in double precision."""
        return decode(self.stored, self.dtype).astype(storage_of(widened(self.dtype)), copy=False)

    @property
    def gradient_name(self) -> str:
        return f"grad.{self.name}"

    def sample(self) -> np.ndarray:
        """What shows whether two workers have the same data: all of it, or the start of a source."""
        return self.stored if self.source is None else start_of(self.source, self.dtype)

    def widen(self, precision: DType) -> None:
        dtype = widened(self.dtype, precision)
        if dtype is not self.dtype:
            self.stored = decode(self.stored, self.dtype).astype(storage_of(dtype), copy=False)
            self.dtype = dtype

    def cut(self, part: Part) -> None:
        """Keep only that part, in row-major order."""
        if self.source is None:
            self.stored = self.stored[part.slices].copy()
        else:
            self.stored = part_of(self.source, self.dtype, part)
        self.spec = replace(TensorSpec.of(self.spec.dtype, part.shape), need_grad=self.spec.need_grad)
        self.layout = None


def is_streamed_input(spec: TensorSpec) -> bool:
    """In a large case. Elements that share a place in memory need the whole tensor to settle their values."""
    return spec.size > LARGEST_SMALL and not (spec.layout and spec.layout.may_overlap)


def keyed_specs(args: Any, kwargs: dict[str, Any], key: str) -> list[tuple[str, TensorSpec]]:
    """Each tensor, with the key that decides its data. The order of keywords does not change that."""
    specs = specs_in((args, [kwargs[keyword] for keyword in sorted(kwargs)]))
    return [(f"{key}/{position}", spec) for position, spec in enumerate(specs)]


def materialise(
    args: Any, kwargs: dict[str, Any], key: str, sources: Callable[[TensorSpec, str], Source] | None = None
) -> tuple[Any, dict[str, Any], list[Input]]:
    """Put an `Input` in the place of each spec, in the order of `keyed_specs`. A large case has `sources`."""
    inputs: list[Input] = []

    def make(spec: TensorSpec) -> Input:
        layout, own_key = spec.layout, f"{key}/{len(inputs)}"
        if sources and is_streamed_input(spec):
            inputs.append(Input(spec, spec.dtype, None, layout, source=sources(spec, own_key)))
        else:
            stored = as_laid_out(generate(spec, own_key), spec.dtype, layout)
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
