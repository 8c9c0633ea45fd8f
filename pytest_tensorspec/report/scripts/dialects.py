"""How a script says things to each framework. To `roles.Preparer`, a dialect is a backend that writes code."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from framework_workers.datagen.layouts import MARGIN, POISON
from framework_workers.datagen.storage import decode, is_bits, storage_of
from framework_workers.spec import Device, DType
from framework_workers.spec.dtypes import widened
from framework_workers.spec.layout import Layout
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.report.scripts.inlining import NoScript

LAID_OUT = '''def laid_out(values, strides, offset, length, filler):
    """Flat memory that holds the values at those strides, and the filler everywhere else."""
    memory = np.full(length, filler, values.dtype)
    steps = [stride * memory.itemsize for stride in strides]
    np.lib.stride_tricks.as_strided(memory[offset:], values.shape, steps)[...] = values
    return memory'''


class Code(str):
    """An expression."""

    def __repr__(self) -> str:
        return str(self)


def literal(value: Any) -> str:
    kind = type(value)
    if kind is list:
        return f"[{', '.join(map(literal, value))}]"
    if kind is tuple:
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if kind is dict:
        return f"{{{', '.join(f'{key!r}: {literal(item)}' for key, item in value.items())}}}"
    if kind is slice:
        return f"slice{literal((value.start, value.stop, value.step))}"
    if kind is complex:
        return f"complex({value.real!r}, {value.imag!r})"
    return repr(str(value)) if isinstance(value, (DType, Device)) else repr(value)


def array(values: np.ndarray) -> Code:
    short = values.dtype.kind == "f" and values.itemsize < 8
    flat = [float(str(each)) for each in values.reshape(-1)] if short else values.reshape(-1).tolist()
    if values.size > 3 and len(set(map(repr, flat))) == 1:
        return Code(f"np.full({values.shape}, {literal(flat[0])}, {values.dtype.name!r})")
    text = f"np.array({literal(flat)}, {values.dtype.name!r})"
    return Code(text if values.ndim == 1 else f"{text}.reshape({values.shape})")


@dataclass(frozen=True, slots=True)
class Dialect:
    """Each field but the first three is a template."""

    module: str
    preamble: str
    namespace: str | None
    new: str
    dtype_named: str
    converted: str
    strided: str
    """Empty for a framework without strides."""
    wanting_gradient: str
    copied: str
    tensor_test: str
    to_numpy: str
    gradients: str
    """Of `results` with the tensors in `weights` as cotangents, with respect to the tensors in `wanted`."""
    shares_memory: str = ""
    wait: str = ""
    """For a framework whose calls return before their work is done."""

    saves_in_float32 = True

    def is_tensor(self, value: Any) -> bool:
        """A script's tensors are all `Input`s until they are written."""
        return False

    def scalar(self, value: Any, dtype: DType) -> Code:
        return self.cast(self.new.format(array(np.array(value, storage_of(widened(dtype))))), dtype)

    def compiled(self, target: Target, function: str, *, is_whole: bool) -> str:
        """That function, compiled as the target's worker does it."""
        if self.module == "jax":
            return f"jax.jit({function})"
        if self.module == "torch":
            backend = f", backend={target.compiler!r}" if target.compiler else ""
            return f"torch.compile({function}, fullgraph={is_whole}, dynamic={target.dynamic}{backend})"
        if target.dynamic:
            raise NoScript("a script cannot give Paddle dynamic shapes")
        chosen = None if target.compiler == "none" else target.compiler
        backend = f", backend={chosen!r}" if target.compiler else ""
        return f"paddle.jit.to_static({function}, full_graph=True{backend})"

    def dtype(self, dtype: DType) -> Code:
        return Code(
            self.dtype_named.format("bool_" if self.module == "jax" and dtype.kind == "bool" else dtype.name)
        )

    def cast(self, tensor: str, dtype: DType) -> Code:
        return Code(self.converted.format(tensor, self.dtype(dtype)))

    def tensor(self, stored: np.ndarray, dtype: DType, layout: Layout | None = None) -> Code:
        values = array(decode(stored, dtype))
        if layout is None or not (self.strided and stored.size):
            return self._from_numpy(values, dtype)
        offset, length = MARGIN + layout.offset, layout.span + 2 * MARGIN
        memory = f"laid_out({values}, {layout.strides}, {offset}, {length}, {literal(POISON[dtype.kind])})"
        flat, shape, strides = self._from_numpy(memory, dtype), list(layout.shape), list(layout.strides)
        return Code(self.strided.format(flat, shape, strides, elements=offset, bytes=offset * dtype.itemsize))

    def _from_numpy(self, values: str, dtype: DType) -> Code:
        made = Code(self.new.format(values))
        return self.cast(made, dtype) if is_bits(dtype) else made

    def place(self, device: Device) -> Any:
        if self.module == "jax":
            return Code(f"jax.devices({device.kind!r})[{device.device_id}]")
        return str(device).replace("cuda", "gpu") if self.module == "paddle" else str(device)

    def own_place(self) -> Any:
        return Code("paddle.framework._current_expected_place()") if self.module == "paddle" else None

    def constant(self, constant: Any) -> Any:
        return constant

    def sparse(self, tensor: str, layout: str) -> Code:
        rank = f"{tensor}.ndim" + " - 1" * (layout == "sites")
        return Code(f"{tensor}.to_sparse_csr()" if layout == "csr" else f"{tensor}.to_sparse_coo({rank})")


DIALECTS = {
    "paddle": Dialect(
        "paddle",
        "import paddle\n\npaddle.set_device({device!r})",
        None,
        "paddle.to_tensor({})",
        "paddle.{}",
        "{}.astype({})",
        "paddle.as_strided({}, {}, {}, {bytes}).detach()",
        "{}.stop_gradient = False",
        "{}.clone()",
        "isinstance(value, paddle.Tensor)",
        "value = value.to_dense() if value.is_sparse() else value\n"
        '    return (value.astype("float32") if value.dtype == paddle.bfloat16 else value).numpy()',
        "names = [name for name in weights if name in results and not results[name].stop_gradient]\n"
        "outputs = [results[name].to_dense() if results[name].is_sparse() else results[name] for name in names]\n"
        "gradients = [None] * len(wanted)\n"
        "if names:\n"
        "    gradients = paddle.grad(outputs, wanted, [weights[name] for name in names], allow_unused=True)",
        "{}._is_shared_buffer_with({})",
    ),
    "torch": Dialect(
        "torch",
        "import torch\n\ntorch.set_default_device({device!r})",
        "TorchNamespace",
        "torch.tensor({})",
        "torch.{}",
        "{}.to({})",
        "{}.as_strided({}, {}, {elements})",
        "{}.requires_grad_()",
        "{}.clone()",
        "isinstance(value, torch.Tensor)",
        "return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)",
        "names = [name for name in weights if name in results and results[name].requires_grad]\n"
        "outputs = [results[name] for name in names]\n"
        "gradients = [None] * len(wanted)\n"
        "if names:\n"
        "    gradients = torch.autograd.grad(outputs, wanted, [weights[name] for name in names], allow_unused=True)",
        "{}.untyped_storage().data_ptr() == {}.untyped_storage().data_ptr()",
    ),
    "jax": Dialect(
        "jax",
        'import jax\nimport jax.numpy as jnp\n\njax.config.update("jax_enable_x64", True)\n'
        'jax.config.update("jax_default_device", {device})',
        "JaxNamespace",
        "jnp.asarray({})",
        "jnp.dtype(jnp.{})",
        "{}.astype({})",
        "",
        "",
        "{}",
        "isinstance(value, jax.Array)",
        'return np.asarray(value.astype("float32") if value.dtype == jnp.bfloat16 else value)',
        "# Conjugated, since Paddle and torch take a complex gradient to be the conjugate of JAX's.\n"
        "outputs = lambda *wanted: [dict(named(call(**inputs | dict(zip(by, wanted)))))[name] for name in weights]\n"
        "_, pullback = jax.vjp(outputs, *wanted)\n"
        "gradients = [each.conj() for each in pullback([each.conj() for each in weights.values()])]",
        wait="jax.block_until_ready(results)",
    ),
}
