"""JAX, in a test's own process."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator
from typing import Any

import jax
import jax.experimental
import numpy as np

from framework_workers.backends import Pullback
from framework_workers.backends.jax import JaxBackend
from framework_workers.inprocess import Guest, backend_settings
from framework_workers.spec import Device, DType

_WIDE = frozenset({"float64", "complex128", "int64", "uint64"})
_enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64


class JaxGuest(JaxBackend, Guest):
    """64-bit types are switched on only for a call that has such a tensor.

    Otherwise a kernel's `jnp.zeros(n)` would be float64 here, and float32 wherever it is really used.
    """

    @classmethod
    @contextlib.contextmanager
    def visiting(cls, device: Device) -> Generator[Guest]:
        guest = cls(backend_settings(device))
        with jax.default_device(guest.device), jax.default_matmul_precision("highest"):
            yield guest

    def _configure(self, name: str, value: Any) -> None:
        """Nothing is set for the whole process."""

    def tensor(
        self, stored: np.ndarray, dtype: DType, *, need_grad: bool = False, contiguous: bool = True
    ) -> Any:
        with _wide_enough([self.dtype(dtype)]):
            return super().tensor(stored, dtype)

    def forward(
        self, function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int]
    ) -> tuple[dict[str, Any], Pullback]:
        outputs, pullback = _for_tensors(super().forward, tensors)(function, tensors, wanted)
        return outputs, _for_tensors(pullback, tensors)

    def repeatable(self, function: Callable[..., dict[str, Any]]) -> Callable[..., Any]:
        run = super().repeatable(function)
        return lambda *tensors: _for_tensors(run, list(tensors))(*tensors)


def _wide_enough(dtypes: list[Any]) -> contextlib.AbstractContextManager[Any]:
    is_wide = any(each.name in _WIDE for each in dtypes)
    return _enable_x64(True) if is_wide else contextlib.nullcontext()


def _for_tensors(function: Callable[..., Any], tensors: list[Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        with _wide_enough([each.dtype for each in tensors]):
            return function(*arguments)

    return call
