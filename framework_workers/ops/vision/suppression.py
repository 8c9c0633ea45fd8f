"""Non-maximum suppression, and the proposals that it selects."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.vision.boxes import decoded, extent, overlap
from framework_workers.spec import Unsupported

_MOST_GROWTH = math.log(1000 / 16)
"""Faster R-CNN's limit on the logarithm of a proposal's size over its anchor's."""


def _best_first(xp: Any, scores: Any, count: int = -1) -> Any:
    """The order along the last axis. A negative count means all."""
    return xp.argsort(-scores, stable=True)[..., : count if count >= 0 else None]


def _greedy(
    xp: Any, boxes: Any, threshold: float, *, pixel: int = 0, eta: float = 1.0, most: float = math.inf
) -> Any:
    """The positions of the boxes that no earlier survivor overlaps by more than the threshold."""
    kept, positions, worst = [], xp.arange(len(boxes)), xp.zeros(len(boxes), dtype=boxes.dtype)
    while len(kept) < most and (free := (positions > (kept or [-1])[-1]) & (worst <= threshold)).any():
        best = xp.argmax(xp.astype(free, xp.int32))
        kept.append(int(best))
        worst = xp.maximum(worst, overlap(xp, boxes[best], boxes, pixel))
        if eta < 1 and threshold > 0.5:
            threshold *= eta
    return xp.asarray(kept, dtype=xp.int64)


def nms(
    xp: Any,
    boxes: Any,
    iou_threshold: float,
    scores: Any,
    category_idxs: Any,
    categories: Any,
    top_k: int | None,
) -> Any:
    order = xp.arange(len(boxes)) if scores is None else _best_first(xp, scores)
    if scores is None or category_idxs is None:
        return order[_greedy(xp, boxes[order], iou_threshold)][:top_k]
    groups = [order[category_idxs[order] == category] for category in set(categories)]
    kept = xp.concatenate([group[_greedy(xp, boxes[group], iou_threshold)] for group in groups])
    return kept[_best_first(xp, scores[kept])][:top_k]


def _decay(xp: Any, boxes: Any, pixel: int, sigma: float | None) -> Any:
    """The factor on the score of each box, from those before it. Without `sigma` it is linear."""
    overlaps = xp.triu(overlap(xp, boxes[..., None, :], boxes[..., None, :, :], pixel), 1)
    own = xp.max(overlaps, axis=-2)[..., None]
    factors = (1 - overlaps) / (1 - own) if sigma is None else xp.exp((own**2 - overlaps**2) * sigma)
    return xp.min(xp.where(factors < 1, factors, 1), axis=-2)


def matrix_nms(
    xp: Any,
    bboxes: Any,
    scores: Any,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool,
    gaussian_sigma: float,
    background_label: int,
    normalized: bool,
    return_index: bool,
    return_rois_num: bool,
) -> tuple[Any, Any, Any]:
    rows, indices = [], []
    for at, (boxes, all_scores) in enumerate(zip(bboxes, scores, strict=True)):
        order = _best_first(xp, all_scores, nms_top_k)
        labels = xp.zeros_like(order) + xp.arange(len(order))[:, None]
        before = xp.take_along_axis(all_scores, order, -1)
        after = before * _decay(
            xp, boxes[order], int(not normalized), gaussian_sigma if use_gaussian else None
        )
        passed = (labels != background_label) & (before > score_threshold) & (after > post_threshold)
        best = _best_first(xp, xp.where(passed, after, -math.inf).reshape(-1), keep_top_k)[
            : int(passed.sum())
        ]
        label, score, index = (each.reshape(-1, 1)[best] for each in (labels, after, order))
        rows.append(xp.concatenate([xp.astype(label, boxes.dtype), score, boxes[index[:, 0]]], -1))
        indices.append(xp.astype(index + at * len(boxes), xp.int32))
    counts = xp.asarray([len(each) for each in rows], dtype=xp.int32)
    return (
        xp.concatenate(rows),
        counts if return_rois_num else None,
        xp.concatenate(indices) if return_index else None,
    )


def generate_proposals(
    xp: Any,
    scores: Any,
    bbox_deltas: Any,
    img_size: Any,
    anchors: Any,
    variances: Any,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool,
    return_rois_num: bool,
) -> tuple[Any, Any, Any]:
    """No box under one pixel is kept, and an image that is left with none gets one of zeros."""
    if scores.dtype != anchors.dtype:
        raise Unsupported("Paddle defines generate_proposals for scores and anchors of one dtype")
    pixel, most, rows = int(pixel_offset), post_nms_top_n if post_nms_top_n > 0 else math.inf, []
    for at in range(len(scores)):
        own = xp.moveaxis(scores[at], 0, -1).reshape(-1)
        order = _best_first(xp, own, pre_nms_top_n or -1)
        deltas = variances.reshape(-1, 4) * xp.moveaxis(bbox_deltas[at], 0, -1).reshape(-1, 4)
        boxes = decoded(xp, anchors.reshape(-1, 4)[order], deltas[order], pixel, _MOST_GROWTH)
        limits = xp.stack([img_size[at, 1], img_size[at, 0]] * 2) - pixel
        boxes = xp.clip(xp.minimum(boxes, xp.astype(limits, boxes.dtype)), 0, None)
        found = xp.concatenate([boxes, own[order][:, None]], -1)
        found = found[xp.all(extent(boxes, pixel) >= max(min_size, 1), -1)]
        if nms_thresh > 0:
            found = found[_greedy(xp, found[:, :4], nms_thresh, pixel=pixel, eta=eta, most=most)]
        rows.append(found if len(found) else xp.zeros((1, 5), dtype=found.dtype))
    counts = xp.asarray([len(each) for each in rows], dtype=xp.int32)
    found = xp.concatenate([xp.zeros((0, 5), dtype=scores.dtype), *rows])
    return found[:, :4], found[:, 4:], counts if return_rois_num else None
