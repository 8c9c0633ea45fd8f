"""Which names in torch a case may call: those that are also an ATen operator or an overridable function."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import torch

from framework_workers.backends import Refused

_NAMESPACES = ("torch", "torch.Tensor", "torch.nn.functional", "torch.linalg", "torch.fft", "torch.special")
_OPERATOR = re.compile(
    r"__[ri]?(add|sub|mul|truediv|floordiv|mod|pow|matmul|and|or|xor|lshift|rshift)__"
    r"|__(neg|pos|abs|invert|eq|ne|lt|le|gt|ge|getitem|setitem|len|bool|int|float)__"
)
_NOT_AN_OPERATION = re.compile(
    r".*(file|save|load|print|seed|storage|hook|stream|backward|set_|pin_memory|share_memory|grad_enabled).*"
    r"|type|module_load|numpy|data_ptr|apply_|map2?_|cuda|xpu|ipu|mtia|retain_grad|warn|wait|fork|device|format"
)
_NOT_FOR_ATEN = re.compile(
    r"file|save|load|print|seed|storage|hook|stream|pin_memory|grad_enabled|warn|wait|fork|cache|rpc|_test|test_"
    r"|^_?(backward|set|set_data|cuda|retain_grad)_?$|^set_|unsafe|rng_state|execute|get_gradients"
)
"""Files, output, global state, and what reads memory unchecked."""


def _operator_names() -> set[str]:
    """Only a private function lists them. In a build without it, the overridable functions remain."""
    list_all = getattr(torch._C, "_dispatch_get_all_op_names", list)
    return {name.partition("::")[2].partition(".")[0] for name in list_all()}


@functools.cache
def operations() -> dict[str, Callable[..., Any]]:
    overridable = {id(function) for function in torch.overrides.get_testing_overrides()}
    operators = _operator_names()
    found = {}
    for prefix in _NAMESPACES:
        namespace = functools.reduce(getattr, prefix.split(".")[1:], torch)
        for name in dir(namespace):
            if (name.startswith("_") and not _OPERATOR.fullmatch(name)) or _NOT_AN_OPERATION.fullmatch(name):
                continue
            function = getattr(namespace, name, None)
            is_operator = name in operators or f"{prefix.rpartition('.')[2]}_{name}" in operators
            known = is_operator or id(function) in overridable or name.startswith("__")
            if known and callable(function) and not isinstance(function, type):
                found[f"{prefix}.{name}"] = function
    return found


def aten_operation(name: str) -> Callable[..., Any]:
    """`torch.ops.aten.NAME` or `torch.ops.aten.NAME.OVERLOAD`, if it does nothing but work on tensors."""
    namespace, op, *overload = name.removeprefix("torch.ops.").split(".") + [""] * (name.count(".") < 3)
    packet: Any = getattr(torch.ops.aten, op, None) if namespace == "aten" and op.strip("_") else None
    overloads = packet.overloads() if isinstance(packet, type(torch.ops.aten.add)) else ()
    if not overloads or len(overload) > 1 or not set(overload) <= set(overloads):
        raise Refused(
            f"unknown public tensor operation {name!r}: it is no ATen operator, nor an overload of one"
        )
    schemas = [str(getattr(packet, each)._schema) for each in overload or overloads]
    if _NOT_FOR_ATEN.search(op) or not any("Tensor" in each for each in schemas):
        raise Refused(f"{name} is not a public tensor operation")
    return getattr(packet, overload[0]) if overload else packet
