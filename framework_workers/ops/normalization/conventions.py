"""How Paddle spells the arguments of its normalisations."""

from __future__ import annotations

from typing import Any

_FORMATS = ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")


def channel_axis(data_format: str) -> int:
    if data_format not in _FORMATS:
        raise ValueError(f"unknown data_format {data_format!r}")
    return 1 if data_format[1] == "C" else -1


def uses_batch_statistics(training: bool, use_global_stats: bool | None) -> bool:
    return training if use_global_stats is None else not use_global_stats


def group_norm_arguments(epsilon: Any, weight: Any, bias: Any) -> tuple[float, Any, Any]:
    """Undo the shift of the second documented signature, `(input, num_groups, weight, bias, eps)`."""
    if isinstance(epsilon, float):
        return epsilon, weight, bias
    if isinstance(bias, (int, float)):
        return bias, epsilon, weight
    return 1e-5, epsilon, bias if weight is None else weight
