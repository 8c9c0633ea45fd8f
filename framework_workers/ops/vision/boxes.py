"""Boxes, given as (x1, y1, x2, y2). A `pixel` of 1 says that a box includes its last row and column."""

from __future__ import annotations

import itertools
import math
from typing import Any


def extent(boxes: Any, pixel: float) -> Any:
    """Each box's width and height."""
    return boxes[..., 2:] - boxes[..., :2] + pixel


def corners(xp: Any, centre: Any, size: Any, pixel: float = 0) -> Any:
    """Boxes from their centres and sizes."""
    return xp.concatenate([centre - size / 2, centre + size / 2 - pixel], -1)


def overlap(xp: Any, first: Any, second: Any, pixel: float = 0) -> Any:
    """Intersection over union."""
    common = xp.minimum(first[..., 2:], second[..., 2:]) - xp.maximum(first[..., :2], second[..., :2])
    shared = xp.prod(xp.where(common < 0, 0, common + pixel), -1)
    union = xp.prod(extent(first, pixel), -1) + xp.prod(extent(second, pixel), -1) - shared
    return xp.where(shared > 0, shared / union, 0)


def decoded(xp: Any, priors: Any, deltas: Any, pixel: float, most_growth: float = math.inf) -> Any:
    """The boxes that `deltas` encode: shifts of the priors' centres, and logarithms of their growth."""
    size = extent(priors, pixel)
    centre = deltas[..., :2] * size + (priors[..., :2] + size / 2)
    return corners(xp, centre, xp.exp(xp.clip(deltas[..., 2:], None, most_growth)) * size, pixel)


def box_coder(
    xp: Any,
    prior_box: Any,
    prior_box_var: Any,
    target_box: Any,
    code_type: str,
    box_normalized: bool,
    axis: int,
) -> Any:
    pixel = int(not box_normalized)
    variance = xp.asarray(1 if prior_box_var is None else prior_box_var, dtype=prior_box.dtype)
    if code_type == "decode_center_size":
        variance = xp.expand_dims(variance, axis) if variance.ndim == 2 else variance
        return decoded(xp, xp.expand_dims(prior_box, axis), variance * target_box, pixel)
    if code_type != "encode_center_size":
        raise ValueError(f"unknown code_type {code_type!r}")
    size, targets = extent(prior_box, pixel), target_box[:, None]
    shift = (targets[..., :2] + targets[..., 2:]) / 2 - (prior_box[:, :2] + size / 2)
    return xp.concatenate([shift / size, xp.log(xp.abs(extent(targets, pixel) / size))], -1) / variance


def _as_list(value: Any) -> list[float]:
    return list(value) if isinstance(value, (list, tuple)) else [] if value is None else [value]


def _prior_sizes(min_sizes: Any, max_sizes: Any, aspect_ratios: Any, flip: bool, squares_first: bool) -> Any:
    """The width and height of each box at one place."""
    ratios = [1.0]
    for ratio in _as_list(aspect_ratios):
        if all(abs(ratio - earlier) >= 1e-6 for earlier in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    sizes = []
    for least, most in itertools.zip_longest(_as_list(min_sizes), _as_list(max_sizes)):
        own = [[least * math.sqrt(ratio), least / math.sqrt(ratio)] for ratio in ratios]
        if most is not None:
            own.insert(1 if squares_first else len(own), [math.sqrt(least * most)] * 2)
        sizes += own
    return sizes


def cells(xp: Any, height: int, width: int, dtype: Any) -> Any:
    """The (x, y) of each cell of a grid."""
    columns, rows = xp.meshgrid(xp.arange(width, dtype=dtype), xp.arange(height, dtype=dtype), indexing="xy")
    return xp.stack([columns, rows], -1)


def prior_box(
    xp: Any,
    input: Any,
    image: Any,
    min_sizes: Any,
    max_sizes: Any,
    aspect_ratios: Any,
    variance: Any,
    flip: bool,
    clip: bool,
    steps: Any,
    offset: float,
    min_max_aspect_ratios_order: bool,
) -> tuple[Any, Any]:
    sizes = _prior_sizes(min_sizes, max_sizes, aspect_ratios, flip, min_max_aspect_ratios_order)
    grid, whole = (xp.asarray([each.shape[3], each.shape[2]], dtype=input.dtype) for each in (input, image))
    step = whole / grid if 0 in steps else xp.asarray(steps, dtype=input.dtype)
    centres = (cells(xp, *input.shape[2:], input.dtype)[:, :, None] + offset) * step
    boxes = corners(xp, centres / whole, xp.asarray(sizes, dtype=input.dtype) / whole)
    variances = xp.zeros_like(boxes) + xp.asarray(variance, dtype=input.dtype)
    return xp.clip(boxes, 0, 1) if clip else boxes, variances


def distribute_fpn_proposals(
    xp: Any,
    fpn_rois: Any,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
    rois_num: list[int],
) -> tuple[list[Any], Any, list[Any]]:
    area = xp.prod(xp.clip(extent(fpn_rois, int(pixel_offset)), 0, None), -1)
    level = xp.clip(xp.floor(xp.log2(xp.sqrt(area) / refer_scale + 1e-6) + refer_level), min_level, max_level)
    members = [level == each for each in range(min_level, max_level + 1)]
    images = list(itertools.pairwise([0, *itertools.accumulate(rois_num)]))
    counts = [xp.astype(xp.stack([mask[a:b].sum() for a, b in images]), xp.int32) for mask in members]
    restore = xp.argsort(xp.argsort(level, stable=True))
    return [fpn_rois[mask] for mask in members], xp.astype(restore[:, None], xp.int32), counts
