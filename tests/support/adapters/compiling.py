"""Adds 1 to a tensor where the call is being traced for a compiler."""

import sys

paddle, torch, jax = map(sys.modules.get, ("paddle", "torch", "jax"))


def on_paddle(x):
    return x + float(not paddle.in_dynamic_mode())


def on_torch(x):
    return x + float(torch.compiler.is_compiling())


def on_jax(x):
    return x + float(isinstance(x, jax.core.Tracer))
