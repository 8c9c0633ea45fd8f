"""A case's text as a template and its whole numbers. Millions of cases share few templates."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from pytest_tensorspec.cases.render import id_of_call

HOLE = "\0"
_NUMBER = re.compile(r"(?<![\w.])(0|[1-9][0-9]{0,17})(?![\w.])", re.ASCII)
_STRUCTURE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][(),]')
_KEYWORD = re.compile(r"(\w+)=")


def split(text: str) -> tuple[str, list[int]]:
    """The text with a `HOLE` in the place of each whole number, and those numbers."""
    parts = _NUMBER.split(text)
    return HOLE.join(parts[::2]), list(map(int, parts[1::2]))


def _format_string(template: str) -> str:
    """The holes are numbered, so each keeps its number when arguments are put in another order."""
    pieces = template.replace("{", "{{").replace("}", "}}").split(HOLE)
    return "".join(f"{piece}{{{at}}}" for at, piece in enumerate(pieces[:-1])) + pieces[-1]


def filler(template: str) -> Callable[..., str]:
    """A function from the template's numbers, as arguments, to the case's text."""
    return _format_string(template).format


def identifier(op: str, template: str) -> Callable[[Sequence[int]], str] | None:
    """From a canonical template's numbers to the case's id, without parsing. None where that cannot be."""
    if template.endswith(".imported()") or not template.startswith(f"{op}("):
        return None
    text = _format_string(template)
    arguments = _arguments_of(op, text)
    if text != f"{op}({', '.join(arguments)})":
        return None
    call_key = f"{op}({', '.join(sorted(arguments, key=_keyword_of))})".format
    return lambda numbers: id_of_call(op, call_key(*numbers))


def _arguments_of(op: str, text: str) -> list[str]:
    """Cuts a canonical call at the commas that stand in no string and no inner bracket."""
    arguments, depth, start = [], 0, len(f"{op}(")
    for match in _STRUCTURE.finditer(text):
        token = match[0]
        if token in ("(", "["):
            depth += 1
        elif token in (")", "]"):
            depth -= 1
        if depth == 0 or (depth == 1 and token == ","):
            arguments.append(text[start : match.start()])
            start = match.end() + 1  # A space follows each comma.
    return arguments


def _keyword_of(argument: str) -> str:
    """Empty for a positional argument, so that those sort first and keep their order."""
    match = _KEYWORD.match(argument)
    return match[1] if match else ""
