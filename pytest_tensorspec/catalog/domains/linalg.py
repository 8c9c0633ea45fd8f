"""Rules for the inputs of linear algebra."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import (
    MOST_LITERAL_VALUES,
    Arguments,
    constrained,
    each_tensor,
    slots,
    with_elements,
    with_norms_near,
)

_COARSE_TOLERANCE = 0.01
"""Far above what rounding leaves of a singular value that is 0."""

# Rules for products, contractions and norms.


def contracted_axes(value: Any, call: Arguments) -> Any:
    """Values for tensors that serve as tensordot's axes, which pair axes of equal length."""
    x, y = call["x"].shape, call["y"].shape
    if isinstance(value, TensorSpec):
        if math.prod(max(length, 1) for length in value.shape) > MOST_LITERAL_VALUES:
            return value
        lists = [[None] * value.shape[-1]] * (value.shape[0] if value.ndim > 1 else 1)
    else:
        lists = [slots(item) for item in value]
    first, second = list(lists[0]), list(lists[:2][-1])
    for at in range(max(len(first), len(second))):
        shared = len(lists) == 1 or at >= min(len(first), len(second))
        given = [axes[at] if at < len(axes) else None for axes in (first, second)]
        if None not in given:
            continue
        pairs = [
            (i, j)
            for i in _candidates(given[0], first, len(x))
            for j in _candidates(given[1], second, len(y))
            if x[i] == y[j] and (i == j or not shared)
        ]
        for axes, axis in zip((first, second), pairs[0], strict=True):
            if at < len(axes):
                axes[at] = axis
    ignored = [0 for axes in lists[2:] for _ in axes]
    return with_elements(value, first + second + ignored)


def _candidates(given: int | None, taken: list[Any], ndim: int) -> list[int]:
    return [axis for axis in range(ndim) if axis not in taken] if given is None else [given]


@each_tensor
def around_max_norm(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """For `renorm`: some slices that it scales down, and some that it leaves alone."""
    slice_size = spec.size // spec.shape[call["axis"]]
    return with_norms_near(spec, call["max_norm"], call["p"], slice_size)


# Rules for the inputs of decompositions and solvers.


@each_tensor
def hermitian_if(spec: TensorSpec, call: Arguments, flag: str) -> TensorSpec:
    """Symmetric or Hermitian matrices where another argument promises them."""
    return constrained(spec, {"symmetric": True, "hermitian": True}) if call[flag] else spec


@each_tensor
def of_any_rank(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """For `matrix_rank`: singular matrices too, unless a tolerance is so fine that rounding would decide."""
    given = [call[name] for name in ("tol", "atol", "rtol") if call[name] is not None]
    is_coarse = not given or any(isinstance(each, TensorSpec) or each >= _COARSE_TOLERANCE for each in given)
    return constrained(hermitian_if(spec, call, flag="hermitian"), {"random_rank": is_coarse})


@each_tensor
def dominant_unless(spec: TensorSpec, call: Arguments, flag: str) -> TensorSpec:
    """Matrices that need no pivoting where another argument turns it off."""
    return spec if call[flag] else constrained(spec, {"diagonally_dominant": True})


@each_tensor
def pivots(spec: TensorSpec, call: Arguments, of: str) -> TensorSpec:
    """Rows of another argument, counted from 1."""
    return constrained(spec, {"low": 1, "high": max(call[of].shape[-2], 1) + 1})


@each_tensor
def frequencies(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Positive whole numbers, also in a float tensor."""
    if spec.dtype.inexact:
        return spec.with_values([1 + at % 4 for at in range(spec.size)] if spec.size <= 1 << 12 else 2)
    return constrained(spec, {"low": 1, "high": 5})


@each_tensor
def cholesky_factor(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Well-conditioned matrices, zero outside the triangle that the argument `upper` names."""
    triangle = "upper_triangular" if call["upper"] else "lower_triangular"
    return constrained(spec, {"diagonally_dominant": True, triangle: True})
