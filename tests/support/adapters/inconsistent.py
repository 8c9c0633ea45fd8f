"""torch kernels that disagree with themselves, each in a way that only a check can see."""

import os
import signal

import torch


def _with_derivatives(forward, backward, tangent=None):
    """`backward` and `tangent` take the input and the vector."""

    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            ctx.save_for_forward(x)
            return forward(x)

        @staticmethod
        def backward(ctx, *cotangents):
            return backward(*ctx.saved_tensors, *cotangents)

    if tangent:
        Kernel.jvp = staticmethod(lambda ctx, vector: tangent(*ctx.saved_tensors, vector))
    return Kernel.apply


def _cosine(x, vector):
    return x.cos() * vector


def _one_element_off(x, vector):
    factors = torch.ones_like(x)
    factors[7] = 1.02
    return _cosine(x, vector) * factors


def _ignores_strides(x):
    return x.as_strided(x.shape, torch.empty(x.shape).stride()) * 2


def _on_strides(action):
    def kernel(x):
        if not x.is_contiguous():
            action(x)
        return x * 2

    return kernel


def _raise(message):
    raise RuntimeError(message)


def _refuses_one_and_misreads_another(x):
    return _raise("x must be contiguous") if x.stride(0) == 1 else _ignores_strides(x)


def _writes_after_its_row(x):
    x.as_strided((1,), (1,), x.storage_offset() + x.shape[-1] * x.stride(-1)).fill_(0)


class _MixesItsBatch(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x * 2

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def vmap(info, in_dims, x):
        return x.movedim(in_dims[0], 0).roll(1, 0) * 2, 0


_KERNELS = {
    "one element of the gradient": _with_derivatives(torch.sin, _one_element_off),
    "tangent": _with_derivatives(torch.sin, _cosine, lambda x, v: 1.001 * _cosine(x, v)),
    "gradient beside a right tangent": _with_derivatives(torch.sin, lambda x, v: -_cosine(x, v), _cosine),
    "half of the second derivative": _with_derivatives(lambda x: x**3, lambda x, v: 3 * x * x.detach() * v),
    "no second derivative": _with_derivatives(torch.sin, lambda x, v: _cosine(x.detach(), v)),
    "no second derivative, and a wrong first": _with_derivatives(
        torch.sin, lambda x, v: 2 * _cosine(x.detach(), v)
    ),
    "beside a kink": _with_derivatives(torch.relu, lambda x, v: 1.01 * (x > 0) * v),
    "beside a NaN": _with_derivatives(torch.log, lambda x, v: 1.01 * v / x),
    "beside a tie": _with_derivatives(lambda x: x.median(-1).values, lambda x, v: 0 * x + v[:, None] / 3),
    "at zero": _with_derivatives(torch.sin, lambda x, v: _cosine(x, v) * (x != 0)),
    "NaN at zero": _with_derivatives(torch.sin, lambda x, v: _cosine(x, v) * x / x),
    "in float32 inside": _with_derivatives(
        lambda x: x.float().sin().to(x.dtype), lambda x, v: 1.05 * _cosine(x, v)
    ),
    "right in float32 inside": lambda x: x.float().sin().to(x.dtype) / 3,
    "off the diagonal": _with_derivatives(torch.sin, lambda x, v: _cosine(x, v) * (2 - torch.eye(len(x)))),
    "ignores strides": _ignores_strides,
    "ignores the cotangent's strides": _with_derivatives(lambda x: x * 2, lambda x, v: _ignores_strides(v)),
    "refuses strides": _on_strides(lambda x: _raise("x must be contiguous")),
    "refuses one layout and misreads another": _refuses_one_and_misreads_another,
    "trips over strides": _on_strides(lambda x: _raise("index 9 is out of bounds")),
    "crashes on strides": _on_strides(lambda x: os.kill(os.getpid(), signal.SIGSEGV)),
    "writes between rows": _on_strides(_writes_after_its_row),
    "garbage on strides": lambda x: x * 2 if x.is_contiguous() else x + int.from_bytes(os.urandom(3), "big"),
    "mixes its batch": _MixesItsBatch.apply,
    "trusts the stride of one row": lambda x: x * 2 if x.stride(0) else x * 0,
    "sine": torch.sin,
    "cube": lambda x: x**3,
    "double": lambda x: x * 2,
}


def kernel(x, how):
    return _KERNELS[how](x)
