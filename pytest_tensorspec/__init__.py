"""Check deep-learning operators across frameworks. `__all__` and `strategies` are the whole public interface."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from framework_workers.dumping import dump
    from framework_workers.spec import (
        Device,
        DeviceType,
        SpecError,
        Tensor,
        TensorSpec,
        TensorspecError,
        Unsupported,
    )
    from pytest_tensorspec.plugin.fixture import TensorComparator

__all__ = [
    "Device",
    "DeviceType",
    "SpecError",
    "Tensor",
    "TensorComparator",
    "TensorSpec",
    "TensorspecError",
    "Unsupported",
    "dump",
]
_ELSEWHERE = {"TensorComparator": "pytest_tensorspec.plugin.fixture", "dump": "framework_workers.dumping"}


def __getattr__(name: str) -> Any:
    """Import on first use: pytest loads this package on every run, used or not."""
    import importlib

    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = _ELSEWHERE.get(name, "framework_workers.spec")
    return getattr(importlib.import_module(module), name)
