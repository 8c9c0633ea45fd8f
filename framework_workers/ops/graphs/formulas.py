"""Messages along the edges of a graph."""

from __future__ import annotations

import operator
from typing import Any

_MESSAGES = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


def message(x: Any, y: Any, message_op: str) -> Any:
    """Combines two tensors with a row for each edge. The rows broadcast, and are at least vectors."""
    ndim = max(x.ndim, y.ndim, 2)
    x, y = (each.reshape(len(each), *[1] * (ndim - each.ndim), *each.shape[1:]) for each in (x, y))
    return _MESSAGES[message_op](x, y)


def send_uv(xp: Any, x: Any, y: Any, src_index: Any, dst_index: Any, message_op: str) -> Any:
    return message(x[src_index.reshape(-1)], y[dst_index.reshape(-1)], message_op)
