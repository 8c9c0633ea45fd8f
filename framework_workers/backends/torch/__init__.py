"""torch."""

from __future__ import annotations

import contextlib
import importlib
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from framework_workers.backends import DeviceBackend, Pullback, allowed
from framework_workers.backends.torch import native, transforms
from framework_workers.backends.torch.compiling import Compiler
from framework_workers.backends.torch.namespace import TorchNamespace
from framework_workers.backends.torch.precision import use_full_precision
from framework_workers.datagen.storage import is_bits, storage_of
from framework_workers.ops.lookup import adapters_of
from framework_workers.spec import DTYPES, Device, DType, Unsupported
from framework_workers.spec.constants import TorchConstant
from framework_workers.spec.layout import Layout

_NO_KERNEL = re.compile(
    r"not implemented for|is not implemented|Unsupported dtype|Low precision dtypes not supported"
    r"|Could not run '|is not supported on CPU"
)
_BITS = {1: torch.uint8, 2: torch.int16}


class TorchBackend(DeviceBackend):
    supports_gpu_compare = True
    adapters = adapters_of("torch")
    namespace = TorchNamespace()
    jvp, vjp, vmap = staticmethod(transforms.jvp), staticmethod(transforms.vjp), staticmethod(transforms.vmap)

    def __init__(self, settings: dict[str, Any]) -> None:
        device: Device = settings["device"]
        self.compiled, self.amp = settings["mode"] == "compiled", settings["amp"]
        self._compiler = Compiler(settings, self._ran_eagerly) if self.compiled else None
        self.on_gpu, self.dlpack_device = device.kind == "cuda", device.__dlpack_device__()
        self.device, self.saves_in_float32 = torch.device(str(device)), self.on_gpu
        self._libraries = settings.get("torch_library", {})
        if self.on_gpu and device.device_id >= torch.cuda.device_count():
            raise RuntimeError(f"torch {torch.__version__} has no device {device} here")
        self._precision: dict[str, bool | str] = {}
        self._configure(settings["threads"])
        self._dtypes = {name: getattr(torch, name) for name in DTYPES if hasattr(torch, name)}
        self._names = {theirs: DTYPES[name] for name, theirs in self._dtypes.items()}

    def _configure(self, threads: int) -> None:
        """All that is set for the whole process."""
        if self.on_gpu:
            torch.cuda.set_device(self.device)
            torch.set_default_device(self.device)
        self._precision = use_full_precision()
        torch.set_num_threads(threads)

    @staticmethod
    def preload() -> None:
        # The first backward pass wants it, in the builds that have it.
        with contextlib.suppress(ImportError):
            importlib.import_module("torch.fx.experimental.symbolic_shapes")

    def describe(self) -> dict[str, Any]:
        device = torch.cuda.get_device_name(self.device) if self.on_gpu else "cpu"
        return {"version": str(torch.__version__), "device": device, **self._precision}

    def tensor(
        self, stored: np.ndarray, dtype: DType, *, need_grad: bool = False, contiguous: bool = True
    ) -> Any:
        if not stored.size:  # numpy gives an empty array strides of 0, which torch would keep.
            return torch.empty(
                stored.shape, dtype=self.dtype(dtype), device=self.device, requires_grad=need_grad
            )
        tensor = (
            self._over(stored, dtype).to(self.device) if self.on_gpu else self._over(stored.copy(), dtype)
        )
        return tensor.requires_grad_() if need_grad else tensor

    def adopt(self, stored: np.ndarray, dtype: DType, *, need_grad: bool) -> Any:
        return self._over(stored, dtype).requires_grad_(need_grad) if self.device.type == "cpu" else None

    def _over(self, stored: np.ndarray, dtype: DType) -> Any:
        if is_bits(dtype):
            return torch.from_numpy(stored.view(f"i{dtype.itemsize}")).view(self.dtype(dtype))
        return torch.from_numpy(stored)

    def empty(self, shape: tuple[int, ...], dtype: DType, *, need_grad: bool) -> Any:
        return torch.empty(shape, dtype=self.dtype(dtype), device=self.device, requires_grad=need_grad)

    def scalar(self, number: complex, dtype: DType) -> Any:
        if dtype.kind == "int" and not dtype.lowest <= number.real <= dtype.highest:
            return super().scalar(number, dtype)  # It wraps around, where torch would raise.
        return torch.tensor(number, dtype=self.dtype(dtype))

    def strided(self, memory: Any, margin: int, layout: Layout, *, need_grad: bool) -> Any:
        # A storage that begins after the margin, so that the tensor's offset is the one that was asked for.
        inner = torch.from_dlpack(memory[margin:].view(torch.uint8)).view(memory.dtype)
        return inner.as_strided(*layout).detach().requires_grad_(need_grad)

    def shares_memory(self, first: Any, second: Any) -> bool | None:
        return first.untyped_storage().data_ptr() == second.untyped_storage().data_ptr()

    def to_host(self, tensor: Any) -> np.ndarray:
        dtype = self.dtype_of(tensor)
        if is_bits(dtype):
            return tensor.detach().cpu().view(_BITS[dtype.itemsize]).numpy().view(storage_of(dtype))
        return tensor.numpy(force=True)

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor)

    def dtype_of(self, tensor: Any) -> DType:
        if tensor.dtype not in self._names:
            raise Unsupported(f"results of dtype {tensor.dtype} cannot be compared")
        return self._names[tensor.dtype]

    def dtype(self, dtype: DType) -> Any:
        if dtype.name not in self._dtypes:
            raise Unsupported(f"torch {torch.__version__} has no {dtype.name} tensors")
        return self._dtypes[dtype.name]

    def cast(self, tensor: Any, dtype: DType) -> Any:
        return tensor.to(self.dtype(dtype))

    def place(self, device: Device) -> Any:
        return torch.device(str(device))

    def constant(self, constant: TorchConstant) -> Any:
        return getattr(torch, constant.name.lower())

    def writable(self, tensor: Any) -> Any:
        return tensor.clone() if tensor.requires_grad else tensor

    def dense(self, tensor: Any) -> Any:
        return tensor if tensor.layout is torch.strided else tensor.to_dense()

    def seed(self, seed: int) -> None:
        torch.manual_seed(seed) if self.on_gpu else torch.default_generator.manual_seed(seed)

    def native(self, name: str) -> Callable[..., Any]:
        if name.startswith("torch.ops."):
            return native.operator(name, self._libraries)
        native.point_to_other_spelling(name)
        return allowed(name, native.operations())

    def forward(
        self, function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int]
    ) -> tuple[dict[str, Any], Pullback]:
        outputs = self.repeatable(function)(*tensors)

        def pullback(cotangents: dict[str, Any]) -> list[Any]:
            names = [name for name in cotangents if outputs[name].requires_grad]
            if not names:
                return [None] * len(wanted)
            sources, weights = [outputs[name] for name in names], [cotangents[name] for name in names]
            gradients = torch.autograd.grad(
                sources, [tensors[at] for at in wanted], weights, allow_unused=True
            )
            self._finish()
            return list(map(_with_memory, gradients))

        return outputs, pullback

    def repeatable(self, function: Callable[..., dict[str, Any]]) -> Callable[..., Any]:
        kernel = self._compiler.compiled(function) if self._compiler else function

        def run(*tensors: Any) -> dict[str, Any]:
            with (
                torch.autocast(self.device.type, self._dtypes[self.amp])
                if self.amp
                else contextlib.nullcontext()
            ):
                outputs = kernel(*tensors)
            self._finish()
            return outputs

        return run

    def _ran_eagerly(self, why: str) -> None:
        self.eager_part = why

    def contiguous(self, tensor: Any) -> Any:
        return (
            tensor.detach().resolve_conj().resolve_neg().contiguous()
            if tensor.device == self.device
            else None
        )

    def detached(self, tensor: Any) -> Any:
        return tensor.detach()

    def pointer(self, tensor: Any) -> int:
        return tensor.data_ptr()

    def borrow(self, memory: Any) -> Any:
        return torch.from_dlpack(memory.__dlpack__())

    def fuse(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def kernel(*tensors: Any) -> Any:
            return function(*tensors)

        # Dynamo compiles one code object only so many times, so each kernel gets its own.
        kernel.__code__ = kernel.__code__.replace()
        return torch.compile(kernel, dynamic=False, fullgraph=True)

    def reserved_bytes(self) -> int | None:
        return torch.cuda.memory_reserved(self.device)

    def trim(self) -> None:
        torch.cuda.empty_cache()

    def _finish(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def classify(self, error: Exception) -> str:
        if isinstance(error, torch.cuda.OutOfMemoryError) or "can't allocate memory" in str(error):
            return "memory"
        return "unsupported" if _NO_KERNEL.search(str(error)) else super().classify(error)

    def is_healthy(self) -> bool:
        try:
            self._finish()
        except Exception:
            return False
        return True


def _with_memory(gradient: Any) -> Any:
    """A gradient that is known to be zero may have no memory, and a view of one crashes whatever reads it."""
    is_zero = getattr(gradient, "_is_zerotensor", None)
    return gradient.clone() if is_zero and is_zero() else gradient
