"""Turns a program into a function of its tensors, which a framework can differentiate and compile as a whole.

Each expression becomes a closure. All that needs no tensor, such as finding functions and binding arguments, is done
beforehand, so that a compiler has little of ours to trace.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from framework_workers.backends import Backend, Refused
from framework_workers.execute.arguments import Preparer
from framework_workers.execute.bound import callee_for
from framework_workers.spec import DType, Unsupported
from framework_workers.spec.nests import leaves
from framework_workers.spec.operation import Operation
from framework_workers.spec.program import ASSIGN, INDEX, Apply, Name, Slot, is_computed
from framework_workers.spec.signature import Signature

_Evaluate = Callable[[dict[str, Any], dict[str, Any]], Any]
"""From the case's tensors and the values of the named steps, each by name."""
_UNARY: dict[str, Callable[..., Any]] = {"-": operator.neg, "~": operator.invert}
_BINARY: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "@": operator.matmul,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    INDEX: operator.getitem,
}


def program_function(operation: Operation, backend: Backend, precision: DType | None) -> Callable[..., Any]:
    """It takes the tensors by keyword. `precision` is the least that a dtype among the arguments may have."""
    assert operation.program is not None
    builder = _Builder(operation, backend, precision)
    steps = [(step.name, builder.build(step.value)) for step in operation.program.steps]
    in_order = operation.program.slots_by_first_use

    def run(**tensors: Any) -> Any:
        # A tracing compiler orders its graph's inputs as they are first looked at, and some faults depend on that.
        for name in in_order:
            backend.is_tensor(tensors[name])
        named: dict[str, Any] = {}
        value = None
        for name, evaluate in steps:
            value = evaluate(tensors, named)
            if name is not None:
                named[name] = value
        return value

    return run


class _Builder:
    def __init__(self, operation: Operation, backend: Backend, precision: DType | None) -> None:
        self._backend, self._precision = backend, precision
        self._callees = {name: callee_for(each, backend) for name, each in operation.called.items()}

    def build(self, expression: Any) -> _Evaluate:
        kind = type(expression)
        if kind is Slot or kind is Name:
            name = expression.name
            return (lambda tensors, _: tensors[name]) if kind is Slot else (lambda _, named: named[name])
        if kind is Apply:
            return self._operator(expression) if expression.is_operator else self._call(expression)
        if not any(map(is_computed, leaves(expression))):
            return lambda _, __: expression
        if kind is slice:
            start, stop, step = map(self.build, (expression.start, expression.stop, expression.step))
            return lambda *scope: slice(start(*scope), stop(*scope), step(*scope))
        items = list(map(self.build, expression))
        return lambda *scope: kind([item(*scope) for item in items])

    def _operator(self, call: Apply) -> _Evaluate:
        operands, symbol, is_tensor = list(map(self.build, call.args)), call.op, self._backend.is_tensor
        function = _assign if symbol == ASSIGN else (_UNARY if len(operands) == 1 else _BINARY)[symbol]

        def evaluate(*scope: Any) -> Any:
            values = [operand(*scope) for operand in operands]
            # Python's own operators could fill the memory, as in `list * number`.
            picks_a_result = symbol == INDEX and isinstance(values[0], (tuple, list))
            if not (picks_a_result or any([is_tensor(value) for value in values[:2]])):  # noqa: C419
                raise Refused(f"the operator {symbol} needs a tensor")
            return function(*values)

        return evaluate

    def _call(self, call: Apply) -> _Evaluate:
        callee, kwargs = self._callees[call.op], dict(call.kwargs)
        signature = callee.signature or Signature.accepting(call.args, kwargs)
        given = signature.bind(call.args, kwargs)
        function = callee.function
        if not callee.is_native:
            callee.check(given)
            given = signature.with_defaults(given)
        preparer = Preparer(self._backend, signature, native=callee.is_native, precision=self._precision)
        settled = preparer.constants(given)
        written = callee.operation.mutates[0] if callee.operation.returns_mutated else None
        if preparer.leaves_tensors_alone and not written:
            return self._call_as_written(function, *signature.unbind(settled, call.args, kwargs))
        arguments = [(name, self.build(value)) for name, value in settled.items()]
        if written and not self._backend.has_mutable_tensors:
            raise Unsupported(f"its tensors cannot change, and {call.op} works in place")

        def evaluate(*scope: Any) -> Any:
            before = {name: argument(*scope) for name, argument in arguments}
            values = preparer.tensors(before, {})
            if callee.is_native:
                args, keywords = signature.unbind(values, call.args, kwargs)
                result = function(*args, **keywords)
            else:
                result = callee.call_mapped(values)
            if written is None:
                return result
            # A mapping may compute what the op is to write, and later steps must see that.
            if not (callee.is_native or result is None or result is before[written]):
                if result.shape != before[written].shape or result.dtype != before[written].dtype:
                    raise Unsupported(f"the mapping of {call.op} cannot change a shape or a dtype in place")
                before[written][...] = result
            return before[written]

        return evaluate

    def _call_as_written(
        self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]
    ) -> _Evaluate:
        """For arguments that need no preparing. Tracing the preparation would be most of Dynamo's work."""
        positional = self.build(args)
        keywords = [(name, self.build(value)) for name, value in kwargs.items()]
        return lambda *scope: function(*positional(*scope), **{name: each(*scope) for name, each in keywords})


def _assign(tensor: Any, index: Any, value: Any) -> Any:
    tensor[index] = value
    return tensor
