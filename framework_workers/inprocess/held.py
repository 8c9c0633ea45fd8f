"""The tensors that a callable brings along: a module's parameters and buffers, and those in closures and objects.

A float64 rerun must widen them with the inputs, or the framework would refuse the mixture. One that both sides
hold is an input in all but its origin: its gradient is compared, and a change to it is seen and undone.
"""

from __future__ import annotations

import contextlib
import dataclasses
import dis
import functools
import inspect
from collections.abc import Collection, Iterable, Iterator
from types import CodeType
from typing import Any

import numpy as np

from framework_workers.execute.metrics import same_bits
from framework_workers.inprocess import Guest
from framework_workers.spec import DType
from framework_workers.spec.dtypes import widened

_DEPTH = 4
"""As from a lambda to a partial, its function, a list that this names, and a module in the list."""


class Held:
    """A tensor that keeps its own values and dtype in every run, as an array of numpy's must."""

    def __init__(self, guest: Guest, tensor: Any, holder: str, path: str) -> None:
        """`holder` is the variable that led to the tensor or its module, and `path` its name within the module."""
        self.guest, self.tensor, self.path = guest, tensor, path or holder
        self.name = ".".join(filter(None, (holder, path))) or "tensor"
        self.dtype, self.is_trainable = guest.dtype_of(tensor), guest.is_trainable(tensor)
        self.stored: np.ndarray | None = None
        """Its first values. Only a tensor that both sides hold has them."""

    def values(self) -> np.ndarray:
        return self.guest.to_host(self.tensor)

    def filled(self, stored: np.ndarray, dtype: DType) -> Any:
        """The tensor that stands for it in a run with those values."""
        self.restore()
        return self.tensor if stored is self.stored else self.guest.tensor(stored, dtype)

    def widen(self, precision: DType | None) -> None:
        """The framework promotes it by itself."""

    def restore(self) -> None:
        if self.stored is not None and not same_bits(self.values(), self.stored):
            self.tensor[...] = self.stored


class _Exchanged(Held):
    """The callable keeps the tensor itself, so a run changes the tensor's `data`, and `restore` puts that back."""

    def __init__(self, guest: Guest, tensor: Any, holder: str, path: str) -> None:
        super().__init__(guest, tensor, holder, path)
        self._data, self._is_exchanged = tensor.data, False
        # The graph that made a tensor fixes the dtype of its gradient, so a float64 rerun could not widen that.
        self.is_trainable = self.is_trainable and tensor.is_leaf

    def values(self) -> np.ndarray:
        return self.guest.to_host(self._data)

    def filled(self, stored: np.ndarray, dtype: DType) -> Any:
        """With its first values it lies in its own memory, whose address a kernel may have kept."""
        if stored is self.stored:
            self.restore()
        else:
            self._exchange(self.guest.laid_out_like(self._data, self.guest.tensor(stored, dtype)))
        return self.tensor

    def widen(self, precision: DType | None) -> None:
        if precision and (dtype := widened(self.dtype, precision)) is not self.dtype:
            self._exchange(self.guest.cast(self._data, dtype))
        else:
            self.restore()

    def _exchange(self, data: Any) -> None:
        if not self._is_exchanged:
            # The callable may itself have replaced it, as a cache that grows does.
            self._data = self.tensor.data
        self.tensor.data, self._is_exchanged = data, True

    def restore(self) -> None:
        if self._is_exchanged:
            self.tensor.data, self._is_exchanged = self._data, False
        if self.stored is not None and not same_bits(self.values(), self.stored):
            self._data.copy_(self.guest.tensor(self.stored, self.dtype))


def held_by(guest: Guest, roots: dict[str, Any]) -> list[Held]:
    """`roots` are the callable, under the name "", and the arguments that are passed as they are."""
    found: dict[int, Held] = {}
    seen: set[int] = set()
    kind = _Exchanged if guest.exchanges_data else Held
    level = list(roots.items())
    for _ in range(_DEPTH + 1):
        further = []
        for name, value in level:
            if id(value) in seen:
                continue
            seen.add(id(value))
            if (state := guest.state_of(value)) is None:
                further += _parts(name, value)
            for path, tensor in (state or {}).items():
                found.setdefault(id(tensor), kind(guest, tensor, name, path))
        level = further
    return list(found.values())


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, functools.partial):
        yield name, value.func
        yield from ((f"bound{position}", each) for position, each in enumerate(value.args))
        yield from value.keywords.items()
    elif inspect.ismethod(value):
        yield name, value.__self__
        yield name, value.__func__
    elif inspect.isfunction(value):
        yield from ((each, value.__globals__.get(each)) for each in _globals_read_by(value.__code__))
        for variable, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It has no value yet.
                yield variable, cell.cell_contents
        yield from ((each.name, each.default) for each in inspect.signature(value).parameters.values())
    elif not (inspect.isclass(value) or inspect.ismodule(value)):
        yield from ((f"{name}.{key}".removeprefix("."), each) for key, each in _members(value))


def _members(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, (list, tuple)):
        return enumerate(value)
    if dataclasses.is_dataclass(value):  # It may have slots.
        return [(each.name, getattr(value, each.name, None)) for each in dataclasses.fields(value)]
    return getattr(value, "__dict__", {}).items()


def _globals_read_by(code: CodeType) -> Iterator[str]:
    """`inspect.getclosurevars` takes the `norm` of `torch.norm` for a global too, and misses comprehensions."""
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _globals_read_by(inner)


def pair_up(ours: list[Held], theirs: list[Held], taken: Collection[str]) -> None:
    """Give the tensors that both sides hold their `stored`, and one name, which is none of `taken`.

    They are one tensor, or else the only ones with that name in their module and those values.
    """
    names = set(taken)
    by_identity = {id(each.tensor): each for each in ours}
    of_both = by_identity.keys() & {id(each.tensor) for each in theirs}
    only_ours, only_theirs = (
        [each for each in side if id(each.tensor) not in of_both] for side in (ours, theirs)
    )
    for held in theirs:
        if id(held.tensor) in of_both:
            twin = by_identity[id(held.tensor)]
        elif len(twins := _alike(held, only_ours)) == 1 and len(_alike(held, only_theirs)) == 1:
            twin = twins[0]
        else:
            continue
        while held.name in names:
            held.name = f"held.{held.name}"
        names.add(held.name)
        twin.name = held.name
        twin.stored = held.stored = held.values().copy()
        twin.is_trainable = held.is_trainable = twin.is_trainable and held.is_trainable


def _alike(held: Held, others: list[Held]) -> list[Held]:
    return [
        each
        for each in others
        if (each.path, each.dtype, each.tensor.shape) == (held.path, held.dtype, held.tensor.shape)
        and same_bits(each.values(), held.values())
    ]
