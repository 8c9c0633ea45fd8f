"""Losses that sum over every alignment of a label sequence with the frames."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from framework_workers.ops.losses.formulas import reduced
from framework_workers.ops.shared.formulas import accumulating, pick, scale_gradient

IMPOSSIBLE = -1e30
"""Stands for the logarithm of 0, whose gradients would be NaN."""


def ctc_loss(
    xp: Any,
    of_logs: Callable[[Any], Any],
    log_probs: Any,
    input_lengths: Any,
    label_lengths: Any,
    reduction: str,
    norm_by_times: bool,
) -> Any:
    """Paddle's softmax, gradient scale and mean, around a framework's loss for each sequence."""
    losses = of_logs(xp.log_softmax(log_probs, -1))
    if norm_by_times:
        scaled = scale_gradient(xp, losses, 1 / xp.astype(input_lengths, losses.dtype))
        losses = xp.where(xp.isinf(losses), losses, scaled)
    if reduction == "mean":
        losses = losses / xp.astype(label_lengths, losses.dtype)
    return reduced(xp, losses, reduction)


@accumulating
def rnnt_loss(
    xp: Any,
    input: Any,
    label: Any,
    input_lengths: Any,
    label_lengths: Any,
    blank: int,
    fastemit_lambda: float,
    reduction: str,
) -> Any:
    """The forward recursion over frames and labels. FastEmit only scales the gradient of each emission."""
    batch, frames, places, _ = input.shape
    stay = input[..., blank]
    emit = pick(xp, input[:, :, :-1], xp.broadcast_to(label[:, None], (batch, frames, places - 1)))
    emit = scale_gradient(xp, emit, 1 + fastemit_lambda)
    emitted = xp.concatenate([xp.zeros_like(stay[..., :1]), xp.cumsum(emit, -1)], axis=-1)
    earlier = xp.arange(places)[:, None] >= xp.arange(places)
    left = [emitted[:, 0] + stay[:, 0]]
    for frame in range(1, frames):
        entered = xp.where(earlier, (left[-1] - emitted[:, frame])[:, None, :], IMPOSSIBLE)
        left.append(xp.logsumexp(entered, -1) + emitted[:, frame] + stay[:, frame])
    return reduced(xp, -xp.stack(left)[input_lengths - 1, xp.arange(batch), label_lengths], reduction)
