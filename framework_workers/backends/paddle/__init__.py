"""Paddle. The catalog is written in its terms, so every case is a native call here."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle

from framework_workers.backends import LEFT_ALONE, DeviceBackend, Pullback
from framework_workers.backends.paddle import custom_ops, transforms
from framework_workers.backends.paddle.namespace import PaddleNamespace
from framework_workers.datagen.storage import decode, encode, storage_of
from framework_workers.spec import DTYPES, Device, DType, Unsupported
from framework_workers.spec.errors import MissingApi
from framework_workers.spec.layout import Layout

_COPIED = 1 << 16
"""A result of more bytes is read where it lies, since `numpy()` copies."""
_NO_KERNEL = re.compile(
    r"is not registered|[Nn]ot (?:been )?(?:implemented|supported) (?:on|for|in) (?:the )?(?:CPU|'|`)"
    r"|\(Unimplemented\)|only (?:supported|available) on (?:the )?GPU"
    r"|FLAGS_cudnn_deterministic cannot get|for cpu kernel now|ops\.legacy' has no attribute"
)


class PaddleBackend(DeviceBackend):
    supports_gpu_compare = True
    namespace = PaddleNamespace()

    def __init__(self, settings: dict[str, Any]) -> None:
        self.device: Device = settings["device"]
        self.compiled, self.amp = settings["mode"] == "compiled", settings["amp"]
        self._compiling = settings.get("compiling"), settings.get("compiler"), bool(settings.get("dynamic"))
        self._custom_op_modules = settings.get("paddle_custom_ops", ())
        self.on_gpu, self.dlpack_device = self.device.kind == "cuda", self.device.__dlpack_device__()
        gpus = paddle.device.cuda.device_count() if self.on_gpu and paddle.is_compiled_with_cuda() else 0
        if self.on_gpu and self.device.device_id >= gpus:
            raise RuntimeError(f"Paddle {paddle.__version__} has no device {self.device} here")
        self._precision = _use_full_precision() if self.on_gpu else {"tf32": False}
        self._accelerator = _accelerator(settings["place"]) if settings.get("place") else None
        self._place = paddle.set_device(self._accelerator or self.place(self.device))
        usable = [name for name in DTYPES if name not in ("uint16", "uint32", "uint64")]
        self._dtypes = {name: getattr(paddle, name) for name in usable if hasattr(paddle, name)}
        self._names = {theirs: DTYPES[name] for name, theirs in self._dtypes.items()}

    @staticmethod
    def preload() -> None:
        paddle.disable_signal_handler()  # The worker has its own, which prints the stacks.

    def describe(self) -> dict[str, Any]:
        device = paddle.device.cuda.get_device_name(self.device.device_id) if self.on_gpu else "cpu"
        return {"version": paddle.__version__, "device": self._accelerator or device, **self._precision}

    def tensor(
        self, stored: np.ndarray, dtype: DType, *, need_grad: bool = False, contiguous: bool = True
    ) -> Any:
        return self._leaf(stored, dtype, need_grad=need_grad, zero_copy=False)

    def adopt(self, stored: np.ndarray, dtype: DType, *, need_grad: bool) -> Any:
        if self.on_gpu or self._accelerator:
            return None
        return self._leaf(stored, dtype, need_grad=need_grad, zero_copy=True)

    def empty(self, shape: tuple[int, ...], dtype: DType, *, need_grad: bool) -> Any:
        if dtype.name.startswith("float8"):
            return None
        tensor = paddle.empty(shape, self.dtype(dtype))
        tensor.stop_gradient = not need_grad
        return tensor

    def _leaf(self, stored: np.ndarray, dtype: DType, *, need_grad: bool, zero_copy: bool) -> Any:
        theirs = self.dtype(dtype)
        tensor = paddle.Tensor(value=stored, place=self._place, persistable=False, zero_copy=zero_copy)
        if dtype.name.startswith("float8"):
            tensor = tensor.view(theirs).detach()
        tensor.stop_gradient = not need_grad
        return tensor

    def strided(self, memory: Any, margin: int, layout: Layout, *, need_grad: bool) -> Any:
        if not layout.shape:
            tensor = memory[margin + layout.offset].detach()
        else:
            offset = (margin + layout.offset) * self.dtype_of(memory).itemsize
            tensor = paddle.as_strided(memory, list(layout.shape), list(layout.strides), offset).detach()
        tensor.stop_gradient = not need_grad
        return tensor

    def shares_memory(self, first: Any, second: Any) -> bool | None:
        """A static program promises no views."""
        is_shared = getattr(first, "_is_shared_buffer_with", None)
        return None if self.compiled or is_shared is None else is_shared(second)

    def to_host(self, tensor: Any) -> np.ndarray:
        dtype = self.dtype_of(tensor)
        size = math.prod(tensor.shape) * dtype.itemsize
        if size > _COPIED and tensor.place.is_cpu_place() and tensor.is_contiguous():
            memory: Any = (ctypes.c_char * size).from_address(tensor.data_ptr())
            memory.owner = tensor
            return np.frombuffer(memory, storage_of(dtype)).reshape(tensor.shape)
        array = tensor.numpy()
        return array.view(np.uint8) if dtype.name.startswith("float8") else array

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, (paddle.Tensor, paddle.pir.Value))

    def dtype_of(self, tensor: Any) -> DType:
        return self._names[tensor.dtype]

    def dtype(self, dtype: DType) -> Any:
        if dtype.name not in self._dtypes:
            raise Unsupported(f"Paddle has no {dtype.name} tensors")
        return self._dtypes[dtype.name]

    def cast(self, tensor: Any, dtype: DType) -> Any:
        return tensor.astype(self.dtype(dtype))

    def place(self, device: Device) -> Any:
        return str(device).replace("cuda", "gpu")

    def own_place(self) -> Any:
        return self._place

    def pull_back(
        self, function: Callable[..., Any], tensors: list[Any], cotangent: Any, arguments: list[Any]
    ) -> list[Any]:
        """Many of Paddle's backward kernels refuse to build a graph, so one is asked for only where it is needed."""
        needs_graph = any(self.is_tensor(each) and not each.stop_gradient for each in arguments)
        tensors = [each.detach().requires_grad_() if each.stop_gradient else each for each in tensors]
        return paddle.grad([function(*tensors)], tensors, [cotangent], create_graph=needs_graph)

    def writable(self, tensor: Any) -> Any:
        return tensor if tensor.stop_gradient else tensor.clone()

    def sparse(self, tensor: Any, layout: str) -> Any:
        return (
            tensor.to_sparse_csr()
            if layout == "csr"
            else tensor.to_sparse_coo(tensor.ndim - (layout == "sites"))
        )

    def dense(self, tensor: Any) -> Any:
        if not isinstance(tensor, paddle.Tensor):
            return tensor
        if tensor.is_sparse():
            return tensor.to_dense()
        if tensor.is_selected_rows():  # The gradient of a sparse embedding: rows, of which repeats add up.
            held, rows = tensor.get_selected_rows(), tensor.rows()
            values = np.array(held.get_tensor())
            dtype = self.dtype_of(tensor)
            whole = np.zeros((held.height(), *values.shape[1:]))
            np.add.at(whole, rows, decode(values, dtype))
            return self.tensor(encode(whole, dtype), dtype)
        # Paddle leaves some optional outputs, and the gradients of unused inputs, without memory.
        return tensor if tensor._is_initialized() or 0 in tensor.shape else None

    def seed(self, seed: int) -> None:
        try:  # On the CPU, the public function would also reach for every GPU.
            if self.on_gpu or self._accelerator:
                paddle.seed(seed)
            else:
                paddle.base.core.default_cpu_generator().manual_seed(seed)
        except AttributeError:
            paddle.seed(seed)

    def native(self, name: str) -> Callable[..., Any]:
        """The plugin has already held `name` against the catalog's rules for Paddle's operations and kernels."""
        if name == custom_ops.RUN:
            return custom_ops.runner(self._custom_op_modules)
        try:
            return functools.reduce(getattr, name.split(".")[1:], paddle)
        except AttributeError:
            raise MissingApi(f"{name} is missing from Paddle {paddle.__version__}") from None

    def forward(
        self, function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int]
    ) -> tuple[dict[str, Any], Pullback]:
        outputs = self.repeatable(function)(*tensors)

        def pullback(cotangents: dict[str, Any]) -> list[Any]:
            names = [name for name in cotangents if not outputs[name].stop_gradient]
            if not names:
                return [None] * len(wanted)
            sources, weights = [outputs[name] for name in names], [cotangents[name] for name in names]
            gradients = transforms.grad(sources, [tensors[at] for at in wanted], weights)
            self._finish()
            return gradients

        return outputs, pullback

    def vjp(
        self,
        function: Callable[..., dict[str, Any]],
        tensors: list[Any],
        wanted: list[int],
        cotangents: dict[str, Any],
    ) -> list[Any]:
        return list(map(self.dense, transforms.vjp(function, tensors, wanted, cotangents)))

    def repeatable(self, function: Callable[..., dict[str, Any]]) -> Callable[..., Any]:
        kernel = _to_static(function, *self._compiling) if self.compiled else function

        def run(*tensors: Any) -> dict[str, Any]:
            with paddle.amp.auto_cast(dtype=self.amp) if self.amp else contextlib.nullcontext():
                outputs = kernel(*tensors)
            self._finish()
            return outputs

        return run

    def contiguous(self, tensor: Any) -> Any:
        return tensor.detach().contiguous() if tensor.place.is_gpu_place() == self.on_gpu else None

    def detached(self, tensor: Any) -> Any:
        return tensor.detach()

    def pointer(self, tensor: Any) -> int:
        return tensor.data_ptr()

    def borrow(self, memory: Any) -> Any:
        return paddle.utils.dlpack.from_dlpack(memory.__dlpack__())

    def reserved_bytes(self) -> int | None:
        return paddle.device.cuda.memory_reserved(self.device.device_id)

    def trim(self) -> None:
        paddle.device.cuda.empty_cache()

    def _finish(self) -> None:
        if self.on_gpu or self._accelerator:
            paddle.device.synchronize()

    def classify(self, error: Exception) -> str:
        if "ResourceExhausted" in str(error) or "Out of memory" in str(error):
            return "memory"
        return "unsupported" if _NO_KERNEL.search(str(error)) else super().classify(error)

    def explain(self, error: Exception) -> str:
        refusal = error.__cause__ if isinstance(error, SystemError) else None
        if "only 0-dimensional arrays can be converted" not in str(refusal):
            return ""
        return (
            f"numpy {np.__version__} is too new for Paddle {paddle.__version__}: Paddle calls int() on a "
            "one-element array, which numpy refuses from 2.4 on, so install numpy<2.4 beside it"
        )

    def is_healthy(self) -> bool:
        try:
            self._finish()
        except Exception:
            return False
        return True


def _accelerator(place: str) -> str:
    """The place by Paddle's name for it. `custom` is the first kind that this build has."""
    kinds = [*(paddle.device.get_all_custom_device_type() or ()), *["xpu"] * paddle.is_compiled_with_xpu()]
    kind, colon, number = place.partition(":")
    kind = kinds[0] if kind == "custom" and kinds else kind
    if kind not in kinds:
        found = ", ".join(kinds) or "none"
        raise RuntimeError(
            f"Paddle {paddle.__version__} has no place {place} here; apart from CUDA it has {found}"
        )
    return f"{kind}{colon}{number}"


def _use_full_precision() -> dict[str, bool | str]:
    """Switch TF32 off, and tell of each shortcut whether it is on. Only a user's flag turns the other on."""
    shortcuts: dict[str, bool | str] = dict.fromkeys(("tf32", "reduced_precision_reductions"), LEFT_ALONE)
    with contextlib.suppress(AttributeError):
        paddle.base.core.set_cublas_switch(False)
        paddle.base.core.set_cudnn_switch(False)
        shortcuts["tf32"] = False
    with contextlib.suppress(ValueError):
        (is_on,) = paddle.get_flags("FLAGS_gemm_use_half_precision_compute_type").values()
        shortcuts["reduced_precision_reductions"] = is_on
    return shortcuts


@functools.lru_cache(maxsize=1)  # A probe runs one function many times.
def _to_static(
    function: Callable[..., dict[str, Any]], tell: Callable[[bool], None], compiler: str | None, dynamic: bool
) -> Callable[..., dict[str, Any]]:
    """Trace `function` into one program. Our plumbing is kept from Paddle's rewriting of source."""
    inner = paddle.jit.not_to_static(function)

    def program(tensors: list[Any]) -> dict[str, Any]:
        return inner(*tensors)

    backend = None if compiler == "none" else compiler or ("CINN" if paddle.is_compiled_with_cinn() else None)
    statics = []

    def run(*tensors: Any) -> dict[str, Any]:
        if statics:
            return statics[0](list(tensors))
        specs = [
            paddle.static.InputSpec([None] * t.ndim, t.dtype, stop_gradient=t.stop_gradient) for t in tensors
        ]
        static = paddle.jit.to_static(program, [specs] if dynamic else None, full_graph=True, backend=backend)
        statics.append(static)
        tell(True)
        try:
            static.get_concrete_program(list(tensors))
        finally:
            tell(False)
        return static(list(tensors))

    return run
