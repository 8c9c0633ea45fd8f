"""The factors of a dropout that is one step of a larger op, such as attention or a fused layer."""

from __future__ import annotations

from framework_workers.spec import Unsupported


def dropout_factor(rate: float, training: bool, mode: str = "upscale_in_train") -> float:
    """What a dropout inside a larger op multiplies by, where it draws nothing."""
    if training and rate:
        raise Unsupported("a random mask inside the op cannot be recovered from its result")
    return 1 - rate if mode == "downscale_in_infer" else 1.0


def kept_factor(rate: float, mode: str) -> float:
    """What a dropout in training multiplies the elements by that it keeps."""
    return 1 / (1 - rate) if mode == "upscale_in_train" and rate < 1 else 1.0
