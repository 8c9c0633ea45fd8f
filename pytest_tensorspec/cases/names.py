"""The names of ops, and the op under which a line is filed."""

from __future__ import annotations

import re

from framework_workers.spec import DTYPES

UNREADABLE = "unreadable"
"""Stands for the op of a line that does not start with a name."""
PROGRAM = "program"
"""Stands for the op of a program that does not start with a call."""
_CALL = re.compile(r"[\s(]*+([A-Za-z_][\w.]{0,199})\s*+\(", re.ASCII)
_PROGRAM = re.compile(r"\s*+(?:[A-Za-z_]\w*+\s*+=|[-+~(\[.\d\0]|inf\b|nan\b|True\b|False\b)", re.ASCII)
SHAPE = re.compile(r"\s*+(?:[(\[\d\0]|shape\b)")
"""What follows `Tensor.float32(` in a tensor. With anything else, that is Paddle's method of the name."""
_TENSORS = frozenset({"Tensor", *(f"Tensor.{name}" for name in DTYPES)})
_SHORT = {"F": "torch.nn.functional", "jnp": "jax.numpy"}


def op_name(dotted: str) -> str:
    """The op that a dotted name stands for: without `paddle.`, and with `nn.` for `nn.functional.`."""
    first, dot, rest = dotted.partition(".")
    if dot and first in ("torch", "jax", *_SHORT):
        return f"{_SHORT.get(first, first)}.{rest}"
    while dotted.startswith("paddle."):
        dotted = dotted.removeprefix("paddle.")
    parts = dotted.split(".")
    while len(parts) > 2 and parts[-3:-1] == ["nn", "functional"]:
        del parts[-2]
    return ".".join(parts)


def op_of(text: str) -> str:
    """A line's op, without parsing the line. For a program, that is the call with which it starts."""
    if match := _CALL.match(text):
        return PROGRAM if match[1] in _TENSORS and SHAPE.match(text, match.end()) else op_name(match[1])
    return PROGRAM if _PROGRAM.match(text) else UNREADABLE


def own_name(op: str) -> str:
    """Without its namespace and its overload: `add_` of `torch.Tensor.add_` and of `torch.ops.aten.add_.Scalar`."""
    parts = op.split(".")
    return parts[3] if op.startswith("torch.ops.") and len(parts) > 3 else parts[-1]
