"""Reads one line as a case."""

from __future__ import annotations

from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.tokens import END
from pytest_tensorspec.cases.values import ValueParser

MAX_LINE = 1 << 18
MAX_OP_LENGTH = 200
TOO_LONG = f"the line is longer than {MAX_LINE} characters"


def op_name(dotted: str) -> str:
    """The op that a dotted name stands for: without `paddle.`, and with `nn.` for `nn.functional.`."""
    if dotted.startswith(("torch.", "jax.")):
        return dotted
    while dotted.startswith("paddle."):
        dotted = dotted.removeprefix("paddle.")
    parts = dotted.split(".")
    while len(parts) > 2 and parts[-3:-1] == ["nn", "functional"]:
        del parts[-2]
    return ".".join(parts)


def parse_case(line: str) -> Case:
    """Parse a line in either syntax. A PaddleAPITest line comes back `traced`, without input domains."""
    if len(line) > MAX_LINE:
        raise CaseError(TOO_LONG, MAX_LINE + 1)
    parser = ValueParser(line)
    parts = [parser.name("an op's name")]
    while parser.accept("."):
        parts.append(parser.name("an op's name"))
    dotted = ".".join(parts)
    if len(dotted) > MAX_OP_LENGTH:
        raise parser.error(f"an op's name has at most {MAX_OP_LENGTH} characters", at=0)
    args, kwargs = parser.arguments()
    imported = parser.accept(".")
    if imported:
        parser.expect("imported", "'imported()', the only thing that can follow a call")
        parser.expect("(")
        parser.expect(")")
    parser.expect(END, "the end of the line (one call a line)")
    traced = dotted.startswith("paddle.") and not parser.saw_spec and not imported
    return Case(op_name(dotted), tuple(args), tuple(kwargs.items()), traced, imported)
