"""The shapes of losses, which ATen's reductions give by number."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.axes import reduced_shape
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.results.common import (
    Shape,
    broadcast,
)

_UNREDUCED = ("none", 0, None)


def per_element(x: TensorSpec, reduction: Any, label: Any = None) -> Shape:
    return broadcast(x, label) if reduction in _UNREDUCED else ()


def per_sample(x: TensorSpec, reduction: Any = "none", axis: int = -1) -> Shape:
    """`axis` is that of the classes or the features."""
    return tuple(reduced_shape(x.shape, axis if x.ndim > 1 else 0, False)) if reduction in _UNREDUCED else ()


def per_sequence(input_lengths: Any, reduction: Any) -> Shape:
    return broadcast(input_lengths) if reduction in _UNREDUCED else ()


def alignments(log_probs: TensorSpec, labels: TensorSpec) -> Shape:
    """CTC's table, which has each label and the blanks between them at each step of time."""
    return *log_probs.shape[:-1], 2 * labels.shape[-1] + 1
