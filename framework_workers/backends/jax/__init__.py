"""JAX."""

from __future__ import annotations

import contextlib
import functools
import math
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from framework_workers.backends import DeviceBackend, Pullback, allowed
from framework_workers.backends.jax import keys, native, transforms
from framework_workers.backends.jax.executables import keep_executables
from framework_workers.backends.jax.namespace import JaxNamespace
from framework_workers.backends.jax.program import Program
from framework_workers.datagen.storage import storage_of
from framework_workers.ops.lookup import adapters_of
from framework_workers.spec import DTYPES, Device, DType, Unsupported

_NEEDS_VALUES = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)
_MUST_BE_STATIC = re.compile(r"\b(concrete values|static|hashable)\b.*Tracer")
"""For a shape, a slice or a static argument that is traced, JAX raises one of Python's own exceptions."""
_QUICK_COMPILE = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}
"""XLA's own options, which come and go between releases. They only save time."""
_CASES_PER_CACHE = 200
"""Every new shape leaves an executable behind, so the caches are emptied this often."""


class JaxBackend(DeviceBackend):
    supports_gpu_compare = True
    has_mutable_tensors = False
    adapters = adapters_of("jax")
    namespace = JaxNamespace()
    jvp, vjp, vmap = staticmethod(transforms.jvp), staticmethod(transforms.vjp), staticmethod(transforms.vmap)

    def __init__(self, settings: dict[str, Any]) -> None:
        if settings["amp"]:
            raise RuntimeError("JAX has no automatic mixed precision")
        self._configure("jax_enable_x64", True)
        self._configure("jax_default_matmul_precision", "highest")
        device: Device = settings["device"]
        if device.kind == "cpu":
            self._configure("jax_platforms", "cpu")
            with contextlib.suppress(AttributeError):  # It only saves time, so a build may lack it.
                self._configure("jax_cpu_enable_async_dispatch", False)
        try:
            self.device = self.place(device)
        except (RuntimeError, IndexError) as error:
            raise RuntimeError(f"JAX {jax.__version__} has no device {device} here: {error}") from None
        self._configure("jax_default_device", self.device)
        self.dlpack_device = device.__dlpack_device__()
        compiled = settings["mode"] == "compiled"
        self.staged, self.must_stage = compiled or settings["staged"], compiled
        compiles_quickly = self.staged and not compiled and device.kind == "cpu"
        self._kept = {}
        if "compile_cache" in settings:  # A guest leaves its process as it is.
            # In compiled mode the compiler is under test, and a run op by op is there to confirm a mismatch.
            folder = settings["compile_cache"] if compiles_quickly else None
            self._kept["compile_cache"] = keep_executables(folder, settings["own_variables"])
        self.options = quick_compiler_options() if compiles_quickly else {}
        self._calls, self._seed = 0, np.uint32(0)
        self._program: Program | None = None
        self._tell = settings["compiling"] if compiled else None

    def _configure(self, name: str, value: Any) -> None:
        jax.config.update(name, value)

    def describe(self) -> dict[str, Any]:
        settings = {"tf32": False, "staged": self.staged, "compiler_options": self.options}
        return {"version": jax.__version__, "device": self.device.device_kind, **settings, **self._kept}

    def tensor(
        self, stored: np.ndarray, dtype: DType, *, need_grad: bool = False, contiguous: bool = True
    ) -> Any:
        return jax.device_put(stored.view(self.dtype(dtype)), self.device, may_alias=False)

    def adopt(self, stored: np.ndarray, dtype: DType, *, need_grad: bool) -> Any:
        if self.device.platform != "cpu":
            return None
        return jax.device_put(stored.view(self.dtype(dtype)), self.device, may_alias=True)

    def empty(self, shape: tuple[int, ...], dtype: DType, *, need_grad: bool) -> Any:
        return jnp.zeros(shape, self.dtype(dtype), device=self.device).block_until_ready()

    def to_host(self, tensor: Any) -> np.ndarray:
        return np.asarray(tensor).view(storage_of(self.dtype_of(tensor)))

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, jax.Array)

    def dtype_of(self, tensor: Any) -> DType:
        return DTYPES[tensor.dtype.name]

    def dtype(self, dtype: DType) -> Any:
        return jnp.dtype(dtype.name)

    def cast(self, tensor: Any, dtype: DType) -> Any:
        return tensor.astype(self.dtype(dtype))

    def place(self, device: Device) -> Any:
        return jax.devices(device.kind)[device.device_id]

    def seed(self, seed: int) -> None:
        self._seed = np.uint32(seed)

    def native(self, name: str) -> Callable[..., Any]:
        return allowed(name, native.operations())

    def forward(
        self, function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int]
    ) -> tuple[dict[str, Any], Pullback]:
        # A probe runs one function many times, and must not have it compiled each time.
        if self._program is None or (self._program.function, self._program.wanted) != (function, wanted):
            self._calls += 1
            if self._calls % _CASES_PER_CACHE == 0:
                jax.clear_caches()
            self._program = Program(function, wanted, self.options if self.staged else None, self._tell)
        program, seed = self._program, self._seed
        try:
            outputs = program.outputs(seed, tensors)
        except (TypeError, ValueError, IndexError) as error:
            if not (isinstance(error, _NEEDS_VALUES) or _MUST_BE_STATIC.search(str(error))):
                raise
            if self.must_stage:
                raise Unsupported(f"jax.jit cannot trace this call: {type(error).__name__}") from None
            if not program.is_staged:
                raise
            program = self._program = Program(function, wanted, None)
            outputs = program.outputs(seed, tensors)
        return outputs, functools.partial(program.gradients, seed, tensors)

    def repeatable(self, function: Callable[..., dict[str, Any]]) -> Callable[..., Any]:
        """Never staged: code that was compiled without optimisation says nothing about speed."""
        keys.restart(self._seed)
        run = jax.jit(function) if self.must_stage else function
        return lambda *tensors: jax.block_until_ready(run(*tensors))

    def contiguous(self, tensor: Any) -> Any:
        return tensor if tensor.devices() == {self.device} else None

    def pointer(self, tensor: Any) -> int:
        return tensor.unsafe_buffer_pointer()

    def borrow(self, memory: Any) -> Any:
        return jnp.from_dlpack(memory)

    def fuse(self, function: Callable[..., Any]) -> Callable[..., Any]:
        executables = []

        def fused(*tensors: Any) -> Any:
            if not executables:  # Compiled ahead of time, it outlives `jax.clear_caches`.
                executables.append(jax.jit(function).lower(*tensors).compile())
            return executables[0](*tensors)

        return fused

    def reduce_rows(self, maxima: list[Any], sums: list[Any]) -> tuple[list[Any], list[Any]]:
        """As one reduction with many results, since XLA might read the tensors again for each separate one."""
        operations = [jax.lax.max] * len(maxima) + [jax.lax.add] * len(sums)
        starts = [np.float64(-math.inf)] * len(maxima) + [np.float64(0)] * len(sums)

        def combined(left: list[Any], right: list[Any]) -> list[Any]:
            return [operation(x, y) for operation, x, y in zip(operations, left, right, strict=True)]

        reduced = jax.lax.reduce([*maxima, *sums], starts, combined, (1,))
        return reduced[: len(maxima)], reduced[len(maxima) :]

    def reserved_bytes(self) -> int | None:
        """An allocator that does not give its pool's size has kept at least what was once in use."""
        statistics = self.device.memory_stats() or {}
        return statistics.get("pool_bytes", statistics.get("peak_bytes_in_use"))

    def is_healthy(self) -> bool:
        try:
            jax.device_put(np.zeros(1), self.device).block_until_ready()
        except Exception:
            return False
        return True

    def classify(self, error: Exception) -> str:
        if "RESOURCE_EXHAUSTED" in str(error):
            return "memory"
        missing = "UNIMPLEMENTED" in str(error) or "Unsupported dtype" in str(error)
        return "unsupported" if missing else super().classify(error)


@functools.cache
def quick_compiler_options() -> dict[str, Any]:
    """Those that this build knows."""
    accepted = {}
    for name, value in _QUICK_COMPILE.items():
        with contextlib.suppress(Exception):
            jax.jit(lambda x: x, compiler_options={name: value}).lower(np.float32(0)).compile()
            accepted[name] = value
    return accepted
