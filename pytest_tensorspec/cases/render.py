"""A case's canonical text, and the id that is made from it."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from framework_workers.spec import Device, TensorSpec
from framework_workers.spec.nests import map_leaves
from framework_workers.spec.program import ASSIGN, INDEX, Apply, Name, Program, Slot, Step
from pytest_tensorspec.cases.model import Case

PRECEDENCE = {
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), 0),
    "|": 1,
    "^": 2,
    "&": 3,
    "<<": 4,
    ">>": 4,
    "+": 5,
    "-": 5,
    **dict.fromkeys(("*", "/", "//", "%", "@"), 6),
    "**": 8,
}
UNARY_PRECEDENCE, _ATOM = 7, 9
"""All as in Python."""
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def render_case(case: Case) -> str:
    if case.program:
        return render_program(case.program, dict(case.kwargs))
    text = _call(case.op, case.args, case.kwargs)
    return f"{text}.imported()" if case.imported else text


def case_id(case: Case) -> str:
    """The op and a hash of the call as its author gave it, whatever the order of its keywords."""
    if case.imported:
        case = case.with_tensors(_as_traced)
    return id_of_call(case.op, call_key(case))


def _as_traced(spec: TensorSpec) -> TensorSpec:
    """Without what the catalog added. Strides come from the traced line."""
    plain = TensorSpec.of(spec.dtype, spec.shape)
    return plain if spec.strides is None else plain.with_state(strides=spec.strides)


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
    if case.program:
        return render_case(case)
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
    if kind is _Text:
        return value.text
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
    if spec.strides is not None:
        state.append(("strides", spec.strides))
    if spec.offset:
        state.append(("offset", spec.offset))
    if state:
        text += _call(".state", (), state)
    return text


@dataclass(frozen=True, slots=True)
class _Text:
    """A rendered expression, in the place of a leaf."""

    text: str
    precedence: int = _ATOM


def render_program(program: Program, tensors: Mapping[str, TensorSpec]) -> str:
    steps = ((step.name, render_value(_rendered(step.value, tensors))) for step in program.steps)
    return "; ".join(f"{name} = {text}" if name else text for name, text in steps)


def _rendered(expression: Any, tensors: Mapping[str, TensorSpec]) -> Any:
    def of_leaf(leaf: Any) -> Any:
        if type(leaf) is Apply:
            args, kwargs = _rendered((leaf.args, leaf.kwargs), tensors)
            return _operation(leaf.op, args) if leaf.is_operator else _Text(_call(leaf.op, args, kwargs))
        return tensors[leaf.name] if type(leaf) is Slot else _Text(leaf.name) if type(leaf) is Name else leaf

    return map_leaves(of_leaf, expression)


def _operand(value: Any, least: int) -> str:
    """In brackets, unless it binds at least so tightly."""
    text = render_value(value)
    precedence = value.precedence if type(value) is _Text else UNARY_PRECEDENCE if text[0] == "-" else _ATOM
    return text if precedence >= least else f"({text})"


def _operation(symbol: str, operands: tuple[Any, ...]) -> _Text:
    if symbol in (INDEX, ASSIGN):
        index = operands[1]
        items = ", ".join(map(_subscript, index)) + "," * (len(index) == 1) if type(index) is tuple else ""
        text = f"{_operand(operands[0], _ATOM)}[{items or _subscript(index)}]"
        return _Text(text if symbol == INDEX else f"{text} = {render_value(operands[2])}")
    if len(operands) == 1:
        return _Text(symbol + _operand(operands[0], UNARY_PRECEDENCE), UNARY_PRECEDENCE)
    own = PRECEDENCE[symbol]
    left, right = (_ATOM, UNARY_PRECEDENCE) if symbol == "**" else (max(own, 1), own + 1)
    return _Text(f"{_operand(operands[0], left)} {symbol} {_operand(operands[1], right)}", own)


def _subscript(item: Any) -> str:
    if type(item) is not slice:
        return render_value(item)
    parts = ["" if part is None else render_value(part) for part in (item.start, item.stop, item.step)]
    return ":".join(parts if parts[2] else parts[:2])


def with_slots_in_order(
    program: Program, tensors: Mapping[str, TensorSpec]
) -> tuple[Program, dict[str, TensorSpec]]:
    """Name each tensor as the step that binds it, or else `arg0`, `arg1` and so on, in the order of the text."""
    named: dict[str, TensorSpec] = {}

    def renamed(leaf: Any, name: str | None = None) -> Any:
        if type(leaf) is Apply:
            return Apply(leaf.op, *map_leaves(renamed, (leaf.args, leaf.kwargs)))
        if type(leaf) is not Slot:
            return leaf
        name = name if name and name not in named else f"arg{len(named)}"
        named[name] = tensors[leaf.name]
        return Slot(name)

    steps = tuple(
        Step(
            step.name,
            renamed(step.value, step.name) if type(step.value) is Slot else map_leaves(renamed, step.value),
        )
        for step in program.steps
    )
    return Program(steps), named
