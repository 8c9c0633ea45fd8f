"""A case's canonical text, and the id that is made from it."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterable
from typing import Any

from framework_workers.spec import Device, TensorSpec
from pytest_tensorspec.cases.model import Case

_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def render_case(case: Case) -> str:
    text = _call(case.op, case.args, case.kwargs)
    return f"{text}.imported()" if case.imported else text


def case_id(case: Case) -> str:
    """The op and a hash of the call as its author gave it, whatever the order of its keywords."""
    if case.imported:
        case = case.with_tensors(lambda spec: TensorSpec.of(spec.dtype, spec.shape))
    return id_of_call(case.op, call_key(case))


def plain_id(given: str) -> str:
    """An id without the suffix that it gets where another case of the run has the same."""
    return given.rpartition("-")[0] if given.count("-") > 1 else given


def variant_of(case: Case, text: str | None = None) -> str:
    """What tells cases with one id apart: a hash of all that the catalog added, or nothing where it added none.

    `text` is the rendered case, if that is at hand.
    """
    if not case.imported:
        return ""
    is_sorted = all(first[0] < second[0] for first, second in itertools.pairwise(case.kwargs))
    return id_of_call("", text.removesuffix(".imported()") if text and is_sorted else call_key(case))[1:]


def suffixed_id(given: str, variant: str) -> str:
    plain = plain_id(given)
    return f"{plain}-{(variant or plain)[-6:]}"


def call_key(case: Case) -> str:
    """The call with its keywords sorted: equal for two cases exactly when they are duplicates."""
    return _call(case.op, case.args, sorted(case.kwargs, key=lambda pair: pair[0]))


def id_of_call(op: str, key: str) -> str:
    return f"{op}-{hashlib.blake2b(key.encode(), digest_size=8).hexdigest()}"


def _call(name: str, args: Iterable[Any], kwargs: Iterable[tuple[str, Any]]) -> str:
    parts = [*map(render_value, args), *(f"{key}={render_value(value)}" for key, value in kwargs)]
    return f"{name}({', '.join(parts)})"


def render_value(value: Any) -> str:
    kind = type(value)
    if kind is TensorSpec:
        return _tensor(value)
    if kind is list:
        return f"[{', '.join(map(render_value, value))}]"
    if kind is tuple:
        return f"({', '.join(map(render_value, value))}{',' if len(value) == 1 else ''})"
    if kind is str:
        return f'"{"".join(map(_character, value))}"'
    if kind is slice:
        return _call("slice", (value.start, value.stop, value.step), ())
    if kind is complex:
        return f"complex({value.real!r}, {value.imag!r})"
    if kind is Device:
        return f"Device.{value.kind}({value.device_id})"
    return "..." if value is ... else repr(value)


def _character(character: str) -> str:
    """Everything outside printable ASCII is escaped, so that no id depends on a Unicode version."""
    if character in _ESCAPES or " " <= character <= "~":
        return _ESCAPES.get(character, character)
    code = ord(character)
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def _tensor(spec: TensorSpec) -> str:
    text = f"Tensor.{spec.dtype.name}({spec.shape!r})"
    if stats := spec.constraints.given():
        text += _call(".stats", (), stats.items())
    if spec.elements is not None:
        is_filled = len(spec.elements) == 1 and spec.shape != (1,)
        text += _call(".values", [spec.elements[0] if is_filled else list(spec.elements)], ())
    state = []
    if spec.need_grad:
        state.append(("need_grad", True))
    if not spec.is_contiguous:
        state.append(("is_contiguous", False))
    if state:
        text += _call(".state", (), state)
    return text
