"""YOLOv3's head. Each anchor predicts x, y, width, height, objectness, and a score for each class."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.vision.boxes import cells, corners, overlap


def _by_anchor(xp: Any, x: Any, anchors: int, class_num: int) -> Any:
    """As (image, anchor, row, column, prediction)."""
    return xp.moveaxis(x.reshape(len(x), anchors, 5 + class_num, *x.shape[2:]), 2, -1)


def _predicted_boxes(xp: Any, predictions: Any, anchors: Any, downsample_ratio: int, scale_x_y: float) -> Any:
    """In shares of the image's size."""
    height, width = predictions.shape[2:4]
    grid = xp.asarray([width, height], dtype=predictions.dtype)
    within = (xp.sigmoid(predictions[..., :2]) - 0.5) * scale_x_y + 0.5
    size = xp.exp(predictions[..., 2:4]) * anchors[:, None, None] / downsample_ratio
    return corners(xp, (cells(xp, height, width, predictions.dtype) + within) / grid, size / grid)


def box(
    xp: Any,
    x: Any,
    img_size: Any,
    anchors: Any,
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool,
    scale_x_y: float,
    iou_aware: bool,
    iou_aware_factor: float,
) -> tuple[Any, Any]:
    anchors = xp.asarray(anchors, dtype=x.dtype).reshape(-1, 2)
    predictions = _by_anchor(xp, x[:, len(anchors) * iou_aware :], len(anchors), class_num)
    confidence = xp.sigmoid(predictions[..., 4:5])
    if iou_aware:
        quality = xp.sigmoid(x[:, : len(anchors), :, :, None])
        confidence = confidence ** (1 - iou_aware_factor) * quality**iou_aware_factor
    whole = xp.astype(xp.tile(xp.flip(img_size, 1), (1, 2)), x.dtype)[:, None, None, None]
    boxes = _predicted_boxes(xp, predictions, anchors, downsample_ratio, scale_x_y) * whole
    if clip_bbox:
        boxes = xp.concatenate([xp.clip(boxes[..., :2], 0, None), xp.minimum(boxes, whole - 1)[..., 2:]], -1)
    count = len(anchors) * x.shape[2] * x.shape[3]
    boxes, scores = (
        xp.where(confidence < conf_thresh, 0, each).reshape(len(x), count, each.shape[-1])
        for each in (boxes, confidence * xp.sigmoid(predictions[..., 5:]))
    )
    return boxes, scores


def _cross_entropy(xp: Any, logits: Any, target: Any) -> Any:
    return xp.logaddexp(logits, xp.zeros_like(logits)) - logits * target


def _objectness_loss(xp: Any, logits: Any, ignored: Any, places: Any, matched: Any, scores: Any) -> Any:
    """Where several true boxes fall on one prediction, the last one's score counts."""
    target = xp.zeros_like(logits)
    weight = xp.astype(~ignored, logits.dtype)
    for at in range(places.shape[1]):
        here = matched[:, at, None] & (places[:, at, None] == xp.arange(logits.shape[1]))
        target, weight = xp.where(here, 1, target), xp.where(here, scores[:, at, None], weight)
    return xp.sum(_cross_entropy(xp, logits, target) * weight, -1)


def loss(
    xp: Any,
    x: Any,
    gt_box: Any,
    gt_label: Any,
    anchors: Any,
    anchor_mask: Any,
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Any,
    use_label_smooth: bool,
    scale_x_y: float,
) -> Any:
    """A true box is learnt in its own cell, by the anchor most like it, if that is among `anchor_mask`."""
    (batch, _, height, width), used = x.shape, xp.asarray(anchor_mask)
    anchors, count = xp.asarray(anchors, dtype=x.dtype).reshape(-1, 2), len(used) * height * width
    grid, centre, size = xp.asarray([width, height], dtype=x.dtype), gt_box[..., :2], gt_box[..., 2:]
    real, scores = xp.all(size >= 1e-6, -1), xp.ones_like(gt_box[..., 0]) if gt_score is None else gt_score

    predictions = _by_anchor(xp, x, len(used), class_num)
    boxes = _predicted_boxes(xp, xp.stop_gradient(predictions), anchors[used], downsample_ratio, scale_x_y)
    overlaps = overlap(xp, boxes.reshape(batch, count, 1, 4), corners(xp, centre, size)[:, None])
    ignored = xp.any((overlaps > ignore_thresh) & real[:, None], -1)

    pixels = xp.where(real[..., None], size, 1) * grid * downsample_ratio
    best = xp.argmax(overlap(xp, corners(xp, 0, pixels)[:, :, None], corners(xp, 0, anchors)), -1)
    slots, cell = best[..., None] == used, xp.astype(centre * grid, xp.int64)
    matched = real & xp.any(slots, -1)
    places = (
        (xp.argmax(xp.astype(slots, xp.int32), -1) * height + cell[..., 1]) * width + cell[..., 0]
    ) * matched

    predictions = predictions.reshape(batch, count, 5 + class_num)
    own = xp.take_along_axis(predictions, places[..., None], 1)
    position = _cross_entropy(xp, own[..., :2], centre * grid - cell)
    position = position + xp.abs(own[..., 2:4] - xp.log(pixels / anchors[best]))
    smoothing = 1 / class_num if use_label_smooth else 0
    labels = xp.astype(gt_label[..., None] == xp.arange(class_num), x.dtype) * (1 - 2 * smoothing) + smoothing
    each = xp.sum(position, -1) * (2 - xp.prod(size, -1)) + xp.sum(
        _cross_entropy(xp, own[..., 5:], labels), -1
    )
    objectness = _objectness_loss(xp, predictions[..., 4], ignored, places, matched, scores)
    return xp.sum(each * scores * matched, -1) + objectness
