"""numpy, in a test's own process. It has no gradients, and no worker of its own."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from framework_workers.backends import Pullback
from framework_workers.datagen.storage import is_bits
from framework_workers.inprocess import Guest
from framework_workers.spec import DTYPES, Device, DType, Unsupported
from framework_workers.spec.layout import Layout


class NumpyGuest(Guest):
    has_gradients = exchanges_data = False

    @classmethod
    @contextlib.contextmanager
    def visiting(cls, device: Device) -> Generator[Guest]:
        if device.kind != "cpu":
            raise RuntimeError(f"numpy has no device {device}")
        state = np.random.get_state()
        try:
            yield cls({})
        finally:
            np.random.set_state(state)

    def state_of(self, value: Any) -> dict[str, Any] | None:
        if type(value) is not np.ndarray:
            return None
        with contextlib.suppress(Unsupported):
            self.dtype_of(value)
            return {"": value}
        return {}

    def describe(self) -> dict[str, Any]:
        return {"version": np.__version__, "device": "cpu"}

    def tensor(
        self, stored: np.ndarray, dtype: DType, *, need_grad: bool = False, contiguous: bool = True
    ) -> np.ndarray:
        return stored.astype(self.dtype(dtype))

    def strided(self, memory: np.ndarray, margin: int, layout: Layout, *, need_grad: bool) -> np.ndarray:
        strides = [each * memory.itemsize for each in layout.strides]
        return np.ndarray(
            layout.shape, memory.dtype, memory, (margin + layout.offset) * memory.itemsize, strides
        )

    def to_host(self, tensor: np.ndarray) -> np.ndarray:
        return tensor

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, np.ndarray)

    def dtype_of(self, tensor: np.ndarray) -> DType:
        dtype = DTYPES.get(tensor.dtype.name)
        if dtype is None or is_bits(dtype) or not tensor.dtype.isnative:
            raise Unsupported(f"results of dtype {tensor.dtype} cannot be compared")
        return dtype

    def dtype(self, dtype: DType) -> np.dtype:
        if is_bits(dtype):
            raise Unsupported(f"numpy has no {dtype.name}")
        return np.dtype(dtype.name)

    def cast(self, tensor: np.ndarray, dtype: DType) -> np.ndarray:
        return tensor.astype(self.dtype(dtype))

    def seed(self, seed: int) -> None:
        np.random.seed(seed)

    def forward(
        self, function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int]
    ) -> tuple[dict[str, Any], Pullback]:
        return function(*tensors), lambda cotangents: [None] * len(wanted)
