"""Which names in torch a case may call: those that are also an ATen operator or an overridable function."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Callable
from typing import Any

import torch

from framework_workers.backends import Refused, UnknownName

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
    r"|^_?(backward|set|set_data|cuda|retain_grad)_?$|^set_|unsafe(?!_(view|split|chunk))|rng_state|execute|get_gradients"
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


def point_to_other_spelling(name: str) -> None:
    """Refuses a name that scripts use, and says how a case writes the same."""
    last = name.removeprefix("torch.")
    if last in ("tensor", "as_tensor"):
        spelling = "Tensor.float32((2,)).values([1.0, 2.0])"
    elif last.startswith("_") and last in _operator_names() and not _NOT_FOR_ATEN.search(last):
        spelling = f"torch.ops.aten.{last}"
    else:
        return
    raise UnknownName(f"unknown public tensor operation {name!r}; a case writes {spelling}")


def operator(name: str, libraries: dict[str, str]) -> Callable[..., Any]:
    """`torch.ops.NAMESPACE.NAME`, with or without an overload.

    One of ATen's must do nothing but work on tensors. Any other must be of a namespace for which the configuration
    names a module, in `libraries`.
    """
    namespace, op, *overload = name.removeprefix("torch.ops.").split(".") + [""] * (name.count(".") < 3)
    if namespace != "aten":
        _import_library(name, namespace, libraries)
    packet: Any = getattr(getattr(torch.ops, namespace), op, None) if op.strip("_") else None
    overloads = packet.overloads() if isinstance(packet, type(torch.ops.aten.add)) else ()
    if not overloads or len(overload) > 1 or not set(overload) <= set(overloads):
        what = "ATen operator" if namespace == "aten" else f"operator of {libraries[namespace]}"
        raise UnknownName(
            f"unknown public tensor operation {name!r}: it is no {what}, nor an overload of one"
        )
    schemas = [str(getattr(packet, each)._schema) for each in overload or overloads]
    if namespace == "aten" and (_NOT_FOR_ATEN.search(op) or not any("Tensor" in each for each in schemas)):
        raise Refused(f"{name} is not a public tensor operation")
    return getattr(packet, overload[0]) if overload else packet


def _import_library(name: str, namespace: str, libraries: dict[str, str]) -> None:
    if namespace not in libraries:
        raise Refused(
            f"unknown public tensor operation {name!r}: it is no ATen operator. If it is your own, "
            f'name the module that registers it under [tool.tensorspec], as torch_library.{namespace} = "MODULE"'
        )
    try:
        importlib.import_module(libraries[namespace])
    except Exception as error:
        raise Refused(
            f"torch_library.{namespace}: cannot import {libraries[namespace]}: {type(error).__name__}: {error}"
        ) from None
