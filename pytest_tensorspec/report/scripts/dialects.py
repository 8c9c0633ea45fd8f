"""How a script says things to each framework. To `roles.Preparer`, a dialect is a backend that writes code."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from framework_workers.datagen.storage import decode, is_bits
from framework_workers.spec import Device, DType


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
    wanting_gradient: str
    copied: str
    is_tensor: str
    to_numpy: str
    gradients: str
    """Of `cotangents`, by the names of `results`, with respect to the tensors in `wanted`."""

    def dtype(self, dtype: DType) -> Code:
        return Code(
            self.dtype_named.format("bool_" if self.module == "jax" and dtype.kind == "bool" else dtype.name)
        )

    def cast(self, tensor: str, dtype: DType) -> Code:
        return Code(self.converted.format(tensor, self.dtype(dtype)))

    def tensor(self, stored: np.ndarray, dtype: DType) -> Code:
        made = Code(self.new.format(array(decode(stored, dtype))))
        return self.cast(made, dtype) if is_bits(dtype) else made

    def place(self, device: Device) -> Any:
        if self.module == "jax":
            return Code(f"jax.devices({device.kind!r})[{device.device_id}]")
        return str(device).replace("cuda", "gpu") if self.module == "paddle" else str(device)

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
        "{0} = paddle.stack([{0}, paddle.zeros_like({0})], -1).flatten(-2)[..., ::2].detach()",
        "{}.stop_gradient = False",
        "{}.clone()",
        "isinstance(value, paddle.Tensor)",
        "value = value.to_dense() if value.is_sparse() else value\n"
        '    return (value.astype("float32") if value.dtype == paddle.bfloat16 else value).numpy()',
        "names = [name for name in cotangents if not results[name].stop_gradient]\n"
        "outputs = [results[name].to_dense() if results[name].is_sparse() else results[name] for name in names]\n"
        "weights = [paddle.to_tensor(cotangents[name]).astype(results[name].dtype) for name in names]\n"
        "gradients = paddle.grad(outputs, wanted, weights, allow_unused=True) if names else [None] * len(wanted)",
    ),
    "torch": Dialect(
        "torch",
        "import torch\n\ntorch.set_default_device({device!r})",
        "TorchNamespace",
        "torch.tensor({})",
        "torch.{}",
        "{}.to({})",
        "{0} = torch.stack([{0}, torch.zeros_like({0})], -1).flatten(-2)[..., ::2]",
        "{}.requires_grad_()",
        "{}.clone()",
        "isinstance(value, torch.Tensor)",
        "return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)",
        "names = [name for name in cotangents if results[name].requires_grad]\n"
        "weights = [torch.tensor(cotangents[name]).to(results[name].dtype) for name in names]\n"
        "outputs = [results[name] for name in names]\n"
        "gradients = [None] * len(wanted)\n"
        "if names:\n"
        "    gradients = torch.autograd.grad(outputs, wanted, weights, allow_unused=True)",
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
        "outputs = lambda *wanted: [dict(named(call(**dict(zip(by, wanted)))))[name] for name in cotangents]\n"
        "_, pullback = jax.vjp(outputs, *wanted)\n"
        "weights = [jnp.asarray(np.conj(cotangents[name]), results[name].dtype) for name in cotangents]\n"
        "gradients = [each.conj() for each in pullback(weights)]",
    ),
}
