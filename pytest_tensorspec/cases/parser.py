"""Reads one line as a case."""

from __future__ import annotations

from dataclasses import replace

from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.names import PROGRAM, op_name, op_of
from pytest_tensorspec.cases.operator_logs import LOGGED_CALL, LoggedCallParser
from pytest_tensorspec.cases.programs import ProgramParser
from pytest_tensorspec.cases.tokens import END
from pytest_tensorspec.cases.values import ValueParser

MAX_LINE = 1 << 18
TOO_LONG = f"the line is longer than {MAX_LINE} characters"


def parse_case(line: str) -> Case:
    """Parse a call or a program. One of PaddleAPITest's or of an operator log comes back `traced`, without domains."""
    if len(line) > MAX_LINE:
        raise CaseError(TOO_LONG, MAX_LINE + 1)
    if LOGGED_CALL.match(line):
        return replace(_parse_call(line, LoggedCallParser), traced=True)
    try:
        return _parse_call(line, ValueParser)
    except CaseError as as_call:
        try:
            return ProgramParser(line).case()
        except CaseError as as_program:  # The reading that got further is the one that was meant.
            is_program = as_program.column > as_call.column or op_of(line) == PROGRAM
            raise (as_program if is_program else as_call) from None


def _parse_call(line: str, grammar: type[ValueParser]) -> Case:
    parser = grammar(line)
    dotted = parser.dotted_name()
    if dotted.startswith("Tensor") and op_of(line) == PROGRAM:
        raise parser.error("a tensor by itself is no case", at=0)
    args, kwargs = parser.arguments()
    imported = parser.accept(".")
    if imported:
        parser.expect("imported", "'imported()', the only thing that can follow a call")
        parser.expect("(")
        parser.expect(")")
    parser.expect(END, "the end of the line (one call a line, or steps separated by ';')")
    traced = dotted.startswith("paddle.") and not parser.saw_spec and not imported
    return Case(op_name(dotted), tuple(args), tuple(kwargs.items()), traced, imported)
