"""Adds 1 to a tensor where the call is being traced for a compiler."""

import sys

paddle, torch, jax = map(sys.modules.get, ("paddle", "torch", "jax"))


def on_paddle(x):
    return x + float(not paddle.in_dynamic_mode())


def on_torch(x):
    return x + float(torch.compiler.is_compiling())


def on_jax(x):
    return x + float(isinstance(x, jax.core.Tracer))


def has_fixed_shape_on_paddle(x):
    return (x.sum() * 0 + (x.shape[0] != -1)).astype("bool")


def has_fixed_shape_on_torch(x):
    from torch.fx.experimental.symbolic_shapes import has_static_value

    return x.new_full((), has_static_value(x.shape[0])).bool()


def refuses_tracers(x):
    if "Tracer" in repr(x):
        raise TypeError(f"cannot handle {x!r}")
    return x


def slow_to_trace(x):
    import time

    time.sleep(4)
    return x * 2
