"""The loss whose recursion needs a scan."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from framework_workers.backends.jax.namespace import JaxNamespace
from framework_workers.ops.losses import sequences
from framework_workers.ops.losses.sequences import IMPOSSIBLE
from framework_workers.ops.shared.formulas import pick

_XP = JaxNamespace()


def _shifted_right(states: Any, steps: int, fill: Any) -> Any:
    return jnp.pad(states, ((0, 0), (steps, 0)), constant_values=fill)[:, :-steps]


def ctc_loss(
    log_probs: Any,
    labels: Any,
    input_lengths: Any,
    label_lengths: Any,
    blank: int,
    reduction: str,
    norm_by_times: bool,
    zero_infinity: bool,
) -> Any:
    """The forward recursion over the labels with a blank before, between and after them."""
    labels = jnp.where(jnp.arange(labels.shape[1]) < label_lengths[:, None], labels, blank)
    states = jnp.full((len(labels), 2 * labels.shape[1] + 1), blank).at[:, 1::2].set(labels)
    may_skip = states != _shifted_right(states, 2, blank)

    def advance(reached: Any, frame: tuple[Any, Any]) -> tuple[Any, None]:
        at, logs = frame
        skipped = jnp.where(may_skip, _shifted_right(reached, 2, IMPOSSIBLE), IMPOSSIBLE)
        arrived = jax.nn.logsumexp(jnp.stack([reached, _shifted_right(reached, 1, IMPOSSIBLE), skipped]), 0)
        return jnp.where(
            at < input_lengths[:, None], arrived + jnp.take_along_axis(logs, states, 1), reached
        ), None

    def of_logs(logs: Any) -> Any:
        start = jnp.full(states.shape, IMPOSSIBLE, logs.dtype).at[:, 0].set(0)
        reached, _ = jax.lax.scan(advance, start, (jnp.arange(len(logs)), logs))
        losses = -jnp.logaddexp(
            *(pick(_XP, end, 2 * label_lengths) for end in (reached, _shifted_right(reached, 1, IMPOSSIBLE)))
        )
        return jnp.where(losses > -IMPOSSIBLE / 2, 0 if zero_infinity else jnp.inf, losses)

    return sequences.ctc_loss(_XP, of_logs, log_probs, input_lengths, label_lengths, reduction, norm_by_times)
