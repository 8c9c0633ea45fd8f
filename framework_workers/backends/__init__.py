"""What a worker needs of a framework. Each folder here is one framework behind the `Backend` Protocol."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from framework_workers.datagen.storage import encode
from framework_workers.spec import Device, DType, TensorspecError
from framework_workers.spec.constants import TorchConstant
from framework_workers.spec.errors import unknown
from framework_workers.spec.layout import Layout

Pullback = Callable[[dict[str, Any]], Sequence[Any]]
"""From the cotangents of some outputs, by name, to the gradient of each wanted input, or None for it."""

LEFT_ALONE = "as this build has it"
"""What `describe` says of a setting whose switch this build of the framework lacks."""
_GPU_IS_FULL = re.compile(
    r"CUDA error(\(2\),|:) out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation"
    r"|CU(BLAS|DNN|FFT|RAND|SOLVER|SPARSE)_\w*ALLOC(ATION)?_FAILED"
)
"""How CUDA and its libraries say so, when they allocate outside the framework's own allocator."""


class Refused(TensorspecError):
    """A native call's name is not that of a public tensor operation."""


class UnknownName(Refused):
    """This build has no public operation of that name, though another build may."""


class Backend(Protocol):
    """A backend does no arithmetic of its own: one broken op would then fail every case.

    Arrays cross as `datagen.storage` lays them out. A subclass inherits the methods that have a body.
    """

    supports_gpu_compare: bool = False
    is_oracle: bool = False
    has_mutable_tensors: bool = True
    """False where no op can change its inputs, so that they need not be checked."""
    saves_in_float32: bool = True
    """Whether a normalisation in half precision keeps the statistics for its backward pass in float32."""
    adapters: str = "framework_workers.backends.adapters"
    """The package in which adapters are looked for before the user's folders."""
    eager_part: str = ""
    """In compiled mode: why a part of the last call ran eagerly, if one did."""
    namespace: Any = None
    """The array functions that formulas are written in: the framework's own, under numpy's names."""

    def __init__(self, settings: dict[str, Any]) -> None:
        """Take up the target's `device`, `mode`, `amp` and `threads`. Raise where the device is missing.

        Call `settings["compiling"](True)` when compiling begins, and with False when it ends. The case's timeout
        does not run meanwhile.
        """

    @staticmethod
    def preload() -> None:
        """Import what every worker will need, and run no op: workers are forked after this."""

    def describe(self) -> dict[str, Any]:
        """At least `version` and `device`, and any setting that changes results."""
        ...

    def tensor(
        self, stored: np.ndarray, dtype: DType, *, need_grad: bool = False, contiguous: bool = True
    ) -> Any:
        """A tensor on the target's device, which shares no memory with `stored`."""
        ...

    def adopt(self, stored: np.ndarray, dtype: DType, *, need_grad: bool) -> Any:
        """A tensor in the memory of the large and contiguous `stored`, which it keeps alive. None to have a copy."""
        return None

    def scalar(self, number: complex, dtype: DType) -> Any:
        """A tensor of no dimensions. It is made while the op runs, so a compiler must be able to trace that."""
        return self.tensor(encode(np.array(number), dtype), dtype)

    def strided(self, memory: Any, margin: int, layout: Layout, *, need_grad: bool) -> Any:
        """A new leaf over a flat tensor's memory, which begins after `margin` elements. None without strides."""
        return None

    def shares_memory(self, first: Any, second: Any) -> bool | None:
        """Whether two tensors are views of one allocation. None where that cannot be told, or means nothing."""
        return None

    def to_host(self, tensor: Any) -> np.ndarray: ...

    def is_tensor(self, value: Any) -> bool: ...

    def dtype_of(self, tensor: Any) -> DType: ...

    def dtype(self, dtype: DType) -> Any:
        """The framework's own object for a dtype."""
        ...

    def cast(self, tensor: Any, dtype: DType) -> Any: ...

    def forward(
        self, function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int]
    ) -> tuple[dict[str, Any], Pullback]:
        """Call `function(*tensors)` to its end, ready to differentiate it by the tensors at `wanted`."""
        ...

    def jvp(
        self,
        function: Callable[..., dict[str, Any]],
        tensors: list[Any],
        wanted: list[int],
        tangents: list[Any],
    ) -> dict[str, Any]:
        """The outputs' tangents in forward mode, given those of the tensors at `wanted`.

        This and the next two are called inside a function that `forward` runs, and inside each other.
        """
        raise NotImplementedError("this backend has no forward mode")

    def vjp(
        self,
        function: Callable[..., dict[str, Any]],
        tensors: list[Any],
        wanted: list[int],
        cotangents: dict[str, Any],
    ) -> list[Any]:
        """The gradients of the tensors at `wanted`, or None for one, such that they can be differentiated again."""
        raise NotImplementedError("this backend has no second derivatives")

    def vmap(self, function: Callable[..., dict[str, Any]], batches: list[Any], axis: int) -> dict[str, Any]:
        """`function` over a batch. A list is stacked along `axis`, and a tensor is shared. Results have it in front."""
        raise NotImplementedError("this backend has no vmap")

    def repeatable(self, function: Callable[..., dict[str, Any]]) -> Callable[..., Any]:
        """What is timed: `function`, run to its end. Only its first call may compile."""
        return lambda *tensors: self.forward(function, list(tensors), [])

    def native(self, name: str) -> Callable[..., Any]:
        """The public tensor operation of that name. Names come from outside: refuse all else."""
        raise Refused(f"this backend takes no native calls, so it cannot run {name}")

    def place(self, device: Device) -> Any:
        """The framework's own object for a device."""
        return str(device)

    def own_place(self) -> Any:
        """What a native call gets for a traced `Place`. None leaves it to the framework's default device."""
        return None

    def constant(self, constant: TorchConstant) -> Any:
        """Only torch has an object for it."""
        return constant

    def pull_back(
        self, function: Callable[..., Any], tensors: list[Any], cotangent: Any, arguments: list[Any]
    ) -> list[Any]:
        """A function's gradient by each of the tensors, within a call that has those `arguments`."""
        wanted = list(range(len(tensors)))
        return self.vjp(lambda *each: {"out": function(*each)}, tensors, wanted, {"out": cotangent})

    def writable(self, tensor: Any) -> Any:
        """The tensor, or a copy that gradients flow through, for an op to change in place."""
        return tensor

    def sparse(self, tensor: Any, layout: str) -> Any:
        """The nonzero elements as a sparse tensor, for a native call. `layout` is the parameter's role."""
        raise NotImplementedError("this backend has no sparse tensors")

    def dense(self, tensor: Any) -> Any:
        """A result as an ordinary tensor, or None for a placeholder that holds nothing."""
        return tensor

    def seed(self, seed: int) -> None:
        """Restart the framework's random numbers."""

    def classify(self, error: Exception) -> str:
        """`unsupported` for a missing kernel, `memory`, or else `error`."""
        if _GPU_IS_FULL.search(str(error)):
            return "memory"
        return "unsupported" if isinstance(error, NotImplementedError) else "error"

    def explain(self, error: Exception) -> str:
        """The cause of an error whose own message hides it, if that is known. Reports put it first."""
        return ""

    def is_healthy(self) -> bool:
        """False where an error has left the device unusable for this process."""
        return True


class DeviceBackend(Backend, Protocol):
    """A backend whose results can stay on the GPU. With `supports_gpu_compare` it also compares them there."""

    dlpack_device: tuple[int, int]

    def contiguous(self, tensor: Any) -> Any:
        """The tensor, detached and row-major, with any lazy conjugation done. None if it is not on the GPU."""
        ...

    def detached(self, tensor: Any) -> Any:
        """The same values, with no record of how they were computed."""
        return tensor

    def empty(self, shape: tuple[int, ...], dtype: DType, *, need_grad: bool) -> Any:
        """A new row-major leaf, into whose `pointer` a large input is streamed. None to be given all of it at once."""
        return None

    def pointer(self, tensor: Any) -> int: ...

    def borrow(self, memory: Any) -> Any:
        """A tensor over an object that has `__dlpack__`."""
        ...

    def fuse(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function, compiled if the framework can. All calls will have the same shapes and dtypes."""
        return function

    def reduce_rows(self, maxima: list[Any], sums: list[Any]) -> tuple[list[Any], list[Any]]:
        """The maximum of each row of some float64 matrices, and the sum of each row of others."""
        xp = self.namespace
        return [xp.max(each, axis=1) for each in maxima], [xp.sum(each, axis=1) for each in sums]

    def reserved_bytes(self) -> int | None:
        """What the allocator has taken from the driver, in use or cached. None if that cannot be told."""
        return None

    def trim(self) -> None:
        """Give the allocator's cache of freed memory back to the driver."""


def allowed(name: str, operations: dict[str, Callable[..., Any]]) -> Callable[..., Any]:
    if name not in operations:
        raise UnknownName(unknown("public tensor operation", name, operations))
    return operations[name]


def of_some(function: Callable[..., Any], tensors: list[Any], wanted: list[int]) -> Callable[..., Any]:
    """`function` as one of the arguments at `wanted` alone. The others are those of `tensors`."""

    def partial(*chosen: Any) -> Any:
        moved = dict(zip(wanted, chosen, strict=True))
        return function(*[moved.get(at, tensor) for at, tensor in enumerate(tensors)])

    return partial


def interleaved(stored: np.ndarray) -> np.ndarray:
    """A buffer whose `[..., ::2]` is `stored`. Zeros lie between, so a kernel that ignores strides is wrong."""
    buffer = np.zeros((*stored.shape[:-1], 2 * stored.shape[-1]), stored.dtype)
    buffer[..., ::2] = stored
    return buffer
