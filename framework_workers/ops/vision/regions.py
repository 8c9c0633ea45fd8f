"""Ops that read a feature map in regions, or between its cells."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

from framework_workers.ops.vision import conventions
from framework_workers.ops.vision.conventions import Span, as_pair

Boxes = list[list[float]]


def _by_image(x: Any, boxes: Boxes, boxes_num: list[int]) -> list[tuple[Any, Boxes]]:
    """Each image's feature map, with the boxes that belong to it."""
    if sum(boxes_num) != len(boxes):
        raise ValueError(f"boxes_num counts {sum(boxes_num)} boxes, but there are {len(boxes)}")
    bounds = itertools.pairwise([0, *itertools.accumulate(boxes_num)])
    return [(image, boxes[first:end]) for image, (first, end) in zip(x, bounds, strict=True)]


def _weighted(
    xp: Any, x: Any, boxes: Boxes, boxes_num: list[int], sizes: list[int], bins: Callable[..., Any], sums: str
) -> Any:
    """Pools with weights that are a product of one for the row and one for the column."""

    def weights(own: Boxes, axis: int) -> Any:
        shape = sizes[axis], x.shape[axis - 2]
        values = [bins(box[1 - axis], box[3 - axis], *shape) for box in own]
        return xp.asarray(values, dtype=x.dtype).reshape(len(own), *shape)

    images = _by_image(x, boxes, boxes_num)
    return xp.concatenate([xp.einsum(sums, image, weights(own, 0), weights(own, 1)) for image, own in images])


def roi_align(
    xp: Any,
    x: Any,
    boxes: Boxes,
    boxes_num: list[int],
    output_size: Any,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Any:
    bins = partial(conventions.bilinear_bins, scale=spatial_scale, samples=sampling_ratio, aligned=aligned)
    return _weighted(xp, x, boxes, boxes_num, as_pair(output_size), bins, "chw,rih,rjw->rcij")


def psroi_pool(
    xp: Any, x: Any, boxes: Boxes, boxes_num: list[int], output_size: Any, spatial_scale: float
) -> Any:
    height, width = sizes = as_pair(output_size)
    rounded = float if x.dtype == xp.float64 else conventions.round_to_float32
    bins = partial(conventions.averaging_bins, scale=spatial_scale, rounded=rounded)
    x = x.reshape(len(x), x.shape[1] // (height * width), height, width, *x.shape[2:])
    return _weighted(xp, x, boxes, boxes_num, sizes, bins, "cijhw,rih,rjw->rcij")


def _largest_in(xp: Any, x: Any, spans: list[Span]) -> Any:
    """Takes axis 1 away, and adds a last one for the spans. An empty span gives 0."""
    parts = [xp.max(x[:, a:b], axis=1) if a < b else xp.sum(x[:, :0], axis=1) for a, b in spans]
    return xp.stack(parts, -1)


def roi_pool(
    xp: Any, x: Any, boxes: Boxes, boxes_num: list[int], output_size: Any, spatial_scale: float
) -> Any:
    height, width = as_pair(output_size)
    pooled = [xp.zeros((0, x.shape[1], height, width), dtype=x.dtype)]
    for image, own in _by_image(x, boxes, boxes_num):
        for left, top, right, bottom in own:
            rows = conventions.pooling_bins(top, bottom, height, x.shape[2], spatial_scale)
            columns = conventions.pooling_bins(left, right, width, x.shape[3], spatial_scale)
            pooled.append(_largest_in(xp, _largest_in(xp, image, rows), columns)[None])
    return xp.concatenate(pooled)


def _interpolated(xp: Any, x: Any, rows: Any, columns: Any) -> Any:
    """The last two axes of `x`, read bilinearly at a list of points. Outside it there are zeros."""
    height, width = x.shape[-2:]
    flat, total = x.reshape(*x.shape[:-2], height * width), 0
    top, left = xp.floor(rows), xp.floor(columns)
    down, right = rows - top, columns - left
    for row, row_share in ((top, 1 - down), (top + 1, down)):
        for column, column_share in ((left, 1 - right), (left + 1, right)):
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            cell = xp.astype(row, xp.int64) * width + xp.astype(column, xp.int64)
            total = total + xp.take_along_axis(flat, cell * inside, -1) * (row_share * column_share * inside)
    return total


def deform_conv2d(
    xp: Any,
    x: Any,
    offset: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    deformable_groups: int,
    groups: int,
    mask: Any,
) -> Any:
    (batch, channels, *lengths), (filters, _, *kernel) = x.shape, weight.shape
    working = xp.promote_types(x.dtype, xp.float32)  # Half precision cannot hold a position between cells.
    rows, columns = (
        xp.arange(size)[:, None] * gap + xp.arange(-pad, length + pad - (size - 1) * gap, step)
        for length, size, step, pad, gap in zip(
            lengths, kernel, as_pair(stride), as_pair(padding), as_pair(dilation), strict=True
        )
    )
    places, taps = (rows.shape[1], columns.shape[1]), kernel[0] * kernel[1]
    offset = xp.astype(offset, working).reshape(batch, deformable_groups, *kernel, 2, *places)
    points = batch, deformable_groups, 1, taps * places[0] * places[1]
    seen = _interpolated(
        xp,
        xp.astype(x, working).reshape(batch, deformable_groups, channels // deformable_groups, *lengths),
        (offset[..., 0, :, :] + rows[:, None, :, None]).reshape(points),
        (offset[..., 1, :, :] + columns[:, None]).reshape(points),
    )
    if mask is not None:
        seen = seen * mask.reshape(points)
    terms = channels // groups * taps
    kernels = xp.astype(weight, working).reshape(groups, filters // groups, terms)
    out = (kernels @ seen.reshape(batch, groups, terms, places[0] * places[1])).reshape(
        batch, filters, *places
    )
    return xp.astype(out if bias is None else out + bias[:, None, None], x.dtype)
