"""torch, in a test's own process."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Generator
from typing import Any

import torch

from framework_workers.backends.torch import TorchBackend
from framework_workers.backends.torch.precision import use_full_precision
from framework_workers.inprocess import Guest, Opchecked, backend_settings
from framework_workers.inprocess.opcheck import opcheck_calls
from framework_workers.spec import Device

_OLDER_SWITCHES = (
    "cudnn.allow_tf32",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
)
_NEWER_SWITCHES = tuple(
    f"{owner}.fp32_precision"
    for owner in ("cuda.matmul", "mkldnn.matmul", "cudnn", "cudnn.conv", "cudnn.rnn")
)
"""Under `torch.backends`. Setting an older switch also sets newer ones, so these are put back last."""


class TorchGuest(TorchBackend, Guest):
    @classmethod
    @contextlib.contextmanager
    def visiting(cls, device: Device) -> Generator[Guest]:
        guest = cls(backend_settings(device))
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.random.fork_rng([device.device_id] if guest.on_gpu else []))
            if guest.on_gpu:
                stack.enter_context(torch.cuda.device(device.device_id))
                stack.enter_context(full_precision())
            # Under the test's own `no_grad`, neither side would give a gradient, and none would be compared.
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.enable_grad())
            yield guest

    def _configure(self, threads: int) -> None:
        """Nothing is set for the whole process."""

    def seed(self, seed: int) -> None:
        """`torch.manual_seed` would reach the other GPUs too."""
        torch.default_generator.manual_seed(seed)
        if self.on_gpu:
            torch.cuda.manual_seed(seed)

    def state_of(self, value: Any) -> dict[str, Any] | None:
        if isinstance(value, torch.nn.Module):
            attributes = [
                (f"{path}.{name}".removeprefix("."), each)
                for path, module in value.named_modules()
                for name, each in vars(module).items()
                if isinstance(each, torch.Tensor)
            ]
            found = [*value.named_parameters(), *value.named_buffers(), *attributes]
        elif isinstance(value, torch.Tensor):
            found = [("", value)]
        else:
            return None
        # `torch.compile` wraps a module in another, under that name.
        return {name.replace("_orig_mod.", ""): each for name, each in found if self._is_plain(each)}

    def _is_plain(self, tensor: Any) -> bool:
        is_ordinary = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout is torch.strided
        has_values = is_ordinary and tensor.dtype in self._names and not (tensor.is_meta or tensor.is_nested)
        return has_values and not tensor.is_inference()

    def is_trainable(self, tensor: Any) -> bool:
        return tensor.requires_grad

    def laid_out_like(self, original: Any, tensor: Any) -> Any:
        return torch.empty_like(original, dtype=tensor.dtype).copy_(tensor)

    def opcheck(self, run: Callable[[], object]) -> Opchecked | None:
        return opcheck_calls(run)


@contextlib.contextmanager
def full_precision() -> Generator[None]:
    """As in a worker, but only meanwhile.

    A switch that this build lacks, or refuses to read once both kinds have been set, is not put back.
    """
    undo: list[Callable[[], None]] = []
    with contextlib.suppress(RuntimeError):
        undo.append(
            functools.partial(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        )
    for path in (*_OLDER_SWITCHES, *_NEWER_SWITCHES):
        *owners, switch = path.split(".")
        with contextlib.suppress(AttributeError, RuntimeError):
            owner = functools.reduce(getattr, owners, torch.backends)
            undo.append(functools.partial(setattr, owner, switch, getattr(owner, switch)))
    try:
        use_full_precision()
        yield
    finally:
        for put_back in undo:
            put_back()
