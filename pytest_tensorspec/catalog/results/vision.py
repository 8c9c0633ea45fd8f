"""The shapes of object detection's results."""

from __future__ import annotations

from typing import Any

from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import leaves
from pytest_tensorspec.catalog.results.common import (
    Shape,
    lengths,
)


def regions(x: TensorSpec, boxes: TensorSpec, output_size: Any, by_position: bool = False) -> Shape:
    """`by_position` gives each place of a region channels of its own."""
    height, width = (lengths(output_size) * 2)[:2]
    return boxes.shape[0], x.shape[1] // (height * width if by_position else 1), height, width


def coded_boxes(prior_box: TensorSpec, target_box: TensorSpec) -> Shape:
    return target_box.shape if target_box.ndim == 3 else (target_box.shape[0], *prior_box.shape)


def prior_boxes(x: TensorSpec, min_sizes: Any, max_sizes: Any, aspect_ratios: Any, flip: bool) -> list[Shape]:
    """The boxes and their variances."""
    ratios = 1 + len(set(leaves(aspect_ratios)) - {1}) * (1 + flip)
    count = len(leaves(min_sizes)) * ratios + len(leaves(max_sizes or ()))
    return [(*x.shape[2:], count, 4)] * 2
