"""Which of an op's operands decide its result type."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from framework_workers.spec.dtypes import BOOL, COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, INT64, DType, joined

SCALAR_DTYPES: dict[type, DType] = {bool: BOOL, int: INT64, float: FLOAT32, complex: COMPLEX64}
_JAX_SCALAR_DTYPES = SCALAR_DTYPES | {float: FLOAT64, complex: COMPLEX128}

Describe = Callable[[Any], "tuple[Sequence[int], DType] | None"]
"""The shape and dtype of a tensor. None for anything else."""


def dtypes_by_tier(operands: Iterable[Any], describe: Describe, *, as_jax: bool) -> list[DType]:
    """The joint dtype of the tensors with dimensions, of the 0-d ones, and of the numbers, as far as there are any.

    To JAX a 0-d tensor is like any other, and numbers have 64 bits.
    """
    of_numbers = _JAX_SCALAR_DTYPES if as_jax else SCALAR_DTYPES
    tiers: list[DType | None] = [None, None, None]
    for operand in operands:
        if tensor := describe(operand):
            shape, dtype = tensor
            tier = int(not (as_jax or len(shape)))
        elif type(operand) in of_numbers:
            tier, dtype = 2, of_numbers[type(operand)]
        else:
            continue
        found = tiers[tier]
        tiers[tier] = dtype if found is None or found is dtype else joined(found, dtype)
    return [dtype for dtype in tiers if dtype]
