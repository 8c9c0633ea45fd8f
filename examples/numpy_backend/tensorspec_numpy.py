"""numpy as a framework: the least that a backend needs. It has no gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from framework_workers.backends import Backend, Pullback
from framework_workers.datagen.storage import is_bits
from framework_workers.spec import DTYPES, DType, Unsupported


class NumpyBackend(Backend):
    def __init__(self, settings: dict[str, Any]) -> None:
        if settings["device"].kind != "cpu" or settings["mode"] != "eager":
            raise RuntimeError("numpy runs only eagerly, on the CPU")

    def describe(self) -> dict[str, Any]:
        return {"version": np.__version__, "device": "cpu"}

    def tensor(
        self, stored: np.ndarray, dtype: DType, *, need_grad: bool = False, contiguous: bool = True
    ) -> np.ndarray:
        return stored.astype(self.dtype(dtype))

    def to_host(self, tensor: np.ndarray) -> np.ndarray:
        return tensor

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, np.ndarray)

    def dtype_of(self, tensor: np.ndarray) -> DType:
        return DTYPES[tensor.dtype.name]

    def dtype(self, dtype: DType) -> np.dtype:
        if is_bits(dtype):
            raise Unsupported(f"numpy has no {dtype.name}")
        return np.dtype(dtype.name)

    def cast(self, tensor: np.ndarray, dtype: DType) -> np.ndarray:
        return tensor.astype(self.dtype(dtype))

    def forward(
        self, function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int]
    ) -> tuple[dict[str, Any], Pullback]:
        def pullback(cotangents: dict[str, Any]) -> list[Any]:
            raise Unsupported("numpy has no gradients")

        return function(*tensors), pullback
