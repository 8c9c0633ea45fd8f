"""The fused layer whose random mask can be recovered."""

from __future__ import annotations

from typing import Any

from torch.nn import functional


def dropout_add(x: Any, y: Any, p: float, training: bool, mode: str) -> Any:
    dropped = functional.dropout(x, p, training)
    return (dropped if mode == "upscale_in_train" else dropped * (1 - p)) + y
