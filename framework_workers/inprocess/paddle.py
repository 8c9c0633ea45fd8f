"""Paddle, in a test's own process."""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from typing import Any

import paddle

from framework_workers.backends.paddle import PaddleBackend
from framework_workers.inprocess import Guest, backend_settings
from framework_workers.spec import Device


class PaddleGuest(PaddleBackend, Guest):
    @classmethod
    @contextlib.contextmanager
    def visiting(cls, device: Device) -> Generator[Guest]:
        if not paddle.in_dynamic_mode():
            raise RuntimeError("Paddle is in static mode; call paddle.disable_static() first")
        core = paddle.base.core
        with contextlib.ExitStack() as stack:
            stack.callback(paddle.set_device, paddle.get_device())
            stack.callback(paddle.set_rng_state, paddle.get_rng_state("cpu"), "cpu")
            if device.kind == "cuda" and paddle.is_compiled_with_cuda():
                stack.callback(paddle.set_cuda_rng_state, paddle.get_cuda_rng_state())
                with contextlib.suppress(AttributeError):
                    stack.callback(core.set_cublas_switch, core.get_cublas_switch())
                    stack.callback(core.set_cudnn_switch, core.get_cudnn_switch())
            stack.enter_context(paddle.enable_grad())
            yield cls(backend_settings(device))

    def state_of(self, value: Any) -> dict[str, Any] | None:
        if isinstance(value, paddle.nn.Layer):
            found = [*value.named_parameters(), *value.named_buffers()]
        elif isinstance(value, paddle.Tensor):
            found = [("", value)]
        else:
            return None
        return {name: each for name, each in found if self._is_plain(each)}

    def _is_plain(self, tensor: Any) -> bool:
        has_values = tensor.is_dense() and tensor._is_initialized() and tensor.dtype in self._names
        return has_values and tensor.is_leaf and tensor.is_contiguous()

    def is_trainable(self, tensor: Any) -> bool:
        return not tensor.stop_gradient
