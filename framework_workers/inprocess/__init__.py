"""A worker's job, done inside a test's own process. Each framework's module here has a `Guest`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from framework_workers.backends import Backend
from framework_workers.spec import Device

GUESTS = {
    "torch": "framework_workers.inprocess.torch:TorchGuest",
    "jax": "framework_workers.inprocess.jax:JaxGuest",
    "paddle": "framework_workers.inprocess.paddle:PaddleGuest",
    "numpy": "framework_workers.inprocess.numpy:NumpyGuest",
}


class Opchecked(NamedTuple):
    """What the framework said of the declared ops that a kernel calls. Each text names its op."""

    broken: tuple[str, ...]
    untested: tuple[str, ...]


class Guest(Backend, Protocol):
    """A backend in a process that is not ours, and which it leaves as it found it."""

    has_gradients: bool = True
    exchanges_data: bool = True
    """Whether a tensor's `data` can be set to that of another tensor, of any dtype."""

    @classmethod
    def visiting(cls, device: Device) -> AbstractContextManager[Guest]:
        """The backend. Afterwards the framework's settings and random state are what they were before."""
        ...

    def state_of(self, value: Any) -> dict[str, Any] | None:
        """A module's tensors by their names, or a tensor under the name "". None for anything else.

        It gives only plain tensors. A framework whose tensors never change, and which promotes dtypes, needs none.
        """
        return None

    def is_trainable(self, tensor: Any) -> bool:
        return False

    def laid_out_like(self, original: Any, tensor: Any) -> Any:
        """The tensor's values and dtype, on the device of `original` and with its order of axes in memory."""
        return tensor

    def opcheck(self, run: Callable[[], object]) -> Opchecked | None:
        """Hold each op that `run` calls to its declaration. None where it calls no op that has one."""
        return None


def backend_settings(device: Device) -> dict[str, Any]:
    """A kernel runs as it is written: compiling it or mixing precisions is up to its author."""
    return {"device": device, "mode": "eager", "amp": None, "staged": False, "threads": None}
