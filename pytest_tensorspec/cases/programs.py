"""The grammar of programs: named steps, nested calls, operators and indexing, over the grammar of arguments."""

from __future__ import annotations

import re
from typing import Any

from framework_workers.spec import DTYPES, TensorSpec
from framework_workers.spec.errors import unknown
from framework_workers.spec.nests import leaves, map_leaves
from framework_workers.spec.program import ASSIGN, INDEX, Apply, Name, Program, Slot, Step, is_computed
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.cases.names import SHAPE, op_name, op_of
from pytest_tensorspec.cases.render import PRECEDENCE, UNARY_PRECEDENCE, render_program, with_slots_in_order
from pytest_tensorspec.cases.tokens import END, is_name
from pytest_tensorspec.cases.values import RESERVED, ValueParser

MAX_STEPS = 256
MAX_CALLS = 256
"""Of ops and operators together."""
MAX_HEIGHT = 24
"""How deep they can be nested in one step."""
MAX_NAMED_ITEMS = 1 << 16
"""In all lists and tuples together, counted each time that their name is used."""
_MOST_OPEN = 3 * MAX_HEIGHT
_NOT_CALLS = frozenset(
    {"Tensor", "slice", "complex", "tuple", "Dtype", "VarType", "type", "Device.cpu", "Device.cuda"}
    | {"torch.Size", "torch.device", "paddle.Size", "Place"}
)
_OF_AN_UNNAMED_TENSOR = re.compile(r"arg\d+")


class ProgramParser(ValueParser):
    """Wherever the grammar of arguments wants a value, this one takes an expression.

    A name for plain values, as in `n = 3`, is replaced by them, so every step that remains has to do with a tensor.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._tensors: dict[str, TensorSpec] = {}
        self._bound: dict[str, Any] = {}
        """What each name stands for: a `Name`, or plain values."""
        self._sizes: dict[str, int] = {}
        self._heights: dict[int, int] = {}
        """For each call by its identity, how deep calls are nested in it."""
        self._calls = self._named_items = self._open = 0

    def case(self) -> Case:
        steps = []
        while True:
            start = self.at
            *before, step = self._unpacking() if self._unpacks() else [self._step()]
            steps += [*before, step] if any(map(is_computed, leaves(step.value))) else []
            if len(steps) > MAX_STEPS:
                raise self.error(f"a program has at most {MAX_STEPS} steps", start)
            if not self.accept(";") or self.peek() == END:
                break
        self.expect(END, "';' or the end of the line")
        if not (steps and steps[-1] is step and self._calls):
            raise self.error("a case must call an op, and its last step must give a result", start)
        return self._case_of(Program(tuple(steps)))

    def _case_of(self, program: Program) -> Case:
        (step, *others), (call, *nested) = program.steps, program.calls
        if not (others or nested or step.name or call.is_operator) and step.value is call:
            return Case(call.op, *(_with_specs(each, self._tensors) for each in (call.args, call.kwargs)))
        program, tensors = with_slots_in_order(program, self._tensors)
        return Case(op_of(render_program(program, tensors)), kwargs=tuple(tensors.items()), program=program)

    def _step(self) -> Step:
        start = self.at
        if not (is_name(self.peek()) and self.peek(1) == "="):
            value = self.value()
            if not self.accept("="):
                return Step(None, value)
            if type(value) is not Apply or value.op != INDEX:
                raise self.error("only a name or an indexed tensor can be assigned to", start)
            return Step(None, self._apply(ASSIGN, (*value.args, self.value()), start))
        name = self._new_name()
        self.at += 1
        return self._bind(name, self.value())

    def _unpacks(self) -> bool:
        end = self.at
        while is_name(self.items[end]) and self.items[end + 1] == ",":
            end += 2
        return end > self.at and is_name(self.items[end]) and self.items[end + 1] == "="

    def _unpacking(self) -> list[Step]:
        """`a, b = f(x)` is short for `a_b = f(x); a = a_b[0]; b = a_b[1]`."""
        start, names = self.at, [self._new_name()]
        while self.accept(","):
            names.append(self._new_name())
        self.at += 1
        if not is_computed(value := self.value()) or self.peek() == ",":
            raise self.error("only the results of one call can be unpacked; name each value in a step")
        whole, taken = "_".join(name.strip("_") or "unused" for name in names), {*self.items, *self._bound}
        while whole in taken or whole in RESERVED:
            whole += "_"
        steps = [self._bind(whole, value)]
        for position, name in enumerate(names):
            steps.append(self._bind(name, self._apply(INDEX, (Name(whole), position), start)))
        return steps

    def _new_name(self) -> str:
        start, name = self.at, self.name("a name")
        if name in RESERVED or _OF_AN_UNNAMED_TENSOR.fullmatch(name) or name.startswith("_" * 2):
            raise self.error(f"{name!r} is a reserved name", start)
        return name

    def _bind(self, name: str, value: Any) -> Step:
        found = leaves(value)
        self._bound[name] = Name(name) if any(map(is_computed, found)) else value
        self._sizes[name] = sum(self._sizes[each.name] if type(each) is Name else 1 for each in found)
        return Step(name, value)

    def value(self) -> Any:
        return self._expression(0)

    def _expression(self, least: int) -> Any:
        """Of operators whose precedence is `least` or more."""
        if self._open >= _MOST_OPEN:
            raise self.error("the expression is nested too deep; name a step")
        self._open += 1
        try:
            left, compares = self._unary(), False
            while PRECEDENCE.get(symbol := self.peek(), -1) >= least:
                at, self.at = self.at, self.at + 1
                if self.peek() == "=" and PRECEDENCE[symbol]:
                    raise self.error(
                        f"{symbol}= writes in place in some frameworks only; "
                        f"write x = x {symbol} y, or a call such as torch.Tensor.add_(x, y)",
                        at,
                    )
                if compares and not PRECEDENCE[symbol]:
                    raise self.error("comparisons cannot be chained; use brackets and &", at)
                compares = not PRECEDENCE[symbol]
                right = self._expression(UNARY_PRECEDENCE if symbol == "**" else PRECEDENCE[symbol] + 1)
                left = self._binary(symbol, left, right, at)
            return left
        finally:
            self._open -= 1

    def _binary(self, symbol: str, left: Any, right: Any, at: int) -> Any:
        if is_computed(left) or is_computed(right):
            if any(
                type(each) not in (bool, int, float, complex) and not is_computed(each)
                for each in (left, right)
            ):
                raise self.error(f"{symbol} takes tensors and numbers", at)
            return self._apply(symbol, (left, right), at)
        if symbol in "+-" and type(left) in (int, float) and type(right) is complex and not right.real:
            return complex(left, right.imag if symbol == "+" else -right.imag)
        raise self.error("a case holds no arithmetic on plain values; write the result", at)

    def _unary(self) -> Any:
        at, symbol = self.at, self.peek()
        if symbol not in ("-", "+", "~"):
            return self._indexed()
        self.at += 1
        operand = self._expression(UNARY_PRECEDENCE)
        if is_computed(operand):
            return operand if symbol == "+" else self._apply(symbol, (operand,), at)
        if symbol == "~" or type(operand) not in (int, float, complex):
            raise self.error(f"{symbol} takes a tensor here", at)
        if type(operand) is complex and not operand.real:
            return operand if symbol == "+" else complex(0.0, -operand.imag)
        return operand if symbol == "+" or operand != operand else -operand

    def _indexed(self) -> Any:
        value = self._primary()
        while is_computed(value) and self.peek() in ("[", "."):
            at = self.at
            if self.accept("."):
                raise self.error(
                    "a case has no methods or attributes; write a call, as in torch.Tensor.t(x)", at
                )
            self.at += 1
            items = [self._subscript()]
            while self.accept(",") and self.peek() != "]":
                items.append(self._subscript())
            is_tuple = len(items) > 1 or self.items[self.at - 1] == ","
            self.expect("]", "',' or ']'")
            value = self._apply(INDEX, (value, tuple(items) if is_tuple else items[0]), at)
        return value

    def _subscript(self) -> Any:
        parts = [None if self.peek() == ":" else self.value()]
        while len(parts) < 3 and self.accept(":"):
            parts.append(None if self.peek() in (":", ",", "]") else self.value())
        return parts[0] if len(parts) == 1 else slice(*parts)

    def _primary(self) -> Any:
        start, token = self.at, self.peek()
        if token == "float" and self.spells_a_number():
            return self.atom()
        if is_name(token) and not token.startswith("_") and self._is_call():
            op = op_name(self.dotted_name())
            args, kwargs = self.arguments()
            return self._apply(
                op, tuple(args), start, tuple(sorted(kwargs.items(), key=lambda pair: pair[0]))
            )
        if token in self._bound:
            self.at += 1
            self._named_items += self._sizes[token]
            if self._named_items > MAX_NAMED_ITEMS:
                raise self.error(f"the names of a program stand for over {MAX_NAMED_ITEMS} items", start)
            return self._bound[token]
        if is_name(token) and token not in RESERVED:
            raise self.error(unknown("name", token, [*self._bound, *RESERVED]))
        if token == "Tensor":  # Its shape, stats and values are plain.
            return self._slot()
        return self.atom()

    def _is_call(self) -> bool:
        end = self.at + 1
        while self.items[end] == "." and is_name(self.items[end + 1]):
            end += 2
        dotted = "".join(self.items[self.at : end])
        is_dtype = dotted.startswith("Tensor.") and dotted.removeprefix("Tensor.").lower() in DTYPES
        is_tensor = is_dtype and SHAPE.match(self.items[end + 1])
        is_method = (
            self.peek() in self._bound and end > self.at + 1 and self.peek() not in ("nn", "linalg", "fft")
        )
        return self.items[end] == "(" and not (is_tensor or is_method or dotted in _NOT_CALLS)

    def _slot(self) -> Slot:
        plain = ValueParser.at_position_of(self)
        spec, self.at = plain.value(), plain.at
        slot = Slot(str(len(self._tensors)))
        self._tensors[slot.name] = spec
        return slot

    def _apply(
        self, op: str, args: tuple[Any, ...], at: int, kwargs: tuple[tuple[str, Any], ...] = ()
    ) -> Apply:
        call = Apply(op, args, kwargs)
        self._calls += 1
        inner = (self._heights[id(each)] for each in leaves((args, kwargs)) if type(each) is Apply)
        self._heights[id(call)] = 1 + max(inner, default=0)
        if self._calls > MAX_CALLS:
            raise self.error(f"a program has at most {MAX_CALLS} calls and operators", at)
        if self._heights[id(call)] > MAX_HEIGHT:
            raise self.error(f"calls and operators are nested more than {MAX_HEIGHT} deep; name a step", at)
        return call


def _with_specs(value: Any, tensors: dict[str, TensorSpec]) -> Any:
    return map_leaves(lambda leaf: tensors[leaf.name] if type(leaf) is Slot else leaf, value)
