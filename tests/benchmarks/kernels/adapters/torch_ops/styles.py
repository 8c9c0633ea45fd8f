"""Two habits of references that people write themselves."""

import functools

import torch


def float32_inside(reference):
    """`x.float()` on the way in, and `.to(x.dtype)` on the way out, even for float64."""

    @functools.wraps(reference)
    def wrapped(**tensors):
        dtype = next(iter(tensors.values())).dtype
        results = reference(
            **{name: each.float() if each.is_floating_point() else each for name, each in tensors.items()}
        )
        return tuple(each.to(dtype) for each in results) if isinstance(results, tuple) else results.to(dtype)

    return wrapped


def refuses_float64(reference):
    @functools.wraps(reference)
    def wrapped(**tensors):
        if any(each.dtype == torch.float64 for each in tensors.values()):
            raise TypeError("expected float16, bfloat16 or float32")
        return reference(**tensors)

    return wrapped
