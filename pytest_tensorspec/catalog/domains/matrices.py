"""Rules for the inputs of decompositions and solvers."""

from __future__ import annotations

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains import Arguments, constrained, each_tensor


@each_tensor
def hermitian_if(spec: TensorSpec, call: Arguments, flag: str) -> TensorSpec:
    """Symmetric or Hermitian matrices where another argument promises them."""
    return constrained(spec, {"symmetric": True, "hermitian": True}) if call[flag] else spec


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
