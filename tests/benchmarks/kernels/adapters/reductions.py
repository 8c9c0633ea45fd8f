"""The reductions from which kernels are built, so that one kernel can run with any accumulator."""

import torch


class Reducer:
    """Adds with one accumulator in the forward pass, and with another in the backward pass.

    Each result is accumulated in float32 and rounded once to its operand's dtype, as the frameworks do.
    """

    def __init__(self, forward, backward):
        self.forward, self.backward = forward, backward

    def sum(self, x, axis=-1):
        """The axis is kept, with length 1."""
        return _Sum.apply(x, axis, self)

    def mean(self, x, axis=-1):
        return (self.sum(x.float(), axis) / x.shape[axis]).to(x.dtype)

    def spread(self, x, like):
        """Broadcast to the shape of `like`. The backward pass of that is a reduction."""
        return _Spread.apply(x, like.shape, self)

    def matmul(self, left, right):
        """Both must have the same batch axes."""
        return _Matmul.apply(left, right, self)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, axis, reducer):
        ctx.shape = x.shape
        return reducer.forward.total(x.float().movedim(axis, -1)).unsqueeze(axis).to(x.dtype)

    @staticmethod
    def backward(ctx, gradient):
        return gradient.expand(ctx.shape), None, None


class _Spread(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, shape, reducer):
        ctx.shape, ctx.reducer = x.shape, reducer
        return x.expand(shape)

    @staticmethod
    def backward(ctx, gradient):
        padded = (1,) * (gradient.ndim - len(ctx.shape)) + tuple(ctx.shape)
        axes = [axis for axis, length in enumerate(padded) if length == 1]
        terms = gradient.float().movedim(axes, list(range(-len(axes), 0))).flatten(-len(axes))
        return ctx.reducer.backward.total(terms).reshape(ctx.shape).to(gradient.dtype), None, None


class _Matmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx, left, right, reducer):
        ctx.save_for_backward(left, right)
        ctx.reducer = reducer
        return reducer.forward.product(left.float(), right.float()).to(left.dtype)

    @staticmethod
    def backward(ctx, gradient):
        left, right = ctx.saved_tensors
        product = ctx.reducer.backward.product
        by_left = product(gradient.float(), right.float().mT)
        by_right = product(left.float().mT, gradient.float())
        return by_left.to(left.dtype), by_right.to(right.dtype), None
