"""What a call gave: its outputs and gradients, flattened and named."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from framework_workers.backends import Backend
from framework_workers.datagen.storage import decode, storage_of
from framework_workers.execute.replies import Compare, Failure, Figures, TensorKind
from framework_workers.spec import DTYPES, DType
from framework_workers.spec.dtypes import BOOL, widened


@cache  # numpy takes microseconds to work out a dtype's name.
def _dtype_of(dtype: np.dtype) -> DType:
    return DTYPES[dtype.name]


@dataclass(slots=True)
class Value:
    """A framework's tensor or a stored numpy array; see `replies.Output` for the fields."""

    data: Any
    dtype: DType
    shape: tuple[int, ...]
    stored_as: DType
    compare: Compare = Compare.VALUE
    kind: TensorKind = TensorKind.OUTPUT
    undeclared: bool = False
    aliases: tuple[str, ...] | None = None
    is_misshapen: bool = False

    @classmethod
    def of_tensor(cls, tensor: Any, backend: Backend) -> Value:
        dtype = backend.dtype_of(tensor)
        return cls(tensor, dtype, tuple(tensor.shape), dtype)

    @classmethod
    def of_array(cls, array: Any, dtype: DType | None = None, compare: Compare = Compare.VALUE) -> Value:
        array = np.asarray(array)
        stored_as = _dtype_of(array.dtype)
        return cls(array, dtype or stored_as, array.shape, stored_as, compare)

    @property
    def has_data(self) -> bool:
        return self.compare.has_data

    def stored(self, backend: Backend) -> np.ndarray:
        return self.data if isinstance(self.data, np.ndarray) else backend.to_host(self.data)

    def values(self, backend: Backend) -> np.ndarray:
        """The values on the host; those of a float or complex result in double precision."""
        return decode(self.stored(backend), self.stored_as).astype(storage_of(widened(self.stored_as)))


@dataclass(slots=True)
class Results:
    values: dict[str, Value] = field(default_factory=dict)
    failure: Failure | None = None
    input_digest: int | None = None
    cotangent_digest: int | None = None
    figures: Figures | None = None
    overrun: tuple[str, ...] = ()


def flatten(name: str, result: Any, backend: Backend, into: dict[str, Any]) -> None:
    """Name each tensor in a result. Numbers, and lists that hold only numbers, become arrays."""
    if backend.is_tensor(result):
        result = backend.dense(result)
    if backend.is_tensor(result):
        into[name] = result
    elif result is None:
        into[name] = Value(None, BOOL, (), BOOL, Compare.NONE)
    elif isinstance(result, str):
        into[name] = Value.of_array(np.frombuffer(result.encode(), np.uint8))
    elif isinstance(result, dict):
        for key, item in result.items():
            flatten(f"{name}.{key}", item, backend, into)
    elif _only_numbers(result):
        into[name] = Value.of_array(list(result) if isinstance(result, (list, tuple)) else result)
    elif isinstance(result, (list, tuple)):
        for position, item in enumerate(result):
            flatten(f"{name}.{position}", item, backend, into)
    else:
        raise TypeError(f"the call returned a {type(result).__name__}, which cannot be compared")


def _only_numbers(result: Any) -> bool:
    if isinstance(result, (list, tuple)):
        return all(_only_numbers(item) for item in result)
    return isinstance(result, (int, float, complex, np.generic, np.ndarray))
